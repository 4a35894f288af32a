// Runs one operation for a remote caller: the step that HTTP requests, events and jobs share.
import { OutOfTime, wasCutOff } from "@ashcan/core";
import { type Circumstances, createContext } from "./context.ts";
import { statementTooSlow } from "./errors.ts";
import type { AnyOperation } from "./operation.ts";
import { asAshcanError, stackFrames } from "./problem.ts";
import type { Service } from "./service.ts";
import { discardCopy } from "./staging/input-files.ts";
import { spool, type WrittenFile } from "./staging/spool.ts";

export interface Result {
  readonly output: unknown;
  readonly file?: WrittenFile | undefined;
}

/** A file that the operation writes is staged if it is over `keepBytes`. Neither input nor output is ever logged. */
export async function execute(
  service: Service,
  operation: AnyOperation,
  input: unknown,
  circumstances: Circumstances,
  keepBytes: number,
): Promise<Result> {
  const { telemetry } = service;
  const { caller } = circumstances;
  const started = performance.now();
  const facts = (): Record<string, unknown> => ({
    operation: operation.name,
    caller: caller.name,
    channel: caller.channel,
    duration_ms: Math.round(performance.now() - started),
  });
  const written = operation.writes && spool(service, keepBytes);
  try {
    const output = await operation.run(createContext(service, { ...circumstances, output: written?.open }), input);
    const file = await written?.finish();
    telemetry.log("info", "done", facts());
    return { output, file };
  } catch (thrown) {
    await written?.discard();
    if (thrown instanceof OutOfTime) throw thrown;
    const late = wasCutOff(thrown, circumstances.cutOff ?? Number.POSITIVE_INFINITY);
    // It was rolled back, so a job, which has more time, can begin it again.
    if (late && operation.atomic && !circumstances.jobId) throw new OutOfTime();
    const error = late ? statementTooSlow() : asAshcanError(thrown);
    const faulty = error.kind === "internal" || error.kind === "unavailable";
    if (faulty)
      telemetry.log("error", "failed", {
        ...facts(),
        code: error.code,
        detail: error.message,
        stack: stackFrames(error),
      });
    else telemetry.log("info", "refused", { ...facts(), code: error.code });
    telemetry.metric(faulty ? "Failed" : "Refused", 1);
    throw error;
  } finally {
    telemetry.metric("Duration", performance.now() - started, "Milliseconds");
    await discardCopy(circumstances.file);
  }
}
