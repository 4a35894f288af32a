import { createHash } from "node:crypto";
import { createReadStream, createWriteStream } from "node:fs";
import { rm, stat } from "node:fs/promises";
import { basename, join } from "node:path";
import { Readable } from "node:stream";
import { pipeline } from "node:stream/promises";
import { hasCode, type InputFile } from "@ashcan/core";
import { temporaryFolder } from "@ashcan/core/temporary";
import { unreadableFile } from "../errors.ts";

export async function diskFile(path: string, name: string = basename(path)): Promise<InputFile> {
  const found = await stat(path).catch((error: Error) => {
    throw unreadableFile(path, hasCode(error, "ENOENT") ? "does not exist" : `cannot be read (${error.message})`);
  });
  if (found.isDirectory()) throw unreadableFile(path, "is a folder, not a file");
  return {
    name,
    size: found.size,
    open: () => createReadStream(path, { highWaterMark: 1 << 20 }),
    path: async () => path,
  };
}

const copies = new WeakMap<InputFile, string>();

/** A file that is not on disk. `path()` makes a private copy, which `discardCopy` deletes. */
export function streamedFile(name: string, size: number, open: () => Readable): InputFile {
  let copy: Promise<string> | undefined;
  async function makeCopy(): Promise<string> {
    const folder = await temporaryFolder("copy");
    copies.set(file, folder);
    await pipeline(open(), createWriteStream(join(folder, "input")));
    return join(folder, "input");
  }
  const file: InputFile = { name, size, open, path: () => (copy ??= makeCopy()) };
  return file;
}

export function bufferedFile(name: string, content: Buffer): InputFile {
  return streamedFile(name, content.length, () => Readable.from([content], { objectMode: false }));
}

export async function digestOf(file: InputFile): Promise<string> {
  const hash = createHash("sha256");
  for await (const chunk of file.open()) hash.update(chunk);
  return hash.digest("base64");
}

export async function discardCopy(file: InputFile | undefined): Promise<void> {
  const folder = file && copies.get(file);
  if (folder) await rm(folder, { recursive: true, force: true });
}
