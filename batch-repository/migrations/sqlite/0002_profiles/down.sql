DROP TABLE batch_row_key_block;
DROP INDEX batch_manifest_by_recency;
DROP TABLE batch_manifest_file;
DROP INDEX batch_key_block_by_digest;
ALTER TABLE batch_key_block DROP COLUMN digest;
DROP TABLE batch_shared_keys;
DROP VIEW batch_change;
CREATE VIEW batch_change AS
SELECT b.visit_id, b.partition_number, b.seq, b.block, e.key AS number,
    json_extract(e.value, '$[0]') AS ordinal, json_extract(e.value, '$[1]') AS record_key,
    json_extract(e.value, '$[2]') AS column_name, json_extract(e.value, '$[3]') AS old_value,
    json_extract(e.value, '$[4]') AS new_value
FROM batch_change_block b, json_each(b.changes) e;
ALTER TABLE batch_execution DROP COLUMN pending_count;
