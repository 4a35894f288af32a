-- The trash keeps an enum value as its label, and a composite value as its attributes in order. If a label passes to
-- another value, or an attribute is replaced, that text still reads but means something else. Postgres keeps no history
-- of a type, so each sync notes the members, and a restore compares them. A member that came after the last note is
-- judged by the age of its row in the catalog. A delete does nothing for it.

-- The enums and composite types that values of these types can hold, at any depth.
CREATE OR REPLACE FUNCTION ashcan_private.types_within(types regtype[])
RETURNS SETOF regtype
LANGUAGE plpgsql STABLE
SET plan_cache_mode = force_generic_plan
SET jit = off
AS $$
BEGIN
  RETURN QUERY WITH RECURSIVE within(type) AS (
      SELECT unnest(types)::oid
      UNION
      SELECT part.type
      FROM
        within w,
        LATERAL (
          SELECT unnest(ARRAY[typbasetype, typelem]) FROM pg_type WHERE oid = w.type
          UNION ALL
          SELECT rngsubtype FROM pg_range WHERE w.type IN (rngtypid, rngmultitypid)
          UNION ALL
          SELECT atttypid FROM pg_attribute WHERE attrelid = (SELECT typrelid FROM pg_type WHERE oid = w.type) AND attnum > 0
        ) part (type)
    )
    SELECT type::regtype FROM within WHERE (SELECT typtype FROM pg_type WHERE oid = type) IN ('e', 'c');
END;
$$;

-- Postgres's own types have the lower oids, and never change.
CREATE OR REPLACE FUNCTION ashcan_private.is_user_type(type regtype)
RETURNS boolean
LANGUAGE sql IMMUTABLE
RETURN type::oid >= 16384;

-- A type as it is now. The id is that of its last version if nothing has changed since, and otherwise NULL.
CREATE OR REPLACE FUNCTION ashcan_private.present_version(wanted regtype)
RETURNS ashcan.type_version
LANGUAGE plpgsql STABLE
AS $$
DECLARE
  last ashcan.type_version := (SELECT v FROM ashcan.type_version v WHERE type = wanted ORDER BY id DESC LIMIT 1);
  present ashcan.type_version;
BEGIN
  present.type := wanted;
  present.numbering := ashcan_private.cluster() || ' ' || wanted::oid;
  SELECT coalesce(array_agg(name ORDER BY rank), '{}'), coalesce(array_agg(catalog_id ORDER BY rank), '{}')
  INTO present.names, present.catalog_ids
  FROM (
    SELECT enumlabel, oid::bigint, enumsortorder FROM pg_enum WHERE enumtypid = wanted
    UNION ALL
    SELECT attname, attnum, attnum
    FROM pg_attribute
    WHERE attrelid = (SELECT typrelid FROM pg_type WHERE oid = wanted) AND attnum > 0 AND NOT attisdropped
  ) member (name, catalog_id, rank);
  IF (present.numbering, present.names, present.catalog_ids) = (last.numbering, last.names, last.catalog_ids) THEN
    RETURN last;
  END IF;

  present.numbers := ARRAY(
    WITH
      -- A reload gives new catalog ids, but keeps names and order. Members never change places, so namesakes that did
      -- are not the same members.
      member AS (
        SELECT
          place,
          CASE
            WHEN present.numbering = last.numbering THEN array_position(last.catalog_ids, catalog_id)
            ELSE array_position(last.names, name)
          END AS was
        FROM unnest(present.names, present.catalog_ids) WITH ORDINALITY m (name, catalog_id, place)
      ),
      paired AS (
        SELECT
          place,
          CASE
            WHEN was = max(was) OVER (ORDER BY place) AND was = min(was) OVER (ORDER BY place DESC) THEN last.numbers[was]
          END AS number
        FROM member
      )
    SELECT
      coalesce(
        number,
        (SELECT coalesce(max(n), 0) FROM ashcan.type_version v, unnest(v.numbers) n WHERE v.type = wanted)
        + count(*) FILTER (WHERE number IS NULL) OVER (ORDER BY place)
      )
    FROM paired
    ORDER BY place
  );
  RETURN present;
END;
$$;

