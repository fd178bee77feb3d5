DROP INDEX batch_manifest_by_recency;
