-- Rows whose own parent may have been purged or erased, or may have expired. The trash keeps no key of such a parent,
-- only that some rows of its table went. A live row that was last written before that delete cannot be a stranger. One
-- that was written later may be, or may only have been updated, and Postgres does not tell which.

-- For each of these batches, the first of the purged ones that may have held its rows' parents, and the age in
-- transactions of the oldest.
CREATE OR REPLACE FUNCTION ashcan_private.purges_after(batch_ids bigint[], purged_ids bigint[], parent_may_go_first boolean)
RETURNS TABLE (batch bigint, earliest bigint, purged_batch bigint, purged_age integer)
LANGUAGE sql SECURITY DEFINER
SET search_path FROM CURRENT
BEGIN ATOMIC
  SELECT batch, place, purged_batch, purged_age
  FROM (
    SELECT batch, place, min(purged) OVER later AS purged_batch, max(age) OVER later AS purged_age
    FROM (
      SELECT id, CASE WHEN parent_may_go_first THEN transaction_id ELSE id END, NULL, NULL
      FROM ashcan.batches
      WHERE id = ANY (batch_ids)
      UNION ALL
      SELECT NULL, id, id, ashcan_private.age_of(xid)
      FROM ashcan.batch_header
      WHERE id = ANY (purged_ids)
    ) b (batch, place, purged, age)
    WINDOW later AS (ORDER BY place DESC)
  ) b
  WHERE batch IS NOT NULL AND purged_batch IS NOT NULL;
END;

-- Nobody comes upon a used uuid by chance, and a sequence gives no number twice. That is, unless it was restarted within
-- so many transactions, which gives it a new file.
CREATE OR REPLACE FUNCTION ashcan_private.has_fresh_keys(relation regclass, columns text[], transactions integer)
RETURNS boolean
LANGUAGE plpgsql STABLE
AS $$
BEGIN
  RETURN EXISTS (
    SELECT FROM pg_attribute WHERE attrelid = relation AND attname = ANY (columns) AND atttypid = 'uuid'::regtype
    UNION ALL
    SELECT
    FROM
      ashcan_private.sequences_of(relation) s
      JOIN pg_class c ON c.oid = s.sequence
    WHERE s.name = ANY (columns) AND (c.relfilenode = c.oid OR age(c.xmin) NOT BETWEEN 0 AND transactions)
  );
END;
$$;

-- The rows that would go, along one reference, to a live row that is newer than the delete of purged parents.
CREATE OR REPLACE FUNCTION ashcan_private.find_doubtful_parents(
  steps ashcan_private.step[],
  batch_ids bigint[],
  entry_ids bigint[],
  r record,
  purged_ids bigint[]
)
RETURNS SETOF ashcan_private.conflict
LANGUAGE plpgsql
SET enable_nestloop = off
SET enable_mergejoin = off
AS $$
DECLARE
  child_sql text := ashcan_private.table_sql(steps, r.child, r.child_columns);
BEGIN
  IF child_sql IS NULL OR ashcan_private.has_fresh_keys(
    r.parent, r.parent_columns,
    (SELECT coalesce(max(purged_age), 0) FROM ashcan_private.purges_after(batch_ids, purged_ids, r.parent_may_go_first))
  ) THEN
    RETURN;
  END IF;
  IF NOT has_table_privilege(r.parent, 'SELECT') OR row_security_active(r.parent) THEN
    PERFORM ashcan_private.refuse_unread_parents(r.parent, r.child);
  END IF;
  RETURN QUERY EXECUTE
    format(
      $query$
      SELECT "ashcan batch", "ashcan entry", "ashcan place", 'parent_replaced', $5, $6, format($7, b.purged_batch),
        format('Key (%%s)=%%s.', array_to_string($6, ', '), ROW(%s)), NULL::bigint
      FROM (%s) c JOIN ashcan_private.purges_after($1, $3, $4) b ON b.batch = c."ashcan batch"
      WHERE EXISTS (
        SELECT FROM %s p
        WHERE %s AND age(p.xmin) <= b.purged_age AND NOT EXISTS (
          SELECT FROM ashcan.batch_return back
          WHERE back.row_xmin = p.xmin::text::bigint AND back.relation = %s
            AND back.oldest_batch >= b.earliest AND back.newest_batch <= b.purged_batch
          OFFSET 0)
        OFFSET 0)$query$,
      ashcan_private.list('c.%I', r.child_columns), child_sql, r.parent,
      ashcan_private.refers_sql(r.parent, r.parent_columns, r.child_columns), r.parent::oid
    )
    USING batch_ids, entry_ids, purged_ids, r.parent_may_go_first, r.child, r.child_columns,
      replace(
        format('the row of %s that its (%s) refers to', r.parent, ashcan_private.list('%I', r.child_columns)), '%', '%%'
      ) || ' was written after the delete, and may have taken the key of one that was erased, purged or expired from '
      'batch %s. If it is the right one, go on with --reparent (reparent => true)';
END;
$$;

CREATE OR REPLACE FUNCTION ashcan_private.refuse_unread_parents(parent regclass, child regclass)
RETURNS void
LANGUAGE sql
RETURN ashcan_private.fail(
  'forbidden', 'parent_not_readable',
  format(
    'Rows of %s were deleted since, and %s may not read that table to see whether the rows of %s would go back to their '
    'own parents.',
    parent, current_user, child
  ),
  'Nothing was restored. Use a role that may read that table, or go on unchecked with --reparent (reparent => true).'
);
