// An in-memory DuckDB with no extension, and a private folder for the files that it works on.
import { randomUUID } from "node:crypto";
import { rm, symlink } from "node:fs/promises";
import { join } from "node:path";
import { requireEngines } from "@ashcan/core";
import { temporaryFolder } from "@ashcan/core/temporary";
import type { DuckDBConnection, DuckDBInstance } from "@duckdb/node-api";

export function literal(text: string): string {
  return `'${text.replaceAll("'", "''")}'`;
}

export function identifier(name: string): string {
  return `"${name.replaceAll('"', '""')}"`;
}

export class Engine {
  private readonly instance: DuckDBInstance;
  private readonly folder: string;
  private readonly idle: DuckDBConnection[] = [];

  private constructor(instance: DuckDBInstance, folder: string) {
    this.instance = instance;
    this.folder = folder;
  }

  static async start(): Promise<Engine> {
    requireEngines("Searching Parquet files", ["@duckdb/node-api"], import.meta);
    const { DuckDBInstance } = await import("@duckdb/node-api");
    const folder = await temporaryFolder("copy");
    const instance = await DuckDBInstance.create(":memory:", {
      memory_limit: "600MB",
      temp_directory: join(folder, "spill"),
      autoinstall_known_extensions: "false",
      autoload_known_extensions: "false",
      enable_external_file_cache: "false",
    });
    const engine = new Engine(instance, folder);
    await engine.use((connection) => connection.run("SET GLOBAL TimeZone = 'UTC'"));
    return engine;
  }

  /** A path at which there is nothing yet. */
  scratchPath(): string {
    return join(this.folder, `${randomUUID()}.parquet`);
  }

  /** Another name for a file at an absolute path, since DuckDB takes `*` and `[` in a path for a pattern. */
  async linkTo(path: string): Promise<string> {
    const link = this.scratchPath();
    await symlink(path, link);
    return link;
  }

  /** DuckDB's errors can quote cells and paths, so none may be logged or stored. */
  async use<Result>(body: (connection: DuckDBConnection) => Promise<Result>): Promise<Result> {
    const connection = this.idle.pop() ?? (await this.instance.connect());
    try {
      return await body(connection);
    } finally {
      this.idle.push(connection);
    }
  }

  rows<Row>(sql: string): Promise<Row[]> {
    return this.use(async (connection) => (await connection.runAndReadAll(sql)).getRowObjectsJS() as Row[]);
  }

  async close(): Promise<void> {
    for (const connection of this.idle) connection.closeSync();
    this.instance.closeSync();
    await rm(this.folder, { recursive: true, force: true });
  }
}
