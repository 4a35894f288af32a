import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { DAY_MS, dailyUpkeep, gc, monthlyExcision, pin, setRetention, verify } from "@ashcan/catalog";
import { drain } from "@ashcan/catalog-formats/test/support.ts";
import { OutOfTime } from "@ashcan/core";
import { describe, expect, it, vi } from "vitest";
import { freshDatabase, has, openTransactionsEnded } from "../../../test/support/index.ts";
import { LakeDatabase } from "../src/database.ts";
import { Lake } from "./history.ts";
import { contents, excise, inPostgres, open, trail, writer } from "./support.ts";

/** `people` (1) lives on, with a file that was replaced at snapshot 3. `secrets` (2) was dropped. */
function shop() {
  const lake = new Lake();
  const people = lake.createTable("people", { email: "varchar" });
  lake.removeFile(lake.addFile(people, () => ["ann@example.com", "zoe@example.com"]));
  lake.addFile(people, () => ["bob@example.com", "eve@example.com"]);
  const secrets = lake.createTable("secrets", { word: "varchar" });
  lake.addFile(secrets, () => ["hunter2", "hunter2"]);
  lake.inline(secrets, () => "hunter2");
  lake.dropTable(secrets, false);
  return lake;
}
const NEWEST = shop().now;
const later = (days: number) => new Date(Date.now() + days * DAY_MS);

