// In and out: import, export and commit.
import { text } from "node:stream/consumers";
import {
  type CatalogDump,
  type CatalogView,
  catalogError,
  draftEntry,
  dumpHistory,
  dumpSince,
  dumpSnapshot,
  refusePartialTables,
  spareBackupFiles,
} from "@ashcan/catalog";
import { checkFiles, describeNeed } from "@ashcan/catalog-cleanup";
import { openSource, writeDuckdb, writeNdjson } from "@ashcan/catalog-formats";
import { loadCatalog, withScratch } from "@ashcan/catalog-pages";
import { isPostgresUrl, postgresSource } from "@ashcan/catalog-postgres";
import { type Commit, commit, commitResultSchema, commitSchema, importResultSchema } from "@ashcan/catalog-slatedb";
import type { InputFile } from "@ashcan/core";
import { bytes, count } from "@ashcan/core";
import { z } from "zod";
import { tooLarge } from "../../errors.ts";
import { defineOperation } from "../../operation.ts";
import { facts } from "../../print.ts";
import { ownStore } from "../../stores.ts";
import { catalogField, isLarge, readCatalog, snapshotField, timeField, toDate, withCatalog } from "./open.ts";
import { printCounts } from "./print.ts";

export const importCatalog = defineOperation({
  name: "catalog.import",
  summary: "Fill the catalog from NDJSON, a SQLite, DuckDB or pg_dump file, or a postgres:// URL",
  role: (input) => (input.replace && !input.dry_run ? "destroy" : "write"),
  input: z.strictObject({
    catalog: catalogField,
    replace: z.boolean().default(false).describe("Replace what the catalog holds, after backing it up"),
    dry_run: z.boolean().default(false).describe("Read and check the file, and change nothing"),
    confirm: z.boolean().default(false).describe("Go ahead with a replacement"),
    allow_missing_files: z.boolean().default(false).describe("Replace the catalog though Parquet files are gone"),
    operator: z.string().trim().min(1).max(200).optional().describe("Who is responsible, if not the caller"),
    reason: z.string().max(2000).optional().describe("Why, for the audit trail"),
  }),
  output: importResultSchema,
  http: { method: "POST", path: "/catalogs/{catalog}/import" },
  reads: true,
  isLong: (_, input) => !input.replace || input.confirm || input.dry_run,
  cli: {
    command: "import",
    incomplete: ({ dry_run, files }) => !dry_run && Boolean(files?.missing),
    print: ({ dry_run, rows, spec_version, oldest_snapshot, newest_snapshot, rows_by_table, files, replaced }) =>
      [
        `${dry_run ? "Would import" : "Imported"} ${count(rows, "row")} of DuckLake ${spec_version}, snapshots ${oldest_snapshot} to ${newest_snapshot}.`,
        files?.missing &&
          `INCOMPLETE: ${files.missing} of its ${count(files.named, "Parquet file")} could not be found. ${describeNeed(files.whole_from)} Bring the files back, or those queries will fail.`,
        files?.unchecked &&
          `${files.unchecked} of its ${count(files.named, "Parquet file")} could not be looked for from here, and may be gone.`,
        printCounts(rows_by_table),
        replaced &&
          facts({
            Replaces: `a catalog with snapshots up to ${replaced.newest_snapshot}`,
            "Excisions undone": replaced.excisions_undone.join(", ") || "none",
            Backup: replaced.backup?.location,
          }),
      ]
        .filter(Boolean)
        .join("\n\n"),
  },
  async run(
    context,
    { catalog, replace, dry_run: dryRun, confirm, allow_missing_files: allowMissing, operator, reason },
  ) {
    if (replace && !dryRun && !confirm) {
      throw catalogError(
        "confirmation_required",
        "--replace discards what the catalog holds now. Nothing was changed. See what it would do with --dry-run, then add --confirm.",
      );
    }
    return withCatalog(context, catalog, async (opened, writer) => {
      const store = ownStore(opened, "import into");
      const file = context.inputFile();
      // Only the CLI's user may name a live catalog: others choose a file's name, and must not make the service connect.
      const live = context.caller.channel === "cli" && isPostgresUrl(file.name);
      const lake = live ? postgresSource(file.name) : undefined;
      const source = lake ?? (await openSource(file));
      const from = lake?.location ?? file.location;
      const looking = { allowMissing, workingDirectory: context.caller.channel === "cli" ? process.cwd() : undefined };
      const request = { source, from, replace, dryRun, operator, reason };
      const result = await store.import(
        { ...request, checkFiles: (restored, present) => checkFiles(restored, present, looking) },
        writer,
      );
      // The replacement may lack the option. If this fails, the daily run or the next server's start sets it.
      if (result.replaced?.backup) await spareBackupFiles(store, writer).catch(() => {});
      return result;
    });
  },
});

const FORMATS = {
  ndjson: { contentType: "application/x-ndjson", write: writeNdjson },
  duckdb: { contentType: "application/octet-stream", write: writeDuckdb },
};

interface Extent {
  readonly snapshot?: number | undefined;
  readonly time?: string | undefined;
  readonly from_snapshot?: number | undefined;
}

