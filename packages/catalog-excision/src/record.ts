// What is said of an excision: its audit entry, and its result.
import {
  type Amounts,
  type AuditDraft,
  type AuditEntry,
  activePins,
  type Backup,
  type CatalogView,
  type Copy,
  countsByTable,
  type ExcisionRequest,
  type ExcisionResult,
  mayBeCached,
  type Plan,
  type Removal,
  RULES_VERSION,
  sealEntry,
  stateAfterExcision,
  type Target,
  type Totals,
  type Update,
  type Writer,
  withFollowUpDue,
} from "@ashcan/catalog";
import type { Confirmed } from "./store.ts";

const LISTED_COPIES = 200;

function describeTarget(target: Target): string {
  if (target.kind === "before") return `history before snapshot ${target.snapshot}`;
  if (target.kind === "table") return `all versions of table ${target.table_id}`;
  return target.keys.length === 1 ? `version ${target.keys[0]}` : `${target.keys.length} versions`;
}

/** The counts of an audit entry or a result. */
export function counted(
  rows: Totals["rows"],
  specVersion: string,
): Pick<ExcisionResult, "rows_deleted" | "rows_by_table"> {
  const rows_by_table = countsByTable(new Map(Object.entries(rows)), specVersion);
  return { rows_deleted: Object.values(rows_by_table).reduce((sum, each) => sum + each, 0), rows_by_table };
}

export function entryType({ partOf }: ExcisionRequest): string {
  return partOf ? "erase" : "excision";
}

/** What a preview holds an excision to. Bounds are left out, since narrowing one loses nothing. */
export function amountsOf(target: Target, { totals }: Removal): Amounts {
  const all = { ...totals.rows, blanked: totals.blanked, files: totals.files };
  return Object.entries(all).map(([what, count]) => [`${describeTarget(target)} ${what}`, count]);
}

export function draftOf(
  view: CatalogView,
  request: ExcisionRequest,
  { id, started, caller }: { id: string; started: Date; caller: string },
): AuditDraft {
  const { target, operator, reason, partOf } = request;
  return {
    id,
    type: entryType(request),
    ...(partOf ? { part_of: partOf } : { receipt: id }),
    timestamp: started.toISOString(),
    operator,
    reason: reason ?? null,
    caller,
    ...(target.kind === "before" && { before_snapshot: target.snapshot, drop_changes: target.dropChanges ?? false }),
    ...(target.kind === "table" && { target: { table_id: target.table_id, all_versions: true } }),
    ...(target.kind === "keys" && { target: { keys: target.keys.slice(0, 100), key_count: target.keys.length } }),
    rules: RULES_VERSION,
    ...counted({}, view.specVersion),
    duration_ms: 0,
    safety_checks: {
      retain_from_at_time: view.state.retain_from,
      pinned_snapshots_checked: activePins(view.state, started).map((pin) => pin.snapshot),
    },
  };
}

function listKept({ kept }: Plan, { totals, boundsLeft }: Removal): Copy[] {
  const all = [...kept, ...boundsLeft];
  const listed = all.slice(0, LISTED_COPIES);
  if (all.length > listed.length)
    listed.push({ kind: "kept_row", detail: `${all.length - listed.length} more rows or bounds were kept.` });
  if (totals.unresolved > 0) {
    const detail = `${totals.unresolved} removed files could not be queued for deletion: the catalog no longer had their table's path. Look for them under the data path.`;
    listed.push({ kind: "queued_paths", detail });
  }
  return listed;
}

/** Without `done`, that of a dry run. */
export function resultOf(
  plan: Plan,
  removal: Removal,
  done?: { audit: AuditEntry; backup: Backup | undefined },
): ExcisionResult {
  const { totals } = removal;
  return {
    dry_run: !done,
    id: done?.audit.id ?? null,
    target: describeTarget(plan.target),
    checks: [...plan.checks],
    ...counted(totals.rows, plan.specVersion),
    rows_blanked: totals.blanked,
    bounds_recomputed: totals.bounds,
    estimated_bytes_freed: totals.bytes,
    unreferenced_file_count: totals.files,
    unreferenced_files: [...removal.unreferenced],
    kept: listKept(plan, removal),
    attach_again: plan.attachAgain,
    backup: done?.backup ?? null,
    receipt: null,
    audit: done?.audit ?? null,
  };
}

/** For a store that removes all at once: the result, and what it must store in the same change. */
export function outcomeOf(
  before: CatalogView,
  { plan, entry }: Confirmed,
  removal: Removal,
  backup: Backup | undefined,
  { jobId }: Writer,
): { result: ExcisionResult; edits: Omit<Update<unknown>, "result"> } {
  const duration_ms = Date.now() - Date.parse(entry.timestamp);
  const whole = { ...entry, ...counted(removal.totals.rows, plan.specVersion), duration_ms };
  const result = resultOf(plan, removal, { audit: sealEntry(before.trailHead, whole), backup });
  const after = stateAfterExcision(before.state, plan, entry.id);
  const state = mayBeCached(before) ? withFollowUpDue(after, plan, result) : after;
  return { result, edits: { state, audit: [whole], remember: jobMemory(jobId, result) } };
}

/** Under which a catalog remembers what a job did, so that it is done once. */
export function jobKey(jobId: string, purpose: string): string {
  return `job ${jobId} ${purpose}`;
}

/** It is kept for ever, so it has no paths. */
export function jobMemory(jobId: string | null | undefined, result: ExcisionResult): Record<string, unknown> {
  return jobId ? { [jobKey(jobId, "excise")]: { ...result, unreferenced_files: [] } } : {};
}
