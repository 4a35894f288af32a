// An excision in place: the audit entry first, then short steps, each of which counts itself in that entry.
import {
  type Check,
  type Copy,
  type ExcisionResult,
  nextEntryId,
  planExcision,
  stateAfterExcision,
  type Target,
  type Writer,
  withFollowUpDue,
} from "@ashcan/catalog";
import { type Confirmed, jobMemory, resultOf } from "@ashcan/catalog-excision";
import { AshcanError, retry, unhurried } from "@ashcan/core";
import { type Content, deleteUnnamed, keepBackup, listBackups } from "./backups.ts";
import type { LakeSession } from "./database.ts";
import { interrupted, whileTablesVanish } from "./errors.ts";
import { AuditedLedger, type LedgerState, NOTHING } from "./ledger.ts";
import { passFor, runPass } from "./pass.ts";
import type { Pass } from "./pass-context.ts";
import { Records } from "./records.ts";
import { Steps } from "./steps.ts";
import { inView, type PostgresView } from "./view.ts";

/** Stored while an excision is under way, so that any later run can finish it. */
interface Excision {
  readonly asked: Target;
  /** With keys that each name one version. */
  readonly target: Target;
  readonly table_ids: readonly number[] | null;
  readonly checks: readonly Check[];
  /** A new plan can no longer tell these two. */
  readonly kept?: readonly Copy[];
  readonly attach_again?: boolean;
  readonly job_id: string | null;
  readonly backup: string | null;
  /** Stored by releases whose records had no identity, to tell the lake from another that later took its name. */
  readonly lake_oid?: string;
}

interface Underway {
  readonly excision: Excision;
  readonly progress: LedgerState;
  readonly records: Records;
  readonly pass: Omit<Pass, "steps">;
}

async function lakeOid({ session, tables }: PostgresView): Promise<string | null> {
  return (await session.row("SELECT $1::regclass::oid", [tables.name("ducklake_snapshot")]))[0] ?? null;
}

/** Only under the lock. */
export async function begin(
  session: LakeSession,
  { asked, plan, entry: draft }: Confirmed,
  backups: ReadonlyMap<string, Content>,
  writer: Writer,
): Promise<ExcisionResult> {
  const { pass, records } = await inView(session, async (view) => ({
    pass: await passFor(view, plan),
    records: view.records,
  }));
  const excision: Excision = {
    asked,
    // What DuckDB supersedes from now on was neither checked nor confirmed.
    target: plan.target.kind === "table" ? { ...plan.target, through: plan.newest } : plan.target,
    table_ids: plan.scope.tableIds ? [...plan.scope.tableIds] : null,
    checks: plan.checks,
    kept: plan.kept,
    attach_again: plan.attachAgain,
    job_id: writer.jobId ?? null,
    backup: draft.backup as string | null,
  };
  const progress = await session.transaction("step", async () => {
    for (const [name, content] of backups) await keepBackup(session, name, content);
    const started = { totals: NOTHING, entry: await records.append({ ...draft, finished: false }) };
    await records.set("state", stateAfterExcision(records.state, plan, draft.id));
    await records.set("excision", excision);
    await records.set("progress", started);
    return started;
  });
  return carryOut(session, { excision, progress, records, pass }, writer);
}

/** Only under the lock. The checks are not made again: what was confirmed is half gone, and no snapshot shows it. */
export async function finishInterrupted(
  session: LakeSession,
  writer: Writer,
): Promise<{ asked: Target; result: ExcisionResult } | undefined> {
  const underway = await planAnew(session);
  if (!underway) return undefined;
  const { excision, records } = underway;
  let { progress } = underway;
  if (records.head.hash !== progress.entry.hash) {
    // Later entries have sealed the first, so a new one counts the rest.
    progress = await session.transaction("step", async () => {
      const now = new Date();
      const { type, part_of } = underway.progress.entry;
      const id = await nextEntryId(records.trail("newest_first"), type, now);
      const entry = await records.append({
        ...underway.progress.entry,
        id,
        ...(!part_of && { receipt: id }),
        timestamp: now.toISOString(),
        continues: underway.progress.entry.id,
        rows_deleted: 0,
        rows_by_table: {},
        duration_ms: 0,
      });
      await records.set("progress", { ...underway.progress, entry });
      return { ...underway.progress, entry };
    });
  }
  return { asked: excision.asked, result: await carryOut(session, { ...underway, progress }, writer) };
}

function planAnew(session: LakeSession): Promise<Underway | undefined> {
  return inView(session, async (view) => {
    const { records } = view;
    if (!records.unfinished) return undefined;
    const excision: Excision = JSON.parse(records.unfinished.excision);
    if (excision.lake_oid && excision.lake_oid !== (await lakeOid(view))) return undefined;
    const progress: LedgerState = JSON.parse(records.unfinished.progress);
    const { checks, table_ids } = excision;
    // One that the first release began was confirmed, and half done, with the threshold's own changes.
    const isFirstRules = excision.target.kind === "before" && progress.entry.rules === undefined;
    const target: Target = { ...excision.target, ...(isFirstRules && { dropChanges: true }) };
    const fresh = await planExcision(view, target);
    const { kept = fresh.kept, attach_again: attachAgain = fresh.attachAgain } = excision;
    const scope = { ...fresh.scope, tableIds: table_ids ? new Set(table_ids) : undefined };
    const pass = await passFor(view, { ...fresh, target, scope, checks, kept, attachAgain });
    return { excision, progress, records, pass };
  });
}

async function carryOut(session: LakeSession, first: Underway, writer: Writer): Promise<ExcisionResult> {
  const attempt = async (count: number): Promise<ExcisionResult> =>
    runToEnd(session, (count > 1 && (await planAnew(session))) || first, writer);
  try {
    return await retry(attempt, whileTablesVanish);
  } catch (error) {
    throw error instanceof AshcanError ? interrupted(first.progress.entry.id, error) : error;
  }
}

async function runToEnd(
  session: LakeSession,
  { excision, progress, records, pass }: Underway,
  writer: Writer,
): Promise<ExcisionResult> {
  const ledger = new AuditedLedger(records, pass.plan.specVersion, progress);
  await deleteUnnamed(session);
  const steps = new Steps(session, false, { ledger, work: writer.work ?? unhurried, mayStop: false });
  const found = await runPass({ ...pass, steps });
  return session.transaction("step", async () => {
    (await ledger.note([], true))();
    const { totals, entry } = ledger.progress;
    const backup = (await listBackups(session)).find(({ name }) => name === excision.backup);
    const result = resultOf(pass.plan, { ...found, totals }, { audit: entry, backup });
    // `records` has the state from before the excision began.
    await records.set("state", withFollowUpDue((await Records.read(session)).state, pass.plan, result));
    await records.set("excision", null);
    await records.remember(jobMemory(excision.job_id, result));
    return result;
  });
}
