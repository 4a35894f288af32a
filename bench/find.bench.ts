// `find` over a million trashed rows, against LIKE over the usual trash: one jsonb for each deleted row.
import assert from "node:assert/strict";
import { erasureSql, find } from "@ashcan/erasure";
import { sourcesSql } from "@ashcan/sources";
import { install } from "@ashcan/trash";
import { trashSql } from "@ashcan/trash/internal";
import { createDatabase } from "../test/support/resources.ts";
import { interleaved, quick, report, time, withServers } from "./measure.ts";

const ROWS = quick ? 200_000 : 1_000_000;
const BATCHES = 10;

const COLUMNS = `
  i + 5000000 AS id,
  (ARRAY['ann', 'bob', 'carla', 'dimitri', 'eve'])[i % 5 + 1] || '.' || translate(i::text, '0123456789', 'aeilmnorst') || '@example.com' AS email,
  (ARRAY['Ann', 'José', 'Иван', 'Zoë'])[i % 4 + 1] || ' ' || initcap(translate(i::text, '0123456789', 'uokdrnmpst')) AS name,
  timestamptz '2026-01-01' + i * interval '17.3 seconds' AS created_at,
  round(i / 7.0, 2) AS balance,
  i % 3 = 0 AS active,
  md5(i::text)::uuid AS token,
  (ARRAY['DE', 'FR', 'US'])[i % 3 + 1] AS country,
  'Prefers delivery in the afternoon, ref ' || left(md5((-i)::text), 12) AS note`;

/** The tenth column. A backslash or a percent sign in every row defeats the quickest test. */
const TABLES = {
  plain: "jsonb_build_object('plan', 'pro', 'seats', i % 50)",
  escaped: "jsonb_build_object('from', '/signup?next=%2Fhome', 'bio', E'Hi,\\nthere')",
};

await withServers(async ({ postgres }) => {
  for (const [kind, extra] of Object.entries(TABLES)) {
    const { pool, drop } = await createDatabase(postgres);
    await install(pool, { packages: [trashSql, ...sourcesSql, erasureSql] });
    await pool.query(`
      CREATE UNLOGGED TABLE customers AS SELECT ${COLUMNS}, ${extra} AS extra FROM generate_series(1, ${ROWS}) i;
      CREATE UNLOGGED TABLE deleted_record AS SELECT id, 'customers' AS table_name, now() AS at, to_jsonb(c) AS data FROM customers c;
      ALTER TABLE customers SET LOGGED;
      SELECT ashcan.protect('customers')`);
    const [person] = (await pool.query("SELECT id::text, email, name FROM customers WHERE id = 5123458")).rows;
    for (let part = 0; part < BATCHES; part++)
      await pool.query(`DELETE FROM customers WHERE id % ${BATCHES} = ${part}`);
    await pool.query("VACUUM ANALYZE");

    for (const [what, value] of Object.entries<string>(person)) {
      const scan = (operator: string) => () =>
        time(async () => {
          const sql = `SELECT id FROM deleted_record WHERE data::text ${operator} '%' || $1 || '%'`;
          assert.ok((await pool.query(sql, [value])).rowCount);
        });
      const { ours, like, ilike } = await interleaved(3, {
        ours: () => time(async () => assert.equal((await find({ pool, catalogs: [] }, { value })).erasable_count, 1)),
        like: scan("LIKE"),
        ilike: scan("ILIKE"),
      });
      const work = `find by ${what} in ${ROWS.toLocaleString("en-US")} ${kind} rows`;
      report({ work: `${work}, against LIKE`, ours, baseline: like, target: { faster: 1 } });
      report({ work: `${work}, against ILIKE`, ours, baseline: ilike, target: { faster: 1 } });
    }
    await drop();
  }
});
