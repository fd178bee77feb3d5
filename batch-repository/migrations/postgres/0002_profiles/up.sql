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
