import manifest from "../../package.json" with { type: "json" };
import storageAdd from "../storage/add.sql?raw";
import storageAddLinks from "../storage/add-links.sql?raw";
import storageAddTexts from "../storage/add-texts.sql?raw";
import storageAddVectors from "../storage/add-vectors.sql?raw";
import storageEntries from "../storage/entries.sql?raw";
import storageHeaders from "../storage/headers.sql?raw";
import storageRead from "../storage/read.sql?raw";
import storageRewrite from "../storage/rewrite.sql?raw";
import storageRowText from "../storage/row-text.sql?raw";
import storageSearch from "../storage/search.sql?raw";
import storageSingles from "../storage/singles.sql?raw";
import storageTakeOut from "../storage/take-out.sql?raw";
import storageVectors from "../storage/vectors.sql?raw";
import storageXml from "../storage/xml.sql?raw";
import baseAudit from "./base/audit.sql?raw";
import baseBypass from "./base/bypass.sql?raw";
import baseGrants from "./base/grants.sql?raw";
import baseHooks from "./base/hooks.sql?raw";
import baseJobs from "./base/jobs.sql?raw";
import baseRoles from "./base/roles.sql?raw";
import baseSqlText from "./base/sql-text.sql?raw";
import baseTables from "./base/tables.sql?raw";
import batchesExpiry from "./batches/expiry.sql?raw";
import batchesFind from "./batches/find.sql?raw";
import batchesHolds from "./batches/holds.sql?raw";
import batchesLeave from "./batches/leave.sql?raw";
import batchesList from "./batches/list.sql?raw";
import batchesPurge from "./batches/purge.sql?raw";
import batchesRemarks from "./batches/remarks.sql?raw";
import batchesRows from "./batches/rows.sql?raw";
import batchesSearch from "./batches/search.sql?raw";
import captureCommandText from "./capture/command-text.sql?raw";
import captureGathering from "./capture/gathering.sql?raw";
import captureLinks from "./capture/links.sql?raw";
import captureNewcomers from "./capture/newcomers.sql?raw";
import capturePartitions from "./capture/partitions.sql?raw";
import captureRunningBatch from "./capture/running-batch.sql?raw";
import captureTruncate from "./capture/truncate.sql?raw";
import installerDefinitions from "./installer/definitions.sql?raw";
import installerErrors from "./installer/errors.sql?raw";
import installerFirstRelease from "./installer/first-release.sql?raw";
import installerInstall from "./installer/install.sql?raw";
import installerLocks from "./installer/locks.sql?raw";
import layoutsFollowing from "./layouts/following.sql?raw";
import layoutsNoting from "./layouts/noting.sql?raw";
import layoutsPlanned from "./layouts/planned.sql?raw";
import layoutsSuccessors from "./layouts/successors.sql?raw";
import layoutsTypeVersions from "./layouts/type-versions.sql?raw";
import tablesMigration from "./migrations/001-tables.sql?raw";
import typesMigration from "./migrations/002-types.sql?raw";
import privateTypesMigration from "./migrations/017-private-types.sql?raw";
import entryKindsMigration from "./migrations/018-entry-kinds.sql?raw";
import settingsMigration from "./migrations/030-settings-and-outcomes.sql?raw";
import declaredReferencesMigration from "./migrations/040-declared-references.sql?raw";
import restoresMigration from "./migrations/041-restores.sql?raw";
import vectorsMigration from "./migrations/050-vectors.sql?raw";
import singlesMigration from "./migrations/051-singles.sql?raw";
import typeVersionsMigration from "./migrations/060-type-versions.sql?raw";
import convertedFieldsMigration from "./migrations/070-converted-fields.sql?raw";
import type { SqlPackage } from "./package.ts";
import protectAdopting from "./protect/adopting.sql?raw";
import protectChecks from "./protect/checks.sql?raw";
import protectInsertTriggers from "./protect/insert-triggers.sql?raw";
import protectOmitting from "./protect/omitting.sql?raw";
import protectProtect from "./protect/protect.sql?raw";
import protectSettings from "./protect/settings.sql?raw";
import protectSync from "./protect/sync.sql?raw";
import protectTriggers from "./protect/triggers.sql?raw";
import references from "./references/references.sql?raw";
import restoreAttempt from "./restore/attempt.sql?raw";
import restoreCasts from "./restore/casts.sql?raw";
import restoreChildren from "./restore/children.sql?raw";
import restoreChoose from "./restore/choose.sql?raw";
import restoreCompare from "./restore/compare.sql?raw";
import restoreConflicts from "./restore/conflicts.sql?raw";
import restoreConverted from "./restore/converted.sql?raw";
import restoreCopy from "./restore/copy.sql?raw";
import restoreExplain from "./restore/explain.sql?raw";
import restoreFinish from "./restore/finish.sql?raw";
import restoreInsert from "./restore/insert.sql?raw";
import restoreLinks from "./restore/links.sql?raw";
import restoreParents from "./restore/parents.sql?raw";
import restorePlan from "./restore/plan.sql?raw";
import restorePurgedParents from "./restore/purged-parents.sql?raw";
import restoreQueries from "./restore/queries.sql?raw";
import restoreRelink from "./restore/relink.sql?raw";
import restoreRestore from "./restore/restore.sql?raw";
import restoreSequences from "./restore/sequences.sql?raw";
import restoreSteps from "./restore/steps.sql?raw";
import restoreTrashedLinks from "./restore/trashed-links.sql?raw";
import restoreTriggers from "./restore/triggers.sql?raw";
import restoreTypes from "./restore/types.sql?raw";
import tables from "./tables.json" with { type: "json" };
import upkeepDoctor from "./upkeep/doctor.sql?raw";
import upkeepDrift from "./upkeep/drift.sql?raw";
import upkeepRestorable from "./upkeep/restorable.sql?raw";
import upkeepUninstall from "./upkeep/uninstall.sql?raw";

