// An attached DuckDB keeps a table's statistics in memory, and its next insert would write them back with the erased value.
import {
  allowNulls,
  type Catalog,
  type CatalogView,
  type FileReplacement,
  type RowEdit,
  renewStatistics,
  type Target,
  type Writer,
} from "@ashcan/catalog";

const IN_MEMORY =
  "A DuckDB process that is attached may have the value in its memory until it ends. Have it attach again if it refuses " +
  "to compact the erased row's NULLs.";

export function tablesOf(target: Target | undefined): readonly number[] {
  return (target?.kind === "keys" && target.also?.table_ids) || [];
}

/** Has DuckDB read the statistics again. Gives what the receipt must say about that. */
export async function renewAfterErasure(
  catalog: Catalog,
  replacements: readonly FileReplacement[],
  blankedInlined: ReadonlyMap<number, ReadonlySet<number>>,
  definitions: boolean,
  writer: Writer,
): Promise<string[]> {
  const blanked = new Map(blankedInlined);
  for (const { tableId, blankedColumns } of replacements)
    blanked.set(tableId, new Set([...(blanked.get(tableId) ?? []), ...blankedColumns]));
  const mend = async (view: CatalogView): Promise<RowEdit[]> => {
    const edits: RowEdit[] = [];
    for (const [tableId, ever] of blanked) edits.push(...(await allowNulls(view, tableId, { ever, now: new Set() })));
    return edits;
  };
  return (await renewStatistics(catalog, writer, { definitions, mend })) ? [IN_MEMORY] : [];
}
