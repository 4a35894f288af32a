// Erases from a lake: files are exchanged for copies without the value, one targeted excision takes it out of the
// catalog and its backups, and the files that nothing names any more are deleted. Each step audits itself.
import {
  boundsOf,
  entriesAfter,
  finishRenewal,
  importSources,
  type Receipt,
  type Writer,
  watchTables,
} from "@ashcan/catalog";
import { cleanup } from "@ashcan/catalog-cleanup";
import { hasCode } from "@ashcan/core";
import { type Exchanged, exchangeFiles } from "../lake/exchange.ts";
import { LakeStorage } from "../lake/storage.ts";
import { type ErasurePlace, MOST_LISTED, placeKey, total } from "../report.ts";
import type { Attribution, Search } from "../search.ts";
import { renewAfterErasure, tablesOf } from "./bounds.ts";
import { makeRoomForNulls } from "./inlined.ts";
import { type CatalogSurvey, type NamedCatalog, surveyCatalog } from "./survey.ts";

export interface CatalogErasure {
  readonly erased: readonly ErasurePlace[];
  readonly auditIds: readonly string[];
  readonly rowsDeleted: number;
  readonly copies: readonly string[];
  readonly after: CatalogSurvey;
}

/** What a job first found. A later attempt could no longer tell what has gone. */
type Start = Pick<CatalogSurvey, "places" | "sequence">;

/** The second search reports the other kinds itself, and only where they hold the value. */
const COPIES = new Set([
  "postgres",
  "replica",
  "undeleted_object",
  "unknown_object",
  "attached_process",
  "working_copy",
]);
/** DuckDB may copy the value into a new file while it is erased from the old one. */
const MOST_ROUNDS = 3;

async function startOf(
  { catalog }: NamedCatalog,
  { places, sequence, target }: CatalogSurvey,
  writer: Writer,
  jobId?: string,
): Promise<Start> {
  const start = { places, sequence };
  if (!jobId) return start;
  const key = `erasure ${jobId}`;
  const earlier = (await catalog.read((view) => view.recall(key))) as Start | undefined;
  if (earlier || !target) return earlier ?? start;
  const kept = places.slice(0, MOST_LISTED).map((place) => ({ ...place, examples: [] }));
  const remember = { [key]: { ...start, places: kept } };
  return catalog.update("erase", writer, async () => ({ result: start, remember }));
}

/** Only what the second search no longer finds counts as erased. */
function difference(before: readonly ErasurePlace[], after: readonly ErasurePlace[]): ErasurePlace[] {
  const counts = new Map<string, number>();
  for (const [places, sign] of [
    [before, 1],
    [after, -1],
  ] as const)
    for (const place of places) counts.set(placeKey(place), (counts.get(placeKey(place)) ?? 0) + sign * place.count);
  return before.flatMap((place) => {
    const count = place.status === "erasable" ? Math.min(place.count, counts.get(placeKey(place)) ?? 0) : 0;
    counts.set(placeKey(place), (counts.get(placeKey(place)) ?? 0) - count);
    return count > 0 ? { ...place, count } : [];
  });
}

interface Round {
  receipt: Receipt | null;
  readonly copies: Set<string>;
  /** DuckDB's transactions that were open during the erasure, and have not ended. */
  open: readonly string[];
  /** It exchanged only some of the files, for lack of time. */
  isPartial: boolean;
}

async function eraseOnce(
  { catalog, workingDirectory }: NamedCatalog,
  search: Search,
  { target, lake: work, blankedInlined }: CatalogSurvey,
  { who, writer, round }: { who: Attribution; writer: Writer; round: Round },
): Promise<void> {
  if (!target) return;
  const step = { dryRun: false, operator: who.operator, reason: who.reason, partOf: who.id };
  const touchesFiles = work.dataFiles.length + work.deleteFiles.length + work.queued.length + work.discarded.length > 0;
  const storage = touchesFiles ? await LakeStorage.open(work.dataPath, workingDirectory) : undefined;
  try {
    await watchTables(catalog, tablesOf(target), writer);
    if (blankedInlined.size > 0) await makeRoomForNulls(catalog, blankedInlined, writer);
    const nothing: Exchanged = { replacements: [], queued: [], isPartial: false };
    const exchanged = storage ? await exchangeFiles({ catalog, storage, search, work }, who, writer) : nothing;
    round.isPartial = exchanged.isPartial;
    // The catalog's own rows wait for the last of the files, which they may lead to or describe.
    const request = {
      ...step,
      target: round.isPartial ? boundsOf(tablesOf(target)) : target,
      replacedFiles: exchanged.replacements,
    };
    const { receipt, attach_again, bounds_recomputed } = await catalog.excise(request, writer);
    round.receipt = receipt;
    if (tablesOf(target).length > 0 || attach_again || bounds_recomputed > 0) {
      for (const caveat of await renewAfterErasure(
        catalog,
        exchanged.replacements,
        blankedInlined,
        attach_again,
        writer,
      ))
        round.copies.add(caveat);
    }
    // One that began earlier still reads the old files, and may be copying them.
    round.open = (await catalog.outwait?.()) ?? [];
    if (!storage) return;

    const only = new Set([...exchanged.queued, ...work.queued]);
    if (only.size > 0) await cleanup(catalog, { ...step, graceDays: 0, only, workingDirectory }, writer);
    for (const file of work.discarded) await storage.location.discard(file);
    for (const caveat of await storage.location.caveats()) round.copies.add(caveat);
  } finally {
    await storage?.close();
  }
}

