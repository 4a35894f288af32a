-- A step is the query that turns the rows of one layout back into rows of a table as that is now.
--
-- In every query of a restore, $1 is the batch ids and $2 the entry ids, or NULL for all.

-- For each field of a layout, its column in the target. In a table other than its own, a column is found by name.
CREATE OR REPLACE FUNCTION ashcan_private.columns_in(l ashcan.layout, target regclass, renames jsonb DEFAULT '{}')
RETURNS smallint[]
LANGUAGE plpgsql STABLE
SET plan_cache_mode = force_generic_plan
AS $$
BEGIN
  RETURN ARRAY(
    SELECT
      coalesce(
        (SELECT attnum FROM pg_attribute WHERE attrelid = target AND attnum > 0 AND attname = renames ->> f.name),
        CASE
          WHEN target = ashcan_private.table_of(l) THEN f.number
          ELSE (
            SELECT attnum
            FROM pg_attribute
            WHERE
              attrelid = target
              AND attnum > 0
              AND attname = ANY (f.name || ashcan_private.column_names(ashcan_private.table_of(l), ARRAY[f.number]))
            ORDER BY attname = f.name DESC
            LIMIT 1
          )
        END
      )
    FROM unnest(l.names, ashcan_private.numbers_now(l)) WITH ORDINALITY f (name, number, place)
    ORDER BY f.place
  );
END;
$$;

CREATE OR REPLACE FUNCTION ashcan_private.plan_step(
  l ashcan.layout,
  target regclass,
  batch_ids bigint[],
  entry_ids bigint[],
  options jsonb
)
RETURNS ashcan_private.step
LANGUAGE plpgsql
AS $$
DECLARE
  step ashcan_private.step := ROW(l.id, target, 0, '{}', '{}', '{}', NULL, '[]', '[]');
  numbers smallint[] := ashcan_private.columns_in(l, target, coalesce(options -> 'renames', '{}'));
  name text := target::text;
  unchanged boolean := true;
  item record;
  conversion record;
  holds_values boolean;
