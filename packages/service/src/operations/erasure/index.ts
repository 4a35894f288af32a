// One request across every store. Both are POST, so that the value is never in a URL.

import { previewField } from "@ashcan/catalog";
import { AshcanError, hasCode, OutOfTime } from "@ashcan/core";
import { clearAbandonedFolders } from "@ashcan/core/temporary";
import {
  type ErasurePlace,
  type ErasureReceipt,
  erase,
  erasureReceiptSchema,
  type Findings,
  find,
  findingsSchema,
  type NamedCatalog,
  type Query,
  type Stores,
} from "@ashcan/erasure";
import { z } from "zod";
import { invalidInput, notConfigured } from "../../errors.ts";
import { type Context, defineOperation } from "../../operation.ts";
import { keepErasure } from "../../receipts/keep.ts";
import { withCatalog } from "../catalog/index.ts";
import { searchShareOperation, withLongSearch } from "./long-search.ts";
import { printErasure, printFindings } from "./print.ts";
import { type QueryInput, queryInput } from "./query.ts";

const END_OF_TIME = new Date(8.64e15);

const IN_EXPORTS =
  "Exports that wait to be downloaded from a deployment or the local stack were not deleted, because ASHCAN_STAGING " +
  "is not set here. Erase through that deployment to delete them now; otherwise its daily run does.";

/** Lambda does not tell a function whether its caller waits, and writes to the queue by itself. */
const IN_FAILURE_QUEUE =
  "If an asynchronous Lambda event with this value has ever failed, a deployment's failure queue keeps that event for " +
  "14 days. Delete the message there.";

const eraseInput = queryInput.extend({
  dry_run: z.boolean().default(false).describe("Show what would go and what would remain, and change nothing"),
  confirm: z.boolean().default(false).describe("Go ahead. This cannot be undone"),
  preview: previewField,
  operator: z.string().trim().min(1).max(200).optional().describe("Who is responsible, for the audit trail"),
  reason: z.string().max(2000).optional().describe("Why, for the audit trail. The value is masked in it"),
});

function withCatalogs<Result>(
  context: Context,
  [name, ...rest]: readonly string[],
  body: (catalogs: NamedCatalog[]) => Promise<Result>,
): Promise<Result> {
  if (name === undefined) return body([]);
  const workingDirectory = context.caller.channel === "cli" ? process.cwd() : undefined;
  return withCatalog(context, name, (catalog) =>
    withCatalogs(context, rest, (others) => body([{ name, catalog, workingDirectory }, ...others])),
  );
}

async function withStores<Result>(
  context: Context,
  input: QueryInput,
  body: (stores: Stores, query: Query) => Promise<Result>,
): Promise<Result> {
  const all = context.catalogs.map(({ name }) => name);
  if (!context.hasDatabase && all.length === 0)
    throw notConfigured("database or catalog", "ASHCAN_DATABASE_URL or ASHCAN_CATALOG");
  const pool = context.hasDatabase ? context.database() : undefined;
  const { catalog: only } = input;
  const skipped = only === undefined ? [] : all.filter((name) => name !== only);
  try {
    return await withLongSearch(context, input, (query) =>
      withCatalogs(context, only === undefined ? all : [only], (catalogs) => body({ pool, catalogs, skipped }, query)),
    );
  } catch (error) {
    // In a deployment only the worker has the engine that reads a lake's files, so the request becomes a job.
    if (hasCode(error, "engine_missing") && context.caller.channel === "http" && !context.jobId)
      throw new OutOfTime({});
    throw error;
  }
}

function withoutKeys(places: readonly ErasurePlace[]): ErasurePlace[] {
  return places.map((place) => ({ ...place, examples: [] }));
}

function withoutData<Result extends Pick<Findings, "similar" | "files">>(result: Result): Result {
  return { ...result, similar: withoutKeys(result.similar), files: result.files.map((it) => ({ ...it, path: null })) };
}

function checkRequest({ dry_run, confirm, operator }: z.output<typeof eraseInput>): void {
  if (dry_run) return;
  if (!confirm) {
    throw new AshcanError(
      "invalid",
      "confirmation_required",
      "An erasure cannot be undone. Nothing was changed. See what it would remove with --dry-run, then use --confirm --operator WHO.",
    );
  }
  if (!operator) throw invalidInput("The audit trail needs to know who is responsible: add --operator WHO.");
}

/** Keeps the receipt, and adds what only the service knows. */
async function conclude(
  context: Context,
  id: string,
  done: ErasureReceipt,
): Promise<ErasureReceipt & { text: string }> {
  const { auditId, uncopied } = await keepErasure(context, id, done);
  const copies = [
    ...done.copies,
    context.service.settings.staging === undefined && IN_EXPORTS,
    IN_FAILURE_QUEUE,
    uncopied &&
      `This erasure's record could not be copied to the catalog's trail (${uncopied}). Until the daily run has done so, a restore of the database would undo it unnoticed.`,
  ].filter((line) => typeof line === "string");
  const receipt = { ...done, audit_ids: [auditId], copies };
  return { ...receipt, text: printErasure(receipt) };
}

// A search that outlasts its request stops and becomes a job, so neither it nor a dry run need be one from the start.
const findValue = defineOperation({
  name: "erasure.find",
  summary: "Say where a value still stands, and whether it can be erased",
  role: "read",
  input: queryInput,
  output: findingsSchema,
  http: { method: "POST", path: "/find" },
  forRecord: (output) => withoutData({ ...output, places: withoutKeys(output.places) }),
  cli: { command: "find", args: ["value"], print: printFindings },
  run: (context, input) => withStores(context, input, find),
});

const eraseValue = defineOperation({
  name: "erasure.erase",
  summary: "Remove a value for good from the trash, raw events, catalogs, backups and Parquet files, with a receipt",
  role: (input) => (input.dry_run ? "read" : "destroy"),
  input: eraseInput,
  output: erasureReceiptSchema.extend({ text: z.string().describe("The same receipt, for a person") }),
  http: { method: "POST", path: "/erase" },
  isLong(_context, input) {
    checkRequest(input);
    return !input.dry_run;
  },
  forRecord(output) {
    const kept = withoutData({
      ...output,
      erased: withoutKeys(output.erased),
      remaining: withoutKeys(output.remaining),
    });
    return { ...kept, text: printErasure(kept) };
  },
  cli: {
    command: "erase",
    args: ["value"],
    print: ({ text }) => text,
    incomplete: ({ dry_run, complete }) => !dry_run && !complete,
  },
  async run(context, input) {
    checkRequest(input);
    const { service, caller, jobId } = context;
    const { dry_run: dryRun, operator = caller.name, reason, preview } = input;
    // Nothing says which export holds the value, and any can be made again. The bucket's clock may be ahead of ours.
    const deleteExports = service.settings.staging ? () => service.staging().sweep("out-", END_OF_TIME) : undefined;
    const request = {
      dryRun,
      operator,
      reason,
      preview,
      caller: caller.name,
      jobId,
      deleteExports,
    };
    if (!dryRun) await clearAbandonedFolders();
    const receipt = await withStores(context, input, (stores, query) => erase(stores, { ...query, ...request }));
    return receipt.id === null ? { ...receipt, text: printErasure(receipt) } : conclude(context, receipt.id, receipt);
  },
});

export const erasureOperations = [findValue, eraseValue, searchShareOperation];
