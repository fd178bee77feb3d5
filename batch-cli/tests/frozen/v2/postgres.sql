CREATE TABLE public.batch_action (
    instance_id bigint NOT NULL,
    acted_at timestamp without time zone NOT NULL,
    kind text NOT NULL,
    reason text NOT NULL,
    host text NOT NULL,
    user_name text NOT NULL,
    process bigint NOT NULL
);
CREATE TABLE public.batch_change_block (
    visit_id bigint NOT NULL,
    partition_number integer NOT NULL,
    seq bigint NOT NULL,
    block bigint NOT NULL,
    first_ordinal bigint,
    last_ordinal bigint,
    changes text NOT NULL
);
ALTER TABLE ONLY public.batch_change_block ALTER COLUMN changes SET STORAGE EXTERNAL;
CREATE VIEW public.batch_change AS
 SELECT b.visit_id,
    b.partition_number,
    b.seq,
    b.block,
    (e.number - 1) AS number,
    ((e.change ->> 0))::bigint AS ordinal,
    ((e.change -> 1))::text AS record_key,
    (e.change ->> 2) AS column_name,
    (e.change ->> 3) AS old_value,
    (e.change ->> 4) AS new_value
   FROM public.batch_change_block b,
    LATERAL json_array_elements(
        CASE
            WHEN ("left"(b.changes, 1) = '['::text) THEN (b.changes)::json
            ELSE NULL::json
        END) WITH ORDINALITY e(change, number)
