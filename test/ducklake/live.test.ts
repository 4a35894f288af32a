// A lake in Postgres, excised from the command line while DuckDB works on it.
import { readdirSync } from "node:fs";
import { describe, expect, it } from "vitest";
import { freshDatabase, freshDuckDb, freshFolder, has, openTransactionsEnded } from "../support/index.ts";
import { cli } from "../support/service.ts";

const ready = has.ducklake && has.postgres;
const duckdb = ready && freshDuckDb();

async function sharedLake() {
  const [database, folder] = [await freshDatabase(), freshFolder()];
  const ashcan = cli({ ASHCAN_CATALOG: database.url });
  async function attach() {
    const instance = await duckdb.open();
    await instance.run(`ATTACH 'ducklake:postgres:${database.url}' AS lake (DATA_PATH '${folder}/'); USE lake`);
    return instance;
  }
  async function exciseToNewest(...flags: string[]) {
    const [{ newest }] = (await database.pool.query("SELECT max(snapshot_id) AS newest FROM ducklake_snapshot")).rows;
    await ashcan("gc", "--retain-from", newest);
    return ashcan("excise", "--before-snapshot", newest, "--json", ...flags);
  }
  return { database, folder, ashcan, attach, exciseToNewest };
}
const CONFIRM = ["--confirm", "--operator", "dana"];

describe.skipIf(!ready)("a live lake", () => {
  it("refuses while an older transaction is open, whose commit then meets its conflict", async () => {
    const { database, attach, exciseToNewest } = await sharedLake();
    const slow = await attach();
    await slow.run("CREATE TABLE t AS SELECT i AS id, 0 AS v FROM range(100) AS r(i)");
    const quick = await attach();
    await slow.run("BEGIN; UPDATE t SET v = 1");
    await quick.run("DELETE FROM t; INSERT INTO t SELECT i, 2 FROM range(50) AS r(i)");

    const { checks } = (await exciseToNewest("--dry-run")).json;
    expect(checks.at(-1)).toMatchObject({ name: "transactions", passed: false });
    expect((await exciseToNewest(...CONFIRM)).json).toMatchObject({
      code: "open_transaction",
      detail: expect.stringMatching(/nothing was changed.*Postgres process \d+ \(owner_/),
    });
    await expect(slow.run("COMMIT")).rejects.toThrow(/conflict/);

    // One that has seen the threshold is in nobody's way.
    await openTransactionsEnded(database.pool);
    await slow.run("BEGIN; UPDATE t SET v = 3");
    expect((await exciseToNewest(...CONFIRM)).json.rows_by_table).toMatchObject({ ducklake_snapshot: 3 });
    await slow.run("COMMIT");
    expect(await quick.rows("SELECT DISTINCT v, count(id) OVER ()::INT AS rows FROM t")).toEqual([{ v: 3, rows: 50 }]);
  });

  it("is excised and cleaned up while DuckDB writes, alters and compacts, with every row right", async () => {
    const { folder, ashcan, attach, exciseToNewest } = await sharedLake();
    const lake = await attach();
    await lake.run("CREATE TABLE t (id INT, v0 VARCHAR)");
    const expected = new Map<number, string>();
    const read = async (from) => (await from.rows("FROM t ORDER BY id")).map(Object.values);
    let [going, round, column] = [true, 0, "v0"];

    async function work() {
      for (; going; round++) {
        const first = round * 100;
        // Alternately a file and inlined rows.
        const count = round % 2 ? 3 : 30;
        await lake.run(`INSERT INTO t SELECT i, 'v' || i FROM range(${first}, ${first + count}) AS r(i)`);
        for (let id = first; id < first + count; id++) expected.set(id, `v${id}`);
        await lake.run(`DELETE FROM t WHERE id BETWEEN ${first - 200} AND ${first - 185}`);
        for (let id = first - 200; id <= first - 185; id++) expected.delete(id);
        await lake.run(`UPDATE t SET ${column} = 'changed' WHERE id = ${first + 1}`);
        expected.set(first + 1, "changed");
        if (round % 3 === 2)
          await lake.run("CALL ducklake_flush_inlined_data('lake'); CALL ducklake_merge_adjacent_files('lake')");
        if (round % 6 === 2) await lake.run("CALL ducklake_rewrite_data_files('lake', delete_threshold => 0.01)");
        if (round % 4 === 3) {
          await lake.run(`ALTER TABLE t RENAME ${column} TO v${round}`);
          column = `v${round}`;
        }
        expect(await read(lake)).toEqual([...expected]);
      }
    }
    async function tidy() {
      const done = { columns: 0, files: 0 };
      for (let runs = 0; going && (runs < 3 || done.columns === 0 || done.files === 0); runs++) {
        const { json } = await exciseToNewest(...CONFIRM);
        expect(json).toMatchObject({ dry_run: false, attach_again: false });
        const cleaned = await ashcan("cleanup", "--grace-days", 0, "--sole-owner", "--confirm", "--json");
        expect(cleaned.status, cleaned.stderr).toBe(0);
        done.columns += json.rows_by_table.ducklake_column ?? 0;
        done.files += cleaned.json.versions_deleted;
        expect(runs).toBeLessThan(15);
      }
    }
    const stop = () => {
      going = false;
    };
    await Promise.all([work().finally(stop), tidy().finally(stop)]);

    const fresh = await attach();
    await fresh.run("CHECKPOINT lake");
    expect(await read(fresh)).toEqual([...expected]);
    expect((await ashcan("verify", "--json")).json.problems).toEqual([]);
    await exciseToNewest("--drop-changes", ...CONFIRM);
    await ashcan("cleanup", "--grace-days", 0, "--sole-owner", "--confirm");
    const listed = await fresh.rows("FROM ducklake_list_files('lake', 't')");
    const paths = listed.flatMap(({ data_file, delete_file }) => [data_file, delete_file ?? []].flat());
    expect(
      readdirSync(`${folder}/main/t`)
        .map((name) => `${folder}/main/t/${name}`)
        .sort(),
    ).toEqual(paths.sort());
  });
});
