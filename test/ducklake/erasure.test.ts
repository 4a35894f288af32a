// What real DuckDB reads after a value was erased from inside its lake's files.
import { existsSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { dailyUpkeep, pin } from "@ashcan/catalog";
import { cleanup } from "@ashcan/catalog-cleanup";
import { commit, commitSchema } from "@ashcan/catalog-slatedb";
import { erase, find } from "@ashcan/erasure";
import { GetObjectCommand, ListObjectVersionsCommand, PutObjectCommand } from "@aws-sdk/client-s3";
import { describe, expect, it } from "vitest";
import { freshBucket, freshDuckDb, has, s3Client, servers } from "../support/index.ts";
import { ThroughSlateDb, writer } from "./stores.ts";
import { NOTES, realLake, twentyFrom } from "./support.ts";

const ready = has.ducklake && has.postgres;
const duckdb = ready && freshDuckDb();
const ANN = "ann@example.com";
const withAnn = (table = "t") => `INSERT INTO ${table} SELECT i, if(i = 7, '${ANN}', 'n' || i) FROM range(20) AS r(i)`;
const DELETE = "DELETE FROM t WHERE id = 7";
const FLUSH = "CALL ducklake_flush_inlined_data('lake')";

describe.skipIf(!ready).each(["postgres", "slatedb", "duckdb"])("an erasure inside Parquet files, on %s", (store) => {
  async function lakeWith(...statements: string[]) {
    const lake = await realLake(
      duckdb,
      store,
      "CALL lake.set_option('parquet_compression', 'uncompressed')",
      ...statements,
    );
    const data = join(lake.folder, "data");
    const stores = (catalog) => ({ pool: undefined, catalogs: [{ name: "main", catalog }] });
    return Object.assign(lake, {
      data,
      find: () => lake.withCatalog((catalog) => find(stores(catalog), { value: ANN })),
      erase: (before = async (_) => {}, more = {}) =>
        lake.withCatalog(async (catalog) => {
          await cleanup(catalog, { dryRun: false, graceDays: 1000, soleOwner: true }, writer);
          await before(catalog);
          return erase(stores(catalog), { ...writer, operator: "dana", dryRun: false, value: ANN, ...more });
        }),
      /** The paths and the bytes under the data path that have the value. */
      traces: () =>
        readdirSync(data, { recursive: true, encoding: "utf8" }).filter((name) => {
          const path = join(data, name);
          return /ann(@|%40)/.test(name) || (statSync(path).isFile() && readFileSync(path).includes(ANN));
        }),
      /** Every snapshot's rows, but for the erased one. An erasure's own snapshot changes nothing, and is left out. */
      async history() {
        const all = [];
        const versions = await lake.values("SELECT snapshot_id FROM lake.snapshots() WHERE cardinality(changes) > 0");
        for (const [version] of versions) {
          const query = `SELECT rowid::INT, t::VARCHAR FROM t AT (VERSION => ${version}) WHERE rowid <> 7 ORDER BY 1`;
          all.push(await lake.values(query).catch(() => "no table"));
        }
        return all;
      },
    });
  }

  it.each([
    ["a deleted row", [NOTES, withAnn(), twentyFrom(20), DELETE]],
    ["a row in a delete file", [NOTES, withAnn(), "DELETE FROM t WHERE id BETWEEN 3 AND 16"]],
    ["a row that was updated", [NOTES, withAnn(), "UPDATE t SET note = 'gone' WHERE id < 15", DELETE]],
    ["a flushed row", [NOTES, ...[0, 10].map((at) => `${withAnn()} WHERE i // 10 * 10 = ${at}`), DELETE, FLUSH]],
    ["a merged row", [NOTES, withAnn(), twentyFrom(20), "CALL ducklake_merge_adjacent_files('lake')", DELETE]],
    ["an inlined row", [NOTES, `${withAnn()} WHERE i < 9`, DELETE]],
    ["a partition of its own", [NOTES, "ALTER TABLE t SET PARTITIONED BY (note)", withAnn(), DELETE]],
    ["a column that may not be NULL", ["CREATE TABLE t (id INT NOT NULL, note VARCHAR NOT NULL)", withAnn(), DELETE]],
    [
      "a nested column",
      [
        "CREATE TABLE t (id INT, who STRUCT(mails VARCHAR[]))",
        `INSERT INTO t SELECT i, {mails: ['x', if(i = 7, '${ANN}', 'y')]} FROM range(20) AS r(i)`,
        DELETE,
      ],
    ],
  ])("takes %s, and every other row reads as before at every snapshot", async (_, statements) => {
    const lake = await lakeWith(...statements);
    const before = await lake.history();
    expect((await lake.find()).places).not.toEqual([]);

    expect(await lake.erase()).toMatchObject({ complete: true, remaining: [] });
    expect([lake.traces(), (await lake.text()).includes(ANN), await lake.problems()]).toEqual([[], false, []]);
    expect(await lake.history()).toEqual(before);
    for (const version of before.keys())
      if (before[version] !== "no table")
        expect(await lake.values(`FROM t AT (VERSION => ${version}) WHERE id = 7`)).toEqual([]);

    await lake.run("CHECKPOINT");
    expect((await lake.history()).at(-1)).toEqual(before.at(-1));
  });

  it("takes a row from a file that was added with its columns in another order", async () => {
    const lake = await lakeWith(NOTES);
    const path = join(lake.data, "added.parquet");
    await lake.run(
      `COPY (SELECT if(i = 7, '${ANN}', 'n' || i) AS note, i::INT AS id FROM range(20) AS r(i)) TO '${path}'`,
      `CALL ducklake_add_data_files('lake', 't', '${path}')`,
      DELETE,
    );
    const before = await lake.history();
    expect(await lake.erase()).toMatchObject({ complete: true });
    expect([existsSync(path), await lake.history()]).toEqual([false, before]);
  });

  it("finds a row in each of a table's files, whatever columns they were written with", async () => {
    const lake = await lakeWith(
      "CREATE TABLE t (id INT, note VARCHAR)",
      twentyFrom(20),
      withAnn(),
      "ALTER TABLE t RENAME note TO file_index",
      twentyFrom(40),
      withAnn().replace(ANN, ANN.toUpperCase()),
      "ALTER TABLE t ADD note VARCHAR",
      "INSERT INTO t SELECT i, 'x', 'y' FROM range(20) AS r(i)",
      `INSERT INTO t SELECT i, 'x', if(i = 7, 'Ann%40example.com', 'y') FROM range(20) AS r(i)`,
    );
    const rows = (await lake.find()).places.filter(({ kind }) => kind === "file_row");
    expect(rows.flatMap(({ examples }) => examples).toSorted()).toEqual(["rowid=107", "rowid=27", "rowid=67"]);
  });

  it("takes a row from an encrypted lake", async () => {
    const lake = await lakeWith(NOTES);
    await lake.run("UPDATE __ducklake_metadata_lake.ducklake_metadata SET value = 'true' WHERE key = 'encrypted'");
    await lake.detach();
    await Object.assign(lake, { encrypted: true }).run(withAnn());
    const snapshot = await lake.newest();
    await lake.run(DELETE);
    const before = await lake.history();
    expect([lake.traces(), (await lake.find()).places.map(({ kind }) => kind)]).toEqual([
      [],
      expect.arrayContaining(["file_row"]),
    ]);
    expect(await lake.erase()).toMatchObject({ complete: true });
    expect(await lake.history()).toEqual(before);
    expect(await lake.values(`FROM t AT (VERSION => ${snapshot}) WHERE rowid = 7`)).toEqual([[null, null]]);
  });

  it.runIf(store === "postgres")(
    "is followed by a daily run that mends the statistics which DuckDB wrote back",
    async () => {
      const lake = await lakeWith(NOTES, withAnn(), twentyFrom(20), DELETE);
      await lake.erase();
      await lake.run(
        `UPDATE __ducklake_metadata_lake.ducklake_table_column_stats SET min_value = '${ANN}', contains_null = false WHERE column_id = 2`,
      );
      await lake.withCatalog((catalog) => dailyUpkeep(catalog, writer, new Date()));
      expect(await lake.text()).not.toContain(ANN);
      const counts = "SELECT count(*)::INT, count(note)::INT FROM t AT (VERSION => 3)";
      expect(await lake.values(counts)).toEqual([[40, 39]]);
    },
  );

  it("takes a dropped column's value, and leaves the live row", async () => {
    const lake = await lakeWith(NOTES, withAnn(), "ALTER TABLE t DROP note");
    const before = await lake.history();
    expect(await lake.erase()).toMatchObject({ complete: true });
    expect([lake.traces(), await lake.history()]).toEqual([[], before]);
    expect(await lake.values("FROM t WHERE id = 7")).toEqual([[7]]);
  });

  it("leaves a live row, and says so", async () => {
    const lake = await lakeWith(NOTES, withAnn());
    const { complete, remaining } = await lake.erase();
    expect([complete, new Set(remaining.map(({ status }) => status))]).toEqual([false, new Set(["live"])]);
    expect(await lake.values("FROM t WHERE id = 7")).toEqual([[7, ANN]]);
  });

  it("leaves a row that a pin sees, and says so", async () => {
    const lake = await lakeWith(NOTES, withAnn());
    const snapshot = await lake.newest();
    await lake.run(DELETE);
    const { complete, remaining } = await lake.erase((catalog) => pin(catalog, { snapshot }, writer));
    expect([complete, new Set(remaining.map(({ status }) => status))]).toEqual([false, new Set(["pinned"])]);
    expect(await lake.values(`FROM t AT (VERSION => ${snapshot}) WHERE id = 7`)).toEqual([[7, ANN]]);
  });

  it("blanks only the cell, where that is asked", async () => {
    const lake = await lakeWith(NOTES, withAnn());
    const snapshot = await lake.newest();
    await lake.run(DELETE);
    expect(await lake.erase(undefined, { cells: true })).toMatchObject({ complete: true });
    expect(await lake.values(`FROM t AT (VERSION => ${snapshot}) WHERE id = 7`)).toEqual([[7, null]]);
  });

  it("names an orphan that has the value, and leaves it", async () => {
    const lake = await lakeWith(NOTES, twentyFrom(0));
    await lake.run(`COPY (SELECT '${ANN}' AS note) TO '${lake.data}/stray.parquet' (COMPRESSION uncompressed)`);
    expect(await lake.erase()).toMatchObject({ complete: false, remaining: [{ kind: "orphan_file", status: "kept" }] });
    expect(lake.traces()).toEqual(["stray.parquet"]);
  });

  it("deletes a queued file that has the value", async () => {
    const lake = await lakeWith(NOTES, withAnn(), "DELETE FROM t", twentyFrom(20));
    await lake.expire();
    expect(lake.traces()).toHaveLength(1);
    expect(await lake.erase()).toMatchObject({
      complete: true,
      erased: expect.arrayContaining([expect.objectContaining({ kind: "queued_file" })]),
    });
    expect(lake.traces()).toEqual([]);
  });

  it("is incomplete while a live file is damaged", async () => {
    const lake = await lakeWith(NOTES, twentyFrom(0));
    const folder = join(lake.data, "main/t");
    writeFileSync(join(folder, readdirSync(folder)[0]), "PAR1");
    expect(await lake.erase()).toMatchObject({ complete: false, files: [{ state: "live" }] });
  });

  it.runIf(store === "postgres")("leaves a backup that restores to a lake without the value", async () => {
    const lake = await lakeWith(NOTES, withAnn(), twentyFrom(20), DELETE);
    const before = await lake.history();
    await lake.excise({ kind: "before", snapshot: 0 }, { backup: true });
    expect(await lake.erase()).toMatchObject({ complete: true });
    const restored = new ThroughSlateDb(lake.folder);
    await lake.withCatalog(async (catalog) => {
      const [{ name }] = await catalog.read((view) => view.backups());
      await restored.use(async () => {}, await catalog.readBackup(name));
    });
    await lake.detach();
    lake.store = restored;
    expect([lake.traces(), await lake.history()]).toEqual([[], before]);
  });

  /** Runs `interrupt` once, before the erasure's nth call that changes the catalog. */
  const beforeChange = (nth: number, interrupt: () => Promise<unknown>) => async (catalog) => {
    let calls = 0;
    for (const method of ["update", "excise"]) {
      const real = catalog[method].bind(catalog);
      catalog[method] = async (...args) => {
        if (!args[0].dryRun && ++calls === nth) await interrupt();
        return real(...args);
      };
    }
  };

  it.runIf(store === "postgres").each([1, 2, 3, 4, 5, 6])(
    "stopped before its change %i, loses nothing, and the next one finishes",
    async (nth) => {
      const lake = await lakeWith(NOTES, withAnn(), twentyFrom(20), DELETE);
      const before = await lake.history();
      await expect(lake.erase(beforeChange(nth, () => Promise.reject(new Error("stop"))))).rejects.toThrow("stop");
      expect(await lake.history()).toEqual(before);
      expect(await lake.erase()).toMatchObject({ complete: true });
      expect([lake.traces(), (await lake.text()).includes(ANN), await lake.history()]).toEqual([[], false, before]);
    },
  );

  it.runIf(store === "postgres").each([
    ["deletes from", "DELETE FROM t WHERE id BETWEEN 8 AND 19"],
    ["updates", "UPDATE t SET note = 'new' WHERE id < 19"],
    ["rewrites", "CALL ducklake_rewrite_data_files('lake', delete_threshold => 0)"],
    ["checkpoints", "CHECKPOINT"],
  ])("loses and revives nothing while DuckDB %s the file", async (_, statement) => {
    for (const nth of [2, 3]) {
      const lake = await lakeWith(NOTES, withAnn(), twentyFrom(20), DELETE);
      let before;
      const meanwhile = async () => {
        await lake.run(statement);
        before = await lake.history();
      };
      expect(await lake.erase(beforeChange(nth, meanwhile))).toMatchObject({ complete: true });
      expect([lake.traces(), await lake.history()]).toEqual([[], before]);
      expect(await lake.values("FROM t WHERE id = 7 OR id IS NULL")).toEqual([]);
    }
  });

  it.runIf(store === "slatedb")("finishes though a served DuckDB appends before each of its changes", async () => {
    const lake = await realLake(duckdb, "served", NOTES, withAnn(), DELETE);
    const receipt = await lake.withCatalog(async (catalog) => {
      const update = catalog.update.bind(catalog);
      catalog.update = (...args) => lake.run(twentyFrom(20)).then(() => update(...args));
      const stores = { pool: undefined, catalogs: [{ name: "main", catalog }] };
      return erase(stores, { ...writer, operator: "dana", dryRun: false, value: ANN });
    });
    expect(receipt).toMatchObject({ complete: true });
    expect(await lake.values("FROM t AT (VERSION => 2) WHERE rowid = 7")).toEqual([[null, null]]);
  });

  it.runIf(store === "slatedb")("leaves a row that a commit brings back while its file is written again", async () => {
    const lake = await lakeWith(NOTES, withAnn(), "DELETE FROM t");
    const path = join(lake.data, "main/t", readdirSync(join(lake.data, "main/t"))[0]);
    const change = { type: "add_data_file", table: "t", path, record_count: 20, file_size_bytes: statSync(path).size };
    const revive = (catalog) =>
      beforeChange(1, () => commit(catalog, commitSchema.parse({ changes: [change] }), writer))(catalog);
    expect(await lake.erase(revive)).toMatchObject({ complete: false });
    expect(await lake.values("FROM t WHERE id = 7")).toEqual([[7, ANN]]);
  });

  it.runIf(store === "postgres" && has.s3)("on S3, leaves no version of a file with the value", async () => {
    const lake = await lakeWith(NOTES, withAnn(), twentyFrom(20), DELETE);
    const before = await lake.history();
    const [Bucket, s3] = [await freshBucket({ versioned: true }), s3Client(servers.s3)];
    const moveTo = (path: string) =>
      lake.run(`UPDATE __ducklake_metadata_lake.ducklake_metadata SET value = '${path}/' WHERE key = 'data_path'`);
    for (const name of readdirSync(join(lake.data, "main/t"))) {
      const upload = { Bucket, Key: `data/main/t/${name}`, Body: readFileSync(join(lake.data, "main/t", name)) };
      for (const _version of [1, 2]) await s3.send(new PutObjectCommand(upload));
      rmSync(join(lake.data, "main/t", name));
    }
    await moveTo(`s3://${Bucket}/data`);
    expect(await lake.erase()).toMatchObject({ complete: true });

    const { Versions } = await s3.send(new ListObjectVersionsCommand({ Bucket }));
    for (const { Key, VersionId } of Versions) {
      const { Body } = await s3.send(new GetObjectCommand({ Bucket, Key, VersionId }));
      writeFileSync(join(lake.folder, Key), await Body.transformToByteArray());
      expect(lake.traces()).toEqual([]);
    }
    await moveTo(lake.data);
    expect(await lake.history()).toEqual(before);
  });
});
