DROP TABLE batch_row_key_block;
DROP INDEX batch_manifest_by_recency;
DROP TABLE batch_manifest_file;
DROP INDEX batch_key_block_by_digest;
ALTER TABLE batch_key_block DROP COLUMN digest;
DROP TABLE batch_shared_keys;
CREATE OR REPLACE VIEW batch_change AS
SELECT b.visit_id, b.partition_number, b.seq, b.block, e.number - 1 AS number,
    (e.change ->> 0)::bigint AS ordinal, (e.change -> 1)::text AS record_key,
    e.change ->> 2 AS column_name, e.change ->> 3 AS old_value, e.change ->> 4 AS new_value
FROM batch_change_block b, json_array_elements(b.changes::json) WITH ORDINALITY e (change, number);
ALTER TABLE batch_execution DROP COLUMN pending_count;