UNION ALL
 SELECT b.visit_id,
    b.partition_number,
    b.seq,
    b.block,
    ((((r.number - 1) * cardinality(c.names)) + v.number) - 1) AS number,
    NULL::bigint AS ordinal,
    ((r.deleted -> 0))::text AS record_key,
    c.names[v.number] AS column_name,
        CASE json_typeof(v.old)
            WHEN 'array'::text THEN (v.old ->> 0)
            ELSE (v.old #>> '{}'::text[])
        END AS old_value,
    NULL::text AS new_value
   FROM public.batch_change_block b,
    LATERAL json_to_record(
        CASE
            WHEN ("left"(b.changes, 1) = '{'::text) THEN (b.changes)::json
            ELSE NULL::json
        END) d(columns json, rows json),
    LATERAL ( SELECT array_agg((a.c ->> 0) ORDER BY a.n) AS array_agg
           FROM json_array_elements(d.columns) WITH ORDINALITY a(c, n)) c(names),
    LATERAL json_array_elements(d.rows) WITH ORDINALITY r(deleted, number),
    LATERAL json_array_elements((r.deleted -> 1)) WITH ORDINALITY v(old, number)
  WHERE (b.first_ordinal IS NULL);
CREATE TABLE public.batch_chunk (
    visit_id bigint NOT NULL,
    partition_number integer NOT NULL,
    seq bigint NOT NULL,
    step_id bigint NOT NULL,
    first_ordinal bigint NOT NULL,
    records bigint NOT NULL,
    fates text NOT NULL,
    committed_at timestamp without time zone NOT NULL
);
CREATE TABLE public.batch_execution (
    id bigint NOT NULL,
    instance_id bigint NOT NULL,
    attempt integer NOT NULL,
    term bigint NOT NULL,
    token bigint NOT NULL,
    status text NOT NULL,
    exit_code text NOT NULL,
    exit_description text NOT NULL,
    error_kind text,
    error_message text,
    error_hint text,
    parameters text NOT NULL,
    definition text NOT NULL,
    invocation text NOT NULL,
    host text NOT NULL,
    user_name text NOT NULL,
    process bigint NOT NULL,
    lease_ms bigint NOT NULL,
    lock_file text,
    stop_requested boolean DEFAULT false NOT NULL,
    heartbeat_at timestamp without time zone NOT NULL,
    started_at timestamp without time zone NOT NULL,
    ended_at timestamp without time zone,
    pending_count bigint DEFAULT 0 NOT NULL
);
ALTER TABLE public.batch_execution ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.batch_execution_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE public.batch_helper (
    id bigint NOT NULL,
    execution_id bigint NOT NULL,
    token bigint NOT NULL,
    host text NOT NULL,
    user_name text NOT NULL,
    process bigint NOT NULL,
    lock_file text,
    heartbeat_at timestamp without time zone NOT NULL,
    started_at timestamp without time zone NOT NULL,
    ended_at timestamp without time zone
);
ALTER TABLE public.batch_helper ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.batch_helper_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE public.batch_instance (
    id bigint NOT NULL,
    job text NOT NULL,
    instance_key text NOT NULL,
    revision integer NOT NULL,
    parameters text NOT NULL,
    link_kind text,
    link_to bigint,
    link_reason text,
    status text NOT NULL,
    attempts integer NOT NULL,
    term bigint NOT NULL,
    created_at timestamp without time zone NOT NULL,
    ended_at timestamp without time zone,
    abandoned_because text,
    purged_at timestamp without time zone,
    has_detail boolean DEFAULT true NOT NULL,
    business_date date,
    is_latest boolean DEFAULT true NOT NULL
);
ALTER TABLE public.batch_instance ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.batch_instance_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE public.batch_key_block (
    manifest_id bigint NOT NULL,
    first_ordinal bigint NOT NULL,
    records bigint NOT NULL,
    low bytea NOT NULL,
    high bytea NOT NULL,
    packed bytea NOT NULL,
    digest bytea
);
ALTER TABLE ONLY public.batch_key_block ALTER COLUMN packed SET STORAGE EXTERNAL;
CREATE TABLE public.batch_manifest (
    id bigint NOT NULL,
    supersedes bigint,
    instance_id bigint NOT NULL,
    visit_id bigint NOT NULL,
    pinned_at timestamp without time zone NOT NULL,
    source text NOT NULL,
    records bigint NOT NULL,
    sha256 text NOT NULL,
    destination text,
    table_name text,
    key_form text NOT NULL,
    key_prefix text,
    key_low bytea,
    key_high bytea,
    document text NOT NULL
);
CREATE TABLE public.batch_manifest_file (
    manifest_id bigint NOT NULL,
    number integer NOT NULL,
    path text NOT NULL,
    sha256 text NOT NULL
);
ALTER TABLE public.batch_manifest ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.batch_manifest_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE public.batch_progress (
    visit_id bigint NOT NULL,
    partition_number integer NOT NULL,
    seq bigint DEFAULT 0 NOT NULL,
    read_count bigint DEFAULT 0 NOT NULL,
    inserted_count bigint DEFAULT 0 NOT NULL,
    updated_count bigint DEFAULT 0 NOT NULL,
    unchanged_count bigint DEFAULT 0 NOT NULL,
    kept_count bigint DEFAULT 0 NOT NULL,
    deleted_count bigint DEFAULT 0 NOT NULL,
    filtered_count bigint DEFAULT 0 NOT NULL,
    rejected_count bigint DEFAULT 0 NOT NULL,
    checkpoint text DEFAULT '{}'::text NOT NULL,
    completion text,
    first_ordinal bigint,
    records bigint,
    offered_in_term bigint,
    tenure integer DEFAULT 0 NOT NULL,
    holder_token bigint,
    helper_id bigint,
    failure text
);
CREATE TABLE public.batch_refusal (
    id bigint NOT NULL,
    instance_id bigint NOT NULL,
    refused_at timestamp without time zone NOT NULL,
    host text NOT NULL,
    user_name text NOT NULL,
    process bigint NOT NULL,
    error_kind text NOT NULL,
    error_message text NOT NULL,
    error_hint text
);
ALTER TABLE public.batch_refusal ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.batch_refusal_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE public.batch_reject (
    id bigint NOT NULL,
    visit_id bigint NOT NULL,
    step_id bigint NOT NULL,
    blocking boolean NOT NULL,
    file text NOT NULL COLLATE pg_catalog."C",
    line bigint NOT NULL,
    record_key text NOT NULL,
    reason text NOT NULL,
    raw text NOT NULL,
    redacted boolean DEFAULT false NOT NULL,
    group_number integer DEFAULT 0 NOT NULL
);
CREATE TABLE public.batch_reject_group (
    visit_id bigint NOT NULL,
    number integer NOT NULL,
    pattern text NOT NULL,
    example text NOT NULL,
    varies boolean NOT NULL,
    committed_count bigint NOT NULL,
    blocking_count bigint NOT NULL
);
ALTER TABLE public.batch_reject ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.batch_reject_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE public.batch_repository (
    id text NOT NULL,
    version integer NOT NULL,
    created_at timestamp without time zone NOT NULL
);
CREATE TABLE public.batch_row_key_block (
    visit_id bigint NOT NULL,
    first_ordinal bigint NOT NULL,
    records bigint NOT NULL,
    key_prefix text NOT NULL,
    low bytea NOT NULL,
    high bytea NOT NULL,
    packed bytea NOT NULL,
    digest bytea
);
CREATE TABLE public.batch_shared_keys (
    digest bytea NOT NULL,
    visit_id bigint NOT NULL,
    packed bytea NOT NULL
);
ALTER TABLE ONLY public.batch_shared_keys ALTER COLUMN packed SET STORAGE EXTERNAL;
CREATE TABLE public.batch_step (
    id bigint NOT NULL,
    execution_id bigint NOT NULL,
    number integer NOT NULL,
    visit_id bigint NOT NULL,
    partition_number integer NOT NULL,
    status text NOT NULL,
    exit_code text NOT NULL,
    exit_description text NOT NULL,
    error_kind text,
    error_message text,
    error_hint text,
    read_count bigint DEFAULT 0 NOT NULL,
    inserted_count bigint DEFAULT 0 NOT NULL,
    updated_count bigint DEFAULT 0 NOT NULL,
    unchanged_count bigint DEFAULT 0 NOT NULL,
    kept_count bigint DEFAULT 0 NOT NULL,
    deleted_count bigint DEFAULT 0 NOT NULL,
    filtered_count bigint DEFAULT 0 NOT NULL,
    rejected_count bigint DEFAULT 0 NOT NULL,
    started_at timestamp without time zone NOT NULL,
    ended_at timestamp without time zone,
    offer text
);
ALTER TABLE public.batch_step ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.batch_step_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE public.batch_visit (
    id bigint NOT NULL,
    instance_id bigint NOT NULL,
    name text NOT NULL,
    kind text NOT NULL,
    branch text NOT NULL,
    route_position integer NOT NULL,
    on_route boolean DEFAULT true NOT NULL,
    status text NOT NULL,
    exit_code text NOT NULL,
    exit_description text NOT NULL,
    settled boolean DEFAULT false NOT NULL,
    published text DEFAULT '{}'::text NOT NULL,
    manifest_id bigint,
    rejected_count bigint DEFAULT 0 NOT NULL
);
ALTER TABLE public.batch_visit ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.batch_visit_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE public.complete (
    shop text NOT NULL,
    day date NOT NULL,
    id bigint NOT NULL,
    units integer,
    CONSTRAINT complete_units_check CHECK ((units >= 0))
);
CREATE TABLE public.failed (
    shop text NOT NULL,
    day date NOT NULL,
    id bigint NOT NULL,
    units integer,
    CONSTRAINT failed_units_check CHECK ((units >= 0))
);
CREATE TABLE public.killed (
    shop text NOT NULL,
    day date NOT NULL,
    id bigint NOT NULL,
    units integer,
    CONSTRAINT killed_units_check CHECK ((units >= 0))
);
INSERT INTO public.batch_change_block VALUES (1, 0, 1, 0, 1, 49, '[[1,["north","2031-01-31","2"],"units","0","2"],[49,["north","2031-01-31","50"],"units","0","50"]]');
INSERT INTO public.batch_change_block VALUES (2, 0, 1, 0, 1, 1, '[[1,["north","2031-01-31","2"],"units","0","2"]]');
INSERT INTO public.batch_change_block VALUES (4, 0, 1, 0, 1, 1, '[[1,["north","2031-01-31","2"],"units","0","2"]]');
INSERT INTO public.batch_chunk VALUES (1, 0, 1, 1, 0, 60, 'i1u1r1s1i3r1i39r1i1u1i10', '2027-01-05 18:31:16.968575');
INSERT INTO public.batch_chunk VALUES (2, 0, 1, 2, 0, 5, 'i1u1r1s1i1', '2027-01-05 18:31:17.084732');
INSERT INTO public.batch_chunk VALUES (2, 0, 2, 2, 5, 5, 'i2r1i2', '2027-01-05 18:31:17.095593');
INSERT INTO public.batch_chunk VALUES (2, 0, 3, 2, 10, 5, 'i5', '2027-01-05 18:31:17.101221');
INSERT INTO public.batch_chunk VALUES (2, 0, 4, 2, 15, 5, 'i5', '2027-01-05 18:31:17.105733');
INSERT INTO public.batch_chunk VALUES (2, 0, 5, 2, 20, 5, 'i5', '2027-01-05 18:31:17.108062');
INSERT INTO public.batch_chunk VALUES (2, 0, 6, 2, 25, 5, 'i5', '2027-01-05 18:31:17.110898');
INSERT INTO public.batch_chunk VALUES (2, 0, 7, 2, 30, 5, 'i5', '2027-01-05 18:31:17.114602');
INSERT INTO public.batch_chunk VALUES (2, 0, 8, 2, 35, 5, 'i5', '2027-01-05 18:31:17.117742');
INSERT INTO public.batch_chunk VALUES (2, 0, 9, 2, 40, 5, 'i5', '2027-01-05 18:31:17.12073');
INSERT INTO public.batch_chunk VALUES (4, 0, 1, 4, 0, 5, 'i1u1r1s1i1', '2027-01-05 18:31:17.296677');
INSERT INTO public.batch_chunk VALUES (4, 0, 2, 4, 5, 5, 'i2r1i2', '2027-01-05 18:31:17.305303');
INSERT INTO public.batch_chunk VALUES (4, 0, 3, 4, 10, 5, 'i5', '2027-01-05 18:31:17.30853');
INSERT INTO public.batch_chunk VALUES (4, 0, 4, 4, 15, 5, 'i5', '2027-01-05 18:31:17.311892');
INSERT INTO public.batch_chunk VALUES (4, 0, 5, 4, 20, 5, 'i5', '2027-01-05 18:31:17.315033');
INSERT INTO public.batch_execution OVERRIDING SYSTEM VALUE VALUES (1, 1, 1, 1, -780796679219851812, 'COMPLETED', 'COMPLETED WITH SKIPS', '', NULL, NULL, NULL, '[{"name":"file","type":"text","value":"/FROZEN/receipts.csv","role":"identifying"},{"name":"table","type":"text","value":"complete","role":"identifying"}]', '1b9fd63734a89ad11913dc5a6dc21e062244653367afa25577834464bf8637bc', '{"batchctl.recipe":{"load":[{"partitions":null,"reading":{"archive":null,"date_format":null,"decimal_mark":null,"delimiter":null,"encoding":null,"expect_sha256":null,"fields":[],"footer_lines":null,"format":null,"header_line":null,"layout":null,"member":null,"min_age":null,"no_header":false,"null":[],"order":null,"pin":null,"quotes":null,"record_path":null,"sheet":null,"thousands_mark":null,"timezone":null,"types":{}},"rename":[],"resolved":{"files":null,"schema":"public","table":"complete","target":null},"table":"complete","target":null,"writing":{"add_columns":false,"allow_unlogged":false,"append":false,"atomic":false,"delete_missing":false,"ignore_extra":false,"key":null,"max_deletes":null,"newer":null,"on_conflict":null,"on_duplicate":null,"replace":false,"scope":null,"widen":false}},{"files":["/FROZEN/receipts.csv"]}]},"batchctl.settings":{"chunk_size":null,"lease":"30s","work_dir":null},"batchctl.spec_version":1,"flow":[{"kind":"chunk","name":"load"}],"idempotency.format":2,"launch.allowances":{"max_rejects":"3","max_rejects_of_steps":{},"repeats":"none"},"work.folder":"/FROZEN/state/batchctl/d87f0fc71d241557"}', 'host', 'operator', 13795, 30000, NULL, false, '2027-01-05 18:31:16.971528', '2027-01-05 18:31:16.935542', '2027-01-05 18:31:16.975074', 0);
INSERT INTO public.batch_execution OVERRIDING SYSTEM VALUE VALUES (3, 3, 1, 1, 4588573416890172391, 'STARTED', 'EXECUTING', '', NULL, NULL, NULL, '[{"name":"day","type":"date","value":"2031-01-31","role":"identifying"}]', 'b04a8da70f38761055ae47959b9d36bfc7f3e6915b54bd1765e7cb42701d2101', '{"batchctl.recipe":{"file":"/FROZEN/job.toml"},"batchctl.settings":{"chunk_size":null,"lease":"1s","work_dir":null},"batchctl.spec_version":1,"flow":[{"kind":"task","name":"before","transitions":[{"next":{"to":"load"},"on":null,"recovers":false}]},{"kind":"chunk","name":"load","transitions":[{"next":{"to":"report"},"on":null,"recovers":false}]},{"kind":"chunk","name":"report","transitions":[{"next":{"end":null},"on":null,"recovers":false}]}],"idempotency.format":2,"launch.allowances":{"max_rejects":null,"max_rejects_of_steps":{},"repeats":"none"},"work.folder":"/FROZEN/state/batchctl/d87f0fc71d241557"}', 'host', 'operator', 13819, 1000, NULL, false, '2027-01-05 18:31:17.315144', '2027-01-05 18:31:17.215499', NULL, 0);
INSERT INTO public.batch_execution OVERRIDING SYSTEM VALUE VALUES (2, 2, 1, 1, 4927033593989157842, 'FAILED', 'FAILED', '', 'failed', '3 records are bad, and the limit is 2:
  line 60: new row for relation "failed" violates check constraint "failed_units_check": (units >= 0)
  and 2 more', 'command `rejects 2` lists them; mend them and launch with option `correct = REASON`, or set them aside by launching with option `max_rejects = 3` or more', '[{"name":"file","type":"text","value":"/FROZEN/receipts.csv","role":"identifying"},{"name":"table","type":"text","value":"failed","role":"identifying"}]', '1b9fd63734a89ad11913dc5a6dc21e062244653367afa25577834464bf8637bc', '{"batchctl.recipe":{"load":[{"partitions":null,"reading":{"archive":null,"date_format":null,"decimal_mark":null,"delimiter":null,"encoding":null,"expect_sha256":null,"fields":[],"footer_lines":null,"format":null,"header_line":null,"layout":null,"member":null,"min_age":null,"no_header":false,"null":[],"order":null,"pin":null,"quotes":null,"record_path":null,"sheet":null,"thousands_mark":null,"timezone":null,"types":{}},"rename":[],"resolved":{"files":null,"schema":"public","table":"failed","target":null},"table":"failed","target":null,"writing":{"add_columns":false,"allow_unlogged":false,"append":false,"atomic":false,"delete_missing":false,"ignore_extra":false,"key":null,"max_deletes":null,"newer":null,"on_conflict":null,"on_duplicate":null,"replace":false,"scope":null,"widen":false}},{"files":["/FROZEN/receipts.csv"]}]},"batchctl.settings":{"chunk_size":5,"lease":"30s","work_dir":null},"batchctl.spec_version":1,"flow":[{"kind":"chunk","name":"load"}],"idempotency.format":2,"launch.allowances":{"max_rejects":"2","max_rejects_of_steps":{},"repeats":"none"},"work.folder":"/FROZEN/state/batchctl/d87f0fc71d241557"}', 'host', 'operator', 13804, 30000, NULL, false, '2027-01-05 18:31:17.121801', '2027-01-05 18:31:17.046616', '2027-01-05 18:31:17.136224', 0);
INSERT INTO public.batch_instance OVERRIDING SYSTEM VALUE VALUES (2, 'load', '66676b9e54b4aa3fee34e85b742781304d180300915457a3cf2c9bd6a95e7804', 1, '[{"name":"file","type":"text","value":"/FROZEN/receipts.csv","role":"identifying"},{"name":"table","type":"text","value":"failed","role":"identifying"}]', NULL, NULL, NULL, 'FAILED', 1, 2, '2027-01-05 18:31:17.046616', '2027-01-05 18:31:17.136224', NULL, NULL, true, NULL, true);
INSERT INTO public.batch_instance OVERRIDING SYSTEM VALUE VALUES (1, 'load', '702a24fe858e819bda400b20605cbacda34dc679659ffab927302a1a938c85be', 1, '[{"name":"file","type":"text","value":"/FROZEN/receipts.csv","role":"identifying"},{"name":"table","type":"text","value":"complete","role":"identifying"}]', NULL, NULL, NULL, 'COMPLETED', 1, 2, '2027-01-05 18:31:16.935542', '2027-01-05 18:31:16.975074', NULL, NULL, true, NULL, true);
INSERT INTO public.batch_instance OVERRIDING SYSTEM VALUE VALUES (3, 'daily', '538e5107b29456c1220b13987c46d3a2409971ed2a6e71bbca7eda43118ea6ba', 1, '[{"name":"day","type":"date","value":"2031-01-31","role":"identifying"}]', NULL, NULL, NULL, 'STARTED', 1, 1, '2027-01-05 18:31:17.215499', NULL, NULL, NULL, true, '2031-01-31', true);
INSERT INTO public.batch_key_block VALUES (1, 0, 60, '\x056e6f72746800078000000000005726038000000000000001', '\x056e6f7274680007800000000000572603800000000000003c', '\x28b52ffd6008009d050036d02a1fd0de423a005fa614cc20773483dcd1deb24810114389e4b1a040adb3d944022600200020005e053e02af019f8017c817e0f5f10178797c1d9f318d3c229a94524a2350aac9c1b9b1f98452145e133e095fc86b5f841784efc1cbc1d7e0c5e05bf052f0257821f80e7c060135e213f10af181787df83cbc44be0e1f87d7864fc32bc387e175e1b3f0aaf00593f18af1c178bdf85cbce66bf162f1ad78a9f8527c285e273e13af121f8907010005c004', NULL);
INSERT INTO public.batch_key_block VALUES (2, 0, 60, '\x056e6f72746800078000000000005726038000000000000001', '\x056e6f7274680007800000000000572603800000000000003c', '\x28b52ffd6008009d050036d02a1fd0de423a005fa614cc20773483dcd1deb24810114389e4b1a040adb3d944022600200020005e053e02af019f8017c817e0f5f10178797c1d9f318d3c229a94524a2350aac9c1b9b1f98452145e133e095fc86b5f841784efc1cbc1d7e0c5e05bf052f0257821f80e7c060135e213f10af181787df83cbc44be0e1f87d7864fc32bc387e175e1b3f0aaf00593f18af1c178bdf85cbce66bf162f1ad78a9f8527c285e273e13af121f8907010005c004', NULL);
INSERT INTO public.batch_key_block VALUES (3, 0, 60, '\x056e6f72746800078000000000005726038000000000000001', '\x056e6f7274680007800000000000572603800000000000003c', '\x28b52ffd6008009d050036d02a1fd0de423a005fa614cc20773483dcd1deb24810114389e4b1a040adb3d944022600200020005e053e02af019f8017c817e0f5f10178797c1d9f318d3c229a94524a2350aac9c1b9b1f98452145e133e095fc86b5f841784efc1cbc1d7e0c5e05bf052f0257821f80e7c060135e213f10af181787df83cbc44be0e1f87d7864fc32bc387e175e1b3f0aaf00593f18af1c178bdf85cbce66bf162f1ad78a9f8527c285e273e13af121f8907010005c004', NULL);
INSERT INTO public.batch_manifest OVERRIDING SYSTEM VALUE VALUES (1, NULL, 1, 1, '2027-01-05 18:31:16.950031', '/FROZEN/receipts.csv', 60, '334d76653002042af576ed3dc3e9fbae5572c91ab10e27be4c36e15da00b8bf8', '{"table":{"database":null,"name":"complete"}}', 'complete', 'ce1b417bcd3032d3866ba3c3843cc0a0', '056e6f727468000780000000000057260380000000000000', '\x056e6f72746800078000000000005726038000000000000001', '\x056e6f7274680007800000000000572603800000000000003c', '{"source":"/FROZEN/receipts.csv","version":"1384 bytes, modified 2027-01-05T18:31:16Z","records":60,"sha256":"334d76653002042af576ed3dc3e9fbae5572c91ab10e27be4c36e15da00b8bf8","parts":[{"path":"/FROZEN/receipts.csv","version":"1384 bytes, modified 2027-01-05T18:31:16Z","sha256":"334d76653002042af576ed3dc3e9fbae5572c91ab10e27be4c36e15da00b8bf8","archived":null}],"fields":[{"name":"shop","kind":{"type":"text","length":null}},{"name":"day","kind":{"type":"date"}},{"name":"id","kind":{"type":"integer","bits":64}},{"name":"units","kind":{"type":"integer","bits":32}}],"key":["shop","day","id"],"key_form":"ce1b417bcd3032d3866ba3c3843cc0a0","options":{"key":"shop, day, id"},"destination":{"table":{"database":null,"name":"complete"}},"notes":[],"detail":{"columns":{"day":{"type":"date"},"id":{"bits":64,"type":"integer"},"shop":{"length":null,"type":"text"},"units":{"bits":32,"type":"integer"}},"field_profiles":[{"name":"shop"},{"name":"day"},{"name":"id"},{"name":"units"}],"profile":{"columns":[{"name":"shop"},{"name":"day"},{"name":"id"},{"name":"units"}],"through":null},"records":{"blocks":[{"digest":"3c5dd488063a5d4b4d17e62c16c99686","each":"cd2654ca3dfa4138d7e8dc2adea9ef4cee18c8f192eee31aa8010fd8ffdd4d894f049b8915a08b422bd2d3ea68394a217029dce2346632a508925f3420ce1ea455cf4e39ae14f71f5ff9964ad71dea83c7640c08b1db2b2b9c698f9783d2b677760072ba0fef2f3014043ad6f03dce48055dc62d81894f8e05c4c48521bc0d2104b7984f0fcb36f3039bb854fc074268d0ce8f1dd704826766e1160415eb793d06b756529293813121c0481424b1e828dbfbd68450275749d3425ebf1051dc9b491f51cbf89ae01f28f9b99c4e8b665fdef5464d1c87b3bf8a5994b488fce8551a3782afa0f748ced7b1d5fd8e3558d3","first_line":2,"length":1366,"part":0,"records":60}],"on_duplicate":"reject","parts":[{"bytes":[1384],"layout":{"decoding":{"encoding":"UTF-8","mark":0},"names":["shop","day","id","units"],"preamble":"shop,day,id,units\n","syntax":{"delimited":{"delimiter":44}}},"positions":[0,1,2,3]}],"schema":{"key":[0,1,2],"nulls":[],"readings":[{"column":null,"fold":"exact","is_checked":true,"kind":{"length":null,"type":"text"},"name":"shop","need":"key","spelling":{}},{"column":null,"fold":"exact","is_checked":true,"kind":{"type":"date"},"name":"day","need":"key","spelling":{}},{"column":null,"fold":"exact","is_checked":true,"kind":{"bits":64,"type":"integer"},"name":"id","need":"key","spelling":{}},{"column":null,"fold":"exact","is_checked":true,"kind":{"bits":32,"type":"integer"},"name":"units","need":"nothing","spelling":{}}]},"sequence":"sorted"},"table key":[{"fold":"exact","kind":{"length":null,"type":"text"},"name":"shop","position":0},{"fold":"exact","kind":{"type":"date"},"name":"day","position":1},{"fold":"exact","kind":{"bits":64,"type":"integer"},"name":"id","position":2}],"target.identity":{"database":null,"name":"complete"}}}');
INSERT INTO public.batch_manifest OVERRIDING SYSTEM VALUE VALUES (2, NULL, 2, 2, '2027-01-05 18:31:17.057287', '/FROZEN/receipts.csv', 60, '334d76653002042af576ed3dc3e9fbae5572c91ab10e27be4c36e15da00b8bf8', '{"table":{"database":null,"name":"failed"}}', 'failed', 'ce1b417bcd3032d3866ba3c3843cc0a0', '056e6f727468000780000000000057260380000000000000', '\x056e6f72746800078000000000005726038000000000000001', '\x056e6f7274680007800000000000572603800000000000003c', '{"source":"/FROZEN/receipts.csv","version":"1384 bytes, modified 2027-01-05T18:31:16Z","records":60,"sha256":"334d76653002042af576ed3dc3e9fbae5572c91ab10e27be4c36e15da00b8bf8","parts":[{"path":"/FROZEN/receipts.csv","version":"1384 bytes, modified 2027-01-05T18:31:16Z","sha256":"334d76653002042af576ed3dc3e9fbae5572c91ab10e27be4c36e15da00b8bf8","archived":null}],"fields":[{"name":"shop","kind":{"type":"text","length":null}},{"name":"day","kind":{"type":"date"}},{"name":"id","kind":{"type":"integer","bits":64}},{"name":"units","kind":{"type":"integer","bits":32}}],"key":["shop","day","id"],"key_form":"ce1b417bcd3032d3866ba3c3843cc0a0","options":{"key":"shop, day, id"},"destination":{"table":{"database":null,"name":"failed"}},"notes":[],"detail":{"columns":{"day":{"type":"date"},"id":{"bits":64,"type":"integer"},"shop":{"length":null,"type":"text"},"units":{"bits":32,"type":"integer"}},"field_profiles":[{"name":"shop"},{"name":"day"},{"name":"id"},{"name":"units"}],"profile":{"columns":[{"name":"shop"},{"name":"day"},{"name":"id"},{"name":"units"}],"through":null},"records":{"blocks":[{"digest":"3c5dd488063a5d4b4d17e62c16c99686","each":"cd2654ca3dfa4138d7e8dc2adea9ef4cee18c8f192eee31aa8010fd8ffdd4d894f049b8915a08b422bd2d3ea68394a217029dce2346632a508925f3420ce1ea455cf4e39ae14f71f5ff9964ad71dea83c7640c08b1db2b2b9c698f9783d2b677760072ba0fef2f3014043ad6f03dce48055dc62d81894f8e05c4c48521bc0d2104b7984f0fcb36f3039bb854fc074268d0ce8f1dd704826766e1160415eb793d06b756529293813121c0481424b1e828dbfbd68450275749d3425ebf1051dc9b491f51cbf89ae01f28f9b99c4e8b665fdef5464d1c87b3bf8a5994b488fce8551a3782afa0f748ced7b1d5fd8e3558d3","first_line":2,"length":1366,"part":0,"records":60}],"on_duplicate":"reject","parts":[{"bytes":[1384],"layout":{"decoding":{"encoding":"UTF-8","mark":0},"names":["shop","day","id","units"],"preamble":"shop,day,id,units\n","syntax":{"delimited":{"delimiter":44}}},"positions":[0,1,2,3]}],"schema":{"key":[0,1,2],"nulls":[],"readings":[{"column":null,"fold":"exact","is_checked":true,"kind":{"length":null,"type":"text"},"name":"shop","need":"key","spelling":{}},{"column":null,"fold":"exact","is_checked":true,"kind":{"type":"date"},"name":"day","need":"key","spelling":{}},{"column":null,"fold":"exact","is_checked":true,"kind":{"bits":64,"type":"integer"},"name":"id","need":"key","spelling":{}},{"column":null,"fold":"exact","is_checked":true,"kind":{"bits":32,"type":"integer"},"name":"units","need":"nothing","spelling":{}}]},"sequence":"sorted"},"table key":[{"fold":"exact","kind":{"length":null,"type":"text"},"name":"shop","position":0},{"fold":"exact","kind":{"type":"date"},"name":"day","position":1},{"fold":"exact","kind":{"bits":64,"type":"integer"},"name":"id","position":2}],"target.identity":{"database":null,"name":"failed"}}}');
INSERT INTO public.batch_manifest OVERRIDING SYSTEM VALUE VALUES (3, NULL, 3, 4, '2027-01-05 18:31:17.278717', '/FROZEN/receipts.csv', 60, '334d76653002042af576ed3dc3e9fbae5572c91ab10e27be4c36e15da00b8bf8', '{"table":{"database":null,"name":"killed"}}', 'killed', 'ce1b417bcd3032d3866ba3c3843cc0a0', '056e6f727468000780000000000057260380000000000000', '\x056e6f72746800078000000000005726038000000000000001', '\x056e6f7274680007800000000000572603800000000000003c', '{"source":"/FROZEN/receipts.csv","version":"1384 bytes, modified 2027-01-05T18:31:16Z","records":60,"sha256":"334d76653002042af576ed3dc3e9fbae5572c91ab10e27be4c36e15da00b8bf8","parts":[{"path":"/FROZEN/receipts.csv","version":"1384 bytes, modified 2027-01-05T18:31:16Z","sha256":"334d76653002042af576ed3dc3e9fbae5572c91ab10e27be4c36e15da00b8bf8","archived":null}],"fields":[{"name":"shop","kind":{"type":"text","length":null}},{"name":"day","kind":{"type":"date"}},{"name":"id","kind":{"type":"integer","bits":64}},{"name":"units","kind":{"type":"integer","bits":32}}],"key":["shop","day","id"],"key_form":"ce1b417bcd3032d3866ba3c3843cc0a0","options":{":day":"2031-01-31","key":"shop, day, id","require":"day = :day"},"destination":{"table":{"database":null,"name":"killed"}},"notes":[],"detail":{"columns":{"day":{"type":"date"},"id":{"bits":64,"type":"integer"},"shop":{"length":null,"type":"text"},"units":{"bits":32,"type":"integer"}},"field_profiles":[{"name":"shop"},{"name":"day"},{"name":"id"},{"name":"units"}],"profile":{"columns":[{"name":"shop"},{"name":"day"},{"name":"id"},{"name":"units"}],"through":null},"records":{"blocks":[{"digest":"3c5dd488063a5d4b4d17e62c16c99686","each":"cd2654ca3dfa4138d7e8dc2adea9ef4cee18c8f192eee31aa8010fd8ffdd4d894f049b8915a08b422bd2d3ea68394a217029dce2346632a508925f3420ce1ea455cf4e39ae14f71f5ff9964ad71dea83c7640c08b1db2b2b9c698f9783d2b677760072ba0fef2f3014043ad6f03dce48055dc62d81894f8e05c4c48521bc0d2104b7984f0fcb36f3039bb854fc074268d0ce8f1dd704826766e1160415eb793d06b756529293813121c0481424b1e828dbfbd68450275749d3425ebf1051dc9b491f51cbf89ae01f28f9b99c4e8b665fdef5464d1c87b3bf8a5994b488fce8551a3782afa0f748ced7b1d5fd8e3558d3","first_line":2,"length":1366,"part":0,"records":60}],"on_duplicate":"reject","parts":[{"bytes":[1384],"layout":{"decoding":{"encoding":"UTF-8","mark":0},"names":["shop","day","id","units"],"preamble":"shop,day,id,units\n","syntax":{"delimited":{"delimiter":44}}},"positions":[0,1,2,3]}],"schema":{"key":[0,1,2],"nulls":[],"readings":[{"column":null,"fold":"exact","is_checked":true,"kind":{"length":null,"type":"text"},"name":"shop","need":"key","spelling":{}},{"column":null,"fold":"exact","is_checked":true,"kind":{"type":"date"},"name":"day","need":"key","spelling":{}},{"column":null,"fold":"exact","is_checked":true,"kind":{"bits":64,"type":"integer"},"name":"id","need":"key","spelling":{}},{"column":null,"fold":"exact","is_checked":true,"kind":{"bits":32,"type":"integer"},"name":"units","need":"nothing","spelling":{}}]},"sequence":"sorted"},"table key":[{"fold":"exact","kind":{"length":null,"type":"text"},"name":"shop","position":0},{"fold":"exact","kind":{"type":"date"},"name":"day","position":1},{"fold":"exact","kind":{"bits":64,"type":"integer"},"name":"id","position":2}],"target.identity":{"database":null,"name":"killed"}}}');
INSERT INTO public.batch_manifest_file VALUES (1, 0, '/FROZEN/receipts.csv', '334d76653002042af576ed3dc3e9fbae5572c91ab10e27be4c36e15da00b8bf8');
INSERT INTO public.batch_manifest_file VALUES (2, 0, '/FROZEN/receipts.csv', '334d76653002042af576ed3dc3e9fbae5572c91ab10e27be4c36e15da00b8bf8');
INSERT INTO public.batch_manifest_file VALUES (3, 0, '/FROZEN/receipts.csv', '334d76653002042af576ed3dc3e9fbae5572c91ab10e27be4c36e15da00b8bf8');
INSERT INTO public.batch_progress VALUES (1, 0, 2, 60, 54, 2, 1, 0, 0, 0, 3, '{"table.columns":["shop","day","id","units"]}', '{"exit":null,"published":{}}', NULL, NULL, NULL, 0, NULL, NULL, NULL);
INSERT INTO public.batch_progress VALUES (2, 0, 9, 45, 41, 1, 1, 0, 0, 0, 2, '{"table.columns":["shop","day","id","units"]}', NULL, NULL, NULL, NULL, 0, NULL, NULL, NULL);
INSERT INTO public.batch_progress VALUES (3, 0, 1, 0, 0, 0, 0, 0, 0, 0, 0, '{}', '{"exit":null,"published":{"seeded":3}}', NULL, NULL, NULL, 0, NULL, NULL, NULL);
INSERT INTO public.batch_progress VALUES (4, 0, 5, 25, 21, 1, 1, 0, 0, 0, 2, '{"table.columns":["shop","day","id","units"]}', NULL, NULL, NULL, NULL, 0, NULL, NULL, NULL);
INSERT INTO public.batch_reject OVERRIDING SYSTEM VALUE VALUES (1, 1, 1, false, '', 21, '["north","2031-01-31","8"]', 'new row for relation "complete" violates check constraint "complete_units_check": (units >= 0)', 'north,2031-01-31,8,-1', false, 1);
INSERT INTO public.batch_reject OVERRIDING SYSTEM VALUE VALUES (2, 1, 1, false, '', 39, '["north","2031-01-31","3"]', 'column units: "many" is not an integer', 'north,2031-01-31,3,many', false, 2);
INSERT INTO public.batch_reject OVERRIDING SYSTEM VALUE VALUES (3, 1, 1, false, '', 60, '["north","2031-01-31","48"]', 'new row for relation "complete" violates check constraint "complete_units_check": (units >= 0)', 'north,2031-01-31,48,-1', false, 1);
INSERT INTO public.batch_reject OVERRIDING SYSTEM VALUE VALUES (4, 2, 2, false, '', 39, '["north","2031-01-31","3"]', 'column units: "many" is not an integer', 'north,2031-01-31,3,many', false, 1);
INSERT INTO public.batch_reject OVERRIDING SYSTEM VALUE VALUES (5, 2, 2, false, '', 21, '["north","2031-01-31","8"]', 'new row for relation "failed" violates check constraint "failed_units_check": (units >= 0)', 'north,2031-01-31,8,-1', false, 2);
INSERT INTO public.batch_reject OVERRIDING SYSTEM VALUE VALUES (6, 2, 2, true, '', 60, '["north","2031-01-31","48"]', 'new row for relation "failed" violates check constraint "failed_units_check": (units >= 0)', 'north,2031-01-31,48,-1', false, 2);
INSERT INTO public.batch_reject OVERRIDING SYSTEM VALUE VALUES (7, 4, 4, false, '', 39, '["north","2031-01-31","3"]', 'column units: "many" is not an integer', 'north,2031-01-31,3,many', false, 1);
INSERT INTO public.batch_reject OVERRIDING SYSTEM VALUE VALUES (8, 4, 4, false, '', 21, '["north","2031-01-31","8"]', 'new row for relation "killed" violates check constraint "killed_units_check": Failing row contains (north, 2031-01-31, 8, -1).', 'north,2031-01-31,8,-1', false, 2);
INSERT INTO public.batch_reject_group VALUES (1, 1, 'new row for relation "complete" violates check constraint "complete_units_check": (units >= …)', 'new row for relation "complete" violates check constraint "complete_units_check": (units >= 0)', false, 2, 0);
INSERT INTO public.batch_reject_group VALUES (1, 2, 'column units: … is not an integer', 'column units: "many" is not an integer', false, 1, 0);
INSERT INTO public.batch_reject_group VALUES (2, 1, 'column units: … is not an integer', 'column units: "many" is not an integer', false, 1, 0);
INSERT INTO public.batch_reject_group VALUES (2, 2, 'new row for relation "failed" violates check constraint "failed_units_check": (units >= …)', 'new row for relation "failed" violates check constraint "failed_units_check": (units >= 0)', false, 1, 1);
INSERT INTO public.batch_reject_group VALUES (4, 1, 'column units: … is not an integer', 'column units: "many" is not an integer', false, 1, 0);
INSERT INTO public.batch_reject_group VALUES (4, 2, 'new row for relation "killed" violates check constraint "killed_units_check": Failing row contains (north, …, …, …).', 'new row for relation "killed" violates check constraint "killed_units_check": Failing row contains (north, 2031-01-31, 8, -1).', false, 1, 0);
INSERT INTO public.batch_repository VALUES ('d87f0fc71d241557', 2, '2027-01-05 18:31:16.902913');
INSERT INTO public.batch_step OVERRIDING SYSTEM VALUE VALUES (1, 1, 0, 1, 0, 'COMPLETED', 'COMPLETED WITH SKIPS', '', NULL, NULL, NULL, 60, 54, 2, 1, 0, 0, 0, 3, '2027-01-05 18:31:16.941361', '2027-01-05 18:31:16.972278', NULL);
INSERT INTO public.batch_step OVERRIDING SYSTEM VALUE VALUES (2, 2, 0, 2, 0, 'FAILED', 'FAILED', '', 'failed', '3 records are bad, and the limit is 2:
  line 60: new row for relation "failed" violates check constraint "failed_units_check": (units >= 0)
  and 2 more', 'command `rejects 2` lists them; mend them and launch with option `correct = REASON`, or set them aside by launching with option `max_rejects = 3` or more', 45, 41, 1, 1, 0, 0, 0, 2, '2027-01-05 18:31:17.051045', '2027-01-05 18:31:17.132915', NULL);
INSERT INTO public.batch_step OVERRIDING SYSTEM VALUE VALUES (3, 3, 0, 3, 0, 'COMPLETED', 'COMPLETED', '', NULL, NULL, NULL, 0, 0, 0, 0, 0, 0, 0, 0, '2027-01-05 18:31:17.219867', '2027-01-05 18:31:17.24204', NULL);
INSERT INTO public.batch_step OVERRIDING SYSTEM VALUE VALUES (4, 3, 1, 4, 0, 'STARTED', 'EXECUTING', '', NULL, NULL, NULL, 25, 21, 1, 1, 0, 0, 0, 2, '2027-01-05 18:31:17.24449', NULL, NULL);
INSERT INTO public.batch_visit OVERRIDING SYSTEM VALUE VALUES (1, 1, 'load', 'chunk', '', 0, true, 'COMPLETED', 'COMPLETED WITH SKIPS', '', false, '{}', 1, 3);
INSERT INTO public.batch_visit OVERRIDING SYSTEM VALUE VALUES (2, 2, 'load', 'chunk', '', 0, true, 'FAILED', 'FAILED', '', false, '{}', 2, 2);
INSERT INTO public.batch_visit OVERRIDING SYSTEM VALUE VALUES (3, 3, 'before', 'task', '', 0, true, 'COMPLETED', 'COMPLETED', '', false, '{"seeded":3}', NULL, 0);
INSERT INTO public.batch_visit OVERRIDING SYSTEM VALUE VALUES (4, 3, 'load', 'chunk', '', 1, true, 'STARTED', 'EXECUTING', '', false, '{}', 3, 2);
INSERT INTO public.complete VALUES ('north', '2031-01-31', 4, 4);
INSERT INTO public.complete VALUES ('north', '2031-01-31', 2, 2);
INSERT INTO public.complete VALUES ('north', '2031-01-31', 50, 50);
INSERT INTO public.complete VALUES ('north', '2031-01-31', 1, 1);
INSERT INTO public.complete VALUES ('north', '2031-01-31', 5, 5);
INSERT INTO public.complete VALUES ('north', '2031-01-31', 6, 6);
INSERT INTO public.complete VALUES ('north', '2031-01-31', 7, 7);
INSERT INTO public.complete VALUES ('north', '2031-01-31', 9, 9);
INSERT INTO public.complete VALUES ('north', '2031-01-31', 10, 10);
INSERT INTO public.complete VALUES ('north', '2031-01-31', 11, 11);
INSERT INTO public.complete VALUES ('north', '2031-01-31', 12, 12);
INSERT INTO public.complete VALUES ('north', '2031-01-31', 13, 13);
INSERT INTO public.complete VALUES ('north', '2031-01-31', 14, 14);
INSERT INTO public.complete VALUES ('north', '2031-01-31', 15, 15);
INSERT INTO public.complete VALUES ('north', '2031-01-31', 16, 16);
INSERT INTO public.complete VALUES ('north', '2031-01-31', 17, 17);
INSERT INTO public.complete VALUES ('north', '2031-01-31', 18, 18);
INSERT INTO public.complete VALUES ('north', '2031-01-31', 19, 19);
INSERT INTO public.complete VALUES ('north', '2031-01-31', 20, 20);
INSERT INTO public.complete VALUES ('north', '2031-01-31', 21, 21);
INSERT INTO public.complete VALUES ('north', '2031-01-31', 22, 22);
INSERT INTO public.complete VALUES ('north', '2031-01-31', 23, 23);
INSERT INTO public.complete VALUES ('north', '2031-01-31', 24, 24);
INSERT INTO public.complete VALUES ('north', '2031-01-31', 25, 25);
INSERT INTO public.complete VALUES ('north', '2031-01-31', 26, 26);
INSERT INTO public.complete VALUES ('north', '2031-01-31', 27, 27);
INSERT INTO public.complete VALUES ('north', '2031-01-31', 28, 28);
INSERT INTO public.complete VALUES ('north', '2031-01-31', 29, 29);
INSERT INTO public.complete VALUES ('north', '2031-01-31', 30, 30);
INSERT INTO public.complete VALUES ('north', '2031-01-31', 31, 31);
INSERT INTO public.complete VALUES ('north', '2031-01-31', 32, 32);
INSERT INTO public.complete VALUES ('north', '2031-01-31', 33, 33);
INSERT INTO public.complete VALUES ('north', '2031-01-31', 34, 34);
INSERT INTO public.complete VALUES ('north', '2031-01-31', 35, 35);
INSERT INTO public.complete VALUES ('north', '2031-01-31', 36, 36);
INSERT INTO public.complete VALUES ('north', '2031-01-31', 37, 37);
INSERT INTO public.complete VALUES ('north', '2031-01-31', 38, 38);
INSERT INTO public.complete VALUES ('north', '2031-01-31', 39, 39);
INSERT INTO public.complete VALUES ('north', '2031-01-31', 40, 40);
INSERT INTO public.complete VALUES ('north', '2031-01-31', 41, 41);
INSERT INTO public.complete VALUES ('north', '2031-01-31', 42, 42);
INSERT INTO public.complete VALUES ('north', '2031-01-31', 43, 43);
INSERT INTO public.complete VALUES ('north', '2031-01-31', 44, 44);
INSERT INTO public.complete VALUES ('north', '2031-01-31', 45, 45);
INSERT INTO public.complete VALUES ('north', '2031-01-31', 46, 46);
INSERT INTO public.complete VALUES ('north', '2031-01-31', 47, 47);
INSERT INTO public.complete VALUES ('north', '2031-01-31', 49, 49);
INSERT INTO public.complete VALUES ('north', '2031-01-31', 51, 51);
INSERT INTO public.complete VALUES ('north', '2031-01-31', 52, 52);
INSERT INTO public.complete VALUES ('north', '2031-01-31', 53, 53);
INSERT INTO public.complete VALUES ('north', '2031-01-31', 54, 54);
INSERT INTO public.complete VALUES ('north', '2031-01-31', 55, 55);
INSERT INTO public.complete VALUES ('north', '2031-01-31', 56, 56);
INSERT INTO public.complete VALUES ('north', '2031-01-31', 57, 57);
INSERT INTO public.complete VALUES ('north', '2031-01-31', 58, 58);
INSERT INTO public.complete VALUES ('north', '2031-01-31', 59, 59);
INSERT INTO public.complete VALUES ('north', '2031-01-31', 60, 60);
INSERT INTO public.failed VALUES ('north', '2031-01-31', 4, 4);
INSERT INTO public.failed VALUES ('north', '2031-01-31', 50, 0);
INSERT INTO public.failed VALUES ('north', '2031-01-31', 2, 2);
INSERT INTO public.failed VALUES ('north', '2031-01-31', 6, 6);
INSERT INTO public.failed VALUES ('north', '2031-01-31', 7, 7);
INSERT INTO public.failed VALUES ('north', '2031-01-31', 9, 9);
INSERT INTO public.failed VALUES ('north', '2031-01-31', 10, 10);
INSERT INTO public.failed VALUES ('north', '2031-01-31', 1, 1);
INSERT INTO public.failed VALUES ('north', '2031-01-31', 5, 5);
INSERT INTO public.failed VALUES ('north', '2031-01-31', 16, 16);
INSERT INTO public.failed VALUES ('north', '2031-01-31', 17, 17);
INSERT INTO public.failed VALUES ('north', '2031-01-31', 18, 18);
INSERT INTO public.failed VALUES ('north', '2031-01-31', 19, 19);
INSERT INTO public.failed VALUES ('north', '2031-01-31', 20, 20);
INSERT INTO public.failed VALUES ('north', '2031-01-31', 11, 11);
INSERT INTO public.failed VALUES ('north', '2031-01-31', 12, 12);
INSERT INTO public.failed VALUES ('north', '2031-01-31', 13, 13);
INSERT INTO public.failed VALUES ('north', '2031-01-31', 14, 14);
INSERT INTO public.failed VALUES ('north', '2031-01-31', 15, 15);
INSERT INTO public.failed VALUES ('north', '2031-01-31', 21, 21);
INSERT INTO public.failed VALUES ('north', '2031-01-31', 22, 22);
INSERT INTO public.failed VALUES ('north', '2031-01-31', 23, 23);
INSERT INTO public.failed VALUES ('north', '2031-01-31', 24, 24);
INSERT INTO public.failed VALUES ('north', '2031-01-31', 25, 25);
INSERT INTO public.failed VALUES ('north', '2031-01-31', 26, 26);
INSERT INTO public.failed VALUES ('north', '2031-01-31', 27, 27);
INSERT INTO public.failed VALUES ('north', '2031-01-31', 28, 28);
INSERT INTO public.failed VALUES ('north', '2031-01-31', 29, 29);
INSERT INTO public.failed VALUES ('north', '2031-01-31', 30, 30);
INSERT INTO public.failed VALUES ('north', '2031-01-31', 31, 31);
INSERT INTO public.failed VALUES ('north', '2031-01-31', 32, 32);
INSERT INTO public.failed VALUES ('north', '2031-01-31', 33, 33);
INSERT INTO public.failed VALUES ('north', '2031-01-31', 34, 34);
INSERT INTO public.failed VALUES ('north', '2031-01-31', 35, 35);
INSERT INTO public.failed VALUES ('north', '2031-01-31', 36, 36);
INSERT INTO public.failed VALUES ('north', '2031-01-31', 37, 37);
INSERT INTO public.failed VALUES ('north', '2031-01-31', 38, 38);
INSERT INTO public.failed VALUES ('north', '2031-01-31', 39, 39);
INSERT INTO public.failed VALUES ('north', '2031-01-31', 40, 40);
INSERT INTO public.failed VALUES ('north', '2031-01-31', 41, 41);
INSERT INTO public.failed VALUES ('north', '2031-01-31', 42, 42);
INSERT INTO public.failed VALUES ('north', '2031-01-31', 43, 43);
INSERT INTO public.failed VALUES ('north', '2031-01-31', 44, 44);
INSERT INTO public.failed VALUES ('north', '2031-01-31', 45, 45);
INSERT INTO public.killed VALUES ('north', '2031-01-31', 4, 4);
INSERT INTO public.killed VALUES ('north', '2031-01-31', 50, 0);
INSERT INTO public.killed VALUES ('north', '2031-01-31', 2, 2);
INSERT INTO public.killed VALUES ('north', '2031-01-31', 1, 1);
INSERT INTO public.killed VALUES ('north', '2031-01-31', 5, 5);
INSERT INTO public.killed VALUES ('north', '2031-01-31', 6, 6);
INSERT INTO public.killed VALUES ('north', '2031-01-31', 7, 7);
INSERT INTO public.killed VALUES ('north', '2031-01-31', 9, 9);
INSERT INTO public.killed VALUES ('north', '2031-01-31', 10, 10);
INSERT INTO public.killed VALUES ('north', '2031-01-31', 11, 11);
INSERT INTO public.killed VALUES ('north', '2031-01-31', 12, 12);
INSERT INTO public.killed VALUES ('north', '2031-01-31', 13, 13);
INSERT INTO public.killed VALUES ('north', '2031-01-31', 14, 14);
INSERT INTO public.killed VALUES ('north', '2031-01-31', 15, 15);
INSERT INTO public.killed VALUES ('north', '2031-01-31', 16, 16);
INSERT INTO public.killed VALUES ('north', '2031-01-31', 17, 17);
INSERT INTO public.killed VALUES ('north', '2031-01-31', 18, 18);
INSERT INTO public.killed VALUES ('north', '2031-01-31', 19, 19);
INSERT INTO public.killed VALUES ('north', '2031-01-31', 20, 20);
INSERT INTO public.killed VALUES ('north', '2031-01-31', 21, 21);
INSERT INTO public.killed VALUES ('north', '2031-01-31', 22, 22);
INSERT INTO public.killed VALUES ('north', '2031-01-31', 23, 23);
INSERT INTO public.killed VALUES ('north', '2031-01-31', 24, 24);
INSERT INTO public.killed VALUES ('north', '2031-01-31', 25, 25);
SELECT pg_catalog.setval('public.batch_execution_id_seq', 3, true);
SELECT pg_catalog.setval('public.batch_helper_id_seq', 1, false);
SELECT pg_catalog.setval('public.batch_instance_id_seq', 3, true);
SELECT pg_catalog.setval('public.batch_manifest_id_seq', 3, true);
SELECT pg_catalog.setval('public.batch_refusal_id_seq', 1, false);
SELECT pg_catalog.setval('public.batch_reject_id_seq', 8, true);
SELECT pg_catalog.setval('public.batch_step_id_seq', 4, true);
SELECT pg_catalog.setval('public.batch_visit_id_seq', 4, true);
ALTER TABLE ONLY public.batch_action
    ADD CONSTRAINT batch_action_pkey PRIMARY KEY (instance_id, acted_at, kind);
ALTER TABLE ONLY public.batch_change_block
    ADD CONSTRAINT batch_change_block_pkey PRIMARY KEY (visit_id, partition_number, seq, block);
ALTER TABLE ONLY public.batch_chunk
    ADD CONSTRAINT batch_chunk_pkey PRIMARY KEY (visit_id, partition_number, seq);
ALTER TABLE ONLY public.batch_execution
    ADD CONSTRAINT batch_execution_instance_id_attempt_key UNIQUE (instance_id, attempt);
ALTER TABLE ONLY public.batch_execution
    ADD CONSTRAINT batch_execution_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.batch_helper
    ADD CONSTRAINT batch_helper_execution_id_token_key UNIQUE (execution_id, token);
ALTER TABLE ONLY public.batch_helper
    ADD CONSTRAINT batch_helper_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.batch_instance
    ADD CONSTRAINT batch_instance_instance_key_revision_key UNIQUE (instance_key, revision);
ALTER TABLE ONLY public.batch_instance
    ADD CONSTRAINT batch_instance_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.batch_key_block
    ADD CONSTRAINT batch_key_block_pkey PRIMARY KEY (manifest_id, first_ordinal);
ALTER TABLE ONLY public.batch_manifest_file
    ADD CONSTRAINT batch_manifest_file_pkey PRIMARY KEY (manifest_id, number);
ALTER TABLE ONLY public.batch_manifest
    ADD CONSTRAINT batch_manifest_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.batch_progress
    ADD CONSTRAINT batch_progress_pkey PRIMARY KEY (visit_id, partition_number);
ALTER TABLE ONLY public.batch_refusal
    ADD CONSTRAINT batch_refusal_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.batch_reject_group
    ADD CONSTRAINT batch_reject_group_pkey PRIMARY KEY (visit_id, number);
ALTER TABLE ONLY public.batch_reject
    ADD CONSTRAINT batch_reject_pkey PRIMARY KEY (visit_id, file, line, id);
ALTER TABLE ONLY public.batch_repository
    ADD CONSTRAINT batch_repository_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.batch_row_key_block
    ADD CONSTRAINT batch_row_key_block_pkey PRIMARY KEY (visit_id, first_ordinal);
ALTER TABLE ONLY public.batch_shared_keys
    ADD CONSTRAINT batch_shared_keys_pkey PRIMARY KEY (digest, visit_id);
ALTER TABLE ONLY public.batch_step
    ADD CONSTRAINT batch_step_execution_id_number_key UNIQUE (execution_id, number);
ALTER TABLE ONLY public.batch_step
    ADD CONSTRAINT batch_step_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.batch_visit
    ADD CONSTRAINT batch_visit_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.complete
    ADD CONSTRAINT complete_pkey PRIMARY KEY (shop, day, id);
ALTER TABLE ONLY public.failed
    ADD CONSTRAINT failed_pkey PRIMARY KEY (shop, day, id);
ALTER TABLE ONLY public.killed
    ADD CONSTRAINT killed_pkey PRIMARY KEY (shop, day, id);
CREATE INDEX batch_change_block_deletions ON public.batch_change_block USING btree (visit_id) WHERE (first_ordinal IS NULL);
CREATE INDEX batch_instance_by_date ON public.batch_instance USING btree (job, business_date) WHERE (business_date IS NOT NULL);
CREATE INDEX batch_instance_by_job ON public.batch_instance USING btree (job, id);
CREATE INDEX batch_instance_by_job_status ON public.batch_instance USING btree (job, status, id);
CREATE INDEX batch_instance_by_link ON public.batch_instance USING btree (link_to) WHERE (link_to IS NOT NULL);
CREATE INDEX batch_instance_by_status ON public.batch_instance USING btree (status, id);
CREATE INDEX batch_instance_by_success ON public.batch_instance USING btree (job, status, ended_at) WHERE (status = 'COMPLETED'::text);
CREATE INDEX batch_instance_to_purge ON public.batch_instance USING btree (ended_at) WHERE (has_detail AND (ended_at IS NOT NULL));
CREATE INDEX batch_instance_unfinished ON public.batch_instance USING btree (status, job, id, is_latest) WHERE (is_latest AND (status <> 'COMPLETED'::text) AND (status <> 'ABANDONED'::text));
CREATE INDEX batch_key_block_by_digest ON public.batch_key_block USING btree (digest) WHERE (digest IS NOT NULL);
CREATE INDEX batch_manifest_by_destination ON public.batch_manifest USING btree (destination, instance_id);
CREATE INDEX batch_manifest_by_instance ON public.batch_manifest USING btree (instance_id);
CREATE INDEX batch_manifest_by_recency ON public.batch_manifest USING btree (destination, id);
CREATE INDEX batch_manifest_by_table ON public.batch_manifest USING btree (table_name, key_form, key_prefix, id);
CREATE INDEX batch_manifest_file_by_digest ON public.batch_manifest_file USING btree (sha256);
CREATE INDEX batch_manifest_file_by_path ON public.batch_manifest_file USING btree (substr(path, 1, 500), manifest_id);
CREATE INDEX batch_refusal_by_instance ON public.batch_refusal USING btree (instance_id, id);
CREATE INDEX batch_reject_by_group ON public.batch_reject USING btree (visit_id, group_number, file, line, id);
CREATE INDEX batch_row_key_block_by_digest ON public.batch_row_key_block USING btree (digest) WHERE (digest IS NOT NULL);
CREATE INDEX batch_row_key_block_by_prefix ON public.batch_row_key_block USING btree (key_prefix);
CREATE INDEX batch_step_by_visit ON public.batch_step USING btree (visit_id);
CREATE INDEX batch_visit_by_place ON public.batch_visit USING btree (instance_id, branch, route_position);
ALTER TABLE ONLY public.batch_action
    ADD CONSTRAINT batch_action_instance_id_fkey FOREIGN KEY (instance_id) REFERENCES public.batch_instance(id);
ALTER TABLE ONLY public.batch_execution
    ADD CONSTRAINT batch_execution_instance_id_fkey FOREIGN KEY (instance_id) REFERENCES public.batch_instance(id);
ALTER TABLE ONLY public.batch_helper
    ADD CONSTRAINT batch_helper_execution_id_fkey FOREIGN KEY (execution_id) REFERENCES public.batch_execution(id);
ALTER TABLE ONLY public.batch_instance
    ADD CONSTRAINT batch_instance_link_to_fkey FOREIGN KEY (link_to) REFERENCES public.batch_instance(id);
ALTER TABLE ONLY public.batch_manifest
    ADD CONSTRAINT batch_manifest_instance_id_fkey FOREIGN KEY (instance_id) REFERENCES public.batch_instance(id);
ALTER TABLE ONLY public.batch_manifest
    ADD CONSTRAINT batch_manifest_supersedes_fkey FOREIGN KEY (supersedes) REFERENCES public.batch_manifest(id);
ALTER TABLE ONLY public.batch_manifest
    ADD CONSTRAINT batch_manifest_visit_id_fkey FOREIGN KEY (visit_id) REFERENCES public.batch_visit(id);
ALTER TABLE ONLY public.batch_progress
    ADD CONSTRAINT batch_progress_visit_id_fkey FOREIGN KEY (visit_id) REFERENCES public.batch_visit(id);
ALTER TABLE ONLY public.batch_refusal
    ADD CONSTRAINT batch_refusal_instance_id_fkey FOREIGN KEY (instance_id) REFERENCES public.batch_instance(id);
ALTER TABLE ONLY public.batch_step
    ADD CONSTRAINT batch_step_execution_id_fkey FOREIGN KEY (execution_id) REFERENCES public.batch_execution(id);
ALTER TABLE ONLY public.batch_step
    ADD CONSTRAINT batch_step_visit_id_fkey FOREIGN KEY (visit_id) REFERENCES public.batch_visit(id);
ALTER TABLE ONLY public.batch_visit
    ADD CONSTRAINT batch_visit_instance_id_fkey FOREIGN KEY (instance_id) REFERENCES public.batch_instance(id);
