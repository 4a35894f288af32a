// What every benchmark shares: private servers, interleaved timing and the table of ratios.
import { readFileSync } from "node:fs";
import type pg from "pg";
import { minioProgram, postgresFolders } from "../test/support/programs.ts";
import { loopbackAws, startDynalite, startMinio, startPostgres } from "../test/support/servers.ts";

export const quick: boolean = process.argv.includes("--quick");

export const only: string = process.argv.find((word) => word.startsWith("--only="))?.split("=")[1] ?? "";

export interface BenchServers {
  postgres: Awaited<ReturnType<typeof startPostgres>>;
  s3: string;
  dynamodb: string;
}

/** Runs `body` with a durable PostgreSQL, MinIO and dynalite, and with every AWS client pointed at them. */
export async function withServers(body: (servers: BenchServers) => Promise<void>): Promise<void> {
  const [found] = postgresFolders([Number(process.env.TEST_POSTGRES ?? 18)]);
  const program = minioProgram();
  if (!found || !program) throw new Error("Benchmarks need PostgreSQL and MinIO, or micromamba to fetch them.");
  const [postgres, s3, dynamodb] = await Promise.all([
    startPostgres(...found, { shared_buffers: "1GB", max_wal_size: "8GB", wal_level: "replica" }),
    startMinio(program),
    startDynalite(),
  ]);
  const endpoints = { s3: s3.endpoint, dynamodb: dynamodb.endpoint };
  Object.assign(process.env, loopbackAws(endpoints));
  try {
    await body({ postgres, ...endpoints });
  } finally {
    await Promise.all([postgres.stop(), s3.stop(), dynamodb.stop()]);
  }
}

/** Milliseconds that `work` takes. */
export async function time(work: () => unknown): Promise<number> {
  const start = performance.now();
  await work();
  return performance.now() - start;
}

/** Like `time`, but by the CPU time of one connection's server process, which a busy machine changes little. Linux only. */
export async function serverTimer(connection: pg.Pool | pg.ClientBase): Promise<typeof time> {
  const [{ pid }] = (await connection.query("SELECT pg_backend_pid() AS pid")).rows;
  const used = async (): Promise<number> => {
    // The kernel brings the figure up to date when the process next sleeps.
    while (readFileSync(`/proc/${pid}/stat`, "utf8").includes(") R ")) await new Promise(setImmediate);
    return Number(readFileSync(`/proc/${pid}/schedstat`, "utf8").split(" ")[0]) / 1e6;
  };
  return async (work) => {
    const start = await used();
    await work();
    return (await used()) - start;
  };
}

/** Megabytes of private memory that a process has. Linux only. */
export function privateMemory(pid: number): number {
  return Number(/RssAnon:\s*(\d+)/.exec(readFileSync(`/proc/${pid}/status`, "utf8"))?.[1]) / 1000;
}

export function median(values: readonly number[]): number {
  return values.toSorted((a, b) => a - b)[Math.floor(values.length / 2)] ?? Number.NaN;
}

/** Each contender's median over `rounds` turns, taken in rotation so that noise falls on all alike. */
export async function interleaved<Name extends string>(
  rounds: number,
  contenders: Record<Name, () => Promise<number>>,
): Promise<Record<Name, number>> {
  const entries = Object.entries<() => Promise<number>>(contenders).map(([name, run]) => ({
    name,
    run,
    samples: [] as number[],
  }));
  for (let round = 0; round < rounds; round++) for (const entry of entries) entry.samples.push(await entry.run());
  return Object.fromEntries(entries.map(({ name, samples }) => [name, median(samples)])) as Record<Name, number>;
}

export interface Comparison {
  work: string;
  ours: number;
  baseline: number;
  unit?: string;
  /** `faster`: baseline ÷ ours is at least this. `within`: ours ÷ baseline is at most this. */
  target?: { faster: number } | { within: number };
}

export function report({ work, ours, baseline, unit = "ms", target }: Comparison): void {
  const figure = (value: number): string => `${Number(value.toPrecision(3)).toLocaleString("en-US")} ${unit}`;
  const faster = target !== undefined && "faster" in target;
  const ratio = faster ? baseline / ours : ours / baseline;
  const met = target && ("faster" in target ? ratio >= target.faster : ratio <= target.within);
  const verdict = target ? `  target ${Object.values(target)[0]}×: ${met ? "met" : "MISSED"}` : "";
  console.log(
    `${work}: ${figure(ours)} against ${figure(baseline)}, ${ratio.toFixed(2)}× ${faster ? (unit === "ms" ? "faster" : "less") : "the baseline"}${verdict}`,
  );
}
