// Fills an empty catalog, or replaces what it holds. The file is read and checked before the lease is taken.

import type { CatalogSource, CatalogView, Writer } from "@ashcan/catalog";
import {
  activePins,
  backupSchema,
  catalogError,
  completeDefinitions,
  countsByTable,
  draftEntry,
  dumpHistory,
  type Fields,
  formatTime,
  type Int,
  importSources,
  isExcision,
  requireSnapshots,
  select,
  selectFirst,
  shapeOf,
  toRow,
  UNNAMED_SOURCE,
  type Value,
} from "@ashcan/catalog";
import { jobKey, pauseWork } from "@ashcan/catalog-excision";
import {
  applyEdits,
  EMPTY_ROOT,
  loadCatalog,
  PagedView,
  repack,
  Scratch,
  type TableEdit,
  withScratch,
} from "@ashcan/catalog-pages";
import { z } from "zod";
import { writeBackup } from "./backups.ts";
import type { Store } from "./objects.ts";
import { readPointer } from "./pointer.ts";
import { describeBackup, read } from "./reading.ts";
import { pacer, publishWhole, takeCopy } from "./rewrite.ts";
import { SlateSession } from "./session.ts";
import { sweep } from "./sweep.ts";

export interface ImportRequest {
  readonly source: CatalogSource;
  /** Where the source is, with no password. It keeps what an erasure takes from the catalog, so the receipt names it. */
  readonly from?: string | undefined;
  readonly replace?: boolean;
  readonly dryRun?: boolean;
  readonly operator?: string | undefined;
  readonly reason?: string | undefined;
  /** Looks for the Parquet files of a replacement or of one of Ashcan's own exports, and may refuse it. */
  checkFiles?(restored: CatalogView, present: CatalogView): Promise<ImportResult["files"]>;
}

export const importResultSchema = z.object({
  dry_run: z.boolean(),
  spec_version: z.string(),
  rows: z.number(),
  rows_by_table: z.record(z.string(), z.number()),
  oldest_snapshot: z.number(),
  newest_snapshot: z.number(),
  files: z
    .object({
      named: z.number(),
      missing: z.number(),
      unchecked: z.number(),
      whole_from: z
        .number()
        .nullable()
        .describe("No snapshot from this one on needs a missing file; null if the newest does"),
    })
    .nullish()
    .describe("The Parquet files of a backup, an export or a replacement; null if none was looked for"),
  replaced: z
    .object({
      newest_snapshot: z.number(),
      added_snapshot: z.number().nullable().describe("An empty snapshot that carries the id counters forward"),
      excisions_undone: z.array(z.string()),
      backup: backupSchema.nullable(),
    })
    .nullable(),
});
export type ImportResult = z.infer<typeof importResultSchema>;

function refuseUnlessFree(view: CatalogView, request: ImportRequest): void {
  if (view.snapshots && !request.replace) {
    throw catalogError(
      "catalog_not_empty",
      `The catalog is not empty: it has snapshots up to ${view.snapshots.newest}. Nothing was imported. To recover from a backup, use --replace.`,
    );
  }
  const [pin] = activePins(view.state, new Date());
  if (pin) {
    throw catalogError(
      "pin_in_range",
      `Snapshot ${pin.snapshot} is pinned by ${pin.owner}, and replacing the catalog would lose it. Nothing was imported. Run \`ashcan unpin ${pin.snapshot}\` first.`,
    );
  }
}

function larger(a: Value | undefined, b: Value | undefined): Int {
  return (BigInt((a ?? 0) as Int) > BigInt((b ?? 0) as Int) ? a : (b ?? 0)) as Int;
}

