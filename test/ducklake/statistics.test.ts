// A DuckDB that stays attached has a table's statistics in memory. It must not write back what Ashcan has removed.
import { followUp, renewStatistics } from "@ashcan/catalog";
import { cleanup } from "@ashcan/catalog-cleanup";
import { erase } from "@ashcan/erasure";
import { describe, expect, it } from "vitest";
import { freshDuckDb, has } from "../support/index.ts";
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
