// The backups of lakes that were dropped, or renamed and not written to since. No daily run of their own reaches them.
import { BACKUP_DAYS, DAY_MS, parseTime } from "@ashcan/catalog";
import type { LakeSession } from "./database.ts";
import { findRecords } from "./identity.ts";
import lakesSql from "./schemas.sql?raw";

export interface StrayBackup {
  readonly lake: string;
  readonly name: string;
  readonly expires: Date;
}

export async function strayBackups(session: LakeSession): Promise<StrayBackup[]> {
  const [installed] = await session.row("SELECT to_regclass('ashcan_lake.backups')");
  if (!installed) return [];
  const { own } = await findRecords(session);
  const others = (await session.rows(lakesSql)).map(([schema]) => schema).filter((it) => it !== session.schema);
  const rows = await session.rows("SELECT lake, name, created_at FROM ashcan_lake.backups WHERE lake <> ALL ($1)", [
    own ? [own.key, ...others] : others,
  ]);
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
