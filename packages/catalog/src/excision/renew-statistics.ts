// An attached DuckDB keeps each table's statistics in memory under the newest snapshot's `next_file_id`, and its next
// insert writes them back. An empty snapshot with a higher one makes it read them again. So does the conflict with that
// snapshot, for a transaction that is open already. Tables' definitions are kept likewise, under its `schema_version`.
import { backoff, hasCode, retry } from "@ashcan/core";
import type { Catalog, CatalogView, RowEdit, Update, Writer } from "../catalog.ts";
import type { Fields } from "../model/spec.ts";
import { formatTime, type Int, parseTime } from "../model/values.ts";
import { mayBeCached } from "../servers.ts";
import type { CatalogState } from "../state.ts";
import { requireSnapshots, selectFirst } from "../view.ts";
import type { ExcisionResult } from "./types.ts";

const MOST_ATTEMPTS = 20;

export interface Renewal {
  /** DuckDB is to read the tables' definitions again too, since it would go on querying an inlined table that is gone. */
  readonly definitions?: boolean;
  /** A commit may have written old statistics back. This gives what undoes that, in the same change. */
  mend?(view: CatalogView): Promise<RowEdit[]>;
}

/** An erasure has begun to change statistics, and has not renewed them yet. */
export function isRenewalDue({ settings }: CatalogState): boolean {
  return settings.renewal_due === true;
}

/** What finished excisions have changed, and no snapshot has made DuckDB read again yet. */
export interface Unannounced {
  readonly bounds: boolean;
  readonly definitions: boolean;
}

export function unannounced({ settings }: CatalogState): Unannounced | undefined {
  return settings.unannounced as Unannounced | undefined;
}

export function withUnannounced(state: CatalogState, result: ExcisionResult): CatalogState {
  const earlier = unannounced(state);
  const bounds = result.bounds_recomputed > 0 || Boolean(earlier?.bounds);
  const definitions = result.attach_again || Boolean(earlier?.definitions);
  return bounds || definitions
    ? { ...state, settings: { ...state.settings, unannounced: { bounds, definitions } } }
    : state;
}

function afterRenewal(state: CatalogState): CatalogState {
  const { renewal_due: _, unannounced: __, ...settings } = state.settings;
  return { ...state, settings };
}

async function newestSnapshot(view: CatalogView): Promise<Fields> {
  return (await selectFirst(view, "ducklake_snapshot", { snapshot_id: requireSnapshots(view).newest })) as Fields;
}

function snapshotAfter(newest: Fields, definitions: boolean): RowEdit[] {
  const snapshot_id = Number(newest.snapshot_id) + 1;
  // DuckDB's clock may be ahead, and time travel needs the snapshots in order.
  const time = Math.max(Date.now(), parseTime(String(newest.snapshot_time)) + 1 || 0);
  const next = {
    snapshot_id,
    snapshot_time: formatTime(new Date(time)),
    next_file_id: after(newest.next_file_id as Int),
    ...(definitions && { schema_version: after(newest.schema_version as Int) }),
  };
  return [
    { table: "ducklake_snapshot", add: { ...newest, ...next } },
    // DuckLake cannot parse an empty text among the changes that it checks for conflicts.
    { table: "ducklake_snapshot_changes", add: { snapshot_id, changes_made: null } },
  ];
}

function after(id: Int): Int {
  return id < Number.MAX_SAFE_INTEGER ? Number(id) + 1 : BigInt(id) + 1n;
}

/** Call it after statistics were changed; a later look at the bounds is final. False where no DuckDB can have any. */
export async function renewStatistics(
  catalog: Catalog,
  writer: Writer,
  { definitions = false, mend = async () => [] }: Renewal = {},
): Promise<boolean> {
  const seen = await catalog.read(async (view) =>
    mayBeCached(view) ? { newest: await newestSnapshot(view), trail: view.trailHead.hash } : undefined,
  );
  if (!seen) return false;
  const plan = async (view: CatalogView): Promise<Update<true>> => {
    const [newest, mended] = [await newestSnapshot(view), await mend(view)];
    const owed = unannounced(view.state);
    const withDefinitions = definitions || Boolean(owed?.definitions);
    // With a new entry, another excision may have ended after that commit.
    const isCommitLast = newest.next_file_id !== seen.newest.next_file_id && view.trailHead.hash === seen.trail;
    const isRenewedByDuckDb = !withDefinitions && mended.length === 0 && isCommitLast;
    return {
      result: true,
      ...(!isRenewedByDuckDb && { repairs: [...mended, ...snapshotAfter(newest, withDefinitions)] }),
      ...((owed || isRenewalDue(view.state)) && { state: afterRenewal(view.state) }),
    };
  };
  return retry(() => catalog.update("statistics", { ...writer, wait: true }, plan), {
    when: (error, attempt) => hasCode(error, "catalog_rewritten") && attempt < MOST_ATTEMPTS,
    pauseMs: backoff(5, 200),
  });
}

/** Adds the snapshot that an excision still owes. True if one did. */
export async function announceExcisions(catalog: Catalog, writer: Writer): Promise<boolean> {
  return (
    (await catalog.read(async ({ state }) => unannounced(state) !== undefined)) && renewStatistics(catalog, writer)
  );
}
