import { begin, onEachServer } from "@ashcan/trash/test/support.ts";
import { expect, test } from "vitest";
import { ANN, brief, database, over } from "./support.ts";

const SHOP = `
  CREATE TABLE customers (id integer PRIMARY KEY, email text UNIQUE, note text);
  CREATE TABLE orders (id integer PRIMARY KEY, customer_id bigint REFERENCES customers ON DELETE CASCADE);
  CREATE TABLE items (id integer PRIMARY KEY, order_id integer REFERENCES orders ON DELETE CASCADE);
  INSERT INTO customers VALUES (42, 'Ann@Example.com', NULL), (1042, 'joann@example.com', 'met 42 times'), (7, 'jo.ann@example.com', NULL);
  INSERT INTO orders VALUES (1, 42), (2, 42), (3, 1042), (4, 7);
  INSERT INTO items VALUES (1, 1), (2, 2), (3, 3), (4, 4);
  SELECT ashcan.protect('customers')`;

onEachServer("find and erase in the trash", (server) => {
  test("find and a dry run show the rows and their dependents, and change nothing", async () => {
    const db = await database(server, SHOP);
    const batch = await db.trash("DELETE FROM customers");
    const before = await db.everything();
    const expected = [
      "erasable 1 trashed_row public.customers email",
      "erasable 2 dependent_row public.items",
      "erasable 2 dependent_row public.orders",
    ];
    const found = await db.find(ANN);
    expect(brief(found.places)).toEqual(expected);
    expect(found.places[0]).toMatchObject({ batch_id: batch, examples: ["id=42"] });
    expect(brief(found.similar)).toEqual(["similar 1 trashed_row public.customers email"]);
    expect(brief((await db.preview(ANN)).erased)).toEqual(expected);
    expect((await db.find(ANN, { matchCase: true })).places).toEqual([]);
    expect(await db.everything()).toBe(before);
  });

  test("erase takes those rows, and the rest of the batch can be restored", async () => {
    const db = await database(server, SHOP);
    const batch = await db.trash("DELETE FROM customers");
    expect(await db.erase(ANN)).toMatchObject({ complete: true, erased_count: 5, remaining: [], similar_count: 1 });
    await db.restore(batch);
    expect(await db.sql("SELECT id FROM customers ORDER BY 1")).toEqual([{ id: 7 }, { id: 1042 }]);
    expect(await db.contents("items")).toEqual(["(3,3)", "(4,4)"]);
    expect(
      await db.sql("SELECT actor, reason, row_count, batch_ids FROM ashcan.audit_record WHERE action = 'erase'"),
    ).toEqual([{ actor: "dpo", reason: "request 7001", row_count: "5", batch_ids: [String(batch)] }]);
  });

  test("42 never takes 1042, and a table and a column narrow it", async () => {
    const db = await database(server, SHOP);
    await db.sql("ALTER TABLE customers RENAME id TO number");
    const batch = await db.trash("DELETE FROM customers");
    await db.sql("ALTER TABLE customers RENAME number TO id");
    expect(brief((await db.find("42", { table: "customers" })).places)).toContain(
      "erasable 1 trashed_row public.customers note",
    );
    await expect(db.erase("42", { table: "custmers" })).rejects.toMatchObject({ code: "table_not_found" });
    await expect(db.erase("42", { table: "customers", column: "di" })).rejects.toMatchObject({
      code: "column_not_found",
    });
    const receipt = await db.erase("42", { table: "public.customers", column: "ID" });
    expect(receipt.not_searched[0]).toContain("outside the table public.customers and the column ID");
    await db.restore(batch);
    expect(await db.sql("SELECT id FROM customers ORDER BY 1")).toEqual([{ id: 7 }, { id: 1042 }]);
  });

  test("a bare name that two schemas have is refused", async () => {
    const db = await database(
      server,
      `${SHOP}; CREATE SCHEMA b; CREATE TABLE b.customers AS TABLE customers; SELECT ashcan.protect('b.customers')`,
    );
    await db.sql("DELETE FROM customers; DELETE FROM b.customers");
    await expect(db.erase(ANN, { table: "customers" })).rejects.toMatchObject({ code: "ambiguous_name" });
  });

  test("the value is found in any type and under any quoting, also once the table is dropped", async () => {
    const value = `Zoë "Z" O'Neil\\x`;
    const db = await database(
      server,
      `CREATE TYPE pair AS (a text, b text[]);
       CREATE TABLE odd (t text, j json, jb jsonb, b bytea, list text[], p pair, x text, bs bytea[]);
       SELECT ashcan.protect('odd')`,
    );
    const inserts = {
      t: 'upper($1 COLLATE "C")',
      j: "replace(to_json($1::text)::text, 'ë', '\\u00cb')::json",
      jb: "jsonb_build_object('a', jsonb_build_object('b', $1::text)::text)",
      b: "convert_to('to ' || $1, 'UTF8')",
      list: "ARRAY['a', $1]",
      p: "ROW('a', ARRAY[$1])::pair",
      x: "quote_literal($1)",
      bs: "ARRAY[convert_to($1, 'UTF8')]",
    };
    for (const [column, sql] of Object.entries(inserts))
      await db.sql(`INSERT INTO odd (${column}) VALUES (${sql})`, [value]);
    await db.sql("INSERT INTO odd (t, j) VALUES ('Zoë', '\"\\u0000\"'); DELETE FROM odd; DROP TABLE odd");
    const { erased, complete } = await over(db.pool).erase(value);
    expect(erased.flatMap((it) => it.columns).sort()).toEqual(Object.keys(inserts).sort());
    expect([complete, await db.counts()]).toEqual([true, [1]]);
  });

  test("rows are found in every chunk of many batches", async () => {
    const db = await database(
      server,
      `CREATE TABLE big AS SELECT i, CASE WHEN i % 5000 = 0 THEN '${ANN}' ELSE md5(i::text) END AS email FROM generate_series(1, 90000) i;
       SELECT ashcan.protect('big')`,
    );
    for (const part of [0, 1, 2]) await db.sql(`DELETE FROM big WHERE i % 3 = ${part}`);
    expect(await db.erase(ANN)).toMatchObject({ erased_count: 18, complete: true });
    expect(await db.counts()).toEqual([29994, 29994, 29994]);
  });

  test("a batch says how many of its rows were erased and how many restored", async () => {
    const db = await database(
      server,
      `CREATE TABLE people AS SELECT unnest('{${ANN},bo@example.com,cy@example.com}'::text[]) AS email;
       SELECT ashcan.protect('people')`,
    );
    const id = await db.trash("DELETE FROM people");
    await db.erase(ANN);
    await db.restore(id);
    expect(await db.sql("SELECT state, erased_count, restored_count FROM ashcan.batches")).toEqual([
      { state: "restored", erased_count: "1", restored_count: "2" },
    ]);
  });

  test("command texts, actors and request ids are blanked, in restored batches too", async () => {
    const db = await database(server, SHOP);
    const restored = await db.trash("DELETE FROM customers WHERE email ILIKE 'ANN@example.com'");
    await db.restore(restored);
    const kept =
      await db.trash(`SET LOCAL ashcan.actor = '${ANN}'; SET LOCAL ashcan.request_id = '/u/ann%40example.com';
      SET LOCAL application_name = 'for ${ANN}'; DELETE FROM items WHERE id = 3 AND '${ANN}' <> ''`);
    await db.trash("DELETE FROM items WHERE id = 4 AND 'joann@example.com' <> ''");
    expect(brief((await db.erase(ANN)).erased)).toEqual(
      ["actor", "application_name", "command", "command", "request_id"].map((it) => `erased 1 batch_text ${it}`),
    );
    expect(await db.sql("SELECT command IS NULL AS blank FROM ashcan.batches ORDER BY id")).toEqual(
      [true, true, false].map((blank) => ({ blank })),
    );
    expect(await db.everything()).not.toMatch(/\bann(@|%40)example/);
    await db.restore(kept);
    expect(await db.value("SELECT email FROM customers WHERE id = 42")).toBe("Ann@Example.com");
  });

  test("links that SET NULL cut go with their parent, or when they hold the value", async () => {
    const db = await database(
      server,
      `CREATE TABLE users (id integer PRIMARY KEY, email text UNIQUE);
       CREATE TABLE posts (id integer PRIMARY KEY, by_id integer REFERENCES users ON DELETE SET NULL,
         by_email text REFERENCES users (email) ON DELETE SET NULL);
       INSERT INTO users VALUES (1, '${ANN}'), (2, 'bob@example.com');
       INSERT INTO posts VALUES (1, 1, '${ANN}'), (2, 2, 'bob@example.com');
       SELECT ashcan.protect('users')`,
    );
    const batch = await db.trash("DELETE FROM users");
    expect(brief((await db.erase(ANN)).erased)).toEqual([
      "erased 1 link public.posts",
      "erased 1 link public.posts by_email",
      "erased 1 trashed_row public.users email",
    ]);
    expect(await db.everything()).not.toContain(ANN);
    await db.restore(batch);
    expect(await db.contents("posts")).toEqual(["(1,,)", "(2,2,bob@example.com)"]);
  });

  test("dependents in an earlier batch go too, unless another row has the key now", async () => {
    for (const reuse of [
      "",
      "INSERT INTO customers VALUES (42, 'new')",
      "INSERT INTO customers VALUES (42, 'new'); DELETE FROM customers WHERE id = 42",
    ]) {
      const db = await database(server, SHOP);
      await db.sql("DELETE FROM orders");
      await db.sql("DELETE FROM customers WHERE id = 42");
      await db.sql(reuse);
      await db.erase(ANN);
      expect((await db.counts())[0]).toBe(reuse ? 8 : 4);
    }
  });

  test("dependents that stay for that reason are not restored to the other row unasked", async () => {
    const db = await database(server, SHOP);
    await db.sql("DELETE FROM orders");
    await db.sql("DELETE FROM customers WHERE id = 42");
    await db.sql("INSERT INTO customers VALUES (42, 'new')");
    await db.erase(ANN);
    await expect(db.restore(1)).rejects.toMatchObject({ constraint: "parent_replaced" });
  });

  test("a chain of rows of one table is followed, by keys that are equal though spelt differently", async () => {
    const db = await database(
      server,
      `CREATE TABLE tree (a numeric, b char(4), up_a numeric(5,2), up_b char(2), email text, PRIMARY KEY (a, b), FOREIGN KEY (up_a, up_b) REFERENCES tree);
       INSERT INTO tree VALUES (10, 'x', NULL, NULL, '${ANN}'), (2.5, 'y', 10, 'x', NULL), (3, 'z', 2.5, 'y', NULL), (1, 'x', NULL, NULL, NULL);
       SELECT ashcan.protect('tree')`,
    );
    await db.sql("DELETE FROM tree");
    await db.erase(ANN);
    expect(await db.counts()).toEqual([1]);
  });

  test("a held batch is left whole, as is a row that held rows need, and the reason for the hold is reported", async () => {
    const db = await database(server, SHOP);
    const orders = await db.trash(`DELETE FROM orders WHERE '${ANN}' <> ''`);
    await db.sql("DELETE FROM customers WHERE id = 42");
    await db.sql("SELECT ashcan.hold($1, $2)", [orders, `suit by ${ANN}`]);
    const before = await db.everything();
    const receipt = await db.erase(ANN);
    expect(receipt).toMatchObject({ complete: false, erased: [], audit_ids: [] });
    expect(brief(receipt.remaining)).toEqual([
      "held 1 batch_text command",
      "held 1 batch_text hold_reason",
      "held 1 trashed_row public.customers email",
      "permanent 1 audit_entry reason",
    ]);
    expect(receipt.remaining.at(-1).detail).toContain(`ashcan trash release ${orders}`);
    expect(await db.everything()).toBe(before);
    await db.sql("SELECT ashcan.release($1)", [orders]);
    expect(brief((await db.erase(ANN)).remaining)).toEqual(["permanent 1 audit_entry reason"]);
    expect(await db.counts()).toEqual([4, 1]);
  });

  test("an operator learns nothing of a table that it may not read, and the receipt says so", async () => {
    const db = await database(
      server,
      `${SHOP}; CREATE TABLE secrets AS SELECT '${ANN}' AS email; SELECT ashcan.protect('secrets')`,
    );
    await db.sql(`REVOKE SELECT ON secrets, orders FROM ${db.operator.role}`);
    await db.sql(`DELETE FROM secrets WHERE email = '${ANN}'`);
    await db.sql("DELETE FROM customers WHERE id = 42");
    const receipt = await db.erase(ANN);
    expect(receipt).toMatchObject({ complete: false, erased: [] });
    expect(brief(receipt.remaining)).toEqual(["restricted 1 trashed_row public.customers email"]);
    expect(receipt.gaps.join()).toMatch(/public\.secrets were not searched/);
    expect(await db.operator.pool.query("SELECT * FROM ashcan_private.batch_texts")).toMatchObject({ rowCount: 0 });
    await expect(over((await db.createRole()).pool).find(ANN)).rejects.toMatchObject({ kind: "forbidden" });
    expect(await over(db.pool).erase(ANN)).toMatchObject({ complete: true });
  });

  test("the value reaches no statement, audit record or receipt", async () => {
    const db = await database(server, SHOP);
    await db.sql("DELETE FROM customers WHERE id = 42");
    const statements: string[] = [];
    const watched = (target) =>
      new Proxy(target, {
        get(_, name) {
          if (name === "connect") return async () => watched(await target.connect());
          if (name !== "query") return target[name]?.bind(target);
          return (text, values) => statements.push(text) && target.query(text, values);
        },
      });
    await expect(db.erase(ANN, { operator: ANN.toUpperCase() })).rejects.toThrow(
      /^The operator's name holds the value/,
    );
    const receipt = await over(watched(db.pool)).erase(ANN, { reason: "asked by ANN@example.com", caller: ANN });
    expect(receipt).toMatchObject({ reason: "asked by ***", erased_count: 5, complete: true });
    expect(statements.join()).toContain("ashcan_private.erase(");
    expect([statements, JSON.stringify(receipt), await db.everything()].join().toLowerCase()).not.toContain(ANN);
  });

  test("a restore of some rows that commits during the erasure does not make it take the wrong ones", async () => {
    const db = await database(server, SHOP);
    await db.sql("UPDATE customers SET note = 'first' WHERE id = 42; DELETE FROM orders; SELECT ashcan.purge(1)");
    const batch = await db.trash("DELETE FROM customers");
    const rival = await begin(db.pool);
    await rival.query(`SELECT ashcan_private.claim('{${batch}}')`);
    const erasing = db.erase(ANN);
    const waiting =
      "SELECT count(*) FROM pg_locks WHERE NOT granted AND pid IN (SELECT pid FROM pg_stat_activity WHERE datname = current_database())";
    await expect.poll(() => db.value(waiting), { timeout: 30_000 }).toBe("1");
    await rival.query(`SELECT ashcan_private.leave('restored', '{${batch}}', ashcan_private.set_aside(${batch}, array_agg(id), '{1}'))
                       FROM ashcan_private.entries WHERE batch_id = ${batch}`);
    await rival.commit();
    expect(await erasing).toMatchObject({ erased_count: 1, complete: true });
    expect(await db.sql("SELECT data->>'id' AS id FROM ashcan.rows($1)", [batch])).toEqual([{ id: "7" }]);
  });

  test("a failure part-way changes nothing, and a retried job is audited once and reports all", async () => {
    const db = await database(server, SHOP);
    await db.sql(`DELETE FROM customers WHERE email ILIKE '${ANN}' OR id = 1042`);
    const before = await db.everything();
    await db.sql("ALTER TABLE ashcan.audit_record ADD CONSTRAINT crash CHECK (action <> 'erase')");
    await expect(db.erase(ANN, { jobId: "job-1" })).rejects.toMatchObject({ code: "database_error" });
    expect(await db.everything()).toBe(before);
    await db.sql("ALTER TABLE ashcan.audit_record DROP CONSTRAINT crash");
    const { audit_ids } = await db.erase(ANN, { jobId: "job-1" });
    expect(await db.erase(ANN, { jobId: "job-1" })).toMatchObject({ erased_count: 6, audit_ids });
    expect(await db.erase(ANN)).toMatchObject({ erased_count: 0, complete: true });
    expect(await db.value("SELECT count(*) FROM ashcan.audit_record WHERE action = 'erase'")).toBe("1");
  });
});
