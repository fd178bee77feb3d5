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
