-- Adding entries. Two of the ways are triggers, since only a trigger's own function can see the deleted rows.
--
-- The triggers run with the owner's rights, so they never cast or otherwise run code that a user could have written,
-- and they pin every setting that shapes a value's text. The functions that they call rely on those settings.

-- After a DELETE: adds its rows to the running command's batch. A connection keeps a copy of a trigger function, with
-- its plans, for every table. So this one only reads old_rows, and leaves the rest to functions that all tables share.
CREATE OR REPLACE FUNCTION ashcan_private.capture()
RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER
SET search_path FROM CURRENT
SET DateStyle = 'ISO, YMD'
SET IntervalStyle = 'postgres'
SET TimeZone = 'UTC'
SET extra_float_digits = 3
SET bytea_output = 'hex'
SET lc_monetary = 'C'
SET enable_seqscan = off
SET plan_cache_mode = force_generic_plan
SET jit = off
AS $$
#variable_conflict use_variable
DECLARE
  done boolean;
  statement text;
  deleted refcursor;
BEGIN
  -- One row or none, then a few, then any number. A bypass prints no row, since it is the way to delete one too large for that.
  SELECT
    CASE
      WHEN current_setting('ashcan.bypass', true) <> '' THEN ashcan_private.is_bypassed()
      WHEN EXISTS (SELECT FROM old_rows OFFSET 1) THEN false
      ELSE ashcan_private.add_lone_row(
        TG_RELID, ashcan_private.planned_layout(ROW(CASE WHEN false THEN OLD END), 'ashcan.layout'), textin(record_out(o.*))
      )
    END
  INTO done
  FROM old_rows o;
  IF done IS NOT FALSE THEN
    RETURN NEW;
  END IF;
  IF ashcan_private.add_few(
    TG_RELID, ashcan_private.planned_layout(ROW(CASE WHEN false THEN OLD END), 'ashcan.layout'),
    CASE WHEN NOT EXISTS (SELECT FROM old_rows OFFSET ashcan_private.planned_few(ROW(CASE WHEN false THEN OLD END)))
      -- The varchar keeps a few huge rows from filling the memory. A text that it cuts is too large for add_few.
      THEN ARRAY(SELECT textin(record_out(o.*))::varchar(262144)::text FROM old_rows o)
    END
  ) THEN
    RETURN NEW;
  END IF;
  EXECUTE ashcan_private.measure_sql(TG_RELID) INTO statement;
  IF statement IS NULL THEN
    OPEN deleted NO SCROLL FOR EXECUTE ashcan_private.row_texts_sql(TG_RELID);
    PERFORM ashcan_private.add_texts(TG_RELID, deleted);
  ELSE
    OPEN deleted NO SCROLL FOR SELECT * FROM old_rows;
    EXECUTE statement USING deleted, OLD;
  END IF;
  CLOSE deleted;
  RETURN NEW;
END;
$$;

-- What capture does, row by row, for a new partition. It also leaves the markers that capture/partitions.sql explains.
CREATE OR REPLACE FUNCTION ashcan_private.capture_row()
RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER
SET search_path FROM CURRENT
SET DateStyle = 'ISO, YMD'
SET IntervalStyle = 'postgres'
SET TimeZone = 'UTC'
SET extra_float_digits = 3
SET bytea_output = 'hex'
SET lc_monetary = 'C'
SET enable_seqscan = off
SET jit = off
AS $$
DECLARE
  root regclass := ashcan_private.root(TG_RELID);
  row_text text;
  l ashcan.layout;
  print bytea;
  version bytea;
  batch bigint;
