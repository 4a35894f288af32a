-- Postgres prints an xml value without parts of its declaration, while a cast to text gives all of it.

-- The cast that lets a value of this type be printed whole, if it needs one. No user can have written either cast.
CREATE OR REPLACE FUNCTION ashcan_private.xml_cast(type regtype)
RETURNS text
LANGUAGE plpgsql STABLE STRICT
AS $$
BEGIN
  RETURN CASE
    WHEN type = 'xml'::regtype THEN '::text'
    WHEN type = 'xml[]'::regtype THEN '::text[]'
    -- Lower numbers are built-in types, of which none is a domain.
    WHEN type::oid >= 10000 THEN ashcan_private.xml_cast((SELECT nullif(typbasetype, 0) FROM pg_type WHERE oid = type))
  END;
END;
$$;

CREATE OR REPLACE FUNCTION ashcan_private.has_xml(types regtype[])
RETURNS boolean
LANGUAGE plpgsql STABLE
AS $$
BEGIN
  RETURN EXISTS (SELECT FROM unnest(types) type WHERE ashcan_private.xml_cast(type) IS NOT NULL);
END;
$$;

-- SQL for the text of a row o that has this layout.
CREATE OR REPLACE FUNCTION ashcan_private.row_text_sql(l ashcan.layout)
RETURNS text
LANGUAGE plpgsql STABLE
AS $$
BEGIN
  IF NOT ashcan_private.has_xml(l.types) THEN
    RETURN 'textin(record_out(o.*))';
  END IF;
  RETURN (
    SELECT
      format(
        'textin(record_out(ROW(%s)))',
        string_agg(format('o.%I%s', name, ashcan_private.xml_cast(type)), ', ' ORDER BY place)
      )
    FROM unnest(l.names, l.types) WITH ORDINALITY f (name, type, place)
  );
END;
$$;
