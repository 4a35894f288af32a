import { OutOfTime } from "@ashcan/core";
import { expect, test } from "vitest";
import { eventually } from "../../../test/support/index.ts";
import * as trash from "../src/index.ts";
import { addAuditRecord, markAuditRecordsCopied, transaction, uncopiedAuditRecords } from "../src/internal.ts";
import { begin, NOTES, onEachServer, SHOP, trashDatabase } from "./support.ts";

const { configureTable, expire, getBatch, hold, listAuditRecords, purge, release, restore } = trash;

onEachServer("purge and expiry", (server) => {
  const states = (db) => db.value("SELECT ARRAY(SELECT state FROM ashcan.batches ORDER BY id)");

  test("a purge destroys rows and command text everywhere, and leaves when and how many", async () => {
    const db = await trashDatabase(server, NOTES);
    for (const id of [1, 2, 3])
      await db.sql(`SET LOCAL ashcan.actor = 'note'; DELETE FROM notes WHERE body = 'note ${id}'`);
    await db.sql("ANALYZE");
    await db.sql("DROP TABLE notes");
    expect(await purge(db.pool, { table: "notes" }, { dry_run: true })).toMatchObject({ batch_count: 3, row_count: 3 });
    expect(await db.value("SELECT ashcan.purge(1)::integer")).toBe(1);
    await purge(db.pool, { table: "notes" }, { actor: "ada", reason: "request 12" });

    expect(await getBatch(db.pool, 2)).toMatchObject({
      state: "purged",
      row_count: 1,
      command: null,
      closed_at: expect.any(String),
    });
    expect(await listAuditRecords(db.pool, { actor: "ada" })).toMatchObject([
      { action: "purge", reason: "request 12", batch_ids: [3, 2], row_count: 2, details: { tables: ["public.notes"] } },
    ]);
    const tables = await db.sql(
      "SELECT format('ashcan.%I', tablename) AS name FROM pg_tables WHERE schemaname = 'ashcan'",
    );
    for (const name of [...tables.map((table) => table.name), "(SELECT * FROM pg_stats WHERE schemaname = 'ashcan')"]) {
      expect((await db.contents(name)).join()).not.toMatch(/note\b/);
    }
    await expect(purge(db.pool, 1)).rejects.toMatchObject({ code: "batch_purged" });
    await expect(purge(db.pool, {})).rejects.toMatchObject({ code: "invalid_input" });
  });

  test("retention is 30 days or the table's own, also inside a cascade, and a batch lasts as long as its longest-kept table", async () => {
    const db = await trashDatabase(server, SHOP + NOTES);
    await configureTable(db.pool, "items", { retention_days: 2 });
    expect(await configureTable(db.pool, "customers", { retention_days: 90 })).toMatchObject({ retention_days: 90 });
    for (const [what, days] of [
      ["notes WHERE id = 1", 29.9],
      ["notes WHERE id = 2", 30.1],
      ["items WHERE order_id = 1", 3],
      ["orders WHERE id = 2", 3],
      ["customers WHERE id = 2", 60],
    ] as const) {
      await db.age(await db.trash(`DELETE FROM ${what}`), days);
    }
    await db.sql("DROP TABLE customers CASCADE");
    expect(await expire(db.pool, { actor: "schedule" })).toEqual({ batch_count: 2, row_count: 9, failures: [] });
    await db.sql("CALL ashcan.expire()");
    expect(await states(db)).toEqual(["trashed", "purged", "purged", "trashed", "trashed"]);
    expect(await listAuditRecords(db.pool, { action: "expire" })).toMatchObject([
      { actor: "schedule", batch_ids: [5], row_count: 4 },
      { actor: "schedule", batch_ids: [4], row_count: 2 },
      { actor: "schedule", batch_ids: [2, 3], row_count: 3 },
    ]);
    expect(await getBatch(db.pool, 5)).toMatchObject({ row_count: 3, purged_count: 4 });
    expect(await restore(db.pool, 4)).toMatchObject({
      row_count: 1,
      notes: [{ code: "rows_expired", table: "public.items" }],
    });
  });

  test("a batch says how many of its rows were restored and purged", async () => {
    const db = await trashDatabase(server, `${NOTES} DELETE FROM notes`);
    await restore(db.pool, 1, { keys: [1, 2] });
    expect(await getBatch(db.pool, 1)).toMatchObject({ row_count: 8, restored_count: 2, purged_count: 0 });
    await purge(db.pool, 1);
    expect(await getBatch(db.pool, 1)).toMatchObject({ restored_count: 2, erased_count: 0, purged_count: 8 });
  });

  test("a batch that simply expired is forgotten 30 days later, and stays in the audit trail", async () => {
    const db = await trashDatabase(server, NOTES);
    for (const which of ["= 1", "= 2", "= 3", "IN (4, 5)", "= 6"]) await db.sql(`DELETE FROM notes WHERE id ${which}`);
    await purge(db.pool, 3);
    await restore(db.pool, 4, { keys: [4] });
    for (const id of [1, 2, 4]) await db.age(id, 31);
    await expire(db.pool);
    await db.sql(
      "UPDATE ashcan.batch_header SET closed_at = now() - interval '1 day' * CASE id WHEN 2 THEN 29 ELSE 31 END",
    );
    // More than one step's worth, like the first.
    await db.sql(`
      INSERT INTO ashcan.batch_header (deleted_at, xid, state, via, role, closed_at)
      SELECT deleted_at, xid, state, via, role, closed_at FROM ashcan.batch_header, generate_series(1, 10001) WHERE id = 1;
      INSERT INTO ashcan.batch_chunk (batch_id, layout_id, kind, row_count, outcome)
      SELECT generate_series(6, 10006), layout_id, kind, row_count, outcome FROM ashcan.batch_chunk WHERE batch_id = 1`);

    expect(await expire(db.pool)).toEqual({ batch_count: 0, row_count: 0, failures: [] });
    expect(await db.value("SELECT array_agg(id::integer ORDER BY id) FROM ashcan.batches")).toEqual([2, 3, 4, 5]);
    expect(await db.value("SELECT array_agg(DISTINCT batch_id::integer) FROM ashcan_private.entries")).toEqual([
      2, 3, 4, 5,
    ]);
    await expect(restore(db.pool, 1)).rejects.toMatchObject({ code: "batch_not_found" });
    expect(await listAuditRecords(db.pool, { action: "expire" })).toMatchObject([{ batch_ids: [1, 2, 4] }]);
  });

  test("a restored batch's command text expires too", async () => {
    const db = await trashDatabase(server, NOTES);
    await restore(db.pool, await db.trash("DELETE FROM notes"));
    await expire(db.pool);
    expect((await getBatch(db.pool, 1)).command).toBe("DELETE FROM notes");
    await db.age(1, 31);
    await expire(db.pool);
    expect(await getBatch(db.pool, 1)).toMatchObject({ state: "restored", command: null });
  });

  test("a legal hold stops purge and expiry until it is lifted", async () => {
    const db = await trashDatabase(server, `${NOTES} DELETE FROM notes WHERE id = 1; DELETE FROM notes WHERE id = 2`);
    await db.age(1, 99);
    expect(await hold(db.pool, 1, { actor: "legal", reason: "case 4" })).toMatchObject({
      held_by: "legal",
      expires_at: null,
    });

    await expect(purge(db.pool, 1)).rejects.toMatchObject({ code: "batch_held" });
    await expect(trash.uninstall(db.pool, { confirm: true })).rejects.toMatchObject({ code: "batch_held" });
    expect(await expire(db.pool)).toMatchObject({ batch_count: 0 });
    expect(await purge(db.pool, { table: "notes" })).toMatchObject({ batch_ids: [2], held_count: 1 });
    await release(db.pool, 1);
    await expect(release(db.pool, 1)).rejects.toMatchObject({ code: "batch_not_held" });
    expect(await expire(db.pool)).toMatchObject({ batch_count: 1 });
    expect((await listAuditRecords(db.pool, { batch_id: 1 })).map(({ action }) => action)).toEqual([
      "expire",
      "release",
      "hold",
    ]);
  });

  test("expiry works in bounded steps, stops at its deadline, and goes past a bad and a busy batch", async () => {
    const db = await trashDatabase(
      server,
      `${NOTES} INSERT INTO notes SELECT generate_series(11, 1100);
       CREATE FUNCTION ashcan_private.on_leave_test(outcome text, batch_ids bigint[], entry_ids bigint[]) RETURNS void
       LANGUAGE plpgsql AS $$BEGIN IF 1050 = ANY (batch_ids) THEN RAISE 'secret'; END IF; END$$`,
    );
    await db.sql(Array.from({ length: 1100 }, (_, i) => `DELETE FROM notes WHERE id = ${i + 1};`).join(""));
    await db.sql("UPDATE ashcan.batches SET deleted_at = deleted_at - interval '31 days'");
    const busy = await begin(db.pool);
    await busy.query("SELECT ashcan.restore(700)");

    const stopped = await expire(db.pool, { work: { deadline: 0, progress() {} } }).catch((error) => error);
    expect(stopped).toBeInstanceOf(OutOfTime);
    expect((await states(db)).filter((state) => state === "purged")).toHaveLength(500);
    expect(await expire(db.pool, { checkpoint: stopped.checkpoint })).toEqual({
      batch_count: 1098,
      row_count: 1098,
      failures: [{ batch_id: 1050, sqlstate: "P0001" }],
    });
    await busy.commit();
  });

  test("a step that is cancelled past the deadline is left to the next invocation, unless it was the first", async () => {
    const db = await trashDatabase(
      server,
      `${NOTES} INSERT INTO notes SELECT generate_series(11, 600);
       CREATE FUNCTION ashcan_private.on_leave_test(outcome text, batch_ids bigint[], entry_ids bigint[]) RETURNS void
       LANGUAGE plpgsql AS $$BEGIN IF 550 = ANY (batch_ids) THEN RAISE query_canceled; END IF; END$$`,
    );
    await db.sql(Array.from({ length: 600 }, (_, i) => `DELETE FROM notes WHERE id = ${i + 1};`).join(""));
    await db.sql("UPDATE ashcan.batches SET deleted_at = deleted_at - interval '31 days'");
    const work = { deadline: Infinity, progress: () => setImmediate(() => Object.assign(work, { deadline: 0 })) };

    const stopped = await expire(db.pool, { work }).catch((error) => error);
    expect(stopped).toBeInstanceOf(OutOfTime);
    const { checkpoint } = stopped;
    await expect(expire(db.pool, { work, checkpoint })).rejects.toMatchObject({ code: "statement_cancelled" });
    await db.sql("DROP FUNCTION ashcan_private.on_leave_test");
    expect(await expire(db.pool, { checkpoint })).toEqual({ batch_count: 600, row_count: 600, failures: [] });
  });

  test.each([
    ["restore", "purge", "batch_restored", 10],
    ["purge", "restore", "batch_purged", 0],
    ["restore", "restore", "batch_restored", 10],
    ["hold", "purge", "batch_held", 0],
  ] as const)("of a %s and a %s that race, only the first wins", async (first, second, code, rows) => {
    const db = await trashDatabase(server, `${NOTES} DELETE FROM notes`);
    const winner = await begin(db.pool);
    await winner.query(`SELECT ashcan.${first}(1)`);
    const loser = { purge, restore }[second](db.pool, 1).catch((error) => error);
    await eventually(async () =>
      expect(
        await db.sql("SELECT FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'"),
      ).toHaveLength(1),
    );
    await winner.commit();
    expect(await loser).toMatchObject({ code });
    expect(await db.contents("notes")).toHaveLength(rows);
  });

  test("audit records commit with their transaction, are paged, and are copied once", async () => {
    const db = await trashDatabase(server);
    const failing = transaction(db.pool, async (client) => {
      await addAuditRecord(client, { action: "lost" });
      throw new Error("rolled back");
    });
    await expect(failing).rejects.toThrow("rolled back");
    const ids = [];
    for (const action of ["a", "b", "c"]) ids.push(await addAuditRecord(db.pool, { action, details: { n: 1 } }));

    const page = await listAuditRecords(db.pool, { limit: 2 });
    const rest = await listAuditRecords(db.pool, { before: page[1].position });
    expect([...page, ...rest].map(({ action }) => action)).toEqual(["c", "b", "a"]);
    await markAuditRecordsCopied(db.pool, [ids[1]]);
    expect((await uncopiedAuditRecords(db.pool)).map(({ id }) => id)).toEqual([ids[0], ids[2]]);
  });
});
