// The working copy and its clients, in the worker's process.
import { randomBytes } from "node:crypto";
import type { Socket } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import { spareBackupFiles } from "@ashcan/catalog";
import type { SlateCatalog } from "@ashcan/catalog-slatedb";
import { Committer, type Witness } from "./commit/committer.ts";
import { NewFiles } from "./commit/new-files.ts";
import { WRITER } from "./commit/outcome.ts";
import { Connection } from "./connection.ts";
import { Edition } from "./copy/edition.ts";
import type { Engine } from "./copy/engine.ts";
import { WorkingCopy } from "./copy/working-copy.ts";
import { Flushes } from "./flushes.ts";
import type { Debt, Report, WorkerOptions } from "./orders.ts";
import { Client } from "./protocol/client.ts";
import { enlist, isDueForRenewal, type Listing, withdraw } from "./registry.ts";
import type { Shared } from "./transaction.ts";

/** How soon a server that nobody uses drops what was excised. */
const LOOK_MS = 2_000;
const LONGEST_FLUSH_MS = 120_000;

export interface Surroundings {
  tell(report: Report): Promise<void>;
  /** The working copy is gone, and another server must take over. */
  lost(): void;
}

async function startEngine(id: string, options: WorkerOptions, lost: () => void): Promise<Engine> {
  return options.workingCopy
    ? (await import("./copy/remote.ts")).remoteEngine(options.workingCopy, id, lost)
    : (await import("./copy/embedded.ts")).embeddedEngine(options.turnWaitMs);
}

export class Server implements Shared {
  readonly copy: WorkingCopy;
  readonly committer: Committer;
  readonly flushes = new Flushes();
  isStopping = false;
  private readonly catalog: SlateCatalog;
  private readonly listing: Listing;
  private readonly password: string;
  private readonly tell: Surroundings["tell"];
  private readonly connections = new Set<Connection>();

  private constructor(
    catalog: SlateCatalog,
    copy: WorkingCopy,
    listing: Listing,
    { password, allowUnreachableFiles }: WorkerOptions,
    { tell }: Surroundings,
  ) {
    this.catalog = catalog;
    this.copy = copy;
    this.listing = listing;
    this.password = password;
    this.tell = tell;
    const witness: Witness = {
      attempting: (client, ticket) => this.owe(client, { for: "commit", ticket }),
      committed: (before, after) => copy.advance(before, after),
      warn: (text) => void tell({ type: "warning", text }),
    };
    this.committer = new Committer(catalog, listing.id, witness, new NewFiles(witness.warn, allowUnreachableFiles));
    void this.follow();
  }

  static async start(catalog: SlateCatalog, options: WorkerOptions, around: Surroundings): Promise<Server> {
    const id = randomBytes(8).toString("hex");
    const starting = startEngine(id, options, around.lost);
    const read = async (): Promise<[Listing, Edition]> => {
      const { scratch = null, dropped = [] } = options.workingCopy ? await starting : {};
      await catalog.create(WRITER);
      // Before any row is read, so that no receipt can miss this copy.
      await enlist(catalog, { id, scratch, dropped });
      await spareBackupFiles(catalog, WRITER);
      return [{ id, scratch, dropped }, await catalog.read((view) => Edition.of(view, undefined))];
    };
    const [engine, [listing, first]] = await Promise.all([starting, read()]);
    try {
      return new Server(catalog, await WorkingCopy.open(catalog, engine, first), listing, options, around);
    } catch (error) {
      await engine.close().then(() => withdraw(catalog, id));
      throw error;
    }
  }

  async accept(id: number, socket: Socket, unanswered?: string): Promise<void> {
    const client = new Client(socket.setNoDelay());
    const connection = new Connection(id, client, this);
    this.connections.add(connection);
    try {
      if (unanswered === undefined) await client.admit(this.password);
      else this.flushes.note(id);
      await connection.serve(unanswered);
    } catch {
      // Whatever ended it has been said to the client, or the client has gone.
    }
    this.connections.delete(connection);
    client.close();
    await this.tell({ type: "closed", client: id });
  }

  owe(client: number, debt: Debt | null): Promise<void> {
    return this.tell({ type: "owing", client, debt });
  }

  /** Answers every commit that has reached the store, and lets flushes end. */
  async stop(): Promise<void> {
    this.isStopping = true;
    this.committer.refuseWaiting();
    const giveUpAt = Date.now() + LONGEST_FLUSH_MS;
    const isNeeded = (): boolean =>
      [...this.connections].some((it) => it.isCommitting) || (!this.flushes.areOver && Date.now() < giveUpAt);
    while (isNeeded()) await sleep(20);
    for (const connection of this.connections) connection.close();
    await this.copy.engine.close();
    await withdraw(this.catalog, this.listing.id);
  }

  private async follow(): Promise<void> {
    for (let lastWarning = ""; !this.isStopping; ) {
      await sleep(LOOK_MS);
      try {
        if (this.isStopping) return;
        await this.copy.catchUp();
        if (isDueForRenewal(this.copy.latest, this.listing.id) && !this.isStopping)
          await enlist(this.catalog, this.listing);
        lastWarning = "";
      } catch (error) {
        const text = `The working copy is behind the store. ${(error as Error).message}`;
        if (text !== lastWarning) await this.tell({ type: "warning", text });
        lastWarning = text;
      }
    }
  }
}
