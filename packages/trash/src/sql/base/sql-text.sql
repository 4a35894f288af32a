-- Pieces of the statements that other routines put together.

-- Formats each item, whose place is the second argument of the pattern, and joins them.
CREATE OR REPLACE FUNCTION ashcan_private.list(pattern text, items text[], separator text DEFAULT ', ')
RETURNS text
LANGUAGE sql STABLE
RETURN (
  SELECT coalesce(string_agg(format(pattern, item, place), separator ORDER BY place), '')
  FROM unnest(items) WITH ORDINALITY i (item, place)
);

-- SQL that compares two lists of columns by the types' own equality, whatever the search path holds.
CREATE OR REPLACE FUNCTION ashcan_private.equal_sql(relation regclass, columns text[], alias text, others text[])
RETURNS text
LANGUAGE plpgsql STABLE
AS $$
BEGIN
  RETURN (
    SELECT
      string_agg(
        format('%I.%I OPERATOR(%s.=) %s', alias, c.name, coalesce(own.schema::text, 'pg_catalog'), c.other), ' AND '
      )
    FROM
      unnest(columns, others) c (name, other),
      LATERAL (
        SELECT
          (
            SELECT o.oprnamespace::regnamespace
            FROM pg_operator o
            WHERE
              o.oprname = '='
              AND o.oprleft = coalesce(nullif(t.typbasetype, 0), t.oid)
              AND o.oprright = coalesce(nullif(t.typbasetype, 0), t.oid)
              AND EXISTS (SELECT FROM pg_amop m WHERE m.amopopr = o.oid AND m.amopmethod = 403 AND m.amopstrategy = 3 OFFSET 0)
            LIMIT 1
          ) AS schema
        FROM pg_type t
        WHERE t.oid = (SELECT atttypid FROM pg_attribute WHERE attrelid = relation AND attname = c.name)
        OFFSET 0
      ) own
  );
END;
$$;

CREATE OR REPLACE FUNCTION ashcan_private.numbered(prefix text, items text[])
RETURNS text[]
LANGUAGE sql IMMUTABLE
RETURN ARRAY(SELECT prefix || generate_series(1, cardinality(items)));

-- A regular expression that matches just this text.
CREATE OR REPLACE FUNCTION ashcan_private.literal_pattern(literal text)
RETURNS text
LANGUAGE sql IMMUTABLE
RETURN regexp_replace(literal, '[][(){}.*+^$|\\\x3f]', '\\\&', 'g');
