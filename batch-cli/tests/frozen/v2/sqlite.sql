CREATE TABLE complete (shop text, day date, id bigint, units integer CHECK (units >= 0),
                 PRIMARY KEY (shop, day, id));
INSERT INTO complete VALUES('north','2031-01-31',2,2);
INSERT INTO complete VALUES('north','2031-01-31',4,4);
INSERT INTO complete VALUES('north','2031-01-31',50,50);
INSERT INTO complete VALUES('north','2031-01-31',1,1);
INSERT INTO complete VALUES('north','2031-01-31',5,5);
INSERT INTO complete VALUES('north','2031-01-31',6,6);
INSERT INTO complete VALUES('north','2031-01-31',7,7);
INSERT INTO complete VALUES('north','2031-01-31',9,9);
INSERT INTO complete VALUES('north','2031-01-31',10,10);
INSERT INTO complete VALUES('north','2031-01-31',11,11);
INSERT INTO complete VALUES('north','2031-01-31',12,12);
INSERT INTO complete VALUES('north','2031-01-31',13,13);
INSERT INTO complete VALUES('north','2031-01-31',14,14);
INSERT INTO complete VALUES('north','2031-01-31',15,15);
INSERT INTO complete VALUES('north','2031-01-31',16,16);
INSERT INTO complete VALUES('north','2031-01-31',17,17);
INSERT INTO complete VALUES('north','2031-01-31',18,18);
INSERT INTO complete VALUES('north','2031-01-31',19,19);
INSERT INTO complete VALUES('north','2031-01-31',20,20);
INSERT INTO complete VALUES('north','2031-01-31',21,21);
INSERT INTO complete VALUES('north','2031-01-31',22,22);
INSERT INTO complete VALUES('north','2031-01-31',23,23);
INSERT INTO complete VALUES('north','2031-01-31',24,24);
INSERT INTO complete VALUES('north','2031-01-31',25,25);
INSERT INTO complete VALUES('north','2031-01-31',26,26);
INSERT INTO complete VALUES('north','2031-01-31',27,27);
INSERT INTO complete VALUES('north','2031-01-31',28,28);
INSERT INTO complete VALUES('north','2031-01-31',29,29);
INSERT INTO complete VALUES('north','2031-01-31',30,30);
INSERT INTO complete VALUES('north','2031-01-31',31,31);
INSERT INTO complete VALUES('north','2031-01-31',32,32);
INSERT INTO complete VALUES('north','2031-01-31',33,33);
INSERT INTO complete VALUES('north','2031-01-31',34,34);
INSERT INTO complete VALUES('north','2031-01-31',35,35);
INSERT INTO complete VALUES('north','2031-01-31',36,36);
INSERT INTO complete VALUES('north','2031-01-31',37,37);
INSERT INTO complete VALUES('north','2031-01-31',38,38);
INSERT INTO complete VALUES('north','2031-01-31',39,39);
INSERT INTO complete VALUES('north','2031-01-31',40,40);
INSERT INTO complete VALUES('north','2031-01-31',41,41);
INSERT INTO complete VALUES('north','2031-01-31',42,42);
INSERT INTO complete VALUES('north','2031-01-31',43,43);
INSERT INTO complete VALUES('north','2031-01-31',44,44);
INSERT INTO complete VALUES('north','2031-01-31',45,45);
INSERT INTO complete VALUES('north','2031-01-31',46,46);
INSERT INTO complete VALUES('north','2031-01-31',47,47);
INSERT INTO complete VALUES('north','2031-01-31',49,49);
INSERT INTO complete VALUES('north','2031-01-31',51,51);
INSERT INTO complete VALUES('north','2031-01-31',52,52);
INSERT INTO complete VALUES('north','2031-01-31',53,53);
INSERT INTO complete VALUES('north','2031-01-31',54,54);
INSERT INTO complete VALUES('north','2031-01-31',55,55);
INSERT INTO complete VALUES('north','2031-01-31',56,56);
INSERT INTO complete VALUES('north','2031-01-31',57,57);
INSERT INTO complete VALUES('north','2031-01-31',58,58);
INSERT INTO complete VALUES('north','2031-01-31',59,59);
INSERT INTO complete VALUES('north','2031-01-31',60,60);
CREATE TABLE failed (shop text, day date, id bigint, units integer CHECK (units >= 0),
                 PRIMARY KEY (shop, day, id));
INSERT INTO failed VALUES('north','2031-01-31',2,2);
INSERT INTO failed VALUES('north','2031-01-31',4,4);
INSERT INTO failed VALUES('north','2031-01-31',50,0);
INSERT INTO failed VALUES('north','2031-01-31',1,1);
INSERT INTO failed VALUES('north','2031-01-31',5,5);
INSERT INTO failed VALUES('north','2031-01-31',6,6);
INSERT INTO failed VALUES('north','2031-01-31',7,7);
INSERT INTO failed VALUES('north','2031-01-31',9,9);
INSERT INTO failed VALUES('north','2031-01-31',10,10);
INSERT INTO failed VALUES('north','2031-01-31',11,11);
INSERT INTO failed VALUES('north','2031-01-31',12,12);
INSERT INTO failed VALUES('north','2031-01-31',13,13);
INSERT INTO failed VALUES('north','2031-01-31',14,14);
INSERT INTO failed VALUES('north','2031-01-31',15,15);
INSERT INTO failed VALUES('north','2031-01-31',16,16);
INSERT INTO failed VALUES('north','2031-01-31',17,17);
INSERT INTO failed VALUES('north','2031-01-31',18,18);
INSERT INTO failed VALUES('north','2031-01-31',19,19);
INSERT INTO failed VALUES('north','2031-01-31',20,20);
INSERT INTO failed VALUES('north','2031-01-31',21,21);
INSERT INTO failed VALUES('north','2031-01-31',22,22);
INSERT INTO failed VALUES('north','2031-01-31',23,23);
INSERT INTO failed VALUES('north','2031-01-31',24,24);
INSERT INTO failed VALUES('north','2031-01-31',25,25);
INSERT INTO failed VALUES('north','2031-01-31',26,26);
INSERT INTO failed VALUES('north','2031-01-31',27,27);
INSERT INTO failed VALUES('north','2031-01-31',28,28);
INSERT INTO failed VALUES('north','2031-01-31',29,29);
INSERT INTO failed VALUES('north','2031-01-31',30,30);
INSERT INTO failed VALUES('north','2031-01-31',31,31);
INSERT INTO failed VALUES('north','2031-01-31',32,32);
INSERT INTO failed VALUES('north','2031-01-31',33,33);
INSERT INTO failed VALUES('north','2031-01-31',34,34);
INSERT INTO failed VALUES('north','2031-01-31',35,35);
INSERT INTO failed VALUES('north','2031-01-31',36,36);
INSERT INTO failed VALUES('north','2031-01-31',37,37);
INSERT INTO failed VALUES('north','2031-01-31',38,38);
INSERT INTO failed VALUES('north','2031-01-31',39,39);
INSERT INTO failed VALUES('north','2031-01-31',40,40);
INSERT INTO failed VALUES('north','2031-01-31',41,41);
INSERT INTO failed VALUES('north','2031-01-31',42,42);
INSERT INTO failed VALUES('north','2031-01-31',43,43);
INSERT INTO failed VALUES('north','2031-01-31',44,44);
INSERT INTO failed VALUES('north','2031-01-31',45,45);
CREATE TABLE killed (shop text, day date, id bigint, units integer CHECK (units >= 0),
                 PRIMARY KEY (shop, day, id));
