import { setTimeout as sleep } from "node:timers/promises";
import { gc, pin, quoteName, verify } from "@ashcan/catalog";
import { expect, it } from "vitest";
import { eventually, onEachPostgres, openTransactionsEnded } from "../../../test/support/index.ts";
import { Lake } from "./history.ts";
import { excise, inPostgres, open, trail, writer } from "./support.ts";

/** One table of one column. Its bounds, 1 and 900, come from a dead file; the live one has 400 to 500. */
async function narrowable(server) {
  const lake = new Lake();
  const table = lake.createTable("readings", { value: "int64" });
  lake.removeFile(lake.addFile(table, () => ["1", "900"]));
  lake.addFile(table, () => ["400", "500"]);
  const made = await inPostgres(lake, server);
  await gc(made.catalog, { to: { snapshot: lake.now } }, writer);
  // An older transaction in any database would make a writer seem to have begun before the newest snapshot.
  await openTransactionsEnded(made.database.pool);
  const bounds = async () =>
    (await made.sql("SELECT min_value::int, max_value::int FROM ducklake_table_column_stats"))[0];
  return { ...made, threshold: lake.now, bounds };
}

/**
 * Adds a file as DuckLake does: it reads the newest snapshot and the table's bounds, then writes the next snapshot,
 * the file and bounds that cover both. It retries only on the errors that DuckLake retries on.
 */
async function commitFile({ database, schema }, value: number, beforeCommit = async () => {}) {
  const client = await database.pool.connect();
  try {
    for (;;) {
      await client.query(`BEGIN ISOLATION LEVEL REPEATABLE READ; SET LOCAL search_path = ${quoteName(schema)}`);
      try {
        const { rows } =
          await client.query(`SELECT snapshot_id::int + 1 AS id, next_file_id::int AS file, min_value, max_value
          FROM ducklake_snapshot, ducklake_table_column_stats ORDER BY snapshot_id DESC LIMIT 1`);
        const { id, file, min_value, max_value } = rows[0];
        await client.query(`INSERT INTO ducklake_snapshot VALUES (${id}, now(), 1, 2, ${file + 1});
          INSERT INTO ducklake_data_file (data_file_id, table_id, begin_snapshot, path, path_is_relative, record_count)
            VALUES (${file}, 1, ${id}, 'new${file}.parquet', true, 1);
          INSERT INTO ducklake_file_column_stats VALUES (${file}, 1, 1, 8, 1, 0, '${value}', '${value}');
          UPDATE ducklake_table_stats SET record_count = record_count + 1 WHERE table_id = 1;
          UPDATE ducklake_table_column_stats
            SET min_value = '${Math.min(min_value, value)}', max_value = '${Math.max(max_value, value)}';
          INSERT INTO ducklake_snapshot_changes VALUES (${id}, 'inserted_into_table:1')`);
        await beforeCommit();
        return await client.query("COMMIT");
      } catch (error) {
        await client.query("ROLLBACK");
        if (!/primary key|unique|conflict|concurrent/i.test(error.message)) throw error;
      }
    }
  } finally {
    client.release();
  }
}

function someoneWaitsOn({ database }, table: string) {
  return eventually(async () => {
    const waiting =
      "SELECT FROM pg_stat_activity WHERE wait_event_type = 'Lock' AND query LIKE $1 AND datname = current_database()";
    expect((await database.pool.query(waiting, [`%${table}%`])).rowCount).toBe(1);
  });
}

/** Holds a lock on a table until the returned function is called. */
async function hold({ database, schema }, table: string) {
  const client = await database.pool.connect();
  await client.query(`BEGIN; LOCK ${quoteName(schema)}.${table} IN SHARE MODE`);
  return () => client.query("COMMIT").then(() => client.release());
}

