// The two versions behind one interface, so that the same steps run on either.
import { execFile } from "node:child_process";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { promisify } from "node:util";
import { expect } from "vitest";
import { freshFolder, ROOT } from "../support/index.ts";
import type { released } from "../support/released.ts";
import type { PostgresServer } from "../support/servers.ts";
import { cli, startStack, type Variables } from "../support/service.ts";

export type Version = Awaited<ReturnType<typeof released>>;

export const today: Version = {
  folder: ROOT,
  cli,
  startStack,
  library: () => import(pathToFileURL(join(ROOT, "dist", "index.js")).href),
};

/** Runs a command that must succeed, and gives its JSON. */
export function commands(version: Version, variables: Variables, cwd?: string) {
  const ashcan = version.cli(variables, cwd);
  return async (...args: (string | number)[]) => {
    const result = await ashcan(...args, "--json");
    // The changelog says that an incomplete erasure now exits 3, and so does an import whose files are missing.
    const incomplete =
      (args[0] === "erase" && result.json?.complete === false) ||
      (args[0] === "import" && result.json?.files?.missing > 0);
    const status = version === today && incomplete && !result.json.dry_run ? 3 : 0;
    expect(result.status, `ashcan ${args.join(" ")}\n${result.stdout}${result.stderr}`).toBe(status);
    return result.json;
  };
}

/** A stack on the given stores, and that version's own client of it. */
export async function serve(version: Version, variables: Variables, folder?: string) {
  const stack = await version.startStack(variables, folder);
  const { connect, diskFile } = await version.library();
  const client = connect(stack);
  const call = async (name: string, input: object = {}, file?: string): Promise<any> =>
    client.call(name, input, { file: file && (await diskFile(file)) });
  return { ...stack, call };
}

export function fileOf(name: string, content: string): string {
  const path = join(freshFolder(), name);
  writeFileSync(path, content);
  return path;
}

export async function postgresProgram(server: PostgresServer, name: string, ...args: string[]): Promise<string> {
  return (await promisify(execFile)(join(server.bin, name), args, { maxBuffer: 1e8 })).stdout;
}

/** Roles, databases and the keys of source tables are named at random. */
export function withoutRandomNames(text: string): string {
  return text.replace(/(?<=[a-z]_)[0-9a-f]{8,10}\b/g, "");
}

/** Every definition, comment and grant, in an order that does not depend on when each was made. */
export async function schemaOf(database: { server: PostgresServer; url: string }, ...options: string[]) {
  const dump = await postgresProgram(database.server, "pg_dump", "--schema-only", ...options, database.url);
  const isGrant = /^(GRANT|REVOKE) .*;$/gm;
  const text = withoutRandomNames(dump).replace(/^\\(un)?restrict .*$/gm, "");
  const definitions = text.replace(isGrant, "").split("\n--\n");
  return [...definitions.map((it) => it.trim()).sort(), ...(text.match(isGrant) ?? []).sort()].join("\n");
}
