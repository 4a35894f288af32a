-- Finding a layout's table and columns as they are now, after renames, drops and reloads.

CREATE OR REPLACE FUNCTION ashcan_private.was_reloaded(l ashcan.layout)
RETURNS boolean
LANGUAGE sql STABLE
RETURN l.relation::oid <> l.relation_oid OR l.cluster <> ashcan_private.cluster();

-- The layout's table, or NULL once it is dropped. A dump holds a dropped table as a bare number, which in another
-- cluster may be some other table's; there the name must agree too.
CREATE OR REPLACE FUNCTION ashcan_private.table_of(l ashcan.layout)
RETURNS regclass
LANGUAGE sql STABLE
RETURN (
  SELECT c.oid
  FROM pg_class c
  WHERE
    c.oid = l.relation
    AND c.relkind IN ('r', 'p')
    AND c.relnamespace <> 'ashcan'::regnamespace
    AND (c.oid <> l.relation_oid OR c.relname = l.table_name OR l.cluster = ashcan_private.cluster())
);

-- Whether the current role may see rows of this layout: only if it could see every row of the table itself.
CREATE OR REPLACE FUNCTION ashcan_private.may_read(l ashcan.layout)
RETURNS boolean
LANGUAGE sql STABLE
RETURN pg_has_role(ashcan_private.owner(), 'USAGE')
OR ashcan_private.is_operator()
AND coalesce(
  (
    SELECT
      has_table_privilege(c.oid, 'SELECT')
      AND has_schema_privilege(c.relnamespace, 'USAGE')
      AND NOT row_security_active(c.oid)
    FROM pg_class c
    WHERE c.oid = ashcan_private.table_of(l)
  ),
  (SELECT pg_has_role(oid, 'USAGE') FROM pg_roles WHERE rolname = l.table_owner), false
);

-- The same for the role that the session acts as, which is all that a SECURITY DEFINER routine can know of its caller.
-- A role that is no operator can only have come through an operator's own function, which answers for it.
CREATE OR REPLACE FUNCTION ashcan_private.session_may_read(relation regclass, last_owner text)
RETURNS boolean
LANGUAGE sql STABLE
RETURN (
  SELECT
    NOT ashcan_private.is_operator(r.rolname)
    OR pg_has_role(r.oid, ashcan_private.owner(), 'USAGE')
    OR coalesce(
      (
        SELECT
          has_table_privilege(r.oid, c.oid, 'SELECT')
          AND has_schema_privilege(r.oid, c.relnamespace, 'USAGE')
          AND (
            NOT c.relrowsecurity
            OR r.rolbypassrls
            OR pg_has_role(r.oid, c.relowner, 'USAGE') AND NOT c.relforcerowsecurity
          )
        FROM pg_class c
        WHERE c.oid = relation
      ),
      (SELECT pg_has_role(r.oid, o.oid, 'USAGE') FROM pg_roles o WHERE o.rolname = last_owner), false
    )
  FROM pg_roles r
  WHERE r.rolname = ashcan_private.session_role()
);

-- A column's grant to pg_read_all_data changes nobody's rights, but it follows the column through a rename and into a
-- dump. After a reload it is the only thing that tells a renamed last column from one dropped and another added.
CREATE OR REPLACE FUNCTION ashcan_private.is_marked(a pg_attribute)
RETURNS boolean
LANGUAGE sql STABLE
RETURN EXISTS (SELECT FROM aclexplode(a.attacl) g WHERE g.grantee = to_regrole('pg_read_all_data'));

-- For each field of a layout, the number of its column today, or NULL if that is gone.
CREATE OR REPLACE FUNCTION ashcan_private.numbers_now(l ashcan.layout)
RETURNS smallint[]
LANGUAGE plpgsql STABLE
SET search_path FROM CURRENT
AS $$
DECLARE
  relation regclass := ashcan_private.table_of(l);
  latest ashcan.layout;
BEGIN
  IF NOT ashcan_private.was_reloaded(l) THEN
    RETURN ARRAY(
      SELECT a.attnum
      FROM
        unnest(l.numbers) WITH ORDINALITY n (number, place)
        LEFT JOIN pg_attribute a ON a.attrelid = relation AND a.attnum = n.number AND NOT a.attisdropped
      ORDER BY n.place
    );
  END IF;
  -- A reload renumbers columns but keeps their order. Take the last layout seen before it and pair its columns with
  -- today's by name. New columns only come last, so equally many unpaired ones between two pairs were renamed.
  SELECT *
  INTO latest
  FROM ashcan.layout m
  WHERE (m.relation_oid, m.cluster) = (l.relation_oid, l.cluster) AND (m.kind = 'rows' OR m.id = l.id)
  ORDER BY m.kind = 'rows' DESC, m.id DESC
  LIMIT 1;
  RETURN ARRAY(
    WITH
      past AS (SELECT DISTINCT * FROM unnest(latest.numbers, latest.names) p (number, name) WHERE number IS NOT NULL),
      present AS (
        SELECT attnum AS number, attname::text COLLATE "default" AS name, ashcan_private.is_marked(a) AS marked
        FROM pg_attribute a
        WHERE attrelid = relation AND attnum > 0 AND NOT attisdropped
      ),
      namesake AS (
        SELECT past.number AS was, present.number AS is_now
        FROM
          past
          JOIN present USING (name)
      ),
      pair AS (
        -- Namesakes that changed places have swapped names, or one was dropped and added again.
        SELECT *
        FROM namesake a
        WHERE NOT EXISTS (SELECT FROM namesake b WHERE (a.was < b.was) <> (a.is_now < b.is_now))
      ),
      unpaired AS (
        SELECT *, row_number() OVER gap_order AS place, count(*) OVER (PARTITION BY side, gap) AS size
        FROM (
          SELECT 'past' AS side, number, (SELECT count(*) FROM pair WHERE was < number) AS gap
          FROM past
          WHERE number NOT IN (SELECT was FROM pair)
          UNION ALL
          SELECT 'present', number, (SELECT count(*) FROM pair WHERE is_now < number)
          FROM present
          WHERE number NOT IN (SELECT is_now FROM pair) AND (marked OR number < (SELECT max(is_now) FROM pair))
        ) u
        WINDOW
          gap_order AS (
            PARTITION BY side, gap
            ORDER BY number
          )
      ),
      renamed AS (
        SELECT a.number AS was, b.number AS is_now
        FROM
          unpaired a
          JOIN unpaired b USING (gap, place, size)
        WHERE a.side = 'past' AND b.side = 'present'
      )
    SELECT m.is_now
    FROM
      unnest(l.numbers) WITH ORDINALITY n (number, place)
      LEFT JOIN (
        TABLE pair
        UNION ALL
        TABLE renamed
      ) m
        ON m.was = n.number
    ORDER BY n.place
  );
