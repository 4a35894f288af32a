import { expect, test } from "vitest";
import { freshDatabase, freshFolder } from "../../../test/support/index.ts";
import { install, restore } from "../src/index.ts";
import { begin, helpers, onEachServer, reload, trashDatabase } from "./support.ts";

const TYPES = `
  CREATE TYPE mood AS ENUM ('sad', 'glad'); CREATE TYPE place AS (street text, city text);
  CREATE DOMAIN moods AS mood[]; CREATE TYPE visit AS (at place, felt moods); CREATE TYPE span AS RANGE (subtype = mood);`;
const TABLE = `${TYPES} CREATE TABLE t (id integer PRIMARY KEY, m mood, p place); SELECT ashcan.protect('t');
  INSERT INTO t SELECT generate_series(1, 3), 'sad', '(Elm,Oslo)';`;
const rename = (from, to) => `ALTER TYPE mood RENAME VALUE '${from}' TO '${to}';`;
const SWAP = rename("sad", "x") + rename("glad", "sad") + rename("x", "glad");
const REUSE = `${rename("sad", "low")} ALTER TYPE mood ADD VALUE 'sad';`;
const REPLACE = "ALTER TYPE place DROP ATTRIBUTE street, ADD ATTRIBUTE zip text;";
const HARMLESS = `ALTER TYPE mood ADD VALUE 'calm' BEFORE 'sad'; ${rename("glad", "happy")}`;

const refusal = (type) => ({ code: "type_changed", message: expect.stringMatching(`type public.${type},.*--cast`) });

