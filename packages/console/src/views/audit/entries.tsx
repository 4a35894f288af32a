import { count, number } from "@ashcan/core";
import type { VNode } from "preact";
import type { Output } from "../../api/call.ts";
import { moment, words } from "../../format.ts";
import { href } from "../../router.ts";
import { Button } from "../../ui/button.tsx";
import { Dialog, showDialog } from "../../ui/dialog.tsx";
import { type Column, List } from "../../ui/list.tsx";
import { Badge } from "../../ui/page.tsx";
import type { Tone } from "../../ui/states.tsx";

type Entry = Output<"audit.list">["entries"][number];

export const TYPES: Readonly<Record<string, readonly [string, Tone]>> = {
  restore: ["Restore", "good"],
  copy: ["Copy", "good"],
  purge: ["Purge", "bad"],
  expire: ["Expiry", "bad"],
  excision: ["Excision", "bad"],
  erase: ["Erasure", "bad"],
  cleanup: ["Cleanup", "bad"],
  hold: ["Hold", "warning"],
  release: ["Release", "warning"],
  unprotect: ["Unprotect", "warning"],
  gc: ["Horizon", "neutral"],
  pin: ["Pin", "neutral"],
  unpin: ["Unpin", "neutral"],
  retention: ["Retention", "neutral"],
  import: ["Import", "neutral"],
  repair: ["Repair", "neutral"],
  compact: ["Compaction", "neutral"],
  backup_expiry: ["Backup expiry", "neutral"],
  backup_export: ["Backup export", "warning"],
  reconcile: ["Reconciled", "neutral"],
  configure: ["Settings", "neutral"],
};

/** The trail does not name a lake's tables, since a name may be what had to go. */
function describeTarget(target: unknown): string | undefined {
  if (typeof target === "string") return target;
  const { table_id, key_count } = (target ?? {}) as { table_id?: number; key_count?: number };
  if (table_id !== undefined) return `History of table ${table_id}`;
  return key_count === undefined ? undefined : count(key_count, "version");
}

function subjectOf({ batch_ids, tables, target, before_snapshot, snapshot, retain_from, id }: Entry): string {
  const batches = Array.isArray(batch_ids) ? batch_ids : [];
  const parts = [
    batches.length > 0 && (batches.length === 1 ? `Batch ${batches[0]}` : count(batches.length, "batch", "batches")),
    Array.isArray(tables) && tables.join(", "),
    typeof before_snapshot === "number" ? `History before snapshot ${before_snapshot}` : describeTarget(target),
    typeof retain_from === "number" && `Moved to snapshot ${retain_from}`,
    typeof snapshot === "number" && `Snapshot ${snapshot}`,
  ];
  return parts.filter(Boolean).join(" · ") || id;
}

function EntryDialog({ entry }: { entry: Entry }): VNode {
  return (
    <Dialog wide title="Audit entry">
      <dl class="record">
        {Object.entries(entry).map(([name, value]) => (
          <div key={name}>
            <dt>{words(name)}</dt>
            <dd>{typeof value === "string" ? value : JSON.stringify(value, null, Array.isArray(value) ? 0 : 2)}</dd>
          </div>
        ))}
      </dl>
    </Dialog>
  );
}

/** An excision by release 0.1.0 has a receipt too, though its entry does not say so. */
function receiptOf({ receipt, type, id }: Entry): string | undefined {
  if (type === "excision") return id;
  return typeof receipt === "string" ? receipt : undefined;
}

function Actions({ entry, catalog }: { entry: Entry; catalog: string | undefined }): VNode {
  const receipt = receiptOf(entry);
  return (
    <>
      {receipt && (
        <Button tone="quiet" label={`Receipt ${receipt}`} href={href(["receipts", receipt], { catalog })}>
          Receipt
        </Button>
      )}
      <Button tone="quiet" label={`Open entry ${entry.id}`} onClick={() => showDialog(<EntryDialog entry={entry} />)}>
        Open
      </Button>
    </>
  );
}

const COLUMNS: readonly Column<Entry>[] = [
  { title: "When", cell: ({ timestamp }) => <time dateTime={timestamp}>{moment(timestamp)}</time> },
  { title: "Type", cell: ({ type }) => <Badge tone={TYPES[type]?.[1]}>{TYPES[type]?.[0] ?? words(type)}</Badge> },
  {
    title: "What and why",
    kind: "main",
    cell: (entry) => (
      <>
        <span class="line">{subjectOf(entry)}</span>
        {entry.reason && <small class="line">{entry.reason}</small>}
      </>
    ),
  },
  {
    title: "Rows",
    kind: "number",
    cell({ rows_deleted, row_count }) {
      const rows = rows_deleted ?? row_count;
      return typeof rows === "number" && number(rows);
    },
  },
  { title: "Operator", cell: ({ operator }) => <span class="line">{operator}</span> },
  {
    title: "Chain",
    cell: ({ sequence, hash }) =>
      hash ? (
        <code>
          #{sequence} <span class="muted">{hash.slice(0, 7)}</span>
        </code>
      ) : (
        <span class="muted" title="Recorded in Postgres. The daily run adds it to the chain.">
          Not yet
        </span>
      ),
  },
];

export function Entries({ entries, catalog }: { entries: readonly Entry[]; catalog: string | undefined }): VNode {
  const actions: Column<Entry> = {
    title: "Actions",
    kind: "actions",
    cell: (entry) => <Actions entry={entry} catalog={catalog} />,
  };
  return <List label="Audit trail" columns={[...COLUMNS, actions]} items={entries} keyOf={({ id }) => id} />;
}
