-- Singles. The commonest delete takes one row, so it makes one insert: the batch's header and first entry are one row of
-- batch_single. Further entries, as from a cascade, go to batch_chunk. The views headers, entries and chunks show a
-- single like any other batch. It is always in the trash and under no hold: whatever changes it first unfolds it.
--
-- Where most batches are singles, batch_header and batch_chunk are nearly empty until one restore, purge or expiry fills
-- them. A connection would go on with the plans that it made for empty tables, so the routines that run after such an
-- unfolding switch sequential scans off.

-- Adds the only row of a DELETE, given what planned_layout gave: as a single, unless its batch has begun already or it needs
-- more care. Returns false, and adds nothing, where there are markers or XML.
CREATE OR REPLACE FUNCTION ashcan_private.add_lone_row(source regclass, layout integer, row_text text)
RETURNS boolean
LANGUAGE plpgsql
AS $$
DECLARE
  latest ashcan.batch_header;
  l ashcan.layout;
  first_of_transaction bigint;
  -- Empty where no text is kept. The usual delete leaves it NULL.
  kept_text text;
  address text;
BEGIN
  -- Each expression costs about 1 µs, so the usual delete meets only this one before its insert.
  IF
    layout IS NULL
    OR current_setting('ashcan.batch', true) <> ''
    OR current_setting('ashcan.unwatched', true) <> ''
    OR pg_partition_root(source) IS NOT NULL
    OR NOT ashcan_private.is_short_statement()
  THEN
    IF ashcan_private.has_markers(source) THEN
      RETURN false;
    END IF;
    IF layout IS NULL THEN
      l := ashcan_private.current_layout(source);
      IF ashcan_private.has_xml(l.types) THEN
        RETURN false;
      END IF;
      layout := CASE WHEN l.omitted IS NULL THEN l.id END;
    END IF;
    latest := ashcan_private.latest_batch();
    IF layout IS NULL OR ashcan_private.is_running(latest) OR current_setting('ashcan.unwatched', true) <> '' THEN
      RETURN ashcan_private.add_chunk(source, layout, ARRAY[row_text]) IS NOT NULL;
    END IF;
    first_of_transaction := coalesce(latest.first_id, latest.id);
    kept_text := coalesce(ashcan_private.command_text(latest), '');
    address := set_config('ashcan.batch_ended', '', true);
  END IF;
  INSERT INTO ashcan.batch_single
    (deleted_at, xid, first_id, layout_id, role, application_name, actor, request_id, command, row_text)
  VALUES
    (
      statement_timestamp(), pg_current_xact_id(), first_of_transaction, layout, ashcan_private.session_role(),
      nullif(current_setting('application_name'), ''), ashcan_private.said('ashcan.actor'),
      ashcan_private.said('ashcan.request_id'), nullif(coalesce(kept_text, current_query()), ''), row_text
    )
  RETURNING set_config('ashcan.batch', concat('single', ctid), true), set_config('ashcan.last_batch', id::text, true)
  INTO address, address;
  RETURN true;
END;
$$;

CREATE OR REPLACE FUNCTION ashcan_private.header_of(s ashcan.batch_single)
RETURNS ashcan.batch_header
LANGUAGE sql IMMUTABLE
RETURN ROW(
  s.id, s.deleted_at, s.xid, s.first_id, false, 'trashed', 'command', s.role, s.application_name, s.actor, s.request_id,
  s.command, NULL, NULL, NULL, NULL, NULL
)::ashcan.batch_header;

-- The header at an address that ashcan.batch has held. Unlike a look-up by id, this makes no unrelated deletes conflict
-- under SERIALIZABLE.
CREATE OR REPLACE FUNCTION ashcan_private.header_at(address text)
RETURNS ashcan.batch_header
LANGUAGE plpgsql
AS $$
DECLARE
  header ashcan.batch_header;
BEGIN
  IF starts_with(address, 'single') THEN
    SELECT (ashcan_private.header_of(s)).* INTO header FROM ashcan.batch_single s WHERE ctid = substr(address, 7)::tid;
  ELSE
    SELECT * INTO header FROM ashcan.batch_header WHERE ctid = nullif(address, '')::tid;
  END IF;
  RETURN header;
END;
$$;

-- Gives the singles among these batches a header and an entry of their own. With an outcome the entry is a tally at
-- once, so that a row which is leaving is not written again.
CREATE OR REPLACE FUNCTION ashcan_private.unfold(batch_ids bigint[], left_as text DEFAULT NULL)
RETURNS void
LANGUAGE plpgsql
AS $$
BEGIN
  WITH
    single AS (DELETE FROM ashcan.batch_single s WHERE id = ANY (batch_ids) RETURNING s),
    header AS (
      INSERT INTO ashcan.batch_header OVERRIDING SYSTEM VALUE SELECT (ashcan_private.header_of(s)).* FROM single
    )
  INSERT INTO ashcan.batch_chunk (batch_id, id, layout_id, kind, row_count, rows, outcome) OVERRIDING SYSTEM VALUE
  SELECT
    (s).id, (s).entry_id, (s).layout_id, CASE WHEN left_as IS NULL THEN 'rows' ELSE 'tally' END, 1,
    CASE WHEN left_as IS NULL THEN ARRAY[(s).row_text] END, left_as
  FROM single;
END;
$$;