onEachServer("restore after a type's members have changed", (server) => {
  test.each([
    ["mood", "sad", SWAP, "mood"],
    ["mood", "sad", REUSE, "mood"],
    ["moods", "{sad}", SWAP, "mood"],
    ["span_multirange", "{[sad,sad]}", SWAP, "mood"],
    ["place", "(Elm,Oslo)", REPLACE, "place"],
    ["visit[]", '{"(,{sad})"}', REUSE, "mood"],
    ["visit", '("(Elm,Oslo)",)', REPLACE, "place"],
  ])("refuses the %s %s after %s", async (type, value, change, changed) => {
    const db = await trashDatabase(
      server,
      `${TYPES} CREATE TABLE t (v ${type}); INSERT INTO t VALUES ('${value}'); SELECT ashcan.protect('t')`,
    );
    await db.sql("DELETE FROM t");
    await db.sql(change);
    await expect(restore(db.pool, 1)).rejects.toMatchObject(refusal(changed));
    await db.sql("SELECT ashcan.sync()");
    await expect(restore(db.pool, 1)).rejects.toMatchObject(refusal(changed));

    await restore(db.pool, 1, { into: "saved" });
    expect(await db.sql("SELECT pg_typeof(v)::text AS type, v FROM saved")).toEqual([{ type: "text", v: value }]);
    expect((await restore(db.pool, 1, { cast: true })).notes).toMatchObject([{ code: "type_changed", column: "v" }]);
    await restore(db.pool, await db.trash("DELETE FROM t"));
    expect(await db.value("SELECT concat(v) FROM t")).toBe(value);
  });

  test.each([
    ["mood", "calm", "ALTER TYPE mood ADD VALUE 'calm'", `${rename("calm", "still")} ALTER TYPE mood ADD VALUE 'calm'`],
    ["moods", '{sad,"a (b)"}', "ALTER TYPE mood ADD VALUE 'a (b)'", rename("a (b)", "c") + rename("glad", "a (b)")],
    [
      "place",
      "(a,b,c)",
      "ALTER TYPE place ADD ATTRIBUTE c text",
      "ALTER TYPE place DROP ATTRIBUTE c, ADD ATTRIBUTE d text",
    ],
    [
      "late",
      "a",
      "CREATE TYPE late AS ENUM ('a')",
      "ALTER TYPE late RENAME VALUE 'a' TO 'b'; ALTER TYPE late ADD VALUE 'a'",
    ],
  ])("refuses the %s %s, which no sync saw between %s and %s", async (type, value, added, changed) => {
    const db = await trashDatabase(server, `${TYPES} CREATE TABLE t (id integer); SELECT ashcan.protect('t')`);
    await db.sql(added);
    await db.sql(`ALTER TABLE t ADD v ${type}; INSERT INTO t VALUES (1, '${value}'), (2, '${value}')`);
    await db.sql("DELETE FROM t WHERE id = 1");
    expect(await restore(db.pool, 1, { dry_run: true })).toMatchObject({ restorable: true });
    await db.sql(changed);
    await expect(restore(db.pool, 1)).rejects.toMatchObject({ code: "type_changed" });
    expect(await restore(db.pool, await db.trash("DELETE FROM t"))).toMatchObject({ row_count: 1 });
    await db.sql("SELECT ashcan.sync()");
    await expect(restore(db.pool, 1)).rejects.toMatchObject({ code: "type_changed" });
  });

  test("goes on after a label is added that is only a part of a deleted one, or an attribute comes and goes", async () => {
    const db = await trashDatabase(server, `${TABLE} ALTER TABLE t ADD all_of moods DEFAULT '{glad,sad}'`);
    await db.sql("DELETE FROM t");
    await db.sql("ALTER TYPE mood ADD VALUE 'ad'; ALTER TYPE place ADD ATTRIBUTE zip text");
    await db.sql("ALTER TYPE place DROP ATTRIBUTE zip");
    expect(await restore(db.pool, 1)).toMatchObject({ row_count: 3, notes: [] });
  });

  test("converts the values by an expression", async () => {
    const db = await trashDatabase(server, TABLE);
    await db.sql("DELETE FROM t WHERE id = 1");
    await db.sql(SWAP + REPLACE);
    await restore(db.pool, 1, {
      using: { m: "CASE m WHEN 'sad' THEN 'glad' ELSE 'sad' END", p: "ROW((p).zip, NULL)" },
    });
    expect(await db.contents("t")).toEqual(['(1,glad,"(Oslo,)")', '(2,glad,"(Oslo,)")', '(3,glad,"(Oslo,)")']);
  });

  test("goes on after labels are added, or renamed and renamed back, and attributes are renamed", async () => {
    const db = await trashDatabase(server, TABLE);
    await db.sql("DELETE FROM t");
    for (const change of [HARMLESS, rename("sad", "low"), rename("low", "sad")]) {
      await db.sql(`${change} SELECT ashcan.sync()`);
    }
    await db.sql("ALTER TYPE place RENAME ATTRIBUTE city TO town");
    expect(await restore(db.pool, 1)).toMatchObject({ row_count: 3, notes: [] });
  });

  test("refuses a cut link whose label has passed on", async () => {
    const db = await trashDatabase(
      server,
      `${TYPES} CREATE TABLE kinds (m mood PRIMARY KEY); INSERT INTO kinds VALUES ('sad');
       CREATE TABLE t (id integer PRIMARY KEY, kind mood REFERENCES kinds ON DELETE SET NULL); INSERT INTO t VALUES (1, 'sad');
       SELECT ashcan.protect('kinds'); DELETE FROM kinds; ${SWAP}`,
    );
    const using = { m: "'glad'" };
    await expect(restore(db.pool, 1, { using })).rejects.toMatchObject(refusal("mood"));
    await restore(db.pool, 1, { using: { ...using, kind: "CASE kind WHEN 'sad' THEN 'glad' END" } });
    expect(await db.contents("t")).toEqual(["(1,glad)"]);
  });

  test("tells the same across a dump and reload, whether or not a sync saw the change", async () => {
    const db = await trashDatabase(server, TABLE);
    await db.sql("DELETE FROM t WHERE id = 1");
    await db.sql(`${REPLACE} SELECT ashcan.sync()`);
    await db.sql("DELETE FROM t WHERE id = 2");
    await db.sql("ALTER TYPE mood ADD VALUE 'calm' BEFORE 'sad'");
    const copy = await reload(db, freshFolder());
    const problems = async (of, id) => (await restore(of.pool, id, { dry_run: true })).problems.map((p) => p.column);
    for (const _ of ["before a sync", "after it"]) {
      expect([await problems(copy, 1), await problems(copy, 2)]).toEqual([["p"], []]);
      await copy.sql("SELECT ashcan.sync()");
    }
    await copy.sql(REUSE);
    expect(await problems(copy, 2)).toEqual(["m"]);
    await db.sql(SWAP);
    expect(await problems(await reload(db, freshFolder()), 2)).toEqual(["m"]);
  });

  test("refuses what was deleted while the migration had not yet committed", async () => {
    const db = await trashDatabase(server, TABLE);
    const migration = await begin(db.pool);
    await migration.query(`${SWAP} SELECT ashcan.sync()`);
    await db.sql("DELETE FROM t");
    await migration.commit();
    await expect(restore(db.pool, 1)).rejects.toMatchObject(refusal("mood"));
  });

  test("needs no sync where there is an event trigger", async () => {
    const { pool } = (await freshDatabase(server)).admin;
    const db = helpers(pool);
    await install(pool);
    await db.sql(`${TABLE} ALTER TYPE mood ADD VALUE 'calm'`);
    await db.sql("UPDATE t SET m = 'calm'; DELETE FROM t WHERE id = 1");
    await db.sql(`${rename("calm", "still")} ALTER TYPE mood ADD VALUE 'calm'`);
    await db.sql("DELETE FROM t");
    await expect(restore(pool, 1)).rejects.toMatchObject(refusal("mood"));
    expect(await restore(pool, 2)).toMatchObject({ row_count: 2 });
  });
});
