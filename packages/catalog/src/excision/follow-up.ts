// What DuckDB must be told once an excision is done.
import { hasCode } from "@ashcan/core";
import { spareBackupFiles } from "../backup-files.ts";
import type { Catalog, Writer } from "../catalog.ts";
import { recheckBounds } from "./recheck-bounds.ts";
import { announceExcisions } from "./renew-statistics.ts";
import { BACKUP_DAYS, type Copy, type ExcisionRequest, type ExcisionResult } from "./types.ts";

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

const STILL_WIDE: Copy = {
  kind: "bound",
  detail:
    "DuckDB committed each time that the table-wide bounds were narrowed, so they may still come from removed rows. " +
    "The next excision or daily run narrows them again.",
};

/** It never fails, since the excision stands and its caller needs the receipt. */
export async function followUp(catalog: Catalog, result: ExcisionResult, writer: Writer): Promise<ExcisionResult> {
  const { receipt, backup, audit } = result;
  if (!receipt || !audit) return result;
  const remaining_copies = [...receipt.remaining_copies];
  try {
    await announceExcisions(catalog, writer);
    if (backup && (await spareBackupFiles(catalog, writer))) remaining_copies.push(WAIT_SET);
    if (!(await recheckBounds(catalog, String(audit.operator), writer))) remaining_copies.unshift(STILL_WIDE);
  } catch {
    // First, since a printed receipt shows only the first few.
    remaining_copies.unshift(NOT_TOLD);
  }
  return { ...result, receipt: { ...receipt, remaining_copies } };
}

export async function exciseAndFollowUp(
  catalog: Catalog,
  request: ExcisionRequest,
  writer: Writer,
): Promise<ExcisionResult> {
  try {
    return await followUp(catalog, await catalog.excise(request, writer), writer);
  } catch (error) {
    // One that is refused may have finished an interrupted one first. Should this fail too, the snapshot stays owed.
    if (!request.dryRun && !hasCode(error, "lease_conflict")) await announceExcisions(catalog, writer).catch(() => {});
    throw error;
  }
}
