import { type Database, query, select, selectOne } from "./database.ts";

/** What happened in Postgres: who, why, when and how many. It never holds deleted values. */
export interface AuditRecord {
  id: string;
  /** Ascending; the cursor of a list. */
  position: number;
  at: string;
  /** Ours are `purge`, `expire`, `restore`, `relink`, `copy`, `hold`, `release`, `unprotect` and `configure`. */
  action: string;
  actor: string;
  /** The database role that did it. */
  role: string;
  reason: string | null;
  /** The first 1,000; `details.batch_count` counts all. */
  batch_ids: number[];
  row_count: number;
  details: Record<string, unknown>;
  /** Whether it has been copied to a catalog's trail. */
  copied: boolean;
}

export interface NewAuditRecord {
  action: string;
  actor?: string;
  reason?: string;
  batch_ids?: readonly number[];
  row_count?: number;
  details?: Record<string, unknown>;
}

export interface AuditFilter {
  id?: string;
  copied?: boolean;
  action?: string;
  actor?: string;
  /** Part of the actor's name, in any letter case. */
  actor_contains?: string;
  batch_id?: number;
  since?: string;
  until?: string;
  /** Only records with a lower `position`. */
  before?: number;
  limit?: number;
}

/** Pass the client of the transaction that does the work, so that both commit or neither. Gives the record's id. */
export async function addAuditRecord(database: Database, record: NewAuditRecord): Promise<string> {
  const { action, actor, reason, batch_ids, row_count, details } = record;
  const values = [action, actor, reason, batch_ids, row_count, details];
  return (
    await selectOne<{ id: string }>(database, "SELECT ashcan_private.record($1, $2, $3, $4, $5, $6) AS id", values)
  ).id;
}

/** Newest first. */
export function listAuditRecords(database: Database, filter: AuditFilter = {}): Promise<AuditRecord[]> {
  return select(
    database,
    `SELECT * FROM ashcan.audit_record
     WHERE ($1::text IS NULL OR action = $1) AND ($2::text IS NULL OR actor = $2)
       AND ($3::bigint IS NULL OR $3 = ANY (batch_ids)) AND ($4::timestamptz IS NULL OR at >= $4)
       AND ($5::timestamptz IS NULL OR at < $5) AND ($6::bigint IS NULL OR position < $6)
       AND ($8::uuid IS NULL OR id = $8) AND ($9::boolean IS NULL OR copied = $9)
       AND ($10::text IS NULL OR strpos(lower(actor), lower($10)) > 0)
     ORDER BY position DESC LIMIT $7`,
    [
      filter.action,
      filter.actor,
      filter.batch_id,
      filter.since,
      filter.until,
      filter.before,
      filter.limit ?? 100,
      filter.id,
      filter.copied,
      filter.actor_contains,
    ],
  );
}

/** Oldest first. */
export function uncopiedAuditRecords(database: Database, limit = 1000): Promise<AuditRecord[]> {
  return select(database, "SELECT * FROM ashcan.audit_record WHERE NOT copied ORDER BY position LIMIT $1", [limit]);
}

export async function countUncopiedAuditRecords(database: Database): Promise<number> {
  const sql = "SELECT count(*) FROM ashcan.audit_record WHERE NOT copied";
  return (await selectOne<{ count: number }>(database, sql)).count;
}

export async function markAuditRecordsCopied(database: Database, ids: readonly string[]): Promise<void> {
  await query(database, "SELECT ashcan_private.mark_copied($1)", [ids]);
}

/** For the audit record. The actor defaults to the database role. */
export interface Attribution {
  actor?: string;
  reason?: string;
}
