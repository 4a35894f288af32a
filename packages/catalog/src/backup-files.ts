// DuckLake's own cleanup knows nothing of Ashcan's backups. But a file that a backup's rows name is queued only after
// that backup was made, so a wait that is longer than a backup's life spares it.
import type { Catalog, CatalogView, Writer } from "./catalog.ts";
import { BACKUP_DAYS } from "./excision/types.ts";
import { draftEntry } from "./horizon.ts";
import { wasServed } from "./servers.ts";
import { setting } from "./view.ts";

/** DuckLake's option, which is two days where it is not set. */
const WAIT = "delete_older_than";

async function needsWait(view: CatalogView): Promise<boolean> {
  return (view.live || wasServed(view)) && (await view.backups()).length > 0 && !(await setting(view, WAIT));
}

/**
 * True if it set the wait. One that the lake's owner has chosen stays. Ours outlasts the backups, since an attached
 * DuckDB would not see it come back for the next one.
 */
export async function spareBackupFiles(catalog: Catalog, writer: Writer): Promise<boolean> {
  if (!(await catalog.read(needsWait))) return false;
  // As one word, which no search for a number finds.
  const value = `${BACKUP_DAYS + 1}days`;
  return catalog.update("upkeep", { ...writer, wait: true }, async (view) => {
    if (!(await needsWait(view))) return { result: false };
    return {
      result: true,
      repairs: [{ table: "ducklake_metadata", add: { key: WAIT, value, scope: null, scope_id: null } }],
      audit: [await draftEntry(view, "configure", writer, { [WAIT]: value })],
    };
  });
}
