SELECT json_build_object(
  'schema', (SELECT nspname FROM pg_namespace WHERE oid = r.relnamespace),
  'name', r.relname,
  'cascades', k.confdeltype IN ('c', 'n', 'd'),
  'is_readable', has_table_privilege(r.oid, 'SELECT') AND has_schema_privilege(r.relnamespace, 'USAGE'),
  'reference', json_build_object(
    'from', ARRAY(
      SELECT attname FROM unnest(k.conkey) WITH ORDINALITY u (number, place)
      JOIN pg_attribute ON attrelid = k.conrelid AND attnum = u.number ORDER BY u.place),
    'to', ARRAY(
      SELECT attname FROM unnest(k.confkey) WITH ORDINALITY u (number, place)
      JOIN pg_attribute ON attrelid = k.confrelid AND attnum = u.number ORDER BY u.place)))::text
FROM pg_constraint k JOIN pg_class r ON r.oid = k.conrelid
-- A partition has a copy of each key of its parent.
WHERE k.contype = 'f' AND k.confrelid = to_regclass($1) AND (k.conparentid = 0 OR NOT r.relispartition)
ORDER BY k.oid