describe.skipIf(!has.postgres)("a live lake", () => {
  it("keeps the shape of its tables, with the horizon, pins and trail in Ashcan's own schema", async () => {
    const { catalog, database, schema, sql } = await inPostgres(shop());
    const shape = () =>
      execFileSync(join(database.server.bin, "pg_dump"), ["-s", "-n", `"${schema}"`, database.url], {
        encoding: "utf8",
      }).replace(/^\\.*/gm, "");
    const before = shape();
    expect(await catalog.create(writer)).toBe(true);
    expect(await catalog.create(writer)).toBe(false);
    await gc(catalog, { to: { snapshot: 4 } }, writer);
    await excise(catalog, 4);
    expect(shape()).toBe(before);
    await pin(catalog, { snapshot: 4 }, writer);
    const definitions = (dump: string) => dump.match(/^CREATE \w+/gm)?.sort();
    expect(definitions(shape())).toEqual(definitions(`${before}\nCREATE FUNCTION\nCREATE TRIGGER`));
    const [{ state }] = await sql("SELECT state FROM ashcan_lake.catalogs WHERE lake = current_schema()");
    expect(state).toMatchObject({ retain_from: 4, excised_before: 4, pins: [{ snapshot: 4 }] });
    expect((await (await inPostgres(shop())).catalog.read(async (view) => view.state)).pins).toEqual([]);
  });

  it("refuses below the horizon, over a pin and beyond the newest snapshot, and changes nothing", async () => {
    const { catalog } = await inPostgres(shop());
    const before = await contents(catalog);
    await expect(excise(catalog, 3)).rejects.toMatchObject({ code: "horizon_below_threshold" });
    await expect(excise(catalog, 99)).rejects.toMatchObject({ code: "threshold_beyond_newest" });
    expect(await trail(catalog)).toEqual([]);
    await pin(catalog, { snapshot: 6 }, writer);
    await expect(excise(catalog, { kind: "table", table_id: 2 })).rejects.toMatchObject({ code: "pin_in_range" });
    expect(await contents(catalog)).toEqual(before);
  });

  it.each([
    { kind: "table", table_id: 1 },
    { kind: "keys", keys: ["f/0/latest"] },
  ])("refuses to leave a snapshot with part of a table, and names the threshold: $kind", async (target) => {
    const { catalog } = await inPostgres(shop());
    await gc(catalog, { to: { snapshot: NEWEST } }, writer);
    await expect(excise(catalog, target)).rejects.toMatchObject({
      code: "partial_table",
      message: expect.stringContaining("--before-snapshot 3"),
    });
    await excise(catalog, 3);
    expect(JSON.stringify(await contents(catalog))).not.toMatch(/ann@|zoe@/);
  });

  it("leaves what DuckDB supersedes while a table's history is being excised", async () => {
    const { catalog, sql } = await inPostgres(shop());
    await sql(
      "DELETE FROM ducklake_snapshot WHERE snapshot_id < 3; DELETE FROM ducklake_snapshot_changes WHERE snapshot_id < 3",
    );
    await gc(catalog, { to: { snapshot: NEWEST } }, writer);
    const history = { kind: "table", table_id: 1 };
    const hurried = { ...writer, work: { deadline: 0, progress() {} } };
    await expect(excise(catalog, history, {}, hurried)).rejects.toBeInstanceOf(OutOfTime);
    await sql(`INSERT INTO ducklake_snapshot SELECT snapshot_id + 1, now(), schema_version, next_catalog_id, next_file_id
      FROM ducklake_snapshot WHERE snapshot_id = ${NEWEST}`);
    await sql(`UPDATE ducklake_data_file SET end_snapshot = ${NEWEST + 1} WHERE table_id = 1 AND end_snapshot IS NULL`);

    expect((await excise(catalog, history)).audit).toMatchObject({ finished: true });
    expect(await sql("SELECT count(*) FROM ducklake_data_file WHERE table_id = 1")).toEqual([{ count: "1" }]);
    expect(JSON.stringify((await contents(catalog)).ducklake_file_column_stats)).toContain("bob@example.com");
  });

  it("shows a dropped table whole or not at all after each step of its excision", async () => {
    const { catalog, sql } = await inPostgres(shop());
    const seen = new Set();
    for (let done = false; !done; ) {
      done = await excise(
        catalog,
        { kind: "table", table_id: 2 },
        {},
        { ...writer, work: { deadline: 0, progress() {} } },
      ).then(
        () => true,
        (error) => (error instanceof OutOfTime ? false : Promise.reject(error)),
      );
      const parts = await sql(`SELECT (SELECT count(*) FROM ducklake_column WHERE table_id = 2) AS columns,
          (SELECT count(*) FROM ducklake_data_file WHERE table_id = 2) AS files,
          (SELECT count(*) FROM ducklake_inlined_data_tables) AS inlined
        FROM ducklake_table WHERE table_id = 2 AND begin_snapshot <= 7 AND 7 < end_snapshot`);
      seen.add(JSON.stringify(parts));
      expect((await catalog.read(verify)).problems).toEqual([]);
    }
    expect([...seen]).toEqual(['[{"columns":"1","files":"1","inlined":"1"}]', "[]"]);
    const { ducklake_files_scheduled_for_deletion: queue, ...rest } = await contents(catalog);
    expect(queue).toEqual(["true main/secrets/f2.parquet"]);
    expect(JSON.stringify(rest)).not.toMatch(/secrets|hunter2/);
    expect(await trail(catalog)).toMatchObject([{ finished: true, target: { table_id: 2 } }]);
  });

  it("gives a receipt that says Postgres may keep the bytes, and what it names does clear them", async () => {
    const { catalog, database, sql } = await inPostgres(shop());
    await gc(catalog, { to: { snapshot: NEWEST } }, writer);
    const { receipt, audit } = await excise(catalog, NEWEST, { reason: "request 7" });
    expect(receipt.bytes_gone).toBe(false);
    expect(receipt.remaining_copies.map((copy) => copy.kind)).toEqual(["postgres", "queued_paths", "bound"]);
    expect(receipt.remaining_copies[0].detail).toMatch(/VACUUM \(FULL, ANALYZE\).*wait until.*write-ahead log/);
    expect(audit).toMatchObject({
      before_snapshot: NEWEST,
      reason: "request 7",
      safety_checks: { retain_from_at_time: NEWEST },
    });

    const [{ stats }] = await sql("SELECT format('%I.ducklake_file_column_stats', current_schema()) AS stats");
    const onDisk = async () => {
      await database.admin.pool.query("CHECKPOINT");
      const file = "SELECT pg_read_binary_file(pg_relation_filepath($1::regclass)) AS bytes";
      return (await database.admin.pool.query(file, [stats])).rows[0].bytes.includes("zoe@example.com");
    };
    expect(await onDisk()).toBe(true);
    await openTransactionsEnded(database.pool);
    await database.pool.query(`VACUUM (FULL, ANALYZE) ${stats}`);
    expect(await onDisk()).toBe(false);
  });

  it("has verify report a pin whose snapshot DuckLake's own expiry took, and an altered trail", async () => {
    const { catalog, sql } = await inPostgres(shop());
    await pin(catalog, { snapshot: 2 }, writer);
    await sql(`DROP TRIGGER ashcan_keep_pinned ON ducklake_snapshot; DELETE FROM ducklake_snapshot WHERE snapshot_id < 3;
      UPDATE ashcan_lake.audit SET entry = replace(entry::text, 'tester', 'nobody')::json WHERE lake = current_schema()`);
    expect((await catalog.read(verify)).problems).toMatchObject([
      { code: "pinned_snapshot_gone" },
      { code: "audit_chain_broken" },
    ]);
  });

  it("guards a pin until it ends, and from the next daily run one that has no trigger", async () => {
    const { catalog, sql } = await inPostgres(shop());
    const expire = (id: number) => sql(`DELETE FROM ducklake_snapshot WHERE snapshot_id = ${id}`);
    await pin(catalog, { snapshot: 1, expiresAt: new Date("2999-01-01") }, writer);
    await sql("DROP TRIGGER ashcan_keep_pinned ON ducklake_snapshot");
    await catalog.tidy(writer, new Date());
    await expect(expire(1)).rejects.toThrow("Snapshot 1 has a pin");

    // The trigger alone knows that this one has ended.
    const clock = vi.useFakeTimers({ toFake: ["Date"], now: new Date("2001-01-01") });
    await pin(catalog, { snapshot: 2, expiresAt: new Date("2002-01-01") }, writer).finally(clock.useRealTimers);
    await expire(2);
    await expect(expire(1)).rejects.toThrow("Snapshot 1 has a pin");
  });

  it("refuses to pin a snapshot that was expired after it was looked at", async () => {
    const { catalog, sql } = await inPostgres(shop());
    const update = catalog.update.bind(catalog);
    vi.spyOn(catalog, "update").mockImplementation((purpose, by, plan) =>
      update(purpose, by, (...given) =>
        plan(...given).finally(() => sql("DELETE FROM ducklake_snapshot WHERE snapshot_id = 2")),
      ),
    );
    await expect(pin(catalog, { snapshot: 2 }, writer)).rejects.toMatchObject({ code: "snapshot_not_found" });
    expect(await catalog.read(async (view) => view.state.pins)).toEqual([]);
  });

  it("acts once for one job", async () => {
    const { catalog } = await inPostgres(shop());
    const job = { ...writer, jobId: "job-1" };
    const first = await excise(catalog, { kind: "table", table_id: 2 }, {}, job);
    expect(await excise(catalog, { kind: "table", table_id: 2 }, {}, job)).toMatchObject({
      id: first.id,
      audit: first.audit,
    });
    expect(await trail(catalog)).toHaveLength(1);
  });

  it("is left alone by the schedules until it opts in, and then holds a backup for 30 days", async () => {
    const { catalog, url, sql } = await inPostgres(shop());
    const whole = await contents(catalog);
    await setRetention(catalog, 1, writer);
    await gc(catalog, { to: { snapshot: 3 } }, writer);
    expect((await dailyUpkeep(catalog, writer)).gc).toBeNull();
    expect(await monthlyExcision(catalog, writer, later(8))).toBeNull();

    const optedIn = await open(`${url}&schedules=on`);
    expect((await dailyUpkeep(optedIn, writer)).gc).toMatchObject({ retain_from: NEWEST });
    const { backup, audit } = await monthlyExcision(optedIn, writer, later(8));
    expect(audit).toMatchObject({ operator: "automated-monthly-gc", before_snapshot: NEWEST, backup: backup.name });
    expect((await drain(await optedIn.readBackup(backup.name))).rows.ducklake_data_file).toEqual(
      whole.ducklake_data_file,
    );
    expect(await monthlyExcision(optedIn, writer, later(8))).toBeNull();

    expect((await dailyUpkeep(optedIn, writer, later(29))).backups_deleted).toBe(0);
    expect((await dailyUpkeep(optedIn, writer, later(31))).backups_deleted).toBe(1);
    expect(await sql("SELECT FROM ashcan_lake.backup_parts WHERE lake = current_schema()")).toEqual([]);
    await expect(drain(await optedIn.readBackup(backup.name))).rejects.toMatchObject({ code: "backup_not_found" });
  });

  it("takes the target of a targeted excision out of earlier backups", async () => {
    const { catalog, sql } = await inPostgres(shop());
    await gc(catalog, { to: { snapshot: 3 } }, writer);
    const { backup } = await excise(catalog, 3, { backup: true });
    const held = async () => JSON.stringify((await drain(await catalog.readBackup(backup.name))).rows);
    expect(await held()).toContain("hunter2");
    expect((await excise(catalog, { kind: "table", table_id: 2 })).audit.backups_rewritten).toBe(1);
    expect(await held()).not.toMatch(/secrets|hunter2/);
    expect(await held()).toContain("zoe@example.com");
    expect(
      await sql("SELECT DISTINCT content FROM ashcan_lake.backup_parts WHERE lake = current_schema()"),
    ).toHaveLength(1);
  });

  it("copes with file ids that lie far apart", async () => {
    const { catalog, sql } = await inPostgres(shop());
    const tables = ["ducklake_data_file", "ducklake_file_column_stats"];
    await sql(
      tables.map((it) => `UPDATE ${it} SET data_file_id = 9223372036854775807 WHERE data_file_id = 2`).join(";"),
    );
    await gc(catalog, { to: { snapshot: NEWEST } }, writer);
    await excise(catalog, NEWEST);
    expect(await contents(catalog)).toMatchObject({
      ducklake_file_column_stats: [{ data_file_id: 1 }],
      ducklake_table_column_stats: [{ min_value: "bob@example.com", max_value: "eve@example.com" }],
    });
  });

  it.each([
    [
      "an unknown version",
      "UPDATE ducklake_metadata SET value = '1.1-dev1' WHERE key = 'version'",
      "unknown_spec_version",
    ],
    [
      "a newer Ashcan's records",
      "UPDATE ashcan_lake.catalogs SET format = 2 WHERE lake = current_schema()",
      "catalog_format_too_new",
    ],
    ["a table in parts", "CREATE TABLE part () INHERITS (ducklake_file_column_stats)", "not_supported"],
  ])("with %s is refused", async (_, change, code) => {
    const { catalog, sql } = await inPostgres(shop());
    await gc(catalog, { to: { snapshot: NEWEST } }, writer);
    await sql(change);
    await expect(excise(catalog, NEWEST)).rejects.toMatchObject({ code });
    expect(await sql("SELECT FROM ducklake_snapshot")).toHaveLength(NEWEST + 1);
  });

  it("can be read and planned by a role that may only select, which is refused the real run before it starts", async () => {
    const { database, url, schema, sql, catalog: owned } = await inPostgres(shop());
    await gc(owned, { to: { snapshot: 3 } }, writer);
    const { role } = await database.createRole();
    await sql(`GRANT USAGE ON SCHEMA "${schema}", ashcan_lake TO ${role};
      GRANT SELECT ON ALL TABLES IN SCHEMA "${schema}" TO ${role}; GRANT ALL ON ALL TABLES IN SCHEMA ashcan_lake TO ${role}`);
    const catalog = await open(url.replace(database.role, role));
    expect((await excise(catalog, 3, { dryRun: true })).rows_by_table.ducklake_data_file).toBe(1);
    await expect(excise(catalog, 3)).rejects.toThrow(/lacks a privilege/);
    expect(await trail(catalog)).toHaveLength(1);
  });

  it("is not written from another Postgres process than the one that holds the lock, as a pooler might try", async () => {
    const database = new LakeDatabase((await inPostgres(shop())).url);
    const moved = database.withSession((session) => {
      session.lockedBy = "1";
      return session.transaction("step", async () => "written");
    });
    await expect(moved).rejects.toThrow(/pooler in transaction mode/);
    await database.close();
  });

  it("is not found in a database without one", async () => {
    const catalog = await open((await freshDatabase()).url);
    await expect(catalog.create(writer)).rejects.toMatchObject({ code: "catalog_not_found" });
  });

  it("does not finish an excision that an earlier release began on another lake of its name", async () => {
    const { catalog, sql } = await inPostgres(shop());
    await catalog.create(writer);
    const [records] = readFileSync(new URL("records-1.sql", import.meta.url), "utf8").split("DELETE FROM ducklake_");
    await sql(records.replace("'ducklake_snapshot'::regclass", "'pg_class'::regclass"));
    await catalog.tidy(writer, new Date());
    expect(await catalog.read(async (view) => view.snapshots.oldest)).toBe(0);
  });

  it("opens records of format 1", async () => {
    const { catalog, sql } = await inPostgres(shop());
    await catalog.create(writer);
    await sql(readFileSync(new URL("records-1.sql", import.meta.url), "utf8"));
    expect(await catalog.tidy(writer, new Date())).toMatchObject({ unfinished_erasure: false });
    expect(await trail(catalog)).toMatchObject([{ type: "gc" }, { type: "excision", finished: true, rows_deleted: 8 }]);
    expect(await catalog.read(verify)).toMatchObject({ ok: true });
  });
});
