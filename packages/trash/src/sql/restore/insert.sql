-- The part of a restore that changes tables.

-- Runs a statement that may fire users' triggers, and returns the number of rows that it changed. Those triggers may
-- rely on the caller's search path, so it runs under that.
CREATE OR REPLACE FUNCTION ashcan_private.run(
  statement text,
  path text,
  batch_ids bigint[] DEFAULT NULL,
  entry_ids bigint[] DEFAULT NULL
)
RETURNS bigint
LANGUAGE plpgsql
SET search_path FROM CURRENT
AS $$
DECLARE
  changed bigint;
BEGIN
  PERFORM set_config('search_path', path, true);
  EXECUTE statement
  USING batch_ids, entry_ids;
  GET DIAGNOSTICS changed = ROW_COUNT;
  RETURN changed;
END;
$$;

CREATE OR REPLACE FUNCTION ashcan_private.insert_sql(step ashcan_private.step)
RETURNS text
LANGUAGE sql STABLE
RETURN format(
  'INSERT INTO %s %s OVERRIDING SYSTEM VALUE SELECT %s FROM (%s) e', ashcan_private.name_of(step.target),
  '(' || nullif(ashcan_private.list('%I', step.columns), '') || ')', ashcan_private.list('e.%I', step.columns),
  step.query
);

-- Inserts several steps in one statement, since foreign keys are checked at its end: that satisfies even a cycle of
-- them. Returns the number of rows of each. A single step is run plainly, which spares it collecting what it returns.
CREATE OR REPLACE FUNCTION ashcan_private.insert_together(
  steps ashcan_private.step[],
  path text,
  batch_ids bigint[],
  entry_ids bigint[]
)
RETURNS bigint[]
LANGUAGE plpgsql
SET search_path FROM CURRENT
AS $$
DECLARE
  inserts text[] := ARRAY(SELECT ashcan_private.insert_sql(step) FROM unnest(steps) step);
  statement text := format(
    'WITH %s SELECT ARRAY[%s]', ashcan_private.list('s%2$s AS (%1$s RETURNING 1)', inserts),
    ashcan_private.list('(SELECT pg_catalog.count(*) FROM s%2$s)', inserts)
  );
  counts bigint[];
BEGIN
  PERFORM set_config('search_path', path, true);
  EXECUTE statement
  INTO counts
  USING batch_ids, entry_ids;
  RETURN counts;
END;
$$;

-- Readies a table's own insert triggers, and returns the statements that undo it.
CREATE OR REPLACE FUNCTION ashcan_private.arm_triggers(target regclass, skip boolean)
RETURNS text[]
LANGUAGE plpgsql
AS $$
DECLARE
  tree regclass[] := ARRAY(SELECT ashcan_private.tree(target));
  statements text[];
  undo text[];
  statement text;
BEGIN
  IF skip THEN
    IF NOT ashcan_private.owns(target) THEN
      PERFORM
        ashcan_private.fail('forbidden', 'not_owner', format('Only the owner of %s can skip its triggers.', target));
    END IF;
    SELECT
      array_agg(format('ALTER TABLE ONLY %s DISABLE TRIGGER %I', relation, name)),
      array_agg(
        format(
          'ALTER TABLE ONLY %s ENABLE %s TRIGGER %I', relation, CASE enabled WHEN 'A' THEN 'ALWAYS' END, name
        )
      )
    INTO statements, undo
    FROM ashcan_private.insert_triggers(target);
  ELSIF
    ashcan_private.owns(target)
    AND EXISTS (SELECT FROM ashcan_private.insert_triggers(target) WHERE before_row)
  THEN
    -- The table got its trigger after it was protected.
    SELECT array_agg(format('CREATE TRIGGER %I ', name) || format(definition, target, 'ashcan_private.keep_row'))
    INTO statements
    FROM ashcan_private.keepers
    WHERE name NOT IN (SELECT tgname FROM pg_trigger WHERE tgrelid = target);
  END IF;
  IF statements IS NOT NULL THEN
    PERFORM ashcan_private.lock_tables(tree, 'SHARE ROW EXCLUSIVE');
    FOREACH statement IN ARRAY statements LOOP
      EXECUTE statement;
    END LOOP;
  END IF;
  PERFORM set_config('ashcan.overruled_' || target::oid, '', true);
  RETURN undo;
END;
$$;

-- A deferred constraint would otherwise fail only at commit, and never in a dry run.
CREATE OR REPLACE FUNCTION ashcan_private.check_deferred(relations regclass[], path text)
RETURNS void
LANGUAGE plpgsql
AS $$
BEGIN
  PERFORM ashcan_private.run(statement, path)
  FROM unnest(
    (
      SELECT
        array_remove(
          ARRAY[
            'SET CONSTRAINTS ' || string_agg(name, ', ') || ' IMMEDIATE',
            'SET CONSTRAINTS ' || string_agg(name, ', ') FILTER (WHERE condeferred) || ' DEFERRED'
          ], NULL
        )
      FROM
        unnest(relations) r,
        ashcan_private.tree(r) member
        JOIN pg_constraint ON conrelid = member AND condeferrable,
        format('%s.%I', connamespace::regnamespace, conname) name
    )
  ) statement;
