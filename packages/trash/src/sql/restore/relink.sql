-- Putting back the links that ON DELETE SET NULL cut.

-- Updates the rows whose link is still as the delete left it, and whose parent is there. Of two cuts, the later wins.
CREATE OR REPLACE FUNCTION ashcan_private.relink_sql(plan ashcan_private.link_plan, left_out ashcan_private.row_address[])
RETURNS text
LANGUAGE plpgsql
AS $$
DECLARE
  identity text := format('pg_catalog.concat(ROW(%s))', ashcan_private.list('l.i%2$s', plan.identity));
  links text := format(
    '(SELECT l.*, pg_catalog.row_number() OVER (PARTITION BY %s ORDER BY batch_id DESC, entry_id DESC) AS turn
      FROM (%s) l %s) l',
    identity, plan.query,
    CASE
      WHEN left_out <> '{}' THEN format(
        'WHERE NOT EXISTS (SELECT FROM pg_catalog.unnest(%L::ashcan_private.row_address[]) o
                           WHERE o.entry = l.entry_id AND o.place = l.place)',
        left_out
      )
    END
  );
  condition text;
BEGIN
  IF plan.keyed THEN
    condition := 'l.turn = 1 AND ' || ashcan_private.equal_sql(
      plan.child, plan.identity, 't', ashcan_private.numbered('l.i', plan.identity)
    );
  ELSE
    -- Rows that are alike in every column are interchangeable, so they are paired with their links by counting.
    links := links || format(
      ', (SELECT *, pg_catalog.row_number() OVER (PARTITION BY whole) AS turn
          FROM (SELECT tableoid AS relation, ctid AS address, pg_catalog.concat(ROW(%s)) AS whole FROM %s t) w) live',
      ashcan_private.list('t.%I', plan.identity), plan.child
    );
    condition := format(
      'live.whole = %s AND live.turn = l.turn AND t.tableoid = live.relation AND t.ctid = live.address', identity
    );
  END IF;
  RETURN format(
    'UPDATE %s t SET %s FROM %s WHERE %s AND pg_catalog.record_image_eq(ROW(%s), ROW(%s))', plan.child,
    ashcan_private.list('%I = l.o%s', plan.key), links, condition, ashcan_private.list('t.%I', plan.key),
    ashcan_private.list('l.n%2$s', plan.key)
  ) || coalesce(
    ' AND EXISTS (SELECT FROM ' || plan.parent || ' p WHERE ' || ashcan_private.equal_sql(
      plan.parent, plan.parent_key, 'p', ashcan_private.numbered('l.o', plan.key)
    ) || ')',
    ''
  );
END;
$$;

CREATE OR REPLACE FUNCTION ashcan_private.count_links(layout integer, batch_ids bigint[], entry_ids bigint[])
RETURNS bigint
LANGUAGE sql STABLE
RETURN (
  SELECT sum(row_count)
  FROM ashcan_private.entries
  WHERE layout_id = layout AND batch_id = ANY (batch_ids) AND (entry_ids IS NULL OR id = ANY (entry_ids))
);

-- Whether a layout's table still has the columns of its foreign key.
CREATE OR REPLACE FUNCTION ashcan_private.has_link_columns(l ashcan.layout)
RETURNS boolean
LANGUAGE sql STABLE
RETURN array_position((ashcan_private.numbers_now(l))[cardinality(l.names) - l.link_size + 1:], NULL) IS NULL;

-- A plan for each part of a plan's links, by how many of these columns are NULL in their rows.
CREATE OR REPLACE FUNCTION ashcan_private.split_by_nulls(
  plan ashcan_private.link_plan,
  columns text[],
  batch_ids bigint[],
  entry_ids bigint[]
)
RETURNS TABLE (nulls integer, part ashcan_private.link_plan)
LANGUAGE plpgsql
AS $$
DECLARE
  counted text := (
    SELECT format('pg_catalog.num_nulls(%s)', string_agg('i' || place, ', '))
    FROM unnest(plan.identity) WITH ORDINALITY c (name, place)
    WHERE name = ANY (columns)
  );
BEGIN
  IF plan.child IS NULL THEN
    RETURN;
  END IF;
  part := plan;
  FOR nulls IN EXECUTE format('SELECT DISTINCT %s FROM (%s) l', counted, plan.query) USING batch_ids, entry_ids LOOP
    part.query := format('SELECT * FROM (%s) l WHERE %s = %s', plan.query, counted, nulls);
    RETURN NEXT;
  END LOOP;
END;
$$;

