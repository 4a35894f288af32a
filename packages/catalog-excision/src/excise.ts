// An excision from request to receipt: plan, refuse, back up, remove, and account for what is left.
import { isDeepStrictEqual } from "node:util";
import {
  type Copy,
  type ExcisionRequest,
  type ExcisionResult,
  mayBeCached,
  nextEntryId,
  planExcision,
  previewOf,
  refuseBeyondPreview,
  refuseUnlessSafe,
  unannounced,
  type Writer,
  workingCopies,
} from "@ashcan/catalog";
import { QUEUE } from "@ashcan/catalog-pages";
import { prepareBackups } from "./backups.ts";
import { amountsOf, draftOf, entryType, jobKey, resultOf } from "./record.ts";
import type { ExcisionStore, HeldStore } from "./store.ts";

export async function excise(store: ExcisionStore, request: ExcisionRequest, writer: Writer): Promise<ExcisionResult> {
  if (request.dryRun) {
    const { plan, removal } = await store.rehearse((view) => planExcision(view, request.target));
    return { ...resultOf(plan, removal), preview: previewOf(amountsOf(request.target, removal)) };
  }
  return store.hold(async (held) =>
    withReceipt(held, (await doneAlready(held, request, writer)) ?? (await carryOut(store, held, request, writer))),
  );
}

export async function withReceipt(held: HeldStore, done: ExcisionResult): Promise<ExcisionResult> {
  const [queued, served, isCached, owed] = await held.read(
    async (view) =>
      [await view.count(QUEUE.name), workingCopies(view), mayBeCached(view), unannounced(view.state)] as const,
  );
  // An earlier excision that stopped before its snapshot gave no receipt, so this one warns for it too.
  const result = { ...done, attach_again: done.attach_again || (isCached && Boolean(owed?.definitions)) };
  const mayBoundsReturn = isCached && (done.bounds_recomputed > 0 || Boolean(owed?.bounds));
  const receipt = await held.receipt(result);
  const remaining_copies = [
    ...receipt.remaining_copies,
    ...outsideCopies(result, queued, mayBoundsReturn),
    ...served,
    ...result.kept,
  ];
  return { ...result, receipt: { ...receipt, remaining_copies } };
}

/** By an interrupted run of the same request, or by an earlier invocation of the same job. */
async function doneAlready(
  held: HeldStore,
  { target, backup }: ExcisionRequest,
  { jobId }: Writer,
): Promise<ExcisionResult | undefined> {
  // Interrupted work is finished even if this excision is then refused.
  const finished = await held.finishInterrupted();
  if (finished && !backup && isDeepStrictEqual(finished.asked, target)) return finished.result;
  if (!jobId) return undefined;
  return held.read((view) => view.recall(jobKey(jobId, "excise"))) as Promise<ExcisionResult | undefined>;
}

async function carryOut(
  store: ExcisionStore,
  held: HeldStore,
  request: ExcisionRequest,
  { caller }: Writer,
): Promise<ExcisionResult> {
  const started = new Date();
  const { plan, entry } = await held.read(async (view) => {
    const id = held.reservedId ?? (await nextEntryId(view.trail("newest_first"), entryType(request), started));
    return {
      plan: await planExcision(view, request.target, started),
      entry: draftOf(view, request, { id, started, caller }),
    };
  });
  refuseUnlessSafe(plan.checks);
  if (request.preview) {
    // Counted after the plan was made: a live lake's history can only have grown since.
    const { removal } = await store.rehearse((view) => planExcision(view, request.target));
    refuseBeyondPreview(request.preview, amountsOf(request.target, removal));
  }
  await held.prepare(plan, entry.id);
  const { made, rewritten, kept } = await held.read((view) =>
    prepareBackups(
      held,
      { catalog: view, plan, id: entry.id, replacedFiles: request.replacedFiles ?? [] },
      request.backup,
    ),
  );
  return held.remove({
    asked: request.target,
    plan: { ...plan, kept: [...kept, ...plan.kept] },
    entry: { ...entry, backup: made, backups_rewritten: rewritten },
  });
}

function outsideCopies({ attach_again }: ExcisionResult, queued: number, mayBoundsReturn: boolean): Copy[] {
  const copies: Copy[] = [];
  if (queued > 0) {
    const detail = `The deletion queue holds ${queued} paths, and their Parquet files are untouched. \`ashcan cleanup\` deletes both.`;
    copies.push({ kind: "queued_paths", detail });
  }
  if (mayBoundsReturn) {
    const detail =
      "If DuckDB committed during the excision, it may have written old table-wide bounds back. Ashcan looks for those, and narrows them in a further excision.";
    copies.push({ kind: "bound", detail });
  }
  if (attach_again) {
    const detail =
      "A DuckDB process that is attached still has the removed names, and cannot use their table safely. Detach, and attach again.";
    copies.push({ kind: "attached_process", detail });
  }
  return copies;
}
