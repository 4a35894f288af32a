-- Widenings that also converted the values, as in ALTER amount TYPE bigint USING amount * 100. Postgres does not keep
-- the expression, but three things can give it away: the command's text while it runs, a needless rewrite of the table,
-- and a factor that the live values have in common.

-- Whether Postgres leaves the rows as they are for this change, unless an expression converts them.
CREATE OR REPLACE FUNCTION ashcan_private.needs_no_rewrite(
  old_type regtype,
  old_modifier integer,
  new_type regtype,
  new_modifier integer
)
RETURNS boolean
LANGUAGE sql STABLE
RETURN (old_type, old_modifier) = (new_type, new_modifier)
OR ashcan_private.is_widening(old_type, old_modifier, new_type, new_modifier)
AND (
  old_type = ANY ('{text,varchar,varbit,timestamp,timestamptz,time,timetz}'::regtype[])
  -- The low bits of a numeric's modifier are its scale.
  OR old_type = 'numeric'::regtype AND (new_modifier = -1 OR old_modifier & 2047 = new_modifier & 2047)
);

-- Whether a table has rows from before a transaction, which then cannot have rewritten it with an ALTER. False for a role
-- that may not read every row, and NULL while the table is locked.
CREATE OR REPLACE FUNCTION ashcan_private.has_rows_before(relation regclass, transaction xid)
RETURNS boolean
LANGUAGE plpgsql STABLE
SET row_security = off
SET lock_timeout = '50ms'
AS $$
DECLARE
  result boolean;
BEGIN
  EXECUTE format('SELECT EXISTS (SELECT FROM (SELECT xmin FROM %s LIMIT 1000) sample WHERE age(xmin) > age($1))', relation)
  INTO result
  USING transaction;
  RETURN result;
EXCEPTION
  WHEN insufficient_privilege THEN
    RETURN false;
  WHEN lock_not_available THEN
    RETURN NULL;
END;
$$;

-- Whether the transaction that last altered a field's column rewrote the table, though no column's change called for
-- that. A rewrite gives each index a file that is newer than the index. REINDEX and CLUSTER do too, but write no row anew.
CREATE OR REPLACE FUNCTION ashcan_private.was_needlessly_rewritten(l ashcan.layout, relation regclass, number smallint)
RETURNS boolean
LANGUAGE plpgsql STABLE
AS $$
DECLARE
  suspect boolean;
BEGIN
  suspect := l.kind = 'rows'
  AND EXISTS (
    SELECT
    FROM
      pg_attribute a,
      unnest(ashcan_private.unlocked_tree(relation)) member
      JOIN pg_index ON indrelid = member
      JOIN pg_class i ON i.oid = indexrelid
    WHERE
      (a.attrelid, a.attnum) = (relation::oid, number)
      AND i.xmin = a.xmin
      AND i.relfilenode > i.oid
      -- pg_upgrade makes a table and its indexes in one transaction, and keeps their files.
      AND NOT a.xmin = (SELECT xmin FROM pg_attribute WHERE attrelid = relation AND attname = 'ctid')
  )
  AND NOT EXISTS (
    SELECT
    FROM
      pg_attribute a
      JOIN pg_type t ON t.oid = a.atttypid,
      array_position(ashcan_private.numbers_now(l), a.attnum) place
    WHERE
      a.attrelid = relation
      AND a.attnum > 0
      AND CASE
        -- Filling a new column may have been the reason.
        WHEN place IS NULL THEN a.atthasdef OR a.attnotnull OR t.typtype = 'd'
        ELSE NOT ashcan_private.needs_no_rewrite(l.types[place], l.modifiers[place], a.atttypid, a.atttypmod)
      END
  );
  RETURN suspect AND NOT ashcan_private.has_rows_before(
    relation, (SELECT xmin FROM pg_attribute WHERE (attrelid, attnum) = (relation::oid, number))
  );
END;
$$;

-- Whether some SQL changes the type of a column with an expression that is more than casts of that column, such as ORMs
-- write. It reads plain ALTER TABLE commands, and is false for what it cannot read.
CREATE OR REPLACE FUNCTION ashcan_private.converts_column(commands text, table_name text, column_name text)
RETURNS boolean
LANGUAGE plpgsql IMMUTABLE
AS $$
DECLARE
  comment_or_string constant text := '--[^\n]*|/[*]([^*]|[*]+[^*/])*[*]+/|\x27[^\x27]*\x27';
  quote_or_modifier constant text := '\x22|[(][-\d\s,]+[)]';
  end_or_dollar_quote constant text := ';|[$]\w*[$]';
  cast_or_bracket constant text :=
    '(::|\mas\s)\s*[\w.]+(\s+(varying|precision|with(out)*\s+time\s+zone))*[][\s]*|\mcast\s*[(]|[()\s]';
  bare_name text := lower(regexp_replace(column_name, '[()\s]', '', 'g'));
  alter_table text := format(
    '\malter\s+table\s+(if\s+exists\s+)*(only\s+)*(\S+[.])*%s\s', ashcan_private.literal_pattern(table_name)
  );
  alter_column text := format(
    '\malter\s+(column\s+)*%s\s+(set\s+data\s+)*type\s[^,]*\musing\M([^,]*)', ashcan_private.literal_pattern(column_name)
  );
