// Makes commits durable, one at a time. A commit that came too late keeps its place, and the lease, while DuckLake
// pauses and tries again. Without that, a busy writer would win every time and the others run out of retries.
import { setImmediate as nextTurn, setTimeout as sleep } from "node:timers/promises";
import type { Update } from "@ashcan/catalog";
import type { Edits, PagedView } from "@ashcan/catalog-pages";
import type { SlateCatalog } from "@ashcan/catalog-slatedb";
import { hasCode } from "@ashcan/core";
import { asSqlError, conflict, stopping } from "../errors.ts";
import type { NewFiles, Renaming } from "./new-files.ts";
import { memoryOf, type Ticket, WRITER, wasMade } from "./outcome.ts";
import type { Offer, Place } from "./place.ts";
import { isTidying, type Proposal, planCommit } from "./plan.ts";

/** For each conflict in a row. DuckLake's pauses grow from 0.1 s to 3.8 s at the tenth. */
const RETRY_WAIT_MS = 1_000;
/** For a client that is on its way to commit. */
const COMMIT_WAIT_MS = 20_000;
const RESERVED_MS = 1_000;
/** The lease has no queue, so between two commits other processes get a moment to take it. */
const YIELD_MS = 20;

export interface Witness {
  /** Called before an attempt can reach the store. */
  attempting(client: number, ticket: Ticket): Promise<void>;
  /** Called once the client has its answer, with the catalog before and after the commit. */
  committed(before: PagedView, after: PagedView): Promise<void>;
  warn(text: string): void;
}

interface Final {
  readonly view: PagedView;
  readonly offer: Offer;
  readonly edits: Awaited<ReturnType<typeof planCommit>>;
}

/** Answers the place's offers, under the lease, until one can be committed or the client has no more. */
async function finalOffer(view: PagedView, place: Place): Promise<Final | undefined> {
  let planned: { proposal: Proposal; edits: Final["edits"] } | undefined;
  for (let offer = await place.next(); offer; offer = await place.next()) {
    const { proposal } = offer;
    try {
      if (planned?.proposal !== proposal) planned = { proposal, edits: await planCommit(view, proposal, WRITER) };
    } catch (error) {
      // Until the client has heard of it, and parks the place or gives it up.
      place.until = Date.now() + (asSqlError(error).isConflict ? COMMIT_WAIT_MS : 0);
      offer.reject(error);
      continue;
    }
    if (offer.isFinal) return { view, offer, edits: planned.edits };
    place.until = Date.now() + COMMIT_WAIT_MS;
    offer.resolve();
  }
  return undefined;
}

export class Committer {
  private readonly catalog: SlateCatalog;
  private readonly server: string;
  private readonly witness: Witness;
  private readonly newFiles: NewFiles;
  private readonly inLine = new Set<Place>();
  /** The places of commits that DuckLake has yet to try again. */
  private readonly parked = new Set<Place>();
  private line: Promise<unknown> = Promise.resolve();
  private serial = 0;

  constructor(catalog: SlateCatalog, server: string, witness: Witness, newFiles: NewFiles) {
    this.catalog = catalog;
    this.server = server;
    this.witness = witness;
    this.newFiles = newFiles;
  }

  /** Asks for the lease while the working copy still runs the commit's statements, for which it does not wait long. */
  async reserve(place: Place): Promise<void> {
    if (this.inLine.has(place)) return;
    this.join(place, RESERVED_MS);
    // The request must be on its way first, since the embedded working copy blocks this thread.
    await nextTurn();
  }

  /** Resolves when the place has the lease and the commit could be made. */
  prepare(place: Place, proposal: Proposal): Promise<void> {
    this.join(place, COMMIT_WAIT_MS);
    return place.submit(proposal, false);
  }

  /** Resolves once it is durable, and rejects only when it never will be. */
  commit(place: Place, proposal: Proposal): Promise<void> {
    this.join(place, COMMIT_WAIT_MS);
    return place.submit(proposal, true);
  }

  /** After a conflict, in the store or in the working copy. */
  park(place: Place): void {
    const conflicts = ++place.conflicts;
    this.join(place, conflicts * RETRY_WAIT_MS);
    this.parked.add(place);
    setTimeout(() => place.conflicts === conflicts && this.parked.delete(place), COMMIT_WAIT_MS);
  }

  /** For a transaction that is a retry. DuckDB's pool mostly gives it the same connection as before. */
  resume(client: number): Place | undefined {
    const parked = [...this.parked];
    const place = parked.findLast((it) => it.client === client) ?? parked.find((it) => this.inLine.has(it));
    if (!place) return undefined;
    this.parked.delete(place);
    place.client = client;
    this.join(place, COMMIT_WAIT_MS);
    return place;
  }

  /** Fails the commits that have not reached the store, other than the end of a flush. */
  refuseWaiting(): void {
    for (const place of this.inLine) {
      if (place.offer && isTidying(place.offer.proposal)) continue;
      place.take()?.reject(stopping());
      place.giveUp();
    }
  }

  private join(place: Place, waitMs: number): void {
    place.until = Date.now() + waitMs;
    if (this.inLine.has(place)) return;
    this.inLine.add(place);
    this.line = this.line.then(() => this.serve(place));
  }

  private async serve(place: Place): Promise<void> {
    const ticket = { server: this.server, serial: ++this.serial };
    let final: Final | undefined;
    let files: Renaming | undefined;
    let hasLeft = false;
    let othersWait = false;
    const leave = (): void => {
      if (hasLeft) return;
      hasLeft = true;
      this.inLine.delete(place);
      // An offer may have come in the same instant.
      if (place.offer) this.join(place, 0);
      othersWait = this.inLine.size > 0;
    };
    const plan = async (view: PagedView): Promise<Update<undefined> & Edits> => {
      final = await finalOffer(view, place);
      if (!final) {
        leave();
        return { result: undefined };
      }
      files = await this.newFiles.rename(view, final.edits.tables ?? new Map());
      if (!isTidying(final.offer.proposal)) await this.witness.attempting(place.client, ticket);
      return { result: undefined, ...final.edits, tables: files.tables, remember: memoryOf(ticket) };
    };
    const acknowledge = async (): Promise<void> => {
      await files?.settle(true);
      leave();
      final?.offer.resolve();
    };
    const whenDurable = async (after: PagedView): Promise<void> => {
      if (!final) return;
      await acknowledge();
      await this.witness.committed(final.view, after);
    };
    try {
      await this.catalog.update("commit", WRITER, plan, { justRead: true, whenDurable });
    } catch (error) {
      if (hasLeft) return;
      if (final && (await wasMade(this.catalog, ticket, this.witness.warn))) await acknowledge();
      else {
        await files?.settle(false);
        (final?.offer ?? place.take())?.reject(hasCode(error, "lease_lost") ? conflict() : error);
        leave();
      }
    }
    if (othersWait) await sleep(YIELD_MS);
  }
}
