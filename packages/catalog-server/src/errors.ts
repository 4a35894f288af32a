// DuckLake tries a commit again if the error has "conflict", "concurrent", "unique" or "primary key" in it. So only
// `conflict` uses one of those words.

const SERIALIZATION_FAILURE = "40001";
const UNIQUE_VIOLATION = "23505";

/** An error as Postgres gives one. Whatever raises it has committed nothing. */
export class SqlError extends Error {
  readonly sqlState: string;

  constructor(sqlState: string, message: string) {
    super(message);
    this.sqlState = sqlState;
  }

  /** Another commit came first. */
  get isConflict(): boolean {
    return this.sqlState === SERIALIZATION_FAILURE || this.sqlState === UNIQUE_VIOLATION;
  }
}

export function conflict(): SqlError {
  return new SqlError(
    SERIALIZATION_FAILURE,
    "Transaction conflict: the catalog has changed since this transaction began. Nothing was committed. Run it again.",
  );
}

export function refusal(reason: string, advice: string): SqlError {
  return new SqlError("55000", `${reason} Nothing was committed. ${advice}`);
}

/** It leaves out the error's message, which may have a path, and so a partition's value. */
export function unreachableFiles(error: Error): SqlError {
  const { code, name } = (error.cause ?? error) as NodeJS.ErrnoException;
  return refusal(
    `\`ashcan serve\` cannot give the files that DuckDB wrote a second name (${code ?? name}), so DuckDB could delete them after a crash.`,
    "Start it in DuckDB's folder, with the right to read, write and delete under the data path. To accept that risk " +
      "instead, start it with --allow-unreachable-files.",
  );
}

export function unsupported(what: string): SqlError {
  return new SqlError(
    "0A000",
    `\`ashcan serve\` takes only what DuckLake sends, and not ${what}. Nothing was committed.`,
  );
}

export function stopping(): SqlError {
  return new SqlError("57P01", "`ashcan serve` is stopping. Nothing was committed.");
}

export function asSqlError(error: unknown): SqlError {
  return error instanceof SqlError ? error : new SqlError("58000", (error as Error).message);
}
