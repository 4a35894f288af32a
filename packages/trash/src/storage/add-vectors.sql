-- The two statements by which capture stores a large delete as vectors. The first measures the rows, so that the second
-- can cut them into chunks of a bounded size. Neither runs a cast that a user could have written: from a domain to its
-- base type Postgres only changes the label.

-- The next rows of a cursor. Through this one statement can make many chunks, where GROUP BY would hold all the rows.
CREATE OR REPLACE FUNCTION ashcan_private.fetch_rows(example anyelement, deleted refcursor, most bigint)
RETURNS SETOF anyelement
LANGUAGE plpgsql
AS $$
BEGIN
  RETURN QUERY EXECUTE format('FETCH %s FROM %I', most, deleted);
END;
$$;

-- A query that measures the deleted rows, and gives what add_vectors_sql makes of that.
CREATE OR REPLACE FUNCTION ashcan_private.measure_sql(source regclass)
RETURNS text
LANGUAGE plpgsql
AS $$
DECLARE
  l ashcan.layout := ashcan_private.current_layout(source);
BEGIN
  RETURN (
    SELECT
      format(
        'SELECT ashcan_private.add_vectors_sql(%s, count(*), sum(size), max(size))
         FROM (SELECT 0::bigint %s FROM old_rows o OFFSET 0) sizes (size)',
        l.id,
        string_agg(
          format(
            ' + coalesce(' || CASE
              WHEN ashcan_private.vector_type(t) IN ('text', 'bytea') THEN 'octet_length(o.%1$I)'
              -- A compressed value may be hundreds of times its stored size.
              ELSE 'CASE WHEN pg_column_compression(o.%1$I) IS NULL THEN pg_column_size(o.%1$I)
                    ELSE octet_length(concat(o.%1$I)) END'
            END || ', 0)',
            f.name
          ),
          ''
        )
      )
    FROM
      unnest(l.names, l.types) WITH ORDINALITY f (name, type, place)
      LEFT JOIN LATERAL (SELECT t FROM pg_type t WHERE t.oid = f.type OFFSET 0) known ON true
    WHERE
      f.place <> ALL (coalesce(l.omitted, '{}'))
      AND ((t).typlen < 0 AND ashcan_private.vector_type(t) IS DISTINCT FROM 'numeric') IS NOT FALSE
  );
END;
$$;

-- Opens the batch, and gives a statement that adds the rows of the cursor $1, whose type $2 has. A chunk takes about
-- 512 kB of them, and at most 32 MB however the large ones fall. The sizes count only values of no fixed size.
-- NULL where row text must do: for a table of no columns, beside a row of over 1 MB, where there are markers, and for too
-- little to pay for the planning.
CREATE OR REPLACE FUNCTION ashcan_private.add_vectors_sql(layout integer, row_count bigint, bytes numeric, most_bytes bigint)
RETURNS text
LANGUAGE plpgsql
AS $$
DECLARE
  l ashcan.layout;
  fixed_bytes integer;
  chunk_rows bigint;
  batch bigint;
BEGIN
  SELECT * INTO STRICT l FROM ashcan.layout WHERE id = add_vectors_sql.layout;
  IF
    l.names = '{}'
    OR most_bytes > 1048576
    OR ashcan_private.has_markers(l.source)
    OR row_count = 1
    OR row_count < 200 AND bytes < 65536
  THEN
    RETURN NULL;
  END IF;
  fixed_bytes := 8 * cardinality(l.names);
  chunk_rows := least(4096, 1 + 524288 / (fixed_bytes + bytes / row_count), 33554432 / (fixed_bytes + most_bytes));
  batch := ashcan_private.open_batch();
  IF current_setting('ashcan.unwatched', true) <> '' THEN
    PERFORM ashcan_private.note_losses(batch, l.source);
  END IF;
  PERFORM ashcan_private.keep_freed_memory();
  RETURN (
    SELECT
      'INSERT INTO ashcan.batch_chunk (batch_id, layout_id, kind, row_count, rows, vectors) ' || format(
        CASE
          WHEN row_count <= chunk_rows THEN $sql$SELECT %s, %s, 'rows', count(*), '{}', ARRAY[%s] FROM old_rows o$sql$
          ELSE $sql$
            SELECT %s, %s, 'rows', chunk.row_count, '{}', chunk.vectors
            FROM
              generate_series(%4$s, 1, -%5$s) remaining,
              LATERAL (
                SELECT count(*), ARRAY[%3$s] FROM ashcan_private.fetch_rows($2, $1, least(remaining, %5$s)) o
              ) chunk (row_count, vectors)$sql$
        END,
        batch,
        l.id,
        string_agg(
          format(
            'ashcan_private.to_vector(array_agg(' || CASE
              WHEN f.place = ANY (l.omitted) THEN 'NULL::text'
              WHEN ashcan_private.vector_type(t) IS NOT NULL THEN 'o.%1$I::' || ashcan_private.vector_type(t)
              WHEN (t).typtype = 'e' THEN 'textin(enum_out(o.%1$I))'
              WHEN (t).typoutput = 'array_out'::regproc THEN 'textin(array_out(o.%1$I%2$s))'
              -- concat prints any type, and num_nulls tells a NULL from a record of NULLs.
              ELSE 'CASE num_nulls(o.%1$I) WHEN 0 THEN concat(o.%1$I%2$s) END'
            END || '))',
            f.name,
            CASE WHEN ashcan_private.vector_type(t) IS NULL THEN ashcan_private.xml_cast(f.type) END
          ),
          ', '
          ORDER BY f.place
        ),
        row_count,
        chunk_rows
      )
    FROM
      unnest(l.names, l.types) WITH ORDINALITY f (name, type, place)
      LEFT JOIN LATERAL (SELECT t FROM pg_type t WHERE t.oid = f.type OFFSET 0) known ON true
  );
END;
$$;
