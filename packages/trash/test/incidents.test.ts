import { expect, test } from "vitest";
import { cli } from "../../../test/support/service.ts";
import { getBatch, hold, link, listAuditRecords, purge, restore } from "../src/index.ts";
import { NOTES, onEachServer, SHOP, trashDatabase } from "./support.ts";

const TENANTS = `
  CREATE TABLE tenants (slug text PRIMARY KEY);
  CREATE TABLE invoices (id integer PRIMARY KEY, tenant text REFERENCES tenants ON DELETE CASCADE);
  INSERT INTO tenants VALUES ('acme'), ('globex');
  INSERT INTO invoices VALUES (1, 'globex'), (2, 'acme'), (3, 'acme');
  SELECT ashcan.protect('tenants');`;

/** Batch 1 has the invoices and batch 2 their tenant, whose key a stranger has taken. */
async function reusedKey(server, setup = TENANTS) {
  const db = await trashDatabase(server, setup);
  await db.sql("DELETE FROM invoices");
  await db.sql("DELETE FROM tenants WHERE slug = 'acme'");
  await db.sql("INSERT INTO tenants VALUES ('acme')");
  return db;
}

onEachServer("rows whose parent's key was reused", (server) => {
  const refusal = { code: "parent_replaced", details: { table: "public.invoices", parent_batch_id: 2 } };

  test("are refused, whole or by key, until their own parent is back", async () => {
    const db = await reusedKey(server);
    await expect(restore(db.pool, 1)).rejects.toMatchObject({ ...refusal, message: expect.stringMatching("batch 2") });
    await expect(restore(db.pool, 1, { keys: [3] })).rejects.toMatchObject(refusal);
    expect((await restore(db.pool, 1, { dry_run: true })).problems).toHaveLength(2);
    await restore(db.pool, 1, { keys: [1] });

    await db.sql("DELETE FROM tenants WHERE slug = 'acme'");
    await expect(db.sql("SELECT ashcan.restore_all('{1,3}')")).rejects.toThrow("is in batch 2");
    await restore(db.pool, 3);
    await expect(restore(db.pool, 1)).rejects.toMatchObject(refusal);
    await db.sql("DELETE FROM tenants WHERE slug = 'acme'");
    await restore(db.pool, 2);
    await restore(db.pool, 1);
    expect(await db.contents("invoices")).toEqual(["(1,globex)", "(2,acme)", "(3,acme)"]);
  });

  test("stay behind with skip_conflicts, and go to the newcomer with reparent", async () => {
    const db = await reusedKey(server);
    expect(await restore(db.pool, 1, { skip_conflicts: true })).toMatchObject({ row_count: 1, skipped_count: 2 });
    expect(await restore(db.pool, 1, { reparent: true })).toMatchObject({ row_count: 2 });
  });

  test("are refused along a declared reference, and out of their parent's own batch", async () => {
    const declared = `${TENANTS.replace(/REFERENCES.*CASCADE/, "")} SELECT ashcan.protect('invoices');
      SELECT ashcan.link('invoices.tenant', 'tenants.slug')`;
    await expect(restore((await reusedKey(server, declared)).pool, 1)).rejects.toMatchObject(refusal);

    const db = await trashDatabase(server, `${TENANTS} DELETE FROM tenants; INSERT INTO tenants VALUES ('acme')`);
    await expect(restore(db.pool, 1, { table: "invoices", keys: [2] })).rejects.toMatchObject({
      code: "parent_replaced",
      details: { parent_batch_id: 1 },
    });
  });

  test("do not include the newcomer's own", async () => {
    const db = await reusedKey(server);
    await db.sql("INSERT INTO invoices VALUES (9, 'acme')");
    expect(await restore(db.pool, await db.trash("DELETE FROM invoices"))).toMatchObject({ row_count: 1 });
  });

  test("are refused after their own parent was purged, unless the live one is older or was restored", async () => {
    const db = await reusedKey(server);
    await purge(db.pool, 2);
    await expect(restore(db.pool, 1)).rejects.toMatchObject({
      code: "parent_replaced",
      message: expect.stringMatching("purged or expired from batch 2"),
    });
    expect(await restore(db.pool, 1, { skip_conflicts: true })).toMatchObject({ row_count: 1, skipped_count: 2 });
    expect(await db.contents("invoices")).toEqual(["(1,globex)"]);
    await db.sql("INSERT INTO invoices VALUES (9, 'acme')");
    expect(await restore(db.pool, await db.trash("DELETE FROM invoices"))).toMatchObject({ row_count: 2 });
    expect(await restore(db.pool, 1, { reparent: true })).toMatchObject({ row_count: 2 });

    const invoice = await db.trash("DELETE FROM invoices WHERE id = 1");
    const tenants = await db.trash("DELETE FROM tenants");
    await restore(db.pool, tenants, { keys: ["globex"] });
    await purge(db.pool, tenants);
    expect(await restore(db.pool, invoice)).toMatchObject({ row_count: 1 });
  });

  test("are refused after their parent expired out of their own batch, and links to it stay cut", async () => {
    const db = await trashDatabase(
      server,
      `${TENANTS} CREATE TABLE plans (id integer PRIMARY KEY); INSERT INTO plans VALUES (1), (2);
       ALTER TABLE tenants ADD plan integer REFERENCES plans ON DELETE CASCADE;
       UPDATE tenants SET plan = 1 WHERE slug = 'acme'; INSERT INTO tenants VALUES ('initech', 2);
       CREATE TABLE visits (id integer PRIMARY KEY, tenant text REFERENCES tenants ON DELETE SET NULL);
       INSERT INTO visits VALUES (1, 'initech');
       SELECT ashcan.protect('plans'), ashcan.configure('tenants', retention => '1 day')`,
    );
    for (const plan of [1, 2]) await db.age(await db.trash(`DELETE FROM plans WHERE id = ${plan}`), 2);
    await db.sql("CALL ashcan.expire()");
    await db.sql("INSERT INTO tenants VALUES ('acme'), ('initech')");
    await expect(restore(db.pool, 1)).rejects.toMatchObject({ code: "parent_replaced" });
    expect(await restore(db.pool, 2)).toMatchObject({ row_count: 1, links_restored: 0 });
    expect([await db.contents("visits"), (await getBatch(db.pool, 2)).state]).toEqual([["(1,)"], "restored"]);
  });

  test.each([
    ["uuid", "DEFAULT gen_random_uuid()"],
    ["serial", ""],
    ["bigint", "GENERATED BY DEFAULT AS IDENTITY"],
  ])(
    "do not include those whose parent was updated, where no other was purged or the key is a %s %s",
    async (type, made) => {
      const db = await trashDatabase(
        server,
        `${TENANTS} CREATE TABLE users (id ${type} ${made} PRIMARY KEY);
       CREATE TABLE posts (author ${type} REFERENCES users ON DELETE CASCADE);
       INSERT INTO users VALUES (DEFAULT), (DEFAULT); INSERT INTO posts SELECT id FROM users LIMIT 1;
       SELECT ashcan.protect('users')`,
      );
      await db.sql("DELETE FROM invoices; DELETE FROM posts");
      await purge(db.pool, await db.trash("DELETE FROM users WHERE ctid = '(0,2)'"));
      await db.sql("UPDATE tenants SET slug = slug; UPDATE users SET id = id");
      expect(await db.value("SELECT sum(row_count)::integer FROM ashcan.restore_all('{1,2}')")).toBe(4);
    },
  );

  test("are refused after their own parent was purged and its sequence was restarted", async () => {
    const db = await trashDatabase(
      server,
      `CREATE TABLE users (id serial PRIMARY KEY); CREATE TABLE posts (author integer REFERENCES users ON DELETE CASCADE);
       INSERT INTO users VALUES (DEFAULT); INSERT INTO posts VALUES (1); SELECT ashcan.protect('users')`,
    );
    await db.sql("DELETE FROM posts; DELETE FROM users");
    await purge(db.pool, 2);
    await db.sql("ALTER SEQUENCE users_id_seq RESTART; INSERT INTO users VALUES (DEFAULT)");
    await expect(restore(db.pool, 1)).rejects.toMatchObject({ code: "parent_replaced" });
  });

  test("are refused under a hold long after their parent expired, for which one batch stays listed", async () => {
    const db = await reusedKey(server, TENANTS + NOTES);
    await hold(db.pool, 1);
    await db.sql("DELETE FROM notes; DELETE FROM tenants WHERE slug = 'globex'");
    const listedAfterExpiry = async () => {
      await db.sql("CALL ashcan.expire()");
      await db.sql("UPDATE ashcan.batch_header SET closed_at = closed_at - interval '31 days'");
      await db.sql("CALL ashcan.expire()");
      return db.value("SELECT array_agg(id::integer ORDER BY id) FROM ashcan.batches");
    };
    for (const id of [2, 3, 4]) await db.age(id, 31);
    expect(await listedAfterExpiry()).toEqual([1, 2]);
    await expect(restore(db.pool, 1, { keys: [2] })).rejects.toMatchObject({ code: "parent_replaced" });
    await db.sql("SELECT ashcan.release(1), ashcan.purge(1)");
    expect(await listedAfterExpiry()).toEqual([1]);
  });

  test("are not restored blindly by an operator who may not read the parents", async () => {
    const db = await reusedKey(server);
    const { role, pool } = await db.createRole();
    await db.sql(`SELECT ashcan.grant_operator('${role}'); GRANT SELECT, INSERT ON invoices TO ${role}`);
    await expect(restore(pool, 1)).rejects.toMatchObject({ code: "parent_not_readable" });
  });
});