function dumpOf(view: CatalogView, { snapshot, time, from_snapshot }: Extent): Promise<CatalogDump> {
  if ((snapshot ?? time) === undefined)
    return from_snapshot === undefined ? dumpHistory(view) : dumpSince(view, from_snapshot);
  if (from_snapshot !== undefined)
    throw catalogError("invalid_input", "Give --from-snapshot without --snapshot or --time. Nothing was exported.");
  return dumpSnapshot(view, { snapshot, time: toDate(time) });
}

export const exportCatalog = defineOperation({
  name: "catalog.export",
  summary: "Write all history, one snapshot or a backup, as NDJSON or a DuckDB file",
  // A backup holds history that was excised.
  role: (input) => (input.backup === undefined ? "read" : "destroy"),
  input: z.strictObject({
    catalog: catalogField,
    format: z.enum(["ndjson", "duckdb"]).default("ndjson").describe("The file's format"),
    snapshot: snapshotField.optional().describe("Only what this snapshot sees"),
    time: timeField.optional().describe("Only what the snapshot current at this time sees"),
    from_snapshot: snapshotField.optional().describe("Only this snapshot and the later ones"),
    backup: z.string().min(1).optional().describe("Write the backup of this name, which `inspect` lists, as NDJSON"),
  }),
  output: z.object({ format: z.string(), spec_version: z.string(), rows: z.number(), bytes: z.number() }),
  http: { method: "GET", path: "/catalogs/{catalog}/export" },
  writes: true,
  isLong: (context, input) => input.backup !== undefined || isLarge(context, input),
  cli: {
    command: "export",
    print: (output) =>
      `Exported ${count(output.rows, "row")} of DuckLake ${output.spec_version}, ${bytes(output.bytes)}.`,
  },
  async run(context, { catalog, format, backup, ...extent }) {
    async function writeOut(view: CatalogView, dump: CatalogDump) {
      if (format === "duckdb") await refusePartialTables(view, dump);
      const { contentType, write } = FORMATS[format];
      const written = await write(dump, context.outputFile({ name: `${catalog}.${format}`, contentType }));
      return { format, spec_version: view.specVersion, ...written };
    }
    if (backup === undefined)
      return readCatalog(context, catalog, async (view) => writeOut(view, await dumpOf(view, extent)), { whole: true });
    if (format !== "ndjson") {
      const message = "A backup is written as NDJSON, for `ashcan import` to check that its files are still there.";
      throw catalogError("invalid_input", `${message} Nothing was exported.`);
    }
    return withCatalog(context, catalog, (opened, writer) =>
      withScratch(async (scratch) => {
        const view = await loadCatalog(await opened.readBackup(backup), scratch, () => {});
        const dump = await dumpOf(view, extent);
        // Before the first byte, since an export that is cut short has handed out history too.
        await opened.update("export", writer, async (present) => ({
          result: undefined,
          audit: [await draftEntry(present, "backup_export", writer, { backup, ...extent })],
        }));
        return writeOut(view, dump);
      }),
    );
  },
});

const MAX_COMMIT_BYTES = 64 << 20;

/** A commit, or just its list of changes. */
async function readCommit(file: InputFile): Promise<object> {
  if (file.size > MAX_COMMIT_BYTES) throw tooLarge("The commit", "64 MB", "Split it into several.");
  const content = await text(file.open());
  try {
    const parsed = JSON.parse(content);
    return Array.isArray(parsed) ? { changes: parsed } : Object(parsed);
  } catch (error) {
    const message =
      'The commit is not JSON. Nothing was committed. It looks like {"changes": [{"type": "create_schema", "schema": "sales"}]}.';
    throw catalogError("invalid_change", message, { excerpt: (error as Error).message });
  }
}

function checkCommit(given: object): Commit {
  const checked = commitSchema.safeParse(given);
  if (checked.success) return checked.data;
  const issues = checked.error.issues
    .slice(0, 3)
    .map((issue) => `${issue.path.join(".") || "The commit"}: ${issue.message}.`);
  throw catalogError("invalid_change", `${issues.join(" ")} Nothing was committed.`);
}

export const commitChanges = defineOperation({
  name: "catalog.commit",
  summary: "Make one snapshot from a JSON list of changes",
  role: "write",
  input: z.strictObject({
    catalog: catalogField,
    ...commitSchema.shape,
    changes: commitSchema.shape.changes.optional().describe("In place of the file, in a Lambda event"),
    author: commitSchema.shape.author.describe("Kept with the snapshot"),
    message: commitSchema.shape.message.describe("Kept with the snapshot"),
  }),
  output: commitResultSchema,
  http: { method: "POST", path: "/catalogs/{catalog}/commits" },
  reads: true,
  ownIdempotency: true,
  cli: {
    command: "commit",
    print: ({ snapshot, repeated }) =>
      repeated ? `Already committed, as snapshot ${snapshot}.` : `Committed snapshot ${snapshot}.`,
  },
  async run(context, { catalog, ...input }) {
    const file = input.changes ? {} : await readCommit(context.inputFile());
    const request = checkCommit({
      ...file,
      ...(context.idempotencyKey && { idempotency_key: context.idempotencyKey }),
      ...input,
    });
    return withCatalog(context, catalog, (opened, writer) => commit(ownStore(opened, "commit to"), request, writer));
  },
});
