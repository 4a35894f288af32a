-- The entries of tables that were given a retention of their own, and whose time was up at the given moment.
CREATE OR REPLACE FUNCTION ashcan_private.due_entries(batch bigint, deleted_at timestamptz, moment timestamptz)
RETURNS bigint[]
LANGUAGE plpgsql STABLE
SET enable_seqscan = off
SET jit = off
AS $$
BEGIN
  RETURN ARRAY(
    SELECT e.id
    FROM
      ashcan_private.entries e
      JOIN ashcan.layout l ON l.id = e.layout_id
      JOIN ashcan.protection p ON p.relation = coalesce(l.relation, l.relation_oid::regclass)
    WHERE e.batch_id = batch AND e.kind = 'rows' AND deleted_at + p.retention <= moment
  );
END;
$$;

-- Batches with something left to expire, rows or a command text, whose time was up at the given moment.
CREATE OR REPLACE FUNCTION ashcan_private.due(moment timestamptz, after_id bigint, most integer)
RETURNS SETOF bigint
LANGUAGE plpgsql STABLE SECURITY DEFINER
SET search_path FROM CURRENT
SET jit = off
SET enable_sort = off
AS $$
DECLARE
  shortest interval := least(ashcan_private.default_retention(), (SELECT min(retention) FROM ashcan.protection));
  longest interval := greatest(ashcan_private.default_retention(), (SELECT max(retention) FROM ashcan.protection));
BEGIN
  RETURN QUERY SELECT id
    FROM ashcan_private.headers
    WHERE
      holds_values
      AND id > after_id
      AND held_at IS NULL
      AND deleted_at <= moment - shortest
      AND (
        deleted_at <= moment - longest
        OR deleted_at + ashcan_private.retention_of(id) <= moment
        OR ashcan_private.due_entries(id, deleted_at, moment) <> '{}'
      )
    ORDER BY id
    LIMIT most;
END;
$$;

CREATE OR REPLACE FUNCTION ashcan_private.expire_batches(
  batch_ids bigint[],
  actor text,
  OUT batch_count integer,
  OUT row_count bigint
)
LANGUAGE plpgsql
AS $$
DECLARE
  whole bigint[] := ARRAY(
    SELECT id
    FROM ashcan_private.headers
    WHERE id = ANY (batch_ids) AND state = 'trashed' AND deleted_at + ashcan_private.retention_of(id) <= now()
    ORDER BY id
  );
  part record;
  gone bigint;
BEGIN
  UPDATE ashcan.batch_header
  SET
    command = NULL,
    actor = NULL,
    request_id = NULL,
    application_name = NULL
  WHERE id = ANY (batch_ids) AND state = 'restored';
  batch_count := cardinality(whole);
  row_count := 0;
  IF batch_count > 0 THEN
    row_count := ashcan_private.leave('expired', whole);
    PERFORM ashcan_private.record(
      'expire', actor, 'Retention ended', whole, row_count,
      jsonb_build_object('tables', ashcan_private.table_names(whole))
    );
  END IF;

  -- The others hold rows of a table with a shorter retention than the rest of them.
  FOR part IN
    SELECT id, ashcan_private.due_entries(id, deleted_at, now()) AS entry_ids
    FROM ashcan_private.headers
    WHERE id = ANY (batch_ids) AND state = 'trashed'
    ORDER BY id
  LOOP
    CONTINUE WHEN part.entry_ids = '{}';
    gone := ashcan_private.leave('expired', ARRAY[part.id], part.entry_ids);
    PERFORM ashcan_private.record('expire', actor, 'Retention ended', ARRAY[part.id], gone, '{"partial": true}');
    row_count := row_count + gone;
  END LOOP;
END;
$$;

-- Whether an expired batch is the first with rows of some parent table since a batch that is still in the trash. Only it
-- then tells a restore that the older batch's parents may have gone: see restore/purged-parents.sql.
CREATE OR REPLACE FUNCTION ashcan_private.warns_of_parents(batch bigint, transaction_id bigint)
RETURNS boolean
LANGUAGE plpgsql STABLE
AS $$
BEGIN
  RETURN EXISTS (
    SELECT
    FROM
      ashcan_private.entries e,
      LATERAL (
        SELECT coalesce(max(batch_id), 0) AS id
        FROM ashcan_private.entries
        WHERE layout_id = e.layout_id AND batch_id < batch AND outcome = 'expired'
      ) before
    WHERE
      e.batch_id = batch
      AND EXISTS (
        SELECT FROM ashcan_private.headers WHERE state = 'trashed' AND id > before.id AND id < batch
        UNION ALL
        SELECT FROM ashcan_private.headers WHERE state = 'trashed' AND first_id = transaction_id
      )
      AND (SELECT relation FROM ashcan.layout WHERE id = e.layout_id) IN (SELECT parent FROM ashcan_private.all_references)
  );
END;
$$;

