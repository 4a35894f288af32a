import type { Copy, Receipt } from "@ashcan/catalog";
import { listBackups } from "./backups.ts";
import type { LakeSession } from "./database.ts";
import { lakesWithStrayParts, strayBackups } from "./stray-backups.ts";

const IN_POSTGRES =
  "Postgres may keep the removed bytes. VACUUM (FULL, ANALYZE) on the lake's tables and on ashcan_lake.backup_parts " +
  "clears them from tables, indexes and planner statistics, and blocks commits while it runs. Before it, wait until " +
  "the transactions that are open anywhere on the server have ended. The bytes stay in the " +
  "write-ahead log, and in replicas, snapshots and backups of the database, until those are recycled or expire.";

/** Postgres cannot show that bytes are gone, so a receipt from it never says that they are. */
export async function receiptOf(session: LakeSession): Promise<Receipt> {
  const copies: Copy[] = [{ kind: "postgres", detail: IN_POSTGRES, location: session.location }];
  for (const { location, expires_at } of await session.transaction("snapshot", () => listBackups(session))) {
    const detail = `A backup holds earlier history until the daily run after ${expires_at}.`;
    copies.push({ kind: "backup", detail, location });
  }
  for (const { name, expires } of await session.transaction("snapshot", () => strayBackups(session))) {
    const detail = `A backup of a lake that was dropped or renamed stays as it is until the daily run after ${expires.toISOString()}.`;
    copies.push({ kind: "postgres", detail, location: `${session.location} (ashcan_lake.backups, ${name})` });
  }
  for (const lake of await session.transaction("snapshot", () => lakesWithStrayParts(session))) {
    const detail =
      "An unfinished backup of a lake that was dropped or renamed stays as it is until the next daily run.";
    copies.push({ kind: "postgres", detail, location: `${session.location} (ashcan_lake.backup_parts, ${lake})` });
  }
  const checked_at = new Date().toISOString();
  return { bytes_gone: false, checked_at, objects_deleted: 0, objects_listed: 0, remaining_copies: copies };
}
