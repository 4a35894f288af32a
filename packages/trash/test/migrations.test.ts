// What users' own migrations do to protection.
import { expect, test } from "vitest";
import { freshDatabase, freshFolder } from "../../../test/support/index.ts";
import { configureTable, doctor, getBatch, install, listTables, protect, restore, uninstall } from "../src/index.ts";
import { begin, helpers, NOTES, onEachServer, program, reload, SHOP, trashDatabase } from "./support.ts";

const NEWCOMERS = `
  CREATE TABLE reviews (id integer PRIMARY KEY, order_id integer REFERENCES orders ON DELETE CASCADE);
  CREATE TABLE votes (review_id integer REFERENCES reviews ON DELETE CASCADE);
  CREATE TABLE tickets (id integer PRIMARY KEY, customer_id integer REFERENCES customers ON DELETE SET NULL);
  INSERT INTO reviews VALUES (1, 1), (2, 2); INSERT INTO votes VALUES (1); INSERT INTO tickets VALUES (1, 1);`;

const problems = async (db) => (await doctor(db.pool)).findings.filter(({ severity }) => severity !== "info");

onEachServer("a table added since the last sync", (server) => {
  test.each([
    "DELETE FROM customers WHERE id = 1",
    "DELETE FROM customers WHERE id IN (SELECT customer_id FROM tickets)",
    "DELETE FROM orders USING reviews WHERE orders.id = order_id",
  ])("is protected by %s, which reaches it", async (command) => {
    const db = await trashDatabase(server, SHOP + NEWCOMERS);
    const app = await db.createRole();
    await db.sql(`GRANT SELECT, DELETE ON ALL TABLES IN SCHEMA public TO ${app.role}`);
    const all = () => Promise.all(["orders", "reviews", "votes", "tickets"].map(db.bits));
    const before = await all();
    await app.pool.query(command);
    expect(await db.contents("votes")).toEqual([]);
    expect(await restore(db.pool, 1)).toMatchObject({ notes: [] });
    expect(await all()).toEqual(before);
  });

  test("is named by the batch, its preview and its restore where it is busy, unless it lost nothing", async () => {
    const db = await trashDatabase(server, SHOP + NEWCOMERS);
    const writer = await begin(db.pool);
    await writer.query("LOCK reviews, tickets IN ROW EXCLUSIVE MODE");
    await expect(
      db.sql("SELECT ashcan.begin_batch('clear', 'all'); DELETE FROM customers; SELECT ashcan.end_batch()"),
    ).rejects.toMatchObject({ constraint: "batch_incomplete" });
    const spared = await db.trash("DELETE FROM customers WHERE id = 2");
    const id = await db.trash("DELETE FROM customers WHERE id = 1");
    await writer.commit();

    expect(await getBatch(db.pool, spared)).toMatchObject({ incomplete_tables: [] });
    expect(await getBatch(db.pool, id)).toMatchObject({
      row_count: 7,
      incomplete_tables: ["public.reviews", "public.tickets"],
    });
    for (const dry_run of [true, false]) {
      expect((await restore(db.pool, id, { dry_run })).notes).toMatchObject([
        { code: "batch_incomplete", table: "public.reviews" },
        { code: "batch_incomplete", table: "public.tickets" },
      ]);
    }
  });

  test("is named where another role owns it or the delete is writing to it, but not where it was excluded", async () => {
    const db = await trashDatabase(server, `${SHOP} SELECT ashcan.unprotect('items')`);
    await db.sql(`ALTER TABLE customers ADD referrer integer REFERENCES customers ON DELETE SET NULL;
      UPDATE customers SET referrer = 1 WHERE id = 2`);
    await db.admin.pool.query(`CREATE TABLE theirs (id integer REFERENCES customers ON DELETE CASCADE);
      INSERT INTO theirs VALUES (1)`);
    expect(await getBatch(db.pool, await db.trash("DELETE FROM customers WHERE id = 1"))).toMatchObject({
      incomplete_tables: ["public.customers", "public.theirs"],
    });
  });

  const TEAMS = `
    CREATE TABLE teams (id integer PRIMARY KEY) PARTITION BY RANGE (id);
    CREATE TABLE teams_low PARTITION OF teams FOR VALUES FROM (0) TO (10) PARTITION BY RANGE (id);
    CREATE TABLE teams_leaf PARTITION OF teams_low DEFAULT;
    INSERT INTO teams VALUES (1), (2); SELECT ashcan.protect('teams');`;

  test("is kept where its key refers to a single partition", async () => {
    const db = await trashDatabase(
      server,
      `${TEAMS} CREATE TABLE members (team integer REFERENCES teams_leaf ON DELETE CASCADE);
       CREATE TABLE desks (id integer PRIMARY KEY, team integer REFERENCES teams_low ON DELETE SET NULL);
       INSERT INTO members VALUES (1), (2); INSERT INTO desks VALUES (7, 1)`,
    );
    expect(await restore(db.pool, await db.trash("DELETE FROM teams"))).toMatchObject({ row_count: 4, notes: [] });
    expect([await db.contents("members"), await db.contents("desks")]).toEqual([["(1)", "(2)"], ["(7,1)"]]);
  });

  test.each([
    ["customers", "customers", "", ["public.desks", "public.members"]],
    ["teams", "teams_leaf", "", ["public.desks", "public.members"]],
    ["customers", "customers", "SELECT ashcan.sync()", []],
  ])(
    "is named where its key came after the snapshot of a delete from %s (%s) %s",
    async (table, referred, sync, lost) => {
      const db = await trashDatabase(
        server,
        `${SHOP + TEAMS} CREATE TABLE members (parent integer); CREATE TABLE desks (id integer PRIMARY KEY, parent integer);
       CREATE TABLE unrelated AS SELECT 1 AS n; INSERT INTO members VALUES (1); INSERT INTO desks VALUES (7, 1)`,
      );
      const early = await begin(db.pool, "ISOLATION LEVEL REPEATABLE READ");
      await early.query("DELETE FROM unrelated");
      await db.sql(`ALTER TABLE members ADD FOREIGN KEY (parent) REFERENCES ${referred} ON DELETE CASCADE;
      ALTER TABLE desks ADD FOREIGN KEY (parent) REFERENCES ${referred} ON DELETE SET NULL; ${sync}`);
      await early.query(`DELETE FROM ${table} WHERE id = 2`);
      await early.query(`DELETE FROM ${table} WHERE id = 1`);
      await early.commit();

      expect(await getBatch(db.pool, 1)).toMatchObject({ incomplete_tables: [] });
      expect(await getBatch(db.pool, 2)).toMatchObject({ incomplete_tables: lost });
      await restore(db.pool, 2);
      expect(await db.contents("members")).toEqual(sync ? ["(1)"] : []);
    },
  );

  test("that is itself newer than the snapshot makes the delete fail", async () => {
    const db = await trashDatabase(server, SHOP);
    const early = await begin(db.pool, "ISOLATION LEVEL REPEATABLE READ");
    await early.query("SELECT 1");
    await db.sql(NEWCOMERS);
    await expect(early.query("DELETE FROM customers WHERE id = 1")).rejects.toMatchObject({ code: "40001" });
    await early.rollback();
  });
});

