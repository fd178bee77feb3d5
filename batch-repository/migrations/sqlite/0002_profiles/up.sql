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
    low BLOB NOT NULL,
    high BLOB NOT NULL,
    packed BLOB NOT NULL,
    digest BLOB,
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
SELECT m.id, p.key, json_extract(p.value, '$.path'), json_extract(p.value, '$.sha256')
FROM batch_manifest m, json_each(m.document, '$.parts') p
WHERE m.table_name IS NOT NULL;
CREATE INDEX batch_manifest_file_by_path ON batch_manifest_file (substr(path, 1, 500), manifest_id);
CREATE INDEX batch_manifest_file_by_digest ON batch_manifest_file (sha256);

-- Large blocks of keys are stored once, however many loads have them. Such a block has a digest, and nothing in `packed`.
ALTER TABLE batch_key_block ADD COLUMN digest BLOB;
CREATE INDEX batch_key_block_by_digest ON batch_key_block (digest) WHERE digest IS NOT NULL;
CREATE INDEX batch_row_key_block_by_digest ON batch_row_key_block (digest) WHERE digest IS NOT NULL;
CREATE TABLE batch_shared_keys (
    digest BLOB NOT NULL,
    visit_id BIGINT NOT NULL,
    packed BLOB NOT NULL,
    PRIMARY KEY (digest, visit_id)
);

-- A block of deleted rows is an object, which names each column once.
DROP VIEW batch_change;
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

-- The records that a running atomic step has written. SQLite has them in the lock file instead.
ALTER TABLE batch_execution ADD COLUMN pending_count BIGINT NOT NULL DEFAULT 0;
