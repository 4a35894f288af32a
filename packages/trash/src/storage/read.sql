-- Reading the rows of entries. Where entry ids are NULL, all entries of the batches are meant.

-- Each row with its fields as text, in the order of its layout.
CREATE OR REPLACE FUNCTION ashcan_private.read_entries(batch_ids bigint[], entry_ids bigint[])
RETURNS TABLE (batch_id bigint, entry_id bigint, place integer, layout_id integer, fields text[])
LANGUAGE sql STABLE
BEGIN ATOMIC
  SELECT c.batch_id, c.id, r.place::integer, l.id, r.fields
  FROM
    ashcan_private.chunks c
    JOIN ashcan.layout l ON l.id = c.layout_id,
    LATERAL (
      SELECT ashcan_private.fields(row_text, cardinality(l.names)) AS fields, place
      FROM unnest(c.rows) WITH ORDINALITY u (row_text, place)
      UNION ALL
      SELECT * FROM ashcan_private.vector_rows(c.vectors) WITH ORDINALITY
    ) r
  WHERE c.batch_id = ANY (batch_ids) AND (entry_ids IS NULL OR c.id = ANY (entry_ids));
END;

-- Unlike generate_series, unnest of this is estimated as a few rows, so that a small restore is planned as one.
CREATE OR REPLACE FUNCTION ashcan_private.places(row_count integer)
RETURNS bigint[]
LANGUAGE sql IMMUTABLE
RETURN ARRAY(SELECT generate_series(1, row_count::bigint));

-- The FROM item of the three functions below, from two queries over a chunk c: one for row text and one for vectors.
-- Without its OFFSET the planner may join two such items chunk by chunk, and unpack each for every chunk of the other.
CREATE OR REPLACE FUNCTION ashcan_private.chunks_sql(layout_id integer, entry_ids text, from_rows text, from_vectors text)
RETURNS text
LANGUAGE sql STABLE
RETURN format(
  $from$(
    SELECT c.batch_id, c.id AS entry_id, r.*
    FROM
      (
        SELECT * FROM ashcan_private.chunks
        WHERE layout_id = %1$s AND batch_id = ANY ($1) AND (%2$s IS NULL OR id = ANY (%2$s))
        ORDER BY batch_id DESC, id
      ) c,
      LATERAL (%3$s) r
    OFFSET 0
  ) trashed$from$,
  layout_id, entry_ids, concat_ws(' UNION ALL ', '(' || from_rows || ')', '(' || from_vectors || ')')
);

-- For statements over many rows: a FROM item named "trashed" with the rows of one layout, newest batch first. Its
-- columns are batch_id, entry_id, place, and f, the array of the fields as text. The statement has the batch ids as $1,
-- and the entry ids as the parameter that is named here.
CREATE OR REPLACE FUNCTION ashcan_private.read_sql(layout_id integer, entry_ids text DEFAULT '$2')
RETURNS text
LANGUAGE sql STABLE
RETURN (
  SELECT
    ashcan_private.chunks_sql(
      id, entry_ids,
      format(
        'SELECT ashcan_private.fields(row_text, %s) AS f, place
         FROM pg_catalog.unnest(c.rows) WITH ORDINALITY u (row_text, place) OFFSET 0',
        cardinality(names)
      ),
      'SELECT * FROM ashcan_private.vector_rows(c.vectors) WITH ORDINALITY'
    )
  FROM ashcan.layout
  WHERE id = layout_id
);

-- The same, but quicker, where only a few fields are wanted. The others may be NULL.
CREATE OR REPLACE FUNCTION ashcan_private.read_fields_sql(layout_id integer, wanted integer[], entry_ids text DEFAULT '$2')
RETURNS text
LANGUAGE plpgsql STABLE
AS $$
DECLARE
  size integer := (SELECT cardinality(names) FROM ashcan.layout WHERE id = layout_id);
  width integer := (SELECT min(w) FROM unnest('{8,16,32,128,1600}'::integer[]) w WHERE w >= size);
BEGIN
  IF cardinality(wanted) NOT BETWEEN 1 AND 3 THEN
    RETURN ashcan_private.read_sql(layout_id, entry_ids);
  END IF;
  RETURN (
    SELECT
      ashcan_private.chunks_sql(
        layout_id, entry_ids,
        format(
          'SELECT ARRAY[%s]::text[] AS f, place FROM pg_catalog.unnest(c.rows) WITH ORDINALITY u (row_text, place) OFFSET 0',
          string_agg(
            CASE
              -- Before a row's first quote, commas part its fields. Any other field takes Postgres's parser.
              WHEN n = ANY (wanted) THEN format(
                $field$coalesce(
                  nullif(btrim(split_part(split_part(u.row_text, chr(34), 1), ',', %1$s), '()'), ''),
                  ((rtrim(u.row_text, ')') || %2$L)::ashcan_private.fields_%3$s).f%1$s)$field$,
                n, repeat(',', width - size) || ')', width
              )
              ELSE 'NULL'
            END,
            ', '
            ORDER BY n
          )
        ),
        format(
          'SELECT ARRAY[%s]::text[], pg_catalog.unnest(ashcan_private.places(c.row_count)) WHERE c.vectors IS NOT NULL',
          string_agg(
            CASE
              WHEN n = ANY (wanted) THEN format('pg_catalog.unnest(ashcan_private.vector_texts(c.vectors[%s]))', n)
              ELSE 'NULL'
            END,
            ', '
            ORDER BY n
          )
        )
      )
    FROM generate_series(1, least(size, (SELECT max(w) FROM unnest(wanted) w))) n
  );
