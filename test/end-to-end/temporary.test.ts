// Copies of users' rows in the temporary directory, after the process that made them was killed.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import { expect, it, vi } from "vitest";
import { atEnd, freshFolder } from "../support/index.ts";
import { CLI, cli } from "../support/service.ts";

it.each([
  ["erase", "ann@example.com"],
  ["excise", "--before-snapshot=0"],
])("%s deletes what a killed import has left, and spares that of a running one", async (...command) => {
  const [folder, TMPDIR] = [freshFolder(), freshFolder()];
  const ashcan = cli({ TMPDIR, ASHCAN_CATALOG: "./catalog" }, folder);
  const change = { type: "create_schema", schema: "sales" };
  writeFileSync(join(folder, "commit.json"), JSON.stringify({ data_path: `${folder}/`, changes: [change] }));
  await ashcan("init");
  await ashcan("commit", "--input", "commit.json");

  const importing = spawn(process.execPath, [CLI, "import", "--catalog", "./other", "--input", "-"], {
    cwd: folder,
    env: { ...process.env, TMPDIR },
  });
  atEnd(() => importing.kill("SIGKILL"));
  importing.stdin.write(gzipSync("SQLite format 3\0ann@example.com"));
  await vi.waitFor(() => expect(readdirSync(TMPDIR)).toHaveLength(1), 60_000);
  const destroy = () => ashcan(...command, "--confirm", "--operator", "dana");
  expect([(await destroy()).status, readdirSync(TMPDIR).length]).toEqual([0, 1]);

  importing.kill("SIGKILL");
  await once(importing, "close");
  expect([(await destroy()).status, readdirSync(TMPDIR)]).toEqual([0, []]);
});
