-- A table's profile is read from the newest manifests of its loads.
CREATE INDEX batch_manifest_by_recency ON batch_manifest (destination, id);

-- A purge in version 1 left values in messages and manifests, so the next one visits those instances again.
UPDATE batch_instance SET has_detail = TRUE WHERE purged_at IS NOT NULL;
