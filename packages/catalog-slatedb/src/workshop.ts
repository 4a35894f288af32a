// A generation for S3 is written on this machine and then uploaded. SlateDB would take thirteen requests, one after
// another, to write even the smallest there.
import { readdir, readFile, rm, stat } from "node:fs/promises";
import { join } from "node:path";
import { fileURLToPath, pathToFileURL } from "node:url";
import { catalogError } from "@ashcan/catalog";
import { temporaryFolder } from "@ashcan/core/temporary";
import type { Workshop } from "./objects.ts";

export interface Made {
  /** Relative to the generation. */
  readonly name: string;
  readonly size: number;
  read(): Promise<Buffer>;
}

function unusable(error: Error): never {
  const message = `The temporary directory could not be used: ${error.message}. Nothing was changed.`;
  throw catalogError("catalog_unavailable", message, { cause: error });
}

export async function temporaryWorkshop(): Promise<Workshop> {
  const folder = await temporaryFolder("generation").catch(unusable);
  return {
    place: { url: pathToFileURL(folder).href, variables: {} },
    path: "generation",
    clear: () => rm(folder, { recursive: true, force: true }).catch(() => {}),
  };
}

/** SlateDB's files. */
export async function madeIn({ place, path }: Workshop, bytes: number): Promise<Made[]> {
  const root = join(fileURLToPath(place.url), path);
  const describe = async (name: string): Promise<Made> => ({
    name,
    size: (await stat(join(root, name))).size,
    read: () => readFile(join(root, name)),
  });
  const filesIn = async (folder: string): Promise<Made[]> =>
    Promise.all((await readdir(join(root, folder))).map((name) => describe(`${folder}/${name}`)));
  const [manifests, tables] = await Promise.all([filesIn("manifest"), filesIn("compacted")]).catch(unusable);
  // Other programs clear temporary directories too.
  if (manifests.length === 0 || tables.reduce((sum, { size }) => sum + size, 0) < bytes)
    unusable(new Error("a file was deleted from it"));
  return [...manifests, ...tables];
}