BEGIN
  IF TG_LEVEL = 'STATEMENT' THEN
    DELETE FROM ashcan.batch_marker WHERE xid = pg_current_xact_id() AND relation = root AND moving;
    RETURN NULL;
  END IF;
  IF ashcan_private.is_bypassed() THEN
    RETURN CASE TG_OP WHEN 'DELETE' THEN OLD ELSE NEW END;
  END IF;
  version := ashcan_private.row_version(TG_RELID, OLD.ctid, OLD.xmin);
  IF TG_NAME = '!ashcan_leaving' THEN
    PERFORM ashcan_private.claim_move(version);
    RETURN OLD;
  END IF;
  IF TG_OP = 'UPDATE' AND ashcan_private.is_captured_by_row(TG_RELID) THEN
    IF
      TG_NAME = '~ashcan_moving'
      OR TG_NAME = '~ashcan_updating'
      AND NOT ashcan_private.covers_keys(root, '~ashcan_moving', ARRAY(SELECT pg_partition_ancestors(TG_RELID)))
    THEN
      INSERT INTO ashcan.batch_marker (fingerprint, relation, moving) VALUES (version, root, true);
    END IF;
    RETURN NEW;
  ELSIF TG_NAME = '~ashcan_updating' THEN
    RETURN NEW;
  END IF;
  row_text := textin(record_out(OLD));
  l := ashcan_private.current_layout(TG_RELID);
  print := ashcan_private.fingerprint(l.names, row_text);
  IF TG_WHEN = 'BEFORE' THEN
    INSERT INTO ashcan.batch_marker (fingerprint, relation, moving) VALUES (print, root, true);
  ELSIF TG_OP = 'UPDATE' THEN
    -- AFTER UPDATE fires only for a row that stayed in its partition.
    PERFORM ashcan_private.take_marker(TG_RELID, print);
  ELSE
    INSERT INTO ashcan.batch_marker (fingerprint, relation, moving) VALUES (print, root, false);
    IF NOT EXISTS (SELECT FROM ashcan.batch_marker WHERE xid = pg_current_xact_id() AND fingerprint = version) THEN
      IF ashcan_private.has_xml(l.types) THEN
        EXECUTE format('SELECT %s FROM (SELECT ($1).*) o', ashcan_private.row_text_sql(l)) INTO row_text USING OLD;
      END IF;
      batch := ashcan_private.add_chunk(TG_RELID, CASE WHEN l.omitted IS NULL THEN l.id END, ARRAY[row_text]);
      PERFORM ashcan_private.note_losses(batch, TG_RELID);
    END IF;
  END IF;
  RETURN NEW;
END;
$$;

-- A statement that adds what "SELECT fields FROM source" gives to the batch $1. The caller pins the same settings as
-- the triggers above. Where there is at most one row, a plainer statement is planned in half the time.
CREATE OR REPLACE FUNCTION ashcan_private.add_sql(
  kind text,
  layout_id integer,
  fields text,
  source text,
  at_most_one boolean DEFAULT false
)
RETURNS text
LANGUAGE sql STABLE
RETURN format(
  'INSERT INTO ashcan.batch_chunk (batch_id, layout_id, kind, row_count, rows) ' || CASE
    WHEN at_most_one THEN 'SELECT $1, %s, %L, 1, ARRAY[textin(record_out(ROW(%s)))] FROM %s'
    ELSE $query$
      SELECT $1, %s, %L, count(*), array_agg(row_text)
      FROM (
        SELECT row_text, sum(octet_length(row_text)) OVER (ROWS UNBOUNDED PRECEDING) / 262144 AS chunk
        FROM (SELECT textin(record_out(ROW(%s))) AS row_text FROM %s OFFSET 0) encoded
      ) numbered
      GROUP BY chunk$query$
  END,
  layout_id,
  kind,
  fields,
  source
);

CREATE OR REPLACE FUNCTION ashcan_private.add_placeholder(batch bigint, layout integer)
RETURNS void
LANGUAGE plpgsql
AS $$
BEGIN
  INSERT INTO ashcan.batch_chunk (batch_id, layout_id, kind, row_count, rows)
  VALUES (batch, layout, 'placeholder', 0, '{}');
END;
$$;
