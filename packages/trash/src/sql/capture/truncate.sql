-- TRUNCATE is refused, allowed or captured. Postgres fires this trigger on every table and partition that it empties.

-- A table's own choice, unless a table that it refers to is captured in the same TRUNCATE, which holds that one's lock.
CREATE OR REPLACE FUNCTION ashcan_private.truncate_choice(root regclass)
RETURNS text
LANGUAGE plpgsql
AS $$
DECLARE
  own text := coalesce((SELECT on_truncate FROM ashcan.tables WHERE relation = root), ashcan_private.default_truncate());
BEGIN
  IF own = 'capture' OR EXISTS (
    WITH RECURSIVE ancestor(relation) AS (
      SELECT root
      UNION
      SELECT k.parent
      FROM
        ancestor a
        JOIN ashcan_private.foreign_keys k ON k.child = a.relation
    )
    SELECT
    FROM
      ancestor
      JOIN ashcan.tables t USING (relation)
    WHERE t.protected AND t.on_truncate = 'capture' AND ashcan_private.holds_lock(relation, 'AccessExclusiveLock')
  ) THEN
    RETURN 'capture';
  END IF;
  RETURN own;
END;
$$;

CREATE OR REPLACE FUNCTION ashcan_private.sees_truncate(relation regclass)
RETURNS boolean
LANGUAGE sql STABLE
RETURN EXISTS (
  SELECT FROM pg_trigger WHERE tgrelid = relation AND tgname = 'ashcan_truncate' AND tgenabled IN ('O', 'A')
);

CREATE OR REPLACE FUNCTION ashcan_private.has_rows(relation regclass)
RETURNS boolean
LANGUAGE plpgsql
AS $$
DECLARE
  found_one boolean;
BEGIN
  EXECUTE format('SELECT EXISTS (SELECT FROM %s)', relation)
  INTO found_one;
  RETURN found_one;
END;
$$;

-- Adds a table's rows to the running batch, with those of new partitions under it, which have no trigger of their own.
CREATE OR REPLACE FUNCTION ashcan_private.capture_truncate(emptied regclass)
RETURNS void
LANGUAGE plpgsql
SET DateStyle = 'ISO, YMD'
SET IntervalStyle = 'postgres'
SET TimeZone = 'UTC'
SET extra_float_digits = 3
SET bytea_output = 'hex'
SET lc_monetary = 'C'
SET row_security = off
SET jit = off
AS $$
DECLARE
  leaf regclass;
  shape ashcan.layout;
BEGIN
  IF current_setting('transaction_isolation') <> 'read committed' THEN
    PERFORM ashcan_private.fail(
      'conflict', 'truncate_refused',
      format('TRUNCATE of %s is refused: it would also take rows that this transaction cannot see.', emptied),
      'Use a READ COMMITTED transaction, or DELETE.'
    );
  END IF;
  -- Postgres empties a table only together with all that refer to it.
  PERFORM ashcan_private.fail(
    'conflict', 'truncate_refused',
    format('TRUNCATE of %s is refused: it also empties %s, whose rows would not reach the trash.', emptied, child),
    format('Protect that table, or leave it out on purpose: ashcan protect %s --exclude %s', parent, child)
  )
  FROM ashcan_private.foreign_keys
  WHERE
    CASE
      WHEN parent <> emptied OR ashcan_private.sees_truncate(child) OR ashcan_private.is_excluded(child) THEN false
      WHEN has_table_privilege(child, 'SELECT') AND NOT row_security_active(child) THEN ashcan_private.has_rows(child)
      ELSE true
    END;

  FOR leaf IN
    SELECT member
    FROM
      ashcan_private.tree(emptied) member
      JOIN pg_class c ON c.oid = member AND c.relkind = 'r'
    WHERE
      member = emptied
      OR emptied = (
        SELECT a.relid
        FROM pg_partition_ancestors(member) WITH ORDINALITY a (relid, height)
        WHERE ashcan_private.sees_truncate(a.relid)
        ORDER BY a.height
        LIMIT 1
      )
  LOOP
    CONTINUE WHEN NOT ashcan_private.has_rows(leaf);
    shape := ashcan_private.current_layout(leaf);
    EXECUTE ashcan_private.add_sql(
      'rows', shape.id,
      (
        -- Reading a virtual column would run its expression.
        SELECT
          string_agg(
            CASE
              WHEN place = ANY (shape.omitted) OR attgenerated = 'v' THEN 'NULL'
              ELSE concat(quote_ident(attname), ashcan_private.xml_cast(atttypid))
            END,
            ', '
            ORDER BY place
          )
        FROM (
          SELECT attname, atttypid, attgenerated, row_number() OVER (ORDER BY attnum) AS place
          FROM pg_attribute
          WHERE attrelid = leaf AND attnum > 0 AND NOT attisdropped
        ) field
      ),
      'ONLY ' || leaf
    )
    USING ashcan_private.open_batch();
  END LOOP;
END;
$$;

CREATE OR REPLACE FUNCTION ashcan_private.refuse_truncate()
RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER
SET search_path FROM CURRENT
AS $$
BEGIN
  -- A replication worker runs no query, and refusing it would halt the subscription.
  IF current_query() IS NULL AND current_setting('session_replication_role') = 'replica' OR ashcan_private.is_bypassed() THEN
    RETURN NULL;
  END IF;
  CASE ashcan_private.truncate_choice(ashcan_private.root(TG_RELID))
    WHEN 'allow' THEN
      NULL;
    WHEN 'capture' THEN
      PERFORM ashcan_private.capture_truncate(TG_RELID);
    ELSE
      -- Not through ashcan_private.fail: applications see this one, and should not get our call stack with it.
      RAISE SQLSTATE 'AC409'
        USING
          SCHEMA = 'ashcan',
          CONSTRAINT = 'truncate_refused',
          MESSAGE = format(
            'TRUNCATE of %s is refused: the table is protected, and its rows would not reach the trash.',
            TG_RELID::regclass
          ),
          HINT = format(
            'Use DELETE FROM %s, which keeps the rows. To have TRUNCATE keep them too: '
            'SELECT ashcan.configure(%L, on_truncate => ''capture'');',
            TG_RELID::regclass,
            ashcan_private.root(TG_RELID)
          );
  END CASE;
  RETURN NULL;
END;
$$;
