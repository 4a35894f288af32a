import { count } from "@ashcan/core";
import { getBatch, type RestoreProblem, type RestoreReport, type RowKey, restore } from "@ashcan/trash";
import { withoutExcerpts } from "@ashcan/trash/internal";
import { z } from "zod";
import { forbidden, invalidInput } from "../../errors.ts";
import { type Context, defineOperation } from "../../operation.ts";
import { batchId, filterFields, isLarge, reason, selection, tableName, toFilter } from "./schemas.ts";

const scalar = z.union([z.string(), z.number()]);
const note = z.object({
  code: z.string(),
  table: z.string().nullable(),
  column: z.string().nullable(),
  message: z.string(),
});

const problem = note.extend({
  batch_id: z.number().nullable(),
  row: z.number().nullable(),
  parent_batch_id: z.number().nullable(),
  excerpt: z.string().nullable(),
});

/** More would not fit an HTTP response or a job's record. */
const MOST_REMOTE_CONFLICTS = 500;

const options = {
  dry_run: z.boolean().default(false).describe("Show what would happen, and change nothing"),
  with_children: z
    .boolean()
    .default(false)
    .describe("Also the rows that refer to these and went in the same transaction"),
  skip_conflicts: z
    .boolean()
    .default(false)
    .describe(
      "Restore what fits; rows that conflict stay, with their children, and links that cannot go back are given up",
    ),
  reparent: z.boolean().default(false).describe("Give rows to whichever row has their parent's key now"),
  cast: z.boolean().default(false).describe("Cast the values of columns whose type has changed"),
  into: tableName.optional().describe("Copy the rows to this new or replacement table; the batch stays in the trash"),
  drop_columns: z.boolean().default(false).describe("Go on without the values of columns that have been dropped"),
  rename: z
    .array(z.string().regex(/^[^=]+=.+$/s, "must be OLD=NEW"))
    .max(1600)
    .optional()
    .describe("OLD=NEW: a column's present name, where its rename could not be followed"),
  triggers: z
    .enum(["fire", "accept", "skip"])
    .default("fire")
    .describe("Insert triggers: fire them and keep rows exact, accept their changes, or skip them"),
  reason,
};

const input = z.strictObject({
  id: batchId.optional(),
  ...options,
  key: z
    .array(z.union([scalar, z.record(z.string(), z.union([scalar, z.boolean(), z.null()]))]))
    .min(1)
    .max(10_000)
    .optional()
    .describe('Only the row with this primary key, or those with these values: {"order_id": 7}'),
  using: z
    .array(z.string().regex(/^[^=]+=.+$/s, "must be COLUMN=EXPRESSION"))
    .max(1600)
    .optional()
    .describe("COLUMN=EXPRESSION: convert a column as its ALTER did. Only in the CLI"),
  transaction: z.boolean().default(false).describe("With all other batches of its transaction"),
  ...filterFields,
  table: tableName.optional().describe("With a batch, only its rows of this table; without, batches with such rows"),
});

const output = z.object({
  dry_run: z.boolean(),
  restorable: z.boolean(),
  copied: z.boolean(),
  batch_ids: z.array(z.number()).describe("Newest first, and at most 1,000"),
  batch_count: z.number(),
  row_count: z.number(),
  tables: z.array(z.object({ table: z.string(), row_count: z.number() })),
  links_restored: z.number(),
  links_skipped: z.number().describe("Links that had changed since the delete"),
  triggers: z.array(z.object({ table: z.string(), name: z.string() })),
  notes: z.array(note),
  problems: z.array(problem),
  children_left: z.number().nullable().describe("Children that stay in the trash for want of with_children"),
  skipped_count: z.number().describe("Rows that skip_conflicts left in the trash, children included"),
  conflict_count: z.number(),
  conflicts: z
    .array(problem)
    .describe("What skip_conflicts left, without children: the first 100, or 500 in a dry run"),
  next_step: z.string().nullable(),
});

function printProblem(label: string, { message, excerpt }: RestoreProblem): string {
  return `${label}: ${message}${excerpt ? `\n  ${excerpt}` : ""}`;
}

