-- Storing deleted rows as row text.

-- How many of a table's rows are few: 199, or about 100 kB of them where most of the table is large values. From there
-- on vectors pay for their planning. It is a guess, which can cost only time.
CREATE OR REPLACE FUNCTION ashcan_private.planned_few(example record)
RETURNS bigint
LANGUAGE plpgsql IMMUTABLE
AS $$
DECLARE
  source regclass := ashcan_private.planned_table(example);
  heap bigint := pg_relation_size(source) + 8192;
BEGIN
  RETURN least(199, (SELECT 1 + 1000 * heap / (heap + pg_relation_size(reltoastrelid)) FROM pg_class WHERE oid = source));
END;
$$;

-- Adds the rows of a DELETE as one entry. Returns false, and adds nothing, if the texts are NULL since there are more than a
-- few, if they are too large for a chunk, and where there are markers or XML.
CREATE OR REPLACE FUNCTION ashcan_private.add_few(source regclass, planned_layout integer, row_texts text[])
RETURNS boolean
LANGUAGE plpgsql
AS $$
BEGIN
  RETURN CASE
    WHEN row_texts IS NULL OR pg_column_size(row_texts) >= 262144 THEN false
    WHEN ashcan_private.has_markers(source) THEN false
    WHEN planned_layout IS NULL AND ashcan_private.has_xml((ashcan_private.current_layout(source)).types) THEN false
    ELSE ashcan_private.add_chunk(source, planned_layout, row_texts) IS NOT NULL
  END;
END;
$$;

-- Adds row texts to the running command's batch as one entry, and returns the batch. The layout is looked up if it is NULL,
-- as it must be if it omits columns.
CREATE OR REPLACE FUNCTION ashcan_private.add_chunk(source regclass, layout integer, row_texts text[])
RETURNS bigint
LANGUAGE plpgsql
AS $$
DECLARE
  batch bigint := ashcan_private.open_batch();
  l ashcan.layout;
BEGIN
  IF layout IS NULL THEN
    l := ashcan_private.current_layout(source);
    layout := l.id;
    IF l.omitted IS NOT NULL THEN
      row_texts := ARRAY(SELECT ashcan_private.blank_fields(t, cardinality(l.names), l.omitted) FROM unnest(row_texts) t);
    END IF;
  END IF;
  INSERT INTO ashcan.batch_chunk (batch_id, layout_id, kind, row_count, rows)
  VALUES (batch, layout, 'rows', cardinality(row_texts), row_texts);
  IF current_setting('ashcan.unwatched', true) <> '' THEN
    PERFORM ashcan_private.note_losses(batch, source);
  END IF;
  RETURN batch;
END;
$$;

-- A row's text with NULL in some of its fields.
CREATE OR REPLACE FUNCTION ashcan_private.blank_fields(row_text text, size integer, places smallint[])
RETURNS text
LANGUAGE plpgsql STABLE
AS $$
DECLARE
  fields text[] := ashcan_private.fields(row_text, size);
  place smallint;
BEGIN
  FOREACH place IN ARRAY places LOOP
    fields[place] := NULL;
  END LOOP;
  RETURN ashcan_private.join_fields(fields);
END;
$$;

-- A query for the text of each row of old_rows, except those that a marker says to pass over.
CREATE OR REPLACE FUNCTION ashcan_private.row_texts_sql(source regclass)
RETURNS text
LANGUAGE plpgsql
AS $$
DECLARE
  l ashcan.layout := ashcan_private.current_layout(source);
BEGIN
  RETURN format(
    'SELECT %s FROM old_rows o %s',
    ashcan_private.row_text_sql(l),
    CASE WHEN ashcan_private.has_markers(source) THEN format(
      'WHERE NOT ashcan_private.take_marker(%s::oid, ashcan_private.fingerprint(%L, textin(record_out(o.*))))',
      source::oid, l.names
    ) END
  );
END;
$$;

-- Adds the row texts of a cursor, in chunks of 256 kB.
CREATE OR REPLACE FUNCTION ashcan_private.add_texts(source regclass, deleted refcursor)
RETURNS void
LANGUAGE plpgsql
AS $$
DECLARE
  row_text text;
  chunk text[];
  bytes bigint := 0;
BEGIN
  FETCH deleted INTO row_text;
  WHILE row_text IS NOT NULL LOOP
    chunk := array_append(chunk, row_text);
    bytes := bytes + octet_length(row_text);
    FETCH deleted INTO row_text;
    IF row_text IS NULL OR bytes + octet_length(row_text) > 262144 THEN
      PERFORM ashcan_private.add_chunk(source, NULL, chunk);
      chunk := NULL;
      bytes := 0;
    END IF;
  END LOOP;
END;
$$;
