#!/usr/bin/env node
import { AshcanError, hasCode, requireEngines } from "@ashcan/core";
import { DEFAULT_FOLDER, LOCAL_ENGINES } from "@ashcan/local/description";
import { type AnyOperation, toProblem, VERSION } from "@ashcan/service/base";
import { trashOperations } from "@ashcan/service/trash";
import { Command, CommanderError, InvalidArgumentError } from "commander";
import { addCommand } from "./commands.ts";
import { runCommand } from "./run.ts";
import { printable } from "./terminal.ts";

const USAGE_CODES = ["bad_usage", "invalid_input", "invalid_setting", "not_configured"];

// The SDK's notice about future Node versions would stand above every result.
process.env.AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED ??= "true";
// `ashcan trash list | head` is not a failure.
process.stdout.on("error", (error) => process.exit(hasCode(error, "EPIPE") ? 0 : 1));

function port(text: string): number {
  if (!/^\d+$/.test(text) || Number(text) > 65_534) throw new InvalidArgumentError("It must be from 0 to 65534.");
  return Number(text);
}

function seconds(text: string): number {
  if (!(Number(text) > 0 && Number(text) <= 86_400)) throw new InvalidArgumentError("It must be above 0, up to 86400.");
  return Number(text);
}

const program = new Command("ashcan")
  .description("Deletes you can undo, then erasure you can prove.")
  .version(VERSION)
  .option("--json", "Print the result, or the problem, as JSON")
  .option("--database-url <url>", "The Postgres database (ASHCAN_DATABASE_URL)")
  .option(
    "--catalog <location>",
    "A directory, a DuckDB file, s3://… or postgres://… (ASHCAN_CATALOG); in a deployment, a name",
  )
  .option("--url <url>", "Run in the deployment at this URL (ASHCAN_URL), with the token in ASHCAN_TOKEN")
  .option("--function <name>", "Run in a deployment by invoking its worker Lambda")
  .configureHelp({ showGlobalOptions: true })
  .configureOutput({ outputError: () => {} })
  .exitOverride();

program
  .command("start")
  .description("Run the whole service on this machine, with an embedded Postgres")
  .option("--dir <folder>", "Where its data is kept", DEFAULT_FOLDER)
  .option("--port <n>", "The HTTP port; Postgres gets the next one, and 0 picks free ones", port, 4600)
  .action(async (_, command: Command) => {
    requireEngines("The local stack", LOCAL_ENGINES, import.meta);
    await (await import("./start.ts")).start(command.optsWithGlobals());
  });
program
  .command("serve")
  .description("Let DuckDB attach the catalog, in a directory or on S3")
  .option("--port <n>", "The port on 127.0.0.1; 0 picks a free one", port, 4610)
  .option("--working-copy <url>", "Keep the working copy in a scratch schema of this Postgres, not in memory")
  .option("--turn-wait <seconds>", "How long a transaction waits for the embedded working copy (15)", seconds)
  .option("--allow-unreachable-files", "Commit files that the server cannot reach, though a crash can then lose them")
  .action(async (_, command: Command) => (await import("./serve.ts")).serve(command.optsWithGlobals()));

/** A command of the trash starts in half the time without the catalogs, sources and erasure. */
async function operationsFor(args: string[]): Promise<readonly AnyOperation[]> {
  const [word] = program.parseOptions(args).operands;
  if (word === "serve") return [];
  const isOfTrash = word !== undefined && trashOperations.some(({ cli }) => cli?.command.split(" ")[0] === word);
  return isOfTrash ? trashOperations : (await import("@ashcan/service")).operations;
}

function report(error: unknown): void {
  const problem = toProblem(error);
  console.error(
    printable(`Error: ${problem.detail} [${problem.code}]${problem.excerpt ? `\n${problem.excerpt}` : ""}`),
  );
  if (process.argv.includes("--json")) console.log(JSON.stringify(problem, null, 2));
  process.exitCode = USAGE_CODES.includes(problem.code) ? 2 : 1;
}

try {
  for (const operation of await operationsFor(process.argv.slice(2))) addCommand(program, operation, runCommand);
  await program.parseAsync();
} catch (error) {
  if (!(error instanceof CommanderError)) report(error);
  else if (error.code === "commander.help" || error.exitCode === 0) process.exitCode = error.exitCode && 2;
  else {
    const reason = error.message
      .replace(/^error: /, "")
      .replace(/\.?\n/g, " ")
      .replace(/\.$/, "");
    report(new AshcanError("invalid", "bad_usage", `${reason}. Nothing was done; add --help to see the usage.`));
  }
}
