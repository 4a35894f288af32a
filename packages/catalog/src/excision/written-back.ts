// If an erasure stops before it has renewed DuckDB's statistics, DuckDB can write the old ones back. The next erasure
// or daily run mends them.
import type { Catalog, CatalogView, RowEdit, Writer } from "../catalog.ts";
import { DAY_MS } from "../model/values.ts";
import { mayBeCached } from "../servers.ts";
import type { CatalogState } from "../state.ts";
import { select } from "../view.ts";
import { narrowBounds } from "./recheck-bounds.ts";
import { announceExcisions, isRenewalDue, renewStatistics } from "./renew-statistics.ts";

const WATCHED_DAYS = 30;
export const DAILY_OPERATOR = "automated-daily-run";

/** By table id, the time until which it is watched. */
function watched({ settings }: CatalogState, now: Date): Record<string, string> {
  const all = Object.entries((settings.watched_tables ?? {}) as Record<string, string>);
  return Object.fromEntries(all.filter(([, until]) => Date.parse(until) > now.getTime()));
}

function watchedIds(state: CatalogState, now: Date): number[] {
  return Object.keys(watched(state, now)).map(Number);
}

export async function watchTables(
  catalog: Catalog,
  tableIds: readonly number[],
  writer: Writer,
  now = new Date(),
): Promise<void> {
  if (tableIds.length === 0 || !(await catalog.read(async (view) => mayBeCached(view)))) return;
  const until = new Date(now.getTime() + WATCHED_DAYS * DAY_MS).toISOString();
  await catalog.update("erase", { ...writer, wait: true }, async ({ state }) => {
    const watched_tables = { ...watched(state, now), ...Object.fromEntries(tableIds.map((id) => [id, until])) };
    return {
      result: undefined,
      state: { ...state, settings: { ...state.settings, watched_tables, renewal_due: true } },
    };
  });
}

/** Where a table's statistics deny any NULL, DuckDB counts an erased row's cells without looking. */
async function admitNulls(view: CatalogView, now: Date): Promise<RowEdit[]> {
  const tableIds = watchedIds(view.state, now);
  const table = "ducklake_table_column_stats";
  return (await select(view, table))
    .filter((row) => tableIds.includes(Number(row.table_id)) && row.contains_null === false)
    .map((row) => ({ table, row, set: { contains_null: true } }));
}

/** For an erasure or excision that stopped short of it. True if one had, so that the bounds need another look. */
export async function finishRenewal(catalog: Catalog, writer: Writer, now = new Date()): Promise<boolean> {
  if (!(await catalog.read(async ({ state }) => isRenewalDue(state)))) return announceExcisions(catalog, writer);
  return renewStatistics(catalog, writer, { definitions: true, mend: (view) => admitNulls(view, now) });
}

export async function narrowWatchedBounds(catalog: Catalog, writer: Writer, now: Date): Promise<void> {
  const table_ids = await catalog.read(async ({ state }) => watchedIds(state, now));
  if (table_ids.length === 0) return;
  const by = { operator: DAILY_OPERATOR, reason: "Bounds after an erasure" };
  const isWide = await narrowBounds(catalog, table_ids, by, writer);
  const mend = (view: CatalogView): Promise<RowEdit[]> => admitNulls(view, now);
  if (isWide || (await catalog.read(mend)).length > 0) await renewStatistics(catalog, writer, { mend });
}
