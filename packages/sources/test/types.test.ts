import { beforeAll, describe, expect, test } from "vitest";
import { onEachPostgres } from "../../../test/support/index.ts";
import { clearSource, pinType, replayEvents } from "../src/index.ts";
import { installed, one, sql } from "./support.ts";

onEachPostgres("on PostgreSQL $version", (server) => {
  let db: Awaited<ReturnType<typeof installed>>;
  beforeAll(async () => {
    db = await installed(server);
  });
  const pin = (source, type, column = "v", add = false) => pinType(db.service, source.name, { column, type, add });

  describe("pin-type", () => {
    test.each([
      ["integer", ["1.0", '"42"', "1e3"], ["1", "42", "1000"], ["1.5", '"007"', "2147483648", "true"]],
      ["numeric(4,2)", ["1.5", "-99.990"], ["1.50", "-99.99"], ["1.005", "100", '"x"']],
      ["float", ["0.1", "1e300"], ["0.1", "1e+300"], ["9007199254740993", "1e400"]],
      ["boolean", ["true", '"FALSE"'], ["t", "f"], ["1", '"yes"']],
      [
        "date",
        ['"2024-01-31"', '"2024-02-01T00:00:00"'],
        ["2024-01-31", "2024-02-01"],
        ['"2024-01-01T10:00"', '"2023-02-29"', '"now"'],
      ],
      ["timestamp", ['"2024-01-31"'], ["2024-01-31 00:00:00"], ['"2024-01-01T10:00Z"']],
      ["timestamptz", ['"2024-01-01T10:00+02"'], ["2024-01-01 08:00:00+00"], ['"2024-01-01T10:00"']],
      ["uuid", ['"00000000-0000-4000-8000-00000000000a"'], ["00000000-0000-4000-8000-00000000000a"], ['"x"']],
      ["jsonb", ["[1]", '"[2]"'], ["[1]", "[2]"], ['"[2"', '["\\u0000"]']],
    ])("to %s holds live rows and later values to the same rule", async (type, fitting, expected, misfits) => {
      const events = (values) => values.map((value) => `{"v":${value}}`).join("\n");
      for (const misfit of misfits) {
        const source = await db.newSource();
        await source.send(events([misfit]));
        const before = [await source.types(), await source.values("v")];
        await expect(pin(source, type)).rejects.toMatchObject({ code: "value_does_not_fit" });
        expect([await source.types(), await source.values("v")]).toEqual(before);
      }
      const source = await db.newSource();
      await source.send(events(fitting));
      await pin(source, type);
      const result = await source.send(events([...fitting, ...misfits]));
      expect(result).toMatchObject({ rows: fitting.length, rejected: misfits.length });
      const shown = await sql(db.user.pool, `SET TimeZone = 'UTC'; SELECT v FROM ${source.table} ORDER BY _id`);
      expect(shown.flat()).toEqual([...expected, ...expected]);
    });

    test("names the row that does not fit, and quotes its value only in the excerpt", async () => {
      const source = await db.newSource();
      await source.send([{ v: 1 }, { v: "secret" }]);
      const error = await pin(source, "bigint").catch((thrown) => thrown);
      expect(error).toMatchObject({ excerpt: "secret", details: { row_id: (await source.values("_id"))[1] } });
      expect(error.message).not.toContain("secret");
    });

    test("refuses an unknown type or column and a service column, and can add a column ahead of its data", async () => {
      const source = await db.newSource();
      await expect(pin(source, "text; DROP TABLE x")).rejects.toMatchObject({ code: "unknown_type" });
      await expect(pin(source, "text")).rejects.toMatchObject({ code: "column_not_found" });
      await expect(pin(source, "text", "_id")).rejects.toMatchObject({ code: "service_column" });
      await pin(source, "text", "v", true);
      await source.upload("v,w\n01/02/2024,1\n");
      expect(await source.values("v")).toEqual(["01/02/2024"]);
    });

    test("leaves a later misfit stored and rejected, until it is replayed as its file was read", async () => {
      const source = await db.newSource();
      await source.send({ v: 1 });
      await pin(source, "integer");
      const { upload_id, rejections } = await source.upload("v;day\n2;01.02.2024\n1.234,5;02.02.2024\n");
      await source.send({ v: 2.5, extra: true });
      expect(rejections[0].reason).toBe('The value does not fit the integer column "v", and that type is pinned.');
      expect(await source.events()).toEqual(["live", "live", "rejected", "rejected"]);
      expect(await replayEvents(db.service, source.name)).toMatchObject({ rows: 0, rejected: 2 });

      await pin(source, "auto");
      const replays = await Promise.all([1, 2].map(() => replayEvents(db.service, source.name)));
      expect(replays[0].rows + replays[1].rows).toBe(2);
      expect((await source.rows("v, day, extra, _upload_id")).slice(2)).toEqual([
        ["1234.5", "2024-02-02", null, String(upload_id)],
        ["2.5", null, "t", null],
      ]);
      expect(await source.events()).toEqual(["live", "live", "live", "live"]);
      expect(await source.values("_received_at")).toEqual(await source.events("received_at"));
    });

    test("is replayed in steps, which a job continues after its deadline", async () => {
      const source = await db.newSource();
      await pin(source, "integer", "v", true);
      await source.upload(`v\n${"x\n".repeat(5001)}`);
      await pin(source, "text");
      const { checkpoint } = await replayEvents(db.service, source.name, { deadline: 0, progress() {} }).catch(
        (error) => error,
      );
      expect(checkpoint).toMatchObject({ rows: 5000 });
      expect(await replayEvents(db.service, source.name, undefined, checkpoint)).toMatchObject({
        rows: 5001,
        rejected: 0,
      });
    });

    test("goes on from its last whole step when a later one is cancelled past the deadline", async () => {
      const source = await db.newSource();
      await pin(source, "integer", "v", true);
      await source.upload(`v\n${"x\n".repeat(5000)}last\n`);
      await pin(source, "text");
      await db.owner.query(
        `CREATE FUNCTION cancel() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RAISE query_canceled; END';
         CREATE TRIGGER cancel AFTER INSERT ON ${source.table} FOR EACH ROW WHEN (NEW.v = 'last') EXECUTE FUNCTION cancel()`,
      );
      const work = { deadline: Infinity, progress: () => setImmediate(() => Object.assign(work, { deadline: 0 })) };
      const { checkpoint } = await replayEvents(db.service, source.name, work).catch((error) => error);
      expect(checkpoint).toMatchObject({ rows: 5000 });

      await db.owner.query("DROP FUNCTION cancel CASCADE");
      expect(await replayEvents(db.service, source.name, undefined, checkpoint)).toMatchObject({ rows: 5001 });
    });

    test("keeps a rejected event that is in the trash from being replayed", async () => {
      const source = await db.newSource();
      await pin(source, "integer", "v", true);
      await source.send({ v: "x" });
      const { batch_id } = await clearSource(db.service, source.name, "ann");
      await pin(source, "text");
      expect(await replayEvents(db.service, source.name)).toMatchObject({ rows: 0, rejected: 0 });
      await db.restore(batch_id);
      expect(await replayEvents(db.service, source.name)).toMatchObject({ rows: 1 });
    });

    test("lets a restore cast trashed values as it did live ones, in any time zone, unlike a user's ALTER", async () => {
      const source = await db.newSource();
      await source.send({ v: "2024-01-01T10:00:00", n: 1999 });
      const { batch_id } = await clearSource(db.service, source.name, "ann");
      await pin(source, "timestamptz");
      const restoring = (options) =>
        db.service.query(`SET LOCAL TimeZone = 'America/New_York'; SELECT ashcan.restore(${batch_id}${options})`);
      await db.owner.query(`ALTER TABLE ${source.table} ALTER n TYPE numeric(10,2) USING n / 100.0`);
      await expect(restoring("")).rejects.toMatchObject({ constraint: "type_changed" });
      await restoring(`, using_expressions => '{"n": "n / 100.0"}'`);
      expect(await source.values("n * (v = '2024-01-01T10:00Z')::integer")).toEqual(["19.99"]);
    });

    test("makes a restore refuse the whole batch if an old value does not fit", async () => {
      const source = await db.newSource();
      await source.send([{ v: "1" }, { v: "007" }]);
      const { batch_id } = await clearSource(db.service, source.name, "ann");
      await pin(source, "integer");
      await expect(db.restore(batch_id)).rejects.toMatchObject({ constraint: "value_does_not_fit" });
      expect([await source.values("v"), await source.events()]).toEqual([[], ["trashed", "trashed"]]);
      await pin(source, "text");
      await db.restore(batch_id);
      expect(await source.values("v")).toEqual(["1", "007"]);
    });
  });

  test("rows that were in the trash while their columns widened come back", async () => {
    const source = await db.newSource();
    await source.send('{"a":1,"b":true,"c":"2024-01-01","d":[1],"e":1.50,"f":null,"g":"2024-01-01T10:00:00Z"}');
    const { batch_id } = await clearSource(db.service, source.name, "ann");
    await source.send({ a: 1.5, b: "x", c: "2024-01-01T10:00", d: "x", e: "x", f: 1, g: "x", h: 1 });
    await db.restore(batch_id);
    expect((await source.rows("a, b, c, d, e, f, nullif(g, 'x')::timestamptz = '2024-01-01T10:00Z', h"))[0]).toEqual([
      "1",
      "true",
      "2024-01-01 00:00:00",
      "[1]",
      "1.50",
      null,
      "t",
      null,
    ]);
  });

  test("a column that the table's owner dropped is made again", async () => {
    const source = await db.newSource();
    await source.send({ v: 1 });
    await db.owner.query(`ALTER TABLE ${source.table} DROP COLUMN v`);
    await source.send({ v: "x" });
    expect(await source.values("v")).toEqual([null, "x"]);
  });

  describe("widening under a user's views", () => {
    /** A user with a schema of their own. `trusted`: Ashcan's owner is a member of their role. */
    async function analyst(trusted: boolean) {
      const login = await db.database.createRole("analyst");
      await db.database.admin.pool.query(`CREATE SCHEMA AUTHORIZATION ${login.role}`);
      await db.owner.query("SELECT ashcan.grant_sources($1)", [login.role]);
      const trust = () => db.database.admin.pool.query(`GRANT ${login.role} TO ${db.database.role}`);
      if (trusted) await trust();
      return { ...login, trust };
    }

    const describeViews = (schema) =>
      sql(
        db.owner,
        `SELECT relname, relowner::regrole, reloptions, obj_description(c.oid), col_description(c.oid, 1),
                ARRAY(SELECT unnest(coalesce(relacl, acldefault('r', relowner)))::text ORDER BY 1),
                ARRAY(SELECT attname || coalesce(attacl::text, '') FROM pg_attribute WHERE attrelid = c.oid ORDER BY attnum)
         FROM pg_class c WHERE relnamespace = $1::regnamespace ORDER BY 1`,
        [schema],
      );

    test("keeps them, with their owners, grants, options and comments", async () => {
      const [source, ann] = [await db.newSource(), await analyst(true)];
      await source.send({ v: 1, w: 1 });
      await ann.pool.query(`
        CREATE VIEW "Base" (amount, w) WITH (security_barrier) AS SELECT v, w FROM ${source.table} WHERE w > 0 WITH CHECK OPTION;
        CREATE VIEW doubled AS SELECT amount * 2 AS twice FROM "Base";
        CREATE VIEW both_of AS SELECT twice, v FROM doubled, ${source.table};
        COMMENT ON VIEW "Base" IS 'Ann''s'; COMMENT ON COLUMN "Base".amount IS 'in cents';
        GRANT SELECT ON "Base" TO ${db.user.role} WITH GRANT OPTION; GRANT SELECT (twice) ON doubled TO PUBLIC`);
      await db.owner.query(`ALTER DEFAULT PRIVILEGES IN SCHEMA ${ann.role} GRANT ALL ON TABLES TO PUBLIC`);
      const before = await describeViews(ann.role);
      expect(await source.send({ v: 1.25, w: 1 })).toMatchObject({ rows: 1 });
      expect(await describeViews(ann.role)).toEqual(before);
      expect(await sql(ann.pool, "SELECT twice FROM doubled ORDER BY 1")).toEqual([["2"], ["2.50"]]);
    });

    test("rejects the event, naming the view, while its owner has not allowed it; a replay then works", async () => {
      const [source, ann] = [await db.newSource(), await analyst(false)];
      await source.send({ v: 1, w: 1 });
      await ann.pool.query(`CREATE VIEW totals AS SELECT v FROM ${source.table}`);
      const before = await describeViews(ann.role);
      const { rows, rejections } = await source.send([{ v: "x" }, { v: 2, w: "widens freely" }]);
      expect(rows).toBe(1);
      expect(rejections[0].reason).toContain(
        `the view ${ann.role}.totals cannot be rebuilt: it belongs to ${ann.role}`,
      );
      expect(await source.events("rejection")).toEqual([null, rejections[0].reason, null]);
      await expect(pin(source, "text")).rejects.toMatchObject({ code: "type_change_blocked" });
      await ann.trust();
      expect(await replayEvents(db.service, source.name)).toMatchObject({ rows: 1, rejected: 0 });
      expect(await describeViews(ann.role)).toEqual(before);
      expect(await one(ann.pool, "SELECT max(v) FROM totals")).toBe("x");
    });

    test.each([
      ["no longer makes sense", "CREATE VIEW blocker AS SELECT sum(v) FROM $table"],
      ["is materialized", "CREATE MATERIALIZED VIEW blocker AS SELECT v FROM $table"],
      [
        "has a rule",
        "CREATE VIEW blocker AS SELECT v FROM $table; CREATE RULE r AS ON INSERT TO blocker DO INSTEAD NOTHING",
      ],
      [
        "is used by a function",
        "CREATE VIEW blocker AS SELECT v FROM $table; CREATE FUNCTION f() RETURNS SETOF blocker LANGUAGE sql AS 'TABLE blocker'",
      ],
      [
        "would run the user's code while it is rebuilt",
        "CREATE DOMAIN d AS int CHECK (VALUE > 0); CREATE VIEW blocker AS SELECT v, '{1}'::d[] FROM $table",
      ],
    ])("rejects the event, and changes nothing, where a view %s", async (_, definition) => {
      const [source, ann] = [await db.newSource(), await analyst(true)];
      await source.send({ v: 1 });
      await ann.pool.query(
        `CREATE VIEW fine AS SELECT v FROM ${source.table}; ${definition.replace("$table", source.table)}`,
      );
      const before = await describeViews(ann.role);
      expect((await source.send({ v: "x" })).rejections[0].reason).toContain(`${ann.role}.blocker`);
      expect([await describeViews(ann.role), await source.types()]).toEqual([before, { v: "bigint" }]);
    });

    test("fails none of the queries that are reading them", async () => {
      const [source, ann] = [await db.newSource(), await analyst(true)];
      await source.send({ a: 1, b: 1, c: 1 });
      await ann.pool.query(`CREATE VIEW v1 AS SELECT a, b, c FROM ${source.table}; CREATE VIEW v2 AS TABLE v1`);
      let reading = true;
      const readers = ["v1", "v2", "v2"].map(async (view) => {
        while (reading) await ann.pool.query(`TABLE ${view}`);
      });
      for (const value of [1.5, "x"]) {
        for (const field of "abc") expect(await source.send({ [field]: value })).toMatchObject({ rows: 1 });
      }
      reading = false;
      await Promise.all(readers);
    });
  });
});
