// Requests that arrive twice, garbled, throttled or with too little time.
import { writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { connect } from "@ashcan/client";
import { listen } from "@ashcan/local/src/listen.ts";
import { operations, toProblem } from "@ashcan/service";
import { beforeAll, describe, expect, test } from "vitest";
import { atEnd, eventually, freshDatabase, freshFolder, has } from "../support/index.ts";
import { cli, freshTable, inProcess, startStack } from "../support/service.ts";

let database;
let stack;

const rows = async (sql) => (await database.pool.query({ text: sql, rowMode: "array" })).rows.flat();
const refusal = ({ status, body }) => [status, body.code];

describe.skipIf(!has.postgres)("on a database", () => {
  beforeAll(async () => {
    database = await freshDatabase();
    stack = await startStack({ ASHCAN_DATABASE_URL: database.url });
    await database.pool.query("CREATE TABLE notes (id integer PRIMARY KEY); SELECT ashcan.protect('notes')");
  });

  test("a write token can neither move the horizon nor set the retention", async () => {
    const { token } = (await stack.http("POST", "/tokens", { role: "write" })).body;
    const send = (...request) => stack.http(...request, { authorization: `Bearer ${token}` });
    expect(refusal(await send("POST", "/catalogs/main/gc", { retain_days: 0 }))).toEqual([403, "forbidden"]);
    expect(refusal(await send("PUT", "/catalogs/main/retention", { days: 0 }))).toEqual([403, "forbidden"]);
    expect((await send("POST", "/catalogs/main/gc", { retain_days: 0, dry_run: true })).status).toBe(200);
  });

  test("under one key, the same staged content loads once and other content is refused", async () => {
    await stack.http("POST", "/sources", { name: "staged" });
    const stage = async (content) => {
      const { id, url } = (await stack.http("POST", "/files", { size: content.length })).body;
      await stack.http("PUT", stack.url + url, content);
      return id;
    };
    const load = (id) =>
      stack.http("POST", `/sources/staged/uploads?file=${id}`, undefined, { "idempotency-key": "k" });
    const [first, same, other] = [await stage("n\n1\n"), await stage("n\n1\n"), await stage("n\n2\n")];
    const { body } = await load(first);
    expect([(await load(first)).body, (await load(same)).body]).toEqual([body, body]);
    expect(refusal(await load(other))).toEqual([409, "idempotency_key_reused"]);
    expect(await rows("SELECT n::text FROM sources.staged")).toEqual(["1"]);
    const unkeyed = (id) => stack.http("POST", `/sources/staged/uploads?file=${id}`);
    expect([(await unkeyed(same)).status, (await unkeyed(other)).status]).toEqual([404, 200]);
  });

  test("the CLI on the database acts once for a key, and refuses a key that it could not keep", async () => {
    const ashcan = cli({ ASHCAN_DATABASE_URL: database.url });
    const clear = () => ashcan("table", "clear", "notes", "--confirm", "--idempotency-key", "once", "--json");
    await rows("INSERT INTO notes VALUES (1)");
    const first = (await clear()).json;
    await rows("INSERT INTO notes VALUES (2)");
    expect([first.row_count, (await clear()).json, await rows("TABLE notes")]).toEqual([1, first, [2]]);

    await stack.http("POST", "/sources", { name: "keyed" });
    const file = join(freshFolder(), "rows.csv");
    const upload = async (content) => {
      writeFileSync(file, content);
      return (await ashcan("source", "upload", "keyed", "--input", file, "--idempotency-key", "u", "--json")).json.code;
    };
    expect([await upload("n\n1\n"), await upload("n\n1\n"), await upload("n\n2\n")]).toEqual([
      undefined,
      undefined,
      "idempotency_key_reused",
    ]);
    expect(await rows("SELECT n::text FROM sources.keyed")).toEqual(["1"]);
    expect((await ashcan("expire", "--idempotency-key", "e")).status).toBe(2);
  });

  test.each(["a.b.c.d", "a.b.c", '"a', 'a."b"c'])(
    "the table name %s is the caller's fault everywhere",
    async (name) => {
      const { run } = inProcess({ ASHCAN_DATABASE_URL: database.url });
      const rest = { id: 1, value: "someone", column: "id", confirm: true, operator: "dpo", retention_days: 3 };
      const fields = { table: name, tables: [name], into: name, child: `${name}.id`, schema: name };
      const naming = operations.filter((each) => !/^(catalog|source)\./.test(each.name));
      const statuses = {};
      for (const { name: operation, input } of naming) {
        for (const [field, value] of Object.entries(fields).filter(([each]) => each in input.shape)) {
          const others = Object.entries({ ...rest, parent: "notes.id" }).filter(([each]) => each in input.shape);
          statuses[`${operation} ${field}`] = await run(operation, {
            ...Object.fromEntries(others),
            [field]: value,
          }).then(
            () => 200,
            (error) => toProblem(error).status,
          );
        }
      }
      expect(Object.keys(statuses).length).toBeGreaterThan(15);
      expect(Object.entries(statuses).filter(([, status]) => status >= 500)).toEqual([]);
    },
  );

  test("a file that the gateway would garble is refused, and loads when it is sent as bytes", async () => {
    await stack.http("POST", "/sources", { name: "people" });
    const send = (content, type, query = "") =>
      stack.http("POST", `/sources/people/uploads${query}`, content, { "content-type": type });
    const latin = Buffer.from("name\nRené\n", "latin1");
    const refused = await send(latin, "text/csv", "?encoding=windows-1252");
    expect([refused.status, refused.body.detail]).toEqual([400, expect.stringContaining("application/octet-stream")]);
    await send(latin, "application/octet-stream", "?encoding=windows-1252");
    await send("name\nZo\uFFFD\n", "text/csv");
    expect(await rows("SELECT name FROM sources.people ORDER BY 1")).toEqual(["René", "Zo\uFFFD"]);
  });

  test("behind a lock, a restore becomes a job and a read fails clearly, and neither leaves a statement waiting", async () => {
    await database.pool.query("INSERT INTO notes VALUES (3); DELETE FROM notes WHERE id = 3");
    const [id] = await rows("SELECT max(id)::integer FROM ashcan.batches");
    const { service, invoke } = inProcess({ ASHCAN_DATABASE_URL: database.url, ASHCAN_TABLE: await freshTable() });
    const deliveries = [];
    service.worker = () => ({ send: async (event) => deliveries.push(event) });
    const blocker = await database.pool.connect();
    await blocker.query("BEGIN; LOCK notes");

    const { job } = await invoke({ operation: "trash.restore", input: { id } }, 2_000);
    await expect(invoke({ operation: "table.count", input: { table: "notes" } }, 2_000)).rejects.toMatchObject({
      code: "statement_too_slow",
    });
    const waiting = "SELECT pid FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'";
    await eventually(async () => expect(await rows(waiting)).toEqual([]));

    await blocker.query("ROLLBACK").finally(() => blocker.release());
    expect(await invoke(deliveries[0])).toEqual({ id: job.id, state: "succeeded" });
    expect(await rows("SELECT id FROM notes WHERE id = 3")).toEqual([3]);
  });

  test("a schedule's step that is cut off because an earlier one took its time runs in the next invocation", async () => {
    const { service, invoke } = inProcess({ ASHCAN_DATABASE_URL: database.url, ASHCAN_TABLE: await freshTable() });
    const deliveries = [];
    service.worker = () => ({ send: async (event) => deliveries.push(event) });
    const blocker = await database.pool.connect();
    await blocker.query("BEGIN; LOCK ashcan.batches");
    await invoke({ operation: "schedule.daily", detach: true });
    await invoke(deliveries.shift(), 2_000).finally(() => blocker.query("ROLLBACK").finally(() => blocker.release()));

    const { id } = await invoke(deliveries.shift());
    const { details } = (await invoke({ operation: "job.show", input: { id } })).error;
    expect(Object.keys(details.failures)).toEqual(["expiry"]);
    expect(details.report.doctor).toEqual({ findings: expect.any(Number) });
  });
});

test.each(["#ss", "12#ss", "12/ss", "12?ss"])(
  "a password that begins %s is refused unquoted, with the remedy",
  async (rest) => {
    const url = `postgres://app:${rest}-hidden@127.0.0.1:1/shop`;
    for (const args of [
      ["doctor", "--database-url", url],
      ["inspect", "--catalog", url],
    ]) {
      const { stderr } = await cli()(...args);
      expect([stderr.includes("%23"), stderr.includes("hidden")]).toEqual([true, false]);
    }
  },
);

describe("when the gateway or Lambda turns a request away", () => {
  async function gateway(...statuses) {
    const keys = [];
    const server = createServer((request, response) => {
      keys.push(request.headers["idempotency-key"]);
      response.writeHead(statuses.shift() ?? 200, { "content-type": "application/json" }).end("{}");
    });
    atEnd(() => server.close().closeAllConnections());
    return { keys, client: connect({ url: `http://127.0.0.1:${await listen(server, 0)}`, token: "t" }) };
  }

  test("the client sends it again under one key", async () => {
    const { keys, client } = await gateway(429, 503);
    expect(await client.call("trash.restore", { id: 1 })).toEqual({});
    expect(keys).toEqual(Array(3).fill(keys[0] ?? "a key"));
  });

  test("events without a key are sent again only if they cannot have been stored", async () => {
    const { keys, client } = await gateway(429, 503);
    await expect(client.call("source.send", { source: "clicks" })).rejects.toMatchObject({ code: "unavailable" });
    expect(keys).toHaveLength(2);
  });
});
