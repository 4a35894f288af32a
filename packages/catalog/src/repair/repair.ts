// Mends what `verify` finds, in one audited change.

import { z } from "zod";
import type { Catalog, CatalogView, RowEdit, Writer } from "../catalog.ts";
import { draftEntry } from "../horizon.ts";
import { mayBeCached } from "../servers.ts";
import { groupBy, select } from "../view.ts";
import type { Fault } from "./fault.ts";
import { findFaults, REPAIR } from "./faults.ts";

const tableFaultSchema = z.object({
  table_id: z.number(),
  table: z.string(),
  code: z.string(),
  detail: z.string(),
  example: z.string().nullable(),
});

export const repairResultSchema = z.object({
  dry_run: z.boolean(),
  id: z.string().nullable().describe("The audit entry's id; null for a dry run, or if there was nothing to repair"),
  repaired: z.array(tableFaultSchema),
  not_repairable: z.array(tableFaultSchema),
  rows_written: z.number(),
  attach_again: z.boolean().describe("A DuckDB process that is attached must detach and attach again"),
});
export type RepairResult = z.infer<typeof repairResultSchema>;

export interface RepairRequest {
  readonly dryRun: boolean;
  readonly operator: string;
  readonly reason?: string | undefined;
}

/** Several tables can need one schema to begin earlier. */
function withoutRepeats(edits: readonly RowEdit[]): RowEdit[] {
  const begin = (edit: RowEdit): number => ("set" in edit ? Number(edit.set.begin_snapshot) : 0);
  return [...groupBy(edits, (edit) => ("row" in edit ? edit.row : edit)).values()].flatMap((alike) =>
    alike.sort((a, b) => begin(a) - begin(b)).slice(0, 1),
  );
}

/** For a catalog on its way in. One that holds only what a snapshot sees lacks definitions that DuckLake looks up. */
export async function completeDefinitions(view: CatalogView): Promise<RowEdit[]> {
  const faults = (await findFaults(view)).filter(({ code }) => code === "incomplete_definition");
  return withoutRepeats(faults.flatMap(({ edits }) => edits));
}

async function planRepair(view: CatalogView): Promise<{ result: RepairResult; repairs: RowEdit[] }> {
  const faults = await findFaults(view);
  const names = new Map((await select(view, "ducklake_table")).map((row) => [row.table_id, String(row.table_name)]));
  const describe = ({ tableId, code, detail, example }: Fault): RepairResult["repaired"][number] => ({
    table_id: tableId,
    table: names.get(tableId) ?? "",
    code,
    detail,
    example: example ?? null,
  });
  const repairs = withoutRepeats(faults.flatMap(({ edits }) => edits));
  const result = {
    dry_run: true,
    id: null,
    repaired: faults.filter(({ edits }) => edits.length > 0).map(describe),
    not_repairable: faults.filter(({ edits }) => edits.length === 0).map(describe),
    rows_written: repairs.length,
    attach_again: mayBeCached(view) && repairs.length > 0,
  };
  return { result, repairs };
}

export async function repair(catalog: Catalog, request: RepairRequest, writer: Writer): Promise<RepairResult> {
  if (request.dryRun) return catalog.read(async (view) => (await planRepair(view)).result, { whole: true });
  return catalog.update<RepairResult>(REPAIR, writer, async (view) => {
    const { result, repairs } = await planRepair(view);
    if (repairs.length === 0) return { result: { ...result, dry_run: false } };
    const idsOnly = (faults: RepairResult["repaired"]): object[] =>
      faults.map(({ table_id, code }) => ({ table_id, code }));
    const entry = await draftEntry(view, REPAIR, writer, {
      operator: request.operator,
      reason: request.reason ?? null,
      caller: writer.caller,
      repaired: idsOnly(result.repaired),
      not_repairable: idsOnly(result.not_repairable),
      rows_written: result.rows_written,
    });
    return { result: { ...result, dry_run: false, id: entry.id }, repairs, audit: [entry] };
  });
}
