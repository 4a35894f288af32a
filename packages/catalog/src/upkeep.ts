// What the schedules do to a catalog. Both wait for the lease.
import { spareBackupFiles } from "./backup-files.ts";
import type { Catalog, Tidying, Writer } from "./catalog.ts";
import { exciseAndFollowUp } from "./excision/follow-up.ts";
import { recheckBounds } from "./excision/recheck-bounds.ts";
import type { ExcisionResult } from "./excision/types.ts";
import { DAILY_OPERATOR, finishRenewal, narrowWatchedBounds } from "./excision/written-back.ts";
import { activePins, type GcResult, gc, settledHorizon } from "./horizon.ts";

const SETTLED_DAYS = 7;
export const MONTHLY_OPERATOR = "automated-monthly-gc";

export interface DailyResult extends Tidying {
  /** Null until retention is set. */
  readonly gc: GcResult | null;
}

export async function dailyUpkeep(catalog: Catalog, caller: Writer, now = new Date()): Promise<DailyResult> {
  const writer = { ...caller, wait: true };
  const days = await catalog.read(async (view) => (view.snapshots ? view.state.retention_days : null));
  const moved =
    days === null || catalog.scheduled === false
      ? null
      : await gc(catalog, { to: { days }, onlyForward: true, now }, writer);
  const tidied = await catalog.tidy(writer, now);
  await finishRenewal(catalog, writer, now);
  await spareBackupFiles(catalog, writer);
  await narrowWatchedBounds(catalog, writer, now);
  await recheckBounds(catalog, DAILY_OPERATOR, writer);
  return { gc: moved, ...tidied };
}

/**
 * Excises, with a backup, as far as the horizon has stood for seven days, so that a mistaken gc can be noticed and
 * undone. Null if there was nothing to remove.
 */
export async function monthlyExcision(
  catalog: Catalog,
  caller: Writer,
  now = new Date(),
): Promise<ExcisionResult | null> {
  if (catalog.scheduled === false) return null;
  const writer = { ...caller, wait: true };
  // Under the lease, so as to see the outcome of whatever holds it now.
  const snapshot = await catalog.update("upkeep", writer, async ({ state, snapshots }) => {
    const lowestPin = activePins(state, now)[0]?.snapshot ?? Number.POSITIVE_INFINITY;
    return { result: Math.min(settledHorizon(state, SETTLED_DAYS, now), lowestPin, snapshots?.newest ?? 0) };
  });
  if (snapshot === 0) return null;
  const request = {
    target: { kind: "before", snapshot },
    operator: MONTHLY_OPERATOR,
    reason: "Monthly schedule",
    backup: true,
  } as const;
  const planned = await catalog.excise({ ...request, dryRun: true }, writer);
  if (planned.rows_deleted + planned.rows_blanked + planned.bounds_recomputed === 0) return null;
  return exciseAndFollowUp(catalog, { ...request, dryRun: false }, writer);
}