BEGIN
  commands := regexp_replace(regexp_replace(commands, comment_or_string, ' ', 'g'), quote_or_modifier, '', 'g');
  RETURN EXISTS (
    SELECT
    FROM
      regexp_split_to_table(commands, end_or_dollar_quote) command,
      regexp_matches(command, alter_column, 'gi') part
    WHERE
      command ~* alter_table
      AND lower(regexp_replace(part[3], cast_or_bracket, '', 'gi')) NOT IN (bare_name, lower(table_name) || '.' || bare_name)
  );
END;
$$;

-- Notes the fields of a table, or of all, whose values were converted, while there is something to tell that by.
CREATE OR REPLACE FUNCTION ashcan_private.note_conversions(only_table regclass DEFAULT NULL)
RETURNS void
LANGUAGE plpgsql SECURITY DEFINER
SET search_path FROM CURRENT
AS $$
DECLARE
  stack text;
BEGIN
  -- The client's message does not show a command that a function ran. The stack has it in quotes, above that function.
  GET DIAGNOSTICS stack = PG_CONTEXT;
  stack := regexp_replace(stack, '\n[^\n]*PL/pgSQL[^\n]*', ';', 'g');
  INSERT INTO ashcan.converted_field (layout_id, field)
  SELECT l.id, f.place
  FROM
    ashcan.layout l
    JOIN pg_class c ON c.oid = l.relation,
    unnest(ashcan_private.numbers_now(l), l.types, l.modifiers) WITH ORDINALITY f (number, type, modifier, place),
    LATERAL (SELECT xmin, * FROM pg_attribute WHERE attrelid = l.relation AND attnum = f.number OFFSET 0) a
  WHERE
    (only_table IS NULL OR l.relation = only_table)
    AND CASE
      WHEN (f.type::oid, f.modifier) = (a.atttypid, a.atttypmod) THEN false
      WHEN EXISTS (SELECT FROM ashcan.converted_field WHERE (layout_id, field) = (l.id, f.place)) THEN false
      WHEN ashcan_private.was_needlessly_rewritten(l, l.relation, a.attnum) THEN true
      WHEN age(a.xmin) <= 0 THEN
        ashcan_private.converts_column(current_query(), c.relname, a.attname)
        OR ashcan_private.converts_column(stack, c.relname, a.attname)
    END;
END;
$$;

CREATE OR REPLACE FUNCTION ashcan_private.was_converted(l ashcan.layout, place integer, a pg_attribute)
RETURNS boolean
LANGUAGE sql STABLE
RETURN EXISTS (SELECT FROM ashcan.converted_field WHERE (layout_id, field) = (l.id, place))
OR ashcan_private.was_needlessly_rewritten(l, a.attrelid, a.attnum);

-- Whether a widened integer column seems to have been multiplied, as from seconds to milliseconds: at least ten different
-- live values share a factor of ten or more, which some deleted value lacks. The ALTER wrote every row, so the oldest
-- rows are the ones that still have its values.
CREATE OR REPLACE FUNCTION ashcan_private.was_multiplied(
  l ashcan.layout,
  place integer,
  a pg_attribute,
  batch_ids bigint[],
  entry_ids bigint[]
)
RETURNS boolean
LANGUAGE plpgsql
AS $$
DECLARE
  live numeric[];
  value numeric;
  factor numeric := 0;
  lacking boolean;
BEGIN
  IF
    l.types[place] <> ALL ('{smallint,integer,bigint}'::regtype[])
    OR NOT ashcan_private.is_widening(l.types[place], l.modifiers[place], a.atttypid, a.atttypmod)
    OR ashcan_private.is_own_retype(l.id, place, a.atttypid, a.atttypmod)
  THEN
    RETURN false;
  END IF;
  EXECUTE format(
    $query$SELECT array_agg(DISTINCT v) FILTER (WHERE v <> 0 AND v <> 'NaN')
    FROM (SELECT %I::numeric AS v, age(xmin) FROM %s LIMIT 1000) sample GROUP BY age ORDER BY age DESC LIMIT 1$query$,
    a.attname, a.attrelid::regclass
  )
  INTO live;
  IF coalesce(cardinality(live), 0) < 10 THEN
    RETURN false;
  END IF;
  FOREACH value IN ARRAY live LOOP
    factor := gcd(factor, value);
  END LOOP;
  IF factor < 10 THEN
    RETURN false;
  END IF;
  EXECUTE format(
    'SELECT EXISTS (SELECT FROM %s WHERE mod(f[%s]::numeric, $3) <> 0)', ashcan_private.read_fields_sql(l.id, ARRAY[place]), place
  )
  INTO lacking
  USING batch_ids, entry_ids, factor;
  RETURN lacking;
END;
$$;
