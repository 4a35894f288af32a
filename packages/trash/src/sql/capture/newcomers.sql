-- A delete may cascade into a table that was added since the last sync. It protects that table before it begins, and
-- where it cannot, the batch is marked incomplete.

-- The functions by which Postgres carries a delete on to a child: CASCADE, SET NULL and SET DEFAULT.
CREATE OR REPLACE FUNCTION ashcan_private.delete_actions()
RETURNS oid[]
LANGUAGE sql IMMUTABLE
RETURN ARRAY['"RI_FKey_cascade_del"'::regproc, '"RI_FKey_setnull_del"', '"RI_FKey_setdefault_del"']::regproc[]::oid[];

-- Our trigger that sees what such an action does in the child.
CREATE OR REPLACE FUNCTION ashcan_private.watcher_of(action oid)
RETURNS name
LANGUAGE sql IMMUTABLE
RETURN CASE WHEN action = '"RI_FKey_cascade_del"'::regproc THEN 'ashcan_capture'::name ELSE 'ashcan_links' END;

-- VOLATILE, so that it sees a foreign key that came while the delete waited for its lock.
CREATE OR REPLACE FUNCTION ashcan_private.is_surely_childless(parent regclass)
RETURNS boolean
LANGUAGE plpgsql
SET enable_seqscan = off
AS $$
BEGIN
  RETURN current_setting('transaction_isolation') = 'read committed'
  AND NOT EXISTS (SELECT FROM pg_trigger WHERE tgrelid = parent AND tgfoid = ANY (ashcan_private.delete_actions()));
END;
$$;

-- The table if its deletes reach no other, or else NULL: see layouts/planned.sql. The result is what ties the plan to the table.
CREATE OR REPLACE FUNCTION ashcan_private.planned_childless(parent regclass)
RETURNS regclass
LANGUAGE plpgsql IMMUTABLE
AS $$
BEGIN
  RETURN CASE WHEN ashcan_private.is_surely_childless(parent) THEN parent END;
END;
$$;

-- A table with all its partitions. Unlike pg_partition_tree it locks none, so a delete waits for no other partition.
CREATE OR REPLACE FUNCTION ashcan_private.unlocked_tree(relation oid)
RETURNS oid[]
LANGUAGE plpgsql STABLE
AS $$
DECLARE
  members oid[] := ARRAY[relation];
  parents oid[] := members;
  children oid[];
BEGIN
  WHILE parents <> '{}' LOOP
    children := ARRAY(SELECT inhrelid FROM pg_inherits WHERE inhparent = ANY (parents));
    members := members || children;
    parents := ARRAY(SELECT partrelid FROM pg_partitioned_table WHERE partrelid = ANY (children));
  END LOOP;
  RETURN members;
END;
$$;

-- Under REPEATABLE READ, a foreign key that came after the snapshot acts, though no query can see it. What gives it away
-- is that the index of pg_trigger returns more entries than there are visible rows. A key that was lately dropped looks
-- the same, which costs only a closer look.
CREATE OR REPLACE FUNCTION ashcan_private.may_have_unseen_keys(parents oid[])
RETURNS boolean
LANGUAGE plpgsql
SET enable_seqscan = off
SET enable_bitmapscan = off
SET plan_cache_mode = force_generic_plan
AS $$
DECLARE
  index constant regclass := 'pg_catalog.pg_trigger_tgrelid_tgname_index';
  returned bigint := pg_stat_get_xact_tuples_returned(index);
  seen bigint;
BEGIN
  SELECT count(*)
  INTO seen
  FROM pg_trigger
  WHERE tgrelid = ANY (parents) AND tgname > 'RI_ConstraintTrigger_a' AND tgname < 'RI_ConstraintTrigger_b';
  RETURN pg_stat_get_xact_tuples_returned(index) - returned > seen;
END;
$$;

-- Whether a trigger exists now, whatever the transaction's snapshot shows.
CREATE OR REPLACE FUNCTION ashcan_private.has_trigger_now(relation regclass, trigger_name text)
RETURNS boolean
LANGUAGE plpgsql
AS $$
BEGIN
  PERFORM pg_get_object_address(
    'trigger', (pg_identify_object_as_address('pg_class'::regclass, relation, 0)).object_names || trigger_name, '{}'
  );
  RETURN true;
EXCEPTION WHEN undefined_object OR insufficient_privilege THEN
  RETURN false;
END;
$$;

-- The tables that an unseen key could belong to: those in which this connection has lately changed rows that we did not
-- keep. A table that is itself newer than the snapshot makes the delete fail with a serialization error instead.
CREATE OR REPLACE FUNCTION ashcan_private.unkept_changes()
RETURNS TABLE (child regclass, touched bigint)
LANGUAGE sql
BEGIN ATOMIC
  SELECT ashcan_private.root(c.oid), sum(change.count)
  FROM
    pg_class c,
    LATERAL (
      VALUES
        ('ashcan_capture', pg_stat_get_xact_tuples_deleted(c.oid)),
        ('ashcan_links', pg_stat_get_xact_tuples_updated(c.oid))
    ) change (watcher, count)
  WHERE
    c.relkind = 'r'
    AND c.relpersistence <> 't'
    AND c.relnamespace::regnamespace::text NOT IN ('pg_catalog', 'ashcan', 'ashcan_private', 'ashcan_raw')
    AND CASE
      WHEN change.count = 0 THEN false
      WHEN ashcan_private.has_trigger_now(ashcan_private.root(c.oid), change.watcher) THEN false
      ELSE change.watcher = 'ashcan_links' OR NOT ashcan_private.is_excluded(ashcan_private.root(c.oid))
    END
  GROUP BY 1;
