// What the keeper and its worker say to each other.
import type { ErrorKind } from "@ashcan/core";
import type { Ticket } from "./commit/outcome.ts";

export interface WorkerOptions {
  readonly password: string;
  /** A Postgres URL. With none, the working copy is embedded. */
  readonly workingCopy: string | undefined;
  /** How long a transaction waits for its turn on the embedded one. */
  readonly turnWaitMs: number;
  /** Commit a file under DuckDB's own name where it cannot be given another. */
  readonly allowUnreachableFiles: boolean;
  /** Plain JSON, from which the worker's program opens the catalog. */
  readonly catalog: unknown;
}

export type Order =
  | { readonly type: "start"; readonly options: WorkerOptions; readonly isSuccessor: boolean }
  /** Comes with the client's socket. With `sql`, the client was let in by an earlier worker, and waits for its answer. */
  | { readonly type: "client"; readonly client: number; readonly sql?: string | undefined }
  | { readonly type: "stop" };

/** An answer that a client must get even if the worker dies. */
export type Debt =
  /** A commit that may reach the store. */
  | { readonly for: "commit"; readonly ticket: Ticket }
  /** The last commit of a flush, which drops empty tables. It does no harm if it is lost, and does if it fails. */
  | { readonly for: "tidying" }
  /** The first message of a transaction that may be part of a flush. Another worker can take it. */
  | { readonly for: "begin"; readonly sql: string };

export type Report =
  | { readonly type: "ready"; readonly isEmpty: boolean }
  | { readonly type: "failed"; readonly kind: ErrorKind; readonly code: string; readonly message: string }
  | { readonly type: "warning"; readonly text: string }
  | { readonly type: "owing"; readonly client: number; readonly debt: Debt | null }
  | { readonly type: "closed"; readonly client: number };
