-- The links that ON DELETE SET NULL or SET DEFAULT cut.

-- The foreign keys of a table whose links a delete can cut. The signature is that of the key and the primary key.
CREATE OR REPLACE FUNCTION ashcan_private.link_keys(child regclass)
RETURNS ashcan_private.link_key[]
LANGUAGE plpgsql
AS $$
BEGIN
  RETURN ARRAY(
    SELECT
      ROW(
        conkey, confrelid, confkey,
        conkey::bigint[] || 0::bigint || (
          SELECT p.conkey::bigint[] FROM pg_constraint p WHERE p.conrelid = ashcan_private.root(child) AND p.contype = 'p'
        )
      )::ashcan_private.link_key
    FROM pg_constraint c
    WHERE
      conrelid = child
      AND contype = 'f'
      AND confdeltype IN ('n', 'd')
      AND (conparentid = 0 OR (SELECT up.conrelid FROM pg_constraint up WHERE up.oid = c.conparentid) <> child)
  );
END;
$$;

-- The same as a constant in a trigger's plan, as layouts/planned.sql explains. NULL where the quick way does not suit: if the
-- snapshot may hide a key, for a partitioned table, and for one of large values, whose rows are slow to print.
CREATE OR REPLACE FUNCTION ashcan_private.planned_link_keys(child regclass)
RETURNS ashcan_private.link_key[]
LANGUAGE plpgsql IMMUTABLE
AS $$
BEGIN
  RETURN CASE
    WHEN current_setting('transaction_isolation') = 'read committed'
    AND pg_partition_root(child) IS NULL
    AND pg_table_size(child) < 4 * pg_relation_size(child) + 1048576 THEN ashcan_private.link_keys(child)
  END;
END;
$$;

-- The layout of the links of one foreign key. Its signature is all that it depends on: the key's, and the table's whole
-- layout, by which renamed columns are also told after a reload.
CREATE OR REPLACE FUNCTION ashcan_private.link_layout(child regclass, key ashcan_private.link_key)
RETURNS ashcan.layout
LANGUAGE plpgsql
AS $$
DECLARE
  root regclass := ashcan_private.root(child);
  signed bigint[] := ashcan_private.layout_of(child)::bigint || key.signature;
  l ashcan.layout;
BEGIN
  SELECT * INTO l FROM ashcan.layout WHERE source = child AND signature = signed AND relation = root LIMIT 1;
  IF NOT FOUND THEN
    l.id := ashcan_private.add_layout(
      child, signed,
      ARRAY(
        SELECT name
        FROM ashcan_private.live_columns(child)
        WHERE number = ANY (key.numbers)
        ORDER BY array_position(key.numbers, number)
      )
    );
    SELECT * INTO l FROM ashcan.layout WHERE id = l.id;
  END IF;
  RETURN l;
END;
$$;

-- For each foreign key of a table that may have been cut, a statement that adds its links to the batch $1. Old and new
-- rows come in the same order.
CREATE OR REPLACE FUNCTION ashcan_private.cut_links_sql(child regclass, one_row boolean)
RETURNS text[]
LANGUAGE plpgsql
AS $$
DECLARE
  link record;
  l ashcan.layout;
  size integer;
  old_key text[];
  new_fields text[];
  name text;
  statements text[] := '{}';
  pairs text := CASE
    WHEN one_row THEN 'old_rows o, new_rows n'
    ELSE $from$
      (SELECT row_number() OVER () AS "ashcan place", * FROM old_rows) o
      JOIN (SELECT row_number() OVER () AS "ashcan place", * FROM new_rows) n USING ("ashcan place")$from$
  END;
BEGIN
  FOR link IN
    SELECT
      k AS key,
      k.parent,
      ARRAY(
        SELECT (SELECT attname::text FROM pg_attribute WHERE attrelid = k.parent AND attnum = n) FROM unnest(k.parent_numbers) n
      ) AS parent_key
    FROM unnest(ashcan_private.link_keys(child)) k
    WHERE
      (SELECT true FROM pg_trigger WHERE tgrelid = k.parent AND tgname = 'ashcan_capture')
      AND has_table_privilege(k.parent, 'SELECT')
      AND has_schema_privilege((SELECT relnamespace FROM pg_class WHERE oid = k.parent), 'USAGE')
  LOOP
    l := ashcan_private.link_layout(child, link.key);
    size := cardinality(l.names) - l.link_size;
    new_fields := '{}';
    old_key := '{}';
    FOREACH name IN ARRAY l.names LOOP
      IF cardinality(new_fields) < size THEN
        new_fields := new_fields || format('n.%I', name);
      ELSE
        old_key := old_key || format('o.%I', name);
      END IF;
    END LOOP;
    statements := statements || ashcan_private.add_sql(
      'links', l.id, array_to_string(new_fields || old_key, ', '),
      format(
        '%1$s WHERE num_nulls(%2$s) = 0 AND record_image_ne(ROW(%2$s), ROW(%3$s))
         AND NOT EXISTS (SELECT FROM %4$s p WHERE %5$s %6$s)',
        pairs, array_to_string(old_key, ', '), array_to_string(new_fields[size - l.link_size + 1:], ', '), link.parent,
        ashcan_private.equal_sql(link.parent, link.parent_key, 'p', old_key),
        -- Spares the planner a join.
        CASE WHEN one_row THEN 'OFFSET 0' END
      ),
      at_most_one => one_row
    );
  END LOOP;
  RETURN statements;
END;
$$;
