// Which `ashcan serve` processes may have a working copy of a catalog, and so DuckDB attached to it.
import { hostname } from "node:os";
import { isRunning } from "@ashcan/core";
import type { CatalogView } from "./catalog.ts";
import type { Copy } from "./excision/types.ts";
import type { Server } from "./state.ts";

/** A copy in memory ends with its process, which only that machine can see. A scratch schema outlives it. */
export function liveServers({ state }: CatalogView, now = new Date()): Server[] {
  return (state.servers ?? []).filter(
    ({ host, pid, scratch, expires_at }) =>
      Date.parse(expires_at) > now.getTime() && (scratch !== null || host !== hostname() || isRunning(pid)),
  );
}

export function wasServed({ state }: CatalogView): boolean {
  return state.servers !== undefined;
}

/** Whether a DuckDB may have parts of the catalog in memory. It keeps them while no server runs, and connects to the next. */
export function mayBeCached(view: CatalogView): boolean {
  return (view.live && !view.locked) || wasServed(view);
}

export function workingCopies(view: CatalogView): Copy[] {
  return liveServers(view).map(({ host, pid, scratch }) => ({
    kind: "working_copy",
    location: scratch ?? `the memory of process ${pid} on ${host}`,
    detail:
      `\`ashcan serve\` on ${host} has a working copy, which drops the removed rows within seconds unless a transaction holds it. ` +
      (scratch
        ? "Their bytes stay in Postgres until the server stops and drops the schema. If it was killed, start and stop it again."
        : "Their bytes may stay in memory until the server is restarted."),
  }));
}