END;
$$;

-- Inserts the rows, puts back links and checks the result. It leaves undoing to the caller.
CREATE OR REPLACE FUNCTION ashcan_private.carry_out(
  steps ashcan_private.step[],
  batch_ids bigint[],
  entry_ids bigint[],
  link_ids integer[],
  options jsonb,
  path text,
  OUT links_restored bigint,
  OUT notes jsonb,
  OUT problems jsonb
)
LANGUAGE plpgsql
AS $$
DECLARE
  triggers text := options ->> 'triggers';
  targets regclass[] := ARRAY(SELECT DISTINCT target FROM unnest(steps));
  linked regclass[] := ARRAY(
    SELECT relation FROM ashcan_private.layouts WHERE id = ANY (link_ids) AND relation IS NOT NULL
  );
  triggered regclass[] := ARRAY(
    SELECT t FROM unnest(targets) t WHERE EXISTS (SELECT FROM ashcan_private.insert_triggers(t))
  );
  -- One table's trigger can change another's rows, as a counter does, so any of them puts all in doubt.
  in_doubt boolean := triggered <> '{}'
  AND triggers <> 'skip'
  OR EXISTS (SELECT FROM pg_class WHERE oid = ANY (targets || linked) AND relhasrules)
  OR EXISTS (
    SELECT
    FROM
      unnest(linked) l,
      ashcan_private.tree(l) member
      JOIN pg_trigger t ON t.tgrelid = member
    WHERE NOT t.tgisinternal AND t.tgtype & 16 = 16 AND t.tgname NOT LIKE '%ashcan\_%'
  );
  undo text[] := '{}';
  counts bigint[];
  changes jsonb := '[]';
  without_keys bigint[];
  relinked record;
  relation regclass;
  layout ashcan.layout;
BEGIN
  links_restored := 0;
  notes := '[]';
  FOREACH relation IN ARRAY triggered LOOP
    undo := undo || ashcan_private.arm_triggers(relation, triggers = 'skip');
  END LOOP;
  PERFORM set_config('ashcan.restoring', 'on', true);
  IF cardinality(steps) = 1 THEN
    counts := ARRAY[ashcan_private.run(ashcan_private.insert_sql(steps[1]), path, batch_ids, entry_ids)];
  ELSIF cardinality(steps) > 1 THEN
    counts := ashcan_private.insert_together(steps, path, batch_ids, entry_ids);
  END IF;
  PERFORM ashcan_private.check_deferred(targets, path);
  PERFORM ashcan_private.run(statement, path) FROM unnest(undo) statement;

  SELECT
    coalesce(
      jsonb_agg(
        ashcan_private.remark(
          'rows_skipped', s.target::text, NULL,
          format(
            'A trigger or rule of %s let only %s of %s rows in. Its owner can restore without triggers: --triggers skip '
 '(triggers => ''skip'').',
            s.target,
            counts[s.ordinality],
            s.row_count
          )
        )
      ),
      '[]'
    )
  INTO problems
  FROM unnest(steps) WITH ORDINALITY s
  WHERE counts[s.ordinality] <> s.row_count;
  IF problems <> '[]' THEN
    RETURN;
  END IF;

  -- Putting a link back rightly changes a row that was restored with it, so such tables are compared first.
  IF in_doubt THEN
    changes := ashcan_private.find_changes(
      ARRAY(SELECT s FROM unnest(steps) s WHERE s.target = ANY (linked)), batch_ids, entry_ids, triggers = 'accept'
    );
  END IF;
  IF link_ids <> '{}' THEN
    without_keys := ashcan_private.relink_without_keys(link_ids, batch_ids, entry_ids, options, path);
  END IF;
  FOR place IN REVERSE cardinality(link_ids)..1 LOOP
    SELECT * INTO layout FROM ashcan.layout WHERE id = link_ids[place];
    relinked := ashcan_private.relink(layout, batch_ids, entry_ids, options, path, without_keys[place]);
    links_restored := links_restored + relinked.restored;
    notes := notes || relinked.notes;
    problems := problems || relinked.problems;
  END LOOP;
  IF problems <> '[]' THEN
    RETURN;
  END IF;
  PERFORM ashcan_private.check_deferred(linked, path);
  IF in_doubt THEN
    changes := changes || ashcan_private.find_changes(
      ARRAY(SELECT s FROM unnest(steps) s WHERE s.target <> ALL (linked)), batch_ids, entry_ids, triggers = 'accept'
    );
  END IF;

  SELECT
    notes || coalesce(
      jsonb_agg(
        ashcan_private.remark(
          'values_kept', t::text, NULL, 'A trigger set other values on insert; the deleted ones were kept instead.'
        )
      ),
      '[]'
    )
  INTO notes
  FROM unnest(triggered) t
  WHERE current_setting('ashcan.overruled_' || t::oid) = 'on';
  IF triggers = 'accept' AND NOT changes @> '[{"code": "rows_skipped"}]' THEN
    notes := notes || changes;
  ELSE
    problems := changes;
  END IF;
  PERFORM set_config('ashcan.restoring', '', true), set_config('ashcan.row', '', true);
END;
$$;