onEachServer("a copy that takes a table's name", (server) => {
  const COPY = `
    CREATE TABLE copy (extra text, customer_id integer REFERENCES customers ON DELETE CASCADE, id bigint PRIMARY KEY);
    INSERT INTO copy SELECT NULL, customer_id, id FROM orders;`;
  const SWAP = `
    ALTER TABLE orders RENAME TO orders_old; ALTER TABLE copy RENAME TO orders;
    ALTER TABLE items DROP CONSTRAINT items_order_id_fkey, ADD FOREIGN KEY (order_id) REFERENCES orders ON DELETE CASCADE;`;
  const [SYNC, DROP] = ["SELECT ashcan.sync();", "DROP TABLE orders_old;"];

  test.each([
    ["with the old table kept", COPY + SWAP + SYNC],
    ["dropped after the sync", COPY + SWAP + SYNC + DROP],
    ["dropped before the sync", `${COPY + SWAP + DROP} SELECT ashcan_private.expire_step(); ${SYNC}`],
    ["with the copy protected before the swap", COPY + SYNC + SWAP + SYNC],
  ])("gets its rows and settings: %s", async (_, migration) => {
    const db = await trashDatabase(server, `${SHOP} DELETE FROM customers WHERE id = 1`);
    await configureTable(db.pool, "orders", { retention_days: 50 });
    await db.sql(migration);
    expect((await restore(db.pool, 1)).tables.map(({ table }) => table)).toContain("public.orders");
    expect(await db.contents("(SELECT * FROM orders WHERE id < 3)")).toEqual(["(,1,1)", "(,1,2)"]);
    expect(await db.contents("items")).toHaveLength(12);
    expect(await listTables(db.pool)).toContainEqual(
      expect.objectContaining({ table: "public.orders", retention_days: 50 }),
    );
  });

  test("is protected by the daily expiry if no sync comes, as are other newcomers", async () => {
    const db = await trashDatabase(server, `${SHOP} CREATE SCHEMA app; SELECT ashcan.protect_schema('app')`);
    await db.sql(`${COPY + SWAP + NEWCOMERS} CREATE TABLE app.memos AS SELECT 1 AS id`);
    await db.sql("CALL ashcan.expire()");
    expect(await problems(db)).toEqual([]);
    await restore(db.pool, await db.trash("DELETE FROM orders"));
    expect(await db.contents("orders")).toHaveLength(6);
    expect(await restore(db.pool, await db.trash("DELETE FROM app.memos"))).toMatchObject({ row_count: 1 });
  });

  test("stops a restore until the sync, while a different table of that name takes nothing", async () => {
    const db = await trashDatabase(
      server,
      `${SHOP + NOTES} DELETE FROM orders WHERE id = 1; DELETE FROM notes; ${COPY + SWAP}`,
    );
    await expect(restore(db.pool, 1)).rejects.toMatchObject({ code: "table_replaced" });
    await db.sql(`ALTER TABLE notes RENAME TO memos; CREATE TABLE notes (id integer, pitch integer); ${SYNC}`);
    expect((await restore(db.pool, 2)).tables).toEqual([{ table: "public.memos", row_count: 10 }]);
  });
});

