// A DuckDB commit between an excision and its empty snapshot can write the old bounds back. So the tables that were
// changed meanwhile are looked at again, until a look after that snapshot finds nothing to narrow.
import type { Catalog, CatalogView, Writer } from "../catalog.ts";
import { changedTableId, splitChanges } from "../model/changes.ts";
import type { CatalogState } from "../state.ts";
import { requireSnapshots, select } from "../view.ts";
import type { Plan } from "./plan.ts";
import { announceExcisions, withUnannounced } from "./renew-statistics.ts";
import type { ExcisionRequest, ExcisionResult, Target } from "./types.ts";

/** A DuckDB that commits without a pause undoes more than half of the rounds. */
const MOST_ROUNDS = 20;

/** Narrowed bounds that have not had their second look. */
interface Unchecked {
  /** The last excision that narrowed some. */
  readonly excision: string | null;
  /** The newest snapshot when the first one began. */
  readonly since: number;
  /** Null for every table. */
  readonly table_ids: readonly number[] | null;
}

function unchecked({ settings }: CatalogState): Unchecked | undefined {
  return settings.unchecked_bounds as Unchecked | undefined;
}

/** Stored in the change that ends an excision, so that a later run adds its snapshot and takes its second look if it stops there. */
export function withFollowUpDue(before: CatalogState, { newest, scope }: Plan, result: ExcisionResult): CatalogState {
  const state = withUnannounced(before, result);
  if (result.bounds_recomputed === 0) return state;
  const { since = newest, table_ids: earlier = [] } = unchecked(state) ?? {};
  const table_ids = earlier && scope.tableIds ? [...new Set([...earlier, ...scope.tableIds])] : null;
  const unchecked_bounds: Unchecked = { excision: result.id, since, table_ids };
  return { ...state, settings: { ...state.settings, unchecked_bounds } };
}

function afterCheck(state: CatalogState): CatalogState {
  const { unchecked_bounds: _, ...settings } = state.settings;
  return { ...state, settings };
}

async function changedTables(view: CatalogView, { since, table_ids }: Unchecked): Promise<number[]> {
  const commits = await select(view, "ducklake_snapshot_changes", { snapshot_id: { from: since + 1 } });
  const someHaveExpired = commits.length < requireSnapshots(view).newest - since;
  const ids = someHaveExpired
    ? (await select(view, "ducklake_table_stats")).map((row) => Number(row.table_id))
    : commits.flatMap((row) => splitChanges(String(row.changes_made ?? ""))).flatMap((it) => changedTableId(it) ?? []);
  return [...new Set(ids)].filter((id) => table_ids?.includes(id) ?? true);
}

/** Takes no row, and only narrows the tables' bounds. */
export function boundsOf(tableIds: readonly number[]): Target {
  return { kind: "keys", keys: [], also: { keys: [], table_ids: tableIds } };
}

/** True if any were too wide. Only then is there an excision, and an audit entry. */
export async function narrowBounds(
  catalog: Catalog,
  tableIds: readonly number[],
  by: Pick<ExcisionRequest, "operator" | "reason">,
  writer: Writer,
): Promise<boolean> {
  if (tableIds.length === 0) return false;
  const request = { ...by, target: boundsOf(tableIds) };
  const isWide = (await catalog.excise({ ...request, dryRun: true }, writer)).bounds_recomputed > 0;
  if (isWide) await catalog.excise({ ...request, dryRun: false }, writer);
  return isWide;
}

/** Adds any snapshot that is owed, too. False if bounds were too wide in every round; the second look then stays due. */
export async function recheckBounds(catalog: Catalog, operator: string, caller: Writer): Promise<boolean> {
  // With a job's id, each of these excisions would be handed the result of the job's first.
  const writer = { ...caller, wait: true, jobId: undefined };
  for (let round = 0; round < MOST_ROUNDS; round++) {
    const due = await catalog.read(async ({ state }) => unchecked(state));
    await announceExcisions(catalog, writer);
    if (!due) return true;
    const changed = await catalog.read((view) => changedTables(view, due));
    const reason = `Bounds that DuckDB wrote back after ${due.excision}`;
    if (await narrowBounds(catalog, changed, { operator, reason }, writer)) continue;
    // An excision that has ended meanwhile takes a look of its own.
    return catalog.update("statistics", writer, async ({ state }) => ({
      result: true,
      ...(unchecked(state)?.excision === due.excision && { state: afterCheck(state) }),
    }));
  }
  await announceExcisions(catalog, writer);
  return false;
}
