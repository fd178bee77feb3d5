-- The types with the ids in $1, and every type that they are made of, with each modifier that it has there.
WITH RECURSIVE reached (oid, modifier, whole, whole_modifier, place) AS (
  SELECT (pair ->> 0)::oid, (pair ->> 1)::int4, 0::oid, 0, 0 FROM json_array_elements($1::json) pair
  UNION
  SELECT part.oid, part.modifier, reached.oid, reached.modifier, part.place
  FROM reached JOIN pg_type t ON t.oid = reached.oid
  CROSS JOIN LATERAL (
    SELECT t.typbasetype, t.typtypmod, 0 WHERE t.typtype = 'd'
    UNION ALL
    -- An array's modifier is that of its items.
    SELECT e.oid, reached.modifier, 0 FROM pg_type e WHERE e.oid = t.typelem AND e.typarray = t.oid
    UNION ALL
    SELECT rngsubtype, -1, 0 FROM pg_range WHERE rngtypid = t.oid
    UNION ALL
    -- Servers before version 14 have no such column.
    SELECT rngtypid, -1, 0 FROM pg_range r WHERE t.typtype = 'm' AND to_jsonb(r) ->> 'rngmultitypid' = t.oid::text
    UNION ALL
    SELECT atttypid, atttypmod, attnum FROM pg_attribute WHERE attrelid = t.typrelid AND attnum > 0 AND NOT attisdropped
  ) part (oid, modifier, place))
SELECT json_build_object(
  'whole', json_build_array(whole::int8, whole_modifier),
  'form', CASE t.typtype WHEN 'd' THEN 'domain' WHEN 'r' THEN 'range' WHEN 'm' THEN 'multirange' WHEN 'c' THEN 'composite'
    ELSE CASE WHEN EXISTS (SELECT FROM pg_type e WHERE e.oid = t.typelem AND e.typarray = t.oid) THEN 'array' ELSE 'scalar' END END,
  'delimiter', t.typdelim,
  'money_sample', CASE WHEN t.oid = 'money'::regtype THEN 1.5::money::text END,
  'type', json_build_object(
    'oid', t.oid::int8,
    'modifier', modifier,
    'declared', format_type(t.oid, modifier),
    'bare', format_type(t.oid, -1),
    'money_scale', CASE WHEN t.oid = 'money'::regtype THEN scale(0::money::numeric) END)
)::text
FROM reached JOIN pg_type t USING (oid)
ORDER BY place
