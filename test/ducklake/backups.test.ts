// A backup is only as good as the Parquet files that it names. All of Ashcan's part goes through the CLI.
import { existsSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { listAudit } from "@ashcan/catalog";
import { DeleteObjectCommand, PutObjectCommand } from "@aws-sdk/client-s3";
import { describe, expect, it } from "vitest";
import { freshBucket, freshDuckDb, freshFolder, has, s3Client, servers } from "../support/index.ts";
import { cli } from "../support/service.ts";
import { Lake } from "./lake.ts";
import { STORES, writer } from "./stores.ts";
import { NOTES, realLake, twentyFrom } from "./support.ts";

const ready = has.ducklake && has.postgres;
const duckdb = ready && freshDuckDb();
const BY = ["--confirm", "--operator", "dana"];
const METADATA = "__ducklake_metadata_lake";

describe.skipIf(!ready).each(["postgres", "served", "duckdb"])("the files of a backup, on %s", (store) => {
  /** Snapshot 2 has a file that only the backup still names. */
  async function backedUp(...first: string[]) {
    const lake = await realLake(duckdb, store, ...first, NOTES, twentyFrom(0), "DELETE FROM t", twentyFrom(20));
    await lake.detach();
    const location = store === "served" ? join(lake.folder, "catalog") : lake.store.address.replace(/^postgres:/, "");
    const ashcan = cli({ ASHCAN_CATALOG: location }, lake.folder);
    const json = async (...args: string[]) => {
      const run = await ashcan(...args, "--json");
      expect(run).toMatchObject({ status: 0 });
      return run.json;
    };
    await json("gc", "--retain-from", "4");
    const { backup, receipt } = await json("excise", "--before-snapshot", "4", "--backup", ...BY);
    await lake.metadata(
      `UPDATE ${METADATA}.ducklake_files_scheduled_for_deletion SET schedule_start = now() - INTERVAL 29 DAYS`,
    );
    await lake.detach();
    const input = join(freshFolder(), "backup.ndjson");
    await json("export", "--backup", backup.name, "--output", input);
    const restored = freshFolder();
    const restore = (...flags: string[]) =>
      ashcan("import", "--catalog", join(restored, "catalog"), "--input", input, ...flags);
    return {
      lake,
      ashcan,
      json,
      receipt,
      input,
      restored,
      restore,
      files: () => readdirSync(join(lake.folder, "data/main/t")),
    };
  }

  it("outlast DuckLake's own cleanup, so that the backup restores", async () => {
    const { lake, json, receipt, restore, restored, files } = await backedUp();
    expect(JSON.stringify(receipt.remaining_copies)).toContain("delete_older_than is now 31 days");
    expect(JSON.stringify(await json("audit", "--type", "configure"))).toContain("31days");
    await lake.run("CALL ducklake_cleanup_old_files('lake')", "CHECKPOINT");
    expect(files()).toHaveLength(2);

    expect((await restore("--json")).json.files).toMatchObject({ named: 2, missing: 0, unchecked: 0 });
    await json("export", "--catalog", join(restored, "catalog"), "--output", join(restored, "lake.ducklake"));
    const copy = new Lake(duckdb, await STORES.duckdb({ folder: restored, postgres: undefined }), lake.folder, false);
    expect(await copy.rows("FROM t AT (VERSION => 2)").finally(() => copy.detach())).toHaveLength(20);
  });

  it("are named by an export only once the audit trail has it", async () => {
    const { lake, ashcan, json } = await backedUp();
    const [{ name }] = (await json("inspect")).backups;
    const output = join(freshFolder(), "again.ndjson");
    const refused = async (...flags: string[]) =>
      expect([(await ashcan("export", "--output", output, ...flags)).status > 0, existsSync(output)]).toEqual([
        true,
        false,
      ]);
    await refused("--backup", "ann@example.com");
    await refused("--backup", name, "--snapshot=99");
    if (store === "postgres") {
      await lake.withCatalog((catalog) =>
        catalog.update("test", writer, async () => ({ result: await refused("--backup", name) })),
      );
    }
    await json("export", "--output", output, "--backup", name, "--from-snapshot=2");
    const { entries } = await lake.withCatalog((catalog) =>
      catalog.read((view) => listAudit(view, { type: "backup_export" })),
    );
    const facts = entries.map(({ id, sequence, timestamp, hash, previous_hash, ...rest }) => rest);
    const entry = { type: "backup_export", operator: expect.any(String), backup: name };
    expect([facts, await lake.problems()]).toEqual([[{ ...entry, from_snapshot: 2 }, entry], []]);
  });

  it("go where the owner has chosen a shorter wait, and the import then says so", async () => {
    const { lake, restore, files } = await backedUp("CALL lake.set_option('delete_older_than', '1 day')");
    await lake.run("CALL ducklake_cleanup_old_files('lake')");
    expect(files()).toHaveLength(1);
    const stdout = expect.stringMatching(/INCOMPLETE: 1 of its 2 Parquet files.* Only snapshots before 3 need/);
    expect([await restore("--dry-run"), await restore()]).toMatchObject([
      { status: 0, stdout },
      { status: 3, stdout },
    ]);
  });

  it.runIf(store === "served")("are checked before a replacement, also where they cannot be looked for", async () => {
    const { lake, ashcan, input, restore } = await backedUp();
    const replace = (...flags: string[]) => ashcan("import", "--input", input, "--replace", ...BY, ...flags);
    await lake.run("CALL ducklake_cleanup_old_files('lake', cleanup_all => true)");
    expect((await replace()).stderr).toContain("could not be found");
    rmSync(join(lake.folder, "data"), { recursive: true });
    expect((await replace()).stderr).toContain("the present catalog no longer knows");
    expect(await lake.newest()).toBe(5);
    expect((await restore()).stdout).toContain("2 of its 2 Parquet files could not be looked for");
    expect((await replace("--allow-missing-files")).stdout).toContain("snapshots 0 to 6");
  });

  it.runIf(store === "served")("are still spared after a replacement", async () => {
    const { lake, json, input } = await backedUp();
    await json("import", "--input", input, "--replace", ...BY);
    await lake.detach();
    expect(await lake.values("SELECT value FROM lake.options() WHERE option_name = 'delete_older_than'")).toEqual([
      ["31days"],
    ]);
  });
});

it.skipIf(!has.s3)("an export's file on S3 is missing once a delete marker hides it", async () => {
  const [Bucket, s3, folder] = [await freshBucket({ versioned: true }), s3Client(servers.s3), freshFolder()];
  const ashcan = cli({}, folder);
  const changes = [
    { type: "create_table", table: "t", columns: [{ name: "id", type: "int64" }] },
    { type: "add_data_file", table: "t", path: `s3://${Bucket}/data/a.parquet`, record_count: 1, file_size_bytes: 4 },
  ];
  writeFileSync(join(folder, "commit.json"), JSON.stringify({ data_path: `s3://${Bucket}/data/`, changes }));
  await ashcan("init", "--catalog", "./first");
  await ashcan("commit", "--catalog", "./first", "--input", "commit.json");
  await ashcan("export", "--catalog", "./first", "--output", "lake.ndjson");
  const tried = async () =>
    (await ashcan("import", "--catalog", "./second", "--input", "lake.ndjson", "--dry-run", "--json")).json;

  await s3.send(new PutObjectCommand({ Bucket, Key: "data/a.parquet", Body: "PAR1" }));
  expect(await tried()).toMatchObject({ files: { named: 1, missing: 0, unchecked: 0 } });
  await s3.send(new DeleteObjectCommand({ Bucket, Key: "data/a.parquet" }));
  expect(await tried()).toMatchObject({ files: { missing: 1, whole_from: null } });
});

it("a later export replaces the catalog, though its new files cannot be looked for", async () => {
  const folder = freshFolder();
  const ashcan = cli({ ASHCAN_CATALOG: "./first" }, folder);
  const file = (path: string) => ({ type: "add_data_file", table: "t", path, record_count: 1, file_size_bytes: 4 });
  const commitAndCopy = async (changes: object[], ...flags: string[]) => {
    writeFileSync(join(folder, "commit.json"), JSON.stringify({ data_path: `${folder}/elsewhere/`, changes }));
    expect((await ashcan("commit", "--input", "commit.json")).stderr).toBe("");
    const output = join(freshFolder(), "lake.ndjson");
    await ashcan("export", "--output", output);
    return (await ashcan("import", "--catalog", "./second", "--input", output, "--json", ...flags)).json;
  };
  await ashcan("init");
  await commitAndCopy([
    { type: "create_table", table: "t", columns: [{ name: "id", type: "int64" }] },
    file("a.parquet"),
  ]);
  expect(await commitAndCopy([file("b.parquet")], "--replace", ...BY)).toMatchObject({ files: { unchecked: 2 } });
});