onEachServer("restoring with children", (server) => {
  test("brings one customer's rows and links, but no child that went earlier", async () => {
    const db = await trashDatabase(
      server,
      `${SHOP} CREATE TABLE calls (id integer PRIMARY KEY, about integer REFERENCES orders ON DELETE SET NULL);
       INSERT INTO calls VALUES (1, 3), (2, 5); SELECT ashcan.sync()`,
    );
    await db.sql("DELETE FROM items WHERE order_id = 3 AND line = 1");
    const id = await db.trash("DELETE FROM customers");
    expect(await restore(db.pool, id, { keys: [2], dry_run: true })).toMatchObject({
      children_left: 5,
      notes: [{ table: "public.items" }, { table: "public.orders", message: expect.stringMatching("^2 child rows") }],
    });
    expect(await restore(db.pool, id, { keys: [2], with_children: true })).toMatchObject({
      row_count: 6,
      links_restored: 1,
      children_left: 0,
    });
    expect(await db.contents("items")).toEqual(["(3,2)", "(4,1)", "(4,2)"]);
    expect(await db.contents("calls")).toEqual(["(1,3)", "(2,)"]);
    expect(await restore(db.pool, id)).toMatchObject({ row_count: 14, links_restored: 1 });
  });

  test("reaches across a transaction's batches and along declared references, and closes what it empties", async () => {
    const db = await trashDatabase(
      server,
      `${SHOP} CREATE TABLE remarks (written timestamptz, email text, body text); SELECT ashcan.protect('remarks');
       INSERT INTO remarks SELECT now(), email, 'a, "b"' FROM customers`,
    );
    await link(db.pool, "remarks.email", "customers.email");
    const id = await db.trash(`DELETE FROM items WHERE order_id < 3; DELETE FROM orders WHERE id < 5;
      DELETE FROM remarks; DELETE FROM customers WHERE id < 3`);
    expect(await restore(db.pool, id, { dry_run: true })).toMatchObject({ children_left: 14 });
    expect(await restore(db.pool, id, { keys: [1], with_children: true })).toMatchObject({
      row_count: 8,
      batch_ids: [4, 3, 2, 1],
    });
    expect(await db.sql("SELECT email FROM remarks")).toEqual([{ email: "c1@example.com" }]);
    expect(await db.value("SELECT array_agg(state ORDER BY id) FROM ashcan.batches")).toEqual([
      "restored",
      ...["trashed", "trashed", "trashed"],
    ]);
  });

  test("follows a table that refers to itself, also round a cycle", async () => {
    const db = await trashDatabase(
      server,
      `CREATE TABLE t (id integer PRIMARY KEY, up integer REFERENCES t ON DELETE CASCADE);
       INSERT INTO t VALUES (1, 4), (2, 1), (3, 2), (4, 3), (5, NULL), (6, 5); SELECT ashcan.protect('t'); DELETE FROM t`,
    );
    await restore(db.pool, 1, { keys: [1], with_children: true });
    expect(await db.contents("t")).toEqual(["(1,4)", "(2,1)", "(3,2)", "(4,3)"]);
  });

  test("finds the newest batch with the key when none is named", async () => {
    const db = await trashDatabase(server, SHOP + NOTES);
    await db.sql("DELETE FROM customers WHERE id = 1");
    await db.sql(
      "INSERT INTO customers OVERRIDING SYSTEM VALUE VALUES (1, 'second'); INSERT INTO orders VALUES (7, 1)",
    );
    for (const what of ["customers WHERE id = 1", "customers WHERE id = 2", "notes WHERE id = 2"]) {
      await db.sql(`DELETE FROM ${what}`);
    }
    const ashcan = cli({ ASHCAN_DATABASE_URL: db.url });
    expect((await ashcan("restore", "--key", 1, "--with-children")).stdout).toContain("Restored 2 rows from batch 2");
    await expect(restore(db.pool, {}, { keys: [2] })).rejects.toMatchObject({ code: "table_required" });
    await expect(restore(db.pool, {}, { keys: [99] })).rejects.toMatchObject({ code: "key_not_found" });
    await db.sql(
      "SELECT ashcan.restore_all(ashcan.find(), keys => '2', only_table => 'customers', with_children => true)",
    );
    expect(await db.contents("orders")).toEqual(["(3,2)", "(4,2)", "(5,3)", "(6,3)", "(7,1)"]);
  });
});