INSERT INTO killed VALUES('north','2031-01-31',2,2);
INSERT INTO killed VALUES('north','2031-01-31',4,4);
INSERT INTO killed VALUES('north','2031-01-31',50,0);
INSERT INTO killed VALUES('north','2031-01-31',1,1);
INSERT INTO killed VALUES('north','2031-01-31',5,5);
INSERT INTO killed VALUES('north','2031-01-31',6,6);
INSERT INTO killed VALUES('north','2031-01-31',7,7);
INSERT INTO killed VALUES('north','2031-01-31',9,9);
INSERT INTO killed VALUES('north','2031-01-31',10,10);
INSERT INTO killed VALUES('north','2031-01-31',11,11);
INSERT INTO killed VALUES('north','2031-01-31',12,12);
INSERT INTO killed VALUES('north','2031-01-31',13,13);
INSERT INTO killed VALUES('north','2031-01-31',14,14);
INSERT INTO killed VALUES('north','2031-01-31',15,15);
INSERT INTO killed VALUES('north','2031-01-31',16,16);
INSERT INTO killed VALUES('north','2031-01-31',17,17);
INSERT INTO killed VALUES('north','2031-01-31',18,18);
INSERT INTO killed VALUES('north','2031-01-31',19,19);
INSERT INTO killed VALUES('north','2031-01-31',20,20);
INSERT INTO killed VALUES('north','2031-01-31',21,21);
INSERT INTO killed VALUES('north','2031-01-31',22,22);
INSERT INTO killed VALUES('north','2031-01-31',23,23);
INSERT INTO killed VALUES('north','2031-01-31',24,24);
INSERT INTO killed VALUES('north','2031-01-31',25,25);
CREATE TABLE batch_repository (
    id TEXT NOT NULL,
    version INTEGER NOT NULL,
    created_at TIMESTAMP NOT NULL,
    PRIMARY KEY (id)
) WITHOUT ROWID;
INSERT INTO batch_repository VALUES('3dbc7d32e039eb4d',2,'2027-01-05 18:31:16.421767572');
CREATE TABLE batch_instance (
    id INTEGER PRIMARY KEY NOT NULL,
    job TEXT NOT NULL,
    instance_key TEXT NOT NULL,
    revision INTEGER NOT NULL,
    parameters TEXT NOT NULL,
    link_kind TEXT,
    link_to BIGINT REFERENCES batch_instance,
    link_reason TEXT,
    status TEXT NOT NULL,
    attempts INTEGER NOT NULL,
    term BIGINT NOT NULL,
    created_at TIMESTAMP NOT NULL,
    ended_at TIMESTAMP,
    abandoned_because TEXT,
    purged_at TIMESTAMP,
    has_detail BOOLEAN NOT NULL DEFAULT TRUE,
    business_date DATE,
    is_latest BOOLEAN NOT NULL DEFAULT TRUE,
    UNIQUE (instance_key, revision)
);
INSERT INTO batch_instance VALUES(1,'load','48ad3db8d590aee4c9a40630dbe41d6bb1d5f0e02f4ae38c50a49914c605c868',1,'[{"name":"file","type":"text","value":"/FROZEN/receipts.csv","role":"identifying"},{"name":"table","type":"text","value":"complete","role":"identifying"}]',NULL,NULL,NULL,'COMPLETED',1,2,'2027-01-05 18:31:16.439323','2027-01-05 18:31:16.453743',NULL,NULL,1,NULL,1);
INSERT INTO batch_instance VALUES(2,'load','31eb7afcccc4ba8fbaa403918155256f2ae5e253eee75a929c9f0bab8dac9379',1,'[{"name":"file","type":"text","value":"/FROZEN/receipts.csv","role":"identifying"},{"name":"table","type":"text","value":"failed","role":"identifying"}]',NULL,NULL,NULL,'FAILED',1,2,'2027-01-05 18:31:16.496058','2027-01-05 18:31:16.520867',NULL,NULL,1,NULL,1);
INSERT INTO batch_instance VALUES(3,'daily','538e5107b29456c1220b13987c46d3a2409971ed2a6e71bbca7eda43118ea6ba',1,'[{"name":"day","type":"date","value":"2031-01-31","role":"identifying"}]',NULL,NULL,NULL,'STARTED',1,1,'2027-01-05 18:31:16.581060',NULL,NULL,NULL,1,'2031-01-31',1);
CREATE TABLE batch_execution (
    id INTEGER PRIMARY KEY NOT NULL,
    instance_id BIGINT NOT NULL REFERENCES batch_instance,
    attempt INTEGER NOT NULL,
    term BIGINT NOT NULL,
    token BIGINT NOT NULL,
    status TEXT NOT NULL,
    exit_code TEXT NOT NULL,
    exit_description TEXT NOT NULL,
    error_kind TEXT,
    error_message TEXT,
    error_hint TEXT,
    parameters TEXT NOT NULL,
    definition TEXT NOT NULL,
    invocation TEXT NOT NULL,
    host TEXT NOT NULL,
    user_name TEXT NOT NULL,
    process BIGINT NOT NULL,
    lease_ms BIGINT NOT NULL,
    lock_file TEXT,
    stop_requested BOOLEAN NOT NULL DEFAULT FALSE,
    heartbeat_at TIMESTAMP NOT NULL,
    started_at TIMESTAMP NOT NULL,
    ended_at TIMESTAMP, pending_count BIGINT NOT NULL DEFAULT 0,
    UNIQUE (instance_id, attempt)
);
INSERT INTO batch_execution VALUES(1,1,1,1,-4980911024354800234,'COMPLETED','COMPLETED WITH SKIPS','',NULL,NULL,NULL,'[{"name":"file","type":"text","value":"/FROZEN/receipts.csv","role":"identifying"},{"name":"table","type":"text","value":"complete","role":"identifying"}]','1b9fd63734a89ad11913dc5a6dc21e062244653367afa25577834464bf8637bc','{"batchctl.recipe":{"load":[{"partitions":null,"reading":{"archive":null,"date_format":null,"decimal_mark":null,"delimiter":null,"encoding":null,"expect_sha256":null,"fields":[],"footer_lines":null,"format":null,"header_line":null,"layout":null,"member":null,"min_age":null,"no_header":false,"null":[],"order":null,"pin":null,"quotes":null,"record_path":null,"sheet":null,"thousands_mark":null,"timezone":null,"types":{}},"rename":[],"resolved":{"files":null,"schema":null,"table":"complete","target":null},"table":"complete","target":null,"writing":{"add_columns":false,"allow_unlogged":false,"append":false,"atomic":false,"delete_missing":false,"ignore_extra":false,"key":null,"max_deletes":null,"newer":null,"on_conflict":null,"on_duplicate":null,"replace":false,"scope":null,"widen":false}},{"files":["/FROZEN/receipts.csv"]}]},"batchctl.settings":{"chunk_size":null,"lease":"30s","work_dir":null},"batchctl.spec_version":1,"flow":[{"kind":"chunk","name":"load"}],"idempotency.format":2,"launch.allowances":{"max_rejects":"3","max_rejects_of_steps":{},"repeats":"none"},"work.folder":"/FROZEN/state/batchctl/3dbc7d32e039eb4d"}','host','operator',13740,30000,NULL,0,'2027-01-05 18:31:16.452','2027-01-05 18:31:16.439323','2027-01-05 18:31:16.453743',0);
INSERT INTO batch_execution VALUES(2,2,1,1,245174025522278018,'FAILED','FAILED','','failed',replace('3 records are bad, and the limit is 2:\n  line 60: CHECK constraint failed: units >= 0\n  and 2 more','\n',char(10)),'command `rejects 2` lists them; mend them and launch with option `correct = REASON`, or set them aside by launching with option `max_rejects = 3` or more','[{"name":"file","type":"text","value":"/FROZEN/receipts.csv","role":"identifying"},{"name":"table","type":"text","value":"failed","role":"identifying"}]','1b9fd63734a89ad11913dc5a6dc21e062244653367afa25577834464bf8637bc','{"batchctl.recipe":{"load":[{"partitions":null,"reading":{"archive":null,"date_format":null,"decimal_mark":null,"delimiter":null,"encoding":null,"expect_sha256":null,"fields":[],"footer_lines":null,"format":null,"header_line":null,"layout":null,"member":null,"min_age":null,"no_header":false,"null":[],"order":null,"pin":null,"quotes":null,"record_path":null,"sheet":null,"thousands_mark":null,"timezone":null,"types":{}},"rename":[],"resolved":{"files":null,"schema":null,"table":"failed","target":null},"table":"failed","target":null,"writing":{"add_columns":false,"allow_unlogged":false,"append":false,"atomic":false,"delete_missing":false,"ignore_extra":false,"key":null,"max_deletes":null,"newer":null,"on_conflict":null,"on_duplicate":null,"replace":false,"scope":null,"widen":false}},{"files":["/FROZEN/receipts.csv"]}]},"batchctl.settings":{"chunk_size":5,"lease":"30s","work_dir":null},"batchctl.spec_version":1,"flow":[{"kind":"chunk","name":"load"}],"idempotency.format":2,"launch.allowances":{"max_rejects":"2","max_rejects_of_steps":{},"repeats":"none"},"work.folder":"/FROZEN/state/batchctl/3dbc7d32e039eb4d"}','host','operator',13747,30000,NULL,0,'2027-01-05 18:31:16.516','2027-01-05 18:31:16.496058','2027-01-05 18:31:16.520867',0);
INSERT INTO batch_execution VALUES(3,3,1,1,-4766087459538700388,'STARTED','EXECUTING','',NULL,NULL,NULL,'[{"name":"day","type":"date","value":"2031-01-31","role":"identifying"}]','b04a8da70f38761055ae47959b9d36bfc7f3e6915b54bd1765e7cb42701d2101','{"batchctl.recipe":{"file":"/FROZEN/job.toml"},"batchctl.settings":{"chunk_size":null,"lease":"1s","work_dir":null},"batchctl.spec_version":1,"flow":[{"kind":"task","name":"before","transitions":[{"next":{"to":"load"},"on":null,"recovers":false}]},{"kind":"chunk","name":"load","transitions":[{"next":{"to":"report"},"on":null,"recovers":false}]},{"kind":"chunk","name":"report","transitions":[{"next":{"end":null},"on":null,"recovers":false}]}],"idempotency.format":2,"launch.allowances":{"max_rejects":null,"max_rejects_of_steps":{},"repeats":"none"},"work.folder":"/FROZEN/state/batchctl/3dbc7d32e039eb4d"}','host','operator',13755,1000,NULL,0,'2027-01-05 18:31:16.621','2027-01-05 18:31:16.581060',NULL,0);
CREATE TABLE batch_helper (
    id INTEGER PRIMARY KEY NOT NULL,
    execution_id BIGINT NOT NULL REFERENCES batch_execution,
    token BIGINT NOT NULL,
    host TEXT NOT NULL,
    user_name TEXT NOT NULL,
    process BIGINT NOT NULL,
    lock_file TEXT,
    heartbeat_at TIMESTAMP NOT NULL,
    started_at TIMESTAMP NOT NULL,
    ended_at TIMESTAMP,
    UNIQUE (execution_id, token)
);
CREATE TABLE batch_refusal (
    id INTEGER PRIMARY KEY NOT NULL,
    instance_id BIGINT NOT NULL REFERENCES batch_instance,
    refused_at TIMESTAMP NOT NULL,
    host TEXT NOT NULL,
    user_name TEXT NOT NULL,
    process BIGINT NOT NULL,
    error_kind TEXT NOT NULL,
    error_message TEXT NOT NULL,
    error_hint TEXT
);
CREATE TABLE batch_action (
    instance_id BIGINT NOT NULL REFERENCES batch_instance,
    acted_at TIMESTAMP NOT NULL,
    kind TEXT NOT NULL,
    reason TEXT NOT NULL,
    host TEXT NOT NULL,
    user_name TEXT NOT NULL,
    process BIGINT NOT NULL,
    PRIMARY KEY (instance_id, acted_at, kind)
) WITHOUT ROWID;
CREATE TABLE batch_visit (
    id INTEGER PRIMARY KEY NOT NULL,
    instance_id BIGINT NOT NULL REFERENCES batch_instance,
    name TEXT NOT NULL,
    kind TEXT NOT NULL,
    branch TEXT NOT NULL,
    route_position INTEGER NOT NULL,
    on_route BOOLEAN NOT NULL DEFAULT TRUE,
    status TEXT NOT NULL,
    exit_code TEXT NOT NULL,
    exit_description TEXT NOT NULL,
    settled BOOLEAN NOT NULL DEFAULT FALSE,
    published TEXT NOT NULL DEFAULT '{}',
    manifest_id BIGINT,
    rejected_count BIGINT NOT NULL DEFAULT 0
);
INSERT INTO batch_visit VALUES(1,1,'load','chunk','',0,1,'COMPLETED','COMPLETED WITH SKIPS','',0,'{}',1,3);
INSERT INTO batch_visit VALUES(2,2,'load','chunk','',0,1,'FAILED','FAILED','',0,'{}',2,2);
INSERT INTO batch_visit VALUES(3,3,'before','task','',0,1,'COMPLETED','COMPLETED','',0,'{"seeded":3}',NULL,0);
INSERT INTO batch_visit VALUES(4,3,'load','chunk','',1,1,'STARTED','EXECUTING','',0,'{}',3,2);
CREATE TABLE batch_progress (
    visit_id BIGINT NOT NULL REFERENCES batch_visit,
    partition_number INTEGER NOT NULL,
    seq BIGINT NOT NULL DEFAULT 0,
    read_count BIGINT NOT NULL DEFAULT 0,
    inserted_count BIGINT NOT NULL DEFAULT 0,
    updated_count BIGINT NOT NULL DEFAULT 0,
    unchanged_count BIGINT NOT NULL DEFAULT 0,
    kept_count BIGINT NOT NULL DEFAULT 0,
    deleted_count BIGINT NOT NULL DEFAULT 0,
    filtered_count BIGINT NOT NULL DEFAULT 0,
    rejected_count BIGINT NOT NULL DEFAULT 0,
    checkpoint TEXT NOT NULL DEFAULT '{}',
    completion TEXT,
    first_ordinal BIGINT,
    records BIGINT,
    offered_in_term BIGINT,
    tenure INTEGER NOT NULL DEFAULT 0,
    holder_token BIGINT,
    helper_id BIGINT,
    failure TEXT,
    PRIMARY KEY (visit_id, partition_number)
) WITHOUT ROWID;
INSERT INTO batch_progress VALUES(1,0,2,60,54,2,1,0,0,0,3,'{"table.columns":["shop","day","id","units"]}','{"exit":null,"published":{}}',NULL,NULL,NULL,0,NULL,NULL,NULL);
INSERT INTO batch_progress VALUES(2,0,9,45,41,1,1,0,0,0,2,'{"table.columns":["shop","day","id","units"]}',NULL,NULL,NULL,NULL,0,NULL,NULL,NULL);
INSERT INTO batch_progress VALUES(3,0,1,0,0,0,0,0,0,0,0,'{}','{"exit":null,"published":{"seeded":3}}',NULL,NULL,NULL,0,NULL,NULL,NULL);
INSERT INTO batch_progress VALUES(4,0,5,25,21,1,1,0,0,0,2,'{"table.columns":["shop","day","id","units"]}',NULL,NULL,NULL,NULL,0,NULL,NULL,NULL);
CREATE TABLE batch_step (
    id INTEGER PRIMARY KEY NOT NULL,
    execution_id BIGINT NOT NULL REFERENCES batch_execution,
    number INTEGER NOT NULL,
    visit_id BIGINT NOT NULL REFERENCES batch_visit,
    partition_number INTEGER NOT NULL,
    status TEXT NOT NULL,
    exit_code TEXT NOT NULL,
    exit_description TEXT NOT NULL,
    error_kind TEXT,
    error_message TEXT,
    error_hint TEXT,
    read_count BIGINT NOT NULL DEFAULT 0,
    inserted_count BIGINT NOT NULL DEFAULT 0,
    updated_count BIGINT NOT NULL DEFAULT 0,
    unchanged_count BIGINT NOT NULL DEFAULT 0,
    kept_count BIGINT NOT NULL DEFAULT 0,
    deleted_count BIGINT NOT NULL DEFAULT 0,
    filtered_count BIGINT NOT NULL DEFAULT 0,
    rejected_count BIGINT NOT NULL DEFAULT 0,
    started_at TIMESTAMP NOT NULL,
    ended_at TIMESTAMP,
    offer TEXT,
    UNIQUE (execution_id, number)
);
INSERT INTO batch_step VALUES(1,1,0,1,0,'COMPLETED','COMPLETED WITH SKIPS','',NULL,NULL,NULL,60,54,2,1,0,0,0,3,'2027-01-05 18:31:16.441284','2027-01-05 18:31:16.452800',NULL);
INSERT INTO batch_step VALUES(2,2,0,2,0,'FAILED','FAILED','','failed',replace('3 records are bad, and the limit is 2:\n  line 60: CHECK constraint failed: units >= 0\n  and 2 more','\n',char(10)),'command `rejects 2` lists them; mend them and launch with option `correct = REASON`, or set them aside by launching with option `max_rejects = 3` or more',45,41,1,1,0,0,0,2,'2027-01-05 18:31:16.498958','2027-01-05 18:31:16.519551',NULL);
INSERT INTO batch_step VALUES(3,3,0,3,0,'COMPLETED','COMPLETED','',NULL,NULL,NULL,0,0,0,0,0,0,0,0,'2027-01-05 18:31:16.583621','2027-01-05 18:31:16.587727',NULL);
INSERT INTO batch_step VALUES(4,3,1,4,0,'STARTED','EXECUTING','',NULL,NULL,NULL,25,21,1,1,0,0,0,2,'2027-01-05 18:31:16.588653',NULL,NULL);
CREATE TABLE batch_manifest (
    id INTEGER PRIMARY KEY NOT NULL,
    supersedes BIGINT REFERENCES batch_manifest,
    instance_id BIGINT NOT NULL REFERENCES batch_instance,
    visit_id BIGINT NOT NULL REFERENCES batch_visit,
    pinned_at TIMESTAMP NOT NULL,
    source TEXT NOT NULL,
    records BIGINT NOT NULL,
    sha256 TEXT NOT NULL,
    destination TEXT,
    table_name TEXT,
    key_form TEXT NOT NULL,
    key_prefix TEXT,
    key_low BLOB,
    key_high BLOB,
    document TEXT NOT NULL
);
INSERT INTO batch_manifest VALUES(1,NULL,1,1,'2027-01-05 18:31:16.443388877','/FROZEN/receipts.csv',60,'334d76653002042af576ed3dc3e9fbae5572c91ab10e27be4c36e15da00b8bf8','{"table":{"database":null,"name":"complete"}}','complete','ce1b417bcd3032d3866ba3c3843cc0a0','056e6f727468000780000000000057260380000000000000',X'056e6f72746800078000000000005726038000000000000001',X'056e6f7274680007800000000000572603800000000000003c','{"source":"/FROZEN/receipts.csv","version":"1384 bytes, modified 2027-01-05T18:31:16Z","records":60,"sha256":"334d76653002042af576ed3dc3e9fbae5572c91ab10e27be4c36e15da00b8bf8","parts":[{"path":"/FROZEN/receipts.csv","version":"1384 bytes, modified 2027-01-05T18:31:16Z","sha256":"334d76653002042af576ed3dc3e9fbae5572c91ab10e27be4c36e15da00b8bf8","archived":null}],"fields":[{"name":"shop","kind":{"type":"text","length":null}},{"name":"day","kind":{"type":"date"}},{"name":"id","kind":{"type":"integer","bits":64}},{"name":"units","kind":{"type":"integer","bits":64}}],"key":["shop","day","id"],"key_form":"ce1b417bcd3032d3866ba3c3843cc0a0","options":{"key":"shop, day, id"},"destination":{"table":{"database":null,"name":"complete"}},"notes":[],"detail":{"columns":{"day":{"type":"date"},"id":{"bits":64,"type":"integer"},"shop":{"length":null,"type":"text"},"units":{"bits":64,"type":"integer"}},"field_profiles":[{"name":"shop"},{"name":"day"},{"name":"id"},{"name":"units"}],"profile":{"columns":[{"name":"shop"},{"name":"day"},{"name":"id"},{"name":"units"}],"through":null},"records":{"blocks":[{"digest":"3c5dd488063a5d4b4d17e62c16c99686","each":"cd2654ca3dfa4138d7e8dc2adea9ef4cee18c8f192eee31aa8010fd8ffdd4d894f049b8915a08b422bd2d3ea68394a217029dce2346632a508925f3420ce1ea455cf4e39ae14f71f5ff9964ad71dea83c7640c08b1db2b2b9c698f9783d2b677760072ba0fef2f3014043ad6f03dce48055dc62d81894f8e05c4c48521bc0d2104b7984f0fcb36f3039bb854fc074268d0ce8f1dd704826766e1160415eb793d06b756529293813121c0481424b1e828dbfbd68450275749d3425ebf1051dc9b491f51cbf89ae01f28f9b99c4e8b665fdef5464d1c87b3bf8a5994b488fce8551a3782afa0f748ced7b1d5fd8e3558d3","first_line":2,"length":1366,"part":0,"records":60}],"on_duplicate":"reject","parts":[{"bytes":[1384],"layout":{"decoding":{"encoding":"UTF-8","mark":0},"names":["shop","day","id","units"],"preamble":"shop,day,id,units\n","syntax":{"delimited":{"delimiter":44}}},"positions":[0,1,2,3]}],"schema":{"key":[0,1,2],"nulls":[],"readings":[{"column":null,"fold":"exact","is_checked":true,"kind":{"length":null,"type":"text"},"name":"shop","need":"key","spelling":{}},{"column":null,"fold":"exact","is_checked":true,"kind":{"type":"date"},"name":"day","need":"key","spelling":{}},{"column":null,"fold":"exact","is_checked":true,"kind":{"bits":64,"type":"integer"},"name":"id","need":"key","spelling":{}},{"column":null,"fold":"exact","is_checked":true,"kind":{"bits":64,"type":"integer"},"name":"units","need":"nothing","spelling":{}}]},"sequence":"sorted"},"table key":[{"fold":"exact","kind":{"length":null,"type":"text"},"name":"shop","position":0},{"fold":"exact","kind":{"type":"date"},"name":"day","position":1},{"fold":"exact","kind":{"bits":64,"type":"integer"},"name":"id","position":2}],"target.identity":{"database":null,"name":"complete"}}}');
INSERT INTO batch_manifest VALUES(2,NULL,2,2,'2027-01-05 18:31:16.500839284','/FROZEN/receipts.csv',60,'334d76653002042af576ed3dc3e9fbae5572c91ab10e27be4c36e15da00b8bf8','{"table":{"database":null,"name":"failed"}}','failed','ce1b417bcd3032d3866ba3c3843cc0a0','056e6f727468000780000000000057260380000000000000',X'056e6f72746800078000000000005726038000000000000001',X'056e6f7274680007800000000000572603800000000000003c','{"source":"/FROZEN/receipts.csv","version":"1384 bytes, modified 2027-01-05T18:31:16Z","records":60,"sha256":"334d76653002042af576ed3dc3e9fbae5572c91ab10e27be4c36e15da00b8bf8","parts":[{"path":"/FROZEN/receipts.csv","version":"1384 bytes, modified 2027-01-05T18:31:16Z","sha256":"334d76653002042af576ed3dc3e9fbae5572c91ab10e27be4c36e15da00b8bf8","archived":null}],"fields":[{"name":"shop","kind":{"type":"text","length":null}},{"name":"day","kind":{"type":"date"}},{"name":"id","kind":{"type":"integer","bits":64}},{"name":"units","kind":{"type":"integer","bits":64}}],"key":["shop","day","id"],"key_form":"ce1b417bcd3032d3866ba3c3843cc0a0","options":{"key":"shop, day, id"},"destination":{"table":{"database":null,"name":"failed"}},"notes":[],"detail":{"columns":{"day":{"type":"date"},"id":{"bits":64,"type":"integer"},"shop":{"length":null,"type":"text"},"units":{"bits":64,"type":"integer"}},"field_profiles":[{"name":"shop"},{"name":"day"},{"name":"id"},{"name":"units"}],"profile":{"columns":[{"name":"shop"},{"name":"day"},{"name":"id"},{"name":"units"}],"through":null},"records":{"blocks":[{"digest":"3c5dd488063a5d4b4d17e62c16c99686","each":"cd2654ca3dfa4138d7e8dc2adea9ef4cee18c8f192eee31aa8010fd8ffdd4d894f049b8915a08b422bd2d3ea68394a217029dce2346632a508925f3420ce1ea455cf4e39ae14f71f5ff9964ad71dea83c7640c08b1db2b2b9c698f9783d2b677760072ba0fef2f3014043ad6f03dce48055dc62d81894f8e05c4c48521bc0d2104b7984f0fcb36f3039bb854fc074268d0ce8f1dd704826766e1160415eb793d06b756529293813121c0481424b1e828dbfbd68450275749d3425ebf1051dc9b491f51cbf89ae01f28f9b99c4e8b665fdef5464d1c87b3bf8a5994b488fce8551a3782afa0f748ced7b1d5fd8e3558d3","first_line":2,"length":1366,"part":0,"records":60}],"on_duplicate":"reject","parts":[{"bytes":[1384],"layout":{"decoding":{"encoding":"UTF-8","mark":0},"names":["shop","day","id","units"],"preamble":"shop,day,id,units\n","syntax":{"delimited":{"delimiter":44}}},"positions":[0,1,2,3]}],"schema":{"key":[0,1,2],"nulls":[],"readings":[{"column":null,"fold":"exact","is_checked":true,"kind":{"length":null,"type":"text"},"name":"shop","need":"key","spelling":{}},{"column":null,"fold":"exact","is_checked":true,"kind":{"type":"date"},"name":"day","need":"key","spelling":{}},{"column":null,"fold":"exact","is_checked":true,"kind":{"bits":64,"type":"integer"},"name":"id","need":"key","spelling":{}},{"column":null,"fold":"exact","is_checked":true,"kind":{"bits":64,"type":"integer"},"name":"units","need":"nothing","spelling":{}}]},"sequence":"sorted"},"table key":[{"fold":"exact","kind":{"length":null,"type":"text"},"name":"shop","position":0},{"fold":"exact","kind":{"type":"date"},"name":"day","position":1},{"fold":"exact","kind":{"bits":64,"type":"integer"},"name":"id","position":2}],"target.identity":{"database":null,"name":"failed"}}}');
INSERT INTO batch_manifest VALUES(3,NULL,3,4,'2027-01-05 18:31:16.605809284','/FROZEN/receipts.csv',60,'334d76653002042af576ed3dc3e9fbae5572c91ab10e27be4c36e15da00b8bf8','{"table":{"database":null,"name":"killed"}}','killed','ce1b417bcd3032d3866ba3c3843cc0a0','056e6f727468000780000000000057260380000000000000',X'056e6f72746800078000000000005726038000000000000001',X'056e6f7274680007800000000000572603800000000000003c','{"source":"/FROZEN/receipts.csv","version":"1384 bytes, modified 2027-01-05T18:31:16Z","records":60,"sha256":"334d76653002042af576ed3dc3e9fbae5572c91ab10e27be4c36e15da00b8bf8","parts":[{"path":"/FROZEN/receipts.csv","version":"1384 bytes, modified 2027-01-05T18:31:16Z","sha256":"334d76653002042af576ed3dc3e9fbae5572c91ab10e27be4c36e15da00b8bf8","archived":null}],"fields":[{"name":"shop","kind":{"type":"text","length":null}},{"name":"day","kind":{"type":"date"}},{"name":"id","kind":{"type":"integer","bits":64}},{"name":"units","kind":{"type":"integer","bits":64}}],"key":["shop","day","id"],"key_form":"ce1b417bcd3032d3866ba3c3843cc0a0","options":{":day":"2031-01-31","key":"shop, day, id","require":"day = :day"},"destination":{"table":{"database":null,"name":"killed"}},"notes":[],"detail":{"columns":{"day":{"type":"date"},"id":{"bits":64,"type":"integer"},"shop":{"length":null,"type":"text"},"units":{"bits":64,"type":"integer"}},"field_profiles":[{"name":"shop"},{"name":"day"},{"name":"id"},{"name":"units"}],"profile":{"columns":[{"name":"shop"},{"name":"day"},{"name":"id"},{"name":"units"}],"through":null},"records":{"blocks":[{"digest":"3c5dd488063a5d4b4d17e62c16c99686","each":"cd2654ca3dfa4138d7e8dc2adea9ef4cee18c8f192eee31aa8010fd8ffdd4d894f049b8915a08b422bd2d3ea68394a217029dce2346632a508925f3420ce1ea455cf4e39ae14f71f5ff9964ad71dea83c7640c08b1db2b2b9c698f9783d2b677760072ba0fef2f3014043ad6f03dce48055dc62d81894f8e05c4c48521bc0d2104b7984f0fcb36f3039bb854fc074268d0ce8f1dd704826766e1160415eb793d06b756529293813121c0481424b1e828dbfbd68450275749d3425ebf1051dc9b491f51cbf89ae01f28f9b99c4e8b665fdef5464d1c87b3bf8a5994b488fce8551a3782afa0f748ced7b1d5fd8e3558d3","first_line":2,"length":1366,"part":0,"records":60}],"on_duplicate":"reject","parts":[{"bytes":[1384],"layout":{"decoding":{"encoding":"UTF-8","mark":0},"names":["shop","day","id","units"],"preamble":"shop,day,id,units\n","syntax":{"delimited":{"delimiter":44}}},"positions":[0,1,2,3]}],"schema":{"key":[0,1,2],"nulls":[],"readings":[{"column":null,"fold":"exact","is_checked":true,"kind":{"length":null,"type":"text"},"name":"shop","need":"key","spelling":{}},{"column":null,"fold":"exact","is_checked":true,"kind":{"type":"date"},"name":"day","need":"key","spelling":{}},{"column":null,"fold":"exact","is_checked":true,"kind":{"bits":64,"type":"integer"},"name":"id","need":"key","spelling":{}},{"column":null,"fold":"exact","is_checked":true,"kind":{"bits":64,"type":"integer"},"name":"units","need":"nothing","spelling":{}}]},"sequence":"sorted"},"table key":[{"fold":"exact","kind":{"length":null,"type":"text"},"name":"shop","position":0},{"fold":"exact","kind":{"type":"date"},"name":"day","position":1},{"fold":"exact","kind":{"bits":64,"type":"integer"},"name":"id","position":2}],"target.identity":{"database":null,"name":"killed"}}}');
CREATE TABLE batch_key_block (
    manifest_id BIGINT NOT NULL,
    first_ordinal BIGINT NOT NULL,
    records BIGINT NOT NULL,
    low BLOB NOT NULL,
    high BLOB NOT NULL,
    packed BLOB NOT NULL, digest BLOB,
    PRIMARY KEY (manifest_id, first_ordinal)
);
INSERT INTO batch_key_block VALUES(1,0,60,X'056e6f72746800078000000000005726038000000000000001',X'056e6f7274680007800000000000572603800000000000003c',X'28b52ffd6008009d050036d02a1fd0de423a005fa614cc20773483dcd1deb24810114389e4b1a040adb3d944022600200020005e053e02af019f8017c817e0f5f10178797c1d9f318d3c229a94524a2350aac9c1b9b1f98452145e133e095fc86b5f841784efc1cbc1d7e0c5e05bf052f0257821f80e7c060135e213f10af181787df83cbc44be0e1f87d7864fc32bc387e175e1b3f0aaf00593f18af1c178bdf85cbce66bf162f1ad78a9f8527c285e273e13af121f8907010005c004',NULL);
INSERT INTO batch_key_block VALUES(2,0,60,X'056e6f72746800078000000000005726038000000000000001',X'056e6f7274680007800000000000572603800000000000003c',X'28b52ffd6008009d050036d02a1fd0de423a005fa614cc20773483dcd1deb24810114389e4b1a040adb3d944022600200020005e053e02af019f8017c817e0f5f10178797c1d9f318d3c229a94524a2350aac9c1b9b1f98452145e133e095fc86b5f841784efc1cbc1d7e0c5e05bf052f0257821f80e7c060135e213f10af181787df83cbc44be0e1f87d7864fc32bc387e175e1b3f0aaf00593f18af1c178bdf85cbce66bf162f1ad78a9f8527c285e273e13af121f8907010005c004',NULL);
INSERT INTO batch_key_block VALUES(3,0,60,X'056e6f72746800078000000000005726038000000000000001',X'056e6f7274680007800000000000572603800000000000003c',X'28b52ffd6008009d050036d02a1fd0de423a005fa614cc20773483dcd1deb24810114389e4b1a040adb3d944022600200020005e053e02af019f8017c817e0f5f10178797c1d9f318d3c229a94524a2350aac9c1b9b1f98452145e133e095fc86b5f841784efc1cbc1d7e0c5e05bf052f0257821f80e7c060135e213f10af181787df83cbc44be0e1f87d7864fc32bc387e175e1b3f0aaf00593f18af1c178bdf85cbce66bf162f1ad78a9f8527c285e273e13af121f8907010005c004',NULL);
CREATE TABLE batch_chunk (
    visit_id BIGINT NOT NULL,
    partition_number INTEGER NOT NULL,
    seq BIGINT NOT NULL,
    step_id BIGINT NOT NULL,
    first_ordinal BIGINT NOT NULL,
    records BIGINT NOT NULL,
    fates TEXT NOT NULL,
    committed_at TIMESTAMP NOT NULL,
    PRIMARY KEY (visit_id, partition_number, seq)
);
INSERT INTO batch_chunk VALUES(1,0,1,1,0,60,'i1u1r1s1i3r1i39r1i1u1i10','2027-01-05 18:31:16.451');
INSERT INTO batch_chunk VALUES(2,0,1,2,0,5,'i1u1r1s1i1','2027-01-05 18:31:16.507');
INSERT INTO batch_chunk VALUES(2,0,2,2,5,5,'i2r1i2','2027-01-05 18:31:16.509');
INSERT INTO batch_chunk VALUES(2,0,3,2,10,5,'i5','2027-01-05 18:31:16.511');
INSERT INTO batch_chunk VALUES(2,0,4,2,15,5,'i5','2027-01-05 18:31:16.512');
INSERT INTO batch_chunk VALUES(2,0,5,2,20,5,'i5','2027-01-05 18:31:16.513');
INSERT INTO batch_chunk VALUES(2,0,6,2,25,5,'i5','2027-01-05 18:31:16.514');
INSERT INTO batch_chunk VALUES(2,0,7,2,30,5,'i5','2027-01-05 18:31:16.515');
INSERT INTO batch_chunk VALUES(2,0,8,2,35,5,'i5','2027-01-05 18:31:16.515');
INSERT INTO batch_chunk VALUES(2,0,9,2,40,5,'i5','2027-01-05 18:31:16.516');
INSERT INTO batch_chunk VALUES(4,0,1,4,0,5,'i1u1r1s1i1','2027-01-05 18:31:16.614');
INSERT INTO batch_chunk VALUES(4,0,2,4,5,5,'i2r1i2','2027-01-05 18:31:16.617');
INSERT INTO batch_chunk VALUES(4,0,3,4,10,5,'i5','2027-01-05 18:31:16.619');
INSERT INTO batch_chunk VALUES(4,0,4,4,15,5,'i5','2027-01-05 18:31:16.620');
INSERT INTO batch_chunk VALUES(4,0,5,4,20,5,'i5','2027-01-05 18:31:16.621');
CREATE TABLE batch_reject (
    id INTEGER PRIMARY KEY NOT NULL,
    visit_id BIGINT NOT NULL,
    step_id BIGINT NOT NULL,
    blocking BOOLEAN NOT NULL,
    file TEXT NOT NULL,
    line BIGINT NOT NULL,
    record_key TEXT NOT NULL,
    reason TEXT NOT NULL,
    raw TEXT NOT NULL,
    redacted BOOLEAN NOT NULL DEFAULT FALSE,
    group_number INTEGER NOT NULL DEFAULT 0
);
INSERT INTO batch_reject VALUES(1,1,1,0,'',21,'["north","2031-01-31","8"]','CHECK constraint failed: units >= 0','north,2031-01-31,8,-1',0,1);
INSERT INTO batch_reject VALUES(2,1,1,0,'',39,'["north","2031-01-31","3"]','column units: "many" is not an integer','north,2031-01-31,3,many',0,2);
INSERT INTO batch_reject VALUES(3,1,1,0,'',60,'["north","2031-01-31","48"]','CHECK constraint failed: units >= 0','north,2031-01-31,48,-1',0,1);
INSERT INTO batch_reject VALUES(4,2,2,0,'',39,'["north","2031-01-31","3"]','column units: "many" is not an integer','north,2031-01-31,3,many',0,1);
INSERT INTO batch_reject VALUES(5,2,2,0,'',21,'["north","2031-01-31","8"]','CHECK constraint failed: units >= 0','north,2031-01-31,8,-1',0,2);
INSERT INTO batch_reject VALUES(6,2,2,1,'',60,'["north","2031-01-31","48"]','CHECK constraint failed: units >= 0','north,2031-01-31,48,-1',0,2);
INSERT INTO batch_reject VALUES(7,4,4,0,'',39,'["north","2031-01-31","3"]','column units: "many" is not an integer','north,2031-01-31,3,many',0,1);
INSERT INTO batch_reject VALUES(8,4,4,0,'',21,'["north","2031-01-31","8"]','CHECK constraint failed: units >= 0','north,2031-01-31,8,-1',0,2);
CREATE TABLE batch_reject_group (
    visit_id BIGINT NOT NULL,
    number INTEGER NOT NULL,
    pattern TEXT NOT NULL,
    example TEXT NOT NULL,
    varies BOOLEAN NOT NULL,
    committed_count BIGINT NOT NULL,
    blocking_count BIGINT NOT NULL,
    PRIMARY KEY (visit_id, number)
) WITHOUT ROWID;
INSERT INTO batch_reject_group VALUES(1,1,'CHECK constraint failed: units >= …','CHECK constraint failed: units >= 0',0,2,0);
INSERT INTO batch_reject_group VALUES(1,2,'column units: … is not an integer','column units: "many" is not an integer',0,1,0);
INSERT INTO batch_reject_group VALUES(2,1,'column units: … is not an integer','column units: "many" is not an integer',0,1,0);
INSERT INTO batch_reject_group VALUES(2,2,'CHECK constraint failed: units >= …','CHECK constraint failed: units >= 0',0,1,1);
INSERT INTO batch_reject_group VALUES(4,1,'column units: … is not an integer','column units: "many" is not an integer',0,1,0);
INSERT INTO batch_reject_group VALUES(4,2,'CHECK constraint failed: units >= …','CHECK constraint failed: units >= 0',0,1,0);
CREATE TABLE batch_change_block (
    visit_id BIGINT NOT NULL,
    partition_number INTEGER NOT NULL,
    seq BIGINT NOT NULL,
    block BIGINT NOT NULL,
    first_ordinal BIGINT,
    last_ordinal BIGINT,
    changes TEXT NOT NULL,
    PRIMARY KEY (visit_id, partition_number, seq, block)
);
INSERT INTO batch_change_block VALUES(1,0,1,0,1,49,'[[1,["north","2031-01-31","2"],"units","0","2"],[49,["north","2031-01-31","50"],"units","0","50"]]');
INSERT INTO batch_change_block VALUES(2,0,1,0,1,1,'[[1,["north","2031-01-31","2"],"units","0","2"]]');
INSERT INTO batch_change_block VALUES(4,0,1,0,1,1,'[[1,["north","2031-01-31","2"],"units","0","2"]]');
CREATE TABLE batch_row_key_block (
    visit_id BIGINT NOT NULL,
    first_ordinal BIGINT NOT NULL,
    records BIGINT NOT NULL,
    key_prefix TEXT NOT NULL,
    low BLOB NOT NULL,
    high BLOB NOT NULL,
    packed BLOB NOT NULL,
    digest BLOB,
    PRIMARY KEY (visit_id, first_ordinal)
);
CREATE TABLE batch_manifest_file (
    manifest_id BIGINT NOT NULL,
    number INTEGER NOT NULL,
    path TEXT NOT NULL,
    sha256 TEXT NOT NULL,
    PRIMARY KEY (manifest_id, number)
);
INSERT INTO batch_manifest_file VALUES(1,0,'/FROZEN/receipts.csv','334d76653002042af576ed3dc3e9fbae5572c91ab10e27be4c36e15da00b8bf8');
INSERT INTO batch_manifest_file VALUES(2,0,'/FROZEN/receipts.csv','334d76653002042af576ed3dc3e9fbae5572c91ab10e27be4c36e15da00b8bf8');
INSERT INTO batch_manifest_file VALUES(3,0,'/FROZEN/receipts.csv','334d76653002042af576ed3dc3e9fbae5572c91ab10e27be4c36e15da00b8bf8');
CREATE TABLE batch_shared_keys (
    digest BLOB NOT NULL,
    visit_id BIGINT NOT NULL,
    packed BLOB NOT NULL,
    PRIMARY KEY (digest, visit_id)
);
CREATE INDEX batch_instance_by_job ON batch_instance (job, id);
CREATE INDEX batch_instance_by_status ON batch_instance (status, id);
CREATE INDEX batch_instance_by_job_status ON batch_instance (job, status, id);
CREATE INDEX batch_instance_by_link ON batch_instance (link_to) WHERE link_to IS NOT NULL;
CREATE INDEX batch_instance_by_date ON batch_instance (job, business_date)
    WHERE business_date IS NOT NULL;
