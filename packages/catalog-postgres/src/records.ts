// The horizon, pins and audit trail of a live lake, in a schema of Ashcan's own.
import {
  type AuditDraft,
  type AuditEntry,
  type CatalogState,
  catalogError,
  EMPTY_TRAIL,
  INITIAL_STATE,
  sealEntry,
  type TrailHead,
} from "@ashcan/catalog";
import type { LakeSession } from "./database.ts";
import { findRecords, isRewound, lockRecords, presentIdentity } from "./identity.ts";
import recordsSql from "./records.sql?raw";

const FORMAT = 1;
const TRAIL_BATCH = 500;

export class Records {
  /** False until Ashcan first writes something about this lake. */
  exists = false;
  state: CatalogState = INITIAL_STATE;
  head: TrailHead = EMPTY_TRAIL;
  unfinished: { excision: string; progress: string } | undefined;
  /** Under the lock, it is the schema's name. */
  readonly key: string;
  private readonly session: LakeSession;

  private constructor(session: LakeSession, key: string) {
    this.session = session;
    this.key = key;
  }

  static async read(session: LakeSession): Promise<Records> {
    const { own } = await findRecords(session);
    const records = new Records(session, own?.key ?? session.schema);
    if (!own) return records;
    const [format, state, excision, progress] = await session.row(
      "SELECT format, state, excision, progress FROM ashcan_lake.catalogs WHERE lake = $1",
      [own.key],
    );
    if (!state) return records;
    if (Number(format) > FORMAT) {
      throw catalogError("catalog_format_too_new", "A newer release of Ashcan manages this lake. Upgrade to use it.");
    }
    records.exists = true;
    records.state = JSON.parse(state);
    records.unfinished = excision && progress ? { excision, progress } : undefined;
    if (await isRewound(session, own, records.state)) {
      // The ids below the horizon may now be those of history that nobody gave up. Pins stay, since they only keep.
      records.state = { ...records.state, retain_from: 0, horizon_history: [], excised_before: 0 };
      records.unfinished = undefined;
    }
    for await (const [newest] of records.trail("newest_first", undefined, 1)) {
      if (newest) records.head = { sequence: newest.sequence, hash: newest.hash };
      break;
    }
    return records;
  }

  /** Within a transaction, before any other write. Stores the records as they were read, and notes whose they are. */
  async install(): Promise<void> {
    if (!this.exists) await this.create();
    await this.set("state", this.state);
    if (!this.unfinished) await this.set("excision", null);
    await this.remember(await presentIdentity(this.session));
  }

  private async create(): Promise<void> {
    await lockRecords(this.session);
    const [schema, tables] = await this.session.row(
      "SELECT to_regnamespace('ashcan_lake'), to_regclass('ashcan_lake.catalogs')",
    );
    if (!schema) await this.session.run("CREATE SCHEMA IF NOT EXISTS ashcan_lake");
    if (!tables) await this.session.run(recordsSql);
    await this.session.run("INSERT INTO ashcan_lake.catalogs (lake, format, state) VALUES ($1, $2, $3)", [
      this.key,
      FORMAT,
      JSON.stringify(this.state),
    ]);
    this.exists = true;
  }

  async *trail(
    order: "oldest_first" | "newest_first",
    before?: number,
    size = TRAIL_BATCH,
  ): AsyncGenerator<AuditEntry[]> {
    const ascending = order === "oldest_first";
    let [above, below] = [0, before ?? Number.MAX_SAFE_INTEGER];
    while (this.exists) {
      const rows = await this.session.rows(
        `SELECT sequence, entry FROM ashcan_lake.audit WHERE lake = $1 AND sequence > $2 AND sequence < $3
         ORDER BY sequence ${ascending ? "ASC" : "DESC"} LIMIT ${size}`,
        [this.key, above, below],
      );
      if (rows.length > 0) yield rows.map(([, entry]) => JSON.parse(entry as string));
      if (rows.length < size) return;
      if (ascending) above = Number(rows.at(-1)?.[0]);
      else below = Number(rows.at(-1)?.[0]);
    }
  }

  async append(draft: AuditDraft): Promise<AuditEntry> {
    const entry = sealEntry(this.head, draft);
    await this.session.run("INSERT INTO ashcan_lake.audit VALUES ($1, $2, $3)", [
      this.key,
      entry.sequence,
      JSON.stringify(entry),
    ]);
    this.head = entry;
    return entry;
  }

  /** Only the trail's last entry can take new facts without breaking the chain. */
  async amend(entry: AuditEntry, facts: Readonly<Record<string, unknown>>): Promise<AuditEntry> {
    const amended = sealEntry({ sequence: entry.sequence - 1, hash: entry.previous_hash }, { ...entry, ...facts });
    await this.session.run("UPDATE ashcan_lake.audit SET entry = $3 WHERE lake = $1 AND sequence = $2", [
      this.key,
      entry.sequence,
      JSON.stringify(amended),
    ]);
    return amended;
  }

  async set(column: "state" | "excision" | "progress", value: object | null): Promise<void> {
    await this.session.run(`UPDATE ashcan_lake.catalogs SET ${column} = $2 WHERE lake = $1`, [
      this.key,
      value && JSON.stringify(value),
    ]);
  }

  async remember(values: Readonly<Record<string, unknown>>): Promise<void> {
    await this.session.run(
      `INSERT INTO ashcan_lake.remembered SELECT $1, * FROM unnest($2::text[], $3::json[])
       ON CONFLICT (lake, key) DO UPDATE SET value = excluded.value`,
      [this.key, Object.keys(values), Object.values(values).map((value) => JSON.stringify(value))],
    );
  }

  async recall(key: string): Promise<unknown> {
    if (!this.exists) return undefined;
    const [value] = await this.session.row("SELECT value FROM ashcan_lake.remembered WHERE lake = $1 AND key = $2", [
      this.key,
      key,
    ]);
    return value ? JSON.parse(value) : undefined;
  }
}
