-- Which batch the deletes of the running command go into. Every DELETE pays for these.

-- A reloaded batch may have any xid. After a COMMIT in a procedure, the transaction is younger than the statement.
CREATE OR REPLACE FUNCTION ashcan_private.is_of_transaction(batch ashcan.batch_header)
RETURNS boolean
LANGUAGE sql
RETURN batch.xid = pg_current_xact_id() AND batch.deleted_at >= least(now(), statement_timestamp());

-- The setting ashcan.batch points at this transaction's latest batch. Any role can change it, so the batch counts only
-- if this transaction made it.
CREATE OR REPLACE FUNCTION ashcan_private.latest_batch()
RETURNS ashcan.batch_header
LANGUAGE plpgsql
AS $$
DECLARE
  latest ashcan.batch_header := ashcan_private.header_at(current_setting('ashcan.batch', true));
BEGIN
  RETURN CASE WHEN ashcan_private.is_of_transaction(latest) THEN latest END;
END;
$$;

CREATE OR REPLACE FUNCTION ashcan_private.is_running(batch ashcan.batch_header)
RETURNS boolean
LANGUAGE sql STABLE
RETURN batch.state = 'trashed'
AND (
  batch.gathering
  OR batch.deleted_at = statement_timestamp()
  AND current_setting('ashcan.batch_ended', true) IS DISTINCT FROM 'on'
);

-- What the application says of itself in a setting.
CREATE OR REPLACE FUNCTION ashcan_private.said(setting text)
RETURNS text
LANGUAGE sql STABLE
RETURN left(nullif(current_setting(setting, true), ''), 256);

-- The running command's batch, made if there is none yet. With a via, always a new one.
CREATE OR REPLACE FUNCTION ashcan_private.open_batch(
  via text DEFAULT NULL,
  command text DEFAULT NULL,
  actor text DEFAULT NULL
)
RETURNS bigint
LANGUAGE plpgsql
AS $$
DECLARE
  latest ashcan.batch_header;
  opened bigint;
  address text;
BEGIN
  IF current_setting('ashcan.batch', true) <> '' THEN
    latest := ashcan_private.latest_batch();
    IF via IS NULL AND ashcan_private.is_running(latest) THEN
      address := set_config('ashcan.last_batch', latest.id::text, true);
      RETURN latest.id;
    END IF;
    address := set_config('ashcan.batch_ended', '', true);
  END IF;
  INSERT INTO ashcan.batch_header
    (deleted_at, xid, first_id, gathering, via, role, application_name, actor, request_id, command)
  VALUES
    (
      statement_timestamp(), pg_current_xact_id(), coalesce(latest.first_id, latest.id), via IS NOT NULL,
      coalesce(via, 'command'), ashcan_private.session_role(), nullif(current_setting('application_name'), ''),
      coalesce(left(actor, 256), ashcan_private.said('ashcan.actor')), ashcan_private.said('ashcan.request_id'),
      ashcan_private.command_text(latest, command)
    )
  RETURNING id, set_config('ashcan.batch', ctid::text, true), set_config('ashcan.last_batch', id::text, true)
  INTO opened, address, address;
  RETURN opened;
END;
$$;

-- Before a DELETE. A connection keeps a copy of a trigger function for every table, so this one does little itself.
CREATE OR REPLACE FUNCTION ashcan_private.start_command()
RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER
SET search_path FROM CURRENT
AS $$
DECLARE
  stack text;
BEGIN
  IF
    current_setting('ashcan.batch', true) <> ''
    OR TG_RELID IS DISTINCT FROM ashcan_private.planned_childless(ashcan_private.planned_table(ROW(CASE WHEN false THEN OLD END)))
  THEN
    GET DIAGNOSTICS stack = PG_CONTEXT;
    stack := ashcan_private.note_command(TG_RELID, stack);
  END IF;
  RETURN NEW;
END;
$$;

-- Commands sent in one message share a timestamp, so a DELETE that no function or trigger encloses ends the batch before
-- it. Then this sees to any child of the table that no trigger of ours watches.
CREATE OR REPLACE FUNCTION ashcan_private.note_command(source oid, stack text)
RETURNS void
LANGUAGE plpgsql
SET enable_seqscan = off
SET jit = off
AS $$
BEGIN
  IF current_setting('ashcan.batch', true) <> '' AND strpos(stack, E'\n') = 0 THEN
    stack := set_config('ashcan.batch_ended', 'on', true) || set_config('ashcan.last_batch', '', true);
  END IF;
  PERFORM
  FROM pg_trigger action
  WHERE
    tgrelid = source
    AND tgfoid = ANY (ashcan_private.delete_actions())
    AND NOT EXISTS (
      SELECT
      FROM pg_trigger ours
      WHERE
        ours.tgrelid = action.tgconstrrelid
        AND ours.tgname = ashcan_private.watcher_of(action.tgfoid)
        AND ours.tgenabled = 'A'
      OFFSET 0
    );
  IF
    FOUND
    OR current_setting('transaction_isolation') <> 'read committed' AND ashcan_private.may_have_unseen_keys(ARRAY[source])
  THEN
    PERFORM ashcan_private.watch_children(ARRAY[source]);
  END IF;
END;
$$;

-- A role can set this for itself, so it proves nothing to anyone else.
CREATE OR REPLACE FUNCTION ashcan.last_batch()
RETURNS bigint
LANGUAGE sql
RETURN nullif(current_setting('ashcan.last_batch', true), '')::bigint;
COMMENT ON FUNCTION ashcan.last_batch IS 'The batch that the latest DELETE of this transaction made, or NULL.';

CREATE OR REPLACE FUNCTION ashcan.current_batch()
RETURNS bigint
LANGUAGE plpgsql SECURITY DEFINER
SET search_path FROM CURRENT
SET enable_seqscan = off
AS $$
DECLARE
  batch ashcan.batch_header := ashcan_private.latest_batch();
BEGIN
  RETURN CASE
    WHEN ashcan_private.is_running(batch)
    AND NOT ashcan_private.is_bypassed() THEN batch.id
  END;
END;
$$;
COMMENT ON FUNCTION ashcan.current_batch IS
  'For triggers that fire after ashcan_capture: the running command''s batch.';
