// Step 2, which cannot be undone.

import { catalogError, exciseAndFollowUp, excisionResultSchema, previewField, type Target } from "@ashcan/catalog";
import { FileCatalog } from "@ashcan/catalog-duckdb";
import { compactResultSchema } from "@ashcan/catalog-slatedb";
import { bytes, count } from "@ashcan/core";
import { clearAbandonedFolders } from "@ashcan/core/temporary";
import { z } from "zod";
import { defineOperation } from "../../operation.ts";
import { keepCheck } from "../../receipts/keep.ts";
import { ownStore } from "../../stores.ts";
import { catalogField, isLarge, snapshotField, withCatalog } from "./open.ts";
import { printExcision, printReceipt } from "./print.ts";

const input = z.strictObject({
  catalog: catalogField,
  before_snapshot: snapshotField
    .optional()
    .describe("Remove snapshots below this one, and all that only they could see"),
  drop_changes: z
    .boolean()
    .default(false)
    .describe("With --before-snapshot: also remove what that snapshot deleted, which table_changes shows there"),
  table_id: z.int().nonnegative().optional().describe("With --all-versions: a dropped table, or a live one's history"),
  all_versions: z.boolean().default(false).describe("Goes with --table-id"),
  key: z.string().optional().describe("Remove one superseded version, such as t/5/v/800"),
  dry_run: z.boolean().default(false).describe("Show the checks and what would go, and change nothing"),
  confirm: z.boolean().default(false).describe("Go ahead. This cannot be undone"),
  preview: previewField,
  operator: z.string().trim().min(1).max(200).optional().describe("Who is responsible, for the audit trail"),
  reason: z.string().max(2000).optional().describe("Why, for the audit trail, which is kept for ever"),
  backup: z.boolean().default(false).describe("First write an export beside the catalog, kept for 30 days"),
});

function targetOf({ before_snapshot, drop_changes, table_id, all_versions, key }: z.output<typeof input>): Target {
  const targets: Target[] = [];
  if (before_snapshot !== undefined)
    targets.push({ kind: "before", snapshot: before_snapshot, ...(drop_changes && { dropChanges: true }) });
  else if (drop_changes)
    throw catalogError("invalid_input", "--drop-changes goes with --before-snapshot. Nothing was changed.");
  if (table_id !== undefined) targets.push({ kind: "table", table_id });
  if (key !== undefined) targets.push({ kind: "keys", keys: [key] });
  if (targets[0] && targets.length === 1 && all_versions === (table_id !== undefined)) return targets[0];
  throw catalogError(
    "invalid_input",
    "Give one of --before-snapshot N, --table-id N --all-versions, and --key K. Nothing was changed.",
  );
}

function checkRequest(given: z.output<typeof input>): Target {
  const target = targetOf(given);
  if (!given.dry_run && !given.confirm) {
    throw catalogError(
      "confirmation_required",
      "An excision cannot be undone. Nothing was changed. See what it would remove with --dry-run, then use --confirm --operator WHO.",
    );
  }
  if (!given.dry_run && !given.operator) {
    throw catalogError(
      "invalid_input",
      "The audit trail needs to know who is responsible. Nothing was changed. Add --operator WHO.",
    );
  }
  return target;
}

export const excise = defineOperation({
  name: "catalog.excise",
  summary: "Remove history for good, with an audit entry and a receipt",
  role: (given) => (given.dry_run ? "read" : "destroy"),
  input,
  output: excisionResultSchema,
  http: { method: "POST", path: "/catalogs/{catalog}/excise" },
  isLong(context, given) {
    checkRequest(given);
    return !given.dry_run || isLarge(context, given);
  },
  // Paths can hold names and partition values. The deletion queue has them.
  forRecord: (output) => ({ ...output, unreferenced_files: [] }),
  cli: {
    command: "excise",
    print: printExcision,
    failed: ({ receipt }) => receipt?.remaining_copies.some((copy) => copy.kind === "undeleted_object") ?? false,
  },
  async run(context, given) {
    const { dry_run: dryRun, operator = context.caller.name, reason, backup, preview } = given;
    const request = { target: checkRequest(given), dryRun, operator, reason, backup, preview };
    if (!dryRun) await clearAbandonedFolders();
    return withCatalog(context, given.catalog, async (catalog, writer) => {
      const result = await exciseAndFollowUp(catalog, request, writer);
      await keepCheck(context, catalog, result, writer);
      return result;
    });
  },
});

export const compact = defineOperation({
  name: "catalog.compact",
  summary: "Repack the catalog and reclaim space, removing no row",
  role: "write",
  input: z.strictObject({
    catalog: catalogField,
    full: z.boolean().default(false).describe("Rewrite everything, which is the only kind of compaction there is"),
  }),
  output: compactResultSchema,
  http: { method: "POST", path: "/catalogs/{catalog}/compact" },
  isLong: () => true,
  cli: {
    command: "compact",
    failed: ({ receipt }) => !receipt.bytes_gone,
    print: ({ before, after, receipt }) =>
      [
        `Repacked ${count(before.pages, "page")} (${bytes(before.bytes)}) into ${after.pages} (${bytes(after.bytes)}), and deleted ${count(receipt.objects_deleted, "retired object")}.`,
        ...(receipt.bytes_gone ? [] : [printReceipt(receipt)]),
      ].join("\n\n"),
  },
  run: (context, { catalog }) =>
    withCatalog(context, catalog, (opened, writer) =>
      (opened instanceof FileCatalog ? opened : ownStore(opened, "compact")).compact(writer),
    ),
});
