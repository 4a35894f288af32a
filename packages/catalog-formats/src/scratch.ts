import { rm } from "node:fs/promises";
import { join } from "node:path";
import { temporaryFolder } from "@ashcan/core/temporary";

/** A path in a folder that only this user can read. It holds a copy of a catalog, so always remove it. */
export async function scratchFile(): Promise<{ path: string; remove(): Promise<void> }> {
  const folder = await temporaryFolder("copy");
  return { path: join(folder, "catalog.db"), remove: () => rm(folder, { recursive: true, force: true }) };
}