onEachServer("a dump without data", (server) => {
  test("is reported by doctor, and repaired by init", async () => {
    const db = await trashDatabase(server, `${SHOP} ALTER TABLE items DISABLE TRIGGER ashcan_capture`);
    const copy = await reload(db, freshFolder(), "--schema-only", "--no-privileges");
    expect(await problems(copy)).toContainEqual(expect.objectContaining({ severity: "error", code: "structure_only" }));
    await install(copy.pool);
    expect(await problems(copy)).toEqual([]);
    expect(await listTables(copy.pool)).toHaveLength(3);
    await copy.sql(
      "INSERT INTO customers DEFAULT VALUES; INSERT INTO orders VALUES (1, 1); INSERT INTO items VALUES (1, 1)",
    );
    expect(await restore(copy.pool, await copy.trash("DELETE FROM customers"))).toMatchObject({ row_count: 3 });
    expect((await install(copy.pool)).applied).toEqual([]);
  });
});

onEachServer("where the installer may create event triggers", (server) => {
  async function installedBySuperuser(setup: string) {
    const database = await freshDatabase(server);
    const { pool, url } = database.admin;
    await install(pool);
    await pool.query(setup);
    return { ...database, pool, url, ...helpers(pool), ordinary: database.pool };
  }

  test("new children, partitions, copies and tables of a protected schema need no sync", async () => {
    const db = await installedBySuperuser(`${SHOP + NOTES}
      CREATE TABLE log (day integer, kind integer) PARTITION BY LIST (day); CREATE TABLE queue (); DELETE FROM notes`);
    await protect(db.pool, { schema: "public", exclude: ["queue"] });
    await db.ordinary.query("CREATE TABLE theirs AS SELECT 1 AS id");
    await db.sql(`${NEWCOMERS} ALTER TABLE queue ADD id integer;
      CREATE TABLE log_1 PARTITION OF log FOR VALUES IN (1);
      CREATE TABLE log_2 (LIKE log); ALTER TABLE log ATTACH PARTITION log_2 FOR VALUES IN (2);
      CREATE TABLE log_3 (LIKE log) PARTITION BY LIST (kind); CREATE TABLE log_3a PARTITION OF log_3 DEFAULT;
      ALTER TABLE log ATTACH PARTITION log_3 FOR VALUES IN (3);
      CREATE TABLE copy (LIKE notes); ALTER TABLE notes RENAME TO old; ALTER TABLE copy RENAME TO notes;
      CREATE SCHEMA other; CREATE TABLE other.drafts (id integer REFERENCES orders ON DELETE SET NULL)`);

    expect(await problems(db)).toEqual([]);
    expect((await listTables(db.pool)).map(({ table }) => table.slice(7))).toEqual(
      "customers items log notes old orders reviews theirs tickets votes".split(" "),
    );
    expect((await restore(db.pool, 1)).tables).toEqual([{ table: "public.notes", row_count: 10 }]);
  });

  test("it fails no DDL, reload or uninstall, and leaves a disabled trigger alone", async () => {
    const db = await installedBySuperuser(`${SHOP} SELECT ashcan.protect_schema('public')`);
    await db.sql("ALTER TABLE items DISABLE TRIGGER ashcan_capture");
    expect(await problems(db)).toMatchObject([{ code: "protection_ended" }]);

    const file = `${freshFolder()}/dump.sql`;
    const copy = await freshDatabase(server);
    await program(server, "pg_dump", "--file", file, db.url);
    await program(server, "psql", "-qX", "-v", "ON_ERROR_STOP=1", "-f", file, copy.admin.url);
    await install(copy.admin.pool);
    await copy.admin.pool.query("CREATE TABLE later ()");
    expect(await listTables(copy.admin.pool)).toHaveLength(4);
    await uninstall(copy.admin.pool);
    expect((await copy.pool.query("TABLE pg_event_trigger")).rows).toEqual([]);

    await db.sql("ALTER TABLE ashcan.protection ADD CHECK (false) NOT VALID; CREATE TABLE later ()");
    expect(await problems(db)).toContainEqual(expect.objectContaining({ code: "new_table" }));
  });
});