function copiesKey(jobId: string): string {
  return `erasure ${jobId} copies`;
}

/** Adds a round's copies to the known ones. A job remembers them, since its next invocation may have only to search. */
async function noteCopies(
  { catalog, name }: NamedCatalog,
  { matcher }: Search,
  round: Round,
  { caller, jobId }: Attribution,
  known: readonly string[],
): Promise<string[]> {
  const inStore = (round.receipt?.remaining_copies ?? []).filter(({ kind }) => COPIES.has(kind));
  const lines = [
    ...inStore.map(({ location, detail }) => `${location ?? `Catalog ${name}`}: ${detail}`),
    ...[...round.copies].map((caveat) => `Catalog ${name}: ${caveat}`),
  ];
  const copies = [...new Set([...known, ...lines.map((line) => matcher.redact(line))])];
  if (!jobId || copies.length === known.length) return copies;
  const remember = { [copiesKey(jobId)]: copies };
  return catalog.update("erase", { caller, wait: true }, async () => ({ result: copies, remember }));
}

export async function eraseInCatalog(
  named: NamedCatalog,
  search: Search,
  first: CatalogSurvey,
  who: Attribution,
): Promise<CatalogErasure> {
  const { catalog, name } = named;
  const { caller, jobId } = who;
  // With the job's id, a retry would be handed the first excision's result even if it has found more since.
  const writer: Writer = { caller, work: search.work };
  const round: Round = { receipt: null, copies: new Set(), open: [], isPartial: false };
  let survey = first;
  const recalled = jobId && (await catalog.read((view) => view.recall(copiesKey(jobId))));
  let copies = (recalled || []) as string[];
  if (recalled) round.open = (await catalog.outwait?.()) ?? [];
  // A DuckDB file has free blocks, where DuckDB's own deletes leave what no search of its rows finds.
  if (survey.unfinished || (catalog.kind === "duckdb" && !survey.target)) {
    round.receipt = (await catalog.tidy(writer, new Date())).receipt;
    copies = await noteCopies(named, search, round, who, copies);
    survey = await surveyCatalog(named, search);
  }
  // With a target, the rounds below search again anyway.
  if ((await finishRenewal(catalog, writer)) && !survey.target) survey = await surveyCatalog(named, search);
  const start = await startOf(named, survey, writer, jobId);
  for (let count = 1; survey.target && count <= MOST_ROUNDS; count += round.isPartial ? 0 : 1) {
    who.checkPreview(survey.places);
    round.isPartial = false;
    await eraseOnce(named, search, survey, { who, writer, round }).catch((error) => {
      if (!hasCode(error, "catalog_rewritten") || count === MOST_ROUNDS) throw error;
    });
    copies = await noteCopies(named, search, round, who, copies);
    survey = await surveyCatalog(named, search);
  }

  const later = await catalog.read((view) => entriesAfter(view, start.sequence));
  const entries = later.filter((it) => it.part_of === who.id);
  const imported = (await catalog.read(async ({ state }) => importSources(state))).map(
    (source) =>
      `Catalog ${name} was imported from ${source}, which this erasure did not touch. Delete that, or erase there too.`,
  );
  const open = round.open.map(
    (transaction) =>
      `A transaction on catalog ${name} was open during the erasure, and may write the value into a new file: ${transaction}. Erase again once it has ended.`,
  );
  return {
    erased: difference(start.places, survey.places),
    auditIds: entries.map(({ id }) => id),
    rowsDeleted: total(entries.map((entry) => ({ count: Number(entry.rows_deleted ?? 0) }))),
    copies: [...copies, ...imported.map((copy) => search.matcher.redact(copy))],
    after: { ...survey, gaps: [...survey.gaps, ...open] },
  };
}
