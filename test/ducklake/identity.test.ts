// Ashcan's records in a Postgres database belong to one lake, whatever its schema is called.
import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { DAY_MS, dailyUpkeep, gc, monthlyExcision, pin, setRetention, verify } from "@ashcan/catalog";
import { drain } from "@ashcan/catalog-formats/test/support.ts";
import { open, trail, writer } from "@ashcan/catalog-postgres/test/support.ts";
import { describe, expect, it } from "vitest";
import { freshDatabase, freshDuckDb, freshFolder, has } from "../support/index.ts";

const ready = has.ducklake && has.postgres;
const duckdb = ready && freshDuckDb();
const nextMonth = () => new Date(Date.now() + 20 * DAY_MS);
const inserts = (count: number) => Array.from({ length: count }, (_, id) => `INSERT INTO t VALUES (${id})`);

async function site() {
  const database = await freshDatabase();
  const folder = freshFolder();
  const program = (name: string, args: string[], input?: string) =>
    execFileSync(join(database.server.bin, name), [...args, database.url], { input, encoding: "utf8" });
  const sql = (text: string) => database.pool.query(text);
  const inDuckDb = async (schema: string, ...statements: string[]) => {
    const instance = await duckdb.open();
    await instance.run(`ATTACH 'ducklake:postgres:${database.url}' AS lake
      (DATA_PATH '${folder}/', METADATA_SCHEMA '${schema}'); USE lake; ${statements.join(";")}`);
    await instance.close();
  };
  const catalog = (schema = "lake") => open(`${database.url}?schema=${schema}&retry_pause=0&schedules=on`);
  return {
    sql,
    inDuckDb,
    catalog,
    dump: (...flags: string[]) => program("pg_dump", ["--no-owner", ...flags]),
    load: (dump: string) => program("psql", ["-v", "ON_ERROR_STOP=1"], dump),
    /** It has snapshots 0 to 6. */
    async make(schema = "lake") {
      await sql(`DROP SCHEMA IF EXISTS ${schema} CASCADE; CREATE SCHEMA ${schema}`);
      await inDuckDb(schema, "CREATE TABLE t (id INT)", ...inserts(5));
    },
    async manage() {
      const lake = await catalog();
      await pin(lake, { snapshot: 5 }, writer);
      await gc(lake, { to: { snapshot: 4 } }, writer);
      await setRetention(lake, 1, writer);
    },
    async recordsOf(schema = "lake") {
      const lake = await catalog(schema);
      const { retain_from, pins, retention_days } = await lake.read(async (view) => view.state);
      const entries = (await trail(lake)).map(({ type }) => type);
      return { retain_from, pins: pins.map(({ snapshot }) => snapshot), retention_days, entries };
    },
    async oldestAfterSchedules() {
      const lake = await catalog();
      await dailyUpkeep(lake, writer, nextMonth());
      await monthlyExcision(lake, writer, nextMonth());
      return lake.read(async (view) => view.snapshots.oldest);
    },
    asEarlierRelease: () => sql("DELETE FROM ashcan_lake.remembered WHERE key = 'lake_identity'"),
  };
}

const MANAGED = { retain_from: 4, pins: [5], retention_days: 1, entries: ["pin", "gc", "retention"] };
const UNTOUCHED = { retain_from: 0, pins: [], retention_days: null, entries: [] };

