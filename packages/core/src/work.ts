import { hasCode } from "./errors.ts";

export interface Progress {
  /** A few words, with none of users' data. */
  step: string;
  done?: number;
  total?: number;
}

/** What long work needs from whoever runs it. */
export interface Work {
  /** Epoch milliseconds by which to stop at a safe point and throw `OutOfTime`; `Infinity` outside Lambda. */
  readonly deadline: number;
  /** Cheap to call often. */
  progress(update: Progress): void;
}

/** The work stopped at a safe point. The job runs again in a new invocation, and is handed `checkpoint`. */
export class OutOfTime extends Error {
  override readonly name: string = "OutOfTime";
  /** Plain JSON, with none of users' data. */
  readonly checkpoint: unknown;

  constructor(checkpoint?: unknown) {
    super("The work stopped before its deadline and is not finished.");
    this.checkpoint = checkpoint;
  }
}

export const unhurried: Work = { deadline: Number.POSITIVE_INFINITY, progress: () => {} };

/** Whether Postgres cancelled a statement, and so rolled it back, once `time` had come. */
export function wasCutOff(error: unknown, time: number): boolean {
  return Date.now() >= time && (hasCode(error, "statement_cancelled") || hasCode(error, "57014"));
}

/**
 * Repeats `step`, one transaction, until it has finished. Past the deadline it throws `OutOfTime` with the last state.
 * It does the same for a step that is cut off, unless that step had the invocation to itself.
 */
export async function inSteps<State>(
  work: Work,
  from: State,
  step: (state: State) => Promise<{ state: State; finished: boolean }>,
): Promise<State> {
  for (let state = from; ; ) {
    const next = await step(state).catch((error: unknown) => {
      throw state !== from && wasCutOff(error, work.deadline) ? new OutOfTime(state) : error;
    });
    state = next.state;
    if (next.finished) return state;
    if (Date.now() >= work.deadline) throw new OutOfTime(state);
  }
}
