// Asks both lakes the same questions. Rows are read, since DuckLake answers counts from statistics.
import { isDeepStrictEqual } from "node:util";
import { groupBy } from "@ashcan/catalog";
import { DuckDbError } from "../support/ducklake.ts";
import { type Entry, readListing } from "./listing.ts";
import { Difference, type Moment, type Pair, type Side, TwinFault } from "./pair.ts";

/** Lines in order, or DuckDB's error as one line. */
type Answer = readonly string[];

interface Question {
  sql(side: Side): string;
  /** By default, a row is a line. */
  lines?(rows: Record<string, any>[], side: Side): string[];
  /** The answer never changes. */
  readonly settled?: boolean;
  /** A view can outlive what it reads. */
  readonly mayFail?: boolean;
  /** The right answer, where it follows from the twin's rows. */
  readonly truth?: Answer;
}

const failed = (answer: Answer): boolean => answer[0]?.startsWith("error: ") ?? false;

async function answerOf(pair: Pair, side: Side, { sql, lines }: Question): Promise<Answer> {
  pair.counts.reads++;
  try {
    const rows = await pair[side].rows(sql(side));
    return (lines?.(rows, side) ?? rows.map((row) => JSON.stringify(Object.values(row)))).sort();
  } catch (error) {
    if (!(error instanceof DuckDbError)) throw error;
    return [`error: ${error.message.split("\n")[0]}`];
  }
}

function contrast(expected: Answer, got: Answer): string {
  const only = (these: Answer, those: Answer) => these.filter((line) => !those.includes(line)).slice(0, 4);
  return [
    `  expected ${expected.length} lines and got ${got.length}`,
    ...only(expected, got).map((line) => `  - ${line}`),
    ...only(got, expected).map((line) => `  + ${line}`),
  ].join("\n");
}

async function ask(pair: Pair, question: Question): Promise<Answer> {
  const { truth, settled, mayFail } = question;
  const key = question.sql("twin");
  const known = truth ?? (settled ? (pair.answers.get(key) as Answer | undefined) : undefined);
  const expected = known ?? (await answerOf(pair, "twin", question));
  if (settled) pair.answers.set(key, expected);
  if (failed(expected) && !mayFail) throw new TwinFault(`${expected[0]}\n  in ${key}`);
  const got = await answerOf(pair, "subject", question);
  if (isDeepStrictEqual(got, expected) || (failed(expected) && failed(got))) return expected;

  if (got[0]?.includes("process ended")) throw new Difference(`${question.sql("subject")}\n  ${got[0]}`);

  // The twin must give the expected answer now, and also once it has forgotten what it cached.
  for (const afresh of [false, true]) {
    if (afresh) await pair.twin.detach();
    const again = await answerOf(pair, "twin", question);
    if (!isDeepStrictEqual(again, expected))
      throw new TwinFault(`The twin contradicts itself\n  in ${key}\n${contrast(expected, again)}`);
  }
  if (await isRenumberedBySort(pair, expected, got))
    throw new TwinFault(`DuckLake's merge renumbered the rows of a sorted table\n  in ${key}`);
  throw new Difference(`${question.sql("subject")}\n${contrast(expected, got)}`);
}

/** A merge sorts adjacent files without keeping their row ids. One lake may merge where the other still has deletes. */
async function isRenumberedBySort(pair: Pair, expected: Answer, got: Answer): Promise<boolean> {
  const apart = (answer: Answer) => [
    answer.map((line) => parseInt(line, 10)).sort(),
    answer.map((line) => line.replace(/^\d+ /, "")).sort(),
  ];
  const sorts = await pair.twin.rows("FROM __ducklake_metadata_lake.ducklake_sort_info");
  return sorts.length > 0 && isDeepStrictEqual(apart(expected), apart(got));
}

function gapsAt(pair: Pair, moment: Moment) {
  return pair.gaps.filter(({ from, to }) => from <= moment.subject && moment.subject < to);
}

/** An erased row is blank in the subject, so the twin's answer, which comes first, tells its row id. */
function withoutErased(pair: Pair, snapshot: number) {
  const rowIds = new Set<unknown>();
  return (rows: Record<string, any>[]): Record<string, any>[] => {
    for (const { id, rowid } of rows)
      if (id !== null && snapshot < (pair.erased.get(Number(id)) ?? -1)) rowIds.add(rowid);
    return rows.filter(({ rowid }) => !rowIds.has(rowid));
  };
}

async function compareMoment(pair: Pair, moment: Moment, listed: Record<Side, Entry[]>): Promise<void> {
  const gaps = moment === pair.now ? [] : gapsAt(pair, moment);
  if (gaps.some((gap) => gap.table_id === null && gap.names)) return;
  const whole = gaps.length === 0;
  const [expected, got] = [listed.twin, listed.subject].map((entries) =>
    entries.map(({ kind, path, detail }) => `${kind} ${path} ${detail}`).sort(),
  );
  if (whole && !isDeepStrictEqual(got, expected))
    throw new Difference(`The schema at snapshot ${moment.subject}\n${contrast(expected, got)}`);

  const rowId = pair.sameRowIds ? "rowid" : "''";
  const summary = `typeof(any_value(t)) AS type, count(rowid) - count(DISTINCT rowid) AS repeats, list({rowid: rowid, id: id, line: ${rowId} || ' ' || t::VARCHAR}) AS rows`;
  for (const { kind, id, path } of listed.twin) {
    const from = (side: Side) => `FROM ${path} AS t AT (VERSION => ${moment[side]})`;
    if (kind === "view" && whole) await ask(pair, { sql: from, settled: true, mayFail: true });
    if (kind !== "table" || gaps.some((gap) => gap.table_id === id)) continue;
    const kept = withoutErased(pair, moment.subject);
    await ask(pair, {
      sql: (side) => `SELECT ${summary} ${from(side)}`,
      lines: ([{ type, repeats, rows }]) => [
        `${type}, with ${repeats} row ids repeated`,
        ...kept(rows ?? []).map(({ line }) => line),
      ],
      settled: pair.erased.size === 0,
    });
  }
}

