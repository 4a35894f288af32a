// What DuckDB must be told once an excision is done.
import { spareBackupFiles } from "../backup-files.ts";
import type { Catalog, Writer } from "../catalog.ts";
import { renewStatistics } from "./renew-statistics.ts";
import { BACKUP_DAYS, type Copy, type ExcisionResult } from "./types.ts";

const WAIT_SET: Copy = {
  kind: "queued_paths",
  detail:
    `The lake's option delete_older_than is now ${BACKUP_DAYS + 1} days, so that DuckLake's own cleanup spares the files that ` +
    "a backup needs. A DuckDB process that is attached heeds it once it has attached again.",
};

const NOT_TOLD: Copy = {
  kind: "attached_process",
  detail:
    "The catalog could not be written after the excision, so an attached DuckDB may write old bounds back, or delete " +
    "files that a backup needs. Run `ashcan schedule daily`, have each DuckDB attach again, and excise once more.",
};

/** It never fails, since the excision stands and its caller needs the receipt. */
export async function followUp(catalog: Catalog, result: ExcisionResult, writer: Writer): Promise<ExcisionResult> {
  const { receipt, bounds_recomputed, attach_again, backup } = result;
  if (!receipt) return result;
  const remaining_copies = [...receipt.remaining_copies];
  try {
    if (bounds_recomputed > 0 || attach_again) await renewStatistics(catalog, writer, { definitions: attach_again });
    if (backup && (await spareBackupFiles(catalog, writer))) remaining_copies.push(WAIT_SET);
  } catch {
    // First, since a printed receipt shows only the first few.
    remaining_copies.unshift(NOT_TOLD);
  }
  return { ...result, receipt: { ...receipt, remaining_copies } };
}
