// Whatever follows an excision that stopped before its empty snapshot adds that snapshot.
import { join } from "node:path";
import { erase } from "@ashcan/erasure";
import pg from "pg";
import { describe, expect, it } from "vitest";
import { freshDuckDb, has } from "../support/index.ts";
import { cli } from "../support/service.ts";
import { writer } from "./stores.ts";
import { NOTES, realLake, twentyFrom } from "./support.ts";

const ready = has.ducklake && has.postgres;
const duckdb = ready && freshDuckDb();
const ANN = "ann@example.com";
const WITH_ANN = `INSERT INTO t SELECT i, if(i = 7, '${ANN}', 'n' || i) FROM range(20) AS r(i)`;
const BY = ["--confirm", "--operator=dana", "--json"];
const ALL = ["the same", "another", "a refused one", "an erasure", "the daily run"];

describe.skipIf(!ready).each([
  ["postgres", "before its snapshot", ["the same"]],
  ["postgres", "before its last step", ALL],
  ["served", "before its snapshot", ["the same", "the daily run"]],
])("an excision on %s that stopped %s", (store, when, followers) => {
  it.each(followers)("keeps its bounds from an attached DuckDB once %s has followed", async (next) => {
    const history = [NOTES, WITH_ANN, "DELETE FROM t", twentyFrom(20), "CREATE TABLE u (id INT)", "DROP TABLE u"];
    const lake = await realLake(duckdb, store, ...history, "SELECT min(note), count(note) FROM t");
    const location = store === "served" ? join(lake.folder, "catalog") : lake.store.address.replace(/^postgres:/, "");
    const ashcan = cli({ ASHCAN_CATALOG: location }, lake.folder);
    // The store's own `excise` ends just before the snapshot.
    if (when === "before its snapshot") await lake.exciseBefore(4);
    else {
      await ashcan("gc", "--retain-from=4");
      const pool = new pg.Pool({ connectionString: location });
      await pool.query("ALTER TABLE ashcan_lake.audit ADD CONSTRAINT stop CHECK (entry ->> 'finished' <> 'true')");
      await expect(lake.exciseBefore(4)).rejects.toThrow();
      await pool.query("ALTER TABLE ashcan_lake.audit DROP CONSTRAINT stop");
      await pool.end();
    }
    expect(await lake.text()).not.toContain(ANN);

    const excise = async (...target: string[]) =>
      (await ashcan("excise", ...target, ...BY)).json.receipt.remaining_copies;
    const warned = expect.arrayContaining([expect.objectContaining({ kind: "bound" })]);
    let copies: unknown;
    if (next === "the same") copies = await excise("--before-snapshot=4");
    else if (next === "another") copies = await excise("--table-id=2", "--all-versions");
    else if (next === "a refused one") expect((await ashcan("excise", "--before-snapshot=6", ...BY)).status).toBe(1);
    else if (next === "the daily run") expect((await ashcan("schedule", "daily")).status).toBe(0);
    else {
      const request = { ...writer, operator: "dana", dryRun: false, value: "nobody@example.com" };
      await lake.withCatalog((catalog) => erase({ pool: undefined, catalogs: [{ name: "main", catalog }] }, request));
    }
    await lake.run(twentyFrom(40));
    expect(await lake.text()).not.toContain(ANN);
    if (copies) expect(copies).toEqual(warned);

    expect(await excise("--before-snapshot=4")).not.toEqual(warned);
    expect([await lake.newest(), await lake.problems()]).toEqual([8, []]);
  });
});