describe.skipIf(!ready)("the records of a Postgres lake", () => {
  it("do not pass to a lake that is made under its name, and are kept aside", async () => {
    const { make, manage, recordsOf, oldestAfterSchedules, catalog, sql } = await site();
    await make().then(manage);
    await make();
    expect(await recordsOf()).toEqual(UNTOUCHED);
    expect(await oldestAfterSchedules()).toBe(0);

    await pin(await catalog(), { snapshot: 1 }, writer);
    expect(await recordsOf()).toEqual({ ...UNTOUCHED, pins: [1], entries: ["pin"] });
    expect(await (await catalog()).read(verify)).toMatchObject({ ok: true });
    expect((await sql("SELECT FROM ashcan_lake.audit WHERE lake LIKE 'lake (until %)'")).rowCount).toBe(3);
  });

  it("keep no backup of a former lake for longer than 30 days, and receipts name it meanwhile", async () => {
    const { make, catalog, sql } = await site();
    const request = { target: { kind: "before", snapshot: 0 }, dryRun: false, operator: "dana" } as const;
    const held = async () => (await sql("SELECT DISTINCT lake FROM ashcan_lake.backup_parts ORDER BY 1")).rows;
    for (const schema of ["lake", "dropped", "other"]) {
      await make(schema);
      await (await catalog(schema)).excise({ ...request, backup: true }, writer);
    }
    await sql("DROP SCHEMA dropped CASCADE");
    await make();
    const lake = await catalog();
    expect(await lake.tidy(writer, nextMonth())).toMatchObject({ backups_deleted: 0 });
    const { receipt } = await (await catalog("other")).excise(request, writer);
    expect(receipt.remaining_copies.filter(({ detail }) => detail.includes("dropped or renamed"))).toHaveLength(1);

    expect(await lake.tidy(writer, new Date(Date.now() + 31 * DAY_MS))).toMatchObject({ backups_deleted: 2 });
    expect(await held()).toEqual([{ lake: "other" }]);
    expect(await trail(lake)).toMatchObject([{ type: "backup_expiry", backups_of_former_lakes: 2 }]);
  });

  it("keep no part of a former lake's unfinished backup, unless its writer still runs", async () => {
    const { make, catalog, sql } = await site();
    const request = { target: { kind: "before", snapshot: 0 }, dryRun: false, operator: "dana" } as const;
    const held = async () =>
      (await sql("SELECT DISTINCT lake FROM ashcan_lake.backup_parts ORDER BY 1")).rows.map(({ lake }) => lake);
    for (const schema of ["lake", "dropped", "other"]) await make(schema);
    await (await catalog("dropped")).excise({ ...request, backup: true }, writer);
    await sql("ALTER TABLE ashcan_lake.backups ADD CONSTRAINT stop CHECK (false) NOT VALID");
    for (const schema of ["lake", "dropped", "other"])
      await expect((await catalog(schema)).excise({ ...request, backup: true }, writer)).rejects.toThrow();
    const contents = async () => (await sql("SELECT DISTINCT content FROM ashcan_lake.backup_parts")).rowCount;
    expect(await contents()).toBe(4);

    await make();
    const lake = await catalog();
    await (await catalog("dropped")).update("test", writer, async () => {
      await sql("ALTER SCHEMA dropped RENAME TO going");
      await lake.tidy(writer, new Date());
      return { result: undefined };
    });
    expect([await held(), await contents()]).toEqual([["dropped", "other"], 3]);
    await sql("DROP SCHEMA going CASCADE");
    expect(JSON.stringify((await lake.excise(request, writer)).receipt)).toContain("unfinished backup");

    await lake.tidy(writer, new Date());
    expect([await held(), await contents()]).toEqual([["dropped", "other"], 2]);
    await lake.tidy(writer, new Date(Date.now() + 31 * DAY_MS));
    expect(await held()).toEqual(["other"]);
  });

  it("follow it through pg_dump into another database", async () => {
    const [from, to] = [await site(), await site()];
    await from.make().then(from.manage);
    to.load(from.dump());
    expect(await to.recordsOf()).toEqual(MANAGED);
    expect(await to.oldestAfterSchedules()).toBe(4);
  });

  it("follow it to a new name, with its backups, though a new lake has taken the old one", async () => {
    const { make, manage, recordsOf, catalog, sql } = await site();
    await make().then(manage);
    const request = { target: { kind: "before", snapshot: 2 }, dryRun: false, operator: "dana", backup: true } as const;
    const { backup } = await (await catalog()).excise(request, writer);
    const before = await recordsOf();
    await sql("ALTER SCHEMA lake RENAME TO former");
    expect(await recordsOf("former")).toEqual(before);

    await make();
    await setRetention(await catalog(), 9, writer);
    const former = await catalog("former");
    expect((await drain(await former.readBackup(backup.name))).rows.ducklake_snapshot).toHaveLength(7);
    expect(await gc(former, { to: { snapshot: 6 } }, writer)).toMatchObject({ held_by_pin: 5 });
    expect(await former.read((view) => view.backups())).toHaveLength(1);
    expect(await former.read(verify)).toMatchObject({ ok: true, audit: { entries: 5 } });
    expect(await recordsOf()).toEqual({ ...UNTOUCHED, retention_days: 9, entries: ["retention"] });
  });

  it("stay with the name when there is a copy beside it", async () => {
    const { make, manage, recordsOf, catalog, sql, dump, load } = await site();
    await make().then(manage);
    const dumped = dump("-n", "lake");
    await sql("ALTER SCHEMA lake RENAME TO copy");
    load(dumped);
    await setRetention(await catalog("copy"), 9, writer);
    expect([await recordsOf(), (await recordsOf("copy")).entries]).toEqual([MANAGED, ["retention"]]);
  });

  it.each([false, true])(
    "lose only their horizon when the lake alone goes back to an older dump (from an earlier release: %s)",
    async (isEarlier) => {
      const lake = await site();
      await lake.make();
      const dumped = lake.dump("-n", "lake");
      await lake.inDuckDb("lake", ...inserts(3));
      await gc(await lake.catalog(), { to: { snapshot: 8 } }, writer);
      await pin(await lake.catalog(), { snapshot: 9 }, writer);
      if (isEarlier) await lake.asEarlierRelease();
      await lake.sql("DROP SCHEMA lake CASCADE");
      lake.load(dumped);
      const expected = { ...UNTOUCHED, pins: [9], entries: ["gc", "pin"] };
      expect(await lake.recordsOf()).toEqual(expected);

      await lake.inDuckDb("lake", ...inserts(4));
      if (isEarlier)
        await lake.sql("UPDATE lake.ducklake_snapshot SET snapshot_time = now() + '1h' WHERE snapshot_id > 6");
      expect(await lake.oldestAfterSchedules()).toBe(0);
      expect(await lake.recordsOf()).toEqual(expected);
    },
  );

  it("from an earlier release are the lake's, unless it was made after their last entry", async () => {
    const { make, manage, recordsOf, oldestAfterSchedules, asEarlierRelease, catalog, sql } = await site();
    await make().then(manage).then(asEarlierRelease);
    expect(await recordsOf()).toEqual(MANAGED);
    // The daily run notes whose they are.
    await (await catalog()).tidy(writer, new Date());
    await make();
    expect(await recordsOf()).toEqual(UNTOUCHED);

    await asEarlierRelease();
    await sql("UPDATE lake.ducklake_snapshot SET snapshot_time = snapshot_time + '1h'");
    expect(await recordsOf()).toEqual(UNTOUCHED);
    expect(await oldestAfterSchedules()).toBe(0);
  });
});