/** What DuckDB works out from statistics, against the same worked out from the twin's rows. */
async function compareBounds(pair: Pair, table: string, columns: string[]): Promise<void> {
  const ends = (min: (column: string) => string, max: (column: string) => string): Question => ({
    sql: () =>
      `SELECT ${columns.flatMap((it) => [`${min(it)}::VARCHAR`, `${max(it)}::VARCHAR`]).join(", ")} FROM ${table}`,
  });
  const scanned = await answerOf(
    pair,
    "twin",
    ends(
      (it) => `list_min(list(${it}))`,
      (it) => `list_max(list(${it}))`,
    ),
  );
  if (failed(scanned)) throw new TwinFault(scanned[0]);
  await ask(pair, {
    ...ends(
      (it) => `min(${it})`,
      (it) => `max(${it})`,
    ),
    truth: scanned,
  });

  const bounds: (string | null)[] = JSON.parse(scanned[0]);
  // Files are chosen by their own bounds.
  const at = pair.now.twin % bounds.length;
  const test = bounds[at] === null ? "IS NULL" : `= '${bounds[at]}'`;
  await ask(pair, { sql: () => `SELECT id FROM ${table} WHERE ${columns[at >> 1]} ${test}` });

  // The optimiser folds a comparison that the bounds rule out, as it does in a filter.
  const found = bounds.flatMap((bound, at) => (bound === null ? [] : `bool_or(${columns[at >> 1]} = '${bound}')`));
  const nulls = columns.map((it) => `count(*) FILTER (${it} IS NULL) = count(*) - list_count(list(${it}))`);
  const tests = [...found, ...nulls.map((test) => `coalesce(${test}, true)`)];
  await ask(pair, {
    sql: () => `SELECT ${tests.join(", ")} FROM ${table}`,
    truth: [JSON.stringify(tests.map(() => true))],
  });
}

/** A rewrite shows as updates that change nothing, and the two lakes need not rewrite the same files. */
function withoutRewrites(changes: Record<string, any>[]): Record<string, any>[] {
  const isUpdate = ({ change_type }) => change_type.startsWith("update_");
  const images = groupBy(changes.filter(isUpdate), ({ change_type: _, ...row }) => JSON.stringify(row));
  const real = [...images.values()].filter((alike) => new Set(alike.map((it) => it.change_type)).size === 1);
  return [...changes.filter((change) => !isUpdate(change)), ...real.flat()];
}

async function compareChanges(pair: Pair, { id, path }: Entry): Promise<void> {
  // A gap's last snapshot ended the rows that were excised, so its changes went with them.
  const gapEnd = Math.max(pair.changesAfter, ...pair.gaps.filter((gap) => gap.table_id === id).map((gap) => gap.to));
  const first = pair.moments.findIndex((moment) => moment.subject > gapEnd && !pair.oneSided.has(moment));
  if (first < 0) return;
  const moments = pair.moments.slice(first);
  const kept = withoutErased(pair, -1);
  const [schema, name] = path.split(".");
  await ask(pair, {
    sql: (side) =>
      `FROM ducklake_table_changes('lake', '${schema}', '${name}', ${moments[0][side]}, ${pair.now[side]})`,
    lines: (rows, side) =>
      withoutRewrites(kept(rows)).map(({ snapshot_id, rowid, ...change }) => {
        const moment = moments.find((it) => it[side] === Number(snapshot_id));
        return `${moment?.subject} ${pair.sameRowIds ? rowid : ""} ${JSON.stringify(Object.values(change))}`;
      }),
  });
}

export async function compare(pair: Pair): Promise<void> {
  pair.log.push(`-- compare snapshots ${pair.moments[0].subject} to ${pair.now.subject}`);
  const [twin, subject] = [await readListing(pair.twin), await readListing(pair.subject)];
  for (const moment of pair.moments.toReversed()) {
    await compareMoment(pair, moment, { twin: twin(moment.twin), subject: subject(moment.subject) });
  }
  const live = twin(pair.now.twin);
  for (const entry of live) {
    const { kind, path, detail } = entry;
    if (kind === "macro") await ask(pair, { sql: () => `${detail === "table" ? "FROM" : "SELECT"} ${path}(1)` });
    if (kind !== "table") continue;
    const columns = live.filter(
      (it) => it.kind === "column" && it.path.startsWith(`${path}.`) && !/^(struct|list|map)/.test(it.detail),
    );
    await compareBounds(
      pair,
      path,
      columns.map((it) => it.path.slice(path.length + 1)),
    );
    await compareChanges(pair, entry);
  }
}
