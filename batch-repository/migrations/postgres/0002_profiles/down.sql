DROP TABLE batch_row_key_block;
DROP INDEX batch_manifest_by_recency;
DROP TABLE batch_manifest_file;
