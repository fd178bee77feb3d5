SELECT json_build_object(
  'schema', (SELECT nspname FROM pg_namespace WHERE oid = c.relnamespace),
  'flags', json_build_object(
    'indirect', c.relkind NOT IN ('r', 'p'),
    'partitioned', c.relkind = 'p',
    'inherited', c.relkind = 'r' AND c.relhassubclass AND EXISTS (SELECT FROM pg_inherits WHERE inhparent = c.oid),
    'hides_versions', NOT has_table_privilege(c.oid, 'SELECT'),
    'unlogged', EXISTS (SELECT FROM pg_class WHERE oid = ANY (tree) AND relpersistence <> 'p'),
    'triggers', c.relhasrules OR triggers.any_kind,
    'named_by_triggers', triggers.naming_table,
    'deferrable', EXISTS (SELECT FROM pg_constraint WHERE conrelid = c.oid AND condeferrable AND contype <> 'f'),
    'rewritten', c.relhasrules OR c.relrowsecurity,
    'amended', c.relhasrules OR triggers.before_row),
  'columns', ARRAY(
    SELECT json_build_object(
      'name', a.attname,
      'required', base.required,
      'filling', CASE WHEN a.attgenerated <> '' THEN 'generated' WHEN a.attidentity = 'a' THEN 'identity'
        WHEN base.filled OR a.attidentity = 'd' THEN 'default' ELSE 'nothing' END,
      'type', json_build_object(
        'oid', t.oid::int8,
        'modifier', base.modifier,
        'declared', format_type(t.oid, base.modifier),
        'bare', format_type(t.oid, -1),
        'stamp', concat(a.atttypid, ' ', a.atttypmod),
        'is_enum', t.typtype = 'e',
        'is_citext', t.typname = 'citext',
        'has_blank', t.typcategory = 'S'
          OR t.typname IN ('char', 'varbit', 'xml', 'tsvector', 'tsquery', 'hstore', 'ltree')
          OR t.typtype = 'e' AND EXISTS (SELECT FROM pg_enum WHERE enumtypid = t.oid AND btrim(enumlabel) = ''),
        -- Ids from 16384 on are those of types that are not built in.
        'equality', CASE WHEN t.oid >= 16384 THEN coalesce((
          SELECT format('OPERATOR(%s.=)', oprnamespace::regnamespace) FROM pg_operator
          WHERE oprname = '=' AND oprleft = t.oid AND oprright = t.oid AND oprnamespace = t.typnamespace), '=') END,
        'money_scale', CASE WHEN t.oid = 'money'::regtype THEN scale(0::money::numeric) END))
    FROM pg_attribute a
    CROSS JOIN LATERAL (
      WITH RECURSIVE beneath (oid, modifier, required, filled, depth) AS (
        SELECT a.atttypid, a.atttypmod, a.attnotnull, a.atthasdef, 0
        UNION ALL
        SELECT d.typbasetype, d.typtypmod, required OR d.typnotnull, filled OR d.typdefault IS NOT NULL, depth + 1
        FROM beneath JOIN pg_type d ON d.oid = beneath.oid AND d.typtype = 'd')
      SELECT * FROM beneath ORDER BY depth DESC LIMIT 1) base
    JOIN pg_type t ON t.oid = base.oid
    WHERE a.attrelid = c.oid AND a.attnum > 0 AND NOT a.attisdropped
    ORDER BY a.attnum),
  'indexes', ARRAY(
    SELECT json_build_object(
      'is_primary', i.indisprimary AND i.indrelid = c.oid,
      'is_plain', i.indisunique AND i.indisvalid AND NOT i.indisexclusion AND i.indrelid = c.oid
        AND i.indpred IS NULL AND i.indexprs IS NULL AND NOT EXISTS (
          SELECT FROM pg_collation WHERE NOT collisdeterministic AND (oid = ANY (i.indcollation) OR oid IN (
            SELECT attcollation FROM pg_attribute WHERE attrelid = c.oid AND attnum = ANY (i.indkey)))),
      'columns', ARRAY(
        SELECT attname FROM unnest(i.indkey) WITH ORDINALITY k (number, place)
        JOIN pg_attribute ON attrelid = i.indrelid AND attnum = k.number
        WHERE k.place <= i.indnkeyatts ORDER BY k.place))
    FROM pg_index i JOIN pg_class own ON own.oid = i.indexrelid
    WHERE i.indrelid = ANY (tree) AND (i.indisunique OR i.indisexclusion)
      AND (i.indrelid = c.oid OR NOT own.relispartition)),
  'references', ARRAY(
    SELECT json_build_object(
      'from', ARRAY(SELECT attname FROM pg_attribute WHERE attrelid = c.oid AND attnum = ANY (conkey)
        ORDER BY array_position(conkey, attnum)),
      'to', ARRAY(SELECT attname FROM pg_attribute WHERE attrelid = c.oid AND attnum = ANY (confkey)
        ORDER BY array_position(confkey, attnum)))
    FROM pg_constraint WHERE conrelid = c.oid AND confrelid = c.oid),
  -- Only those that give the same on bare values: no collations, system columns or users' functions.
  'checks', ARRAY(
    SELECT json_build_object(
      'name', conname,
      'expression', pg_get_expr(conbin, c.oid),
      'columns', ARRAY(SELECT attname FROM pg_attribute WHERE attrelid = c.oid AND attnum = ANY (conkey)))
    FROM pg_constraint k
    WHERE conrelid = c.oid AND contype = 'c' AND 0 < ALL (conkey) AND NOT connoinherit
      AND coalesce(to_jsonb(k) ->> 'conenforced', 'true') = 'true'
      AND NOT EXISTS (SELECT FROM pg_attribute WHERE attrelid = c.oid AND attnum = ANY (conkey)
        AND attcollation NOT IN (0, 100))
      AND NOT EXISTS (SELECT FROM pg_depend WHERE classid = 'pg_constraint'::regclass AND objid = k.oid
        AND refclassid = 'pg_proc'::regclass)
    ORDER BY conname)
)::text
FROM pg_class c
CROSS JOIN LATERAL (SELECT c.oid || ARRAY(SELECT relid::oid FROM pg_partition_tree(c.oid)) AS tree OFFSET 0) parts
CROSS JOIN LATERAL (
  SELECT count(*) > 0 AS any_kind, count(*) FILTER (WHERE tgtype & 3 = 3) > 0 AS before_row,
    count(*) FILTER (WHERE lower(c.relname) = ANY (regexp_split_to_array(
      lower((SELECT prosrc FROM pg_proc WHERE oid = tgfoid)), '[^[:alnum:]_]+'))) > 0 AS naming_table
  FROM pg_trigger WHERE tgrelid = ANY (tree) AND NOT tgisinternal AND tgenabled <> 'D') triggers
WHERE c.oid = to_regclass($1)
