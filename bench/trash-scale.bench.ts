// The trash when it is large: one batch of 5 million rows, and 1 million batches.
import { Writable } from "node:stream";
import { type BatchQuery, batchRows, exportBatch, install, listBatches, restore } from "@ashcan/trash";
import pg from "pg";
import { interleaved, privateMemory, quick, report, time, withServers } from "./measure.ts";

const ROWS = quick ? 500_000 : 5_000_000;
const BATCHES = quick ? 100_000 : 1_000_000;

/** The most megabytes of private memory that the server's process and ours had while `work` ran. Linux only. */
async function peaks(pool: pg.Pool, work: () => Promise<unknown>): Promise<{ server: number; client: number }> {
  const { pid } = (await pool.query("SELECT pg_backend_pid() AS pid")).rows[0];
  const most = { server: 0, client: 0 };
  const sample = (): void => {
    most.server = Math.max(most.server, privateMemory(pid));
    most.client = Math.max(most.client, privateMemory(process.pid));
  };
  const timer = setInterval(sample, 10);
  await work().finally(() => clearInterval(timer));
  sample();
  return most;
}

async function largeBatch(pool: pg.Pool): Promise<void> {
  for (const rows of [ROWS / 10, ROWS]) {
    await pool.query(`CREATE TABLE rows_${rows} AS SELECT i AS id, 'row ' || i AS body FROM generate_series(1, ${rows}) i;
      SELECT ashcan.protect('rows_${rows}')`);
  }
  const nowhere = (): Writable => new Writable({ write: (_chunk, _encoding, done) => done() });
  const works: Record<string, (rows: number, id: number) => Promise<unknown>> = {
    deleting: (rows) => pool.query(`DELETE FROM rows_${rows}`),
    exporting: (_rows, id) => exportBatch(pool, id, nowhere),
    restoring: (_rows, id) => restore(pool, id, { dry_run: true }),
  };
  // A process keeps memory that it has once used, so each work meets both sizes before the next begins.
  for (const [work, run] of Object.entries(works)) {
    const small = await peaks(pool, () => run(ROWS / 10, 1));
    const large = await peaks(pool, () => run(ROWS, 2));
    for (const side of ["server", "client"] as const) {
      const label = `Memory of the ${side}, ${work} ${ROWS.toLocaleString("en-US")} rows, against a tenth as many`;
      report({ work: label, ours: large[side], baseline: small[side], unit: "MB", target: { within: 2 } });
    }
  }
  await pool.query(
    `INSERT INTO rows_${ROWS} SELECT i, 'row ' || i FROM generate_series(1, 1000) i; DELETE FROM rows_${ROWS}`,
  );
  const pages = await interleaved(21, {
    ours: () => time(() => batchRows(pool, 2)),
    baseline: () => time(() => batchRows(pool, 3)),
  });
  report({ work: "A page of rows of that batch, against one of 1,000 rows", ...pages, target: { within: 2 } });
}

/** Two real batches, then copies of them, of which half are singles. The oldest 100 are of another table, role and path. */
async function fill(pool: pg.Pool, batches: number): Promise<void> {
  await pool.query(`
    CREATE TABLE common AS SELECT 1 AS id; CREATE TABLE rare AS SELECT 1 AS id; SELECT ashcan.protect_schema('public');
    DELETE FROM rare; DELETE FROM common;
    INSERT INTO ashcan.batch_single (deleted_at, xid, layout_id, role, command, row_text)
    SELECT now() - (${batches} - i) * interval '1 s', xid, layout_id, CASE WHEN i < 100 THEN 'rare' ELSE role END, command, row_text
    FROM generate_series(3, ${batches}) i JOIN ashcan.batch_single ON id = CASE WHEN i < 100 THEN 1 ELSE 2 END ORDER BY i;
    SELECT ashcan_private.unfold(ARRAY(SELECT generate_series(2, ${batches}::bigint, 2)));
    UPDATE ashcan.batch_header SET via = 'clear' WHERE id < 100`);
  await pool.query("VACUUM ANALYZE");
}

await withServers(async ({ postgres }) => {
  const admin = new pg.Pool({ connectionString: postgres.adminUrl });
  const open = async (name: string): Promise<pg.Pool> => {
    await admin.query(`CREATE DATABASE ${name}`);
    const pool = new pg.Pool({
      connectionString: postgres.adminUrl.replace(/postgres$/, name),
      max: 1,
      idleTimeoutMillis: 0,
    });
    await install(pool);
    return pool;
  };
  const [large, few, many] = [await open("large"), await open("few"), await open("many")];
  await largeBatch(large);
  await fill(few, 1000);
  await fill(many, BATCHES);
  const filters: Record<string, (size: number) => BatchQuery> = {
    "of the newest": () => ({}),
    "far back": () => ({ before: 200 }),
    "of a common table": () => ({ table: "common", state: "trashed" }),
    "of a rare table": () => ({ table: "rare" }),
    "of a rare role": () => ({ role: "rare" }),
    "of a rare path": () => ({ via: "clear" }),
    "of a transaction": () => ({ transaction_id: 7 }),
    "before a time": (size) => ({ until: new Date(Date.now() - size * 500).toISOString() }),
  };
  for (const [name, filter] of Object.entries(filters)) {
    const taken = await interleaved(21, {
      ours: () => time(() => listBatches(many, filter(BATCHES))),
      baseline: () => time(() => listBatches(few, filter(1000))),
    });
    const work = `A page ${name} among ${BATCHES.toLocaleString("en-US")} batches, against 1,000`;
    report({ work, ...taken, target: { within: 1.25 } });
  }
  await Promise.all([admin, large, few, many].map((pool) => pool.end()));
});
