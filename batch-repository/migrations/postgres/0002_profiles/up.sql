-- A table's profile is read from the newest manifests of its loads.
CREATE INDEX batch_manifest_by_recency ON batch_manifest (destination, id);

-- A purge in version 1 left values in messages and manifests, so the next one visits those instances again.
UPDATE batch_instance SET has_detail = TRUE WHERE purged_at IS NOT NULL;

-- The keys that a chunk's records have in their table, where those were computed after the pin.
CREATE TABLE batch_row_key_block (
    visit_id BIGINT NOT NULL,
    first_ordinal BIGINT NOT NULL,
    records BIGINT NOT NULL,
    key_prefix TEXT NOT NULL,
    low BYTEA NOT NULL,
    high BYTEA NOT NULL,
    packed BYTEA NOT NULL,
    digest BYTEA,
    PRIMARY KEY (visit_id, first_ordinal)
);
CREATE INDEX batch_row_key_block_by_prefix ON batch_row_key_block (key_prefix);

-- The files that were loaded into tables, so that a repeat is found by its path or its content.
CREATE TABLE batch_manifest_file (
    manifest_id BIGINT NOT NULL,
    number INTEGER NOT NULL,
    path TEXT NOT NULL,
    sha256 TEXT NOT NULL,
    PRIMARY KEY (manifest_id, number)
);
INSERT INTO batch_manifest_file (manifest_id, number, path, sha256)
SELECT m.id, p.number - 1, p.part ->> 'path', p.part ->> 'sha256'
-- PostgreSQL takes nothing out of JSON that has a NUL anywhere, and no path has one.
FROM batch_manifest m, json_array_elements(
    replace(m.document, chr(92) || 'u0000', chr(92) || 'u0001')::json -> 'parts'
) WITH ORDINALITY p (part, number)
WHERE m.table_name IS NOT NULL;
CREATE INDEX batch_manifest_file_by_path ON batch_manifest_file (substr(path, 1, 500), manifest_id);
CREATE INDEX batch_manifest_file_by_digest ON batch_manifest_file (sha256);

-- Large blocks of keys are stored once, however many loads have them. Such a block has a digest, and nothing in `packed`.
ALTER TABLE batch_key_block ADD COLUMN digest BYTEA;
CREATE INDEX batch_key_block_by_digest ON batch_key_block (digest) WHERE digest IS NOT NULL;
CREATE INDEX batch_row_key_block_by_digest ON batch_row_key_block (digest) WHERE digest IS NOT NULL;
CREATE TABLE batch_shared_keys (
    digest BYTEA NOT NULL,
    visit_id BIGINT NOT NULL,
    packed BYTEA NOT NULL,
    PRIMARY KEY (digest, visit_id)
);
ALTER TABLE batch_shared_keys ALTER packed SET STORAGE EXTERNAL;

-- A block of deleted rows is an object, which names each column once.
CREATE OR REPLACE VIEW batch_change AS
SELECT b.visit_id, b.partition_number, b.seq, b.block, e.number - 1 AS number,
    (e.change ->> 0)::bigint AS ordinal, (e.change -> 1)::text AS record_key,
    e.change ->> 2 AS column_name, e.change ->> 3 AS old_value, e.change ->> 4 AS new_value
FROM batch_change_block b,
    json_array_elements(CASE WHEN left(b.changes, 1) = '[' THEN b.changes::json END) WITH ORDINALITY e (change, number)
UNION ALL
SELECT b.visit_id, b.partition_number, b.seq, b.block, (r.number - 1) * cardinality(c.names) + v.number - 1,
    NULL, (r.deleted -> 0)::text, c.names[v.number],
    CASE json_typeof(v.old) WHEN 'array' THEN v.old ->> 0 ELSE v.old #>> '{}' END, NULL
FROM batch_change_block b,
    json_to_record(CASE WHEN left(b.changes, 1) = '{' THEN b.changes::json END) d (columns json, rows json),
    LATERAL (SELECT array_agg(c ->> 0 ORDER BY n) FROM json_array_elements(d.columns) WITH ORDINALITY a (c, n)) c (names),
    json_array_elements(d.rows) WITH ORDINALITY r (deleted, number),
    json_array_elements(r.deleted -> 1) WITH ORDINALITY v (old, number)
WHERE b.first_ordinal IS NULL;

-- The records that a running atomic step has written. SQLite has them in the lock file instead.
ALTER TABLE batch_execution ADD COLUMN pending_count BIGINT NOT NULL DEFAULT 0;