onEachPostgres("while an excision runs on PostgreSQL $version", (server) => {
  it("a value that is committed inside the old bounds is inside the new ones", async () => {
    const lake = await narrowable(server);
    let excising: Promise<any>;
    await commitFile(lake, 700, async () => {
      excising = excise(lake.catalog, lake.threshold);
      await someoneWaitsOn(lake, "ducklake_table_stats");
      // Longer than one attempt waits.
      await sleep(400);
    });
    expect(await excising).toMatchObject({ bounds_recomputed: 1 });
    expect(await lake.bounds()).toEqual({ min_value: 400, max_value: 700 });
  });

  it("a table that is altered meanwhile keeps its bounds, and the result says so", async () => {
    const lake = await narrowable(server);
    const release = await hold(lake, "ducklake_data_file");
    const excising = excise(lake.catalog, lake.threshold);
    await someoneWaitsOn(lake, "ducklake_data_file");
    await lake.sql("INSERT INTO ducklake_column (column_id, table_id, begin_snapshot) VALUES (2, 1, 99)");
    await release();
    expect((await excising).kept).toMatchObject([{ kind: "bound", location: "t/1" }]);
    expect(await lake.bounds()).toEqual({ min_value: 1, max_value: 900 });
  });

  it("two writers commit all along, lose nothing, and never see a row outside the bounds or an orphan", async () => {
    const lake = await narrowable(server);
    await lake.sql(`
      INSERT INTO ducklake_snapshot SELECT s, now(), 1, 2, s + 1 FROM generate_series(5, 60000) AS s;
      INSERT INTO ducklake_data_file (data_file_id, table_id, begin_snapshot, end_snapshot, path, record_count)
        SELECT s, 1, s, CASE WHEN s % 7 > 0 THEN s + 1 END, s || '.parquet', 1 FROM generate_series(5, 59999) AS s;
      INSERT INTO ducklake_file_column_stats SELECT s, 1, 1, 8, 1, 0, '450', '450' FROM generate_series(5, 59999) AS s`);
    await gc(lake.catalog, { to: { snapshot: 60000 } }, writer);
    let [running, commits] = [true, 0];
    const commit = async (step: number) => {
      for (let value = 450; running; value += step, commits++) await commitFile(lake, value);
    };
    const watch = async () => {
      while (running) {
        const [{ wrong }] = await lake.sql(`SELECT count(*)::int AS wrong
          FROM ducklake_file_column_stats AS s LEFT JOIN ducklake_data_file AS f USING (data_file_id), ducklake_table_column_stats AS t
          WHERE f.path IS NULL OR f.end_snapshot IS NULL AND s.min_value::int NOT BETWEEN t.min_value::int AND t.max_value::int`);
        expect(wrong).toBe(0);
      }
    };
    const excising = excise(lake.catalog, 60000).finally(() => {
      running = false;
    });
    const [result] = await Promise.all([excising, commit(5), commit(-5), watch()]);

    expect(commits).toBeGreaterThan(2);
    expect(result.rows_by_table).toMatchObject({ ducklake_data_file: 51425, ducklake_file_column_stats: 51425 });
    expect(result.unreferenced_files).toHaveLength(5000);
    expect(await lake.sql("SELECT FROM ducklake_data_file WHERE path LIKE 'new%'")).toHaveLength(commits);
    expect(await lake.catalog.read(verify)).toMatchObject({ ok: true, notes: [] });
  });

  it("reads go on, gc and another excision are refused naming the holder, and a pin waits", async () => {
    const lake = await narrowable(server);
    const release = await hold(lake, "ducklake_data_file");
    const excising = excise(lake.catalog, lake.threshold, {}, { caller: "ann's laptop" });
    await someoneWaitsOn(lake, "ducklake_data_file");
    const other = await open(lake.url);
    const pinning = pin(other, { snapshot: lake.threshold }, writer);
    const conflict = { code: "lease_conflict", details: { holder: "ann's laptop", purpose: "excise" } };
    await expect(gc(other, { to: { days: 0 } }, writer)).rejects.toMatchObject(conflict);
    await expect(excise(other, lake.threshold)).rejects.toMatchObject(conflict);
    // The entry was written first, and counts what has gone so far.
    expect((await trail(other)).at(-1)).toMatchObject({ finished: false, rows_by_table: { ducklake_snapshot: 4 } });
    await release();
    await Promise.all([excising, pinning]);
    expect((await trail(other)).map((entry) => entry.type)).toEqual(["gc", "excision", "pin"]);
  });

  it("a lost connection leaves a valid catalog and true counts, and the daily run finishes the work", async () => {
    const lake = await narrowable(server);
    const planned = await excise(lake.catalog, lake.threshold, { dryRun: true });
    const release = await hold(lake, "ducklake_data_file");
    const failing = excise(lake.catalog, lake.threshold).catch((error) => error);
    await someoneWaitsOn(lake, "ducklake_data_file");
    await lake.sql(`SELECT pg_terminate_backend(pid) FROM pg_stat_activity
      WHERE application_name LIKE 'ashcan excise%' AND datname = current_database()`);
    expect(await failing).toMatchObject({ code: "excision_interrupted" });
    await release();
    expect(await lake.catalog.read(verify)).toMatchObject({ ok: true, notes: [{ code: "unfinished_erasure" }] });

    await pin(lake.catalog, { snapshot: lake.threshold }, writer);
    expect(await lake.catalog.tidy(writer, new Date())).toMatchObject({ unfinished_erasure: false });
    const [, first, , rest] = await trail(lake.catalog);
    expect(rest).toMatchObject({ continues: first.id, finished: true, operator: "ann" });
    expect({ ...first.rows_by_table, ...rest.rows_by_table }).toEqual(planned.rows_by_table);
    expect(await lake.catalog.read(verify)).toMatchObject({ ok: true, notes: [] });
  });
});