onEachServer("conflicts", (server) => {
  test("are all listed by a dry run, and can be left in the trash with their children and links", async () => {
    const db = await trashDatabase(
      server,
      `${SHOP} CREATE TABLE calls (id integer PRIMARY KEY, who integer REFERENCES customers ON DELETE SET NULL);
       INSERT INTO calls VALUES (1, 1), (2, 2); SELECT ashcan.sync()`,
    );
    const before = [await db.bits("items"), await db.bits("calls")];
    const id = await db.trash("DELETE FROM customers");
    await db.sql("INSERT INTO customers OVERRIDING SYSTEM VALUE VALUES (1, 'stranger'), (9, 'c3@example.com')");
    const ashcan = cli({ ASHCAN_DATABASE_URL: db.url });

    expect((await ashcan("restore", id)).stderr).toContain("--skip-conflicts");
    expect(await restore(db.pool, id, { dry_run: true })).toMatchObject({
      restorable: false,
      conflict_count: 2,
      problems: [
        { code: "key_taken", column: "id", row: 1 },
        { code: "key_taken", column: "email", excerpt: "Row: id = 3. Key (email)=(c3@example.com) already exists." },
      ],
      next_step: expect.stringMatching("7 of these rows would go back and 14 would stay"),
    });
    expect((await ashcan("restore", id, "--skip-conflicts")).stdout).toMatch(
      /Restored 7 rows.*Left in the trash: 14 rows, for 2 conflicts/s,
    );
    expect([await db.contents("orders"), await db.contents("calls")]).toEqual([
      ["(3,2)", "(4,2)"],
      ["(1,)", "(2,2)"],
    ]);
    expect(await restore(db.pool, id, { skip_conflicts: true, job: "j" })).toMatchObject({ row_count: 0 });
    expect(await db.value("SELECT result::text FROM ashcan.finished_work")).not.toContain("example.com");

    await db.sql("SELECT ashcan.bypass(); DELETE FROM customers WHERE id <> 2");
    await restore(db.pool, id);
    expect([await db.bits("items"), await db.bits("calls")]).toEqual(before);
  });

  test.each([
    [
      "an index on an expression",
      "CREATE UNIQUE INDEX ON notes (lower(body)); INSERT INTO notes VALUES (20, 'NOTE 2')",
      [2],
    ],
    [
      "a partial index",
      "CREATE UNIQUE INDEX ON notes (body) WHERE id % 2 = 0; INSERT INTO notes VALUES (20, 'note 2'), (22, 'note 3')",
      [2],
    ],
    [
      "a generated column",
      "ALTER TABLE notes ADD loud text GENERATED ALWAYS AS (upper(body)) STORED UNIQUE; INSERT INTO notes VALUES (20, 'Note 4')",
      [4],
    ],
    [
      "NULLS NOT DISTINCT",
      "CREATE UNIQUE INDEX ON notes (nullif(body, 'note 5')) NULLS NOT DISTINCT; INSERT INTO notes VALUES (20)",
      [5],
    ],
    [
      "an exclusion constraint",
      "ALTER TABLE notes ADD EXCLUDE USING gist (int4range(id, id + 1 - least(id, 0) * 4) WITH &&); INSERT INTO notes VALUES (-1)",
      [1, 2, 3],
    ],
    ["a new check", "ALTER TABLE notes ADD CHECK (id < 9)", [9, 10]],
    ["a new index that they break among themselves", "CREATE UNIQUE INDEX ON notes (least(id, 8))", [9, 10]],
    ["a narrower type", "ALTER TABLE notes ALTER body TYPE varchar(6)", [10]],
    [
      "a new foreign key",
      "CREATE TABLE ids AS SELECT generate_series(3, 10) AS id; ALTER TABLE ids ADD UNIQUE (id); ALTER TABLE notes ADD FOREIGN KEY (id) REFERENCES ids (id)",
      [1, 2],
    ],
  ])("with %s are found exactly", async (_, change, left) => {
    const db = await trashDatabase(server, `${NOTES} DELETE FROM notes; ${change}`);
    const { problems } = await restore(db.pool, 1, { dry_run: true, cast: true });
    expect(problems.map(({ row }) => row)).toEqual(left);
    await db.sql("SELECT ashcan.restore(1, skip_conflicts => true, cast_types => true)");
    expect(
      await db.value(
        "SELECT array_agg((data ->> 'id')::integer ORDER BY (data ->> 'id')::integer) FROM ashcan.rows(1)",
      ),
    ).toEqual(left);
  });

  test("between batches go to the row deleted last, with its own children", async () => {
    const db = await trashDatabase(server, TENANTS);
    await db.sql("DELETE FROM tenants");
    await db.sql("INSERT INTO tenants VALUES ('acme'); INSERT INTO invoices VALUES (9, 'acme'); DELETE FROM tenants");
    expect(await restore(db.pool, { table: "tenants" }, { skip_conflicts: true })).toMatchObject({ skipped_count: 3 });
    expect(await db.contents("invoices")).toEqual(["(1,globex)", "(9,acme)"]);
  });

  test("in a partitioned table are found in every partition", async () => {
    const db = await trashDatabase(
      server,
      `CREATE TABLE t (id integer PRIMARY KEY, v text) PARTITION BY RANGE (id);
       CREATE TABLE low PARTITION OF t FOR VALUES FROM (0) TO (3); CREATE TABLE high PARTITION OF t DEFAULT;
       CREATE UNIQUE INDEX ON low (v); INSERT INTO t VALUES (1, 'a'), (2, 'b'), (3, 'a'), (4, 'b');
       SELECT ashcan.protect('t'); DELETE FROM t; INSERT INTO t VALUES (0, 'a'), (4, 'new')`,
    );
    await restore(db.pool, 1, { skip_conflicts: true });
    expect(await db.contents("t")).toEqual(["(0,a)", "(2,b)", "(3,a)", "(4,new)"]);
  });

  test("under keys name the row by its key, not by a number", async () => {
    const db = await trashDatabase(server, `${NOTES} DELETE FROM notes; INSERT INTO notes VALUES (4)`);
    await expect(restore(db.pool, 1, { keys: [4] })).rejects.toMatchObject({
      message: expect.stringMatching("^A row of public.notes"),
      details: { row: null },
      excerpt: expect.stringMatching("^Row: id = 4."),
    });
  });

  test.each([
    ["AFTER", "", ""],
    ["AFTER", "", "DEFERRABLE INITIALLY DEFERRED"],
    ["BEFORE", "DEFERRABLE INITIALLY DEFERRED", ""],
  ])("that an %s INSERT trigger makes name it, and the way through works", async (timing, deferral, keyDeferral) => {
    const db = await trashDatabase(
      server,
      `CREATE TABLE users (id integer PRIMARY KEY);
       CREATE TABLE profiles (id integer PRIMARY KEY ${keyDeferral} REFERENCES users ON DELETE CASCADE ${deferral}, bio text);
       CREATE FUNCTION welcome() RETURNS trigger LANGUAGE plpgsql AS $$BEGIN INSERT INTO profiles VALUES (NEW.id); RETURN NEW; END$$;
       CREATE TRIGGER on_signup ${timing} INSERT ON users FOR EACH ROW EXECUTE FUNCTION welcome();
       SELECT ashcan.protect('users'); INSERT INTO users VALUES (1); UPDATE profiles SET bio = 'mine'`,
    );
    const id = await db.trash("DELETE FROM users");
    await expect(restore(db.pool, id, { skip_conflicts: true })).rejects.toMatchObject({
      code: "trigger_conflict",
      message: expect.stringMatching(/on_signup on public.users.*public.profiles.*--triggers skip/),
    });
    await restore(db.pool, id, { triggers: "skip" });
    expect(await db.contents("profiles")).toEqual(["(1,mine)"]);
  });
});

