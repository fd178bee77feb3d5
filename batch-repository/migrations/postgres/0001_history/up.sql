-- One row.
CREATE TABLE batch_repository (
    id TEXT NOT NULL,
    version INTEGER NOT NULL,
    created_at TIMESTAMP NOT NULL,
    PRIMARY KEY (id)
);

CREATE TABLE batch_instance (
    id BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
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

CREATE TABLE batch_execution (
    id BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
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
    ended_at TIMESTAMP,
    UNIQUE (instance_id, attempt)
);

CREATE TABLE batch_helper (
    id BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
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
    id BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    instance_id BIGINT NOT NULL REFERENCES batch_instance,
    refused_at TIMESTAMP NOT NULL,
    host TEXT NOT NULL,
    user_name TEXT NOT NULL,
    process BIGINT NOT NULL,
    error_kind TEXT NOT NULL,
    error_message TEXT NOT NULL,
    error_hint TEXT
);
CREATE INDEX batch_refusal_by_instance ON batch_refusal (instance_id, id);

CREATE TABLE batch_action (
    instance_id BIGINT NOT NULL REFERENCES batch_instance,
    acted_at TIMESTAMP NOT NULL,
    kind TEXT NOT NULL,
    reason TEXT NOT NULL,
    host TEXT NOT NULL,
    user_name TEXT NOT NULL,
    process BIGINT NOT NULL,
    PRIMARY KEY (instance_id, acted_at, kind)
);

CREATE TABLE batch_visit (
    id BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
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
CREATE INDEX batch_visit_by_place ON batch_visit (instance_id, branch, route_position);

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
);

CREATE TABLE batch_step (
    id BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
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
CREATE INDEX batch_step_by_visit ON batch_step (visit_id);

CREATE TABLE batch_manifest (
    id BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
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
    key_low BYTEA,
    key_high BYTEA,
    document TEXT NOT NULL
);
CREATE INDEX batch_manifest_by_instance ON batch_manifest (instance_id);
CREATE INDEX batch_manifest_by_destination ON batch_manifest (destination, instance_id);
CREATE INDEX batch_manifest_by_table ON batch_manifest (table_name, key_form, key_prefix, id);

-- The ledger. Its rows come in bulk, so it has no foreign keys and few indexes.
CREATE TABLE batch_key_block (
    manifest_id BIGINT NOT NULL,
    first_ordinal BIGINT NOT NULL,
    records BIGINT NOT NULL,
    low BYTEA NOT NULL,
    high BYTEA NOT NULL,
    packed BYTEA NOT NULL,
    PRIMARY KEY (manifest_id, first_ordinal)
);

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

CREATE TABLE batch_reject (
    id BIGINT GENERATED ALWAYS AS IDENTITY NOT NULL,
    visit_id BIGINT NOT NULL,
    step_id BIGINT NOT NULL,
    blocking BOOLEAN NOT NULL,
    file TEXT COLLATE "C" NOT NULL,
    line BIGINT NOT NULL,
    record_key TEXT NOT NULL,
    reason TEXT NOT NULL,
    raw TEXT NOT NULL,
    redacted BOOLEAN NOT NULL DEFAULT FALSE,
    group_number INTEGER NOT NULL DEFAULT 0,
    PRIMARY KEY (visit_id, file, line, id)
);
CREATE INDEX batch_reject_by_group ON batch_reject (visit_id, group_number, file, line, id);

CREATE TABLE batch_reject_group (
    visit_id BIGINT NOT NULL,
    number INTEGER NOT NULL,
    pattern TEXT NOT NULL,
    example TEXT NOT NULL,
    varies BOOLEAN NOT NULL,
    committed_count BIGINT NOT NULL,
    blocking_count BIGINT NOT NULL,
    PRIMARY KEY (visit_id, number)
);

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
CREATE INDEX batch_change_block_deletions ON batch_change_block (visit_id) WHERE first_ordinal IS NULL;

-- The server's own compression takes longer than the updates that these blocks record.
ALTER TABLE batch_change_block ALTER changes SET STORAGE EXTERNAL;
ALTER TABLE batch_key_block ALTER packed SET STORAGE EXTERNAL;

CREATE VIEW batch_change AS
SELECT b.visit_id, b.partition_number, b.seq, b.block, e.number - 1 AS number,
    (e.change ->> 0)::bigint AS ordinal, (e.change -> 1)::text AS record_key,
    e.change ->> 2 AS column_name, e.change ->> 3 AS old_value, e.change ->> 4 AS new_value
FROM batch_change_block b, json_array_elements(b.changes::json) WITH ORDINALITY e (change, number);