/** Ids that the replaced catalog gave out may live on in files and in clients, so none is given out again. */
async function carryCountersForward(old: PagedView, loaded: PagedView): Promise<Map<string, TableEdit>> {
  const newestOf = (view: PagedView) =>
    selectFirst(view, "ducklake_snapshot", { snapshot_id: requireSnapshots(view).newest });
  const [before = {}, after = {}] = [await newestOf(old), await newestOf(loaded)];
  const edits = new Map<string, TableEdit>();
  const edit = (table: string, add: Fields[], remove: Fields[] = []): unknown => {
    const rows = (all: Fields[]) => all.map((row) => toRow(shapeOf(table), row));
    return edits.set(table, { add: rows(add), remove: rows(remove) });
  };
  const counters = ["snapshot_id", "schema_version", "next_catalog_id", "next_file_id"];
  if (counters.some((name) => larger(before[name], after[name]) !== (after[name] ?? 0))) {
    const highest = Object.fromEntries(counters.map((name) => [name, larger(before[name], after[name])]));
    const snapshot_id = Number(highest.snapshot_id) + 1;
    // Readers cache the schema by its version, and this one is not the replaced catalog's.
    edit("ducklake_snapshot", [
      {
        ...highest,
        snapshot_id,
        schema_version: Number(highest.schema_version) + 1,
        snapshot_time: formatTime(new Date()),
      },
    ]);
    edit("ducklake_snapshot_changes", [{ snapshot_id, changes_made: "" }]);
  }
  const nextRow = new Map((await select(old, "ducklake_table_stats")).map((row) => [row.table_id, row.next_row_id]));
  const behind = (await select(loaded, "ducklake_table_stats")).filter(
    (row) => larger(row.next_row_id, nextRow.get(row.table_id)) !== (row.next_row_id ?? 0),
  );
  edit(
    "ducklake_table_stats",
    behind.map((row) => ({ ...row, next_row_id: nextRow.get(row.table_id) ?? null })),
    behind,
  );
  return edits;
}

/** Those whose rows the file may bring back. A targeted one counts unless the file bears its mark or never had its table. */
async function excisionsUndone(old: PagedView, loaded: PagedView): Promise<string[]> {
  const undone = new Set<string>();
  for await (const entries of old.trail("oldest_first")) {
    for (const entry of entries) {
      if (entry.type === "import") for (const id of (entry.excisions_undone ?? []) as string[]) undone.delete(id);
      if (!isExcision(entry) || entry.rows_deleted === 0) continue;
      const table_id = (entry.target as { table_id?: number } | undefined)?.table_id;
      const returns =
        typeof entry.before_snapshot === "number"
          ? requireSnapshots(loaded).oldest < entry.before_snapshot
          : !loaded.state.gaps.some((gap) => gap.excision === entry.id) &&
            (table_id === undefined || (await selectFirst(loaded, "ducklake_table", { table_id })) !== undefined);
      if (returns) undone.add(entry.id);
    }
  }
  return [...undone];
}

async function prepare(
  old: PagedView,
  loaded: PagedView,
  scratch: Scratch,
  request: ImportRequest,
): Promise<{ next: PagedView; result: ImportResult }> {
  const isRestore = request.replace || request.source.origin !== undefined;
  const files = isRestore ? await request.checkFiles?.(loaded, old) : undefined;
  const counts = new Map<string, number>();
  for (const name of Object.keys(loaded.root.tables)) counts.set(name, await loaded.count(name));
  const next = old.snapshots
    ? new PagedView(await applyEdits(loaded, scratch, { tables: await carryCountersForward(old, loaded) }), scratch)
    : loaded;
  const { oldest, newest } = requireSnapshots(next);
  const result = {
    dry_run: true,
    spec_version: loaded.specVersion,
    rows: [...counts.values()].reduce((sum, rows) => sum + rows, 0),
    rows_by_table: countsByTable(counts, loaded.specVersion),
    oldest_snapshot: oldest,
    newest_snapshot: newest,
    files: files ?? null,
    replaced: old.snapshots
      ? {
          newest_snapshot: old.snapshots.newest,
          added_snapshot: newest === loaded.snapshots?.newest ? null : newest,
          excisions_undone: await excisionsUndone(old, loaded),
          backup: null,
        }
      : null,
  };
  return { next, result };
}

