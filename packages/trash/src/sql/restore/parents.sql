-- Rows whose own parent stays in the trash. A foreign key would let them go to whoever holds that parent's key now.
--
-- A row's own parent is the first one with its key that was deleted with it or after it. That parent is back if this
-- restore brings it, or if the live row with the key came from such a batch, which its xmin tells.

-- Each batch with the earliest batch that may hold its rows' parents. Where nothing stops a parent from going first,
-- that is the first of its transaction.
CREATE OR REPLACE FUNCTION ashcan_private.parents_from_sql(parent_may_go_first boolean)
RETURNS text
LANGUAGE sql STABLE
RETURN format(
  'SELECT id, %s AS earliest FROM ashcan.batches WHERE id = ANY ($1)',
  CASE WHEN parent_may_go_first THEN 'transaction_id' ELSE 'id' END
);

-- For the references to some parents, or with NULL to all. A row that a foreign key would refuse anyway, since no row
-- has its parent's key, is given only with missing_too.
CREATE OR REPLACE FUNCTION ashcan_private.find_orphans(
  steps ashcan_private.step[],
  batch_ids bigint[],
  entry_ids bigint[],
  options jsonb,
  missing_too boolean,
  parents regclass[] DEFAULT NULL
)
RETURNS SETOF ashcan_private.conflict
LANGUAGE plpgsql
SET plan_cache_mode = force_generic_plan
AS $$
DECLARE
  targets regclass[] := ARRAY(SELECT target FROM unnest(steps));
  reparent boolean := (options -> 'reparent')::boolean IS TRUE;
  r record;
  staying record;
  chosen bigint[];
  since bigint;
  child_sql text;
  staying_sql text;
  returning_sql text;
  refers text;
  in_doubt boolean;
