// Uploads against COPY, deletes against the usual per-row trigger, and senders against one another.
import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { createReadStream } from "node:fs";
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { pipeline } from "node:stream/promises";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { bufferedFile, diskFile } from "@ashcan/service/src/staging/input-files.ts";
import { createSource, sendEvents, sourcesSql, uploadFile } from "@ashcan/sources";
import { install } from "@ashcan/trash";
import { transaction, trashSql } from "@ashcan/trash/internal";
import type pg from "pg";
import { from as copyFrom } from "pg-copy-streams";
import { createDatabase, type TestDatabase, uniqueName } from "../test/support/resources.ts";
import { interleaved, quick, report, time, withServers } from "./measure.ts";
import { COLUMNS, LINES, writeLines } from "./sources/data.ts";

const UPLOADED = quick ? 200_000 : 1_000_000;
const DELETED = quick ? 50_000 : 200_000;
const ROUNDS = 3;
const SERVICE = "_id bigint, _event_id bigint, _received_at timestamptz DEFAULT now(), _upload_id integer";
const FIELDS = "id, email, name, amount, quantity, paid, ordered_at, note";
const figure = (amount: number): string => Math.round(amount).toLocaleString("en-US");

const folder = await mkdtemp(join(tmpdir(), "ashcan-bench-"));
const path = (kind: keyof typeof LINES): string => join(folder, `data.${kind}`);

async function newSource(pool: pg.Pool, keyField?: string): Promise<string> {
  return (await createSource(pool, uniqueName("s"), keyField)).name;
}

async function uploads({ pool, url, admin }: TestDatabase): Promise<void> {
  for (const [kind, line] of Object.entries(LINES)) await writeLines(path(kind as keyof typeof LINES), UPLOADED, line);
  const reset = async (): Promise<void> => {
    await pool.query("TRUNCATE ashcan_raw.events, ashcan_raw.keys; DROP TABLE IF EXISTS plain_rows, plain_events");
    await admin.pool.query("CHECKPOINT");
  };
  const copy = async (format: "csv" | "ndjson"): Promise<number> => {
    await reset();
    await pool.query(`CREATE TABLE plain_rows (${SERVICE}, ${COLUMNS});
                      CREATE TABLE plain_events (id bigint, received_at timestamptz DEFAULT now(), body text)`);
    return time(() =>
      transaction(pool, async (client) => {
        const load = (target: string, file: string): Promise<void> =>
          pipeline(
            createReadStream(file, { highWaterMark: 1 << 20 }),
            client.query(copyFrom(`COPY ${target} FROM STDIN`)),
          );
        await load("plain_events (id, body)", path(`${format} bodies`));
        await load(`plain_rows (_id, _event_id, ${FIELDS})`, path("rows"));
      }),
    );
  };
  for (const [format, keyField] of [["csv"], ["ndjson"], ["csv", "id"]] as const) {
    let [peak, cpu] = [0, 0];
    const upload = async (): Promise<number> => {
      await reset();
      const source = await newSource(pool, keyField);
      const script = fileURLToPath(new URL("sources/upload.ts", import.meta.url));
      const { stdout } = await promisify(execFile)(process.execPath, [
        ...process.execArgv,
        script,
        url,
        source,
        path(format),
      ]);
      const { rows, ms, cpuMs, megabytes } = JSON.parse(stdout);
      assert.equal(rows, UPLOADED);
      await pool.query(`DROP TABLE sources.${source}`);
      [peak, cpu] = [Math.max(peak, megabytes), cpuMs];
      return ms;
    };
    const { ours, baseline } = await interleaved(keyField ? 1 : ROUNDS, { ours: upload, baseline: () => copy(format) });
    const work = `Uploading ${figure(UPLOADED)} rows of ${format}${keyField ? " with a key field" : ""}`;
    report({ work: `${work}, against COPY`, ours, baseline, target: keyField ? undefined : { within: 3 } });
    report({
      work: `  peak memory (and ${figure(cpu)} ms of CPU)`,
      ours: peak,
      baseline: 300,
      unit: "MB",
      target: { within: 1 },
    });
  }
}

async function reuploads({ pool }: TestDatabase): Promise<void> {
  await writeLines(path("csv"), DELETED, LINES.csv);
  let source = "";
  const upload = async (): Promise<number> => {
    const file = await diskFile(path("csv"));
    return time(async () => assert.equal((await uploadFile(pool, source, file, { actor: "bench" })).rows, DELETED));
  };
  const times = await interleaved(ROUNDS, {
    async baseline() {
      source = await newSource(pool, "id");
      return upload();
    },
    async ours() {
      await pool.query(`DELETE FROM sources.${source}`);
      return upload();
    },
  });
  report({
    work: `Uploading ${figure(DELETED)} keyed rows again after their delete, against the first time`,
    ...times,
  });
}