onEachServer("after a restore", (server) => {
  test.each([
    ["serial", "RESTART", 3, 4],
    ["integer GENERATED ALWAYS AS IDENTITY (START 50000)", "RESTART WITH 1", 50_002, 50_003],
    ["integer GENERATED BY DEFAULT AS IDENTITY (INCREMENT -2)", "RESTART", -5, -7],
  ])("a restarted sequence of %s is past the restored keys", async (type, restart, last, next) => {
    const db = await trashDatabase(
      server,
      `CREATE TABLE t (id ${type} PRIMARY KEY, v integer); INSERT INTO t (v) VALUES (1), (2), (3);
       SELECT ashcan.protect('t'); DELETE FROM t; ALTER SEQUENCE t_id_seq ${restart}`,
    );
    const operator = await db.createRole();
    await db.sql(`SELECT ashcan.grant_operator('${operator.role}'); GRANT SELECT, INSERT ON t TO ${operator.role}`);
    expect((await restore(db.pool, 1, { dry_run: true })).notes).toMatchObject([{ code: "sequence_moved" }]);
    expect(await db.value("SELECT is_called FROM t_id_seq")).toBe(false);
    await restore(operator.pool, 1);
    expect(await db.value("SELECT id FROM t WHERE v = 3")).toBe(last);
    expect(await db.value("INSERT INTO t DEFAULT VALUES RETURNING id")).toBe(next);
    expect((await restore(db.pool, await db.trash("DELETE FROM t"))).notes).toEqual([]);
  });

  test("a key at the end of a sequence's range does not use the sequence up", async () => {
    const db = await trashDatabase(
      server,
      `CREATE TABLE t (id serial PRIMARY KEY); INSERT INTO t VALUES (7), (2147483647); SELECT ashcan.protect('t');
       DELETE FROM t`,
    );
    await restore(db.pool, 1);
    expect(await db.value("INSERT INTO t DEFAULT VALUES RETURNING id")).toBe(8);
  });

  test("a hold is released with the batch's last row, and that is said and recorded", async () => {
    const db = await trashDatabase(server, `${NOTES} DELETE FROM notes`);
    await hold(db.pool, 1);
    expect((await restore(db.pool, 1, { keys: [1] })).notes).toEqual([]);
    await expect(purge(db.pool, 1)).rejects.toMatchObject({ code: "batch_held" });
    expect((await restore(db.pool, 1)).notes).toMatchObject([{ code: "hold_released" }]);
    expect(await getBatch(db.pool, 1)).toMatchObject({ state: "restored", held_at: null });
    expect((await listAuditRecords(db.pool))[0]).toMatchObject({ action: "release", batch_ids: [1] });
  });

  test("only rows that went back count as restored, whichever function an operator calls", async () => {
    const db = await trashDatabase(server, `${NOTES} DELETE FROM notes`);
    const { role, pool } = await db.createRole();
    await db.sql(`SELECT ashcan.grant_operator('${role}'); GRANT SELECT, INSERT ON notes TO ${role}`);
    const begin = "SELECT ashcan_private.begin_restore('{notes}');";
    const finish = "SELECT ashcan_private.finish_restore('{1}', NULL, NULL, NULL, '{}')";
    const rolledBack =
      "DO $$BEGIN INSERT INTO notes SELECT generate_series(1, 10); RAISE 'undo'; EXCEPTION WHEN OTHERS THEN END$$;";
    const refused = (before) =>
      expect(pool.query(before + finish)).rejects.toMatchObject({ constraint: "rows_not_restored" });
    for (const before of ["", begin, rolledBack + begin]) await refused(before);
    await hold(db.pool, 1);
    await refused(begin + rolledBack);
    expect(await getBatch(db.pool, 1)).toMatchObject({ state: "trashed", row_count: 10 });
  });
});
