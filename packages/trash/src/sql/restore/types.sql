-- Columns whose type has changed since the delete. Postgres keeps no trace of an ALTER's USING expression, so a value
-- is cast unasked only where Ashcan made the change, or where the new type is the old one with more room and nothing
-- shows that the values were converted.

CREATE OR REPLACE FUNCTION ashcan_private.is_widening(
  old_type regtype,
  old_modifier integer,
  new_type regtype,
  new_modifier integer
)
RETURNS boolean
LANGUAGE plpgsql STABLE
AS $$
DECLARE
  integers regtype[] := '{smallint,integer,bigint}';
  strings regtype[] := '{text,varchar}';
  -- A numeric's modifier holds its precision and its scale, which may be negative.
  old_scale integer := ((old_modifier - 4) & 2047 # 1024) - 1024;
  new_scale integer := ((new_modifier - 4) & 2047 # 1024) - 1024;
  old_digits integer := ((old_modifier - 4) >> 16) - old_scale;
  new_digits integer := ((new_modifier - 4) >> 16) - new_scale;
  old_element regtype := (SELECT oid FROM pg_type WHERE typarray = old_type);
  new_element regtype := (SELECT oid FROM pg_type WHERE typarray = new_type);
BEGIN
  RETURN CASE
    WHEN (old_type, old_modifier) = (new_type, new_modifier) THEN true
    WHEN old_element IS NOT NULL AND new_element IS NOT NULL THEN
      ashcan_private.is_widening(old_element, old_modifier, new_element, new_modifier)
    WHEN old_type = ANY (integers) AND new_type = 'numeric'::regtype THEN
      -- Whole numbers that gain decimals are often cents that became an amount.
      new_modifier > 0 AND new_scale = 0 AND new_digits >= (ARRAY[5, 10, 19])[array_position(integers, old_type)]
    WHEN old_type = ANY (integers) THEN array_position(integers, new_type) > array_position(integers, old_type)
    WHEN old_type = 'real'::regtype THEN new_type = 'float8'::regtype
    WHEN old_type = 'numeric'::regtype AND new_type = old_type AND new_modifier > 0 THEN
      old_modifier > 0 AND new_digits >= old_digits AND new_scale >= old_scale
    WHEN old_type = ANY (strings) AND new_type = ANY (strings)
    OR old_type = new_type AND old_type = ANY ('{numeric,bpchar,varbit,timestamp,timestamptz,time,timetz}'::regtype[]) THEN
      new_modifier = -1 OR old_modifier BETWEEN 0 AND new_modifier
  END IS TRUE;
END;
$$;

CREATE OR REPLACE FUNCTION ashcan_private.is_own_retype(layout integer, place integer, new_type regtype, new_modifier integer)
RETURNS boolean
LANGUAGE sql STABLE
RETURN EXISTS (
  SELECT FROM ashcan.own_retype WHERE (layout_id, field, type, modifier) = (layout, place, new_type, new_modifier)
);

-- For a package's SECURITY DEFINER routine, after it has changed the type of a column, which is given as it was before.
CREATE OR REPLACE FUNCTION ashcan_private.note_own_retype(was pg_attribute)
RETURNS void
LANGUAGE plpgsql
AS $$
BEGIN
  INSERT INTO ashcan.own_retype
  SELECT l.id, place, a.atttypid, a.atttypmod
  FROM
    ashcan.layout l,
    array_position(ashcan_private.numbers_now(l), was.attnum) place,
    pg_attribute a
  WHERE
    l.relation = was.attrelid
    AND (a.attrelid, a.attnum) = (was.attrelid, was.attnum)
    AND place IS NOT NULL
    AND (
      ashcan_private.is_widening(l.types[place], l.modifiers[place], was.atttypid, was.atttypmod)
      OR ashcan_private.is_own_retype(l.id, place, was.atttypid, was.atttypmod)
    )
  ON CONFLICT (layout_id, field) DO UPDATE
  SET
    type = excluded.type,
    modifier = excluded.modifier;
END;
$$;

-- For a package's SECURITY DEFINER routine: this column, with the type that it has now, means what the field meant.
CREATE OR REPLACE FUNCTION ashcan_private.note_own_successor(layout integer, place integer, relation regclass, name text)
RETURNS void
LANGUAGE sql
SET search_path FROM CURRENT
AS $$
  INSERT INTO ashcan.own_retype
  SELECT layout, place, atttypid, atttypmod FROM pg_attribute WHERE attrelid = relation AND attname = name
  ON CONFLICT (layout_id, field) DO UPDATE
  SET
    type = excluded.type,
    modifier = excluded.modifier;
$$;

-- The caller's expression for a column, over some fields by the names and types that they had.
CREATE OR REPLACE FUNCTION ashcan_private.using_sql(l ashcan.layout, places integer[], a pg_attribute, expression text)
RETURNS text
LANGUAGE plpgsql
AS $$
DECLARE
  -- Cast to a length, a string would be cut in silence. The INSERT refuses it instead.
  type_name text := format_type(
    a.atttypid,
    CASE
      WHEN a.atttypid = ANY ('{varchar,bpchar,varbit,varchar[],bpchar[]}'::regtype[]) THEN -1
      ELSE a.atttypmod
    END
  );
  fields text := (
    SELECT
      string_agg(
        format(
          'f[%s]::%s AS %I', place,
          coalesce((SELECT format_type(oid, l.modifiers[place]) FROM pg_type WHERE oid = l.types[place]), 'text'),
          l.names[place]
        ),
        ', '
      )
    FROM unnest(places) place
  );
  result text := format(E'(SELECT (%s\n)::%s FROM (SELECT %s) deleted)', expression, type_name, fields);
BEGIN
  EXECUTE format('SELECT %s FROM (SELECT NULL::text[] AS f OFFSET 0) r LIMIT 0', result);
  RETURN result;
EXCEPTION WHEN syntax_error_or_access_rule_violation OR data_exception OR invalid_schema_name THEN
  PERFORM ashcan_private.fail(
    'invalid', 'invalid_expression', format('Postgres cannot use the expression for %I.', a.attname),
    'Nothing was restored. It may use the columns as they were named at the delete; give your own functions and types '
 'with their schema.',
    SQLERRM
  );
END;
$$;

-- The enum or composite type within a field whose text may mean something else now; NULL if there is none.
CREATE OR REPLACE FUNCTION ashcan_private.misread_type(layout integer, place integer, options jsonb)
RETURNS text
LANGUAGE sql STABLE
RETURN options -> 'misread' ->> (layout || ' ' || place);

-- How a field becomes a value of the column a, or with no place, how a new column is filled. The way is "same", "cast",
-- "using", or "unsafe" for a cast that the caller has not asked for; NULL for a new column with no expression.
-- given_as is the member of options.using that was used.
CREATE OR REPLACE FUNCTION ashcan_private.conversion(
  l ashcan.layout,
  place integer,
  a pg_attribute,
  options jsonb,
  OUT way text,
  OUT expression text,
  OUT given_as text
)
LANGUAGE plpgsql
AS $$
DECLARE
  old_type regtype := l.types[place];
  new_type regtype := a.atttypid;
  misread boolean := ashcan_private.misread_type(l.id, place, options) IS NOT NULL;
  same boolean := (old_type, l.modifiers[place]) IS NOT DISTINCT FROM (new_type, a.atttypmod) AND NOT misread;
  own boolean;
BEGIN
  -- Among several layouts, one that has today's type was deleted after the ALTER, or is another table's.
  IF options -> 'using' IS NOT NULL AND (NOT same OR (options -> 'single_layout')::boolean AND l.kind = 'rows') THEN
    SELECT key
    INTO given_as
    FROM
      jsonb_object_keys(options -> 'using') key,
      pg_identify_object_as_address('pg_class'::regclass, a.attrelid, a.attnum) address
    WHERE
      key = a.attname
      OR key IN (array_to_string(address.object_names, '.'), array_to_string(address.object_names[2:], '.'))
    ORDER BY length(key) DESC
    LIMIT 1;
  END IF;
  IF given_as IS NOT NULL THEN
    way := 'using';
    expression := ashcan_private.using_sql(
      l, CASE l.kind WHEN 'rows' THEN ARRAY(SELECT generate_subscripts(l.names, 1)) ELSE ARRAY[place] END, a,
      options -> 'using' ->> given_as
    );
    RETURN;
  ELSIF place IS NULL THEN
    RETURN;
  END IF;
  expression := ashcan_private.value_sql(place, old_type, l.modifiers[place], new_type, a.atttypmod);
  IF same THEN
    way := 'same';
    RETURN;
  END IF;
  own := ashcan_private.is_own_retype(l.id, place, new_type, a.atttypmod);
  -- Ashcan changes times at UTC, whatever zone the restore runs in.
  IF own AND old_type IN ('date'::regtype, 'timestamp'::regtype) AND new_type = 'timestamptz'::regtype THEN
    expression := format('(f[%s]::timestamp AT TIME ZONE ''UTC'')', place);
  ELSIF own AND old_type = 'timestamptz'::regtype AND new_type = 'timestamp'::regtype THEN
    expression := format('(f[%s]::timestamptz AT TIME ZONE ''UTC'')', place);
  END IF;
  way := CASE
    WHEN own
    OR (options -> 'cast')::boolean
    OR NOT misread
    AND ashcan_private.is_widening(old_type, l.modifiers[place], new_type, a.atttypmod)
    AND NOT ashcan_private.was_converted(l, place, a)
    -- A copy may show any value as text.
    OR options -> 'destination' IS NOT NULL AND new_type IN ('text'::regtype, 'varchar'::regtype) THEN 'cast'
    ELSE 'unsafe'
  END;
END;
$$;

CREATE OR REPLACE FUNCTION ashcan_private.holds_values(
  layout integer,
  place integer,
  batch_ids bigint[],
  entry_ids bigint[]
)
RETURNS boolean
LANGUAGE plpgsql
AS $$
DECLARE
  result boolean;
BEGIN
  EXECUTE format(
    'SELECT EXISTS (SELECT FROM %s WHERE f[%s] IS NOT NULL)', ashcan_private.read_fields_sql(layout, ARRAY[place]), place
  )
  INTO result
  USING batch_ids, entry_ids;
  RETURN result;
END;
$$;

CREATE OR REPLACE FUNCTION ashcan_private.old_type_name(type regtype, modifier integer)
RETURNS text
LANGUAGE sql STABLE
RETURN coalesce((SELECT format_type(oid, modifier) FROM pg_type WHERE oid = type), 'of a type dropped since');

CREATE OR REPLACE FUNCTION ashcan_private.remark(code text, relation text, column_name text, message text)
RETURNS jsonb
LANGUAGE sql STABLE
RETURN jsonb_build_object('code', code, 'table', relation, 'column', column_name, 'message', message);

-- What has become of a field's type, as a sentence without its end.
CREATE OR REPLACE FUNCTION ashcan_private.type_change(l ashcan.layout, place integer, a pg_attribute, options jsonb)
RETURNS text
LANGUAGE sql STABLE
RETURN format('The column %I of %s ', a.attname, a.attrelid::regclass) || CASE
  WHEN l.types[place] = a.atttypid AND ashcan_private.misread_type(l.id, place, options) IS NOT NULL THEN format(
    'holds values of the type %s, in which a label has passed to another value or an attribute was replaced',
    ashcan_private.misread_type(l.id, place, options)
  )
  ELSE format(
    'was %s and is now %s', ashcan_private.old_type_name(l.types[place], l.modifiers[place]),
    format_type(a.atttypid, a.atttypmod)
  )
END;

CREATE OR REPLACE FUNCTION ashcan_private.type_problem(l ashcan.layout, place integer, a pg_attribute, options jsonb)
RETURNS jsonb
LANGUAGE sql STABLE
RETURN ashcan_private.remark(
  'type_changed', a.attrelid::regclass::text, a.attname,
  format(
    CASE
      WHEN (l.types[place], l.modifiers[place]) = (a.atttypid, a.atttypmod) THEN
        '%s, so the deleted text may mean something else now. If it means the same, go on with --cast (cast_types => '
        'true). Otherwise convert it: --using ''%s=EXPRESSION'' (using_expressions => ...).'
      ELSE
        '%s, and that change may have converted its values. If it only cast them, go on with --cast (cast_types => '
        'true). Otherwise repeat its USING expression: --using ''%s=EXPRESSION'' (using_expressions => ...).'
    END,
    ashcan_private.type_change(l, place, a, options), a.attname
  )
);
