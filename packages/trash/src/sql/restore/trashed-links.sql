-- A row that lost a link may be in the trash itself when its parent is restored. The link leaves the trash with the
-- parent, so it is put into the trashed row and comes back with that. A live row that has taken the key does not get it.
--
-- This runs with the owner's rights. So it compares fields as text, which runs no code of a user's.

-- The fields by which a link is matched to a trashed row: the row's key, and then the link as the delete left it.
CREATE OR REPLACE FUNCTION ashcan_private.matched_fields(l ashcan.layout)
RETURNS integer[]
LANGUAGE sql STABLE
RETURN ashcan_private.link_row_key(l) || ARRAY(
  SELECT generate_series(cardinality(l.names) - 2 * l.link_size + 1, cardinality(l.names) - l.link_size)
);

-- The places of those fields in the rows of the layout r. NULL if the same text may mean something else there, since a
-- type has changed in between by more than a widening, or is among the fields that the restore converts by an expression.
CREATE OR REPLACE FUNCTION ashcan_private.matched_places(l ashcan.layout, r ashcan.layout, converted integer[])
RETURNS integer[]
LANGUAGE sql STABLE
RETURN (
  SELECT array_agg(own ORDER BY turn)
  FROM
    unnest(ashcan_private.matched_fields(l)) WITH ORDINALITY c (field, turn),
    array_position(ashcan_private.numbers_now(r), (ashcan_private.numbers_now(l))[field]) own
  HAVING
    every(
      CASE
        WHEN field = ANY (converted) THEN
          (l.types[field], l.modifiers[field]) IS NOT DISTINCT FROM (r.types[own], r.modifiers[own])
        ELSE ashcan_private.is_widening(l.types[field], l.modifiers[field], r.types[own], r.modifiers[own])
      END
    )
);

-- The links of one layout among the restored entries whose rows stay in these later batches. A link belongs to the first
-- row with its key that was deleted with its parent or later. It applies if that row was deleted with the link still
-- cut, and of two such links the later one does.
CREATE OR REPLACE FUNCTION ashcan_private.links_of_trashed_rows(
  l ashcan.layout,
  batch_ids bigint[],
  entry_ids bigint[],
  later_batches bigint[],
  converted integer[]
)
RETURNS TABLE (
  link ashcan_private.row_address,
  batch bigint,
  entry bigint,
  place integer,
  link_fields integer[],
  was text[],
  applies boolean
)
LANGUAGE plpgsql
SET enable_nestloop = off
AS $$
DECLARE
  size integer := cardinality(l.names) - 2 * l.link_size;
  key integer[] := ashcan_private.link_row_key(l);
  trashed_sql text;
BEGIN
  SELECT
    string_agg(
      format(
        'SELECT batch_id, entry_id, place::integer, ARRAY[%s] AS texts, %L::integer[] AS link_fields FROM %s',
        ashcan_private.list('f[%s]', places::text[]), places[cardinality(key) + 1:],
        ashcan_private.read_fields_sql(id, places, '$3')
      ),
      ' UNION ALL '
    )
  INTO trashed_sql
  FROM
    ashcan.layout r,
    ashcan_private.matched_places(l, r, converted) places
  WHERE r.id = ANY (ashcan_private.row_layouts(ashcan_private.table_of(l))) AND places IS NOT NULL;
  IF trashed_sql IS NULL OR key IS NULL THEN
    RETURN;
  END IF;
  RETURN QUERY EXECUTE
    format(
      $query$
      SELECT link, batch_id, entry_id, place, link_fields, was,
        still_cut AND row_number() OVER (PARTITION BY entry_id, place ORDER BY still_cut DESC, link DESC) = 1
      FROM (
        SELECT DISTINCT ON (l.entry_id, l.place)
          ROW(l.batch_id, l.entry_id, l.place)::ashcan_private.row_address AS link, r.*, l.was, r.texts = l.texts AS still_cut
        FROM
          (SELECT batch_id, entry_id, place, ARRAY[%1$s] AS texts, f[%2$s:] AS was FROM %3$s) l
          JOIN (%4$s) r ON r.texts[:%5$s] = l.texts[:%5$s] AND r.batch_id >= l.batch_id
        ORDER BY l.entry_id, l.place, r.batch_id
      ) r
      WHERE entry_id NOT IN (SELECT unnest($2))$query$,
      ashcan_private.list('f[%s]', ashcan_private.matched_fields(l)::text[]), size + l.link_size + 1,
      ashcan_private.read_sql(l.id), trashed_sql, cardinality(key)
    )
    USING ARRAY(SELECT unnest(batch_ids) UNION SELECT unnest(later_batches)), entry_ids, NULL::bigint[];
