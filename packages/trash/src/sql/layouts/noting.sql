-- A layout is the list of columns that a table had when rows left it. This notes one.

CREATE OR REPLACE FUNCTION ashcan_private.cluster()
RETURNS bigint
LANGUAGE sql STABLE SECURITY DEFINER
SET search_path FROM CURRENT
RETURN (pg_control_system()).system_identifier;

-- A catalog row that we can see but that has an xmax was replaced after our snapshot, or by an ALTER that rolled back.
CREATE OR REPLACE FUNCTION ashcan_private.catalog_may_be_stale(relation regclass)
RETURNS boolean
LANGUAGE plpgsql STABLE
AS $$
BEGIN
  RETURN current_setting('transaction_isolation') <> 'read committed'
  AND (
    NOT EXISTS (SELECT FROM pg_class WHERE oid = relation AND xmax = 0)
    OR EXISTS (SELECT FROM pg_attribute WHERE attrelid = relation AND attnum > 0 AND NOT xmax = 0)
  );
END;
$$;

-- A table's columns as they are now. Under REPEATABLE READ, pg_attribute may show them as they were before an ALTER
-- that has since committed, so names and types come from functions that read the system caches.
CREATE OR REPLACE FUNCTION ashcan_private.live_columns(relation regclass)
RETURNS TABLE (number smallint, name text, type regtype, modifier integer)
LANGUAGE plpgsql
AS $$
BEGIN
  IF NOT ashcan_private.catalog_may_be_stale(relation) THEN
    RETURN QUERY SELECT attnum, attname::text COLLATE "default", atttypid::regtype, atttypmod
      FROM pg_attribute
      WHERE attrelid = relation AND attnum > 0 AND NOT attisdropped
      ORDER BY attnum;
    RETURN;
  END IF;
  FOR number IN
    SELECT n
    FROM generate_series(1, 1600) n
    WHERE has_column_privilege(relation, n::smallint, 'SELECT') IS NOT NULL
  LOOP
    name := (pg_identify_object_as_address('pg_class'::regclass, relation, number)).object_names[3];
    EXECUTE format('SELECT pg_typeof((NULL::%s).%I)', relation, name)
    INTO type;
    -- No function gives the modifier. Without one, a restore checks every value of the column.
    modifier := coalesce(
      (SELECT atttypmod FROM pg_attribute WHERE attrelid = relation AND attnum = number AND xmax = 0), -1
    );
    RETURN NEXT;
  END LOOP;
END;
$$;

-- Tells whether column numbers that were noted for a table still hold: a reload changes it.
CREATE OR REPLACE FUNCTION ashcan_private.numbering(relation regclass)
RETURNS text
LANGUAGE sql STABLE
RETURN ashcan_private.cluster() || ' ' || relation::oid;

-- The present names of the columns that a table keeps out of the trash.
CREATE OR REPLACE FUNCTION ashcan_private.omitted_columns(root regclass)
RETURNS text[]
LANGUAGE sql STABLE
RETURN ARRAY(
  SELECT c.name
  FROM
    ashcan.protection p,
    ashcan_private.live_columns(p.relation) c
  WHERE
    p.relation = root
    AND p.omitted_names IS NOT NULL
    AND (
      c.name = ANY (p.omitted_names)
      OR c.number = ANY (p.omitted_numbers) AND p.omitted_in = ashcan_private.numbering(root)
    )
  ORDER BY c.number
);

-- The layout of the rows that a table gives now; added if it is new. With link_key, that of links cut in the table.
CREATE OR REPLACE FUNCTION ashcan_private.add_layout(source regclass, signature bigint[], link_key text[] DEFAULT '{}')
RETURNS integer
LANGUAGE plpgsql
AS $$
DECLARE
  root regclass := ashcan_private.root(source);
  address text[] := (pg_identify_object_as_address('pg_class'::regclass, root, 0)).object_names;
  omitted_names text[] := ashcan_private.omitted_columns(root);
  fresh ashcan.layout;
  found_id integer;