END;

-- The tables that a delete from these would change without a trigger of ours seeing it.
CREATE OR REPLACE FUNCTION ashcan_private.unwatched_children(parents oid[])
RETURNS TABLE (child regclass, cascades boolean, switched_off boolean)
LANGUAGE sql STABLE
BEGIN ATOMIC
  SELECT DISTINCT ashcan_private.root(action.tgconstrrelid), k.cascades, ours.enabled IS NOT NULL
  FROM
    pg_trigger action,
    LATERAL (SELECT ashcan_private.watcher_of(action.tgfoid) = 'ashcan_capture' AS cascades) k,
    LATERAL (
      SELECT bool_or(t.tgenabled IN ('O', 'A')) AS enabled
      FROM pg_trigger t
      WHERE
        t.tgrelid = action.tgconstrrelid
        AND (t.tgname = ashcan_private.watcher_of(action.tgfoid) OR k.cascades AND t.tgname = 'ashcan_capture_row')
    ) ours
  WHERE
    action.tgrelid = ANY (parents)
    AND action.tgfoid = ANY (ashcan_private.delete_actions())
    AND CASE
      WHEN ours.enabled THEN false
      WHEN k.cascades THEN NOT ashcan_private.is_excluded(ashcan_private.root(action.tgconstrrelid))
      ELSE true
    END;
END;

-- How many rows this connection has lately deleted or updated in each table that a delete from these might change
-- unwatched. Within a transaction the figures only grow.
CREATE OR REPLACE FUNCTION ashcan_private.unwatched_changes(parents oid[])
RETURNS TABLE (child regclass, touched bigint)
LANGUAGE plpgsql
AS $$
DECLARE
  seen regclass[] := ARRAY(SELECT DISTINCT c.child FROM ashcan_private.unwatched_children(parents) c);
BEGIN
  RETURN QUERY SELECT
      relation, sum(pg_stat_get_xact_tuples_deleted(member) + pg_stat_get_xact_tuples_updated(member))::bigint
    FROM
      unnest(seen) relation,
      ashcan_private.tree(relation) member
    GROUP BY relation;
  IF current_setting('transaction_isolation') <> 'read committed' AND ashcan_private.may_have_unseen_keys(parents) THEN
    RETURN QUERY SELECT * FROM ashcan_private.unkept_changes() c WHERE c.child <> ALL (seen);
  END IF;
END;
$$;

-- Before a delete. The setting ashcan.unwatched notes the unwatched_changes so far.
CREATE OR REPLACE FUNCTION ashcan_private.watch_children(parents oid[])
RETURNS void
LANGUAGE plpgsql
AS $$
BEGIN
  IF ashcan_private.is_bypassed() THEN
    RETURN;
  END IF;
  -- Whoever switched a trigger off meant to.
  PERFORM ashcan_private.adopt(child, links_only => NOT cascades)
  FROM ashcan_private.unwatched_children(parents)
  WHERE NOT switched_off;
  PERFORM
    set_config(
      'ashcan.unwatched', (coalesce(jsonb_object_agg(child::oid, touched), '{}') || ashcan_private.unwatched())::text,
      true
    )
  FROM ashcan_private.unwatched_changes(parents);
END;
$$;

CREATE OR REPLACE FUNCTION ashcan_private.unwatched()
RETURNS jsonb
LANGUAGE sql STABLE
RETURN coalesce(nullif(current_setting('ashcan.unwatched', true), ''), '{}')::jsonb;

-- After a delete: names in the running batch the unwatched tables in which rows did change.
CREATE OR REPLACE FUNCTION ashcan_private.note_losses(batch bigint, parent oid)
RETURNS void
LANGUAGE plpgsql
AS $$
DECLARE
  lost text[] := ARRAY(
    SELECT ashcan_private.name_of(child)
    FROM ashcan_private.unwatched_changes(ashcan_private.unlocked_tree(parent))
    WHERE
      NOT current_setting('track_counts')::boolean
      OR touched > coalesce((ashcan_private.unwatched() ->> child::oid::text)::bigint, 0)
  );
  address text;
BEGIN
  IF lost <> '{}' THEN
    PERFORM ashcan_private.unfold(ARRAY[batch]);
    UPDATE ashcan.batch_header
    SET incomplete_tables = ARRAY(SELECT DISTINCT unnest(incomplete_tables || lost) ORDER BY 1)
    WHERE id = batch AND NOT lost <@ coalesce(incomplete_tables, '{}')
    RETURNING set_config('ashcan.batch', ctid::text, true)
    INTO address;
  END IF;
END;
$$;