-- Notes the types of protected tables and of trashed rows, where they are new or have changed.
CREATE OR REPLACE FUNCTION ashcan_private.note_types()
RETURNS void
LANGUAGE plpgsql SECURITY DEFINER
SET search_path FROM CURRENT
AS $$
DECLARE
  types regtype[] := ARRAY(
    SELECT type FROM ashcan.layout, unnest(layout.types) type WHERE ashcan_private.is_user_type(type)
    UNION
    SELECT atttypid
    FROM pg_attribute
    WHERE attrelid = ANY (ARRAY(SELECT relation FROM ashcan.protection WHERE wanted)) AND ashcan_private.is_user_type(atttypid)
  );
BEGIN
  INSERT INTO ashcan.type_version (type, numbering, names, catalog_ids, numbers, committed_at)
  SELECT
    v.type,
    v.numbering,
    v.names,
    v.catalog_ids,
    v.numbers,
    (SELECT clock_timestamp() FROM ashcan.type_version WHERE type = v.type LIMIT 1)
  FROM
    ashcan_private.types_within(types) t (type),
    ashcan_private.present_version(t.type) v
  WHERE v.id IS NULL;
END;
$$;

CREATE OR REPLACE FUNCTION ashcan_private.stamp_commit()
RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER
SET search_path FROM CURRENT
AS $$
BEGIN
  UPDATE ashcan.type_version SET committed_at = clock_timestamp() WHERE id = NEW.id;
  RETURN NULL;
END;
$$;

DO $$
BEGIN
  IF NOT EXISTS (SELECT FROM pg_trigger WHERE tgrelid = 'ashcan.type_version'::regclass AND tgname = 'stamp_commit') THEN
    CREATE CONSTRAINT TRIGGER stamp_commit AFTER INSERT ON ashcan.type_version INITIALLY DEFERRED
    FOR EACH ROW WHEN (NEW.committed_at IS NOT NULL) EXECUTE FUNCTION ashcan_private.stamp_commit();
  END IF;
END $$;

-- Whether text that was written at one of these times may read as another value of the type now. A change came at some
-- time between two notes, so text from that time may be of either version. Text that no longer reads at all is left to
-- the INSERT, which refuses it.
CREATE OR REPLACE FUNCTION ashcan_private.may_misread(wanted regtype, times timestamptz[])
RETURNS boolean
LANGUAGE sql STABLE
RETURN EXISTS (
  SELECT
  FROM
    ashcan_private.present_version(wanted) present,
    (
      SELECT
        names,
        numbers,
        lag(noted_at, 1, '-infinity') OVER (ORDER BY id) AS earliest,
        coalesce(lead(committed_at) OVER (ORDER BY id), 'infinity') AS latest
      FROM ashcan.type_version
      WHERE type = wanted
    ) past
  WHERE
    CASE (SELECT typtype FROM pg_type WHERE oid = wanted)
      WHEN 'c' THEN cardinality(past.numbers) = cardinality(present.numbers) AND past.numbers <> present.numbers
      ELSE EXISTS (
        SELECT
        FROM unnest(past.names, past.numbers) label (name, number)
        WHERE number <> present.numbers[array_position(present.names, name)]
      )
    END
    AND EXISTS (SELECT FROM unnest(times) at WHERE at BETWEEN past.earliest AND past.latest)
);

-- A type's members that were added or renamed after the type was made, with the age of that in transactions. Of a
-- composite type only the last attribute counts, and only if another was dropped: the older of the two gives the age.
CREATE OR REPLACE FUNCTION ashcan_private.late_members(wanted regtype)
RETURNS TABLE (name text, catalog_id bigint, member_age integer, type_age integer)
LANGUAGE sql STABLE
BEGIN ATOMIC
  SELECT m.name, m.catalog_id, m.age, age(made.xmin)
  FROM
    pg_type t
    -- Unlike the type's own row, this one is never written again.
    JOIN pg_depend made ON (made.classid, made.objid, made.refobjid) = (t.tableoid, t.typarray, t.oid),
    LATERAL (
      SELECT enumlabel::text, oid::bigint, age(xmin) FROM pg_enum WHERE enumtypid = t.oid
      UNION ALL
      (
        SELECT last.attname::text, last.attnum, greatest(age(last.xmin), age(dropped.xmin))
        FROM
          pg_attribute last
          JOIN pg_attribute dropped ON dropped.attrelid = last.attrelid AND dropped.attisdropped
        WHERE last.attrelid = t.typrelid AND NOT last.attisdropped
        ORDER BY 2 DESC, 3
        LIMIT 1
      )
    ) m (name, catalog_id, age)
  WHERE t.oid = wanted AND m.age < age(made.xmin);
END;