function print(report: RestoreReport): string {
  const { dry_run, copied, batch_count, links_restored, links_skipped } = report;
  const what = `${count(report.row_count, "row")} from ${batch_count === 1 ? `batch ${report.batch_ids[0]}` : count(batch_count, "batch", "batches")}`;
  const unlisted = report.conflict_count - report.conflicts.length - report.problems.length;
  const verb = copied ? ["Copied", "copy"] : ["Restored", "restore"];
  return [
    dry_run ? `${report.restorable ? "Would" : "Cannot"} ${verb[1]} ${what}:` : `${verb[0]} ${what}:`,
    ...report.tables.map(({ table, row_count }) => `  ${count(row_count, "row")} to ${table}`),
    ...(links_restored ? [`  ${count(links_restored, "link")} that ON DELETE SET NULL cut`] : []),
    ...(links_skipped ? [`Left as they are: ${count(links_skipped, "link")} changed since the delete.`] : []),
    ...(report.skipped_count
      ? [`Left in the trash: ${count(report.skipped_count, "row")}, for ${count(report.conflict_count, "conflict")}.`]
      : []),
    ...report.triggers.map(({ table, name }) => `${table}: The trigger ${name} ${dry_run ? "will fire" : "fired"}.`),
    ...report.notes.map(({ table, message }) => (table ? `${table}: ${message}` : message)),
    ...report.problems.map((each) => printProblem("Problem", each)),
    ...report.conflicts.map((each) => printProblem("Skipped", each)),
    ...(unlisted > 0 ? [`And ${count(unlisted, "more conflict")}, which --dry-run lists.`] : []),
    ...(report.next_step ? [report.next_step] : []),
    ...(dry_run ? ["Nothing was changed."] : copied ? ["The rows are still in the trash too."] : []),
  ].join("\n");
}

/** A flag's value is always text, so an object comes as its JSON. Its numbers stay text, to be exact. */
async function readKeys(keys: readonly RowKey[] | undefined): Promise<RowKey[] | undefined> {
  if (keys === undefined) return undefined;
  const { parse } = await import("lossless-json");
  return keys.map((key) => {
    if (typeof key !== "string" || !/^\{\s*"/.test(key)) return key;
    try {
      return parse(key, null, String) as RowKey;
    } catch {
      throw invalidInput("A key that starts like a JSON object is not valid JSON.");
    }
  });
}

function readPairs(pairs: readonly string[] | undefined): Record<string, string> | undefined {
  return pairs && Object.fromEntries(pairs.map((pair) => pair.split(/=(.*)/s)));
}

function chosen(context: Context, { id, transaction, ...rest }: z.output<typeof input>) {
  if (rest.using && context.caller.channel !== "cli") {
    throw forbidden("An expression is SQL, so only the CLI and SQL itself take one.");
  }
  if (id === undefined && transaction) throw invalidInput("--transaction needs a batch.");
  return selection(id, toFilter(context, id === undefined ? rest : { ...rest, table: undefined }));
}

const shared = {
  role: "write",
  output,
  forRecord: withoutExcerpts,
} as const;

async function run(context: Context, given: z.output<typeof input>): Promise<RestoreReport> {
  const { id, dry_run, into, drop_columns, triggers, reason, transaction } = given;
  const { with_children, skip_conflicts, reparent, cast } = given;
  return restore(context.database(), chosen(context, given), {
    ...{ dry_run, into, drop_columns, triggers, reason, transaction, with_children, skip_conflicts, reparent, cast },
    most_conflicts: context.caller.channel === "cli" ? undefined : MOST_REMOTE_CONFLICTS,
    table: id === undefined ? undefined : given.table,
    keys: await readKeys(given.key),
    renames: readPairs(given.rename),
    using: readPairs(given.using),
    actor: context.caller.name,
    job: context.jobId,
  });
}

export const trashRestore = defineOperation({
  ...shared,
  name: "trash.restore",
  summary: "Put back a batch, or all batches that match a filter, all or nothing",
  input,
  http: { method: "POST", path: "/batches/{id}/restore" },
  atomic: true,
  cli: { command: "restore", args: ["id"], print, failed: (report) => !report.restorable },
  async isLong(context, given) {
    const which = chosen(context, given);
    if (typeof which !== "number" || !(given.transaction || given.with_children)) return isLarge(context, which);
    return isLarge(context, { transaction_id: (await getBatch(context.database(), which)).transaction_id });
  },
  run,
});

export const trashRestoreMatching = defineOperation({
  ...shared,
  name: "trash.restore_matching",
  summary: "Put back all batches that match a filter, all or nothing",
  input: z.strictObject({ ...options, ...filterFields }),
  http: { method: "POST", path: "/batches/restore" },
  atomic: true,
  isLong: (context, given) => isLarge(context, toFilter(context, given)),
  run: (context, given) => run(context, { ...given, transaction: false }),
});
