// One writer of Ashcan's at a time. The lock belongs to the connection that does the writing, so a holder that has
// lost it cannot write, and one that dies frees it at once. DuckDB never takes it.

import type { Writer } from "@ashcan/catalog";
import { catalogError } from "@ashcan/catalog";
import { AGAIN, OutOfTime, retry } from "@ashcan/core";
import type { LakeDatabase, LakeSession } from "./database.ts";
import { claimName } from "./identity.ts";
import holderSql from "./lock-holder.sql?raw";

const KEY = "pg_catalog.hashtext('ashcan_lake'), pg_catalog.hashtext($1)";
/** Long enough for a pin or a gc to end. */
const BRIEF_WAIT_MS = 1000;
const LONG_WAIT_MS = 15 * 60_000;

async function acquire(session: LakeSession, writer: Writer): Promise<void> {
  const giveUp = Date.now() + (writer.wait ? LONG_WAIT_MS : BRIEF_WAIT_MS);
  const take = async (): Promise<undefined | typeof AGAIN> => {
    const [taken, backend] = await session.row(
      `SELECT pg_catalog.pg_try_advisory_lock(${KEY}), pg_catalog.pg_backend_pid()`,
      [session.schema],
    );
    if (taken === "t") {
      session.lockedBy = backend ?? undefined;
      return;
    }
    if (Date.now() > giveUp) throw await conflict(session);
    if (writer.wait && Date.now() > (writer.work?.deadline ?? giveUp)) throw new OutOfTime();
    return AGAIN;
  };
  await retry(take, { pauseMs: () => 100 });
}

/** Takes another lake's lock until the transaction ends. False if a writer has it. */
export async function tryLockOf(session: LakeSession, lake: string): Promise<boolean> {
  const [taken] = await session.row(`SELECT pg_catalog.pg_try_advisory_xact_lock(${KEY})`, [lake]);
  return taken === "t";
}

async function conflict(session: LakeSession): Promise<Error> {
  const [name, backend] = await session.row(holderSql, [session.schema]);
  const [, purpose = "a change", holder = "another client"] = /^ashcan (.+?) by (.*)$/.exec(name ?? "") ?? [];
  return catalogError(
    "lease_conflict",
    `The catalog is held by ${holder}, for ${purpose} (Postgres process ${backend}). Nothing was changed. Try again when that ends.`,
    { details: { holder, purpose } },
  );
}

export function withLock<Result>(
  database: LakeDatabase,
  purpose: string,
  writer: Writer,
  body: (session: LakeSession) => Promise<Result>,
): Promise<Result> {
  return database.withSession(async (session) => {
    try {
      await session.run("SELECT pg_catalog.set_config('application_name', $1, false)", [
        `ashcan ${purpose} by ${writer.caller}`,
      ]);
      // A frozen holder, such as a Lambda that timed out, must not keep the lock for ever.
      await session.run(
        `SET idle_session_timeout = ${LONG_WAIT_MS}; SET idle_in_transaction_session_timeout = ${LONG_WAIT_MS}`,
      );
      await acquire(session, writer);
      await claimName(session);
      return await body(session);
    } finally {
      session.lockedBy = undefined;
      await session.run("SELECT pg_catalog.pg_advisory_unlock_all(); RESET ALL").catch(() => {});
    }
  });
}
