import type pg from "pg";
import type { Attribution } from "./audit.ts";
import { type BatchFilter, findBatches, getBatch, spelling } from "./batches.ts";
import { type Database, selectOne, transactionOnce } from "./database.ts";
import { invalidInput, refusedRestore } from "./errors.ts";
import type { RestoreNote, RestoreProblem } from "./restore-notes.ts";

/** A value of a one-column primary key, or values by column name. */
export type RowKey = string | number | Record<string, string | number | boolean | null>;

export interface RestoreOptions extends Attribution {
  /** A repeat with the same job id does nothing, and gives the first result. */
  job?: string;
  /** Does the restore and rolls it back. Problems are then reported, not thrown. */
  dry_run?: boolean;
  /** With every other trashed batch of the same transaction. */
  transaction?: boolean;
  /** Only these rows of `table`, which by default is the batch's first. Among several batches, from the newest. */
  keys?: readonly RowKey[];
  /** Only this table's rows. */
  table?: string;
  /** Also the rows that refer to the chosen ones and were deleted in the same transaction, at any depth. */
  with_children?: boolean;
  /** Leave the rows that cannot go back in the trash with their children, give up such links, and restore the rest. */
  skip_conflicts?: boolean;
  /** How many conflicts a dry run lists; by default, all. */
  most_conflicts?: number;
  /** Give rows to whichever row has their parent's key now, even if their own parent is in the trash. */
  reparent?: boolean;
  /** Cast the values of columns whose type has changed by more than a widening. */
  cast?: boolean;
  /** SQL expressions over the deleted row, by COLUMN or TABLE.COLUMN. They run as given, so never take them from users. */
  using?: Record<string, string>;
  /** Copy the rows to this table, which is created if need be. The batch stays in the trash. */
  into?: string;
  /** Go on without the values of columns that have been dropped. */
  drop_columns?: boolean;
  /** Present column names by their old ones, where a rename could not be followed. */
  renames?: Record<string, string>;
  /** `accept` lets triggers change restored values; `skip` does not fire them, and needs the table's owner. */
  triggers?: "fire" | "accept" | "skip";
}

export interface RestoreReport {
  dry_run: boolean;
  restorable: boolean;
  copied: boolean;
  /** Newest first, and at most 1,000. */
  batch_ids: number[];
  batch_count: number;
  row_count: number;
  tables: { table: string; row_count: number }[];
  links_restored: number;
  /** Links that had changed since the delete. */
  links_skipped: number;
  /** Children that stay in the trash for want of `with_children`. Null if they could not be counted. */
  children_left: number | null;
  /** The rows that `skip_conflicts` left in the trash, children included. */
  skipped_count: number;
  conflict_count: number;
  /** What `skip_conflicts` left, without the children. Outside a dry run, the first 100. */
  conflicts: RestoreProblem[];
  /** What to try when rows conflict. */
  next_step: string | null;
  triggers: { table: string; name: string }[];
  notes: RestoreNote[];
  problems: RestoreProblem[];
}

/** An empty filter would mean the whole trash, which no one asks for by leaving something out. */
export async function trashedMatching(database: Database, filter: BatchFilter, held?: boolean): Promise<number[]> {
  if (Object.values(filter).every((value) => value === undefined)) {
    throw invalidInput("Name a batch, or give a filter such as --since or --table. Nothing was changed.");
  }
  return findBatches(database, { ...filter, state: "trashed", held });
}

/** The report as it may be stored. */
export function withoutExcerpts(report: RestoreReport): RestoreReport {
  // A report that an earlier release stored for a job has no conflicts.
  const blank = (problems: RestoreProblem[] = []): RestoreProblem[] =>
    problems.map((problem) => ({ ...problem, excerpt: null }));
  return { ...report, problems: blank(report.problems), conflicts: blank(report.conflicts) };
}

async function batchesOf(database: Database, which: number | BatchFilter, options: RestoreOptions): Promise<number[]> {
  if (typeof which !== "number") {
    // Keys say which rows are meant, so they may be looked for in the whole trash.
    return options.keys ? findBatches(database, { ...which, state: "trashed" }) : trashedMatching(database, which);
  }
  if (!options.transaction) return [which];
  const ids = await trashedMatching(database, { transaction_id: (await getBatch(database, which)).transaction_id });
  // A batch that was asked for by its id should be explained, not merely unmatched.
  return ids.length > 0 ? ids : [which];
}

/** Puts back a batch, or all trashed batches that match a filter, all or nothing. */
export function restore(
  pool: pg.Pool,
  which: number | BatchFilter,
  options: RestoreOptions = {},
): Promise<RestoreReport> {
  const job = options.dry_run ? undefined : options.job;
  return transactionOnce(pool, job, async (client) => {
    const ids = await batchesOf(client, which, options);
    const table = options.table ?? (options.keys && typeof which !== "number" ? which.table : undefined);
    const names = { table: await spelling(client, table), into: await spelling(client, options.into) };
    const { report } = await selectOne<{ report: RestoreReport }>(
      client,
      "SELECT ashcan_private.try_restore($1, $2) AS report",
      [ids, { ...options, ...names }],
    );
    const [problem] = report.problems;
    if (problem && !report.dry_run) throw refusedRestore(problem, report.next_step);
    return job === undefined ? report : withoutExcerpts(report);
  });
}
