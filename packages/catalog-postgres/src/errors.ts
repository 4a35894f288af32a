import { catalogError } from "@ashcan/catalog";
import { AshcanError, type RetryPolicy } from "@ashcan/core";

/** Postgres's own code for a failure that came through `fromPostgres`. */
export function sqlState(error: unknown): unknown {
  return error instanceof AshcanError ? error.details?.sqlstate : undefined;
}

export const LOCK_TIMEOUT = "55P03";
export const UNIQUE_VIOLATION = "23505";
export const STATEMENT_TIMEOUT = "57014";
const UNDEFINED_TABLE = "42P01";

/** DuckDB drops the inlined tables that its flush has emptied, whoever is about to read them. */
export const whileTablesVanish: RetryPolicy = {
  when: (error, attempt) => sqlState(error) === UNDEFINED_TABLE && attempt < 10,
};

const EXPLAINED: Readonly<Record<string, string>> = {
  "25006": "it is read-only. Connect to the primary",
  "28000": "it refused the login. Check the user in the URL",
  "28P01": "it refused the password",
  "3D000": "it has no database of that name",
  "42501":
    "this role lacks a privilege. Connect as the owner of the lake's tables, who needs CREATE on the database too",
  [UNDEFINED_TABLE]: "a table was dropped meanwhile. Try again",
  [LOCK_TIMEOUT]: "another transaction holds a lock for too long. Try again",
};

/** Postgres's own text can quote values, so only the waiting caller sees it. */
export function fromPostgres(location: string, error: unknown): AshcanError {
  const { code, message } = error as { code?: string; message: string };
  const why =
    EXPLAINED[code ?? ""] ?? `${code ?? "the connection failed"}. Check that it can be reached, and try again`;
  return catalogError("catalog_unavailable", `The Postgres catalog at ${location} cannot be used: ${why}.`, {
    details: { sqlstate: code },
    excerpt: message,
  });
}

export function noLake(location: string): AshcanError {
  return catalogError(
    "catalog_not_found",
    `There is no DuckLake catalog at ${location}. DuckDB makes one when it first attaches; ` +
      "name another schema with ?schema=NAME.",
  );
}

export function pooledConnection(): AshcanError {
  return catalogError(
    "not_supported",
    "This connection moves between Postgres sessions, as behind a pooler in transaction mode, so it cannot hold " +
      "the catalog's lock. Connect directly, or through a pooler in session mode, and run the command again.",
  );
}

export function interrupted(id: string, cause: AshcanError): AshcanError {
  return new AshcanError(
    "unavailable",
    "excision_interrupted",
    `${id} stopped part-way. ${cause.message} The catalog is valid, and the audit entry counts what went. ` +
      "Run the same command again to finish.",
    { details: { id, ...cause.details }, excerpt: cause.excerpt },
  );
}

export function notPermitted(table: string): AshcanError {
  return new AshcanError(
    "forbidden",
    "lake_not_writable",
    `This role lacks a privilege on ${table}, so nothing was changed. Connect as the owner of the lake's tables.`,
  );
}
