-- Deleting without keeping the rows.

CREATE OR REPLACE FUNCTION ashcan_private.may_bypass()
RETURNS boolean
LANGUAGE sql STABLE
RETURN has_function_privilege(
  ashcan_private.session_role()::name, 'ashcan_private.bypass_marker()'::regprocedure, 'EXECUTE'
);

-- The setting holds the transaction's id, so that it cannot outlive the transaction on a pooled connection.
-- In SQL it would be inlined, and a connection would keep a copy in the triggers' plans for every table.
CREATE OR REPLACE FUNCTION ashcan_private.is_bypassed()
RETURNS boolean
LANGUAGE plpgsql STABLE
AS $$
BEGIN
  RETURN coalesce(current_setting('ashcan.bypass', true) = pg_current_xact_id()::text, false) AND ashcan_private.may_bypass();
END;
$$;

CREATE OR REPLACE FUNCTION ashcan_private.refuse_bypass(role text)
RETURNS void
LANGUAGE plpgsql
SET search_path FROM CURRENT
AS $$
BEGIN
  RAISE insufficient_privilege
    USING
      MESSAGE = 'permission denied to bypass the trash',
      HINT = format('Its owner can run: SELECT ashcan.grant_bypass(%L);', role);
END;
$$;

-- Its callers may not look names up in the private schema, so its body is one that is bound when it is created.
CREATE OR REPLACE FUNCTION ashcan.bypass(enabled boolean DEFAULT true)
RETURNS void
LANGUAGE sql
BEGIN ATOMIC
  SELECT ashcan_private.refuse_bypass(ashcan_private.session_role()) WHERE NOT ashcan_private.may_bypass();
  SELECT
    set_config(
      'ashcan.bypass', CASE WHEN enabled THEN pg_current_xact_id()::text ELSE '' END, true
    );
END;
COMMENT ON FUNCTION ashcan.bypass IS 'Until this transaction ends, deleted rows are not kept.';
