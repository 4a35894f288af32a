-- Partitioned tables. Each partition known at protect has the statement triggers itself. One added later inherits only
-- row triggers, so a row trigger captures for it, more slowly, until the next sync.
--
-- Postgres reports a row that is moved to another partition as deleted: to row triggers always, and to statement
-- triggers in a MERGE that also deletes. Row triggers leave markers to sort that out:
--
--   In a new partition, for the row version that an UPDATE may move. The delete that follows at once claims the marker,
--   and the row trigger passes over that version.
--   In a new partition, for the values of each row that the row trigger has dealt with, which a statement trigger skips.
--   In a known partition, for the values of a row that may be moving, until that statement ends. Only an update within a
--   delete can be such a MERGE, so a plain UPDATE leaves none.

-- Around a DELETE or MERGE on a partitioned table. The setting ashcan.deleting has a character for each that is running.
-- A role that changes it can at worst have its own moved rows trashed.
CREATE OR REPLACE FUNCTION ashcan_private.around_delete()
RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER
SET search_path FROM CURRENT
SET enable_seqscan = off
SET plan_cache_mode = force_generic_plan
SET jit = off
AS $$
DECLARE
  running text := coalesce(current_setting('ashcan.deleting', true), '');
  members oid[];
BEGIN
  running := set_config('ashcan.deleting', CASE TG_WHEN WHEN 'BEFORE' THEN running || '.' ELSE left(running, -1) END, true);
  IF TG_WHEN = 'AFTER' THEN
    RETURN NULL;
  END IF;
  -- A foreign key may refer to a single partition, whose own statement triggers do not fire.
  members := ashcan_private.unlocked_tree(TG_RELID);
  PERFORM
  FROM pg_trigger
  WHERE
    tgrelid = ANY (members[2:])
    AND tgname > 'RI_ConstraintTrigger_a'
    AND tgname < 'RI_ConstraintTrigger_b'
    AND tgparentid = 0;
  IF
    FOUND
    OR current_setting('transaction_isolation') <> 'read committed' AND ashcan_private.may_have_unseen_keys(members)
  THEN
    PERFORM ashcan_private.watch_children(members);
  END IF;
  RETURN NULL;
END;
$$;

CREATE OR REPLACE FUNCTION ashcan_private.row_version(relation oid, address tid, made_by xid)
RETURNS bytea
LANGUAGE sql STABLE
RETURN oidsend(relation) || oidsend(pg_relation_filenode(relation)) || tidsend(address) || xidsend(made_by);

-- Before a row version is deleted. A marker that was claimed before belongs to a move that a user's trigger cancelled.
CREATE OR REPLACE FUNCTION ashcan_private.claim_move(version bytea)
RETURNS void
LANGUAGE plpgsql
AS $$
BEGIN
  DELETE FROM ashcan.batch_marker
  WHERE xid = pg_current_xact_id() AND fingerprint = version AND NOT (moving AND command_at = statement_timestamp());
  UPDATE ashcan.batch_marker SET moving = false WHERE xid = pg_current_xact_id() AND fingerprint = version;
END;
$$;

CREATE OR REPLACE FUNCTION ashcan_private.is_captured_by_row(partition oid)
RETURNS boolean
LANGUAGE plpgsql STABLE
AS $$
BEGIN
  -- Under REPEATABLE READ a partition may be too new to be seen, so this looks for the opposite.
  RETURN NOT EXISTS (
    SELECT FROM pg_trigger WHERE tgrelid = partition AND tgname = 'ashcan_capture_row' AND tgenabled = 'D'
  );
END;
$$;

CREATE OR REPLACE FUNCTION ashcan_private.has_markers(source regclass)
RETURNS boolean
LANGUAGE plpgsql
AS $$
BEGIN
  IF pg_partition_root(source) IS NULL THEN
    RETURN false;
  END IF;
  RETURN EXISTS (
    SELECT
    FROM ashcan.batch_marker
    WHERE xid = pg_current_xact_id() AND command_at = statement_timestamp() AND relation = ashcan_private.root(source)
  );
END;
$$;

CREATE OR REPLACE FUNCTION ashcan_private.take_marker(source regclass, wanted bytea)
RETURNS boolean
LANGUAGE plpgsql
AS $$
BEGIN
  DELETE FROM ashcan.batch_marker
  WHERE
    ctid = (
      SELECT ctid
      FROM ashcan.batch_marker
      WHERE
        xid = pg_current_xact_id()
        AND fingerprint = wanted
        AND command_at = statement_timestamp()
        AND relation = ashcan_private.root(source)
      ORDER BY id DESC
      LIMIT 1
    );
  RETURN FOUND;
END;
$$;

-- A marker that others can see has served its command, and is the hash of a deleted row.
CREATE OR REPLACE FUNCTION ashcan_private.drop_markers()
RETURNS void
LANGUAGE sql
BEGIN ATOMIC
  DELETE FROM ashcan.batch_marker WHERE ctid = ANY (ARRAY(SELECT ctid FROM ashcan.batch_marker FOR UPDATE SKIP LOCKED));
END;

-- The columns in the partition keys of these tables.
CREATE OR REPLACE FUNCTION ashcan_private.partition_columns(relations regclass[])
RETURNS text[]
LANGUAGE sql STABLE
RETURN ARRAY(
  SELECT DISTINCT a.attname::text
  FROM
    unnest(relations) t
    JOIN pg_depend d ON d.classid = 'pg_class'::regclass AND d.objid = t AND d.refobjid = t AND d.deptype = 'i'
    JOIN pg_attribute a ON a.attrelid = t AND a.attnum = d.objsubid
  ORDER BY 1
);

-- Whether the condition of a root's trigger covers the partition keys of these tables under it. One that came since the
-- last sync may split on another column.
CREATE OR REPLACE FUNCTION ashcan_private.covers_keys(root regclass, trigger_name name, relations regclass[])
RETURNS boolean
LANGUAGE plpgsql STABLE
AS $$
BEGIN
  RETURN ashcan_private.partition_columns(relations) <@ ARRAY(
    SELECT a.attname::text
    FROM
      pg_trigger t
      JOIN pg_depend d ON d.classid = 'pg_trigger'::regclass AND d.objid = t.oid AND d.refobjid = root
      JOIN pg_attribute a ON a.attrelid = root AND a.attnum = d.refobjsubid
    WHERE t.tgrelid = root AND t.tgname = trigger_name
  );
END;
$$;

-- The condition under which an UPDATE may move a row: a column of a partition key, at any level, has changed.
CREATE OR REPLACE FUNCTION ashcan_private.may_move_sql(root regclass)
RETURNS text
LANGUAGE sql STABLE
RETURN (
  SELECT
    format(
      'pg_catalog.record_image_ne(ROW(%s), ROW(%s))', ashcan_private.list('OLD.%I', names),
      ashcan_private.list('NEW.%I', names)
    )
  FROM ashcan_private.partition_columns(ARRAY(SELECT ashcan_private.tree(root))) names
);
