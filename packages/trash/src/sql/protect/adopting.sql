-- Protecting a table in passing, for a delete or a migration that must neither fail nor wait long because of it.

-- Does nothing where the current role cannot protect the table, or cannot lock it at once.
CREATE OR REPLACE FUNCTION ashcan_private.adopt(relation regclass, links_only boolean DEFAULT false)
RETURNS void
LANGUAGE plpgsql
SET lock_timeout = '50ms'
AS $$
DECLARE
  patience text := coalesce(current_setting('ashcan.lock_patience', true), '');
BEGIN
  IF NOT ashcan_private.owns(relation) OR NOT links_only AND ashcan_private.obstacle(relation) IS NOT NULL THEN
    RETURN;
  END IF;
  PERFORM set_config('ashcan.lock_patience', '0', true);
  IF links_only THEN
    PERFORM ashcan_private.apply_triggers(ARRAY[relation]);
  ELSE
    PERFORM ashcan_private.protect_tables(
      ARRAY[relation], ARRAY(SELECT t.relation FROM ashcan.tables t WHERE NOT t.protected), lenient => true
    );
  END IF;
  PERFORM set_config('ashcan.lock_patience', patience, true);
EXCEPTION WHEN OTHERS THEN
  RAISE LOG 'Ashcan could not protect %: %', relation, SQLERRM;
END;
$$;

-- A new partitioned table may yet be attached to a protected one, which its own row triggers would then refuse.
CREATE OR REPLACE FUNCTION ashcan_private.is_adoptable(stray regclass, cause text)
RETURNS boolean
LANGUAGE sql STABLE
RETURN cause IN ('replaced', 'parent') OR (SELECT relkind = 'r' FROM pg_class WHERE oid = stray);

-- For expiry, which runs daily: does for a forgotten sync what no delete can. A new partition inherits only row triggers,
-- none of which sees a TRUNCATE, and a copy that has taken a table's name has no trigger at all.
CREATE OR REPLACE FUNCTION ashcan_private.adopt_newcomers()
RETURNS void
LANGUAGE sql
BEGIN ATOMIC
  SELECT ashcan_private.adopt(relation) FROM ashcan_private.strays WHERE ashcan_private.is_adoptable(relation, cause);
  SELECT ashcan_private.adopt(root, links_only => every(name = 'ashcan_links'))
  FROM ashcan_private.trigger_changes()
  WHERE name IN ('ashcan_truncate', 'ashcan_links') AND fault = 'missing'
  GROUP BY root
  HAVING every(relation <> root OR name = 'ashcan_links');
  SELECT ashcan_private.merge_partitions();
END;

-- After DDL: notes changed types and converted columns, and protects the newcomers among the tables. It undoes no one's
-- DISABLE TRIGGER for its own sake.
CREATE OR REPLACE FUNCTION ashcan_private.follow_ddl()
RETURNS event_trigger
LANGUAGE plpgsql SECURITY DEFINER
SET search_path FROM CURRENT
SET jit = off
AS $$
DECLARE
  touched record;
  missing text[];
BEGIN
  IF current_setting('ashcan.adopting', true) = 'on' THEN
    RETURN;
  END IF;
  IF TG_TAG IN ('ALTER TYPE', 'ALTER TABLE') THEN
    PERFORM ashcan_private.note_types();
  END IF;
  FOR touched IN
    SELECT DISTINCT c.oid::regclass AS root, c.relkind
    FROM
      pg_event_trigger_ddl_commands() command
      JOIN pg_class c ON command.classid = c.tableoid AND c.oid = ashcan_private.root(command.objid)
    WHERE
      c.relkind IN ('r', 'p')
      AND c.relpersistence <> 't'
      AND NOT command.in_extension
      AND command.schema_name NOT IN ('ashcan', 'ashcan_private', 'ashcan_raw')
  LOOP
    IF TG_TAG = 'ALTER TABLE' THEN
      PERFORM ashcan_private.note_conversions(touched.root);
    END IF;
    missing := ARRAY(SELECT name FROM ashcan_private.trigger_changes(ARRAY[touched.root]) WHERE fault = 'missing');
    IF
      missing && '{ashcan_capture,ashcan_moved}'
      OR EXISTS (
        SELECT
        FROM ashcan_private.successions s
        WHERE successor = touched.root AND successor IN (TABLE ashcan_private.protected_roots)
      )
      OR EXISTS (
        SELECT FROM ashcan_private.strays WHERE relation = touched.root AND ashcan_private.is_adoptable(relation, cause)
      )
    THEN
      PERFORM ashcan_private.adopt(touched.root);
    ELSIF 'ashcan_links' = ANY (missing) THEN
      PERFORM ashcan_private.adopt(touched.root, links_only => true);
    END IF;
    IF touched.relkind = 'p' THEN
      PERFORM ashcan_private.merge_partitions();
    END IF;
  END LOOP;
EXCEPTION WHEN OTHERS THEN
  RAISE LOG 'Ashcan could not follow a change to a table: %', SQLERRM;
END;
$$;

-- Only the trash's owner makes it, never a superuser on its behalf: the owner could then put any code in its function,
-- for that superuser's DDL to run.
DO $$
BEGIN
  IF NOT EXISTS (SELECT FROM pg_event_trigger WHERE evtname = 'ashcan_follow_ddl') THEN
    CREATE EVENT TRIGGER ashcan_follow_ddl ON ddl_command_end
    WHEN TAG IN ('CREATE TABLE', 'CREATE TABLE AS', 'SELECT INTO', 'ALTER TABLE', 'ALTER TYPE', 'CREATE SCHEMA')
    EXECUTE FUNCTION ashcan_private.follow_ddl();
  END IF;
EXCEPTION WHEN insufficient_privilege THEN
  NULL;
END $$;
