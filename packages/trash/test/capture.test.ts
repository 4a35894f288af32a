import { expect, test } from "vitest";
import { batchRows, configureTable, getBatch, listBatches, restore } from "../src/index.ts";
import { begin, NOTES, onEachServer, SHOP, trashDatabase } from "./support.ts";

onEachServer("capture", (server) => {
  test("a DELETE makes one batch that says when, who, how many, by which path and what was run", async () => {
    const db = await trashDatabase(server, NOTES);
    const transaction = await begin(db.pool);
    await transaction.query(
      "SET LOCAL application_name = 'billing'; SET LOCAL ashcan.actor = 'ada'; SET LOCAL ashcan.request_id = 'r-7'",
    );
    const deleted = await transaction.query("DELETE FROM notes WHERE id <= 3 RETURNING id");
    await transaction.commit();
    await db.sql("DELETE FROM notes WHERE id = 4");

    expect(deleted).toMatchObject({ rowCount: 3, rows: [{ id: 1 }, { id: 2 }, { id: 3 }] });
    const [second, first] = (await listBatches(db.pool)).batches;
    expect(first).toMatchObject({
      ...{ id: 1, state: "trashed", tables: ["public.notes"], row_count: 3, via: "command", role: db.role },
      ...{ application_name: "billing", actor: "ada", request_id: "r-7" },
      command: "DELETE FROM notes WHERE id <= 3 RETURNING id",
    });
    expect(Math.abs(Date.parse(first.deleted_at) - Date.now())).toBeLessThan(60_000);
    expect(Date.parse(first.expires_at) - Date.parse(first.deleted_at)).toBe(30 * 86_400_000);
    expect(second).toMatchObject({ id: 2, actor: null, request_id: null, transaction_id: 2 });
  });

  test("a DELETE of no rows, a rollback and an UPDATE leave no batch", async () => {
    const db = await trashDatabase(server, NOTES);
    await db.sql("DELETE FROM notes WHERE false");
    await db.sql("BEGIN; DELETE FROM notes; ROLLBACK");
    await db.sql("UPDATE notes SET id = id + 100");
    expect(await db.counts()).toEqual([]);

    await db.sql("BEGIN; SAVEPOINT s; DELETE FROM notes; ROLLBACK TO s; DELETE FROM notes WHERE id = 101; COMMIT");
    expect(await db.counts()).toEqual([1]);
  });

  test("one command is one batch, however the rows go", async () => {
    const db = await trashDatabase(
      server,
      `${NOTES}
       INSERT INTO notes SELECT generate_series(11, 30);
       CREATE VIEW plain AS SELECT * FROM notes;
       CREATE VIEW joined AS SELECT DISTINCT id FROM notes;
       CREATE FUNCTION instead() RETURNS trigger LANGUAGE plpgsql AS
         'BEGIN DELETE FROM notes WHERE id = OLD.id; RETURN OLD; END';
       CREATE TRIGGER instead INSTEAD OF DELETE ON joined FOR EACH ROW EXECUTE FUNCTION instead();
       CREATE FUNCTION two(first integer) RETURNS void LANGUAGE sql AS
         'DELETE FROM notes WHERE id = first; DELETE FROM notes WHERE id = first + 1';`,
    );
    const commands = [
      "DELETE FROM plain WHERE id IN (1, 2)",
      "DELETE FROM joined WHERE id IN (3, 4)",
      "MERGE INTO notes USING (VALUES (5), (6), (30)) v (id) ON notes.id = v.id WHEN MATCHED AND v.id < 30 THEN DELETE WHEN MATCHED THEN UPDATE SET body = 'x'",
      "WITH a AS (DELETE FROM notes WHERE id = 7 RETURNING id), b AS (DELETE FROM notes WHERE id = 8) SELECT * FROM a",
      "SELECT two(9)",
      "DO 'BEGIN FOR i IN 11..12 LOOP DELETE FROM notes WHERE id = i; END LOOP; END'",
    ];
    for (const command of commands) await db.sql(command);
    expect(await db.counts()).toEqual([2, 2, 2, 2, 2, 2]);
  });

  test("commands sent in one message are batches of their own, of one transaction", async () => {
    const db = await trashDatabase(server, NOTES);
    await db.sql("DELETE FROM notes WHERE id = 1; DELETE FROM notes WHERE false; DELETE FROM notes WHERE id IN (2, 3)");
    expect((await listBatches(db.pool)).batches).toMatchObject([
      { id: 2, row_count: 2, transaction_id: 1 },
      { id: 1, row_count: 1, transaction_id: 1 },
    ]);
  });

  test("a cascade over many tables is one batch, and parents come back with their children", async () => {
    const db = await trashDatabase(server, SHOP);
    const before = await Promise.all(["customers", "orders", "items"].map(db.bits));
    const id = await db.trash("DELETE FROM customers WHERE id < 3");

    expect(await db.counts()).toEqual([14]);
    expect((await getBatch(db.pool, id)).parts).toMatchObject([
      { table: "public.customers", row_count: 2, key: ["id"] },
      { table: "public.orders", row_count: 4 },
      { table: "public.items", row_count: 8, key: ["order_id", "line"] },
    ]);
    await restore(db.pool, id);
    expect(await Promise.all(["customers", "orders", "items"].map(db.bits))).toEqual(before);
  });

  test("a deep cascade within one table, past the table's own triggers, loses no row", async () => {
    const db = await trashDatabase(
      server,
      `CREATE TABLE tree (id integer PRIMARY KEY, parent integer REFERENCES tree ON DELETE CASCADE);
       CREATE FUNCTION nothing() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NULL; END';
       CREATE TRIGGER each_row AFTER DELETE ON tree FOR EACH ROW EXECUTE FUNCTION nothing();
       INSERT INTO tree SELECT i, nullif(i / 2, 0) FROM generate_series(1, 200) i;
       SELECT ashcan.protect('tree')`,
    );
    const before = await db.bits("tree");
    await restore(db.pool, await db.trash("DELETE FROM tree WHERE id = 1"));
    expect(await db.counts()).toEqual([200]);
    expect(await db.bits("tree")).toEqual(before);
  });

  test("many rows are kept in bounded chunks, and come back", async () => {
    const db = await trashDatabase(
      server,
      `${NOTES} INSERT INTO notes SELECT i, repeat(md5(i::text), CASE i WHEN 500 THEN 40000 ELSE 5 END) FROM generate_series(11, 9000) i`,
    );
    const before = await db.bits("notes");
    const id = await db.trash("DELETE FROM notes");
    const sizes = await db.sql(
      "SELECT row_count, (SELECT sum(length(r))::integer FROM unnest(rows) r) AS bytes FROM ashcan.batch_chunk",
    );
    expect(sizes.length).toBeGreaterThan(5);
    expect(sizes.filter(({ row_count, bytes }) => row_count > 1 && bytes > 262_144)).toEqual([]);
    await restore(db.pool, id);
    expect(await db.bits("notes")).toEqual(before);
  });

  test.each([
    ["two rows that together fill more than a chunk", 2, 5000],
    ["one row that is longer than a chunk among small ones", 1, 9000],
  ])("%s come back whole", async (_, count, repeats) => {
    const db = await trashDatabase(
      server,
      `${NOTES} UPDATE notes SET body = repeat(md5(id::text), ${repeats}) || 'é' WHERE id <= ${count}`,
    );
    const before = await db.bits("notes");
    await restore(db.pool, await db.trash("DELETE FROM notes"));
    expect(await db.bits("notes")).toEqual(before);
  });

  test("a huge IN list is stored once and capped", async () => {
    const db = await trashDatabase(server, NOTES);
    const id = await db.trash(`DELETE FROM notes WHERE id IN (${Array.from({ length: 20_000 }, (_, i) => i)})`);
    expect((await getBatch(db.pool, id)).command).toMatch(/^DELETE FROM notes .{3979}\.\.\.$/);
  });

  test("of a message, only the statements that may delete are kept", async () => {
    const db = await trashDatabase(
      server,
      `${NOTES} INSERT INTO notes SELECT generate_series(11, 20);
       CREATE FUNCTION drop_one() RETURNS void LANGUAGE sql AS 'DELETE FROM notes WHERE id = (SELECT min(id) FROM notes)'`,
    );
    const insert = (value) => `INSERT INTO notes SELECT max(id) + 1, ${value} FROM notes;`;
    const messages = [
      [insert("'secret'"), "DELETE FROM notes WHERE id = 1 AND body <> 'a;b'", ""],
      [insert("'it''s; DELETE secret'"), "/* app; */ DELETE FROM notes WHERE id = 2", "; -- secret"],
      [insert(String.raw`E'a''\'; DELETE secret'`), "DELETE FROM notes WHERE id = 3", `; ${insert("'secret'")}`],
      [insert(String.raw`'secret\'`), "WITH d AS (DELETE FROM notes WHERE id = 4) SELECT 1", ""],
      [insert("$a$ it's $$; DELETE secret $a$"), "SELECT drop_one()", ""],
      [`/* /* */ ' */ ${insert("'secret'")} -- ;\nSET LOCAL a.b = 'secret';`, "DELETE FROM notes WHERE id = 6", ""],
      ["BEGIN; SELECT set_config('a.b', 'secret', true);", "DO $$BEGIN PERFORM drop_one(); END$$", "; COMMIT"],
      ["", "DO $$BEGIN DELETE FROM notes WHERE id = 11; END$$", "; SELECT $$secret$$"],
      [`WITH a AS (SELECT 1 AS "delete;") ${insert("'secret'")}`, "DELETE FROM notes WHERE id = 8", ""],
      [insert(`'${"secret ".repeat(2000)}'`), "DELETE FROM notes WHERE id = 9", ""],
      ["", "DELETE FROM notes WHERE id = 10 AND body <> ';' ;", ""],
    ];
    for (const parts of messages) {
      expect((await getBatch(db.pool, await db.trash(parts.join("")))).command).toBe(parts[1]);
    }
  });

  test("ashcan.find takes every filter", async () => {
    const db = await trashDatabase(server, NOTES);
    for (const id of [1, 2, 3, 4])
      await db.sql(
        `SET LOCAL ashcan.actor = 'a${id % 2}'; SET LOCAL ashcan.request_id = 'r${id}'; DELETE FROM notes WHERE id = ${id}`,
      );
    await db.sql("SELECT ashcan.hold(2), ashcan.purge(4)");
    const found = {
      "actor => 'a1'": [3, 1],
      "request_id => 'r2'": [2],
      "state => 'purged'": [4],
      "held => false": [3, 1],
      "before => 3, at_most => 1": [2],
    };
    for (const [filter, ids] of Object.entries(found)) {
      expect(await db.value(`SELECT ashcan.find(${filter})::integer[]`), filter).toEqual(ids);
    }
  });

  test("replica mode and an empty search path do not stop the capture", async () => {
    const db = await trashDatabase(server, NOTES);
    await db.admin.pool.query("SET LOCAL session_replication_role = replica; DELETE FROM notes WHERE id = 1");
    await db.sql("SET LOCAL search_path = ''; DELETE FROM public.notes WHERE id = 2");
    expect(await db.counts()).toEqual([1, 1]);
  });

  test("TRUNCATE is refused with a hint, until the table allows it", async () => {
    const db = await trashDatabase(server, SHOP);
    await expect(db.sql("TRUNCATE items")).rejects.toMatchObject({
      constraint: "truncate_refused",
      hint: expect.stringContaining("DELETE FROM public.items"),
    });
    await configureTable(db.pool, "orders", { allow_truncate: true });
    await expect(db.sql("TRUNCATE orders CASCADE")).rejects.toThrow("public.items");
    await configureTable(db.pool, "items", { allow_truncate: true });
    await db.sql("TRUNCATE orders CASCADE");
    expect(await db.contents("items")).toEqual([]);
  });

  test.each([
    ["ADD COLUMN extra integer DEFAULT 7", ["id integer", "body text", "extra integer"], ["1", "note 1", "7"]],
    ["DROP COLUMN body, ADD COLUMN day date", ["id integer", "day date"], ["1", null]],
    ["RENAME body TO title", ["id integer", "title text"], ["1", "note 1"]],
    ["ALTER body TYPE varchar", ["id integer", "body character varying"], ["1", "note 1"]],
  ])("under REPEATABLE READ, a concurrent %s is seen", async (change, columns, row) => {
    const db = await trashDatabase(server, NOTES);
    const transaction = await begin(db.pool, "ISOLATION LEVEL REPEATABLE READ");
    await transaction.query("SELECT 1");
    await db.sql(`ALTER TABLE notes ${change}`);
    const before = await db.bits("notes");
    await transaction.query("DELETE FROM notes WHERE id = 1");
    await transaction.commit();

    const page = await batchRows(db.pool, 1);
    expect(page.columns.map(({ name, type }) => `${name} ${type}`)).toEqual(columns);
    expect(page.rows).toEqual([row]);
    await restore(db.pool, 1);
    expect(await db.bits("notes")).toEqual(before);
  });

  test("eight clients delete at once and none waits, even after an ALTER and under SERIALIZABLE", async () => {
    const tables = Array.from({ length: 8 }, (_, i) => `t${i}`);
    const db = await trashDatabase(
      server,
      `${NOTES} ALTER TABLE notes ADD extra integer;
       ${tables.map((t) => `CREATE TABLE ${t} AS SELECT generate_series(1, 3) id; SELECT ashcan.protect('${t}');`).join("")}`,
    );
    for (const [mode, command] of [
      ["", (i: number, turn: number) => `DELETE FROM notes WHERE id = ${i + 1} AND ${turn} = 1`],
      ["ISOLATION LEVEL SERIALIZABLE", (i: number, turn: number) => `DELETE FROM t${i} WHERE id = ${turn}`],
    ] as const) {
      const clients = await Promise.all(tables.map(() => begin(db.pool, `${mode}; SET LOCAL lock_timeout = '2s'`)));
      for (const turn of [1, 2, 3]) for (const [i, client] of clients.entries()) await client.query(command(i, turn));
      for (const client of clients) await client.commit();
    }
    expect(await db.counts()).toHaveLength(32);
  });

  test("an operator can gather deletes into a labelled batch, and keep one of no rows", async () => {
    const db = await trashDatabase(server, NOTES);
    const labelled = (body: string, keep: boolean) =>
      db.value(
        `SELECT ashcan.begin_batch('clear', 'all of it', 'ada', 'notes'); ${body}; SELECT ashcan.end_batch(${keep})::integer`,
      );

    expect(await labelled("DELETE FROM notes WHERE id = 1; DELETE FROM notes WHERE id = 2", false)).toBe(1);
    expect(await labelled("DELETE FROM notes WHERE false", false)).toBeNull();
    expect(await labelled("DELETE FROM notes WHERE false", true)).toBe(3);
    expect((await listBatches(db.pool, { table: "notes" })).batches).toMatchObject([
      { id: 3, row_count: 0, tables: ["public.notes"] },
      { id: 1, row_count: 2, via: "clear", command: "all of it", actor: "ada" },
    ]);
    expect(await restore(db.pool, 3)).toMatchObject({ row_count: 0 });
    expect(await getBatch(db.pool, 3)).toMatchObject({ state: "restored" });
  });
});
