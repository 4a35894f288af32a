// A delete of one row has a way of its own, and a connection's plans remember things about its table.
import { describe, expect, test } from "vitest";
import { eventually, freshFolder } from "../../../test/support/index.ts";
import { configureTable, expire, getBatch, hold, listBatches, purge, release, restore } from "../src/index.ts";
import { awkward, TABLE } from "./awkward.ts";
import { begin, helpers, NOTES, onEachServer, reload, SHOP, trashDatabase } from "./support.ts";

onEachServer("a delete of one row", (server) => {
  const singles = (db) => db.value("SELECT ARRAY(SELECT id::integer FROM ashcan.batch_single ORDER BY id)");

  /** Runs `body` with one connection that keeps its plans, while the pool's other connections alter things. */
  async function onOneConnection(db, body) {
    const client = await db.pool.connect();
    await body(helpers(client)).finally(() => client.release(true));
  }

  test("is exact for awkward values and columns, whatever the settings, also after a reload", async () => {
    const db = await trashDatabase(
      server,
      `${awkward(1)} ALTER TABLE ${TABLE} DROP x, DROP rc, DROP c, ADD "old" text, ADD tg_relid text, ADD done text;
       CREATE TABLE twin AS TABLE ${TABLE}`,
    );
    for (const id of [1, 2, 3]) {
      await db.sql(`SET LOCAL DateStyle = 'SQL, DMY'; SET LOCAL IntervalStyle = sql_standard;
        SET LOCAL extra_float_digits = -5; SET LOCAL bytea_output = escape; DELETE FROM ${TABLE} WHERE id = ${id}`);
    }
    for (const one of [await reload(db, freshFolder()), db]) {
      expect(await singles(one)).toEqual([1, 2, 3]);
      await one.sql("SELECT ashcan.restore_all(ashcan.find())");
      expect(await one.bits(TABLE)).toEqual(await one.bits("twin"));
      expect(await singles(one)).toEqual([]);
    }
  });

  test("is listed, held, purged and expired like any batch, in order among the others", async () => {
    const db = await trashDatabase(server, NOTES);
    for (const ids of ["1", "2, 3", "4", "5", "6"]) await db.sql(`DELETE FROM notes WHERE id IN (${ids})`);
    expect(await singles(db)).toEqual([1, 3, 4, 5]);
    const before = await getBatch(db.pool, 3);
    const since = new Date(Date.now() - 3_600_000).toISOString();
    for (const filter of [{}, { table: "notes" }, { role: db.role }, { since }, { via: "command", held: false }]) {
      const { batches } = await listBatches(db.pool, { ...filter, before: 5, limit: 3 });
      expect(batches.map(({ id }) => id)).toEqual([4, 3, 2]);
    }

    await hold(db.pool, 3);
    await expect(purge(db.pool, 3)).rejects.toMatchObject({ code: "batch_held" });
    await release(db.pool, 3);
    expect(await getBatch(db.pool, 3)).toEqual(before);
    expect(await purge(db.pool, 1)).toMatchObject({ row_count: 1 });
    expect(await getBatch(db.pool, 1)).toMatchObject({ state: "purged", purged_count: 1, command: null });

    await db.sql("UPDATE ashcan.batch_single SET deleted_at = now() - interval '31 days'");
    const restoring = await begin(db.pool);
    await restoring.query("SELECT ashcan.restore(5)");
    expect(await expire(db.pool)).toMatchObject({ batch_count: 1, row_count: 1 });
    await restoring.commit();
    const states = await db.value("SELECT ARRAY(SELECT state FROM ashcan.batches ORDER BY id)");
    expect(states).toEqual(["purged", "trashed", "trashed", "purged", "restored"]);
  });

  test.each([
    ["restore(1)", "batch_restored"],
    ["hold(1)", "batch_held"],
  ])("cannot be purged by one who waited behind %s", async (call, code) => {
    const db = await trashDatabase(server, `${NOTES} DELETE FROM notes WHERE id = 1`);
    const first = await begin(db.pool);
    await first.query(`SELECT ashcan.${call}`);
    const second = purge(db.pool, 1).catch((error) => error);
    await eventually(async () => {
      const waiting = "SELECT FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'";
      expect(await db.sql(waiting)).toHaveLength(1);
    });
    await first.commit();
    expect(await second).toMatchObject({ code });
  });

  test("shares its batch with its cascades, and its transaction with the deletes after it", async () => {
    const db = await trashDatabase(server, SHOP + NOTES);
    const all = () => Promise.all(["customers", "orders", "items", "notes"].map(db.contents));
    const before = await all();
    await db.sql("DELETE FROM customers WHERE id = 1; DELETE FROM notes WHERE id < 3; DELETE FROM notes WHERE id = 3");
    expect([await db.counts(), await singles(db)]).toEqual([
      [7, 2, 1],
      [1, 3],
    ]);
    expect((await getBatch(db.pool, 1)).tables).toEqual(["public.customers", "public.orders", "public.items"]);
    await restore(db.pool, 3, { transaction: true });
    expect(await all()).toEqual(before);
    await db.sql("DELETE FROM notes WHERE id = 1; SELECT ashcan.restore(4); DELETE FROM customers WHERE id = 1");
    expect((await db.counts()).slice(3)).toEqual([1, 7]);
  });

  test.each([
    ["READ COMMITTED", 1],
    ["REPEATABLE READ", 1],
    ["READ COMMITTED", 2],
  ])("follows each change to its table, under %s, as does one of %d", async (isolation, count) => {
    const db = await trashDatabase(server, `${NOTES} ALTER TABLE notes ADD secret text DEFAULT 'hunter2'`);
    await onOneConnection(db, async (own) => {
      const changes = [
        () => db.sql("SELECT"),
        () => db.sql("ALTER TABLE notes ADD extra integer DEFAULT 7"),
        () => db.sql("ALTER TABLE notes RENAME body TO title"),
        () => db.sql("ALTER TABLE notes DROP extra, ADD extra text DEFAULT 'x'"),
        () => own.sql("SAVEPOINT s; ALTER TABLE notes ADD gone text; DELETE FROM notes WHERE id = 10; ROLLBACK TO s"),
        () => configureTable(db.pool, "notes", { omit_columns: ["secret"] }).then(() => own.sql("COMMIT; BEGIN")),
      ];
      for (const [at, change] of changes.entries()) {
        await own.sql("DELETE FROM notes WHERE id IN (8, 9); SELECT ashcan.restore(ashcan.last_batch())");
        await own.sql("DELETE FROM notes WHERE id = 9; SELECT ashcan.restore(ashcan.last_batch())");
        await own.sql(`BEGIN ISOLATION LEVEL ${isolation}; SELECT`);
        await change();
        const id = await own.value(`DELETE FROM notes WHERE id <= ${count}; SELECT ashcan.last_batch()`);
        await own.sql("COMMIT");
        const row = await db.value("SELECT data FROM ashcan.rows($1)", [id]);
        const { secret, ...others } = await db.value("SELECT to_jsonb(n) FROM notes n WHERE id = 10");
        expect(Object.keys(row).filter((name) => name !== "secret")).toEqual(Object.keys(others));
        expect(row.secret).toBe(at === 5 ? null : secret);
        await restore(db.pool, Number(id));
      }
    });
  });

  describe("names no layout that has gone", () => {
    const lastRow = (own, id) =>
      own.value(`DELETE FROM notes WHERE id = ${id}; SELECT data FROM ashcan.rows(ashcan.last_batch())`);

    test("by the rollback of the transaction that noted it", async () => {
      const db = await trashDatabase(server, `${NOTES} ALTER TABLE notes ADD extra integer DEFAULT 7`);
      await onOneConnection(db, async (own) => {
        await own.sql("BEGIN; DELETE FROM notes WHERE id = 1; DISCARD PLANS; DELETE FROM notes WHERE id = 2; ROLLBACK");
        expect(await lastRow(own, 3)).toEqual({ id: "3", body: "note 3", extra: "7" });
      });
    });

    test.each(["DELETE FROM ashcan.layout", "TRUNCATE ashcan.layout CASCADE"])("by %s", async (emptying) => {
      const db = await trashDatabase(server, NOTES);
      await onOneConnection(db, async (own) => {
        await lastRow(own, 1);
        await db.sql(`TRUNCATE ashcan.batch_single; ${emptying}`);
        expect(await lastRow(own, 2)).toEqual({ id: "2", body: "note 2" });
      });
    });

    test("by omitting a column, though a snapshot still shows it", async () => {
      const db = await trashDatabase(server, NOTES);
      await onOneConnection(db, async (own) => {
        await own.sql("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT");
        await configureTable(db.pool, "notes", { omit_columns: ["body"] });
        await own.sql("DELETE FROM notes WHERE id = 1; ROLLBACK");
        expect(await lastRow(own, 2)).toEqual({ id: "2", body: null });
      });
    });

    test("by two transactions that omit columns at once", async () => {
      const db = await trashDatabase(server, NOTES + NOTES.replaceAll("notes", "memos"));
      await onOneConnection(db, async (own) => {
        await lastRow(own, 1);
        const first = await begin(db.pool);
        await first.query("SELECT ashcan.configure('memos', omit_columns => '{body}')");
        const second = configureTable(db.pool, "notes", { omit_columns: ["body"] });
        await eventually(async () => expect(await db.sql("SELECT FROM pg_locks WHERE NOT granted")).not.toEqual([]));
        await lastRow(own, 2);
        await Promise.all([first.commit(), second]);
        expect(await lastRow(own, 3)).toEqual({ id: "3", body: null });
      });
    });

    test("to the table that took its name", async () => {
      const db = await trashDatabase(server, NOTES);
      await onOneConnection(db, async (own) => {
        await db.sql("ALTER TABLE notes RENAME TO old_notes; CREATE TABLE notes (LIKE old_notes INCLUDING ALL)");
        await own.sql("DELETE FROM old_notes WHERE id = 1");
        await db.sql("SELECT ashcan.sync()");
        await restore(
          db.pool,
          Number(await own.value("DELETE FROM old_notes WHERE id = 2; SELECT ashcan.last_batch()")),
        );
        expect(await db.sql("SELECT id FROM old_notes WHERE id = 2")).toEqual([{ id: 2 }]);
      });
    });
  });

  test.each([
    ["CASCADE", "SELECT"],
    ["SET NULL", "SELECT"],
    ["CASCADE", "BEGIN; SELECT"],
  ])("keeps what a key that is newer than its plans reaches by %s, after %s", async (action, first) => {
    const db = await trashDatabase(server, NOTES);
    await onOneConnection(db, async (own) => {
      for (const id of [1, 2]) await own.sql(`DELETE FROM notes WHERE id = ${id}`);
      await own.sql(first);
      await db.sql(`CREATE TABLE tags (id integer PRIMARY KEY, note integer REFERENCES notes ON DELETE ${action});
        INSERT INTO tags VALUES (1, 3), (2, 3), (3, 4)`);
      await own.sql("DELETE FROM notes WHERE id = 3");
      await own.sql("COMMIT");
      // A second key of the child, once its own trigger has plans too.
      await own.sql("DELETE FROM notes WHERE id = 4");
      await db.sql(`CREATE TABLE pins (tag integer REFERENCES tags ON DELETE SET NULL);
        ALTER TABLE tags ADD other integer REFERENCES notes ON DELETE SET NULL; INSERT INTO tags VALUES (4, NULL, 5)`);
      await own.sql("DELETE FROM notes WHERE id = 5");
    });
    await db.sql("SELECT ashcan.restore_all(ashcan.find())");
    expect(await db.contents("tags")).toEqual(["(1,3,)", "(2,3,)", "(3,4,)", "(4,,5)"]);
  });

  test("keeps the same links whichever way they are found", async () => {
    const db = await trashDatabase(
      server,
      String.raw`CREATE TABLE parents (junk text, a text, b date, PRIMARY KEY (b, a));
       CREATE TABLE keyed (gone text, "old" text, b date, id text PRIMARY KEY, a text, FOREIGN KEY (a, b) REFERENCES parents (a, b) ON DELETE SET NULL (b));
       CREATE TABLE keyless (a text DEFAULT '', b date DEFAULT '2000-01-01', n json, FOREIGN KEY (b, a) REFERENCES parents ON DELETE SET DEFAULT);
       ALTER TABLE keyed DROP gone; ALTER TABLE parents DROP junk;
       INSERT INTO parents VALUES ('', '2000-01-01'), (E'a, "b"\\)', '2020-02-03');
       INSERT INTO keyed SELECT NULL, b, id, a FROM parents, unnest('{"",NULL x,"(\\"}'::text[]) id WHERE a <> '';
       INSERT INTO keyless SELECT a, b, n FROM parents, unnest(ARRAY['"a,"'::json, NULL]) n;
       SELECT ashcan.protect('parents')`,
    );
    const all = () => Promise.all(["parents", "keyed", "keyless"].map(db.contents));
    const before = await all();
    const stored = [];
    await onOneConnection(db, async (own) => {
      // The first delete makes the layouts. The second is refused the general way, which reads the parent.
      for (const rights of [
        "SELECT",
        `REVOKE SELECT ON parents FROM ${db.role}; GRANT SELECT (a, b) ON parents TO ${db.role}`,
      ]) {
        await db.sql(rights);
        const id = await own.value("DELETE FROM parents WHERE a <> ''; SELECT ashcan.last_batch()::integer");
        await db.sql(`GRANT SELECT ON parents TO ${db.role}`);
        stored.push(
          await db.sql("SELECT layout_id, unnest(rows) FROM ashcan.batch_chunk WHERE kind = 'links' ORDER BY 1, 2"),
        );
        expect(await restore(db.pool, id)).toMatchObject({ links_restored: 5 });
        expect(await all()).toEqual(before);
      }
    });
    expect(stored[1]).toEqual(stored[0]);
  });
});
