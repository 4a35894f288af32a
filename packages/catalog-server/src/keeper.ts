// The process that the user starts. DuckDB deletes its new Parquet files if a socket drops during a commit, so two
// processes hold every socket, and either answers the commit if the other is killed. The keeper listens, and hands
// each socket to a worker, which does the serving.
import { type ChildProcess, fork } from "node:child_process";
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { type AddressInfo, createServer, type Server, type Socket } from "node:net";
import type { SlateCatalog } from "@ashcan/catalog-slatedb";
import { AshcanError, hasCode } from "@ashcan/core";
import { wasMade } from "./commit/outcome.ts";
import type { Debt, Order, Report, WorkerOptions } from "./orders.ts";
import { completed, ready } from "./protocol/messages.ts";

export interface ServeOptions {
  readonly catalog: SlateCatalog;
  /** A program that calls `runWorker`, and the plain JSON from which it opens the same catalog. */
  readonly worker: { readonly program: string; readonly catalog: unknown };
  readonly port: number;
  readonly password?: string | undefined;
  readonly workingCopy?: string | undefined;
  readonly turnWaitMs?: number | undefined;
  readonly allowUnreachableFiles?: boolean | undefined;
  warn(text: string): void;
}

export interface CatalogServer {
  /** With the password. */
  readonly url: string;
  /** Loads the working copy, which otherwise the first client does. */
  load(): Promise<{ isEmpty: boolean }>;
  stop(): Promise<void>;
}

const TURN_WAIT_MS = 15_000;
const COMMITTED = Buffer.concat([completed("COMMIT"), ready("I")]);

/** One run of the worker's program, and the sockets that it was given. */
class Worker {
  readonly ready: Promise<{ isEmpty: boolean }>;
  /** Resolves when it has ended and its clients have had their answers. */
  readonly over: Promise<void>;
  private readonly child: ChildProcess;
  private readonly sockets = new Map<number, Socket>();
  private readonly debts = new Map<number, Debt>();
  private clients = 0;
  private failure: Error | undefined;

  /** `handOn` gives a client to the next worker, unless there is to be none. */
  constructor({ catalog, worker, warn }: ServeOptions, start: Order, handOn: (socket: Socket, sql: string) => boolean) {
    // In a process group of its own, so that no one signal ends both.
    this.child = fork(worker.program, { detached: true, stdio: ["ignore", "ignore", "inherit", "ipc"] });
    this.send(start);
    this.ready = new Promise((resolve, reject) => {
      this.child.on("message", (report: Report) => {
        if (report.type === "ready") resolve(report);
        else if (report.type === "failed") this.failure = new AshcanError(report.kind, report.code, report.message);
        else if (report.type === "warning") warn(report.text);
        else this.track(report);
      });
      this.child.on("close", () => reject(this.failure ?? new Error("The server's worker ended before it was ready.")));
    });
    this.ready.catch(() => {});
    // By "close", every report has been heard.
    this.over = once(this.child, "close").then(async ([status, signal]) => {
      if (status !== 0 && !this.failure)
        warn(`The worker ended with ${signal ?? status}. The next client starts another.`);
      if (this.failure && this.sockets.size > 0) warn(this.failure.message);
      const clients = [...this.sockets].map(async ([client, socket]) => {
        const debt = this.debts.get(client);
        if (debt?.for === "begin" && handOn(socket, debt.sql)) return;
        if (debt?.for === "tidying" || (debt?.for === "commit" && (await wasMade(catalog, debt.ticket, warn))))
          socket.write(COMMITTED);
        await new Promise<void>((ended) => socket.end(ended));
        socket.destroy();
      });
      await Promise.all(clients);
    });
  }

  get isRunning(): boolean {
    return this.child.connected;
  }

  send(order: Order, socket?: Socket): void {
    // If it has just died, that is dealt with above.
    this.child.send(order, socket, { keepOpen: true }, () => {});
  }

  hand(socket: Socket, sql?: string): void {
    this.sockets.set(++this.clients, socket);
    this.send({ type: "client", client: this.clients, sql }, socket);
  }

  private track(report: Report & { client: number }): void {
    if (report.type === "owing" && report.debt) this.debts.set(report.client, report.debt);
    else this.debts.delete(report.client);
    if (report.type !== "closed") return;
    this.sockets.get(report.client)?.destroy();
    this.sockets.delete(report.client);
  }
}

export async function serveCatalog(options: ServeOptions): Promise<CatalogServer> {
  const { port, workingCopy, turnWaitMs = TURN_WAIT_MS, allowUnreachableFiles = false } = options;
  const password = options.password || randomBytes(16).toString("hex");
  const forWorker: WorkerOptions = {
    password,
    workingCopy,
    turnWaitMs,
    allowUnreachableFiles,
    catalog: options.worker.catalog,
  };
  let worker: Worker | undefined;
  let allOver: Promise<unknown> = Promise.resolve();
  const running = (): Worker => {
    if (worker?.isRunning) return worker;
    worker = new Worker(options, { type: "start", options: forWorker, isSuccessor: worker !== undefined }, handOn);
    allOver = Promise.all([allOver, worker.over]);
    return worker;
  };

  const handOn = (socket: Socket, sql: string): boolean => {
    if (listener.listening) running().hand(socket, sql);
    return listener.listening;
  };
  // The keeper never reads from a socket.
  const listener: Server = createServer({ pauseOnConnect: true }, (socket) =>
    running().hand(socket.on("error", () => {})),
  );
  await once(listener.listen(port, "127.0.0.1"), "listening").catch((error: unknown) => {
    if (!hasCode(error, "EADDRINUSE")) throw error;
    const message = `Port ${port} is in use, so the catalog is not served. Choose another with --port, or 0 for any free one.`;
    throw new AshcanError("conflict", "port_in_use", message);
  });
  return {
    url: `postgres://ashcan:${encodeURIComponent(password)}@127.0.0.1:${(listener.address() as AddressInfo).port}/lake`,
    load: () => running().ready,
    async stop() {
      listener.close();
      worker?.send({ type: "stop" });
      await allOver;
    },
  };
}
