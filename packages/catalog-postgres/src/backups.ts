// "Beside the catalog" is, for a live lake, in Ashcan's own schema: the one place that every client can reach.
import { randomUUID } from "node:crypto";
import { pipeline, Readable, Writable } from "node:stream";
import { finished } from "node:stream/promises";
import { createGunzip, createGzip } from "node:zlib";
import type { CatalogDump, CatalogSource } from "@ashcan/catalog";
import { BACKUP_DAYS, type Backup, catalogError, DAY_MS, parseTime } from "@ashcan/catalog";
import { readNdjson, writeNdjson } from "@ashcan/catalog-formats";
import type { LakeDatabase, LakeSession } from "./database.ts";
import { findRecords } from "./identity.ts";

const PART_BYTES = 1 << 20;

export interface Content {
  readonly id: string;
  readonly bytes: number;
}

export async function listBackups(session: LakeSession, key = session.schema): Promise<Backup[]> {
  const rows = await session.rows(
    "SELECT name, created_at, bytes FROM ashcan_lake.backups WHERE lake = $1 ORDER BY created_at, name",
    [key],
  );
  return rows.map(([name, created, bytes]) => ({
    name: String(name),
    location: `${session.location} (ashcan_lake.backups, ${name})`,
    created_at: new Date(parseTime(String(created))).toISOString(),
    expires_at: new Date(parseTime(String(created)) + BACKUP_DAYS * DAY_MS).toISOString(),
    bytes: Number(bytes),
  }));
}

/** Stores an export, a part to a transaction. It is no backup until `keepBackup` names it. */
export async function storeContent(session: LakeSession, dump: CatalogDump): Promise<Content> {
  const content = { id: randomUUID(), bytes: 0 };
  let part = 0;
  const store = async (bytes: Buffer): Promise<void> => {
    content.bytes += bytes.length;
    await session.run("INSERT INTO ashcan_lake.backup_parts VALUES ($1, $2, $3, $4)", [
      session.schema,
      content.id,
      part++,
      bytes,
    ]);
  };
  const gzip = createGzip({ level: 1, chunkSize: PART_BYTES });
  const parts = new Writable({ write: (bytes, _, done) => void store(bytes).then(() => done(), done) });
  pipeline(gzip, parts, () => {});
  await Promise.all([writeNdjson(dump, gzip), finished(parts)]);
  return content;
}

/** Makes a backup, or gives one new content and leaves its age as it was. */
export async function keepBackup(session: LakeSession, name: string, content: Content): Promise<void> {
  await session.run(
    `INSERT INTO ashcan_lake.backups VALUES ($1, $2, $3, now(), $4)
     ON CONFLICT (lake, name) DO UPDATE SET content = excluded.content, bytes = excluded.bytes`,
    [session.schema, name, content.id, content.bytes],
  );
}

/** Deletes what no backup names: replaced, expired or never finished. Only under that lake's lock. */
export async function deleteUnnamed(session: LakeSession, lake = session.schema): Promise<void> {
  await session.run(
    `DELETE FROM ashcan_lake.backup_parts
     WHERE lake = $1 AND content NOT IN (SELECT content FROM ashcan_lake.backups WHERE lake = $1)`,
    [lake],
  );
}

export async function deleteBackups(session: LakeSession, names: readonly string[]): Promise<void> {
  await session.run("DELETE FROM ashcan_lake.backups WHERE lake = $1 AND name = ANY ($2)", [session.schema, names]);
  await deleteUnnamed(session);
}

export function backupSource(database: LakeDatabase, name: string): CatalogSource {
  async function* parts(): AsyncGenerator<Buffer> {
    const session = await database.connect();
    try {
      await session.begin("snapshot");
      const { own } = await findRecords(session);
      for (let part = 0; ; part++) {
        const [bytes] = await session.row(
          `SELECT encode(p.bytes, 'base64') FROM ashcan_lake.backups JOIN ashcan_lake.backup_parts AS p USING (lake, content)
           WHERE lake = $1 AND name = $2 AND part = $3`,
          [own?.key, name, part],
        );
        if (!bytes && part === 0)
          throw catalogError("backup_not_found", "There is no such backup. `ashcan inspect` lists them.");
        if (!bytes) return;
        yield Buffer.from(bytes, "base64");
      }
    } finally {
      await session.release();
    }
  }
  return readNdjson(() =>
    pipeline(Readable.from(parts(), { objectMode: false }), createGunzip({ chunkSize: 1 << 18 }), () => {}),
  );
}
