// Postgres prints an xml value without parts of its declaration, so these compare casts to text.
import { expect, test } from "vitest";
import { restore } from "../src/index.ts";
import { onEachServer, trashDatabase } from "./support.ts";

const DOCUMENT = `'<?xml version="1.0" encoding="ISO-8859-1"?>\n<a b="é">x</a>'`;
const COLUMNS = "id integer, plain xml, nested page, list xml[]";
const TYPES = "CREATE DOMAIN doc AS xml; CREATE DOMAIN page AS doc;";
const fill = (count) =>
  `INSERT INTO t SELECT i, x, x, ARRAY[[x, NULL]] FROM generate_series(1, ${count}) i, xml(${DOCUMENT}) x;`;
const texts = (db) => db.sql("SELECT id, plain::text, nested::text, list::text[] FROM t ORDER BY id");

onEachServer("an XML declaration", (server) => {
  test.each([
    ["one row", 1, "DELETE FROM t"],
    ["a few rows", 5, "DELETE FROM t"],
    ["many rows", 5000, "DELETE FROM t"],
    ["a TRUNCATE", 5, "SELECT ashcan.configure('t', on_truncate => 'capture'); TRUNCATE t"],
  ])("comes back from %s", async (_, count, command) => {
    const db = await trashDatabase(
      server,
      `${TYPES} CREATE TABLE t (${COLUMNS}); ${fill(count)} SELECT ashcan.protect('t')`,
    );
    const before = await texts(db);
    expect(before[0].plain).toContain("ISO-8859-1");
    await restore(db.pool, await db.trash(command));
    expect(await texts(db)).toEqual(before);
    const id = await db.trash(command);
    await db.sql("ALTER TABLE t ADD extra integer");
    await restore(db.pool, id);
    expect(await texts(db)).toEqual(before);
  });

  test("comes back once from a partition that is newer than the last sync, beside a known one", async () => {
    const db = await trashDatabase(
      server,
      `${TYPES} CREATE TABLE t (${COLUMNS}) PARTITION BY LIST (id); CREATE TABLE known PARTITION OF t FOR VALUES IN (1);
       SELECT ashcan.protect('t'); CREATE TABLE later PARTITION OF t DEFAULT; ${fill(3)}`,
    );
    const before = await texts(db);
    await restore(db.pool, await db.trash("DELETE FROM t"));
    expect(await texts(db)).toEqual(before);
  });

  test("comes back from a column that is newer than the connection's plans, and not from an omitted one", async () => {
    const db = await trashDatabase(
      server,
      "CREATE TABLE t AS SELECT generate_series(1, 2) AS id; SELECT ashcan.protect('t')",
    );
    const id = await db.trash(`DELETE FROM t WHERE id = 1;
      ALTER TABLE t ADD kept xml DEFAULT ${DOCUMENT}, ADD secret xml DEFAULT '<secret/>';
      SELECT ashcan.configure('t', omit_columns => '{secret}'); DELETE FROM t`);
    expect(await db.value("SELECT data FROM ashcan.rows($1)", [id])).toEqual({
      id: "2",
      kept: DOCUMENT.slice(1, -1),
      secret: null,
    });
  });

  test("does not keep a cut link from finding its row in a table with no key", async () => {
    const db = await trashDatabase(
      server,
      `CREATE TABLE p (id integer PRIMARY KEY); CREATE TABLE t (p integer REFERENCES p ON DELETE SET NULL, x xml);
       INSERT INTO p VALUES (1), (2); INSERT INTO t SELECT id, ${DOCUMENT} FROM p; SELECT ashcan.protect('p')`,
    );
    for (const id of [1, 2]) await restore(db.pool, await db.trash(`DELETE FROM p WHERE id = ${id}`));
    expect(await db.sql("SELECT p, x::text FROM t ORDER BY p")).toEqual(
      [1, 2].map((p) => ({ p, x: DOCUMENT.slice(1, -1) })),
    );
  });
});