END;
$$;

-- Brings what we know of tables up to date, so that the next dump and reload has less to work out.
CREATE OR REPLACE FUNCTION ashcan_private.refresh_layouts()
RETURNS void
LANGUAGE plpgsql SECURITY DEFINER
SET search_path FROM CURRENT
AS $$
BEGIN
  UPDATE ashcan.layout l
  SET
    relation = NULL,
    source = NULL
  WHERE relation IS NOT NULL AND ashcan_private.table_of(l) IS NULL;
  UPDATE ashcan.layout l
  SET
    numbers = ashcan_private.numbers_now(l),
    relation_oid = relation,
    cluster = ashcan_private.cluster(),
    source = NULL
  WHERE relation IS NOT NULL AND ashcan_private.was_reloaded(l);
  UPDATE ashcan.layout l
  SET
    schema_name = n.nspname,
    table_name = c.relname,
    table_owner = pg_get_userbyid(c.relowner)
  FROM
    pg_class c
    JOIN pg_namespace n ON n.oid = c.relnamespace
  WHERE
    c.oid = l.relation
    AND (l.schema_name, l.table_name, l.table_owner) <> (n.nspname, c.relname, pg_get_userbyid(c.relowner));
  UPDATE ashcan.layout l
  SET key_names = ashcan_private.key_names(relation)
  WHERE
    kind = 'rows'
    AND key_names = '{}'
    AND ashcan_private.key_names(relation) <> '{}'
    AND ashcan_private.key_names(relation) <@ names;
  PERFORM ashcan_private.note_omitted(p.relation, ashcan_private.omitted_columns(p.relation))
  FROM
    ashcan.protection p
    JOIN pg_class c ON c.oid = p.relation
  WHERE p.omitted_names IS NOT NULL;
  PERFORM ashcan_private.layout_of(c.oid)
  FROM pg_class c
  WHERE
    c.relkind IN ('r', 'p')
    AND c.oid IN (
      SELECT relation FROM ashcan.layout
      UNION
      SELECT relation FROM ashcan.protection WHERE wanted
      UNION
      -- For planned_layout, which finds only what is noted.
      SELECT child
      FROM ashcan_private.foreign_keys
      WHERE on_delete IN ('n', 'd') AND parent IN (SELECT relation FROM ashcan.protection WHERE wanted)
    );
  PERFORM ashcan_private.note_types(), ashcan_private.note_conversions();
END;
$$;

CREATE OR REPLACE VIEW ashcan_private.layouts AS
  SELECT
    l.id,
    t.relation,
    coalesce(ashcan_private.name_of(t.relation), format('%I.%I', l.schema_name, l.table_name)) AS table_name,
    l.names,
    l.types,
    l.modifiers,
    l.key_names,
    l.link_size,
    l.kind,
    ashcan_private.may_read(l) AS readable
  FROM
    ashcan.layout l,
    LATERAL (SELECT ashcan_private.table_of(l) AS relation) t;

-- The layouts of a table, by a name as the caller would write it. A dropped table is found by the name it had.
CREATE OR REPLACE FUNCTION ashcan_private.layouts_named(name text)
RETURNS integer[]
LANGUAGE sql STABLE
RETURN ARRAY(
  SELECT l.id
  FROM
    ashcan.layout l,
    parse_ident(name) part
  WHERE
    l.kind = 'rows'
    AND CASE
      WHEN ashcan_private.table_of(l) IS NULL THEN part IN (ARRAY[l.table_name], ARRAY[l.schema_name, l.table_name])
      ELSE l.relation = ashcan_private.root(ashcan_private.table_named(name))
    END
);

CREATE OR REPLACE FUNCTION ashcan_private.require_readable(layout_ids integer[])
RETURNS void
LANGUAGE sql
BEGIN ATOMIC
  SELECT
    ashcan_private.fail(
      'forbidden', 'rows_not_readable',
      format('%s may not read every row of %s, so it may not read its trashed rows.', current_user, table_name),
      'Use a role that has SELECT on the table and is not limited by row-level security.'
    )
  FROM ashcan_private.layouts
  WHERE id = ANY (layout_ids) AND NOT readable;
END;
