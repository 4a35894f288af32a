import { expect, test } from "vitest";
import { getBatch, listAuditRecords, restore } from "../src/index.ts";
import { begin, ENCODINGS, onEachServer, trashDatabase } from "./support.ts";

const TASKS = `
  CREATE TABLE people (id integer PRIMARY KEY, boss integer REFERENCES people ON DELETE SET NULL);
  CREATE TABLE tasks (
    id integer PRIMARY KEY, secret text DEFAULT 'live value',
    owner integer REFERENCES people ON DELETE SET NULL ON UPDATE CASCADE,
    reviewer integer DEFAULT 9 REFERENCES people ON DELETE SET DEFAULT);
  INSERT INTO people VALUES (1, NULL), (2, 1), (3, 2), (9, NULL);
  INSERT INTO tasks (id, owner, reviewer) VALUES (1, 1, 2), (2, 1, 1), (3, 2, 3), (4, NULL, 3);
  SELECT ashcan.protect('people');`;

onEachServer("links that a delete cut", (server) => {
  test("come back with the parent, and the trash holds no other value of the live rows", async () => {
    const db = await trashDatabase(server, TASKS);
    const before = [await db.contents("people"), await db.contents("tasks")];
    const id = await db.trash("DELETE FROM people WHERE id IN (1, 2)");
    expect(await getBatch(db.pool, id)).toMatchObject({ row_count: 2, link_count: 6, tables: ["public.people"] });
    expect(await db.sql("SELECT FROM ashcan_private.chunks WHERE rows::text LIKE '%live value%'")).toEqual([]);

    expect(await restore(db.pool, id)).toMatchObject({ row_count: 2, links_restored: 6, links_skipped: 0 });
    expect([await db.contents("people"), await db.contents("tasks")]).toEqual(before);
  });

  test("stay as they are where they have changed since, and survive a change of the column", async () => {
    const db = await trashDatabase(server, TASKS);
    const id = await db.trash("DELETE FROM people WHERE id = 1");
    await db.sql(`UPDATE tasks SET owner = 3 WHERE id = 1;
      ALTER TABLE tasks ALTER owner TYPE bigint; ALTER TABLE tasks RENAME owner TO assignee`);
    expect(await restore(db.pool, id)).toMatchObject({ links_restored: 3, links_skipped: 1 });
    expect(await db.value("SELECT array_agg(assignee::integer ORDER BY id) FROM tasks")).toEqual([3, 1, 2, null]);
  });

  test("come back only for the chosen parent when rows are restored by key", async () => {
    const db = await trashDatabase(server, TASKS);
    const before = await db.contents("tasks");
    const id = await db.trash("DELETE FROM people WHERE id IN (1, 3)");
    expect(await restore(db.pool, id, { keys: [1] })).toMatchObject({ row_count: 1, links_restored: 4 });
    expect(await getBatch(db.pool, id)).toMatchObject({ row_count: 1, link_count: 2 });
    await restore(db.pool, id);
    expect(await db.contents("tasks")).toEqual(before);
  });

  test("come back in a table with no key, in a partitioned one, and at the end of a cascade", async () => {
    const db = await trashDatabase(
      server,
      `CREATE TABLE tree (id integer PRIMARY KEY, parent integer REFERENCES tree ON DELETE CASCADE);
       CREATE TABLE marks (node integer REFERENCES tree ON DELETE SET NULL, label json);
       CREATE TABLE pins (id integer PRIMARY KEY, node integer REFERENCES tree ON DELETE SET NULL) PARTITION BY RANGE (id);
       CREATE TABLE all_pins PARTITION OF pins DEFAULT;
       INSERT INTO tree VALUES (1, NULL), (2, 1), (3, 2);
       INSERT INTO marks VALUES (1, '"a"'), (1, '"a"'), (3, '"a"'), (NULL, '"a"'), (2, '"b"');
       INSERT INTO pins VALUES (1, 1), (2, 3);
       SELECT ashcan.protect('tree')`,
    );
    const before = [await db.contents("marks"), await db.contents("pins")];
    expect(await restore(db.pool, await db.trash("DELETE FROM tree WHERE id = 1"))).toMatchObject({
      links_restored: 6,
    });
    expect([await db.contents("marks"), await db.contents("pins")]).toEqual(before);
  });

  test("find a changed row by a unique key where there is no primary key", async () => {
    const db = await trashDatabase(
      server,
      `${TASKS} CREATE TABLE desks (note text UNIQUE, room text NOT NULL, seat integer NOT NULL, UNIQUE (seat, room) INCLUDE (note),
         person integer REFERENCES people ON DELETE SET NULL);
       INSERT INTO desks VALUES ('a', 'hall', 1, 3), ('b', 'hall', 2, NULL);
       SELECT ashcan.sync(); DELETE FROM people WHERE id = 3`,
    );
    await db.sql("UPDATE desks SET note = NULL; ALTER TABLE desks ALTER note TYPE integer USING NULL");
    await restore(db.pool, 1);
    expect(await db.contents("desks")).toEqual(["(,hall,1,3)", "(,hall,2,)"]);
  });

  test("refuse the restore while a changed row has no key, unless they are given up", async () => {
    const db = await trashDatabase(
      server,
      `${TASKS} CREATE TABLE marks (note text, gone text, person integer REFERENCES people ON DELETE SET NULL,
         size integer GENERATED ALWAYS AS (length(note)) ${server.version >= 18 ? "VIRTUAL" : "STORED"});
       INSERT INTO marks VALUES ('a', 'x', 3), ('b', 'x', 3); SELECT ashcan.sync(); DELETE FROM people WHERE id = 3`,
    );
    await db.sql("ALTER TABLE marks DROP gone");
    expect(await restore(db.pool, 1, { dry_run: true })).toMatchObject({ restorable: true, links_skipped: 0 });
    await db.sql("UPDATE marks SET note = 'c' WHERE note = 'b'");
    await expect(restore(db.pool, 1)).rejects.toMatchObject({
      code: "links_lost",
      message: expect.stringMatching("public.marks, 1 cannot be put back, because the table has no key"),
    });
    expect(await db.contents("marks")).toEqual(["(a,,1)", "(c,,1)"]);
    expect(await restore(db.pool, 1, { skip_conflicts: true })).toMatchObject({
      links_skipped: 1,
      notes: [{ code: "links_lost", table: "public.marks" }],
    });
    expect(await db.contents("marks")).toEqual(["(a,3,1)", "(c,,1)"]);
  });

  test.each([[["IN (1, 2)"]], [["= 1", "= 2"]]])(
    "come back to rows with no key that lost several, each in its own order: %j",
    async (deletes) => {
      const db = await trashDatabase(
        server,
        `${TASKS} CREATE TABLE calls (note text, caller integer REFERENCES people ON DELETE SET NULL,
           callee integer REFERENCES people ON DELETE SET NULL);
         INSERT INTO calls VALUES ('a', 1, 2), ('b', 2, 1), ('c', 1, 1), ('a', NULL, NULL), ('d', 3, 2); SELECT ashcan.sync()`,
      );
      const before = await db.contents("calls");
      for (const which of deletes) await db.sql(`DELETE FROM people WHERE id ${which}`);
      await db.sql("SELECT ashcan.restore_all(ARRAY(SELECT id FROM ashcan.batches))");
      expect(await db.contents("calls")).toEqual(before);
    },
  );

  test.each([
    ["ALTER TABLE tasks ALTER id TYPE text", { cast: true }, "2"],
    ["ALTER TABLE tasks ALTER id TYPE bigint USING 5 - id", { using: { "tasks.id": "5 - id" } }, "2"],
    ["ALTER TABLE tasks ALTER owner TYPE bigint USING nullif(owner, 0)", { using: { owner: "owner + 1" } }, "3"],
  ])("ask first for a batch that may have their row, but came after: %s", async (change, options, owner) => {
    const db = await trashDatabase(server, `${TASKS} SELECT ashcan.protect('tasks')`);
    await db.sql("UPDATE tasks SET reviewer = 9; DELETE FROM people WHERE id = 2");
    await db.sql(change);
    await db.sql("DELETE FROM tasks");
    await expect(restore(db.pool, 1, options)).rejects.toMatchObject({
      code: "links_lost",
      message: expect.stringMatching("batch 2, in which a key has another type. Restore that batch first"),
    });
    await restore(db.pool, 2);
    await restore(db.pool, 1, options);
    expect(await db.value("SELECT owner::text FROM tasks WHERE owner <> 1")).toBe(owner);
  });

  test("refuse the restore after their rows' key was dropped, but not after their own column was", async () => {
    const db = await trashDatabase(server, `${TASKS} DELETE FROM people WHERE id = 3; ALTER TABLE tasks DROP id`);
    await expect(restore(db.pool, 1)).rejects.toMatchObject({ code: "links_lost" });
    await db.sql("ALTER TABLE tasks DROP reviewer");
    expect(await restore(db.pool, 1)).toMatchObject({ row_count: 1, notes: [{ code: "links_lost" }] });
  });

  test.each(ENCODINGS)(
    "come back with a child that is restored after its parent, from $encoding",
    async ({ copies }) => {
      const db = await trashDatabase(
        server,
        `${TASKS} SELECT ashcan.protect('tasks'); INSERT INTO tasks (id, owner) SELECT 10 + i, 1 FROM generate_series(1, ${copies}) i`,
      );
      const parents = await db.trash("DELETE FROM people WHERE id IN (1, 2)");
      await db.sql("UPDATE tasks SET owner = 3 WHERE id = 2; DELETE FROM tasks WHERE id = 1");
      await db.sql("ALTER TABLE tasks DROP secret; DELETE FROM tasks");
      await db.sql("INSERT INTO tasks VALUES (3, NULL, NULL); DELETE FROM tasks");
      const report = await restore(db.pool, parents);
      expect(report).toMatchObject({ links_restored: 5 + copies, links_skipped: 1 });
      expect(report.notes).toContainEqual(expect.objectContaining({ code: "links_in_trash", table: "public.tasks" }));

      expect(
        await db.value("SELECT count(*) FROM ashcan.search('2', only_table => 'tasks', only_column => 'owner')"),
      ).toBe("1");
      await db.sql("SELECT ashcan.restore_all('{2,3}', drop_columns => true)");
      expect(await db.contents("(SELECT * FROM tasks WHERE id < 10)")).toEqual([
        "(1,1,2)",
        "(2,3,1)",
        "(3,2,3)",
        "(4,,3)",
      ]);
      expect(await db.value("SELECT count(*)::integer FROM tasks WHERE id > 10 AND owner = 1")).toBe(copies);
    },
  );

  test("go to their own row in the trash, and not to a live one that has taken its key", async () => {
    const db = await trashDatabase(server, `${TASKS} SELECT ashcan.protect('tasks')`);
    await db.sql("DELETE FROM people WHERE id = 2");
    await db.sql("ALTER TABLE tasks ALTER id TYPE bigint; DELETE FROM tasks WHERE id = 3");
    await db.sql("INSERT INTO tasks VALUES (3, 'stranger', NULL, NULL)");
    await restore(db.pool, 1, { actor: "ann" });
    expect(await db.value("SELECT owner FROM tasks WHERE id = 3")).toBeNull();
    expect(await listAuditRecords(db.pool, { action: "relink" })).toMatchObject([{ actor: "ann", batch_ids: [2] }]);

    await db.sql("DELETE FROM tasks WHERE id = 3");
    await restore(db.pool, 2);
    expect(await db.value("SELECT owner FROM tasks WHERE id = 3")).toBe(2);
  });

  test("go to their own row when it is restored with them, while a later one with its key stays", async () => {
    const db = await trashDatabase(server, `${TASKS} SELECT ashcan.protect('tasks')`);
    await db.sql("DELETE FROM people WHERE id = 2; DELETE FROM tasks WHERE id = 3");
    await db.sql("INSERT INTO tasks VALUES (3, 'stranger', NULL, NULL); DELETE FROM tasks WHERE id = 3");
    await db.sql("SELECT ashcan.restore_all('{1,2}')");
    expect(await db.value("SELECT owner FROM tasks WHERE id = 3")).toBe(2);
    expect(await db.value("SELECT data FROM ashcan.rows(3)")).toMatchObject({ secret: "stranger", owner: null });
  });

  test("change no batch that is under a hold, and ask for that one first", async () => {
    const db = await trashDatabase(server, `${TASKS} SELECT ashcan.protect('tasks')`);
    await db.sql("DELETE FROM people WHERE id = 2; DELETE FROM tasks WHERE id = 3; SELECT ashcan.hold(2)");
    await expect(restore(db.pool, 1)).rejects.toMatchObject({
      code: "links_lost",
      message: expect.stringMatching("batch 2, which is under a legal hold. Restore that batch first"),
    });
    await restore(db.pool, 2);
    await restore(db.pool, 1);
    expect(await db.value("SELECT owner FROM tasks WHERE id = 3")).toBe(2);
  });

  test("wait for a restore of their row that is under way", async () => {
    const db = await trashDatabase(server, `${TASKS} SELECT ashcan.protect('tasks')`);
    await db.sql("DELETE FROM people WHERE id = 2; DELETE FROM tasks WHERE id = 3");
    const other = await begin(db.pool);
    await other.query("SELECT ashcan.restore(2)");
    const restoring = restore(db.pool, 1);
    await expect
      .poll(() => db.value("SELECT count(*) FROM pg_stat_activity WHERE wait_event_type = 'Lock' AND usename = user"), {
        timeout: 60_000,
      })
      .toBe("1");
    await other.commit();
    expect(await restoring).toMatchObject({ links_skipped: 0 });
    expect(await db.value("SELECT owner FROM tasks WHERE id = 3")).toBe(2);
  });

  test("are not confused with an update, by hand or by cascade", async () => {
    const db = await trashDatabase(server, TASKS);
    await db.sql(
      "UPDATE tasks SET reviewer = NULL; UPDATE people SET boss = NULL; UPDATE people SET id = 5 WHERE id = 1",
    );
    expect(await db.counts()).toEqual([]);
  });

  test("are told from a trigger's own update, and follow a changed table, when a delete touches one row", async () => {
    const db = await trashDatabase(
      server,
      `CREATE TABLE people (id integer PRIMARY KEY); CREATE TABLE tasks (n integer NOT NULL, owner integer REFERENCES people ON DELETE SET NULL);
       INSERT INTO people SELECT generate_series(1, 9); INSERT INTO tasks SELECT i, i FROM generate_series(1, 5) i;
       SELECT ashcan.protect('people')`,
    );
    for (const [at, change] of [
      "SELECT",
      "ALTER TABLE tasks ADD PRIMARY KEY (n)",
      "ALTER TABLE tasks RENAME owner TO assignee",
      "ALTER TABLE tasks DROP CONSTRAINT tasks_pkey, DROP n, ADD id serial PRIMARY KEY",
    ].entries()) {
      await db.sql(change);
      const before = await db.contents("tasks");
      const id = await db.trash(`DELETE FROM people WHERE id = ${at + 1}`);
      expect(await restore(db.pool, id)).toMatchObject({ links_restored: 1 });
      expect(await db.contents("tasks")).toEqual(before);
    }
    await db.sql(`
      CREATE FUNCTION unassign() RETURNS trigger LANGUAGE plpgsql AS
        'BEGIN UPDATE tasks SET assignee = NULL WHERE assignee = 5; RETURN NULL; END';
      CREATE TRIGGER later AFTER DELETE ON people EXECUTE FUNCTION unassign()`);
    const id = await db.trash("DELETE FROM people WHERE id = 9");
    expect(await getBatch(db.pool, id)).toMatchObject({ row_count: 1, link_count: 0 });
    expect(await db.value("SELECT count(assignee) FROM tasks")).toBe("4");
  });

  test("and cascades stay in their delete's batch after a COMMIT in a procedure", async () => {
    const db = await trashDatabase(
      server,
      `${TASKS} CREATE TABLE desks (person integer REFERENCES people ON DELETE CASCADE);
       INSERT INTO desks VALUES (1), (2), (3); SELECT ashcan.protect('people')`,
    );
    const all = () => Promise.all(["people", "tasks", "desks"].map(db.contents));
    const before = await all();
    await db.sql("DO $$ BEGIN FOR i IN 1..3 LOOP DELETE FROM people WHERE id = i; COMMIT; END LOOP; END $$");
    expect(await db.counts()).toEqual([2, 2, 2]);
    for (const id of [3, 2, 1]) await restore(db.pool, id);
    expect(await all()).toEqual(before);
  });

  test("come back when the child was deleted later in the same transaction", async () => {
    const db = await trashDatabase(server, `${TASKS} SELECT ashcan.protect('tasks')`);
    const before = await db.contents("tasks");
    const id = await db.trash("DELETE FROM people WHERE id = 1; DELETE FROM tasks");
    await restore(db.pool, id, { transaction: true });
    expect(await db.contents("tasks")).toEqual(before);
  });
});