END;
$$;

-- The same, but quicker, where a table has exactly the layout's columns. In place of f it has f1, f2 and so on, which
-- have those columns' types.
CREATE OR REPLACE FUNCTION ashcan_private.read_typed_sql(layout_id integer, relation regclass)
RETURNS text
LANGUAGE plpgsql STABLE
AS $$
DECLARE
  l ashcan.layout := (SELECT own FROM ashcan.layout own WHERE id = layout_id);
  from_rows text := 'SELECT * FROM pg_catalog.unnest(%s::%s[]) WITH ORDINALITY u (%s, place)';
  columns text;
  -- Where a column's type cannot be named or cast to, vectors go through row text.
  uncastable boolean;
BEGIN
  SELECT
    string_agg(
      format(
        'pg_catalog.unnest(' || CASE
          WHEN ashcan_private.vector_type(t) IS NULL THEN 'ashcan_private.vector_texts(v[%1$s])'
          ELSE 'coalesce((v[%1$s]).%2$ss, ashcan_private.vector_texts(v[%1$s])::pg_catalog.%2$s[])'
        END || ')::%3$s',
        f.place, ashcan_private.vector_type(t), format_type(f.type, f.modifier)
      ),
      ', '
      ORDER BY f.place
    ),
    bool_or(
      NOT has_schema_privilege((t).typnamespace, 'USAGE')
      OR ashcan_private.vector_type(t) IS NULL AND ashcan_private.has_own_cast(f.type)
    )
  INTO columns, uncastable
  FROM
    unnest(l.types, l.modifiers) WITH ORDINALITY f (type, modifier, place),
    LATERAL (SELECT t FROM pg_type t WHERE t.oid = f.type OFFSET 0) known;
  RETURN ashcan_private.chunks_sql(
    l.id, '$2',
    format(
      from_rows, CASE WHEN uncastable THEN 'coalesce(ashcan_private.to_row_texts(c.vectors), c.rows)' ELSE 'c.rows' END,
      ashcan_private.name_of(relation), ashcan_private.list('f%2$s', l.names)
    ),
    CASE
      WHEN NOT uncastable THEN format(
        'SELECT %s, pg_catalog.unnest(ashcan_private.places(c.row_count))
         FROM (SELECT c.vectors[:] WHERE c.vectors IS NOT NULL OFFSET 0) unpacked (v)',
        columns
      )
    END
  );
END;
$$;

-- Whether a cast from text runs a function of its own, which need not read what the type prints.
CREATE OR REPLACE FUNCTION ashcan_private.has_own_cast(target regtype)
RETURNS boolean
LANGUAGE plpgsql STABLE
AS $$
DECLARE
  base regtype := (SELECT nullif(typbasetype, 0) FROM pg_type WHERE oid = target);
BEGIN
  IF base IS NOT NULL THEN
    RETURN ashcan_private.has_own_cast(base);
  END IF;
  RETURN EXISTS (SELECT FROM pg_cast WHERE castsource = 'text'::regtype AND casttarget = target AND castmethod = 'f');
END;
$$;

-- For read.ts: the rows after a position, at most so many and from about 1 MB of chunks. Only those are unpacked. Each
-- chunk gives row texts, or else its columns as text.
CREATE OR REPLACE FUNCTION ashcan_private.read_page(
  batch bigint,
  layout_ids integer[],
  after_entry bigint,
  after_place integer,
  most integer
)
RETURNS TABLE (entry_id bigint, skipped integer, layout_id integer, row_texts text[], columns json)
LANGUAGE plpgsql STABLE
SET search_path FROM CURRENT
SET jit = off
SET enable_sort = off
AS $$
DECLARE
  chunk record;
  skip integer;
  bytes bigint := 0;
BEGIN
  FOR chunk IN
    SELECT c.id, c.layout_id, c.row_count, c.rows, c.vectors[:]
    FROM ashcan_private.chunks c
    WHERE c.batch_id = batch AND c.id >= after_entry AND c.layout_id = ANY (layout_ids) AND c.rows IS NOT NULL
    ORDER BY c.id
  LOOP
    skip := CASE chunk.id WHEN after_entry THEN after_place ELSE 0 END;
    CONTINUE WHEN skip >= chunk.row_count;
    RETURN QUERY SELECT
        chunk.id,
        skip,
        chunk.layout_id,
        chunk.rows[skip + 1:skip + most],
        (
          SELECT json_agg(ashcan_private.vector_texts(chunk.vectors[n], skip + 1, skip + most))
          FROM generate_subscripts(chunk.vectors, 1) n
        );
    most := most - (chunk.row_count - skip);
    bytes := bytes + coalesce(pg_column_size(chunk.vectors), pg_column_size(chunk.rows[1:]));
    EXIT WHEN most <= 0 OR bytes > 1000000;
  END LOOP;
END;
$$;
