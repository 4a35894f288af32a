// `ashcan serve`: lets DuckDB attach the catalog, until it is told to stop.
import { serveCatalog } from "@ashcan/catalog-server";
import { requireEngines } from "@ashcan/core";
import { invalidSetting, notConfigured } from "@ashcan/service/base";
import { openServed, type ServedCatalog } from "@ashcan/service/served";
import type { Flags } from "./commands.ts";
import { attachLine, SERVE_WORKER, toldToStop } from "./running.ts";
import { chooseTarget } from "./target.ts";
import { printable } from "./terminal.ts";

function chooseCatalog(flags: Flags): ServedCatalog {
  const target = chooseTarget(flags, process.env);
  if ("deployment" in target)
    throw invalidSetting("ashcan serve", "runs on the catalog itself, not in a deployment, so give --catalog LOCATION");
  const { settings, catalogName = "main" } = target;
  const location = settings.catalogs.find(({ name }) => name === catalogName)?.location;
  if (!location) throw notConfigured("catalog", "ASHCAN_CATALOG or --catalog");
  return { location, settings };
}

function welcome(location: string, url: string, isEmpty: boolean): string {
  return `Serving ${location}. In DuckDB, run:

  ${attachLine(url, isEmpty ? `${location}.files/` : undefined)}

${isEmpty ? "The catalog is empty, so DATA_PATH chooses where its Parquet files will be. " : ""}Ctrl-C stops the server.`;
}

interface ServeFlags extends Flags {
  readonly port: number;
  readonly workingCopy?: string;
  readonly turnWait?: number;
  readonly allowUnreachableFiles?: boolean;
}

export async function serve(flags: ServeFlags): Promise<void> {
  const { port, workingCopy, turnWait, allowUnreachableFiles } = flags;
  if (workingCopy !== undefined && !(/^postgres(ql)?:\/\//.test(workingCopy) && URL.canParse(workingCopy)))
    throw invalidSetting("--working-copy", "must be a URL that begins with postgres://");
  requireEngines("`ashcan serve`", ["@slatedb/uniffi", ...(workingCopy ? [] : ["@electric-sql/pglite"])], import.meta);
  const chosen = chooseCatalog(flags);
  const catalog = await openServed(chosen);
  const stopping = toldToStop();
  const server = await serveCatalog({
    catalog,
    worker: { program: SERVE_WORKER, catalog: chosen },
    port,
    password: process.env.ASHCAN_SERVE_PASSWORD,
    workingCopy,
    turnWaitMs: turnWait && turnWait * 1000,
    allowUnreachableFiles,
    warn: (text) => console.error(printable(`Warning: ${text}`)),
  });
  try {
    const loaded = await Promise.race([server.load(), stopping]);
    const { url } = server;
    if (loaded) console.log(flags.json ? JSON.stringify({ url }) : welcome(catalog.location, url, loaded.isEmpty));
    await stopping;
  } finally {
    await server.stop();
    await catalog.close();
  }
}
