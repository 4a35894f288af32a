import { inSteps, unhurried, type Work } from "@ashcan/core";
import type pg from "pg";
import type { Attribution } from "./audit.ts";
import { type BatchDetail, type BatchFilter, getBatch } from "./batches.ts";
import { query, selectOne, transactionOnce } from "./database.ts";
import { trashedMatching } from "./restore.ts";

export interface Purged {
  dry_run: boolean;
  /** At most 1,000. */
  batch_ids: number[];
  batch_count: number;
  row_count: number;
  /** Batches that match the filter and stay, being under a hold. */
  held_count: number;
}

export interface Expired {
  batch_count: number;
  row_count: number;
  /** Batches that could not be expired, at most 100. The next run tries them again. */
  failures: { batch_id: number; sqlstate: string }[];
}

interface ExpiryCheckpoint extends Expired {
  last_id: number | null;
}

/** Destroys a batch, or every trashed batch that matches a filter and is not held. */
export function purge(
  pool: pg.Pool,
  which: number | BatchFilter,
  { dry_run = false, reason, actor, job }: Attribution & { dry_run?: boolean; job?: string } = {},
): Promise<Purged> {
  return transactionOnce(pool, dry_run ? undefined : job, async (client) => {
    const one = typeof which === "number";
    const ids = one ? [which] : await trashedMatching(client, which, false);
    const held = one ? [] : await trashedMatching(client, which, true);
    const { row_count } = await selectOne<{ row_count: number }>(
      client,
      "SELECT ashcan.purge_all($1, $2, $3, $4) AS row_count",
      [ids, reason, actor, dry_run],
    );
    return { dry_run, batch_ids: ids.slice(0, 1000), batch_count: ids.length, row_count, held_count: held.length };
  });
}

/** Puts a batch under a legal hold, which stops purge and expiry. */
export function hold(pool: pg.Pool, id: number, by: Attribution = {}): Promise<BatchDetail> {
  return transactionOnce(pool, undefined, async (client) => {
    await query(client, "SELECT ashcan.hold($1, $2, $3)", [id, by.reason, by.actor]);
    return getBatch(client, id);
  });
}

export function release(pool: pg.Pool, id: number, by: Attribution = {}): Promise<BatchDetail> {
  return transactionOnce(pool, undefined, async (client) => {
    await query(client, "SELECT ashcan.release($1, $2, $3)", [id, by.reason, by.actor]);
    return getBatch(client, id);
  });
}

/** Purges batches whose retention has ended, a short transaction at a time. Past the deadline it throws `OutOfTime`. */
export async function expire(
  pool: pg.Pool,
  { actor, work = unhurried, checkpoint }: { actor?: string; work?: Work; checkpoint?: unknown } = {},
): Promise<Expired> {
  const from = (checkpoint ?? { last_id: 0, batch_count: 0, row_count: 0, failures: [] }) as ExpiryCheckpoint;
  const { last_id: _, ...expired } = await inSteps(work, from, async (total) => {
    const step = await transactionOnce(pool, undefined, (client) =>
      selectOne<ExpiryCheckpoint>(client, "SELECT * FROM ashcan_private.expire_step($1, $2)", [total.last_id, actor]),
    );
    const state = {
      last_id: step.last_id,
      batch_count: total.batch_count + step.batch_count,
      row_count: total.row_count + step.row_count,
      failures: [...total.failures, ...step.failures].slice(0, 100),
    };
    const finished = step.last_id === null;
    if (!finished) work.progress({ step: "Expiring batches", done: state.batch_count });
    return { state, finished };
  });
  return expired;
}
