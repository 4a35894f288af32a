-- Adding the links that a delete cut. The general way is a statement for each foreign key, which capture/links.sql writes
-- and Postgres must plan each time. The few links to one deleted row are found more quickly in the rows' text.

-- After an UPDATE that some trigger ran. The trigger names no columns, since that would stop them from being altered.
CREATE OR REPLACE FUNCTION ashcan_private.capture_links()
RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER
SET search_path FROM CURRENT
SET DateStyle = 'ISO, YMD'
SET IntervalStyle = 'postgres'
SET TimeZone = 'UTC'
SET extra_float_digits = 3
SET bytea_output = 'hex'
SET lc_monetary = 'C'
SET plan_cache_mode = force_generic_plan
SET jit = off
AS $$
#variable_conflict use_variable
DECLARE
  done boolean;
  batch bigint;
  statement text;
BEGIN
  SELECT
    CASE
      WHEN ashcan_private.planned_link_keys(ashcan_private.planned_table(ROW(CASE WHEN false THEN OLD END))) IS NULL THEN false
      WHEN (current_setting('ashcan.batch', true) LIKE 'single%') IS NOT TRUE THEN false
      WHEN EXISTS (SELECT FROM old_rows OFFSET 32) THEN false
      ELSE ashcan_private.add_links_to_single(
        TG_RELID, ashcan_private.planned_layout(ROW(CASE WHEN false THEN OLD END), 'ashcan.layout'),
        ashcan_private.planned_link_keys(ashcan_private.planned_table(ROW(CASE WHEN false THEN OLD END))),
        ARRAY(SELECT textin(record_out(o.*)) FROM old_rows o), ARRAY(SELECT textin(record_out(n.*)) FROM new_rows n)
      )
    END
  INTO done
  FROM old_rows;
  IF done IS NOT FALSE THEN
    RETURN NEW;
  END IF;
  -- The parent's capture has run by now. If no batch is running, the UPDATE was some other trigger's.
  batch := ashcan.current_batch();
  IF batch IS NOT NULL THEN
    FOREACH statement IN ARRAY ashcan_private.cut_links_sql(TG_RELID, NOT EXISTS (SELECT FROM old_rows OFFSET 1)) LOOP
      EXECUTE statement USING batch;
    END LOOP;
  END IF;
  RETURN NEW;
END;
$$;

-- The values of some columns, from the fields of a row whose layout has the given numbers.
CREATE OR REPLACE FUNCTION ashcan_private.values_of(wanted smallint[], fields text[], numbers smallint[])
RETURNS text[]
LANGUAGE plpgsql IMMUTABLE
AS $$
DECLARE
  number smallint;
  picked text[];
BEGIN
  FOREACH number IN ARRAY wanted LOOP
    picked := array_append(picked, fields[array_position(numbers, number)]);
  END LOOP;
  RETURN picked;
END;
$$;

-- Adds the links that referred to the row of the running single, from the updated rows before and after. Returns false,
-- and adds nothing, if any other reference has changed, if two keys have, or if a layout is not known yet.
CREATE OR REPLACE FUNCTION ashcan_private.add_links_to_single(
  child regclass,
  planned_layout integer,
  keys ashcan_private.link_key[],
  old_texts text[],
  new_texts text[]
)
RETURNS boolean
LANGUAGE plpgsql
SET enable_seqscan = off
AS $$
DECLARE
  whole_id integer := coalesce(planned_layout, ashcan_private.layout_of(child));
  known record;
  link record;
  key ashcan_private.link_key;
  cut_key ashcan_private.link_key;
  old_fields text[];
  new_fields text[];
  was text[];
  links text[];
BEGIN
  SELECT
    s.id AS batch,
    parent.relation AS parent,
    parent.numbers AS parent_numbers,
    ashcan_private.fields(s.row_text, cardinality(parent.numbers)) AS parent_fields,
    whole.numbers
  INTO known
  FROM
    ashcan.batch_single s
    JOIN ashcan.layout parent ON parent.id = s.layout_id
    JOIN ashcan.layout whole ON whole.id = whole_id AND whole.omitted IS NULL
  WHERE
    s.ctid = substr(current_setting('ashcan.batch', true), 7)::tid
    AND ashcan_private.is_of_transaction(ashcan_private.header_of(s))
    AND ashcan_private.is_running(ashcan_private.header_of(s));
  IF NOT FOUND THEN
    RETURN false;
  END IF;
  FOR turn IN 1..cardinality(old_texts) LOOP
    old_fields := ashcan_private.fields(old_texts[turn], cardinality(known.numbers));
    new_fields := ashcan_private.fields(new_texts[turn], cardinality(known.numbers));
    FOREACH key IN ARRAY keys LOOP
      was := ashcan_private.values_of(key.numbers, old_fields, known.numbers);
      CONTINUE WHEN was = ashcan_private.values_of(key.numbers, new_fields, known.numbers);
      IF
        key.parent <> known.parent
        OR array_position(was, NULL) IS NOT NULL
        OR was <> ashcan_private.values_of(key.parent_numbers, known.parent_fields, known.parent_numbers)
        OR key.numbers <> cut_key.numbers
      THEN
        RETURN false;
      END IF;
      IF links IS NULL THEN
        cut_key := key;
        SELECT l.id, l.numbers[:cardinality(l.numbers) - l.link_size] AS as_left
        INTO link
        FROM ashcan.layout l
        WHERE l.source = child AND l.signature = whole_id::bigint || key.signature AND l.relation = child;
        IF NOT FOUND THEN
          RETURN false;
        END IF;
      END IF;
      links := links || ashcan_private.join_fields(ashcan_private.values_of(link.as_left, new_fields, known.numbers) || was);
    END LOOP;
  END LOOP;
  IF links IS NOT NULL THEN
    INSERT INTO ashcan.batch_chunk (batch_id, layout_id, kind, row_count, rows)
    VALUES (known.batch, link.id, 'links', cardinality(links), links);
  END IF;
  RETURN true;
END;
$$;
