// Adds and changes single rows of DuckLake's tables, within the open transaction.
import { catalogError, type Fields, groupBy, orderOf, quoteName, type RowEdit, toJson } from "@ashcan/catalog";
import type { LakeSession } from "./database.ts";
import { LOCK_TIMEOUT, sqlState, UNIQUE_VIOLATION } from "./errors.ts";
import type { Tables } from "./tables.ts";

function asJson(fields: Fields): object {
  return Object.fromEntries(Object.entries(fields).map(([name, value]) => [name, toJson(value)]));
}

function changedMeanwhile(table: string): Error {
  return catalogError("catalog_rewritten", `DuckDB changed ${table} meanwhile. Try again.`);
}

/** Of a statement that met one of DuckDB's commits. */
function failed(table: string): (error: unknown) => never {
  return (error) => {
    throw sqlState(error) === UNIQUE_VIOLATION || sqlState(error) === LOCK_TIMEOUT ? changedMeanwhile(table) : error;
  };
}

/**
 * The rows were read when `newest` was the newest snapshot. One may have been ended since, but if a value that is to
 * be replaced has changed, nothing is written.
 */
export async function writeRowEdits(
  session: LakeSession,
  tables: Tables,
  edits: readonly RowEdit[],
  newest: number,
): Promise<void> {
  const updates = edits.filter((edit) => "row" in edit);
  for (const alike of groupBy(updates, ({ table, set }) => `${table} ${Object.keys(set)}`).values()) {
    const { table, set } = alike[0] as (typeof updates)[number];
    const name = tables.name(table);
    const columns = Object.keys(set).map(quoteName);
    const same = [
      ...orderOf(table).map((id) => `coalesce(t.${id}, -1) = coalesce(was.${id}, -1)`),
      ...columns.map((column) => `t.${column} IS NOT DISTINCT FROM was.${column}`),
    ];
    if (tables.has(table, "end_snapshot"))
      same.push(
        `(CASE WHEN t.end_snapshot <= ${newest} THEN t.end_snapshot END) IS NOT DISTINCT FROM was.end_snapshot`,
      );
    const { count } = await session
      .run(
        `UPDATE ${name} AS t SET ${columns.map((column) => `${column} = becomes.${column}`).join(", ")}
       FROM ROWS FROM (unnest($1::json[]), unnest($2::json[])) AS edit (was, becomes),
         json_populate_record(NULL::${name}, edit.was) AS was,
         json_populate_record(NULL::${name}, edit.becomes) AS becomes
       WHERE ${same.join(" AND ")}`,
        [alike.map(({ row }) => JSON.stringify(asJson(row))), alike.map((edit) => JSON.stringify(asJson(edit.set)))],
      )
      .catch(failed(table));
    if (count < alike.length) throw changedMeanwhile(table);
  }
  const additions = edits.filter((edit) => "add" in edit);
  for (const [table, rows] of groupBy(additions, (edit) => edit.table)) {
    const name = tables.name(table);
    await session
      .run(`INSERT INTO ${name} SELECT * FROM json_populate_recordset(NULL::${name}, $1)`, [
        JSON.stringify(rows.map(({ add }) => asJson(add))),
      ])
      .catch(failed(table));
  }
}
