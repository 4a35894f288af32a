// What only large deletes meet. The values themselves are tried in values.test.ts and property.test.ts.
import { expect, test } from "vitest";
import { batchRows, configureTable, restore, searchTrash } from "../src/index.ts";
import { awkward, TABLE } from "./awkward.ts";
import { begin, helpers, onEachServer, trashDatabase } from "./support.ts";

onEachServer("a large delete", (server) => {
  test("is shown and searched just as its rows would be in small deletes", async () => {
    const db = await trashDatabase(server, `${awkward(100)} ALTER TABLE ${TABLE} ADD PRIMARY KEY (id)`);
    const deleted = async (command: string, encoding: string) => {
      const id = await db.trash(command);
      expect(await db.encoding(id)).toBe(encoding);
      const { rows } = await batchRows(db.pool, id, { limit: 1000 });
      const named = await db.sql(`
        SET LOCAL DateStyle = 'SQL, DMY'; SET LOCAL TimeZone = 'Asia/Kathmandu'; SET LOCAL extra_float_digits = -5;
        SET LOCAL bytea_output = escape; SELECT data FROM ashcan.rows(${id})`);
      const found = [];
      for (const value of new Set([...rows[0], ...rows[1]].filter(Boolean))) {
        const hits = (await searchTrash(db.pool, value, { limit: 3 })).rows.map(({ key, columns }) => [key, columns]);
        expect(hits, value).not.toEqual([]);
        found.push(hits);
      }
      return { id, seen: { rows, named, found } };
    };
    const large = await deleted(`DELETE FROM ${TABLE}`, "vectors");
    await restore(db.pool, large.id);
    const small = await deleted(
      `DO $$ BEGIN FOR turn IN 1..300 LOOP DELETE FROM ${TABLE} WHERE id = turn; END LOOP; END $$`,
      "row text",
    );
    expect(large.seen.rows).toHaveLength(300);
    expect(large.seen).toEqual(small.seen);
  });

  test("is stored in this format", async () => {
    const db = await trashDatabase(
      server,
      `CREATE TABLE t AS SELECT 1 AS id, interval '1 day' AS i FROM generate_series(1, 200);
       SELECT ashcan.protect('t'); DELETE FROM t`,
    );
    expect(await db.sql("SELECT rows, vectors[1]::text AS id, vectors[2]::text AS i FROM ashcan.batch_chunk")).toEqual([
      {
        rows: [],
        id: `(,,,"{${Array(200).fill(1)}}",,,,,,,,,,)`,
        i: `("{${Array(200).fill('""1 day""')}}",,,,,,,,,,,,,)`,
      },
    ]);
  });

  test.each([
    ["text", "repeat('x', 100000)"],
    ["compressed jsonb", "to_jsonb(repeat('x', 100000))"],
    ["compressed arrays", "ARRAY[repeat('x', 100000)]"],
  ])("keeps its chunks small and its rows in order where large %s lie together", async (_, large) => {
    const db = await trashDatabase(
      server,
      `CREATE TABLE t AS SELECT i AS id, CASE WHEN i BETWEEN 1001 AND 1400 THEN ${large} END AS v FROM generate_series(1, 9001) i;
       SELECT ashcan.protect('t')`,
    );
    const digest = "SELECT md5(string_agg(md5(t::text), '' ORDER BY id)) FROM t";
    const before = await db.value(digest);
    const order = await db.value("WITH gone AS (DELETE FROM t RETURNING id) SELECT array_agg(id::text) FROM gone");
    expect([await db.encoding(1), await db.counts()]).toEqual(["vectors", [9001]]);
    expect(await db.value("SELECT max(row_count) FROM ashcan.batch_chunk")).toBeLessThan(150);
    expect(await db.value("SELECT array_agg(data ->> 'id') FROM ashcan.rows(1)")).toEqual(order);
    await restore(db.pool, 1);
    expect(await db.value(digest)).toBe(before);
  });

  test("is read page by page across its chunks", async () => {
    const db = await trashDatabase(
      server,
      "CREATE TABLE t AS SELECT generate_series(1, 9000) AS id; SELECT ashcan.protect('t'); DELETE FROM t",
    );
    const ids = [];
    for (let after: string | null | undefined; after !== null; ) {
      const page = await batchRows(db.pool, 1, { limit: 999, after });
      ids.push(...page.rows.flat());
      after = page.next;
    }
    expect(ids).toEqual(Array.from({ length: 9000 }, (_, at) => String(at + 1)));
  });

  test("has each chunk unpacked only a few times by a restore that leaves rows with their children", async () => {
    const db = await trashDatabase(
      server,
      `CREATE TABLE p (id integer PRIMARY KEY); INSERT INTO p SELECT generate_series(1, 50000);
       CREATE TABLE c AS SELECT id, id AS p FROM p; CREATE INDEX ON c (p);
       ALTER TABLE c ADD FOREIGN KEY (p) REFERENCES p ON DELETE CASCADE;
       SELECT ashcan.protect('p'); DELETE FROM p; INSERT INTO p SELECT generate_series(1000, 50000, 1000)`,
    );
    const chunks = await db.value("SELECT count(*)::integer FROM ashcan.batch_chunk");
    const unpacked = await helpers(db.admin.pool).value(`
      SET LOCAL track_functions = 'pl'; SELECT ashcan.restore(1, skip_conflicts => true);
      SELECT pg_stat_get_xact_function_calls('ashcan_private.vector_texts'::regproc)::integer`);
    expect(await db.value("SELECT count(*)::integer FROM c")).toBe(49950);
    expect(unpacked / chunks).toBeGreaterThan(1);
    expect(unpacked / chunks).toBeLessThan(6);
  });

  test("ties down no type of the user's, and runs none of the user's casts or checks", async () => {
    const db = await trashDatabase(
      server,
      `CREATE TYPE mood AS ENUM ('ok', 'sad'); CREATE DOMAIN small AS integer; CREATE DOMAIN feeling AS mood;
       CREATE TABLE t AS SELECT 'ok'::mood AS m, 5::small AS s, 'ok'::feeling AS f FROM generate_series(1, 5000);
       CREATE FUNCTION shout(mood) RETURNS text LANGUAGE sql RETURN 'OK';
       CREATE FUNCTION sadden(text) RETURNS mood LANGUAGE sql RETURN 'sad'::mood;
       CREATE CAST (mood AS text) WITH FUNCTION shout; CREATE CAST (text AS mood) WITH FUNCTION sadden;
       ALTER DOMAIN small ADD CONSTRAINT never CHECK (false) NOT VALID;
       SELECT ashcan.protect('t'); DELETE FROM t; ALTER DOMAIN small DROP CONSTRAINT never`,
    );
    await restore(db.pool, 1);
    expect(await db.sql("SELECT DISTINCT * FROM t")).toEqual([{ m: "ok", s: 5, f: "ok" }]);
    const id = await db.trash("DELETE FROM t");
    await db.sql("DROP TABLE t; DROP FUNCTION shout, sadden CASCADE; DROP DOMAIN small, feeling; DROP TYPE mood");
    await restore(db.pool, id, { into: "saved" });
    expect(await db.sql("SELECT DISTINCT * FROM saved")).toEqual([{ m: "ok", s: "5", f: "ok" }]);
  });

  test("keeps omitted columns out", async () => {
    const db = await trashDatabase(
      server,
      `CREATE TABLE t AS SELECT i AS id, 'secret' AS token, 4711471 AS pin FROM generate_series(1, 300) i;
       SELECT ashcan.protect('t')`,
    );
    await configureTable(db.pool, "t", { omit_columns: ["token", "pin"] });
    const id = await db.trash("DELETE FROM t");
    expect(await db.encoding(id)).toBe("vectors");
    expect((await db.contents("ashcan.batch_chunk")).join()).not.toMatch(/secret|4711471/);
    await restore(db.pool, id);
    expect(await db.sql("SELECT sum(id), count(token) + count(pin) AS kept FROM t")).toEqual([
      { sum: "45150", kept: "0" },
    ]);
  });

  test("follows partitions with columns in their own order, dropped columns and later ALTERs", async () => {
    const db = await trashDatabase(
      server,
      `CREATE TABLE t (gone text, id integer, body text) PARTITION BY RANGE (id); ALTER TABLE t DROP gone;
       CREATE TABLE low (body text, gone integer, id integer); ALTER TABLE low DROP gone;
       ALTER TABLE t ATTACH PARTITION low FOR VALUES FROM (0) TO (10000); CREATE TABLE high PARTITION OF t DEFAULT;
       INSERT INTO t SELECT i, 'row ' || i FROM generate_series(1, 15000) i; SELECT ashcan.protect('t')`,
    );
    for (const change of [
      "",
      "ALTER TABLE t ADD at date DEFAULT '2020-01-02'",
      "ALTER TABLE t ALTER body TYPE bpchar",
    ]) {
      for (const table of ["t", "low"]) {
        await db.sql(table === "t" ? change : "");
        const before = await db.contents("t");
        const id = await db.trash(`DELETE FROM ${table}`);
        expect(await db.encoding(id)).toBe("vectors");
        await restore(db.pool, id);
        expect(await db.contents("t")).toEqual(before);
      }
    }
  });

  test("sees columns that changed after a REPEATABLE READ transaction began", async () => {
    const db = await trashDatabase(
      server,
      "CREATE TABLE t AS SELECT generate_series(1, 5000) AS id; SELECT ashcan.protect('t')",
    );
    const transaction = await begin(db.pool, "ISOLATION LEVEL REPEATABLE READ");
    await transaction.query("SELECT 1");
    await db.sql(
      "CREATE TYPE mood AS ENUM ('ok'); ALTER TABLE t RENAME id TO n; ALTER TABLE t ADD m mood DEFAULT 'ok'",
    );
    await transaction.query("DELETE FROM t");
    await transaction.commit();
    expect(await db.encoding(1)).toBe("vectors");
    await restore(db.pool, 1);
    expect(await db.sql("SELECT m, sum(n) FROM t GROUP BY m")).toEqual([{ m: "ok", sum: "12502500" }]);
  });
});
