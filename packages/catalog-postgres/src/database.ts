// Connections to the database of a live lake.

import type { TableShape } from "@ashcan/catalog";
import { catalogError, groupBy, quoteName } from "@ashcan/catalog";
import { BATCH_ROWS, postgresColumn, severalCatalogs } from "@ashcan/catalog-formats";
import { BAD_POSTGRES_URL, parsePostgresUrl } from "@ashcan/core";
import pg from "pg";
import { fromPostgres, noLake, pooledConnection } from "./errors.ts";
import schemasSql from "./schemas.sql?raw";
import settingsSql from "./settings.sql?raw";
import tablesSql from "./tables.sql?raw";

/** Every value as Postgres spells it. */
export type TextRow = (string | null)[];
const AS_TEXT = { getTypeParser: () => (text: string) => text } as pg.CustomTypesConfig;

const MODES = {
  snapshot: "REPEATABLE READ READ ONLY",
  step: "READ COMMITTED",
};

export function isPostgresUrl(location: string): boolean {
  return /^postgres(ql)?:\/\//.test(location);
}

export class LakeDatabase {
  /** With no password in it. */
  readonly location: string;
  readonly parameters: URLSearchParams;
  /** The longest that DuckLake waits between two attempts at a commit. */
  readonly retryPauseMs: number;
  private readonly pool: pg.Pool;
  private schema: string | undefined;

  constructor(url: string) {
    const parsed = parsePostgresUrl(url);
    if (!parsed) throw catalogError("invalid_location", `The catalog's location ${BAD_POSTGRES_URL}.`);
    this.parameters = parsed.searchParams;
    const retryPause = this.parameters.get("retry_pause") ?? "3";
    if (!/^\d{1,3}(\.\d+)?$/.test(retryPause)) {
      throw catalogError("invalid_location", "In a catalog's URL, retry_pause is a number of seconds below 1,000.");
    }
    this.retryPauseMs = Number(retryPause) * 1000;
    const schema = this.parameters.get("schema");
    this.location = `postgres://${parsed.host}${parsed.pathname}${schema ? `?schema=${encodeURIComponent(schema)}` : ""}`;
    this.pool = new pg.Pool({
      connectionString: url,
      types: AS_TEXT,
      fallback_application_name: "ashcan",
      connectionTimeoutMillis: 20_000,
      keepAlive: true,
      allowExitOnIdle: true,
    });
    // A broken connection also fails its query, which is where it is reported.
    this.pool.on("error", () => {}).on("connect", (client) => client.on("error", () => {}));
  }

  async connect(): Promise<LakeSession> {
    let client: pg.PoolClient | undefined;
    let schemas: string[] = [];
    try {
      client = await this.pool.connect();
      if (!this.schema) schemas = (await client.query(schemasSql)).rows.map((row) => row.nspname);
    } catch (error) {
      client?.release(true);
      throw fromPostgres(this.location, error);
    }
    const named = this.parameters.get("schema") ?? (schemas.length === 1 ? schemas[0] : "public");
    this.schema ??= schemas.find((schema) => schema === named);
    if (this.schema) return new LakeSession(this, client, this.schema);
    client.release();
    throw schemas.length > 1 && !this.parameters.has("schema")
      ? severalCatalogs(schemas, "Name one with ?schema=NAME.")
      : noLake(this.location);
  }

  async withSession<Result>(body: (session: LakeSession) => Promise<Result>): Promise<Result> {
    const session = await this.connect();
    try {
      return await body(session);
    } finally {
      await session.release();
    }
  }

  async close(): Promise<void> {
    if (!this.pool.ending) await this.pool.end();
  }
}

export class LakeSession {
  readonly database: LakeDatabase;
  /** The schema of DuckLake's tables. */
  readonly schema: string;
  readonly location: string;
  /** The Postgres process in which the catalog's lock was taken, while it is held. */
  lockedBy: string | undefined;
  private readonly client: pg.PoolClient;
  private inTransaction = false;
  private cursors = 0;
  private turn: Promise<unknown> = Promise.resolve();

  constructor(database: LakeDatabase, client: pg.PoolClient, schema: string) {
    this.database = database;
    this.client = client;
    this.schema = schema;
    this.location = database.location;
  }

  lake(table: string, schema = this.schema): string {
    return `${quoteName(schema)}.${quoteName(table)}`;
  }

  /** Of several statements, the last one's result. Calls made at once take turns. */
  async run(text: string, values?: readonly unknown[]): Promise<{ rows: TextRow[]; count: number }> {
    const sent = this.turn.then(() => this.client.query({ text, values: values as unknown[], rowMode: "array" }));
    this.turn = sent.catch(() => {});
    try {
      const last = [await sent].flat().at(-1);
      return { rows: last?.rows ?? [], count: last?.rowCount ?? 0 };
    } catch (error) {
      throw fromPostgres(this.location, error);
    }
  }

  async rows(text: string, values?: readonly unknown[]): Promise<TextRow[]> {
    return (await this.run(text, values)).rows;
  }

  /** The first row, or an empty one. */
  async row(text: string, values?: readonly unknown[]): Promise<TextRow> {
    return (await this.rows(text, values))[0] ?? [];
  }

  async begin(mode: keyof typeof MODES, settings = ""): Promise<void> {
    this.inTransaction = true;
    const [backend] = await this.row(
      `BEGIN ISOLATION LEVEL ${MODES[mode]};\n${settingsSql}\n${settings} SELECT pg_backend_pid()`,
    );
    if (this.lockedBy !== undefined && backend !== this.lockedBy) throw pooledConnection();
  }

  async transaction<Result>(mode: keyof typeof MODES, body: () => Promise<Result>, settings?: string): Promise<Result> {
    try {
      await this.begin(mode, settings);
      const result = await body();
      await this.run("COMMIT");
      return result;
    } catch (error) {
      await this.run("ROLLBACK").catch(() => {});
      throw error;
    } finally {
      this.inTransaction = false;
    }
  }

  /** A query's rows in batches, within the open transaction. Several may be open at once. */
  async *cursor(select: string): AsyncGenerator<TextRow[]> {
    const name = `rows_${++this.cursors}`;
    const fetch = `FETCH ${BATCH_ROWS} FROM ${name}`;
    try {
      let rows = await this.rows(`DECLARE ${name} NO SCROLL CURSOR FOR ${select}; ${fetch}`);
      for (; rows.length === BATCH_ROWS; rows = await this.rows(fetch)) yield rows;
      if (rows.length > 0) yield rows;
    } finally {
      await this.run(`CLOSE ${name}`).catch(() => {});
    }
  }

  /** The lake's tables as Postgres has them. */
  async tables(): Promise<Map<string, TableShape>> {
    const listed = groupBy((await this.rows(tablesSql, [this.schema])) as [string, string, string][], (row) => row[0]);
    return new Map(
      [...listed].map(([name, rows]) => [
        name,
        { name, columns: rows.map(([, it, type]) => postgresColumn(it, type)) },
      ]),
    );
  }

  async release(): Promise<void> {
    if (this.inTransaction) await this.run("ROLLBACK").catch(() => {});
    this.client.release();
  }
}
