// The second names under which the catalog takes DuckDB's files. test/faults kills the server around them.
import { mkdirSync, readdirSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { ListObjectVersionsCommand } from "@aws-sdk/client-s3";
import { beforeAll, describe, expect, test } from "vitest";
import { freshBucket, freshDuckDb, has, s3Client, servers } from "../../../test/support/index.ts";
import { DUMMY_KEYS } from "../../../test/support/servers.ts";
import { attach, range, servedLake } from "./support.ts";

/** Each way in which DuckLake writes a file, with the table and its schema made in the same commit as the first. */
const WORK = `BEGIN; CREATE SCHEMA s; CREATE TABLE s.t (id INT, part VARCHAR); ALTER TABLE s.t SET PARTITIONED BY (part);
  INSERT INTO s.t SELECT range, ['a b', 'é%+'][range % 2 + 1] FROM range(80); DELETE FROM s.t WHERE id >= 50; COMMIT;
  DELETE FROM s.t WHERE id < 24; INSERT INTO s.t VALUES (50, 'a b'); CALL ducklake_flush_inlined_data('lake');
  CALL ducklake_rewrite_data_files('lake', delete_threshold => 0.1); CALL ducklake_merge_adjacent_files('lake')`;
const NAMED = ["data_file", "delete_file", "files_scheduled_for_deletion"]
  .map((table) => `SELECT parse_filename(path) AS name FROM __ducklake_metadata_lake.ducklake_${table}`)
  .join(" UNION ");

describe.skipIf(!has.ducklake)("a served commit's new files", () => {
  let duckdb, site;
  beforeAll(() => {
    duckdb = freshDuckDb();
  });

  async function work(dataPath: string) {
    const server = await site.serve();
    const lake = await duckdb.open({ httpfs: true });
    await lake.run(`CREATE SECRET (TYPE s3, ENDPOINT '${new URL(servers.s3 ?? "http://127.0.0.1:9").host}', USE_SSL false,
        URL_STYLE 'path', KEY_ID '${DUMMY_KEYS.accessKeyId}', SECRET '${DUMMY_KEYS.secretAccessKey}');
      ATTACH 'ducklake:postgres:${server.url}' AS lake (DATA_PATH '${dataPath}'); USE lake; ${WORK}; USE memory`);
    expect((await lake.rows("SELECT id FROM lake.s.t ORDER BY id")).map(({ id }) => id)).toEqual(range(24, 51));
    return { server, named: (await lake.rows(`${NAMED} ORDER BY name`)).map(({ name }) => name) };
  }
  const namesIn = (folder: string) =>
    readdirSync(folder, { recursive: true, withFileTypes: true })
      .flatMap((entry) => (entry.isFile() ? [entry.name] : []))
      .sort();

  test("on a disk, each is left under one name, and a file of the user's keeps its own", async () => {
    site = await servedLake(duckdb, "embedded");
    const { server, named } = await work(`${site.folder}/data/`);
    expect(namesIn(join(site.folder, "data"))).toEqual(named);

    const lake = await attach(duckdb, server.url);
    const own = `${site.folder}/data/ducklake-01900000-0000-7000-8000-000000000000.parquet`;
    await lake.run(`CREATE TABLE added (id INT); COPY (SELECT 7 AS id) TO '${own}';
      CALL ducklake_add_data_files('lake', 'added', '${own}')`);
    expect(await lake.values("SELECT id, filename FROM added")).toEqual([[7, own]]);
    expect(server.warnings()).toBe("");
  });

  test.skipIf(!has.s3)("in a versioned bucket, no version is left under the first name", async () => {
    site = await servedLake(duckdb, "embedded");
    const Bucket = await freshBucket({ versioned: true });
    const { server, named } = await work(`s3://${Bucket}/data/`);
    const { Versions, DeleteMarkers } = await s3Client(servers.s3).send(new ListObjectVersionsCommand({ Bucket }));
    expect([Versions.map(({ Key }) => Key.split("/").at(-1)).sort(), DeleteMarkers]).toEqual([named, undefined]);
    expect(server.warnings()).toBe("");
  });

  async function elsewhere(...flags: string[]) {
    site = await servedLake(duckdb, "embedded", ...flags);
    const server = await site.serve();
    const first = await site.attach(server);
    await first.run("CREATE TABLE t AS SELECT range AS id FROM range(5)");
    return attach(duckdb, server.url, `(DATA_PATH '${site.folder}/elsewhere/', OVERRIDE_DATA_PATH true)`);
  }

  test("where the server cannot reach them, their commit is refused, and others go on", async () => {
    const lake = await elsewhere();
    for (const statement of ["INSERT INTO t FROM range(20, 40)", "CALL ducklake_flush_inlined_data('lake')"])
      await expect(lake.run(statement)).rejects.toThrow(/second name \(ENOENT\).*--allow-unreachable-files/);
    await lake.run("INSERT INTO t VALUES (5)");
    expect([await lake.ids("t"), namesIn(join(site.folder, "elsewhere"))]).toEqual([range(0, 6), []]);
  });

  test("where it can reach only some, the refused commit leaves none behind", async () => {
    const lake = await elsewhere();
    await lake.run("CREATE TABLE u (id INT)");
    mkdirSync(join(site.folder, "elsewhere/main/u"), { recursive: true });
    mkdirSync(join(site.folder, "data/main"), { recursive: true });
    symlinkSync(join(site.folder, "elsewhere/main/u"), join(site.folder, "data/main/u"));
    await expect(
      lake.run("BEGIN; INSERT INTO u FROM range(20); INSERT INTO t FROM range(20, 40); COMMIT"),
    ).rejects.toThrow(/second name/);
    expect([await lake.ids("u"), namesIn(join(site.folder, "elsewhere"))]).toEqual([[], []]);
  });

  test("--allow-unreachable-files commits them under DuckDB's names", async () => {
    const lake = await elsewhere("--allow-unreachable-files");
    await lake.run("INSERT INTO t FROM range(5, 40)");
    expect(await lake.ids("t")).toEqual(range(0, 40));
  });
});