END;
$$;

-- Puts those links into their rows. It gives all the links that belong to trashed rows, the number that it put back,
-- and the number that it could not because their row's batch is under a hold, with one such batch. The retyped batch
-- is a later one with rows that no link can be matched to.
CREATE OR REPLACE FUNCTION ashcan_private.relink_trashed(
  layout integer,
  batch_ids bigint[],
  entry_ids bigint[],
  converted integer[],
  actor text,
  OUT links ashcan_private.row_address[],
  OUT restored bigint,
  OUT held bigint,
  OUT held_batch bigint,
  OUT retyped_batch bigint
)
LANGUAGE plpgsql SECURITY DEFINER
SET search_path FROM CURRENT
SET enable_seqscan = off
SET jit = off
AS $$
DECLARE
  l ashcan.layout := (SELECT own FROM ashcan.layout own WHERE id = layout AND kind = 'links');
  row_layouts integer[] := ashcan_private.row_layouts(ashcan_private.table_of(l));
  since bigint := (SELECT min(batch_id) FROM ashcan_private.entries WHERE batch_id = ANY (batch_ids) AND layout_id = layout);
  later_batches bigint[];
  changed bigint[];
  part record;
BEGIN
  links := '{}';
  restored := 0;
  held := 0;
  entry_ids := coalesce(entry_ids, ARRAY(SELECT id FROM ashcan_private.entries WHERE batch_id = ANY (batch_ids)));
  later_batches := ARRAY(
    SELECT DISTINCT batch_id
    FROM ashcan_private.entries
    WHERE layout_id = ANY (row_layouts) AND batch_id >= since AND kind = 'rows' AND id NOT IN (SELECT unnest(entry_ids))
  );
  IF later_batches = '{}' OR NOT ashcan_private.session_may_read(ashcan_private.table_of(l), l.table_owner) THEN
    RETURN;
  END IF;
  SELECT min(batch_id)
  INTO retyped_batch
  FROM ashcan_private.entries
  WHERE
    layout_id = ANY (
      ARRAY(
        SELECT id FROM ashcan.layout r WHERE id = ANY (row_layouts) AND ashcan_private.matched_places(l, r, converted) IS NULL
      )
    )
    AND batch_id = ANY (later_batches)
    AND kind = 'rows'
    AND id NOT IN (SELECT unnest(entry_ids));
  later_batches := ARRAY(
    SELECT DISTINCT batch FROM ashcan_private.links_of_trashed_rows(l, batch_ids, entry_ids, later_batches, converted)
  );
  IF later_batches = '{}' THEN
    RETURN;
  END IF;

  -- Rows keep their places only while their batch is locked, so they are looked for again once it is.
  PERFORM ashcan_private.lock_batches(batch_ids || later_batches);
  FOR part IN
    SELECT
      t.batch,
      (SELECT held_at IS NOT NULL FROM ashcan_private.headers WHERE id = t.batch) AS is_held,
      count(*) FILTER (WHERE applies AND turn = 1) AS applying,
      array_agg(link) FILTER (WHERE turn = 1) AS links,
      array_agg(entry) FILTER (WHERE applies) AS entries,
      array_agg(place) FILTER (WHERE applies) AS places,
      array_agg(field) FILTER (WHERE applies) AS numbers,
      array_agg(value) FILTER (WHERE applies) AS texts
    FROM
      ashcan_private.links_of_trashed_rows(l, batch_ids, entry_ids, later_batches, converted) t,
      unnest(t.link_fields, t.was) WITH ORDINALITY f (field, value, turn)
    GROUP BY t.batch
  LOOP
    links := links || part.links;
    CONTINUE WHEN part.applying = 0;
    IF part.is_held THEN
      held := held + part.applying;
      held_batch := part.batch;
    ELSE
      PERFORM ashcan_private.set_fields(part.batch, part.entries, part.places, part.numbers, part.texts);
      restored := restored + part.applying;
      changed := changed || part.batch;
    END IF;
  END LOOP;
  PERFORM ashcan_private.record('relink', actor, NULL, changed, details => jsonb_build_object('links', restored))
  WHERE restored > 0;
END;
$$;
