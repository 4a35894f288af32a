import { createContext, operations } from "@ashcan/service";
import { beforeAll, expect, test } from "vitest";
import { freshFolder } from "../../../test/support/index.ts";
import { cli, inProcess } from "../../../test/support/service.ts";
import { protect, restore } from "../src/index.ts";
import { NOTES, onEachServer, reload, trashDatabase } from "./support.ts";

onEachServer("restore after the table has changed", (server) => {
  let shared: Awaited<ReturnType<typeof trashDatabase>>;
  beforeAll(async () => {
    shared = await trashDatabase(server);
  });
  const retyped = async (from: string, value: string, to: string, using = "USING NULL") => {
    await shared.sql(`DROP TABLE IF EXISTS t; CREATE TABLE t (id integer PRIMARY KEY, v ${from});
      INSERT INTO t VALUES (10, NULL), (20, '${value}'); SELECT ashcan.protect('t')`);
    const id = await shared.trash("DELETE FROM t");
    await shared.sql(`ALTER TABLE t ALTER v TYPE ${to} ${using}`);
    return id;
  };

  test.each([
    ["integer", "7", "bigint", "7"],
    ["varchar(3)", "abc", "text", "abc"],
    ["text", "abc", "varchar(3)", "abc"],
    ["numeric(4,2)", "1.50", "numeric(9,4)", "1.5000"],
    ["numeric", "2.0", "integer", "2"],
    ["real", "0.5", "float8", "0.5"],
    ["date", "2020-01-02", "timestamp", "2020-01-02 00:00:00"],
    ["boolean", "t", "text", "true"],
    ["integer[]", "{1,NULL}", "bigint[]", "{1,NULL}"],
    ["integer", "7", "jsonb", "7"],
    ["json", '{"b":1,   "a":[1.0]}', "jsonb", '{"a": [1.0], "b": 1}'],
    ["text", "A0EEBC99-9C0B-4EF8-BB6D-6BB9BD380A11".toLowerCase(), "uuid", "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"],
  ])("casts %s %s to %s, and says so", async (from, value, to, expected) => {
    const report = await restore(shared.pool, await retyped(from, value, to), { cast: true });
    expect(report.notes).toMatchObject([{ code: "type_changed", column: "v" }]);
    expect(await shared.value("SELECT concat(v) FROM t WHERE id = 20")).toBe(expected);
  });

  test.each([
    ["text", "abcd", "varchar(3)"],
    ["varchar(9)", "abc  ", "varchar(3)"],
    ["numeric", "1.5", "integer"],
    ["numeric(6,3)", "1.005", "numeric(6,2)"],
    ["timestamp", "2020-01-02 03:04:05", "date"],
    ["timestamp", "2020-01-02 03:04:05.678", "timestamp(0)"],
    ["bigint", "9007199254740993", "float8"],
    ["bigint", "3000000000", "integer"],
    ["float8", "0.1", "real"],
    ["text", "007", "integer"],
    ["integer", "5", "boolean"],
    ["text[]", "{abcd}", "varchar(3)[]"],
    ["json", '{"a":1,"a":2}', "jsonb"],
    ["uuid", "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11", "integer"],
  ])("restores nothing when %s %s does not fit %s", async (from, value, to) => {
    await expect(restore(shared.pool, await retyped(from, value, to), { cast: true })).rejects.toMatchObject({
      code: "value_does_not_fit",
      details: { table: "public.t", column: "v", row: 2 },
      excerpt: expect.stringContaining(`Row: id = 20. Value: ${value}`),
    });
    expect(await shared.contents("t")).toEqual([]);
  });

  test.each([
    ["integer", "7", "bigint", true],
    ["integer", "7", "numeric(10,0)", true],
    ["varchar(3)", "abc", "varchar(4)", true],
    ["varchar(3)[]", "{abc}", "text[]", true],
    ["numeric(4,2)", "1.5", "numeric(9,4)", true],
    ["numeric(4,2)", "1.5", "numeric", true],
    ["timestamp(0)", "2020-01-02", "timestamp", true],
    ["integer", "1999", "numeric(10,2)", false],
    ["integer", "1999", "numeric", false],
    ["numeric(6,2)", "1.5", "numeric(6,3)", false],
    ["bigint", "7", "integer", false],
    ["integer", "7", "text", false],
    ["text", "abc", "varchar(3)", false],
    ["timestamp", "2020-01-02", "timestamptz", false],
  ])("casts %s %s to %s unasked: %s", async (from, value, to, unasked) => {
    const { problems } = await restore(shared.pool, await retyped(from, value, to, ""), { dry_run: true });
    expect(problems.map(({ code }) => code)).toEqual(unasked ? [] : ["type_changed"]);
  });

  test("repeats an ALTER's expression on the rows deleted before it, in the CLI and SQL only", async () => {
    const db = await trashDatabase(
      server,
      `CREATE TABLE t (id integer PRIMARY KEY, amount integer, at timestamp); SELECT ashcan.protect('t');
       INSERT INTO t SELECT generate_series(1, 3), 1999, '2020-06-01 08:00'; DELETE FROM t WHERE id = 1; DELETE FROM t WHERE id = 2;
       ALTER TABLE t ALTER amount TYPE numeric(10,2) USING amount / 100.0,
         ALTER at TYPE timestamptz USING at AT TIME ZONE 'America/New_York';
       DELETE FROM t`,
    );
    const using = { amount: "amount / 100.0", "t.at": "at AT TIME ZONE 'America/New_York'" };
    await expect(restore(db.pool, 1)).rejects.toThrow(/--cast.*--using/);
    for (const wrong of [{ amuont: "1" }, { amount: "cents / 100" }, { amount: "1 +" }]) {
      await expect(restore(db.pool, 1, { cast: true, using: wrong })).rejects.toMatchObject({
        code: "invalid_expression",
      });
    }
    const variables = { ASHCAN_DATABASE_URL: db.url };
    const operation = operations.find(({ name }) => name === "trash.restore");
    for (const channel of ["http", "lambda"]) {
      const context = createContext(inProcess(variables).service, {
        caller: { name: "x", channel, roles: ["destroy"] },
      });
      const input = operation.input.parse({ id: 1, using: ["amount=1"] });
      for (const call of [operation.isLong, operation.run]) {
        await expect(call(context, input)).rejects.toMatchObject({ code: "forbidden" });
      }
    }

    await cli(variables)("restore", 1, ...Object.entries(using).flatMap((pair) => ["--using", pair.join("=")]));
    await db.sql("SELECT ashcan.restore_all('{2,3}', using_expressions => $1)", [using]);
    expect(await db.sql("SELECT amount, at = '2020-06-01 12:00Z' AS right, count(*) FROM t GROUP BY 1, 2")).toEqual([
      { amount: "19.99", right: true, count: "3" },
    ]);
  });

  test("holds the columns of cut links to the same rule", async () => {
    const db = await trashDatabase(
      server,
      `${NOTES} CREATE TABLE pins (id integer PRIMARY KEY, note integer REFERENCES notes ON DELETE SET NULL);
       INSERT INTO pins VALUES (1, 1); SELECT ashcan.sync()`,
    );
    const id = await db.trash("DELETE FROM notes");
    await db.sql("ALTER TABLE pins ALTER id TYPE text USING 'pin ' || id");
    await expect(restore(db.pool, id)).rejects.toMatchObject({
      code: "type_changed",
      details: { table: "public.pins" },
    });
    await restore(db.pool, id, { using: { "pins.id": "'pin ' || id" } });
    expect(await db.contents("pins")).toEqual(['("pin 1",1)']);
  });

  test("leaves a new column empty, uses its default if it is NOT NULL, and refuses if it has none", async () => {
    const db = await trashDatabase(server, NOTES);
    const id = await db.trash("DELETE FROM notes");
    await db.sql("ALTER TABLE notes ADD a integer DEFAULT 1, ADD b integer NOT NULL DEFAULT 2, ADD c integer NOT NULL");
    await expect(restore(db.pool, id)).rejects.toMatchObject({ code: "column_required", details: { column: "c" } });
    await db.sql("ALTER TABLE notes DROP c");
    expect((await restore(db.pool, id)).notes).toMatchObject([
      { code: "column_added", column: "a" },
      { code: "default_used", column: "b" },
    ]);
    expect(await db.sql("SELECT DISTINCT a, b FROM notes")).toEqual([{ a: null, b: 2 }]);
  });

  test("needs a flag to go on without a dropped column's values, even if a namesake was added", async () => {
    const db = await trashDatabase(server, `${NOTES} ALTER TABLE notes ADD unused text`);
    const id = await db.trash("DELETE FROM notes WHERE id = 1");
    await db.sql("ALTER TABLE notes DROP unused, DROP body, ADD body text");
    expect((await restore(db.pool, id, { dry_run: true })).problems).toMatchObject([
      { code: "column_dropped", column: "body" },
    ]);
    await restore(db.pool, id, { drop_columns: true });
    expect(await db.sql("SELECT * FROM notes WHERE id = 1")).toEqual([{ id: 1, body: null }]);
  });

  test("follows renames of the table, its schema and its columns, made in one transaction", async () => {
    const db = await trashDatabase(server, NOTES);
    const before = await db.bits("notes");
    const id = await db.trash("DELETE FROM notes");
    await db.sql(`ALTER TABLE notes RENAME id TO x; ALTER TABLE notes RENAME body TO id; ALTER TABLE notes RENAME x TO body;
      ALTER TABLE notes RENAME TO memos; CREATE SCHEMA other; ALTER TABLE memos SET SCHEMA other; CREATE TABLE notes (id integer)`);
    expect(await restore(db.pool, id)).toMatchObject({ tables: [{ table: "other.memos" }] });
    expect(await db.bits("other.memos")).toEqual(before);
  });

  test("fails loudly when an enum label was renamed, and can still copy the rows", async () => {
    const db = await trashDatabase(
      server,
      "CREATE TYPE mood AS ENUM ('sad'); CREATE TABLE t AS SELECT 1 AS id, 'sad'::mood AS m; SELECT ashcan.protect('t')",
    );
    const id = await db.trash("DELETE FROM t");
    await db.sql("ALTER TYPE mood RENAME VALUE 'sad' TO 'blue'");
    await expect(restore(db.pool, id)).rejects.toMatchObject({
      code: "value_does_not_fit",
      details: { column: "m", row: 1 },
    });
    await restore(db.pool, id, { into: "saved" });
    expect(await db.sql("TABLE saved")).toEqual([{ id: 1, m: "sad" }]);

    await db.sql(
      "CREATE TYPE feeling AS ENUM ('glad', 'sad'); ALTER TABLE t ALTER m TYPE feeling USING NULL; DROP TYPE mood",
    );
    await restore(db.pool, id, { cast: true });
    expect(await db.contents("t")).toEqual(["(1,sad)"]);
  });

  test("follows renames across a dump and reload, which renumbers columns", async () => {
    const db = await trashDatabase(
      server,
      `CREATE TYPE mood AS ENUM ('sad');
       CREATE TABLE t (gone integer, id integer PRIMARY KEY, a text, m mood, z text);
       ALTER TABLE t DROP gone; INSERT INTO t VALUES (1, 'a', 'sad', 'z'), (2, 'a', 'sad', 'z'); SELECT ashcan.protect('t');
       DELETE FROM t WHERE id = 1;
       ALTER TABLE t RENAME a TO b; ALTER TABLE t RENAME z TO y; ALTER TABLE t ADD fresh text; ALTER TABLE t RENAME TO u`,
    );
    const copy = await reload(db, freshFolder());
    await copy.sql("ALTER TABLE u RENAME b TO c; DELETE FROM u");
    expect((await restore(copy.pool, 1, { dry_run: true })).notes.map(({ code }) => code)).toEqual([
      "column_added",
      "column_renamed",
      "column_renamed",
    ]);
    await protect(copy.pool, { sync: true });
    await restore(copy.pool, { table: "u" });
    expect(await copy.contents("u")).toEqual(["(1,a,sad,z,)", "(2,a,sad,z,)"]);
  });

  test("does not mistake a new last column for a dropped one after a reload", async () => {
    const db = await trashDatabase(
      server,
      `${NOTES} DELETE FROM notes WHERE id = 1; ALTER TABLE notes DROP body, ADD colour text`,
    );
    const copy = await reload(db, freshFolder());
    await expect(restore(copy.pool, 1)).rejects.toMatchObject({ code: "column_dropped" });
    await protect(copy.pool, { sync: true });
    await expect(restore(copy.pool, 1)).rejects.toMatchObject({ code: "column_dropped" });
    await restore(copy.pool, 1, { renames: { body: "colour" } });
    expect(await copy.value("SELECT colour FROM notes WHERE id = 1")).toBe("note 1");
  });
});
