// Gives rejected events their rows, once what stood in the way is gone.

import { inSteps, unhurried, type Work } from "@ashcan/core";
import type { Database } from "@ashcan/trash";
import { query } from "@ashcan/trash/internal";
import type pg from "pg";
import { type Obstacles, withColumnsFor } from "./columns.ts";
import { COPY_NULL, CopyLines } from "./copy.ts";
import { sourceDeleted } from "./errors.ts";
import rejectedSql from "./queries/rejected.sql?raw";
import { rereadCsvRow } from "./read/csv.ts";
import type { ParsedEvent } from "./read/event.ts";
import { addTypes, fieldMatcher } from "./read/json.ts";
import { JsonScanner } from "./read/json-scanner.ts";
import { mayGiveRow, RowMaker } from "./rows.ts";
import { caselessFields, findSource, knownTypes, type Source } from "./source.ts";

export interface Replayed {
  source: string;
  rows: number;
  /** Still, each with its present reason. */
  rejected: number;
}

interface Rejected {
  id: string;
  received_at: string;
  upload_id: number | null;
  body: string;
}

async function readingsOf(db: Database, events: readonly Rejected[]): Promise<Map<number | null, unknown>> {
  const uploads = [...new Set(events.map(({ upload_id }) => upload_id))];
  const sql = "SELECT id, readings FROM ashcan_raw.uploads WHERE id = ANY ($1)";
  const found = await query<{ id: number; readings: unknown }>(db, sql, [uploads]);
  return new Map(found.map(({ id, readings }) => [id, readings]));
}

function rereader(source: Source, readings: ReadonlyMap<number | null, unknown>): (event: Rejected) => ParsedEvent {
  const [target, match] = [knownTypes(source), fieldMatcher(caselessFields(source))];
  return ({ body, upload_id }) => {
    const reading = readings.get(upload_id);
    return match(reading ? rereadCsvRow(body, reading, target) : (new JsonScanner().push(body)[0] as ParsedEvent));
  };
}

async function giveRows(
  client: pg.PoolClient,
  source: Source,
  candidates: readonly Rejected[],
  readings: ReadonlyMap<number | null, unknown>,
  obstacles: Obstacles,
): Promise<{ rows: number; rejected: number }> {
  const gate = await client.query("SELECT ashcan_private.source_was_deleted($1) AS deleted", [source.id]);
  if (gate.rows[0].deleted) throw sourceDeleted(source.name);
  await client.query("SELECT ashcan_private.lock_rejected_events($1)", [source.id]);
  // Another replay or a clear may have taken some since they were read. The row lock keeps an erasure off the rest.
  const parameters = [source.id, candidates.map(({ id }) => id)];
  await client.query("SELECT FROM ashcan_raw.events WHERE source_id = $1 AND id = ANY ($2) FOR KEY SHARE", parameters);
  const waiting =
    "SELECT id::text FROM ashcan_raw.event_states WHERE source_id = $1 AND id = ANY ($2) AND state = 'rejected'";
  const still = new Set((await client.query(waiting, parameters)).rows.map(({ id }) => id));
  const events = candidates.filter(({ id }) => still.has(id));

  const service = ["_id", "_event_id", "_received_at", "_upload_id"];
  const maker = new RowMaker(source, service, source.columns.keys(), obstacles);
  const reread = rereader(source, readings);
  const lines = new CopyLines();
  const reasons = events.map((event) => {
    const row = maker.row(reread(event));
    if (typeof row !== "string") return row.reason;
    lines.add(`${event.id}\t${event.id}\t${event.received_at}\t${event.upload_id ?? COPY_NULL}${row}\n`);
    return null;
  });
  await lines.copyInto(client, maker.target);
  await client.query(
    `UPDATE ashcan_raw.events e SET rejection = now.reason FROM unnest($2::bigint[], $3::text[]) now (id, reason)
     WHERE e.source_id = $1 AND e.id = now.id AND e.rejection IS DISTINCT FROM now.reason`,
    [source.id, events.map(({ id }) => id), reasons],
  );
  const rows = reasons.filter((reason) => reason === null).length;
  return { rows, rejected: events.length - rows };
}

export interface ReplayProgress {
  after: string;
  rows: number;
  rejected: number;
}

/** Works in short transactions, oldest event first. `from` is the checkpoint of an `OutOfTime`. */
export async function replayEvents(
  pool: pg.Pool,
  name: string,
  work: Work = unhurried,
  from: ReplayProgress = { after: "0", rows: 0, rejected: 0 },
): Promise<Replayed> {
  const { rows, rejected } = await inSteps(work, from, async (total) => {
    const source = await findSource(pool, name, Date.now());
    const candidates = await query<Rejected>(pool, rejectedSql, [source.id, total.after]);
    const last = candidates.at(-1);
    if (!last) return { state: total, finished: true };
    const readings = await readingsOf(pool, candidates);
    const parsed = candidates.map(rereader(source, readings));
    const needed = addTypes(
      new Map(),
      parsed.filter((event) => mayGiveRow(source, event)),
    );
    const done = await withColumnsFor(pool, source, needed, work, (client, current, obstacles) =>
      giveRows(client, current, candidates, readings, obstacles),
    );
    const state = { after: last.id, rows: total.rows + done.rows, rejected: total.rejected + done.rejected };
    work.progress({ step: "replaying", done: state.rows + state.rejected });
    return { state, finished: false };
  });
  return { source: name, rows, rejected };
}
