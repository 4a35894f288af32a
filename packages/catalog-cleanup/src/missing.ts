// Whether the Parquet files that a backup names are still there. DuckLake's own cleanup may have deleted them since.
import {
  type CatalogView,
  catalogError,
  eachRow,
  QUEUE,
  readFolders,
  requireSnapshots,
  resolvePath,
  selectFirst,
} from "@ashcan/catalog";
import { count, hasCode } from "@ashcan/core";
import { openDataLocation } from "./cleanup.ts";
import { type DataLocation, inParallel, isRemote } from "./location.ts";

export interface FileCheck {
  readonly named: number;
  readonly missing: number;
  /** They lie where this process cannot look. */
  readonly unchecked: number;
  readonly whole_from: number | null;
}

export interface FileCheckRequest {
  readonly allowMissing: boolean;
  /** Where a relative data path starts. */
  readonly workingDirectory: string | undefined;
}

/** By path, the first snapshot that no longer reads each file. */
async function namedFiles(view: CatalogView, belowId = Number.POSITIVE_INFINITY): Promise<Map<string, number>> {
  const folders = await readFolders(view);
  const files = new Map<string, number>();
  for (const table of ["ducklake_data_file", "ducklake_delete_file"]) {
    for await (const rows of eachRow(view, table)) {
      for (const row of rows) {
        if (Number(row.delete_file_id ?? row.data_file_id) >= belowId) continue;
        const path = resolvePath(folders.of(row.table_id) ?? folders.dataPath, row);
        files.set(path, Math.max(files.get(path) ?? 0, Number(row.end_snapshot ?? Number.POSITIVE_INFINITY)));
      }
    }
  }
  return files;
}

/** Whether each path exists, for those that `place` can tell. */
async function lookFor(place: DataLocation, paths: readonly string[]): Promise<Map<string, boolean>> {
  const exists = new Map<string, boolean>();
  if (place.isLocal) {
    const local = paths.filter((path) => !isRemote(path));
    await inParallel(local, async (path) => {
      await place.fetch({ path }, "").then(
        (found) => exists.set(path, found !== undefined),
        // As in a folder that this user may not read.
        () => {},
      );
    });
    return exists;
  }
  const listed = new Set<string>();
  for await (const { path, kind } of place.list()) if (kind === "file") listed.add(await place.identify(path));
  for (const path of paths) if (await place.contains(path)) exists.set(path, listed.has(await place.identify(path)));
  return exists;
}

async function lookUnder(
  dataPath: string,
  paths: readonly string[],
  workingDirectory: string | undefined,
): Promise<Map<string, boolean>> {
  const place = await openDataLocation(dataPath, workingDirectory).catch((error: unknown) => {
    if (!hasCode(error, "data_path_unusable")) throw error;
  });
  return place ? lookFor(place, paths).finally(() => place.close()) : new Map();
}

/**
 * A cleanup takes a file's row out of the queue, so one that `present` neither names nor queues is probably gone.
 * Not so a file that is newer than `present`, as in a later export of the same lake.
 */
async function forgottenBy(present: CatalogView, restored: CatalogView, paths: readonly string[]): Promise<string[]> {
  const { dataPath } = await readFolders(present);
  if (paths.length === 0 || (await readFolders(restored)).dataPath !== dataPath) return [];
  const newest = await selectFirst(present, "ducklake_snapshot", { snapshot_id: requireSnapshots(present).newest });
  const older = await namedFiles(restored, Number(newest?.next_file_id));
  const known = new Set((await namedFiles(present)).keys());
  for await (const rows of eachRow(present, QUEUE)) for (const row of rows) known.add(resolvePath(dataPath, row));
  return paths.filter((path) => older.has(path) && !known.has(path));
}

/** The first snapshot from which none needs those files; null if the newest does. */
function wholeFrom(files: ReadonlyMap<string, number>, gone: readonly string[]): number | null {
  const snapshot = gone.reduce((latest, path) => Math.max(latest, files.get(path) ?? 0), 0);
  return Number.isFinite(snapshot) ? snapshot : null;
}

export function describeNeed(from: number | null): string {
  return `${from === null ? "The newest snapshot needs" : `Only snapshots before ${from} need`} what is missing.`;
}

function refusal(files: ReadonlyMap<string, number>, gone: readonly string[], how: string, advice: string): Error {
  return catalogError(
    "files_missing",
    `The replacement names ${count(gone.length, "Parquet file")} that ${how}. ${describeNeed(wholeFrom(files, gone))} ` +
      `Nothing was imported. ${advice}, or add --allow-missing-files to import it as it is.`,
    { excerpt: gone[0] },
  );
}

/** `restored` is about to take the place of `present`. If that is empty, nothing can be lost, so nothing is refused. */
export async function checkFiles(
  restored: CatalogView,
  present: CatalogView,
  { allowMissing, workingDirectory }: FileCheckRequest,
): Promise<FileCheck> {
  const files = await namedFiles(restored);
  const paths = [...files.keys()];
  const { dataPath } = await readFolders(restored);
  const exists = paths.length > 0 ? await lookUnder(dataPath, paths, workingDirectory) : new Map<string, boolean>();
  const missing = paths.filter((path) => exists.get(path) === false);
  const unchecked = paths.filter((path) => !exists.has(path));
  if (present.snapshots && !allowMissing) {
    if (missing.length > 0) throw refusal(files, missing, "could not be found", "Bring the files back");
    const forgotten = await forgottenBy(present, restored, unchecked);
    const how = "the present catalog no longer knows, and that cannot be looked for from here";
    if (forgotten.length > 0) throw refusal(files, forgotten, how, "Run this where the files can be reached");
  }
  const whole_from = wholeFrom(files, missing);
  return { named: paths.length, missing: missing.length, unchecked: unchecked.length, whole_from };
}