-- Puts back the links of the tables that have no key, and gives their number for each of the layouts. Such a link has the
-- whole row as its cut left it, so a row's cuts must be undone from the last to the first. That order differs from row to
-- row, and the later cut is the one that left more of these links NULL.
CREATE OR REPLACE FUNCTION ashcan_private.relink_without_keys(
  link_ids integer[],
  batch_ids bigint[],
  entry_ids bigint[],
  options jsonb,
  path text
)
RETURNS bigint[]
LANGUAGE plpgsql
AS $$
DECLARE
  restored bigint[] := array_fill(0, ARRAY[cardinality(link_ids)]);
  pass record;
BEGIN
  FOR pass IN
    WITH
      keyless AS MATERIALIZED (
        SELECT array_position(link_ids, id) AS place, ashcan_private.plan_links(l, options) AS plan
        FROM ashcan.layout l
        WHERE id = ANY (link_ids) AND ashcan_private.link_row_key(l) IS NULL
      )
    SELECT k.place, part AS plan
    FROM
      keyless k,
      ashcan_private.split_by_nulls(
        k.plan, ARRAY(SELECT unnest((o.plan).key) FROM keyless o WHERE (o.plan).child = (k.plan).child), batch_ids, entry_ids
      ) s (nulls, part)
    ORDER BY nulls DESC, k.place DESC
  LOOP
    restored[pass.place] := restored[pass.place]
    + ashcan_private.run(ashcan_private.relink_sql(pass.plan, '{}'), path, batch_ids, entry_ids);
  END LOOP;
  RETURN restored;
END;
$$;

-- Puts back the links of one layout, in trashed rows and in live ones. For a table with no key, it only reports on what
-- relink_without_keys did. A link that someone has changed is simply left.
-- One whose row is out of reach would be lost with its batch, which is a problem unless options.skip_conflicts.
CREATE OR REPLACE FUNCTION ashcan_private.relink(
  l ashcan.layout,
  batch_ids bigint[],
  entry_ids bigint[],
  options jsonb,
  path text,
  restored_without_key bigint,
  OUT restored bigint,
  OUT notes jsonb,
  OUT problems jsonb
)
LANGUAGE plpgsql
AS $$
DECLARE
  plan ashcan_private.link_plan := ashcan_private.plan_links(l, options);
  name text := coalesce(ashcan_private.table_of(l)::text, format('%I.%I', l.schema_name, l.table_name));
  trashed record;
  live bigint;
  lost bigint;
  reason text;
  remedy text;
BEGIN
  restored := 0;
  notes := '[]';
  problems := '[]';
  IF plan.keyed THEN
    trashed := ashcan_private.relink_trashed(
      l.id, batch_ids, entry_ids,
      ARRAY(SELECT place FROM ashcan_private.link_conversions(ARRAY[l.id], options) WHERE way = 'using'), options ->> 'actor'
    );
    live := ashcan_private.run(ashcan_private.relink_sql(plan, trashed.links), path, batch_ids, entry_ids);
    restored := trashed.restored + live;
    IF trashed.held > 0 THEN
      lost := trashed.held;
      reason := format('their rows are in batch %s, which is under a legal hold', trashed.held_batch);
    ELSIF trashed.retyped_batch IS NOT NULL THEN
      lost := ashcan_private.count_links(l.id, batch_ids, entry_ids) - cardinality(trashed.links) - live;
      reason := format('their rows may be in batch %s, in which a key has another type', trashed.retyped_batch);
    END IF;
    remedy := 'Restore that batch first';
    IF trashed.restored > 0 THEN
      notes := notes || ashcan_private.remark(
        'links_in_trash', name, plan.key[1],
        format('Cut links whose rows are in the trash themselves, and which come back with those: %s.', trashed.restored)
      );
    END IF;
  ELSIF plan.child IS NOT NULL THEN
    restored := restored_without_key;
    lost := ashcan_private.count_links(l.id, batch_ids, entry_ids) - restored;
    reason := 'the table has no key, and their rows have been changed or deleted since';
    remedy := 'Undo that first, which may be to restore a later batch';
  ELSIF ashcan_private.has_link_columns(l) THEN
    lost := ashcan_private.count_links(l.id, batch_ids, entry_ids);
    reason := 'a column of the primary key by which their rows are found has been dropped';
    remedy := 'Leave the batch in the trash';
  ELSE
    notes := notes || ashcan_private.remark(
      'links_lost', name, NULL, 'Its cut links are not put back, because the table or their column has been dropped.'
    );
  END IF;

  IF lost > 0 AND (options -> 'skip_conflicts')::boolean THEN
    notes := notes || ashcan_private.remark(
      'links_lost', name, plan.key[1], format('Cut links that are given up, because %s: %s.', reason, lost)
    );
  ELSIF lost > 0 THEN
    problems := problems || ashcan_private.remark(
      'links_lost', name, plan.key[1],
      format(
        'Of the links that the delete cut in %s, %s cannot be put back, because %s. %s, or give those links up with '
        '--skip-conflicts (skip_conflicts => true).',
        name, lost, reason, remedy
      )
    );
  END IF;
END;
$$;
