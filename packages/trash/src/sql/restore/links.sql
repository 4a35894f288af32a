-- Reading and choosing the links that ON DELETE SET NULL cut. relink.sql puts them back.

-- The places of the fields by which a link's row is found. Without a primary key the link has the whole row, and any
-- unique key of NOT NULL columns in it will do. NULL if there is none.
CREATE OR REPLACE FUNCTION ashcan_private.link_row_key(l ashcan.layout)
RETURNS integer[]
LANGUAGE plpgsql STABLE
AS $$
DECLARE
  size integer := cardinality(l.names) - 2 * l.link_size;
  numbers smallint[];
BEGIN
  IF l.key_names <> '{}' THEN
    RETURN ARRAY(SELECT generate_series(1, size));
  END IF;
  numbers := ashcan_private.numbers_now(l);
  RETURN (
    SELECT array_agg(array_position(numbers[:size], number))
    FROM
      pg_index i,
      unnest(i.indkey[:i.indnkeyatts - 1]) number
      LEFT JOIN pg_attribute a ON a.attrelid = ashcan_private.table_of(l) AND a.attnum = number
    WHERE i.indrelid = ashcan_private.table_of(l) AND i.indisunique AND i.indisvalid AND i.indpred IS NULL
    GROUP BY i.indexrelid, i.indisprimary
    HAVING every(a.attnotnull IS TRUE AND array_position(numbers[:size], number) IS NOT NULL)
    ORDER BY i.indisprimary DESC, i.indexrelid
    LIMIT 1
  );
END;
$$;

-- The places of all fields that identify a link's row: those of its key, or else all whose columns are still there.
-- A trigger sees no value of a virtual column, so the link has none.
CREATE OR REPLACE FUNCTION ashcan_private.link_identity(l ashcan.layout)
RETURNS integer[]
LANGUAGE plpgsql STABLE
AS $$
BEGIN
  RETURN coalesce(
    ashcan_private.link_row_key(l),
    ARRAY(
      SELECT place
      FROM
        unnest(trim_array(ashcan_private.numbers_now(l), 2 * l.link_size)) WITH ORDINALITY f (number, place)
        JOIN pg_attribute a ON a.attrelid = ashcan_private.table_of(l) AND a.attnum = f.number
      WHERE a.attgenerated <> 'v'
      ORDER BY place
    )::integer[]
  );
END;
$$;

-- NULL if the table or one of the columns is gone. The plan's query takes its entry ids from the parameter named here.
CREATE OR REPLACE FUNCTION ashcan_private.plan_links(l ashcan.layout, options jsonb, entry_ids text DEFAULT '$2')
RETURNS ashcan_private.link_plan
LANGUAGE plpgsql
AS $$
DECLARE
  plan ashcan_private.link_plan;
  numbers smallint[] := ashcan_private.numbers_now(l);
  size integer := cardinality(l.names) - 2 * l.link_size;
  identity integer[] := ashcan_private.link_identity(l);
  identity_numbers smallint[] := ARRAY(SELECT numbers[place] FROM unnest(identity) place);
BEGIN
  plan.child := ashcan_private.table_of(l);
  IF plan.child IS NULL OR array_position(identity_numbers || numbers[size + 1:], NULL) IS NOT NULL THEN
    RETURN NULL;
  END IF;
  plan.identity := ashcan_private.column_names(plan.child, identity_numbers);
  plan.keyed := ashcan_private.link_row_key(l) IS NOT NULL;
  plan.key := ashcan_private.column_names(plan.child, numbers[size + 1:size + l.link_size]);
  SELECT confrelid, ashcan_private.column_names(confrelid, confkey)
  INTO plan.parent, plan.parent_key
  FROM pg_constraint
  WHERE
    contype = 'f'
    AND conparentid = 0
    AND ashcan_private.root(conrelid) = plan.child
    AND ashcan_private.column_names(conrelid, conkey) = plan.key;
  SELECT
    format(
      'SELECT batch_id, entry_id, place, %s FROM %s',
      string_agg(
        (ashcan_private.conversion(l, f.place::integer, a, options)).expression || ' AS ' || CASE
          WHEN f.place <= size THEN 'i' || array_position(identity, f.place::integer)
          WHEN f.place <= size + l.link_size THEN 'n' || f.place - size
          ELSE 'o' || f.place - size - l.link_size
        END,
        ', '
      ),
      ashcan_private.read_sql(l.id, entry_ids)
    )
  INTO plan.query
  FROM
    unnest(numbers) WITH ORDINALITY f (number, place)
    JOIN pg_attribute a ON a.attrelid = plan.child AND a.attnum = f.number
  WHERE f.place > size OR f.place = ANY (identity);
  RETURN plan;
END;
$$;

-- A link's columns are held to the same rule as a row's when their type has changed.
CREATE OR REPLACE FUNCTION ashcan_private.link_conversions(link_ids integer[], options jsonb)
RETURNS TABLE (layout_id integer, place integer, way text, given_as text, problem jsonb)
LANGUAGE plpgsql
AS $$
BEGIN
  RETURN QUERY SELECT l.id, f.place::integer, c.way, c.given_as, ashcan_private.type_problem(l, f.place::integer, a, options)
    FROM
      ashcan.layout l,
      unnest(ashcan_private.numbers_now(l)) WITH ORDINALITY f (number, place),
      pg_attribute a,
      ashcan_private.conversion(l, f.place::integer, a, options) c
    WHERE
      l.id = ANY (link_ids)
      AND (a.attrelid, a.attnum) = (ashcan_private.table_of(l)::oid, f.number)
      AND (f.place > cardinality(l.names) - 2 * l.link_size OR f.place = ANY (ashcan_private.link_identity(l)));
END;
$$;

-- When only some rows are restored: sets aside the links that lead to them, and returns those entries.
CREATE OR REPLACE FUNCTION ashcan_private.choose_links(
  batch_ids bigint[],
  steps ashcan_private.step[],
  entry_ids bigint[],
  options jsonb
)
RETURNS bigint[]
LANGUAGE plpgsql
SET enable_nestloop = off
AS $$
DECLARE
  plan ashcan_private.link_plan;
  layout ashcan.layout;
  parents text;
  hits ashcan_private.row_address[];
  chosen bigint[] := '{}';
BEGIN
  FOR layout IN
    SELECT *
    FROM ashcan.layout
    WHERE kind = 'links' AND id IN (SELECT layout_id FROM ashcan_private.entries WHERE batch_id = ANY (batch_ids))
  LOOP
    -- $2 chooses the restored rows, while every link of the batch is a candidate.
    plan := ashcan_private.plan_links(layout, options, entry_ids => '$3');
    CONTINUE WHEN plan.parent IS NULL;
    parents := ashcan_private.table_sql(steps, plan.parent, plan.parent_key);
    CONTINUE WHEN parents IS NULL;
    PERFORM ashcan_private.require_readable(ARRAY[layout.id]);
    EXECUTE format(
      'SELECT ARRAY(SELECT ROW(batch_id, entry_id, place)::ashcan_private.row_address FROM (%s) l
       WHERE EXISTS (SELECT FROM (%s) p WHERE %s AND p."ashcan batch" = l.batch_id))',
      plan.query, parents,
      ashcan_private.equal_sql(plan.parent, plan.parent_key, 'p', ashcan_private.numbered('l.o', plan.key))
    )
    INTO hits
    USING batch_ids, entry_ids, NULL::bigint[];
    chosen := chosen || ashcan_private.set_rows_aside(hits);
  END LOOP;
  RETURN chosen;
END;
$$;