-- Forgets some of the batches that expired whole over 30 days ago, and returns whether there may be more. Their audit
-- records stay. A batch from which anyone restored, purged or erased is never forgotten.
CREATE OR REPLACE FUNCTION ashcan_private.forget_expired()
RETURNS boolean
LANGUAGE plpgsql
SET jit = off
AS $$
DECLARE
  most constant integer := 10000;
  -- Mostly every batch in the trash is newer than those to forget.
  oldest bigint := (
    SELECT coalesce(first_id, id) FROM ashcan_private.headers WHERE state = 'trashed' ORDER BY id LIMIT 1
  );
  forgotten bigint[] := ARRAY(
    SELECT id
    FROM ashcan.batch_header b
    WHERE
      state = 'purged'
      AND closed_at < now() - INTERVAL '30 days'
      AND (SELECT every(outcome IS NOT DISTINCT FROM 'expired') FROM ashcan_private.entries WHERE batch_id = b.id)
      AND CASE WHEN id >= oldest THEN NOT ashcan_private.warns_of_parents(id, coalesce(first_id, id)) ELSE true END
    ORDER BY id
    LIMIT most
    FOR UPDATE SKIP LOCKED
  );
BEGIN
  PERFORM ashcan_private.drop_tallies(forgotten);
  DELETE FROM ashcan.batch_header WHERE id IN (SELECT unnest(forgotten));
  RETURN cardinality(forgotten) = most;
END;
$$;

-- One bounded step of expiry: at most 500 batches and, beyond the first, about 250 MB of rows. Call it again with
-- last_id, in a new transaction, until that is NULL. A batch that someone is restoring is left for the next run.
CREATE OR REPLACE FUNCTION ashcan_private.expire_step(
  after_id bigint DEFAULT 0,
  actor text DEFAULT NULL,
  OUT last_id bigint,
  OUT batch_count integer,
  OUT row_count bigint,
  OUT failures jsonb
)
LANGUAGE plpgsql SECURITY DEFINER
SET search_path FROM CURRENT
SET lock_timeout = '5s'
SET enable_seqscan = off
SET jit = off
AS $$
DECLARE
  step bigint[];
  batch bigint;
  done record;
BEGIN
  SELECT array_agg(id), max(id)
  INTO step, last_id
  FROM (
    SELECT id, sum(entries) OVER (ORDER BY id) - entries AS entries_before
    FROM
      ashcan_private.due(now(), after_id, 500) due (id),
      LATERAL (SELECT count(*) AS entries FROM ashcan_private.entries WHERE batch_id = due.id) c
  ) sized
  WHERE entries_before < 1000;
  step := ashcan_private.lock_free_batches(step);
  failures := '[]';
  IF last_id IS NULL THEN
    -- Past every batch, and still exact in JavaScript, so that the next step only goes on forgetting.
    last_id := CASE WHEN ashcan_private.forget_expired() THEN 9007199254740991 END;
  END IF;
  IF last_id IS NULL THEN
    PERFORM ashcan_private.drop_markers(), ashcan_private.refresh_layouts(), ashcan_private.adopt_newcomers();
    DELETE FROM ashcan.finished_work WHERE at < now() - INTERVAL '30 days';
  END IF;
  BEGIN
    SELECT * INTO batch_count, row_count FROM ashcan_private.expire_batches(step, actor);
  EXCEPTION WHEN OTHERS THEN
    batch_count := 0;
    row_count := 0;
    FOREACH batch IN ARRAY step LOOP
      BEGIN
        done := ashcan_private.expire_batches(ARRAY[batch], actor);
        batch_count := batch_count + done.batch_count;
        row_count := row_count + done.row_count;
      EXCEPTION WHEN OTHERS THEN
        -- The error's text may quote values.
        failures := failures || jsonb_build_object('batch_id', batch, 'sqlstate', SQLSTATE);
      END;
    END LOOP;
  END;
END;
$$;

-- For psql and pg_cron: CALL ashcan.expire(). It commits after each step, so it can have no settings of its own.
CREATE OR REPLACE PROCEDURE ashcan.expire(INOUT batch_count bigint DEFAULT 0, INOUT row_count bigint DEFAULT 0)
LANGUAGE plpgsql
AS $$
DECLARE
  step record;
  after_id bigint := 0;
BEGIN
  WHILE after_id IS NOT NULL LOOP
    step := ashcan_private.expire_step(after_id);
    COMMIT;
    after_id := step.last_id;
    batch_count := batch_count OPERATOR(pg_catalog.+) step.batch_count;
    row_count := row_count OPERATOR(pg_catalog.+) step.row_count;
    IF step.failures OPERATOR(pg_catalog.<>) '[]' THEN
      RAISE WARNING 'Some batches could not be expired: %', step.failures;
    END IF;
  END LOOP;
END;
$$;
COMMENT ON PROCEDURE ashcan.expire IS 'Purges every batch whose retention has ended.';
