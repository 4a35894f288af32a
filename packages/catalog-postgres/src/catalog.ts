// A live DuckLake catalog in Postgres. DuckDB writes it; Ashcan reads it, and removes history from it in place.
import {
  type Catalog,
  type CatalogSource,
  type CatalogView,
  catalogError,
  draftEntry,
  type ExcisionRequest,
  type ExcisionResult,
  QUEUE,
  type Row,
  type Tidying,
  type Update,
  type Writer,
} from "@ashcan/catalog";
import { excise, withReceipt } from "@ashcan/catalog-excision";
import { retry } from "@ashcan/core";
import { backupSource, deleteBackups } from "./backups.ts";
import { LakeDatabase } from "./database.ts";
import { whileTablesVanish } from "./errors.ts";
import { HeldLake, postgresExcisions } from "./excise.ts";
import { withLock } from "./lock.ts";
import { outwaitAll } from "./open-transactions.ts";
import { guardPins, requireNewlyPinned } from "./pin-guard.ts";
import { writeRowEdits } from "./row-edits.ts";
import { deleteStrayParts, deleteStrays, expiredStrays, lakesWithStrayParts } from "./stray-backups.ts";
import { inView, type PostgresView, readLake } from "./view.ts";

export class PostgresCatalog implements Catalog {
  readonly kind = "postgres";
  readonly location: string;
  readonly scheduled: boolean;
  private readonly database: LakeDatabase;

  constructor(url: string) {
    this.database = new LakeDatabase(url);
    this.location = this.database.location;
    const schedules = this.database.parameters.get("schedules") ?? "off";
    if (schedules !== "on" && schedules !== "off") {
      throw catalogError("invalid_location", "In a catalog's URL, schedules is on or off.");
    }
    this.scheduled = schedules === "on";
  }

  /** Makes Ashcan's own schema, as the first write would. The lake itself is DuckDB's to make. */
  async create(writer: Writer): Promise<boolean> {
    if (await readLake(this.database, async (view) => view.records.exists)) return false;
    return this.update("init", writer, async (view) => ({ result: true, state: view.state }));
  }

  read<Result>(body: (view: CatalogView) => Promise<Result>, { whole = false } = {}): Promise<Result> {
    return retry(() => readLake(this.database, body), whole ? {} : whileTablesVanish);
  }

  update<Result>(
    purpose: string,
    writer: Writer,
    plan: (view: CatalogView, checkHeld: () => Promise<void>) => Promise<Update<Result>>,
  ): Promise<Result> {
    return withLock(this.database, purpose, writer, async (session) => {
      // The lock lasts as long as the connection.
      const checkHeld = async (): Promise<void> => void (await session.run("SELECT"));
      const [{ result, state, audit = [], remember, dequeue = [], repairs = [] }, view] = await inView(
        session,
        async (seen) => [await plan(seen, checkHeld), seen] as const,
      );
      if (!state && !remember && audit.length + dequeue.length + repairs.length === 0) return result;
      const { records } = view;
      await session.transaction("step", async () => {
        await records.install();
        if (state) {
          await guardPins(session, state);
          await requireNewlyPinned(session, view.state, state);
          await records.set("state", state);
        }
        for (const draft of audit) await records.append(draft);
        if (remember) await records.remember(remember);
        await writeRowEdits(session, view.tables, repairs, view.snapshots?.newest ?? 0);
        if (dequeue.length > 0) await removeFromQueue(view, dequeue);
      });
      return result;
    });
  }

  excise(request: ExcisionRequest, writer: Writer): Promise<ExcisionResult> {
    return retry(() => excise(postgresExcisions(this.database, writer), request, writer), whileTablesVanish);
  }

  outwait(): Promise<string[]> {
    return this.database.withSession(outwaitAll);
  }

  async tidy(writer: Writer, now: Date): Promise<Tidying> {
    const nothing = { backups_deleted: 0, unfinished_erasure: false, receipt: null };
    const hasWork = async ({ records, session }: PostgresView): Promise<boolean> =>
      records.exists ||
      (await expiredStrays(session, now)).length > 0 ||
      (await lakesWithStrayParts(session)).length > 0;
    if (!(await readLake(this.database, hasWork))) return nothing;
    return withLock(this.database, "tidy", writer, async (session) => {
      const held = new HeldLake(session, writer);
      const finished = await held.finishInterrupted();
      const expired = await inView(session, async (view) => {
        const backups = (await view.backups())
          .filter((it) => Date.parse(it.expires_at) <= now.getTime())
          .map((it) => it.name);
        const strays = await expiredStrays(session, now);
        const facts = { backups, ...(strays.length > 0 && { backups_of_former_lakes: strays.length }) };
        const entry = await draftEntry(view, "backup_expiry", writer, facts, now);
        return { backups, strays, count: backups.length + strays.length, view, entry };
      });
      await session.transaction("step", async () => {
        await expired.view.records.install();
        // Release 0.1.0 made pins with no trigger.
        await guardPins(session, expired.view.state);
        await deleteBackups(session, expired.backups);
        await deleteStrays(session, expired.strays);
        await deleteStrayParts(session);
        if (expired.count > 0) await expired.view.records.append(expired.entry);
      });
      return {
        backups_deleted: expired.count,
        unfinished_erasure: expired.view.records.unfinished !== undefined,
        receipt: finished ? (await withReceipt(held, finished.result)).receipt : null,
      };
    });
  }

  async readBackup(name: string): Promise<CatalogSource> {
    return backupSource(this.database, name);
  }

  close(): Promise<void> {
    return this.database.close();
  }
}

async function removeFromQueue({ session, tables }: PostgresView, rows: readonly Row[]): Promise<void> {
  await session.run(
    `DELETE FROM ${tables.name(QUEUE)} AS t
     USING unnest($1::bigint[], $2::text[], $3::boolean[]) AS done (id, path, relative)
     WHERE t.path = done.path AND (t.data_file_id, t.path_is_relative) IS NOT DISTINCT FROM (done.id, done.relative)`,
    [0, 1, 2].map((at) => rows.map((row) => row[at])),
  );
}
