// A widening whose ALTER also converted the values.
import { beforeAll, expect, test } from "vitest";
import { freshDatabase } from "../../../test/support/index.ts";
import { install, restore } from "../src/index.ts";
import { helpers, onEachServer, trashDatabase } from "./support.ts";

const TABLE = `DROP TABLE IF EXISTS t, other; CREATE TABLE other (amount integer);
  CREATE TABLE t (id integer PRIMARY KEY, amount integer, name varchar(5) UNIQUE, price numeric(6,2), "A.b" real);
  INSERT INTO t VALUES (1, 5, 'Ann', 1.5, 2), (2, 6, 'Bob', 2.5, 3); SELECT ashcan.protect('t')`;
const CENTS = "ALTER TABLE t ALTER amount TYPE bigint USING amount * 100";

/** The columns for which a restore is refused after these messages. */
async function refused(db, ...messages: string[]) {
  await db.sql(TABLE);
  const id = await db.trash("DELETE FROM t WHERE id = 1");
  for (const message of messages) await db.sql(message);
  return (await restore(db.pool, id, { dry_run: true })).problems.map(({ column }) => column);
}

onEachServer("a widening with an expression", (server) => {
  let hosted: Awaited<ReturnType<typeof trashDatabase>>;
  let watched: ReturnType<typeof helpers> & { pool };
  beforeAll(async () => {
    hosted = await trashDatabase(server);
    const { pool } = (await freshDatabase(server)).admin;
    await install(pool);
    watched = { pool, ...helpers(pool) };
  });

  test.each([
    [CENTS, ["amount"]],
    [
      `alter table if exists only public."t" alter column "amount" set data type int8 using ("amount"::int8*100)`,
      ["amount"],
    ],
    ["ALTER TABLE t ALTER id TYPE bigint, ALTER price TYPE numeric(9, 3) USING round(price, 1), ADD n int", ["price"]],
    [`ALTER TABLE t ADD n text DEFAULT ';', ALTER "A.b" TYPE float8 USING id -- it's; new`, ["A.b"]],
    [`DO $$ BEGIN EXECUTE '${CENTS}'; END $$`, ["amount"]],
    [`${CENTS}; ALTER TABLE t RENAME amount TO cents`, ["cents"]],
    [`DO $$ BEGIN EXECUTE $q$${CENTS}$q$; END $$`, ["amount"]],
    ["ALTER TABLE t ALTER amount TYPE bigint", []],
    ["ALTER TABLE t ALTER amount TYPE bigint USING t.amount::bigint", []],
    ["DO $$ BEGIN EXECUTE $q$ALTER TABLE t ALTER amount TYPE bigint USING amount::bigint$q$; END $$", []],
    ["ALTER TABLE t ALTER name TYPE text; REINDEX TABLE t; ALTER TABLE t ADD n int", []],
    [`ALTER TABLE "t" ALTER COLUMN "amount" TYPE bigint USING "amount"::bigint, ALTER id TYPE bigint USING id`, []],
    [`alter table "t" alter column "price" type decimal(9, 3) using ("price"::decimal(9, 3));`, []],
    [`ALTER TABLE t ALTER "A.b" TYPE double precision USING CAST("A.b" AS double precision) /* plain */`, []],
    ["DO $$ BEGIN EXECUTE 'ALTER TABLE t ALTER amount TYPE bigint USING amount::bigint'; END $$", []],
    [
      `-- ${CENTS}\nALTER TABLE t ALTER amount TYPE bigint; ${CENTS.replace(" t ", " other ")}; ALTER TABLE t ADD n int`,
      [],
    ],
  ])("is read by the event trigger from: %s", async (command, columns) => {
    expect(await refused(watched, command)).toEqual(columns);
  });

  test.each([
    [[`${CENTS}; SELECT ashcan.sync()`], ["amount"]],
    [["ALTER TABLE t ALTER name TYPE text USING lower(name), ADD n integer"], ["name"]],
    [
      ["ALTER TABLE t ALTER price TYPE numeric(9,2) USING price * 100", "SELECT ashcan.sync()", "VACUUM FULL t"],
      ["price"],
    ],
    [["ALTER TABLE t ALTER name TYPE varchar(9) USING name::varchar(9), ALTER price TYPE numeric"], []],
    [["VACUUM FULL t", "ALTER TABLE t ALTER name TYPE text", "VACUUM FULL t"], []],
    [["ALTER TABLE t ALTER name TYPE text; REINDEX TABLE t; SELECT ashcan.sync()"], []],
    [["CLUSTER t USING t_pkey; ALTER TABLE t ALTER name TYPE text"], []],
    [
      [
        "ALTER TABLE t ALTER name TYPE text",
        "VACUUM FULL t",
        "ALTER TABLE t RENAME name TO title; ALTER INDEX t_name_key RENAME TO t_title_key",
      ],
      [],
    ],
    [["ALTER TABLE t ALTER name TYPE text, ALTER id TYPE bigint", "ALTER TABLE t ALTER id SET DEFAULT 0"], []],
    [["ALTER TABLE t ALTER name TYPE text, ADD token uuid DEFAULT gen_random_uuid()"], []],
    [["ALTER TABLE t ALTER name TYPE text, ADD n integer GENERATED ALWAYS AS IDENTITY"], []],
  ])("is told without one from: %j", async (messages, columns) => {
    expect(await refused(hosted, ...messages)).toEqual(columns);
  });

  test.each([
    ["i * 7", "USING amount * 1000", false],
    ["i * 7", "", true],
    ["i * 100", "", true],
    ["CASE WHEN i = 1 THEN 5 ELSE i % 3 * 100 END", "", true],
  ])("is told from the live values %s after TYPE bigint %s", async (amount, using, restorable) => {
    await hosted.sql(`${TABLE}; INSERT INTO t (id) SELECT generate_series(3, 12);
      UPDATE t SET amount = ${amount} FROM generate_series(1, 12) i WHERE id = i`);
    const id = await hosted.trash("DELETE FROM t WHERE id = 1");
    await hosted.sql(`ALTER TABLE t ALTER amount TYPE bigint ${using}`);
    await hosted.sql("INSERT INTO t VALUES (13, 1234)");
    expect(await restore(hosted.pool, id, { dry_run: true })).toMatchObject({ restorable });
    expect(await restore(hosted.pool, id, { cast: true })).toMatchObject({ row_count: 1 });
  });

  test("is refused for an operator too", async () => {
    await refused(hosted, `${CENTS}; SELECT ashcan.sync()`);
    const { role, pool } = await hosted.createRole();
    await hosted.sql(`SELECT ashcan.grant_operator('${role}'); GRANT SELECT, INSERT ON t TO ${role}`);
    await expect(restore(pool, { table: "t" })).rejects.toMatchObject({ code: "type_changed" });
  });

  test("is repeated on the rows deleted before it, or left out on request", async () => {
    await watched.sql(TABLE);
    const before = await watched.trash("DELETE FROM t WHERE id = 1");
    await watched.sql(CENTS);
    const after = await watched.trash("DELETE FROM t");
    await expect(restore(watched.pool, before)).rejects.toMatchObject({ code: "type_changed" });
    for (const options of [{ cast: true }, { into: "saved" }]) {
      expect(await restore(watched.pool, before, { ...options, dry_run: true })).toMatchObject({ restorable: true });
    }
    await watched.sql(`SELECT ashcan.restore_all($1, using_expressions => '{"amount": "amount * 100"}')`, [
      [before, after],
    ]);
    expect(await watched.value("SELECT array_agg(amount::integer ORDER BY id) FROM t")).toEqual([500, 600]);
  });
});
