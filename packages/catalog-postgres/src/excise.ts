// What a live lake does for an excision: its own refusals, its backups, and the start of the work in place.
import {
  type Backup,
  type CatalogDump,
  type CatalogView,
  type Check,
  catalogError,
  type ExcisionResult,
  type Plan,
  type Receipt,
  type Writer,
} from "@ashcan/catalog";
import type { Confirmed, ExcisionStore, HeldStore, Rewrite } from "@ashcan/catalog-excision";
import type { Progress } from "@ashcan/core";
import { backupSource, type Content, storeContent } from "./backups.ts";
import type { LakeDatabase, LakeSession } from "./database.ts";
import { notPermitted } from "./errors.ts";
import forbiddenSql from "./forbidden.sql?raw";
import { DryLedger } from "./ledger.ts";
import { withLock } from "./lock.ts";
import { awaitTransactions, checkTransactions } from "./open-transactions.ts";
import { passFor, runPass } from "./pass.ts";
import { receiptOf } from "./receipt.ts";
import { begin, finishInterrupted } from "./resumable.ts";
import { Steps } from "./steps.ts";
import { inView, readLake } from "./view.ts";

export function postgresExcisions(database: LakeDatabase, writer: Writer): ExcisionStore {
  return {
    rehearse: (planOn) => database.withSession((session) => rehearse(session, planOn, writer)),
    hold: (body) => withLock(database, "excise", writer, (session) => body(new HeldLake(session, writer))),
  };
}

async function rehearse(
  session: LakeSession,
  planOn: (view: CatalogView) => Promise<Plan>,
  writer: Writer,
): ReturnType<ExcisionStore["rehearse"]> {
  await requirePlainTables(session);
  const pass = await inView(session, async (view) => passFor(view, await planOn(view)));
  const { plan } = pass;
  const own = plan.target.kind === "before" ? [await checkTransactions(session, plan.target.snapshot)] : [];
  const ledger = new DryLedger();
  // A dry run keeps nothing from which to go on, so it never stops for time.
  const work = { deadline: Number.POSITIVE_INFINITY, progress: (update: Progress) => writer.work?.progress(update) };
  const found = await runPass({ ...pass, steps: new Steps(session, true, { ledger, work, mayStop: false }) });
  return { plan: { ...plan, checks: [...plan.checks, ...own] }, removal: { ...found, totals: ledger.totals } };
}

/** Work goes by a table's own pages, and a partitioned table has none. */
async function requirePlainTables(session: LakeSession): Promise<void> {
  const [split] = await session.row(
    `SELECT c.relname FROM pg_catalog.pg_class AS c JOIN pg_catalog.pg_namespace AS n ON n.oid = c.relnamespace
     WHERE n.nspname = $1 AND c.relname LIKE 'ducklake\\_%' AND c.relkind IN ('r', 'p') AND c.relhassubclass`,
    [session.schema],
  );
  if (!split) return;
  throw catalogError(
    "not_supported",
    `${split} is partitioned, which DuckLake never does itself. Nothing was changed.`,
  );
}

export class HeldLake implements HeldStore {
  private readonly session: LakeSession;
  private readonly writer: Writer;
  private id = "";
  private readonly ownChecks: Check[] = [];
  /** New content, by the backup's name. */
  private readonly backups = new Map<string, Content>();

  constructor(session: LakeSession, writer: Writer) {
    this.session = session;
    this.writer = writer;
  }

  finishInterrupted(): ReturnType<HeldStore["finishInterrupted"]> {
    return finishInterrupted(this.session, this.writer);
  }

  /** On a second connection, so that the one with the lock can write backups meanwhile. */
  read<Result>(body: (view: CatalogView) => Promise<Result>): Promise<Result> {
    return readLake(this.session.database, body);
  }

  async prepare({ target, structure }: Plan, id: string): Promise<void> {
    const { session } = this;
    this.id = id;
    await requirePlainTables(session);
    const [forbidden] = await session.row(forbiddenSql, [session.schema, [...structure.droppedInlined]]);
    if (forbidden) throw notPermitted(forbidden);
    if (target.kind === "before") this.ownChecks.push(await awaitTransactions(session, target.snapshot));
    const records = await inView(session, async (view) => view.records);
    await session.transaction("step", () => records.install());
  }

  async writeBackup(dump: CatalogDump): Promise<string> {
    const name = `${this.id}.ndjson.gz`;
    this.pause("Writing a backup");
    this.backups.set(name, await storeContent(this.session, dump));
    return name;
  }

  async rewriteBackup({ name }: Backup, rewrite: Rewrite): Promise<boolean> {
    await rewrite(backupSource(this.session.database, name), async (dump) => {
      this.backups.set(name, await storeContent(this.session, dump));
    });
    return this.backups.has(name);
  }

  /** Nothing of a backup carries over to another invocation, so this never stops for time. */
  pause(step: string): void {
    this.writer.work?.progress({ step });
  }

  remove({ plan, ...confirmed }: Confirmed): Promise<ExcisionResult> {
    const checked = { ...confirmed, plan: { ...plan, checks: [...plan.checks, ...this.ownChecks] } };
    return begin(this.session, checked, this.backups, this.writer);
  }

  receipt(): Promise<Receipt> {
    return receiptOf(this.session);
  }
}