/** The usual pattern: each deleted row goes to one table as jsonb, and its event is updated. */
const PER_ROW = `
  CREATE TABLE usual_trash (id bigserial PRIMARY KEY, deleted_at timestamptz DEFAULT now(), table_name text, data jsonb);
  CREATE FUNCTION usual_capture() RETURNS trigger LANGUAGE plpgsql AS $$
  BEGIN
    INSERT INTO usual_trash (table_name, data) VALUES (TG_TABLE_NAME, to_jsonb(OLD));
    UPDATE usual_events SET deleted_at = now() WHERE id = OLD._event_id;
    RETURN OLD;
  END $$`;

async function deletes({ pool, admin }: TestDatabase): Promise<void> {
  await writeLines(path("csv"), DELETED, LINES.csv);
  await pool.query(PER_ROW);
  const timed = async (sql: string): Promise<number> => {
    await admin.pool.query("VACUUM ANALYZE");
    await admin.pool.query("CHECKPOINT");
    return time(() => pool.query(sql));
  };
  let source = "";
  const marked = async (table: string): Promise<void> =>
    assert.equal((await pool.query(`SELECT count(deleted_at)::integer FROM ${table}`)).rows[0].count, DELETED);
  const { ours, baseline, purge, baselinePurge } = await interleaved(ROUNDS, {
    async ours() {
      source = await newSource(pool);
      await uploadFile(pool, source, await diskFile(path("csv")), { actor: "bench" });
      await pool.query(`
        DROP TABLE IF EXISTS usual_rows, usual_events;
        CREATE TABLE usual_rows AS TABLE sources.${source};
        CREATE TABLE usual_events AS SELECT id, source, received_at, body::text, deleted_at FROM raw.events;
        ALTER TABLE usual_rows ADD PRIMARY KEY (_id);
        ALTER TABLE usual_events ADD PRIMARY KEY (id);
        CREATE TRIGGER capture AFTER DELETE ON usual_rows FOR EACH ROW EXECUTE FUNCTION usual_capture()`);
      return timed(`DELETE FROM sources.${source}`).finally(() => marked("raw.events"));
    },
    baseline: () => timed("DELETE FROM usual_rows").finally(() => marked("usual_events")),
    purge: () => timed("SELECT ashcan.purge(max(id)) FROM ashcan.batches"),
    baselinePurge: () => timed("DELETE FROM usual_trash; DELETE FROM usual_events WHERE deleted_at IS NOT NULL"),
  });
  const rows = `${figure(DELETED)} source rows`;
  report({ work: `Deleting ${rows}, against a per-row trigger`, ours, baseline, target: { faster: 4 } });
  report({
    work: "Purging them with their events, against deleting that trigger's",
    ours: purge,
    baseline: baselinePurge,
  });
}

/** Senders that queued would be slower on one source than on a source each, and would be seen waiting for a lock. */
async function senders({ pool, admin }: TestDatabase): Promise<void> {
  const sources = await Promise.all(Array.from({ length: 8 }, () => newSource(pool, "id")));
  let sent = 0;
  const send = (source: string): Promise<unknown> =>
    sendEvents(pool, source, bufferedFile("body", Buffer.from(LINES.ndjson(++sent))), { actor: "bench" });
  for (const source of sources) await send(source);
  const each = quick ? 50 : 200;
  const run = (targets: readonly string[]): Promise<number> =>
    time(() =>
      Promise.all(
        targets.map(async (source) => {
          for (let count = 0; count < each; count++) await send(source);
        }),
      ),
    );
  const shared = sources.map(() => sources[0] ?? "");
  const { ours, baseline, alone } = await interleaved(ROUNDS, {
    ours: () => run(shared),
    baseline: () => run(sources),
    alone: () => run(shared.slice(0, 1)),
  });
  report({
    work: `8 senders of ${each} events to one source, against a source each`,
    ours,
    baseline,
    target: { within: 1.2 },
  });

  let [running, samples, waits] = [true, 0, 0];
  const watched = run(shared).finally(() => {
    running = false;
  });
  for (; running; samples++) {
    // Growing a table by a page is a lock too, for microseconds.
    waits += (await admin.pool.query("SELECT FROM pg_locks WHERE NOT granted AND locktype <> 'extend'")).rowCount ?? 0;
  }
  await watched;
  console.log(
    `  ${waits} waits for a lock in ${figure(samples)} samples; a lone send takes ${(alone / each).toFixed(2)} ms`,
  );
}

await withServers(async ({ postgres }) => {
  const parts = Object.entries({ uploads, reuploads, deletes, senders });
  const chosen = parts.filter(([name]) => process.argv.includes(`--${name}`));
  try {
    for (const [, part] of chosen.length > 0 ? chosen : parts) {
      const database = await createDatabase(postgres);
      await install(database.pool, { packages: [trashSql, ...sourcesSql] });
      // The first source installs the tables of events and keys.
      await newSource(database.pool);
      await part(database).finally(database.drop);
    }
  } finally {
    await rm(folder, { recursive: true });
  }
});