/** The script makes these first, and they make the rest. So none of them can change its signature. */
export const installerRoutines: readonly string[] = [
  installerErrors,
  installerLocks,
  installerDefinitions,
  installerFirstRelease,
  installerInstall,
];

export const trashSql: SqlPackage = {
  name: "trash",
  version: manifest.version,
  migrations: [
    { number: 1, name: "tables", sql: tablesMigration },
    { number: 2, name: "types", sql: typesMigration },
    // Release 0.1.0 used the numbers up to 16, and refuses a database that has a higher one.
    { number: 17, name: "private-types", sql: privateTypesMigration },
    { number: 18, name: "entry-kinds", sql: entryKindsMigration },
    { number: 30, name: "settings-and-outcomes", sql: settingsMigration },
    { number: 40, name: "declared-references", sql: declaredReferencesMigration },
    { number: 41, name: "restores", sql: restoresMigration },
    { number: 50, name: "vectors", sql: vectorsMigration },
    { number: 51, name: "singles", sql: singlesMigration },
    { number: 60, name: "type-versions", sql: typeVersionsMigration },
    { number: 70, name: "converted-fields", sql: convertedFieldsMigration },
  ],
  routines: [
    ...installerRoutines,
    baseTables,
    baseSqlText,
    baseRoles,
    baseBypass,
    baseHooks,
    baseGrants,
    baseAudit,
    baseJobs,
    layoutsNoting,
    layoutsPlanned,
    layoutsFollowing,
    layoutsSuccessors,
    captureCommandText,
    captureNewcomers,
    captureRunningBatch,
    capturePartitions,
    storageEntries,
    storageHeaders,
    storageSingles,
    storageRowText,
    storageXml,
    storageVectors,
    storageAddTexts,
    storageAddVectors,
    storageAdd,
    storageAddLinks,
    storageRead,
    storageSearch,
    storageTakeOut,
    storageRewrite,
    captureLinks,
    captureTruncate,
    captureGathering,
    batchesList,
    layoutsTypeVersions,
    batchesFind,
    batchesLeave,
    batchesRows,
    batchesSearch,
    batchesPurge,
    batchesHolds,
    batchesExpiry,
    batchesRemarks,
    protectInsertTriggers,
    protectTriggers,
    protectChecks,
    references,
    protectOmitting,
    protectSettings,
    protectProtect,
    protectSync,
    protectAdopting,
    restoreCasts,
    restoreTypes,
    restoreConverted,
    restoreSteps,
    restoreQueries,
    restoreChoose,
    restoreChildren,
    restorePurgedParents,
    restoreParents,
    restoreConflicts,
    restoreCopy,
    restoreExplain,
    restoreCompare,
    restoreLinks,
    restoreTrashedLinks,
    restoreRelink,
    restoreInsert,
    restorePlan,
    restoreTriggers,
    restoreSequences,
    restoreFinish,
    restoreAttempt,
    restoreRestore,
    upkeepDrift,
    upkeepRestorable,
    upkeepDoctor,
    upkeepUninstall,
  ],
  tables,
};
