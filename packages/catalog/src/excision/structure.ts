// Decides the small tables that define schemas, tables and columns. The exceptions to the rules all start here.

import type { CatalogView } from "../catalog.ts";
import { type Fields, inlinedTable } from "../model/spec.ts";
import { mayBeCached } from "../servers.ts";
import { groupBy, select } from "../view.ts";
import { TableColumns } from "./columns.ts";
import { dropOrExplain, inlinedData } from "./inlined.ts";
import { decideMapping } from "./mappings.ts";
import { RULES } from "./rules.ts";
import { type Scope, takes } from "./scope.ts";
import { decideSchema, decideTableVersions } from "./tables.ts";
import type { Copy } from "./types.ts";
import { Verdicts } from "./verdicts.ts";

export interface Structure {
  /** Every row of the `structure` tables and of the name mappings, by table. The rest hold these same objects. */
  readonly rows: ReadonlyMap<string, readonly Fields[]>;
  /** The versions that the target names. What belongs to one goes, even where the version itself must stay. */
  readonly taken: ReadonlySet<Fields>;
  readonly removed: ReadonlySet<Fields>;
  /** Rows that stay, with the values that they get. */
  readonly changed: ReadonlyMap<Fields, Fields>;
  readonly deadTables: ReadonlySet<number>;
  /** Inlined tables to drop whole. */
  readonly droppedInlined: ReadonlySet<string>;
  readonly kept: readonly Copy[];
  readonly attachAgain: boolean;
}

/** Whether new values take text out of a row, and do not merely move its beginning. */
export function isBlanking(values: Fields): boolean {
  return Object.keys(values).some((name) => name !== "begin_snapshot");
}

export async function planStructure(view: CatalogView, scope: Scope): Promise<Structure> {
  const verdicts = new Verdicts(scope.target, mayBeCached(view));
  const { taken, removed, droppedInlined } = verdicts;
  const rows = new Map([["ducklake_name_mapping", await select(view, "ducklake_name_mapping")]]);
  for (const rule of RULES.filter((it) => it.structure)) {
    const all = await select(view, rule.table);
    rows.set(rule.table, all);
    if (rule.life === "versioned") for (const row of all.filter(takes(scope, rule.table))) taken.add(row);
  }
  const of = (name: string): Fields[] => rows.get(`ducklake_${name}`) ?? [];
  const byTable = (all: readonly Fields[]): Map<number, Fields[]> => groupBy(all, (row) => Number(row.table_id));
  const [tables, columns, registry] = [byTable(of("table")), byTable(of("column")), byTable(of("inlined_data_tables"))];
  const mappings = byTable(await select(view, "ducklake_column_mapping"));
  const mappingEntries = groupBy(of("name_mapping"), (row) => row.mapping_id);
  const inlined = groupBy(await view.inlinedTables(), (shape) => inlinedTable(shape.name)?.tableId ?? -1);
  const schemaVersions = inlined.size > 0 ? await select(view, "ducklake_schema_versions") : [];
  const neighbours = [...of("table"), ...of("view")];

  for (const id of new Set([...tables.keys(), ...columns.keys(), ...registry.keys(), ...inlined.keys()])) {
    if (scope.tableIds && !scope.tableIds.has(id)) continue;
    const [versions, columnRows, shapes] = [tables.get(id) ?? [], columns.get(id) ?? [], inlined.get(id) ?? []];
    if (versions.every((row) => taken.has(row))) {
      verdicts.deadTables.add(id);
      for (const row of [...versions, ...columnRows, ...(registry.get(id) ?? [])]) removed.add(row);
      for (const shape of shapes) droppedInlined.add(shape.name);
      continue;
    }

    decideTableVersions(verdicts, versions, neighbours);
    const own = new TableColumns(verdicts, columnRows);
    for (const data of inlinedData(shapes, schemaVersions, versions)) {
      const why = own.areHeldBy(data)
        ? await dropOrExplain(view, scope, verdicts, data)
        : `DuckLake needs this version to read ${data.shape.name}. --table-id ${id} --all-versions takes it with the next.`;
      if (why) own.keepReadable(data, why);
    }
    own.decide();
    for (const row of registry.get(id) ?? []) if (droppedInlined.has(String(row.table_name))) removed.add(row);
    for (const mapping of mappings.get(id) ?? []) {
      const entries = mappingEntries.get(mapping.mapping_id) ?? [];
      await decideMapping(view, scope, verdicts, { mapping, entries, columnRows });
    }
  }

  for (const row of [...of("view"), ...of("macro")]) if (taken.has(row)) removed.add(row);
  const members = groupBy(
    [...neighbours, ...of("macro")].filter((row) => !removed.has(row)),
    (row) => row.schema_id,
  );
  for (const schema of of("schema"))
    if (taken.has(schema)) decideSchema(verdicts, schema, members.get(schema.schema_id) ?? []);

  const { changed, deadTables, kept, attachAgain } = verdicts;
  return { rows, taken, removed, changed, deadTables, droppedInlined, kept, attachAgain };
}