-- A transaction that lies ahead came with a dump from another cluster.
CREATE OR REPLACE FUNCTION ashcan_private.age_of(transaction xid8)
RETURNS integer
LANGUAGE sql
RETURN CASE WHEN transaction > pg_current_xact_id() THEN 2147483647 ELSE age(transaction::xid) END;

CREATE OR REPLACE FUNCTION ashcan_private.batch_ages(batch_ids bigint[])
RETURNS TABLE (batch bigint, batch_age integer)
LANGUAGE plpgsql SECURITY DEFINER
SET search_path FROM CURRENT
SET enable_seqscan = off
AS $$
BEGIN
  PERFORM ashcan_private.lock_batches(batch_ids);
  PERFORM ashcan_private.unfold(batch_ids);
  RETURN QUERY SELECT id, ashcan_private.age_of(xid) FROM ashcan.batch_header WHERE id = ANY (batch_ids);
END;
$$;

-- Whether a field holds the name of a member that no note had seen by the delete, and that got its name only afterwards.
-- The text must then have meant another member. A reload makes the whole type newer than the batch, and so tells nothing.
CREATE OR REPLACE FUNCTION ashcan_private.names_later_member(wanted regtype, layout integer, place integer, batch_ids bigint[])
RETURNS boolean
LANGUAGE plpgsql
AS $$
DECLARE
  is_enum boolean := (SELECT typtype = 'e' FROM pg_type WHERE oid = wanted);
  member record;
  suspects bigint[];
  holds boolean;
BEGIN
  FOR member IN
    SELECT
      m.*,
      (
        SELECT coalesce(min(noted_at), 'infinity')
        FROM ashcan.type_version
        WHERE type = wanted AND names[array_position(catalog_ids, m.catalog_id)] = m.name
      ) AS noted_at
    FROM ashcan_private.late_members(wanted) m
  LOOP
    suspects := ARRAY(SELECT id FROM ashcan_private.headers WHERE id = ANY (batch_ids) AND deleted_at < member.noted_at);
    CONTINUE WHEN suspects = '{}';
    suspects := ARRAY(
      SELECT batch FROM ashcan_private.batch_ages(suspects) WHERE batch_age >= member.member_age AND batch_age < member.type_age
    );
    EXECUTE format('SELECT EXISTS (SELECT FROM %s WHERE f[%s] ~ $3)', ashcan_private.read_fields_sql(layout, ARRAY[place]), place)
    INTO holds
    USING suspects, NULL::bigint[],
      -- The label as a whole value, or as a part of an array, a range or a composite value.
      CASE WHEN is_enum THEN format('(^|[[({,\x22])%s($|[])},\x22\\])', ashcan_private.literal_pattern(member.name)) ELSE '' END;
    IF holds THEN
      RETURN true;
    END IF;
  END LOOP;
  RETURN false;
END;
$$;

-- The fields of these batches that may read as other values now, each with the type that has changed, as
-- {"<layout> <place>": "<type>"}.
CREATE OR REPLACE FUNCTION ashcan_private.misread_fields(batch_ids bigint[])
RETURNS jsonb
LANGUAGE plpgsql
AS $$
DECLARE
  part record;
  result jsonb := '{}';
BEGIN
  IF NOT EXISTS (SELECT FROM ashcan.layout, unnest(types) type WHERE ashcan_private.is_user_type(type)) THEN
    RETURN result;
  END IF;
  FOR part IN
    SELECT l.id, l.types, e.batch_ids
    FROM
      (
        SELECT layout_id, array_agg(DISTINCT batch_id) AS batch_ids
        FROM ashcan_private.entries
        WHERE batch_id = ANY (misread_fields.batch_ids) AND kind IN ('rows', 'links')
        GROUP BY layout_id
      ) e
      JOIN ashcan.layout l ON l.id = e.layout_id
  LOOP
    SELECT result || coalesce(jsonb_object_agg(part.id || ' ' || f.place, changed::text), '{}')
    INTO result
    FROM
      (SELECT * FROM unnest(part.types) WITH ORDINALITY f (type, place) WHERE ashcan_private.is_user_type(type)) f,
      ashcan_private.types_within(ARRAY[f.type]) changed
    WHERE
      ashcan_private.may_misread(changed, ARRAY(SELECT deleted_at FROM ashcan.batches WHERE id = ANY (part.batch_ids)))
      OR ashcan_private.names_later_member(changed, part.id, f.place::integer, part.batch_ids);
  END LOOP;
  RETURN result;
END;
$$;
