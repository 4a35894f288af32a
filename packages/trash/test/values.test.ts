import { describe, expect, test } from "vitest";
import { freshFolder, servers } from "../../../test/support/index.ts";
import { restore } from "../src/index.ts";
import { awkward, TABLE } from "./awkward.ts";
import { ENCODINGS, onEachServer, reload, trashDatabase } from "./support.ts";

onEachServer("values", (server) => {
  describe.each(ENCODINGS)("as $encoding", ({ encoding, copies }) => {
    const STRANGE_SETTINGS = `
      SET LOCAL DateStyle = 'German, MDY'; SET LOCAL IntervalStyle = sql_standard; SET LOCAL TimeZone = 'America/Caracas';
      SET LOCAL array_nulls = off; SET LOCAL xmloption = document; SET LOCAL extra_float_digits = -5;`;
    const WITHOUT_CASTS = `ALTER TABLE ${TABLE} DROP x, DROP rc, DROP c`;

    test.each([
      ["the table is unchanged", "", ""],
      ["no column's type has a cast of its own from text", WITHOUT_CASTS, ""],
      [
        "its columns must be read one by one",
        `ALTER TABLE ${TABLE} ADD spare integer`,
        `ALTER TABLE ${TABLE} DROP spare`,
      ],
    ])("come back bit for bit whatever either connection's settings are, when %s", async (_, first, change) => {
      const db = await trashDatabase(server, awkward(copies) + first);
      await db.sql(`CREATE TABLE twin AS TABLE ${TABLE}; ${change.replace(TABLE, "twin")}`);
      const id = await db.trash(`
        SET LOCAL DateStyle = 'SQL, DMY'; SET LOCAL IntervalStyle = sql_standard; SET LOCAL extra_float_digits = -5;
        SET LOCAL TimeZone = 'Asia/Kathmandu'; SET LOCAL bytea_output = escape; DELETE FROM ${TABLE}`);
      expect(await db.encoding(id)).toBe(encoding);
      await db.sql(`${change}; ${STRANGE_SETTINGS} SELECT ashcan.restore(${id})`);
      expect(await db.bits(TABLE)).toEqual(await db.bits("twin"));
    });

    test("come back bit for bit after a dump and reload", async () => {
      const db = await trashDatabase(
        server,
        `${awkward(copies)} ${WITHOUT_CASTS}; CREATE TABLE twin AS TABLE ${TABLE}`,
      );
      const id = await db.trash(`DELETE FROM ${TABLE}`);
      const copy = await reload(db, freshFolder());
      expect(await copy.encoding(id)).toBe(encoding);
      await restore(copy.pool, id);
      expect(await copy.bits(TABLE)).toEqual(await copy.bits("twin"));
    });

    test("come back bit for bit when one row goes first", async () => {
      const db = await trashDatabase(server, `${awkward(copies)} ALTER TABLE ${TABLE} ADD PRIMARY KEY (id)`);
      const before = await db.bits(TABLE);
      const id = await db.trash(`DELETE FROM ${TABLE}`);
      await db.sql(`${STRANGE_SETTINGS} SELECT ashcan.restore(${id}, keys => '[{"id": 1}]')`);
      expect(await db.sql(`SELECT id FROM ${TABLE}`)).toEqual([{ id: "1" }]);
      await restore(db.pool, id);
      expect(await db.bits(TABLE)).toEqual(before);
    });

    test("come back in tables of no columns, one NULL column and a thousand columns", async () => {
      const columns = Array.from({ length: 1000 }, (_, i) => `c${i} smallint DEFAULT ${i}`);
      const db = await trashDatabase(
        server,
        `CREATE TABLE bare (); CREATE TABLE lone (a text); CREATE TABLE broad (${columns}); SELECT ashcan.protect_schema('public')`,
      );
      for (const table of ["bare", "lone", "broad"]) {
        await db.sql(`INSERT INTO ${table} SELECT FROM generate_series(1, ${2 * copies})`);
        const before = await db.bits(table);
        await restore(db.pool, await db.trash(`DELETE FROM ${table}`));
        const id = await db.trash(`DELETE FROM ${table}`);
        expect(await db.encoding(id)).toBe(table === "bare" ? "row text" : encoding);
        await db.sql(`ALTER TABLE ${table} ADD extra integer`);
        await restore(db.pool, id);
        await db.sql(`ALTER TABLE ${table} DROP extra`);
        expect(await db.bits(table)).toEqual(before);
      }
    });

    test("of a generated column added before or after the delete are computed", async () => {
      const kind = server.version >= 18 ? "VIRTUAL" : "STORED";
      const db = await trashDatabase(
        server,
        `CREATE TABLE t AS SELECT 5 AS a FROM generate_series(1, ${copies}); SELECT ashcan.protect('t');
         ALTER TABLE t ADD b integer GENERATED ALWAYS AS (a + 1) ${kind}, ADD fast integer DEFAULT 3`,
      );
      await restore(db.pool, await db.trash("DELETE FROM t"));
      const id = await db.trash("DELETE FROM t");
      expect(await db.encoding(id)).toBe(encoding);
      await db.sql("ALTER TABLE t ADD c integer GENERATED ALWAYS AS (a + 2) STORED");
      await restore(db.pool, id);
      expect(await db.sql("TABLE t")).toEqual(Array(copies).fill({ a: 5, b: 6, fast: 3, c: 7 }));
    });
  });

  // It takes over a gigabyte of memory, so only one server runs it.
  if (server === servers.postgres.at(-1))
    test("too long for text make the DELETE fail and lose nothing, unless the trash is bypassed", async () => {
      const db = await trashDatabase(
        server,
        "CREATE TABLE t (b bytea); INSERT INTO t VALUES (convert_to(repeat(repeat('x', 10000), 54000), 'UTF8')); SELECT ashcan.protect('t')",
      );
      await expect(db.sql("DELETE FROM t")).rejects.toThrow(/too large|alloc/);
      expect([await db.value("SELECT octet_length(b) FROM t"), await db.counts()]).toEqual([540_000_000, []]);
      await db.sql("SELECT ashcan.bypass(); DELETE FROM t; ROLLBACK");
      await db.sql("INSERT INTO t VALUES (''); SELECT ashcan.bypass(); DELETE FROM t");
      expect([await db.sql("TABLE t"), await db.counts()]).toEqual([[], []]);
    });
});
