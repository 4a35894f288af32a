// The ways round what blocks a restore. Each is offered once a preview has called for it, and then stays.
import type { VNode } from "preact";
import { useRef } from "preact/hooks";
import type { Input } from "../../api/call.ts";
import { useQuery } from "../../api/hooks.ts";
import { Checkbox, Select } from "../../ui/fields.tsx";
import { LABELS } from "../../ui/labels.ts";
import { DroppedColumns } from "./dropped-columns.tsx";
import type { Report } from "./restore-preview.tsx";

type Switch = "with_children" | "skip_conflicts" | "reparent";
export type Options = Pick<
  Input<"trash.restore">,
  Switch | "drop_columns" | "rename" | "triggers" | "cast" | "into" | "table"
>;

interface Changing {
  options: Options;
  change(changes: Options): void;
}

const HINTS: Record<Switch, string> = {
  with_children: "Rows that refer to these, and were deleted in the same transaction.",
  skip_conflicts:
    "They stay in the trash with their children, and the others go back. Links that cannot be put back are given up.",
  reparent: "The rows then belong to whichever row has their parent's key now.",
};

const CASTS = [
  ["refuse", "Do not cast: the migration converted the values"],
  ["cast", LABELS.cast],
] as const;

const TRIGGER_PROBLEMS = ["values_changed", "rows_skipped", "trigger_conflict"];

const TRIGGERS = [
  ["fire", "Fire them, and keep the rows exact"],
  ["accept", LABELS.triggers_accept],
  ["skip", LABELS.triggers_skip],
] as const;

export function RestoreOptions({ report, options, change }: Changing & { report: Report | undefined }): VNode {
  const seen = useRef(new Set<string>()).current;
  for (const { code } of report ? [...report.problems, ...report.conflicts, ...report.notes] : []) seen.add(code);
  const checkbox = (name: Switch, calledFor: boolean): VNode | false =>
    (calledFor || name in options) && (
      <Checkbox hint={HINTS[name]} checked={options[name] ?? false} onChecked={(on) => change({ [name]: on })}>
        {LABELS[name]}
      </Checkbox>
    );
  return (
    <>
      {checkbox("with_children", seen.has("children_left"))}
      {checkbox("skip_conflicts", Boolean(report?.conflict_count) || seen.has("links_lost"))}
      {checkbox("reparent", seen.has("parent_replaced"))}
      <DroppedColumns report={report} change={change} />
      {seen.has("type_changed") && (
        <Select
          label="Changed types"
          options={CASTS}
          value={options.cast ? "cast" : "refuse"}
          onValue={(choice) => change({ cast: choice === "cast" })}
        />
      )}
      {TRIGGER_PROBLEMS.some((code) => seen.has(code)) && (
        <Select
          label="Insert triggers"
          options={TRIGGERS}
          value={options.triggers ?? "fire"}
          onValue={(triggers) => change({ triggers: triggers as Options["triggers"] })}
        />
      )}
    </>
  );
}

/** For a copy of a whole batch: a table that exists takes the rows of one table only. */
export function CopiedTable({ id, options, change }: Changing & { id: number }): VNode | null {
  const tables = useQuery("trash.show", { id }).data?.parts.map(({ table }) => table) ?? [];
  if (tables.length < 2) return null;
  return (
    <Select
      label={LABELS.table}
      options={[["", "Every table, each to a new one"], ...tables]}
      value={options.table ?? ""}
      onValue={(table) => change({ table: table || undefined })}
    />
  );
}
