-- The sequence of each column of the table $1 that is an identity, or whose default is just the sequence's next value.
SELECT json_build_object(
  'column', a.attname,
  'oid', q.oid::int8,
  'name', format('%s.%I', q.relnamespace::regnamespace, q.relname),
  'increment', s.seqincrement,
  'least', s.seqmin,
  'most', s.seqmax,
  'cache', s.seqcache,
  'may_read', has_sequence_privilege(q.oid, 'SELECT') AND has_schema_privilege(q.relnamespace, 'USAGE'),
  'may_set', has_sequence_privilege(q.oid, 'UPDATE')
)::text
FROM pg_attribute a
CROSS JOIN LATERAL (
  SELECT objid FROM pg_depend
  WHERE classid = 'pg_class'::regclass AND refclassid = 'pg_class'::regclass
    AND refobjid = a.attrelid AND refobjsubid = a.attnum AND deptype = 'i'
  UNION ALL
  SELECT refobjid FROM pg_attrdef d JOIN pg_depend ON classid = 'pg_attrdef'::regclass AND objid = d.oid
  WHERE adrelid = a.attrelid AND adnum = a.attnum AND refclassid = 'pg_class'::regclass
    AND pg_get_expr(adbin, adrelid) ~ '^[(]?nextval[(]''([^'']|'''')+''::regclass[)]([)]::[a-z]+)?$'
) used (oid)
JOIN pg_sequence s ON s.seqrelid = used.oid
JOIN pg_class q ON q.oid = used.oid
WHERE a.attrelid = to_regclass($1) AND a.attnum > 0 AND NOT a.attisdropped