BEGIN
  FOR r IN
    SELECT
      k.*,
      k.declared OR (SELECT condeferrable FROM pg_constraint WHERE oid = k.constraint_id) AS parent_may_go_first,
      missing_too OR k.declared AS wants_missing
    FROM ashcan_private.all_references k
    WHERE k.child = ANY (targets) AND (parents IS NULL OR k.parent = ANY (parents))
  LOOP
    CONTINUE WHEN reparent AND NOT r.wants_missing;
    chosen := coalesce(chosen, ashcan_private.row_entries(batch_ids, entry_ids));
    since := (
      SELECT min(CASE WHEN r.parent_may_go_first THEN transaction_id ELSE id END) FROM ashcan.batches WHERE id = ANY (batch_ids)
    );
    SELECT
      array_agg(id) FILTER (WHERE kind = 'rows') AS entry_ids,
      array_agg(DISTINCT batch_id) FILTER (WHERE kind = 'rows') AS batch_ids,
      array_agg(DISTINCT layout_id) FILTER (WHERE kind = 'rows') AS layout_ids,
      sum(row_count) FILTER (WHERE kind = 'rows') AS row_count,
      array_agg(batch_id) FILTER (WHERE kind = 'tally') AS purged_ids
    INTO staying
    FROM ashcan_private.entries
    WHERE
      layout_id = ANY ((SELECT ashcan_private.row_layouts(r.parent))::integer[])
      AND batch_id >= since
      AND CASE kind
        WHEN 'rows' THEN id NOT IN (SELECT unnest(chosen))
        WHEN 'tally'
          THEN coalesce(outcome, (SELECT state FROM ashcan.batches b WHERE b.id = batch_id)) IN ('purged', 'expired', 'erased')
      END;
    IF staying.purged_ids IS NOT NULL AND NOT reparent THEN
      RETURN QUERY SELECT * FROM ashcan_private.find_doubtful_parents(steps, batch_ids, chosen, r, staying.purged_ids);
    END IF;
    CONTINUE WHEN staying.row_count IS NULL;
    IF EXISTS (SELECT FROM ashcan_private.layouts WHERE id = ANY (staying.layout_ids) AND NOT readable) THEN
      CONTINUE WHEN reparent;
      PERFORM ashcan_private.refuse_unread_parents(r.parent, r.child);
    END IF;
    child_sql := ashcan_private.table_sql(steps, r.child, r.child_columns);
    returning_sql := ashcan_private.table_sql(steps, r.parent, r.parent_columns);
    staying_sql := ashcan_private.table_sql(
      ashcan_private.reading_steps(staying.layout_ids, r.parent, options), r.parent, r.parent_columns, '$3'
    );
    CONTINUE WHEN child_sql IS NULL OR staying_sql IS NULL;
    refers := ashcan_private.refers_sql(r.parent, r.parent_columns, r.child_columns);

    -- Reading only the smaller side mostly settles it.
    in_doubt := true;
    IF staying.row_count > (SELECT sum(row_count) FROM unnest(steps) WHERE target = r.child) THEN
      IF returning_sql IS NOT NULL THEN
        in_doubt := ashcan_private.any_row(
          format(
            'SELECT FROM (%s) c WHERE num_nulls(%s) = 0
             AND NOT EXISTS (SELECT FROM (%s) p WHERE %s AND p."ashcan batch" = c."ashcan batch")',
            child_sql, ashcan_private.list('c.%I', r.child_columns), returning_sql, refers
          ),
          batch_ids, chosen, NULL
        );
      END IF;
    ELSIF NOT r.wants_missing AND (returning_sql IS NULL OR staying.batch_ids[1] >= (SELECT max(b) FROM unnest(batch_ids) b)) THEN
      in_doubt := ashcan_private.any_row(
        format(
          'SELECT FROM (%s) c WHERE EXISTS (SELECT FROM %s p WHERE %s OFFSET 0)', staying_sql, r.parent,
          ashcan_private.refers_sql(r.parent, r.parent_columns, r.parent_columns)
        ),
        staying.batch_ids, NULL, staying.entry_ids
      );
    END IF;
    CONTINUE WHEN NOT in_doubt;

    RETURN QUERY SELECT
        o.batch,
        o.entry,
        o.place,
        CASE WHEN o.taken THEN 'parent_replaced' ELSE 'parent_missing' END,
        r.child,
        r.child_columns,
        format(
          CASE
            WHEN o.taken THEN 'the row of %s that its (%s) referred to is in batch %s, and another row has that key now. '
 'Free the key and restore that batch first, or give the rows to the other one with --reparent (reparent => true)'
            ELSE 'the row of %s that its (%s) refers to is missing. That row is in batch %s; restore that first'
          END,
          r.parent, ashcan_private.list('%I', r.child_columns), o.parent_batch
        ),
        format('Key (%s)=%s.', array_to_string(r.child_columns, ', '), o.key),
        o.parent_batch
      FROM ashcan_private.run_orphans(
        format(
          $query$
          WITH
            suspect AS MATERIALIZED (
              SELECT c.*, b.earliest AS "ashcan earliest", min(p."ashcan batch") AS "ashcan parent"
              FROM (%1$s) c JOIN (%2$s) p ON %4$s JOIN (%5$s) b ON b.id = c."ashcan batch"
              WHERE p."ashcan batch" >= b.earliest
              GROUP BY c."ashcan batch", c."ashcan entry", c."ashcan place", b.earliest, %6$s
            ),
            judged AS (
              SELECT c.*, count(p."ashcan batch") > 0 AS "ashcan taken"
              FROM suspect c LEFT JOIN (%3$s) p ON %4$s
              GROUP BY c."ashcan batch", c."ashcan entry", c."ashcan place", c."ashcan earliest", c."ashcan parent", %6$s
              HAVING bool_or(p."ashcan batch" BETWEEN c."ashcan earliest" AND c."ashcan parent") IS NOT TRUE
            )
          SELECT "ashcan batch", "ashcan entry", "ashcan place", "ashcan parent", concat(ROW(%6$s)),
            "ashcan taken" OR EXISTS (SELECT FROM %7$s p WHERE %4$s OFFSET 0)
          FROM judged c
          WHERE NOT EXISTS (
            SELECT FROM %7$s p
            WHERE %4$s AND EXISTS (
              SELECT FROM ashcan.batch_return b
              WHERE b.row_xmin = p.xmin::text::bigint AND b.relation = %8$s
                AND b.oldest_batch >= c."ashcan earliest" AND b.newest_batch <= c."ashcan parent"
              OFFSET 0)
            OFFSET 0)$query$,
          child_sql, staying_sql, coalesce(returning_sql, staying_sql || ' LIMIT 0'), refers,
          ashcan_private.parents_from_sql(r.parent_may_go_first), ashcan_private.list('c.%I', r.child_columns), r.parent,
          r.parent::oid
        ),
        batch_ids || staying.batch_ids, chosen, staying.entry_ids
      ) o
      WHERE CASE WHEN o.taken THEN NOT reparent ELSE r.wants_missing END;
  END LOOP;
END;
$$;

-- These two run a query over trashed rows. The planner cannot know how many an entry gives, so it is told to hash them.
CREATE OR REPLACE FUNCTION ashcan_private.any_row(query text, batch_ids bigint[], chosen bigint[], staying bigint[])
RETURNS boolean
LANGUAGE plpgsql
SET enable_nestloop = off
SET enable_mergejoin = off
AS $$
DECLARE
  result boolean;
BEGIN
  EXECUTE format('SELECT EXISTS (%s)', query)
  INTO result
  USING batch_ids, chosen, staying;
  RETURN result;
END;
$$;

CREATE OR REPLACE FUNCTION ashcan_private.run_orphans(query text, batch_ids bigint[], chosen bigint[], staying bigint[])
RETURNS TABLE (batch bigint, entry bigint, place integer, parent_batch bigint, key text, taken boolean)
LANGUAGE plpgsql
SET enable_nestloop = off
SET enable_mergejoin = off
AS $$
BEGIN
  RETURN QUERY EXECUTE query USING batch_ids, chosen, staying;
END;
$$;
