// A DuckDB that stays attached has a table's statistics in memory. It must not write back what Ashcan has removed.
import { dailyUpkeep, entriesAfter, followUp, renewStatistics } from "@ashcan/catalog";
import { cleanup } from "@ashcan/catalog-cleanup";
import { erase } from "@ashcan/erasure";
import { describe, expect, it } from "vitest";
import { atEnd, freshDatabase, freshDuckDb, freshFolder, has } from "../support/index.ts";
import { startServe } from "../support/serve.ts";
import { cli } from "../support/service.ts";
import { writer } from "./stores.ts";
import { NOTES, realLake, twentyFrom } from "./support.ts";

const ready = has.ducklake && has.postgres;
const duckdb = ready && freshDuckDb();
const ANN = "ann@example.com";
const WITH_ANN = `INSERT INTO t SELECT i, if(i = 7, '${ANN}', 'n' || i) FROM range(20) AS r(i)`;
const READ = "SELECT min(note), count(note) FROM t";

describe.skipIf(!ready).each(["postgres", "served"])("an attached DuckDB, on %s", (store) => {
  async function erasable() {
    const lake = await realLake(duckdb, store, NOTES, WITH_ANN, twentyFrom(20), "DELETE FROM t WHERE id = 7", READ);
    return Object.assign(lake, {
      erase: (prepare = (_catalog) => {}) =>
        lake.withCatalog(async (catalog) => {
          await cleanup(catalog, { dryRun: false, graceDays: 1000, soleOwner: true }, writer);
          prepare(catalog);
          const stores = { pool: undefined, catalogs: [{ name: "main", catalog }] };
          return erase(stores, { ...writer, operator: "dana", dryRun: false, value: ANN });
        }),
      async expectErased() {
        expect(await lake.text()).not.toContain(ANN);
        expect(await lake.values("SELECT count(*)::INT, count(note)::INT FROM t AT (VERSION => 3)")).toEqual([
          [40, 39],
        ]);
        expect(await lake.values("SELECT count(DISTINCT rowid)::INT, list_count(list(id))::INT FROM t")).toEqual([
          [59, 59],
        ]);
        expect(await lake.problems()).toEqual([]);
      },
    });
  }

  it("does not write an erased value back, and sees the erased row's NULLs", async () => {
    const lake = await erasable();
    expect(await lake.erase()).toMatchObject({ complete: true });
    await lake.run(twentyFrom(40));
    await lake.expectErased();
  });

  it("does not either if it commits between the erasure's steps", async () => {
    const lake = await erasable();
    const receipt = await lake.erase((catalog) => {
      const excise = catalog.excise.bind(catalog);
      catalog.excise = async (request, by) => {
        if (request.dryRun) return excise(request, by);
        catalog.excise = excise;
        return excise(request, by).finally(() => lake.run(twentyFrom(40)));
      };
    });
    expect(receipt).toMatchObject({ complete: true });
    await lake.expectErased();
  });

  it.each(["erase", "daily"])(
    "does not either if the erasure stopped before its snapshot, and %s follows",
    async (next) => {
      const lake = await erasable();
      const stopped = lake.erase((catalog) => {
        const update = catalog.update.bind(catalog);
        catalog.update = async (purpose, by, plan) => {
          if (purpose !== "statistics") return update(purpose, by, plan);
          catalog.update = update;
          throw new Error("Stopped.");
        };
      });
      await expect(stopped).rejects.toThrow("Stopped.");
      if (next === "erase") expect(await lake.erase()).toMatchObject({ complete: true });
      else await lake.withCatalog((catalog) => dailyUpkeep(catalog, writer));
      await lake.run(twentyFrom(40));
      await lake.expectErased();

      const newest = await lake.newest();
      await lake.withCatalog((catalog) => dailyUpkeep(catalog, writer));
      expect(await lake.newest()).toBe(newest);
    },
  );

  it.each(["excise", "erase"])(
    "goes on reading and writing after %s has dropped an inlined table that it knew",
    async (how) => {
      const lake = await realLake(duckdb, store, NOTES, twentyFrom(0), "ALTER TABLE t RENAME note TO remark", "FROM t");
      await lake.exciseBefore();
      await lake.run("FROM t");
      await lake.withCatalog(async (catalog) => {
        const by = { ...writer, operator: "dana", dryRun: false };
        const target = { kind: "keys", keys: ["c/1/2/v/1"] } as const;
        const told = await (how === "erase"
          ? erase({ pool: undefined, catalogs: [{ name: "main", catalog }] }, { ...by, value: "note" })
          : followUp(catalog, await catalog.excise({ ...by, target }, writer), writer));
        expect(JSON.stringify(told)).toContain("still has the removed names");
      });
      const count = "SELECT count(*)::INT, count(DISTINCT remark)::INT FROM t";
      expect(await lake.values(count)).toEqual([[20, 20]]);
      await lake.run(
        "INSERT INTO t VALUES (99, 'inlined')",
        twentyFrom(20),
        "ALTER TABLE t ADD more INT",
        "CHECKPOINT",
      );
      await lake.detach();
      expect([await lake.values(count), await lake.problems()]).toEqual([[[41, 41]], []]);
      expect(await lake.text()).not.toContain("note");
    },
  );

  it("does not write back the bounds that an excision has narrowed, though its transaction was open", async () => {
    const lake = await realLake(duckdb, store, NOTES, WITH_ANN, "DELETE FROM t", twentyFrom(20), READ);
    const result = await lake.exciseBefore();
    expect(result.bounds_recomputed).toBeGreaterThan(0);
    await lake.run("BEGIN", twentyFrom(40));
    await lake.withCatalog((catalog) => followUp(catalog, result, writer));
    await lake.run("COMMIT", twentyFrom(60));
    expect(await lake.text()).not.toContain(ANN);
    expect(await lake.values("SELECT count(DISTINCT rowid)::INT, min(id) FROM t")).toEqual([[60, 20]]);
  });

  describe("that commits between an excision and its snapshot", () => {
    async function writtenBack(more = {}) {
      const lake = await realLake(duckdb, store, NOTES, WITH_ANN, "DELETE FROM t", twentyFrom(20), READ);
      const result = await lake.exciseBefore(undefined, more);
      await lake.run(twentyFrom(40));
      expect(await lake.text()).toContain(ANN);
      return Object.assign(lake, {
        result,
        daily: () => lake.withCatalog((catalog) => dailyUpkeep(catalog, writer)),
        async expectNarrowed() {
          await lake.run(twentyFrom(60));
          expect(await lake.text()).not.toContain(ANN);
          expect(await lake.values("SELECT min(id), max(id), min(note) FROM t")).toEqual([[20, 79, "n20"]]);
          expect(await lake.problems()).toEqual([]);
        },
      });
    }
    const trail = (lake) => lake.withCatalog((catalog) => catalog.read((view) => entriesAfter(view, 0)));

    it("has the bounds that it wrote back narrowed again, in an audited excision", async () => {
      const lake = await writtenBack({ backup: true });
      const { receipt } = await lake.withCatalog((catalog) => followUp(catalog, lake.result, writer));
      expect(JSON.stringify(receipt)).not.toMatch(/may still come|could not be written/);
      await lake.expectNarrowed();
      const reason = `Bounds that DuckDB wrote back after ${lake.result.id}`;
      const entries = (await trail(lake)).filter((entry) => entry.reason === reason);
      expect(entries).toMatchObject([{ operator: "dana", rows_deleted: 0, backups_rewritten: 0 }]);
    });

    it.each([false, true])(
      "has them narrowed by the daily run after a stop; snapshots expired: %s",
      async (expired) => {
        const lake = await writtenBack();
        if (expired) await lake.run("CREATE TABLE u (id INT)").then(lake.expire);
        await lake.daily();
        await lake.expectNarrowed();
      },
    );

    it("is named in the receipt if it does so every time, and the daily run goes on", async () => {
      const lake = await writtenBack();
      const { receipt } = await lake.withCatalog(async (catalog) => {
        const excise = catalog.excise.bind(catalog);
        catalog.excise = async (request, by) => {
          if (request.dryRun) return excise(request, by);
          await lake.run(READ);
          return excise(request, by).finally(() => lake.run(twentyFrom(40)));
        };
        return followUp(catalog, lake.result, writer).finally(() => Object.assign(catalog, { excise }));
      });
      expect(receipt.remaining_copies[0].detail).toContain("may still come from removed rows");
      expect(await lake.text()).toContain(ANN);
      await lake.daily();
      await lake.expectNarrowed();
    });
  });

  it.each([
    ["one that leaves DuckDB's statistics as they are", "CREATE TABLE u (id INT)", 2],
    ["an insert, which renews them itself", twentyFrom(20), 1],
  ])("may commit while Ashcan adds its snapshot: %s", async (_, statement, added) => {
    const lake = await realLake(duckdb, store, NOTES, twentyFrom(0));
    const before = await lake.newest();
    await lake.withCatalog(async (catalog) => {
      const update = catalog.update.bind(catalog);
      catalog.update = async (purpose, by, plan) => {
        catalog.update = update;
        // A served commit waits for Ashcan's change, so there it can only come first.
        if (store === "served") return lake.run(statement).then(() => update(purpose, by, plan));
        return update(purpose, by, (...given) => plan(...given).finally(() => lake.run(statement)));
      };
      await renewStatistics(catalog, writer);
    });
    expect([await lake.newest(), await lake.problems()]).toEqual([before + added, []]);
  });
});

