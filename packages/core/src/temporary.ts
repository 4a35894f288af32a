// Temporary folders hold copies of users' rows, which a later erasure must not leave behind.
import { mkdtemp, readdir, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { isRunning } from "./processes.ts";

const NAME = /^ashcan-(?:generation|copy)-(\d+)-/;

/** Deletes those of processes that were killed, as far as this user may. */
export async function clearAbandonedFolders(): Promise<void> {
  for (const name of await readdir(tmpdir()).catch(() => [])) {
    const [, pid] = NAME.exec(name) ?? [];
    if (pid && !isRunning(Number(pid))) await rm(join(tmpdir(), name), { recursive: true }).catch(() => {});
  }
}

let cleared: Promise<void> | undefined;

/** A folder that only this user can read. The caller removes it; if it is killed, the next process to need one does. */
export async function temporaryFolder(purpose: "generation" | "copy"): Promise<string> {
  cleared ??= clearAbandonedFolders();
  await cleared;
  return mkdtemp(join(tmpdir(), `ashcan-${purpose}-${process.pid}-`));
}
