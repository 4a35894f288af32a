// Which of the records in `ashcan_lake` are this lake's. They are filed under its schema's name, but a name can pass to
// another lake, and a lake can get another name. So they also note what DuckLake itself keeps for life, and a dump too:
// the random UUIDs of the lake's schemas.
import type { CatalogState } from "@ashcan/catalog";
import type { LakeSession } from "./database.ts";
import identitySql from "./identity.sql?raw";
import lakesSql from "./schemas.sql?raw";

/** Its key in `ashcan_lake.remembered`. */
const IDENTITY = "lake_identity";
const RECORD_TABLES = ["catalogs", "audit", "remembered", "backups", "backup_parts"];
/** DuckDB's clock dates a snapshot, and Ashcan's a record. */
const CLOCK_SLACK_MS = 60_000;

interface Identity {
  readonly uuids: readonly string[];
  /** The newest snapshot when the records were last written. */
  readonly newest: { readonly snapshot: number; readonly time: string } | null;
}

export interface Filed {
  /** The column `lake` of its records. It differs from the schema's name only until the next write. */
  readonly key: string;
  /** Undefined in records that an earlier release wrote last. */
  readonly identity: Identity | undefined;
}

async function identityOf(session: LakeSession, schema = session.schema): Promise<Identity> {
  const sql = identitySql.replace(/\{(\w+)\}/g, (_, table: string) => session.lake(table, schema));
  return JSON.parse(String((await session.row(sql))[0]));
}

/** A catalog that DuckLake did not make may have no UUIDs, and is then known by its name alone. */
function isSameLake(recorded: Identity, lake: Identity): boolean {
  return recorded.uuids.length === 0 || recorded.uuids.some((uuid) => lake.uuids.includes(uuid));
}

/** For records with no identity: no lake has an audit entry from before its first snapshot. */
async function isYoungerThanTrail(session: LakeSession): Promise<boolean> {
  const [isYounger] = await session.row(
    `SELECT snapshot_time - interval '${CLOCK_SLACK_MS} ms' > (
       SELECT (entry ->> 'timestamp')::timestamptz FROM ashcan_lake.audit WHERE lake = $1 ORDER BY sequence DESC LIMIT 1
     ) FROM ${session.lake("ducklake_snapshot")} WHERE snapshot_id = 0`,
    [session.schema],
  );
  return isYounger === "t";
}

/** If it is, then this lake is only a copy of it. */
async function isStillAt(session: LakeSession, schema: string, recorded: Identity): Promise<boolean> {
  const [name, isReadable] = (await session.rows(lakesSql)).find(([it]) => it === schema) ?? [];
  if (!name) return false;
  return isReadable === "f" || isSameLake(recorded, await identityOf(session, schema));
}

/** `own` is this lake's records. `isNameTaken` says that another lake's are filed under this one's name. */
export async function findRecords(session: LakeSession): Promise<{ own?: Filed; isNameTaken: boolean }> {
  const [installed] = await session.row("SELECT to_regclass('ashcan_lake.catalogs')");
  if (!installed) return { isNameTaken: false };
  const lake = await identityOf(session);
  const rows = await session.rows(
    `SELECT c.lake, r.value
     FROM ashcan_lake.catalogs AS c LEFT JOIN ashcan_lake.remembered AS r ON r.lake = c.lake AND r.key = '${IDENTITY}'
     WHERE c.lake = $1 OR r.value::jsonb -> 'uuids' ?| $2 ORDER BY c.lake`,
    [session.schema, lake.uuids],
  );
  const filed = rows.map(
    ([key, value]): Filed => ({ key: String(key), identity: value ? JSON.parse(value) : undefined }),
  );
  const named = filed.find(({ key }) => key === session.schema);
  if (named && (named.identity ? isSameLake(named.identity, lake) : !(await isYoungerThanTrail(session))))
    return { own: named, isNameTaken: false };
  const isNameTaken = named !== undefined;
  for (const other of filed) {
    if (other !== named && other.identity && !(await isStillAt(session, other.key, other.identity)))
      return { own: other, isNameTaken };
  }
  return { isNameTaken };
}

async function refile(session: LakeSession, from: string, to: string): Promise<void> {
  for (const table of RECORD_TABLES)
    await session.run(`UPDATE ashcan_lake.${table} SET lake = $2 WHERE lake = $1`, [from, to]);
}

/** Within a transaction. Another lake of this database may be changing `ashcan_lake` too. */
export async function lockRecords(session: LakeSession): Promise<void> {
  await session.run("SELECT pg_advisory_xact_lock(hashtext('ashcan_lake'), 0)");
}

/** Before any write: afterwards, what is filed under the schema's name is this lake's. Another lake's records stay, aside. */
export function claimName(session: LakeSession): Promise<void> {
  return session.transaction("step", async () => {
    const found = await findRecords(session);
    if (!found.isNameTaken && (found.own?.key ?? session.schema) === session.schema) return;
    await lockRecords(session);
    const { own, isNameTaken } = await findRecords(session);
    if (isNameTaken) await refile(session, session.schema, `${session.schema} (until ${new Date().toISOString()})`);
    if (own && own.key !== session.schema) await refile(session, own.key, session.schema);
  });
}

/** To remember with each write. */
export async function presentIdentity(session: LakeSession): Promise<Record<string, Identity>> {
  return { [IDENTITY]: await identityOf(session) };
}

/** Records with no identity show only that the horizon's snapshot was there when the horizon reached it. */
function lastSeen({ identity }: Filed, { horizon_history }: CatalogState): Identity["newest"] {
  if (identity) return identity.newest;
  const step = horizon_history.at(-1);
  return step
    ? { snapshot: step.snapshot, time: new Date(Date.parse(step.since) + CLOCK_SLACK_MS).toISOString() }
    : null;
}

/** Whether the lake has gone back since its records were written, as when it is loaded from an older dump. */
export async function isRewound(session: LakeSession, filed: Filed, state: CatalogState): Promise<boolean> {
  const seen = lastSeen(filed, state);
  if (!seen) return false;
  const snapshots = session.lake("ducklake_snapshot");
  const [rewound] = await session.row(
    `SELECT (SELECT max(snapshot_id) FROM ${snapshots}) < $1
       OR EXISTS (SELECT FROM ${snapshots} WHERE snapshot_id = $1 AND snapshot_time > $2)`,
    [seen.snapshot, seen.time],
  );
  return rewound === "t";
}
