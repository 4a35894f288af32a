// DuckDB deletes the files that it wrote whenever it does not hear that their commit succeeded, and no server can make
// sure that it hears. So the catalog takes each new file under a second name, which DuckDB never knew. The first name
// is removed once the commit is durable, and the second if it never will be.
import { randomBytes } from "node:crypto";
import {
  type CatalogView,
  type Fields,
  type Row,
  resolvePath,
  select,
  setting,
  shapeOf,
  toFields,
  toRow,
  type Where,
} from "@ashcan/catalog";
import { type DataLocation, type Duplicated, inParallel, openDataLocation } from "@ashcan/catalog-cleanup";
import type { TableEdit } from "@ashcan/catalog-pages";
import { unreachableFiles } from "../errors.ts";

const FILE_TABLES = ["ducklake_data_file", "ducklake_delete_file"];
/** The random end of the UUID in a name of DuckLake's own. */
const RANDOM_END = /(?<=\bducklake-[0-9a-f-]{24})[0-9a-f]{12}(?=(-delete)?\.(parquet|puffin)$)/;
/** How long a data path that could not be opened is left alone, since finding that out can take seconds. */
const UNREACHABLE_MS = 10_000;

type Tables = ReadonlyMap<string, TableEdit>;

interface NewFile {
  readonly table: string;
  readonly row: Row;
  readonly fields: Fields;
}

interface Pair {
  readonly paths: Record<keyof Duplicated, string>;
  readonly stored: Duplicated;
}

export interface Renaming {
  /** The commit's edits, with the second names. */
  readonly tables: Tables;
  /** Once it is known whether the commit was made. It never fails. */
  settle(isMade: boolean): Promise<void>;
}

/** Not a file that was only ended, nor one of the user's own, which `ducklake_add_data_files` gives a mapping. */
function newFilesIn(tables: Tables): NewFile[] {
  if (!tables.get("ducklake_snapshot")?.add?.length) return [];
  return FILE_TABLES.flatMap((table) => {
    const { add = [], remove = [], create } = tables.get(table) ?? {};
    const known = new Set(remove.map((row) => toFields(shapeOf(table), row).path));
    return (create ? [] : add)
      .map((row) => ({ table, row, fields: toFields(shapeOf(table), row) }))
      .filter(({ fields }) => !known.has(fields.path) && fields.mapping_id == null)
      .filter(({ fields }) => RANDOM_END.test(String(fields.path)));
  });
}

/** The commit itself may make the table, and its schema. */
async function folderOf(view: CatalogView, tables: Tables, dataPath: string, tableId: number): Promise<string> {
  const find = async (table: string, key: string, id: number): Promise<Fields | undefined> => {
    const where: Where = { [key]: id };
    const added = (tables.get(table)?.add ?? []).map((row) => toFields(shapeOf(table), row));
    return added.find((row) => row[key] === id) ?? (await select(view, table, where)).at(-1);
  };
  const table = await find("ducklake_table", "table_id", tableId);
  return resolvePath(dataPath, await find("ducklake_schema", "schema_id", Number(table?.schema_id)), table);
}

export class NewFiles {
  private readonly warn: (text: string) => void;
  private readonly allowUnreachable: boolean;
  private readonly places = new Map<string, Promise<DataLocation>>();
  private readonly checked = new Set<DataLocation>();

  constructor(warn: (text: string) => void, allowUnreachable: boolean) {
    this.warn = warn;
    this.allowUnreachable = allowUnreachable;
  }

  /** A file that this process cannot reach fails the commit or, if that is allowed, keeps its name. */
  async rename(view: CatalogView, tables: Tables): Promise<Renaming> {
    const files = newFilesIn(tables);
    if (files.length === 0) return { tables, settle: async () => {} };
    const dataPath = (await setting(view, "data_path")) ?? "";
    const folders = new Map<unknown, string>();
    for (const id of new Set(files.map(({ fields }) => fields.table_id)))
      folders.set(id, await folderOf(view, tables, dataPath, Number(id)));

    const opening = this.open(dataPath);
    const renamed = new Map<Row, Row>();
    const pairs: Pair[] = [];
    let failure: unknown;
    await inParallel(files, async ({ table, row, fields }) => {
      const second = { ...fields, path: String(fields.path).replace(RANDOM_END, randomBytes(6).toString("hex")) };
      const folder = folders.get(fields.table_id) as string;
      const paths = { first: resolvePath(folder, fields), second: resolvePath(folder, second) };
      try {
        pairs.push({ paths, stored: await (await opening).duplicate(paths.first, paths.second) });
        renamed.set(row, toRow(shapeOf(table), second));
      } catch (error) {
        failure ??= error;
      }
    });
    const settle = async (isMade: boolean): Promise<void> => {
      if (pairs.length > 0) await this.remove(await opening, pairs, isMade ? "first" : "second");
    };
    if (failure && !this.allowUnreachable) {
      await settle(false);
      throw unreachableFiles(failure as Error);
    }

    const edited = new Map(tables);
    for (const table of new Set(files.map((file) => file.table))) {
      const edit = tables.get(table);
      edited.set(table, { ...edit, add: edit?.add?.map((row) => renamed.get(row) ?? row) ?? [] });
    }
    return { tables: edited, settle };
  }

  /** Looks once whether it worked, since a role that may not delete versions would keep every file twice. */
  private async remove(place: DataLocation, pairs: readonly Pair[], which: keyof Duplicated): Promise<void> {
    await place.remove(pairs.map(({ stored }) => stored[which]));
    if (this.checked.has(place)) return;
    this.checked.add(place);
    const left = await place.find(pairs[0]?.paths[which] ?? "").catch(() => undefined);
    if (!left?.versions.length) return;
    this.warn(
      `The server could not delete under ${place.location}, so new files stay there under two names. Give it the ` +
        "right to delete files and their versions. `ducklake_delete_orphaned_files` removes the spare ones.",
    );
  }

  private open(dataPath: string): Promise<DataLocation> {
    const known = this.places.get(dataPath);
    if (known) return known;
    const opening = openDataLocation(dataPath, process.cwd());
    this.places.set(dataPath, opening);
    // Where commits are refused meanwhile, each deserves a new attempt.
    const aloneMs = this.allowUnreachable ? UNREACHABLE_MS : 0;
    opening.catch(() => setTimeout(() => this.places.delete(dataPath), aloneMs).unref());
    return opening;
  }
}
