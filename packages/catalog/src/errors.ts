import { AshcanError, type ErrorKind } from "@ashcan/core";

/** Every way in which a catalog refuses or fails, by its stable code. */
const KINDS = {
  ambiguous_name: "invalid",
  backup_not_found: "not_found",
  catalog_corrupt: "internal",
  catalog_empty: "conflict",
  catalog_format_too_new: "conflict",
  catalog_not_empty: "conflict",
  catalog_not_found: "not_found",
  catalog_rewritten: "unavailable",
  catalog_unavailable: "unavailable",
  commit_conflict: "conflict",
  confirmation_required: "invalid",
  files_missing: "conflict",
  history_excised: "not_found",
  horizon_below_threshold: "conflict",
  idempotency_key_reused: "conflict",
  invalid_catalog: "invalid",
  invalid_change: "invalid",
  invalid_input: "invalid",
  invalid_key: "invalid",
  invalid_location: "invalid",
  key_not_found: "not_found",
  lease_conflict: "conflict",
  lease_lost: "conflict",
  not_configured: "invalid",
  not_superseded: "conflict",
  not_supported: "invalid",
  open_transaction: "conflict",
  outcome_unknown: "unavailable",
  partial_table: "conflict",
  pin_in_range: "conflict",
  pin_lasts_longer: "conflict",
  pin_not_found: "not_found",
  preview_outdated: "conflict",
  snapshot_below_horizon: "conflict",
  snapshot_compacted: "conflict",
  snapshot_not_found: "not_found",
  table_not_found: "not_found",
  threshold_beyond_newest: "invalid",
  unknown_spec_version: "invalid",
  wrong_lease_table: "conflict",
} as const satisfies Record<string, ErrorKind>;

export type CatalogErrorCode = keyof typeof KINDS;

export function catalogError(
  code: CatalogErrorCode,
  message: string,
  extras?: ConstructorParameters<typeof AshcanError>[3],
): AshcanError {
  return new AshcanError(KINDS[code], code, message, extras);
}

export function unknownSpecVersion(version: string, known: readonly string[]): AshcanError {
  return catalogError(
    "unknown_spec_version",
    `This catalog's DuckLake version is not one that Ashcan knows (${known.join(", ")}). Nothing was changed.`,
    { excerpt: version },
  );
}