BEGIN
  SELECT sum(row_count)
  INTO step.row_count
  FROM ashcan_private.entries
  WHERE
    layout_id = l.id
    AND batch_id = ANY (batch_ids)
    AND (entry_ids IS NULL OR id = ANY (entry_ids))
    AND kind = 'rows';

  FOR item IN
    SELECT
      a AS attribute,
      a.attname AS name,
      a.atttypid AS type,
      a.atttypmod AS modifier,
      a.attgenerated <> '' AS generated,
      a.attnotnull OR t.typnotnull AS required,
      a.atthasdef OR a.attidentity <> '' OR t.typdefault IS NOT NULL AS has_default,
      array_position(numbers, a.attnum) AS place,
      row_number() OVER (ORDER BY a.attnum) AS position,
      format_type(a.atttypid, a.atttypmod) AS type_name
    FROM
      pg_attribute a
      JOIN pg_type t ON t.oid = a.atttypid
    WHERE a.attrelid = target AND a.attnum > 0 AND NOT a.attisdropped
    ORDER BY a.attnum
  LOOP
    unchanged := unchanged
    AND (item.place, l.types[item.place]::oid, l.modifiers[item.place]) IS NOT DISTINCT FROM (
      item.position::integer, item.type, item.modifier
    );
    CONTINUE WHEN item.generated;
    IF item.place = ANY (l.omitted) THEN
      unchanged := false;
      step.notes := step.notes || ashcan_private.omitted_note(target, item.name, item.has_default);
      CONTINUE;
    END IF;
    conversion := ashcan_private.conversion(l, item.place, item.attribute, options);
    IF conversion.way = 'using' THEN
      unchanged := false;
      step.columns := step.columns || item.name::text;
      step.places := step.places || item.place;
      step.expressions := step.expressions || conversion.expression;
      step.notes := step.notes || (
        ashcan_private.remark(
          'expression_used', name, item.name, format('The column %I takes the expression that was given.', item.name)
        ) || jsonb_build_object('given_as', conversion.given_as)
      );
      CONTINUE;
    END IF;
    IF item.place IS NULL AND item.required THEN
      IF item.has_default THEN
        step.notes := step.notes || ashcan_private.remark(
          'default_used', name, item.name, format('The new column %I is NOT NULL, so it takes its default.', item.name)
        );
      ELSE
        step.problems := step.problems || ashcan_private.remark(
          'column_required', name, item.name,
          format(
            'The new column %I of %s is NOT NULL and has no default. Give it one, or copy the rows with --into.',
            item.name, name
          )
        );
      END IF;
      CONTINUE;
    END IF;
    step.columns := step.columns || item.name::text;
    step.places := step.places || item.place;
    IF item.place IS NULL THEN
      step.expressions := step.expressions || ('NULL::' || item.type_name);
      step.notes := step.notes || ashcan_private.remark(
        'column_added', name, item.name, format('The new column %I is left empty.', item.name)
      );
      CONTINUE;
    END IF;
    step.expressions := step.expressions || conversion.expression;
    IF item.name <> l.names[item.place] THEN
      step.notes := step.notes || ashcan_private.remark(
        'column_renamed', name, item.name, format('The column %I is now %I.', l.names[item.place], item.name)
      );
    END IF;
    IF
      conversion.way = 'unsafe' AND ashcan_private.holds_values(l.id, item.place, batch_ids, entry_ids)
      OR conversion.way = 'cast'
      AND (options -> 'cast')::boolean IS NOT TRUE
      AND ashcan_private.was_multiplied(l, item.place, item.attribute, batch_ids, entry_ids)
    THEN
      step.problems := step.problems || ashcan_private.type_problem(l, item.place, item.attribute, options);
    ELSIF conversion.way <> 'same' THEN
      step.notes := step.notes || ashcan_private.remark(
        'type_changed', name, item.name,
        ashcan_private.type_change(l, item.place, item.attribute, options)
        || '. Values are cast; a USING expression of that ALTER is not applied.'
      );
    END IF;
  END LOOP;

  FOR item IN
    SELECT f.name, f.place
    FROM unnest(l.names, numbers) WITH ORDINALITY f (name, number, place)
    WHERE f.number IS NULL OR array_position(numbers, f.number) <> f.place
  LOOP
    unchanged := false;
    holds_values := ashcan_private.holds_values(l.id, item.place::integer, batch_ids, entry_ids);
    IF holds_values AND (options -> 'drop_columns')::boolean IS NOT TRUE THEN
      step.problems := step.problems || ashcan_private.remark(
        'column_dropped', name, item.name,
        format(
          'The column %I holds values in the batch, and %s no longer has it. Go on without them with --drop-columns '
 '(drop_columns => true), or name its successor with --rename (renames => ...).',
          item.name,
          name
        )
      );
    ELSE
      step.notes := step.notes || ashcan_private.remark(
        'column_dropped', name, item.name,
        format(
          'The column %I is gone; %s.', item.name,
          CASE WHEN holds_values THEN 'its values are left out' ELSE 'it held no values' END
        )
      );
    END IF;
  END LOOP;

  step.query := 'SELECT batch_id AS "ashcan batch", entry_id AS "ashcan entry", place AS "ashcan place"' || (
    SELECT
      coalesce(
        string_agg(
          format(
            ', %s AS %I', CASE WHEN unchanged THEN 'f' || place ELSE expression END, column_name
          ),
          ''
        ),
        ''
      )
    FROM unnest(step.columns, step.places, step.expressions) s (column_name, place, expression)
  ) || ' FROM ' || CASE
    WHEN unchanged
    AND l.names <> '{}' THEN ashcan_private.read_typed_sql(l.id, target)
    ELSE ashcan_private.read_sql(l.id)
  END;
  RETURN step;
END;
$$;
