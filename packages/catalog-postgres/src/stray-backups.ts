// The backups of lakes that were dropped, or renamed and not written to since. No daily run of their own reaches them.
import { BACKUP_DAYS, DAY_MS, parseTime } from "@ashcan/catalog";
import { deleteUnnamed } from "./backups.ts";
import type { LakeSession } from "./database.ts";
import { findRecords } from "./identity.ts";
import { tryLockOf } from "./lock.ts";
import lakesSql from "./schemas.sql?raw";

export interface StrayBackup {
  readonly lake: string;
  readonly name: string;
  readonly expires: Date;
}

/** `query` is given the keys of the lakes that exist. */
async function ofFormerLakes(session: LakeSession, query: string): ReturnType<LakeSession["rows"]> {
  const [installed] = await session.row("SELECT to_regclass('ashcan_lake.backups')");
  if (!installed) return [];
  const { own } = await findRecords(session);
  const others = (await session.rows(lakesSql)).map(([schema]) => schema).filter((it) => it !== session.schema);
  return session.rows(query, [own ? [own.key, ...others] : others]);
}

export async function strayBackups(session: LakeSession): Promise<StrayBackup[]> {
  const rows = await ofFormerLakes(
    session,
    "SELECT lake, name, created_at FROM ashcan_lake.backups WHERE lake <> ALL ($1)",
  );
  return rows.map(([lake, name, created]) => ({
    lake: String(lake),
    name: String(name),
    expires: new Date(parseTime(String(created)) + BACKUP_DAYS * DAY_MS),
  }));
}

export async function expiredStrays(session: LakeSession, now: Date): Promise<StrayBackup[]> {
  return (await strayBackups(session)).filter(({ expires }) => expires <= now);
}

export async function deleteStrays(session: LakeSession, strays: readonly StrayBackup[]): Promise<void> {
  for (const { lake, name } of strays) {
    await session.run(
      `WITH gone AS (DELETE FROM ashcan_lake.backups WHERE lake = $1 AND name = $2 RETURNING content)
       DELETE FROM ashcan_lake.backup_parts WHERE lake = $1 AND content IN (TABLE gone)`,
      [lake, name],
    );
  }
}

/** The former lakes that have parts which no backup names. */
export async function lakesWithStrayParts(session: LakeSession): Promise<string[]> {
  const rows = await ofFormerLakes(
    session,
    `SELECT DISTINCT lake FROM ashcan_lake.backup_parts
     WHERE lake <> ALL ($1) AND (lake, content) NOT IN (SELECT lake, content FROM ashcan_lake.backups)`,
  );
  return rows.map(([lake]) => String(lake));
}

/** Within a transaction. Nothing can be recovered from them, so they wait only for a writer that is still at work. */
export async function deleteStrayParts(session: LakeSession): Promise<void> {
  for (const lake of await lakesWithStrayParts(session))
    if (await tryLockOf(session, lake)) await deleteUnnamed(session, lake);
}
