export { cleanup, needsDeclaration, openDataLocation } from "./cleanup.ts";
export { type DataLocation, type Duplicated, inParallel, isRemote, type Listed } from "./location.ts";
export { checkFiles, describeNeed } from "./missing.ts";
export { DATA_FILE_NAME } from "./round.ts";
export { type CleanupResult, cleanupResultSchema, DEFAULT_GRACE_DAYS, OUTCOMES } from "./types.ts";
