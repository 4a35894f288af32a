-- Questions about users' tables.

CREATE OR REPLACE FUNCTION ashcan_private.root(relation regclass)
RETURNS regclass
LANGUAGE sql STABLE
RETURN coalesce(pg_partition_root(relation), relation);

-- A table with all its partitions.
CREATE OR REPLACE FUNCTION ashcan_private.tree(relation regclass)
RETURNS SETOF regclass
LANGUAGE sql STABLE
ROWS 2
BEGIN ATOMIC
  SELECT relation
  UNION
  SELECT relid FROM pg_partition_tree(relation);
END;

-- Always with its schema, whatever the search path.
CREATE OR REPLACE FUNCTION ashcan_private.name_of(relation regclass)
RETURNS text
LANGUAGE sql STABLE
RETURN (pg_identify_object('pg_class'::regclass, relation, 0)).identity;

-- The caller's search path, as a person means it. For a role named ashcan, "$user" would stand for Ashcan's own schema.
CREATE OR REPLACE FUNCTION ashcan_private.user_schemas()
RETURNS text[]
LANGUAGE sql STABLE
RETURN array_remove(current_schemas(false)::text[], CASE current_user WHEN 'ashcan' THEN 'ashcan' END);

CREATE OR REPLACE FUNCTION ashcan_private.user_path()
RETURNS text
LANGUAGE sql STABLE
RETURN CASE current_user
  WHEN 'ashcan' THEN array_to_string(ARRAY(SELECT quote_ident(s) FROM unnest(ashcan_private.user_schemas()) s), ', ')
  ELSE current_setting('search_path')
END;

-- As to_regclass, but by that path.
CREATE OR REPLACE FUNCTION ashcan_private.table_named(name text)
RETURNS regclass
LANGUAGE sql STABLE
RETURN CASE
  WHEN current_user <> 'ashcan' OR to_regclass(name) IS NULL THEN to_regclass(name)
  WHEN cardinality(parse_ident(name)) > 1 THEN to_regclass(name)
  ELSE (
    SELECT found
    FROM
      unnest(ashcan_private.user_schemas()) WITH ORDINALITY s (schema, place),
      to_regclass(format('%I.%s', schema, name)) found
    WHERE found IS NOT NULL
    ORDER BY place
    LIMIT 1
  )
END;

CREATE OR REPLACE FUNCTION ashcan_private.owns(relation regclass)
RETURNS boolean
LANGUAGE sql STABLE
RETURN (SELECT pg_has_role(relowner, 'USAGE') FROM pg_class WHERE oid = relation);

CREATE OR REPLACE FUNCTION ashcan_private.column_names(relation regclass, numbers smallint[])
RETURNS text[]
LANGUAGE sql STABLE
RETURN ARRAY(
  SELECT a.attname::text
  FROM
    unnest(numbers) WITH ORDINALITY n (number, place)
    JOIN pg_attribute a ON a.attrelid = relation AND a.attnum = n.number AND NOT a.attisdropped
  ORDER BY n.place
);

CREATE OR REPLACE FUNCTION ashcan_private.key_names(relation regclass)
RETURNS text[]
LANGUAGE sql STABLE
RETURN ashcan_private.column_names(
  relation, (SELECT conkey FROM pg_constraint WHERE conrelid = relation AND contype = 'p')
);

-- Foreign keys as they were declared, between whole tables, without the copies that partitions get.
CREATE OR REPLACE VIEW ashcan_private.foreign_keys
WITH (security_invoker)
AS
  SELECT
    ashcan_private.root(confrelid) AS parent,
    ashcan_private.root(conrelid) AS child,
    conrelid::regclass AS declared_on,
    confdeltype AS on_delete
  FROM pg_constraint
  WHERE contype = 'f' AND conparentid = 0;

-- Whether a table was left unprotected on purpose.
CREATE OR REPLACE FUNCTION ashcan_private.is_excluded(relation regclass)
RETURNS boolean
LANGUAGE sql STABLE
RETURN EXISTS (SELECT FROM ashcan.protection p WHERE p.relation = is_excluded.relation AND NOT p.wanted);

CREATE OR REPLACE FUNCTION ashcan_private.holds_lock(relation regclass, mode text)
RETURNS boolean
LANGUAGE sql
RETURN EXISTS (
  SELECT FROM pg_locks l WHERE l.pid = pg_backend_pid() AND l.relation = holds_lock.relation AND l.mode = holds_lock.mode
);

-- About how many rows a table has. Postgres's counter starts again at 0 after a crash, a failover or a restart of the
-- local stack, and is right only once a vacuum or an analysis has set it. Until then some pages are read, if they can be.
CREATE OR REPLACE FUNCTION ashcan_private.estimated_rows(relation regclass)
RETURNS bigint
LANGUAGE plpgsql STABLE STRICT
SET search_path FROM CURRENT
SET row_security = off
SET lock_timeout = '50ms'
AS $$
DECLARE
  sampled_pages constant integer := 64;
  estimate bigint;
  is_set boolean;
  share float8;
BEGIN
  SELECT
    coalesce(sum(CASE WHEN s.is_set THEN s.counter ELSE greatest(s.counter, c.reltuples::bigint) END), 0),
    bool_and(s.is_set)
  INTO estimate, is_set
  FROM
    ashcan_private.tree(relation) part
    JOIN pg_class c ON c.oid = part AND c.relkind = 'r',
    LATERAL (
      SELECT
        pg_stat_get_live_tuples(part),
        pg_stat_get_analyze_count(part) + pg_stat_get_autoanalyze_count(part)
        + pg_stat_get_vacuum_count(part) + pg_stat_get_autovacuum_count(part) > 0
    ) s (counter, is_set);
  IF is_set THEN
    RETURN estimate;
  END IF;
  BEGIN
    SELECT sampled_pages / greatest(sampled_pages, sum(pg_relation_size(part)) / current_setting('block_size')::integer)
    INTO share
    FROM ashcan_private.tree(relation) part;
    EXECUTE format('SELECT count(*) / $1 FROM %s TABLESAMPLE SYSTEM (100 * $1) REPEATABLE (0)', relation)
    INTO estimate
    USING share;
    -- Rolling the block back releases its locks, of which a list of thousands of tables would run out.
    RAISE SQLSTATE 'AC001';
  EXCEPTION WHEN SQLSTATE 'AC001' OR insufficient_privilege OR lock_not_available THEN
    RETURN estimate;
  END;
END;
$$;
