-- The functions named planned_ spare each delete a look into a catalog. They are declared IMMUTABLE, so Postgres calls them
-- while it plans, and keeps their results in the plan. That is sound because each table has its own plans of a trigger
-- function, and a plan is made again whenever a table that it reads or names, or a function that it calls, is altered.
-- So they may depend on nothing else, and give NULL where the snapshot might hide a change.

-- A trigger's table, from a record that holds a NULL of its row type: ROW(CASE WHEN false THEN OLD END). The type's oid is
-- the second word of the record's binary form. A polymorphic function would need no record, but a connection would keep
-- a copy of it for every table.
CREATE OR REPLACE FUNCTION ashcan_private.planned_table(example record)
RETURNS regclass
LANGUAGE plpgsql IMMUTABLE
AS $$
DECLARE
  row_type oid := ('x' || encode(substr(record_send(example), 5, 4), 'hex'))::bit(32)::bigint;
BEGIN
  RETURN (SELECT typrelid FROM pg_type WHERE oid = row_type);
END;
$$;

-- The table's layout, if its rows are stored as Postgres prints them and no transaction can still undo or replace it.
-- Callers name the table of layouts, so that their plans end if it is truncated.
CREATE OR REPLACE FUNCTION ashcan_private.planned_layout(example record, layouts regclass)
RETURNS integer
LANGUAGE plpgsql IMMUTABLE
AS $$
BEGIN
  RETURN ashcan_private.settled_layout(ashcan_private.planned_table(example));
END;
$$;

-- VOLATILE, so that it sees a change that came while the delete waited for its lock. A row of this transaction has no age.
CREATE OR REPLACE FUNCTION ashcan_private.settled_layout(source regclass)
RETURNS integer
LANGUAGE plpgsql
AS $$
DECLARE
  found_id integer := ashcan_private.known_layout(source, ashcan_private.signature_of(source));
BEGIN
  RETURN (
    SELECT id
    FROM ashcan.layout
    WHERE id = found_id AND omitted IS NULL AND NOT ashcan_private.has_xml(types) AND age(xmin) > 0 AND xmax = 0
  );
END;
$$;

-- A layout has stopped being that of its table. This ALTER changes nothing, but ends the plans of every connection.
CREATE OR REPLACE FUNCTION ashcan_private.forget_planned_layouts()
RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER
SET search_path FROM CURRENT
AS $$
BEGIN
  -- Of two transactions that alter one function at once, the second would fail.
  PERFORM pg_advisory_xact_lock(hashtext('ashcan planned_layout'));
  ALTER FUNCTION ashcan_private.planned_layout(record, regclass) IMMUTABLE;
  RETURN NULL;
END;
$$;

DO $$
BEGIN
  IF NOT EXISTS (SELECT FROM pg_trigger WHERE tgrelid = 'ashcan.layout'::regclass AND tgname = 'forget_planned') THEN
    CREATE TRIGGER forget_planned AFTER UPDATE OF source OR DELETE ON ashcan.layout
    FOR EACH ROW WHEN (OLD.source IS NOT NULL) EXECUTE FUNCTION ashcan_private.forget_planned_layouts();
    ALTER TABLE ashcan.layout ENABLE ALWAYS TRIGGER forget_planned;
  END IF;
END $$;