/** A replacement, as from a backup, does not make the earlier sources go away. */
function sourcesAfter(old: PagedView, { from = UNNAMED_SOURCE }: ImportRequest): string[] {
  return [...new Set([...importSources(old.state), from])];
}

async function publishImport(
  session: SlateSession,
  loaded: PagedView,
  scratch: Scratch,
  request: ImportRequest,
  writer: Writer,
): Promise<ImportResult> {
  const view = await session.view();
  refuseUnlessFree(view, request);
  return withScratch(async (oldPages) => {
    const old = await takeCopy(session, view, oldPages);
    const { next, result: planned } = await prepare(old, loaded, scratch, request);
    const backup = old.snapshots && (await writeBackup(session, await dumpHistory(old)));
    const tables = await repack(
      next,
      Object.keys(next.root.tables),
      session.sink(),
      pacer(session, "Writing the catalog", next),
    );
    const replaced = planned.replaced && {
      ...planned.replaced,
      backup: backup ? describeBackup(session.store.objects, backup) : null,
    };
    const result = { ...planned, dry_run: false, replaced };
    const entry = await draftEntry(old, "import", writer, {
      ...(request.operator && { operator: request.operator, caller: writer.caller }),
      reason: request.reason ?? null,
      rows: result.rows,
      newest_snapshot: result.newest_snapshot,
      ...(result.files?.missing && { files_missing: result.files.missing }),
      ...(replaced && { replaced: true, excisions_undone: replaced.excisions_undone, backup: backup?.name }),
    });
    const state = {
      ...next.state,
      retention_days: old.state.retention_days,
      ...(old.state.servers && { servers: old.state.servers }),
      excised_before: Math.min(old.state.excised_before, result.oldest_snapshot),
      retain_from: Math.min(old.state.excised_before, result.oldest_snapshot),
      settings: { imported: true, import_id: entry.id, imported_from: sourcesAfter(old, request) },
    };
    await publishWhole(session, old, oldPages, {
      lake: { spec_version: next.specVersion, tables },
      edits: { state, audit: [entry], remember: writer.jobId ? { [jobKey(writer.jobId, "import")]: result } : {} },
      pointer: backup && { backups: [...session.pointer.backups, backup], erasing: true },
    });
    return result;
  });
}

async function load(source: CatalogSource, scratch: Scratch, writer: Writer): Promise<PagedView> {
  const loaded = await loadCatalog(source, scratch, (rows) => pauseWork(writer, "Reading the file", rows));
  // Only a catalog that has lost history can have lost a definition.
  if (requireSnapshots(loaded).oldest === 0 && loaded.state.gaps.length === 0) return loaded;
  return new PagedView(await applyEdits(loaded, scratch, { repairs: await completeDefinitions(loaded) }), scratch);
}

export async function importCatalog(store: Store, request: ImportRequest, writer: Writer): Promise<ImportResult> {
  const exists = (await readPointer(store.objects)) !== undefined;
  const inspect = <Result>(body: (view: PagedView) => Promise<Result>): Promise<Result> =>
    exists ? read(store, body) : body(new PagedView(EMPTY_ROOT, new Scratch()));
  const earlierResult = async (view: PagedView) =>
    writer.jobId ? ((await view.recall(jobKey(writer.jobId, "import"))) as ImportResult | undefined) : undefined;
  // A refusal should not wait for a large file to be read.
  if (!request.dryRun) store.leases();
  const earlier = await inspect(async (view) => (await earlierResult(view)) ?? refuseUnlessFree(view, request));

  return withScratch(async (scratch) => {
    const loaded = earlier ? undefined : await load(request.source, scratch, writer);
    if (loaded && request.dryRun) return inspect(async (old) => (await prepare(old, loaded, scratch, request)).result);
    return SlateSession.run(store, { purpose: "import", create: true }, writer, async (session) => {
      const result =
        (await earlierResult(await session.view())) ??
        (await publishImport(session, loaded as PagedView, scratch, request, writer));
      await sweep(session);
      return result;
    });
  });
}
