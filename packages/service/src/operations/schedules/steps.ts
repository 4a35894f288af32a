// A schedule is a list of steps. One that fails does not stop the rest, and the run goes on across invocations.

import { OutOfTime, wasCutOff } from "@ashcan/core";
import { z } from "zod";
import { scheduleFailed } from "../../errors.ts";
import type { Context } from "../../operation.ts";
import { facts } from "../../print.ts";
import { asAshcanError, stackFrames } from "../../problem.ts";
import { unlessAbsent } from "../../records.ts";

/** Its result is recorded and shown, so it is small and holds none of users' data. */
export type Step = (context: Context) => Promise<unknown>;

export const reportSchema = z
  .record(z.string(), z.unknown())
  .describe("Each step's result; null where it had nothing to do");
export type Report = z.output<typeof reportSchema>;

interface Checkpoint {
  readonly report: Report;
  readonly failures: Record<string, string>;
  /** The checkpoint of the first step that has no result. */
  readonly inner?: unknown;
}

export function printReport(report: Report): string {
  const lines = Object.entries(report).map(([step, result]) => [
    step,
    result === null ? "nothing to do" : JSON.stringify(result),
  ]);
  return lines.length > 0 ? facts(Object.fromEntries(lines)) : "Nothing to do.";
}

export async function runSteps(context: Context, steps: Readonly<Record<string, Step | false>>): Promise<Report> {
  let { report, failures, inner } = (context.checkpoint ?? { report: {}, failures: {} }) as Checkpoint;
  let first = true;
  for (const [name, step] of Object.entries(steps)) {
    if (!step || name in report) continue;
    context.progress({ step: name });
    try {
      report[name] = (await step({ ...context, checkpoint: inner }).catch(unlessAbsent)) ?? null;
    } catch (thrown) {
      if (thrown instanceof OutOfTime)
        throw new OutOfTime({ report, failures, inner: thrown.checkpoint } satisfies Checkpoint);
      // Earlier steps took its time, so it begins again in the next invocation.
      if (!first && wasCutOff(thrown, context.deadline)) throw new OutOfTime({ report, failures } satisfies Checkpoint);
      const error = asAshcanError(thrown);
      context.service.telemetry.log("error", "step failed", {
        step: name,
        code: error.code,
        stack: stackFrames(error),
      });
      report[name] = null;
      failures[name] = `${error.message} [${error.code}]`;
    }
    inner = undefined;
    first = false;
  }
  if (Object.keys(failures).length > 0) throw scheduleFailed(failures, report);
  return report;
}
