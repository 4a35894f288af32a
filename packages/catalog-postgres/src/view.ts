import type {
  AuditEntry,
  Backup,
  CatalogState,
  CatalogView,
  Int,
  Row,
  SnapshotRange,
  TableShape,
  TrailHead,
  Where,
} from "@ashcan/catalog";
import { orderOf, quoteName, specTable } from "@ashcan/catalog";
import { listBackups } from "./backups.ts";
import type { LakeDatabase, LakeSession } from "./database.ts";
import { Records } from "./records.ts";
import storageSql from "./storage.sql?raw";
import { Tables } from "./tables.ts";

/** The lake as the session's open transaction sees it. */
export class PostgresView implements CatalogView {
  readonly specVersion: string;
  readonly live = true;
  readonly state: CatalogState;
  readonly snapshots: SnapshotRange | undefined;
  readonly trailHead: TrailHead;
  readonly session: LakeSession;
  readonly tables: Tables;
  readonly records: Records;

  private constructor(session: LakeSession, tables: Tables, records: Records, snapshots: SnapshotRange | undefined) {
    this.session = session;
    this.tables = tables;
    this.records = records;
    this.specVersion = tables.version;
    this.state = records.state;
    this.trailHead = records.head;
    this.snapshots = snapshots;
  }

  static async open(session: LakeSession): Promise<PostgresView> {
    const tables = await Tables.read(session);
    const [oldest, newest] = await session.row(
      `SELECT min(snapshot_id), max(snapshot_id) FROM ${tables.name("ducklake_snapshot")}`,
    );
    const snapshots = newest ? { oldest: Number(oldest), newest: Number(newest) } : undefined;
    return new PostgresView(session, tables, await Records.read(session), snapshots);
  }

  async inlinedTables(): Promise<TableShape[]> {
    return [...(await this.tables.inlined()).values()];
  }

  async count(table: string): Promise<number> {
    if (!this.tables.has(table)) return 0;
    return Number((await this.session.row(`SELECT count(*) FROM ${this.tables.name(table)}`))[0]);
  }

  async *rows(table: string, where: Where = {}, limit?: number): AsyncGenerator<Row[]> {
    const shape = await this.tables.shape(table);
    if (!shape || !this.tables.has(table, ...Object.keys(where))) return;
    const conditions = Object.entries(where).flatMap(([name, wanted]) => {
      const compare = (sign: string, value: Int | undefined): string[] =>
        value === undefined ? [] : [`t.${quoteName(name)} ${sign} ${BigInt(value)}`];
      return typeof wanted === "object"
        ? [`t.${quoteName(name)} IS NOT NULL`, ...compare(">=", wanted.from), ...compare("<=", wanted.to)]
        : compare("=", wanted);
    });
    // A key is never NULL, and its index serves only the default order.
    const order = orderOf(table)
      .filter((name) => this.tables.has(table, name))
      .map((name) => `t.${name}${name === specTable(table)?.primaryKey ? "" : " NULLS FIRST"}`);
    const select = [
      `SELECT ${this.tables.columns(shape)} FROM ${this.tables.name(table)} AS t`,
      conditions.length > 0 ? `WHERE ${conditions.join(" AND ")}` : "",
      order.length > 0 ? `ORDER BY ${order.join(", ")}` : "",
      limit === undefined ? "" : `LIMIT ${BigInt(limit)}`,
    ];
    for await (const rows of this.session.cursor(select.join(" "))) yield this.tables.convert(shape, rows);
  }

  trail(order: "oldest_first" | "newest_first", before?: number): AsyncIterable<readonly AuditEntry[]> {
    return this.records.trail(order, before);
  }

  recall(key: string): Promise<unknown> {
    return this.records.recall(key);
  }

  async backups(): Promise<Backup[]> {
    return this.records.exists ? listBackups(this.session, this.records.key) : [];
  }

  async storage(): Promise<Record<string, string | number | boolean>> {
    const [bytes, version] = await this.session.row(storageSql, [this.session.schema]);
    return {
      schema: this.session.schema,
      postgres_version: String(version),
      bytes: Number(bytes),
      unfinished_erasure: this.records.unfinished !== undefined,
      note: "DuckDB knows nothing of the horizon, and reads the snapshots below it.",
    };
  }
}

export function readLake<Result>(
  database: LakeDatabase,
  body: (view: PostgresView) => Promise<Result>,
): Promise<Result> {
  return database.withSession((session) => inView(session, body));
}

export function inView<Result>(session: LakeSession, body: (view: PostgresView) => Promise<Result>): Promise<Result> {
  return session.transaction("snapshot", async () => body(await PostgresView.open(session)));
}