CREATE INDEX batch_instance_by_success ON batch_instance (job, status, ended_at)
    WHERE status = 'COMPLETED';
CREATE INDEX batch_instance_to_purge ON batch_instance (ended_at)
    WHERE has_detail AND ended_at IS NOT NULL;
CREATE INDEX batch_instance_unfinished ON batch_instance (status, job, id, is_latest)
    WHERE is_latest AND status <> 'COMPLETED' AND status <> 'ABANDONED';
CREATE INDEX batch_refusal_by_instance ON batch_refusal (instance_id, id);
CREATE INDEX batch_visit_by_place ON batch_visit (instance_id, branch, route_position);
CREATE INDEX batch_step_by_visit ON batch_step (visit_id);
CREATE INDEX batch_manifest_by_instance ON batch_manifest (instance_id);
CREATE INDEX batch_manifest_by_destination ON batch_manifest (destination, instance_id);
CREATE INDEX batch_manifest_by_table ON batch_manifest (table_name, key_form, key_prefix, id);
CREATE INDEX batch_reject_by_line ON batch_reject (visit_id, file, line);
CREATE INDEX batch_reject_by_group ON batch_reject (visit_id, group_number, file, line);
CREATE INDEX batch_change_block_deletions ON batch_change_block (visit_id) WHERE first_ordinal IS NULL;
CREATE INDEX batch_manifest_by_recency ON batch_manifest (destination, id);
CREATE INDEX batch_row_key_block_by_prefix ON batch_row_key_block (key_prefix);
CREATE INDEX batch_manifest_file_by_path ON batch_manifest_file (substr(path, 1, 500), manifest_id);
CREATE INDEX batch_manifest_file_by_digest ON batch_manifest_file (sha256);
CREATE INDEX batch_key_block_by_digest ON batch_key_block (digest) WHERE digest IS NOT NULL;
CREATE INDEX batch_row_key_block_by_digest ON batch_row_key_block (digest) WHERE digest IS NOT NULL;
CREATE VIEW batch_change AS
SELECT b.visit_id, b.partition_number, b.seq, b.block, e.key AS number,
    json_extract(e.value, '$[0]') AS ordinal, json_extract(e.value, '$[1]') AS record_key,
    json_extract(e.value, '$[2]') AS column_name, json_extract(e.value, '$[3]') AS old_value,
    json_extract(e.value, '$[4]') AS new_value
FROM batch_change_block b, json_each(b.changes) e WHERE b.changes LIKE '[%'
UNION ALL
SELECT b.visit_id, b.partition_number, b.seq, b.block, r.key * json_array_length(b.names) + v.key,
    NULL, json_extract(r.value, '$[0]'), json_extract(b.names, '$[' || v.key || '][0]'),
    CASE v.type WHEN 'array' THEN json_extract(v.value, '$[0]') ELSE v.value END, NULL
FROM (SELECT b.*, c.value AS names FROM batch_change_block b, json_each(b.changes) c
      WHERE b.first_ordinal IS NULL AND c.key = 'columns') b,
    json_each(b.changes, '$.rows') r, json_each(r.value, '$[1]') v;