it.skipIf(!ready)(
  "the receipt says so if the catalog cannot be written after an excision, and its advice works",
  async () => {
    const [database, folder] = [await freshDatabase(), freshFolder()];
    const instance = await duckdb.open();
    const attach = `ATTACH 'ducklake:postgres:${database.url}' AS lake (DATA_PATH '${folder}/'); USE lake`;
    await instance.run([attach, NOTES, WITH_ANN, "DELETE FROM t", twentyFrom(20), READ].join(";"));
    const ashcan = cli({ ASHCAN_CATALOG: `${database.url}?retry_pause=0` });
    const excise = (...more: string[]) =>
      ashcan("excise", "--before-snapshot=4", "--confirm", "--operator=dana", ...more);
    const text = async (table: string) => JSON.stringify((await database.pool.query(`TABLE ${table}`)).rows);
    await ashcan("gc", "--retain-from", "4");

    await database.pool.query("ALTER TABLE ducklake_snapshot ADD CONSTRAINT no_more CHECK (snapshot_id <= 4)");
    const { status, json } = await excise("--backup", "--json");
    expect([status, json.receipt.remaining_copies[0].detail]).toEqual([
      0,
      expect.stringContaining("could not be written"),
    ]);
    expect((await ashcan("receipt", "show", json.id)).stdout).toContain("attached process");
    await database.pool.query("ALTER TABLE ducklake_snapshot DROP CONSTRAINT no_more");
    await instance.run(twentyFrom(40));
    expect(await text("ducklake_table_column_stats")).toContain(ANN);

    expect([(await ashcan("schedule", "daily")).status, (await excise()).status]).toEqual([0, 0]);
    await instance.run(twentyFrom(60));
    expect(await text("ducklake_table_column_stats")).not.toContain(ANN);
    expect(await text("ducklake_metadata")).toContain("31days");
    await instance.close();
  },
);

it.skipIf(!ready)("DuckDB reads on through the next server, after an excision while none ran", async () => {
  const folder = freshFolder();
  const variables = { ASHCAN_CATALOG: `${folder}/catalog`, ASHCAN_SERVE_PASSWORD: "secret" };
  let server = await startServe([], variables);
  atEnd(() => server.stop());
  const instance = await duckdb.open();
  const attach = `ATTACH 'ducklake:postgres:${server.url}' AS lake (DATA_PATH '${folder}/data/'); USE lake`;
  await instance.run([attach, NOTES, twentyFrom(0), "ALTER TABLE t RENAME note TO remark", "FROM t"].join(";"));
  await server.stop();

  const ashcan = cli(variables);
  await ashcan("gc", "--retain-from=3");
  expect((await ashcan("excise", "--before-snapshot=3", "--confirm", "--operator=dana")).status).toBe(0);
  server = await startServe(["--port", new URL(server.url).port], variables);
  expect(await instance.rows("FROM t")).toHaveLength(20);
  await instance.close();
});