BEGIN
  fresh.key_names := ashcan_private.key_names(root);
  -- A partition may order its columns in its own way, so the numbers are the root's.
  WITH
    own AS (SELECT * FROM ashcan_private.live_columns(source)),
    field AS (
      SELECT 1 AS part, number::bigint AS place, name
      FROM own
      WHERE link_key = '{}' OR fresh.key_names = '{}' AND name <> ALL (omitted_names) OR name = ANY (fresh.key_names)
      UNION ALL
      SELECT part, place, name
      FROM
        unnest(link_key) WITH ORDINALITY k (name, place),
        generate_series(2, 3) part
    )
  SELECT
    coalesce(array_agg(r.number ORDER BY part, place), '{}'),
    coalesce(array_agg(name ORDER BY part, place), '{}'),
    coalesce(array_agg(own.type ORDER BY part, place), '{}'),
    coalesce(array_agg(own.modifier ORDER BY part, place), '{}')
  INTO fresh.numbers, fresh.names, fresh.types, fresh.modifiers
  FROM
    field
    JOIN own USING (name)
    JOIN ashcan_private.live_columns(root) r USING (name);
  SELECT array_agg(place)
  INTO fresh.omitted
  FROM unnest(fresh.names) WITH ORDINALITY f (name, place)
  WHERE name = ANY (omitted_names) AND link_key = '{}';

  SELECT l.id
  INTO found_id
  FROM ashcan.layout l
  WHERE
    l.source = add_layout.source
    AND l.relation = root
    AND l.signature IS NOT DISTINCT FROM add_layout.signature
    AND l.omitted IS NOT DISTINCT FROM fresh.omitted
    AND (l.numbers, l.names, l.types, l.modifiers, l.link_size) = (
      fresh.numbers, fresh.names, fresh.types, fresh.modifiers, cardinality(link_key)
    );
  IF FOUND THEN
    RETURN found_id;
  END IF;

  INSERT INTO ashcan.layout
    (
      relation, relation_oid, cluster, schema_name, table_name, table_owner, source, signature, numbers, names, types,
      modifiers, key_names, link_size, kind, omitted
    )
  VALUES
    (
      root, root, ashcan_private.cluster(), address[1], address[2],
      coalesce((SELECT pg_get_userbyid(relowner) FROM pg_class WHERE oid = root), current_user), source, signature,
      fresh.numbers, fresh.names, fresh.types, fresh.modifiers, fresh.key_names, cardinality(link_key),
      CASE link_key WHEN '{}' THEN 'rows' ELSE 'links' END, fresh.omitted
    )
  RETURNING id
  INTO found_id;
  RETURN found_id;
END;
$$;

-- A hash of each of a table's columns, by which its layout is found. NULL where this transaction cannot tell.
CREATE OR REPLACE FUNCTION ashcan_private.signature_of(source regclass)
RETURNS bigint[]
LANGUAGE plpgsql
AS $$
BEGIN
  IF current_setting('transaction_isolation') <> 'read committed' AND ashcan_private.catalog_may_be_stale(source) THEN
    RETURN NULL;
  END IF;
  RETURN ARRAY(
    SELECT hashnameextended(attname, atttypid::bigint << 32 # atttypmod)
    FROM pg_attribute
    WHERE attrelid = source AND attnum > 0
    ORDER BY attnum
  );
END;
$$;

CREATE OR REPLACE FUNCTION ashcan_private.known_layout(source regclass, signature bigint[])
RETURNS integer
LANGUAGE plpgsql
AS $$
BEGIN
  RETURN (
    SELECT l.id
    FROM ashcan.layout l
    WHERE
      l.source = known_layout.source
      AND l.signature = known_layout.signature
      AND l.relation = ashcan_private.root(known_layout.source)
    LIMIT 1
  );
END;
$$;

-- As add_layout, but by a quick look-up when the table has not changed.
CREATE OR REPLACE FUNCTION ashcan_private.layout_of(source regclass)
RETURNS integer
LANGUAGE plpgsql
AS $$
DECLARE
  signature bigint[] := ashcan_private.signature_of(source);
BEGIN
  RETURN coalesce(ashcan_private.known_layout(source, signature), ashcan_private.add_layout(source, signature));
END;
$$;

CREATE OR REPLACE FUNCTION ashcan_private.current_layout(source regclass)
RETURNS ashcan.layout
LANGUAGE plpgsql
AS $$
DECLARE
  found_id integer := ashcan_private.layout_of(source);
BEGIN
  RETURN (SELECT l FROM ashcan.layout l WHERE l.id = found_id);
END;
$$;
