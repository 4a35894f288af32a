-- What `ashcan init` and the first source install, without the bodies of routines and views. It is only for reading.
-- `npm run schema` generates it from a real database, and `ashcan doctor` reports where a database differs.

-- ==== The package trash ====
-- Migration 1 (tables), checksum b9849034e125a4da
-- Migration 2 (types), checksum 683a34fb7d6402d4
-- Migration 17 (private-types), checksum 73cc728aa027c396
-- Migration 18 (entry-kinds), checksum a2d9af255a199186
-- Migration 30 (settings-and-outcomes), checksum 09127fdd7ad77d58
-- Migration 40 (declared-references), checksum 3a08ecbe622d1938
-- Migration 41 (restores), checksum 328d5603a7a60064
-- Migration 50 (vectors), checksum d6f53fa0d6d955db
-- Migration 51 (singles), checksum e9ea69dbfac54a7e
-- Migration 60 (type-versions), checksum a38b31c476a88a01
-- Migration 70 (converted-fields), checksum 3b5061b0bf6d21a2

TABLE ashcan.audit_record (
  id uuid NOT NULL DEFAULT gen_random_uuid(),
  "position" bigint NOT NULL GENERATED ALWAYS AS IDENTITY,
  at timestamp with time zone NOT NULL DEFAULT clock_timestamp(),
  action text NOT NULL,
  actor text NOT NULL,
  role text NOT NULL,
  reason text,
  batch_ids bigint[] NOT NULL,
  row_count bigint NOT NULL,
  details jsonb NOT NULL,
  copied boolean NOT NULL DEFAULT false
)
  INDEX btree ("position") WHERE (NOT copied)
  POLICY readable FOR SELECT
  PRIMARY KEY (id)
  ROW LEVEL SECURITY
  UNIQUE ("position");

TABLE ashcan.batch_chunk (
  batch_id bigint NOT NULL,
  id bigint NOT NULL GENERATED ALWAYS AS IDENTITY,
  layout_id integer NOT NULL,
  row_count integer NOT NULL,
  rows text[],
  kind text,
  outcome text,
  vectors ashcan_private.vector[]
)
  INDEX btree (layout_id, batch_id)
  NO STATISTICS ON rows
  NO STATISTICS ON vectors
  POLICY readable FOR SELECT
  PRIMARY KEY (batch_id, id)
  ROW LEVEL SECURITY;

TABLE ashcan.batch_header (
  id bigint NOT NULL GENERATED ALWAYS AS IDENTITY,
  deleted_at timestamp with time zone NOT NULL,
  xid xid8 NOT NULL,
  first_id bigint,
  gathering boolean NOT NULL DEFAULT false,
  state text NOT NULL DEFAULT 'trashed'::text,
  via text NOT NULL,
  role text NOT NULL,
  application_name text,
  actor text,
  request_id text,
  command text,
  held_at timestamp with time zone,
  held_by text,
  hold_reason text,
  closed_at timestamp with time zone,
  incomplete_tables text[]
)
  INDEX btree (deleted_at, id)
  INDEX btree (first_id) WHERE (first_id IS NOT NULL)
  INDEX btree (id) WHERE ((state = 'trashed'::text) OR (command IS NOT NULL))
  INDEX btree (id) WHERE (held_at IS NOT NULL)
  INDEX btree (role, id)
  INDEX btree (state, id) WHERE (state <> 'trashed'::text)
  INDEX btree (via, id) WHERE (via <> 'command'::text)
  NO STATISTICS ON actor
  NO STATISTICS ON application_name
  NO STATISTICS ON command
  NO STATISTICS ON request_id
  PRIMARY KEY (id)
  ROW LEVEL SECURITY;

TABLE ashcan.batch_marker (
  xid xid8 NOT NULL DEFAULT pg_current_xact_id(),
  command_at timestamp with time zone NOT NULL DEFAULT statement_timestamp(),
  fingerprint bytea NOT NULL,
  id bigint NOT NULL GENERATED ALWAYS AS IDENTITY,
  relation oid NOT NULL,
  moving boolean NOT NULL
)
  NO STATISTICS ON fingerprint
  PRIMARY KEY (xid, fingerprint, id)
  ROW LEVEL SECURITY
  UNLOGGED;

TABLE ashcan.batch_return (
  xid xid8 NOT NULL DEFAULT pg_current_xact_id(),
  id bigint NOT NULL GENERATED ALWAYS AS IDENTITY,
  relation oid NOT NULL,
  inserted_before bigint NOT NULL,
  row_xmin bigint,
  oldest_batch bigint,
  newest_batch bigint
)
  INDEX btree (row_xmin)
  POLICY readable FOR SELECT
  PRIMARY KEY (xid, id)
  ROW LEVEL SECURITY;

TABLE ashcan.batch_single (
  id bigint NOT NULL DEFAULT nextval('ashcan.batch_header_id_seq'::regclass),
  entry_id bigint NOT NULL DEFAULT nextval('ashcan.batch_chunk_id_seq'::regclass),
  deleted_at timestamp with time zone NOT NULL,
  xid xid8 NOT NULL,
  first_id bigint,
  layout_id integer NOT NULL,
  role text NOT NULL,
  application_name text,
  actor text,
  request_id text,
  command text,
  row_text text NOT NULL
)
  INDEX brin (role text_bloom_ops (n_distinct_per_range='16')) WITH (pages_per_range='32', autosummarize='on')
  INDEX btree (deleted_at, id)
  INDEX btree (first_id) WHERE (first_id IS NOT NULL)
  INDEX btree (layout_id, id)
  NO STATISTICS ON actor
  NO STATISTICS ON application_name
  NO STATISTICS ON command
  NO STATISTICS ON request_id
  NO STATISTICS ON row_text
  PRIMARY KEY (id)
  ROW LEVEL SECURITY;

TABLE ashcan.converted_field (
  layout_id integer NOT NULL,
  field integer NOT NULL,
  id integer NOT NULL GENERATED ALWAYS AS IDENTITY
)
  POLICY readable FOR SELECT
  PRIMARY KEY (layout_id, field, id)
  ROW LEVEL SECURITY;

TABLE ashcan.declared_reference (
  child_layout integer NOT NULL,
  child_field integer NOT NULL,
  parent_layout integer NOT NULL,
  parent_field integer NOT NULL
)
  POLICY readable FOR SELECT
  PRIMARY KEY (child_layout, child_field)
  ROW LEVEL SECURITY;

TABLE ashcan.finished_work (
  id text NOT NULL,
  result jsonb NOT NULL,
  at timestamp with time zone NOT NULL DEFAULT now()
)
  PRIMARY KEY (id)
  ROW LEVEL SECURITY;

TABLE ashcan.layout (
  id integer NOT NULL GENERATED ALWAYS AS IDENTITY,
  relation regclass,
  relation_oid oid NOT NULL,
  cluster bigint NOT NULL,
  schema_name text NOT NULL,
  table_name text NOT NULL,
  table_owner text NOT NULL,
  source oid,
  signature bigint[],
  numbers smallint[] NOT NULL,
  names text[] NOT NULL,
  types regtype[] NOT NULL,
  modifiers integer[] NOT NULL,
  key_names text[] NOT NULL,
  link_size integer NOT NULL DEFAULT 0,
  kind text NOT NULL,
  omitted smallint[]
)
  INDEX btree (source)
  POLICY readable FOR SELECT
  PRIMARY KEY (id)
  ROW LEVEL SECURITY
  TRIGGER forget_planned;

TABLE ashcan.migration (
  package text NOT NULL,
  number integer NOT NULL,
  name text NOT NULL,
  applied_at timestamp with time zone NOT NULL DEFAULT now(),
  checksum text
)
  POLICY readable FOR SELECT
  PRIMARY KEY (package, number)
  ROW LEVEL SECURITY;

TABLE ashcan.own_retype (
  layout_id integer NOT NULL,
  field integer NOT NULL,
  type regtype NOT NULL,
  modifier integer NOT NULL
)
  POLICY readable FOR SELECT
  PRIMARY KEY (layout_id, field)
  ROW LEVEL SECURITY;

TABLE ashcan.protected_schema (
  name text NOT NULL
)
  POLICY readable FOR SELECT
  PRIMARY KEY (name)
  ROW LEVEL SECURITY;

TABLE ashcan.protection (
  id integer NOT NULL GENERATED ALWAYS AS IDENTITY,
  relation regclass NOT NULL,
  schema_name text NOT NULL,
  table_name text NOT NULL,
  wanted boolean NOT NULL,
  forced boolean NOT NULL DEFAULT false,
  retention interval,
  allow_truncate boolean NOT NULL DEFAULT false,
  on_truncate text,
  omitted_names text[],
  omitted_numbers smallint[],
  omitted_in text
)
  CHECK ((retention > '00:00:00'::interval))
  POLICY readable FOR SELECT
  PRIMARY KEY (id)
  ROW LEVEL SECURITY
  UNIQUE (relation);

TABLE ashcan.setting (
  name text NOT NULL,
  value text NOT NULL
)
  POLICY readable FOR SELECT
  PRIMARY KEY (name)
  ROW LEVEL SECURITY;

TABLE ashcan.type_version (
  id integer NOT NULL GENERATED ALWAYS AS IDENTITY,
  type regtype NOT NULL,
  numbering text NOT NULL,
  names text[] NOT NULL,
  catalog_ids bigint[] NOT NULL,
  numbers integer[] NOT NULL,
  noted_at timestamp with time zone NOT NULL DEFAULT clock_timestamp(),
  committed_at timestamp with time zone
)
  POLICY readable FOR SELECT
  PRIMARY KEY (id)
  ROW LEVEL SECURITY
  TRIGGER DEFERRABLE INITIALLY DEFERRED
  TRIGGER stamp_commit;

TABLE ashcan_private.object (
  name text NOT NULL,
  package text NOT NULL,
  outline_checksum text,
  body_checksum text
)
  POLICY readable FOR SELECT
  PRIMARY KEY (name)
  ROW LEVEL SECURITY;

TABLE ashcan_private.package (
  name text NOT NULL,
  version integer[] NOT NULL,
  checksum text NOT NULL,
  incarnation text NOT NULL,
  waiting jsonb,
  applied_at timestamp with time zone NOT NULL DEFAULT now()
)
  POLICY readable FOR SELECT
  PRIMARY KEY (name)
  ROW LEVEL SECURITY;

TYPE ashcan.protect_result (
  table_name text,
  status text,
  note text,
  deletes_per_day bigint,
  bytes_per_day bigint
);

TYPE ashcan_private.conflict (
  batch bigint,
  entry bigint,
  place integer,
  code text,
  target regclass,
  columns text[],
  reason text,
  detail text,
  parent_batch bigint
);

TYPE ashcan_private.fields_128 (f1 text, ..., f128 text);

TYPE ashcan_private.fields_16 (f1 text, ..., f16 text);

TYPE ashcan_private.fields_1600 (f1 text, ..., f1600 text);

TYPE ashcan_private.fields_32 (f1 text, ..., f32 text);

TYPE ashcan_private.fields_8 (f1 text, ..., f8 text);

TYPE ashcan_private.link_key (
  numbers smallint[],
  parent regclass,
  parent_numbers smallint[],
  signature bigint[]
);

TYPE ashcan_private.link_plan (
  child regclass,
  identity text[],
  keyed boolean,
  key text[],
  parent regclass,
  parent_key text[],
  query text
);

TYPE ashcan_private.row_address (
  batch bigint,
  entry bigint,
  place integer
);

TYPE ashcan_private.step (
  layout_id integer,
  target regclass,
  row_count bigint,
  columns text[],
  places integer[],
  expressions text[],
  query text,
  notes jsonb,
  problems jsonb
);

TYPE ashcan_private.vector (
  texts text[],
  bools boolean[],
  int2s smallint[],
  int4s integer[],
  int8s bigint[],
  float4s real[],
  float8s double precision[],
  numerics numeric[],
  dates date[],
  timestamps timestamp without time zone[],
  timestamptzs timestamp with time zone[],
  uuids uuid[],
  byteas bytea[],
  jsonbs jsonb[]
);

-- One row for each command that deleted rows from protected tables.
VIEW ashcan.batches (
  id bigint,
  deleted_at timestamp with time zone,
  tables text[],
  row_count bigint,
  state text,
  via text,
  role text,
  command text,
  application_name text,
  actor text,
  request_id text,
  transaction_id bigint,
  expires_at timestamp with time zone,
  held_at timestamp with time zone,
  held_by text,
  hold_reason text,
  closed_at timestamp with time zone,
  incomplete_tables text[],
  restored_count bigint,
  erased_count bigint,
  purged_count bigint
)
  TRIGGER backdate;

-- The references that were declared with ashcan.link.
VIEW ashcan.links (
  child_table text,
  child_column text,
  parent_table text,
  parent_column text
);

-- Tables that are or were protected, with their settings.
VIEW ashcan.tables (
  relation regclass,
  name text,
  protected boolean,
  retention interval,
  allow_truncate boolean,
  on_truncate text,
  omit_columns text[]
);

VIEW ashcan_private.all_references (
  child regclass,
  child_columns text[],
  parent regclass,
  parent_columns text[],
  on_delete "char",
  declared boolean,
  constraint_id oid
);

VIEW ashcan_private.batch_parts (
  batch_id bigint,
  layout_id integer,
  kind text,
  first_entry bigint,
  row_count bigint,
  relation regclass,
  table_name text
);

VIEW ashcan_private.batch_texts (
  id bigint,
  held boolean,
  command text,
  actor text,
  request_id text,
  application_name text,
  role text,
  held_by text,
  hold_reason text
);

VIEW ashcan_private.chunks (
  batch_id bigint,
  id bigint,
  layout_id integer,
  row_count integer,
  rows text[],
  vectors ashcan_private.vector[]
);

VIEW ashcan_private.declared_references (
  child_layout integer,
  child_field integer,
  child regclass,
  child_columns text[],
  parent regclass,
  parent_columns text[]
);

VIEW ashcan_private.entries (
  batch_id bigint,
  id bigint,
  layout_id integer,
  kind text,
  row_count integer,
  outcome text
);

VIEW ashcan_private.foreign_keys (
  parent regclass,
  child regclass,
  declared_on regclass,
  on_delete "char"
);

VIEW ashcan_private.headers (
  id bigint,
  deleted_at timestamp with time zone,
  first_id bigint,
  state text,
  via text,
  role text,
  application_name text,
  actor text,
  request_id text,
  command text,
  holds_values boolean,
  held_at timestamp with time zone,
  held_by text,
  hold_reason text,
  closed_at timestamp with time zone,
  incomplete_tables text[]
);

VIEW ashcan_private.keepers (
  name text,
  definition text
);

VIEW ashcan_private.layouts (
  id integer,
  relation regclass,
  table_name text,
  names text[],
  types regtype[],
  modifiers integer[],
  key_names text[],
  link_size integer,
  kind text,
  readable boolean
);

VIEW ashcan_private.lodgers (
  relation regclass
);

VIEW ashcan_private.operators (
  role regrole
);

VIEW ashcan_private.protected_roots (
  relation regclass
);

VIEW ashcan_private.single_chunks (
  batch_id bigint,
  id bigint,
  layout_id integer,
  row_count integer,
  rows text[],
  vectors ashcan_private.vector[]
);

VIEW ashcan_private.strays (
  relation regclass,
  cause text,
  other regclass
);

VIEW ashcan_private.successions (
  predecessor regclass,
  successor regclass
);

-- Gathers the deletes of this transaction, until end_batch, into one labelled batch.
FUNCTION ashcan.begin_batch(via text, command text, actor text DEFAULT NULL::text, relation regclass DEFAULT NULL::regclass)
  RETURNS bigint
  SECURITY DEFINER;

-- Until this transaction ends, deleted rows are not kept.
FUNCTION ashcan.bypass(enabled boolean DEFAULT true)
  RETURNS void;

-- Sets a table's retention, which applies to its existing batches too, what TRUNCATE does, or columns not to keep.
FUNCTION ashcan.configure(relation regclass, retention interval DEFAULT NULL::interval, allow_truncate boolean DEFAULT NULL::boolean, actor text DEFAULT NULL::text, on_truncate text DEFAULT NULL::text, omit_columns text[] DEFAULT NULL::text[])
  RETURNS SETOF ashcan.tables
  SECURITY DEFINER;

-- Sets what TRUNCATE does in tables that have no setting of their own.
FUNCTION ashcan.configure_default(on_truncate text DEFAULT NULL::text, actor text DEFAULT NULL::text)
  RETURNS text
  SECURITY DEFINER;

-- For triggers that fire after ashcan_capture: the running command's batch.
FUNCTION ashcan.current_batch()
  RETURNS bigint
  SECURITY DEFINER;

-- Reports protection that has ended, missing rights, leaks, changes to Ashcan's schema, overdue expiry and the size.
FUNCTION ashcan.doctor(strict boolean DEFAULT false)
  RETURNS TABLE(severity text, code text, table_name text, message text, fix text)
  STABLE;

-- Ends what begin_batch began. Returns the batch, or NULL if nothing was deleted.
FUNCTION ashcan.end_batch(keep_empty boolean DEFAULT false)
  RETURNS bigint
  SECURITY DEFINER;

-- Purges every batch whose retention has ended.
PROCEDURE ashcan.expire(INOUT batch_count bigint DEFAULT 0, INOUT row_count bigint DEFAULT 0);

-- The ids of the trashed batches that match, to hand to restore_all or purge_all.
FUNCTION ashcan.find(table_name text DEFAULT NULL::text, since timestamp with time zone DEFAULT NULL::timestamp with time zone, until timestamp with time zone DEFAULT NULL::timestamp with time zone, role text DEFAULT NULL::text, via text DEFAULT NULL::text, transaction_id bigint DEFAULT NULL::bigint, actor text DEFAULT NULL::text, request_id text DEFAULT NULL::text, state text DEFAULT 'trashed'::text, held boolean DEFAULT NULL::boolean, before bigint DEFAULT NULL::bigint, at_most integer DEFAULT NULL::integer)
  RETURNS bigint[]
  STABLE;

-- Lets a role and its members call ashcan.bypass().
FUNCTION ashcan.grant_bypass(role regrole)
  RETURNS void;

-- Lets a role and its members list, restore, hold and purge batches.
FUNCTION ashcan.grant_operator(role regrole)
  RETURNS void;

-- Puts a batch under a legal hold, which stops purge and expiry.
FUNCTION ashcan.hold(batch_id bigint, reason text DEFAULT NULL::text, actor text DEFAULT NULL::text)
  RETURNS void
  SECURITY DEFINER;

-- For triggers: whether a restore is inserting the row.
FUNCTION ashcan.is_restoring()
  RETURNS boolean
  STABLE;

-- The batch that the latest DELETE of this transaction made, or NULL.
FUNCTION ashcan.last_batch()
  RETURNS bigint;

-- Declares a reference that has no foreign key, for restores and erasures to follow.
FUNCTION ashcan.link(child text, parent text, dry_run boolean DEFAULT false, actor text DEFAULT NULL::text)
  RETURNS TABLE(child_table text, child_column text, parent_table text, parent_column text);

-- Keeps rows deleted from a table, and from those that its deletes cascade into.
FUNCTION ashcan.protect(relation regclass, dry_run boolean DEFAULT false, force boolean DEFAULT false, exclude regclass[] DEFAULT '{}'::regclass[])
  RETURNS SETOF ashcan.protect_result;

-- Protects every table of a schema but those excluded.
FUNCTION ashcan.protect_schema(schema regnamespace, exclude regclass[] DEFAULT '{}'::regclass[], dry_run boolean DEFAULT false, force boolean DEFAULT false)
  RETURNS SETOF ashcan.protect_result;

-- Destroys a batch's rows and command text. Returns the number of rows.
FUNCTION ashcan.purge(batch_id bigint, reason text DEFAULT NULL::text, actor text DEFAULT NULL::text)
  RETURNS bigint;

-- Destroys several batches, all or nothing. Returns the number of rows.
FUNCTION ashcan.purge_all(batch_ids bigint[], reason text DEFAULT NULL::text, actor text DEFAULT NULL::text, dry_run boolean DEFAULT false)
  RETURNS bigint
  SECURITY DEFINER;

-- Lifts a legal hold.
FUNCTION ashcan.release(batch_id bigint, reason text DEFAULT NULL::text, actor text DEFAULT NULL::text)
  RETURNS void
  SECURITY DEFINER;

-- Puts the rows of a batch back, all or nothing.
FUNCTION ashcan.restore(batch_id bigint, dry_run boolean DEFAULT false, keys jsonb DEFAULT NULL::jsonb, only_table text DEFAULT NULL::text, into_table text DEFAULT NULL::text, drop_columns boolean DEFAULT false, renames jsonb DEFAULT NULL::jsonb, triggers text DEFAULT 'fire'::text, reason text DEFAULT NULL::text, with_children boolean DEFAULT false, skip_conflicts boolean DEFAULT false, cast_types boolean DEFAULT false, using_expressions jsonb DEFAULT NULL::jsonb, reparent boolean DEFAULT false)
  RETURNS TABLE(table_name text, row_count bigint, note text);

-- Puts the rows of several batches back, all or nothing.
FUNCTION ashcan.restore_all(batch_ids bigint[], dry_run boolean DEFAULT false, keys jsonb DEFAULT NULL::jsonb, only_table text DEFAULT NULL::text, into_table text DEFAULT NULL::text, drop_columns boolean DEFAULT false, renames jsonb DEFAULT NULL::jsonb, triggers text DEFAULT 'fire'::text, reason text DEFAULT NULL::text, with_children boolean DEFAULT false, skip_conflicts boolean DEFAULT false, cast_types boolean DEFAULT false, using_expressions jsonb DEFAULT NULL::jsonb, reparent boolean DEFAULT false)
  RETURNS TABLE(table_name text, row_count bigint, note text);

-- Undoes grant_bypass.
FUNCTION ashcan.revoke_bypass(role regrole)
  RETURNS void;

-- Undoes grant_operator.
FUNCTION ashcan.revoke_operator(role regrole)
  RETURNS void;

-- The rows of a trashed batch, with each value as text.
FUNCTION ashcan.rows(batch_id bigint)
  RETURNS TABLE(table_name text, data jsonb);

-- The trashed rows that hold a value as a whole word, in any case; newest first.
FUNCTION ashcan.search(value text, only_table text DEFAULT NULL::text, only_column text DEFAULT NULL::text, most integer DEFAULT 50)
  RETURNS TABLE(batch_id bigint, deleted_at timestamp with time zone, table_name text, key jsonb, columns text[], data jsonb);

-- Mends protection after a migration: replaced tables, new partitions and cascades, lost triggers.
FUNCTION ashcan.sync(dry_run boolean DEFAULT false)
  RETURNS SETOF ashcan.protect_result;

-- Removes the triggers, the trash and the audit records. Tables and their live rows stay.
FUNCTION ashcan.uninstall(confirm boolean DEFAULT false)
  RETURNS jsonb;

-- Undoes link.
FUNCTION ashcan.unlink(child text, dry_run boolean DEFAULT false, actor text DEFAULT NULL::text)
  RETURNS TABLE(child_table text, child_column text, parent_table text, parent_column text);

-- Stops keeping a table's deleted rows. Its batches stay.
FUNCTION ashcan.unprotect(relation regclass, reason text DEFAULT NULL::text)
  RETURNS void;

FUNCTION ashcan_private.add_chunk(source regclass, layout integer, row_texts text[])
  RETURNS bigint;

FUNCTION ashcan_private.add_few(source regclass, planned_layout integer, row_texts text[])
  RETURNS boolean;

FUNCTION ashcan_private.add_layout(source regclass, signature bigint[], link_key text[] DEFAULT '{}'::text[])
  RETURNS integer;

FUNCTION ashcan_private.add_links_to_single(child regclass, planned_layout integer, keys ashcan_private.link_key[], old_texts text[], new_texts text[])
  RETURNS boolean;

FUNCTION ashcan_private.add_lone_row(source regclass, layout integer, row_text text)
  RETURNS boolean;

FUNCTION ashcan_private.add_placeholder(batch bigint, layout integer)
  RETURNS void;

FUNCTION ashcan_private.add_sql(kind text, layout_id integer, fields text, source text, at_most_one boolean DEFAULT false)
  RETURNS text
  STABLE;

FUNCTION ashcan_private.add_texts(source regclass, deleted refcursor)
  RETURNS void;

FUNCTION ashcan_private.add_vectors_sql(layout integer, row_count bigint, bytes numeric, most_bytes bigint)
  RETURNS text;

FUNCTION ashcan_private.adopt(relation regclass, links_only boolean DEFAULT false)
  RETURNS void;

FUNCTION ashcan_private.adopt_first_release(packages jsonb)
  RETURNS void;

FUNCTION ashcan_private.adopt_newcomers()
  RETURNS void;

FUNCTION ashcan_private.age_of(transaction xid8)
  RETURNS integer;

FUNCTION ashcan_private.any_row(query text, batch_ids bigint[], chosen bigint[], staying bigint[])
  RETURNS boolean;

FUNCTION ashcan_private.apply_definition(package text, name text, statement text)
  RETURNS void;

FUNCTION ashcan_private.apply_triggers(roots regclass[], dropping boolean DEFAULT false)
  RETURNS regclass[];

FUNCTION ashcan_private.arm_triggers(target regclass, skip boolean)
  RETURNS text[];

FUNCTION ashcan_private.around_delete()
  RETURNS trigger
  SECURITY DEFINER;

FUNCTION ashcan_private.attempt_restore(batch_ids bigint[], options jsonb, path text)
  RETURNS jsonb;

FUNCTION ashcan_private.backdate()
  RETURNS trigger;

FUNCTION ashcan_private.batch_ages(batch_ids bigint[])
  RETURNS TABLE(batch bigint, batch_age integer)
  SECURITY DEFINER;

FUNCTION ashcan_private.batch_holding(parent regclass, key text[], detail text)
  RETURNS bigint;

FUNCTION ashcan_private.batches_beside(batch_ids bigint[])
  RETURNS bigint[]
  STABLE SECURITY DEFINER;

FUNCTION ashcan_private.begin_restore(targets regclass[])
  RETURNS void
  SECURITY DEFINER;

FUNCTION ashcan_private.blame_trigger(steps ashcan_private.step[], batch_ids bigint[], entry_ids bigint[], error jsonb)
  RETURNS jsonb;

FUNCTION ashcan_private.blank_fields(row_text text, size integer, places smallint[])
  RETURNS text
  STABLE;

FUNCTION ashcan_private.bypass_marker()
  RETURNS boolean;

FUNCTION ashcan_private.can_cast(source text, target text)
  RETURNS boolean;

FUNCTION ashcan_private.capture()
  RETURNS trigger
  SECURITY DEFINER;

FUNCTION ashcan_private.capture_links()
  RETURNS trigger
  SECURITY DEFINER;

FUNCTION ashcan_private.capture_row()
  RETURNS trigger
  SECURITY DEFINER;

FUNCTION ashcan_private.capture_truncate(emptied regclass)
  RETURNS void;

FUNCTION ashcan_private.carry_out(steps ashcan_private.step[], batch_ids bigint[], entry_ids bigint[], link_ids integer[], options jsonb, path text, OUT links_restored bigint, OUT notes jsonb, OUT problems jsonb)
  RETURNS record;

FUNCTION ashcan_private.catalog_may_be_stale(relation regclass)
  RETURNS boolean
  STABLE;

FUNCTION ashcan_private.changed_columns(step ashcan_private.step, batch_ids bigint[], entry_ids bigint[])
  RETURNS text[];

FUNCTION ashcan_private.check_deferred(relations regclass[], path text)
  RETURNS void;

FUNCTION ashcan_private.check_history(packages jsonb)
  RETURNS void;

FUNCTION ashcan_private.check_leaks()
  RETURNS TABLE(severity text, code text, table_name text, message text, fix text)
  STABLE;

FUNCTION ashcan_private.check_rights()
  RETURNS TABLE(severity text, code text, table_name text, message text, fix text)
  STABLE;

FUNCTION ashcan_private.check_schema()
  RETURNS TABLE(severity text, code text, table_name text, message text, fix text)
  STABLE;

FUNCTION ashcan_private.check_tables()
  RETURNS TABLE(severity text, code text, table_name text, message text, fix text)
  STABLE;

FUNCTION ashcan_private.check_triggers(roots regclass[] DEFAULT NULL::regclass[])
  RETURNS TABLE(severity text, code text, table_name text, message text, fix text)
  STABLE;

FUNCTION ashcan_private.check_upkeep()
  RETURNS TABLE(severity text, code text, table_name text, message text, fix text)
  STABLE;

FUNCTION ashcan_private.checksum(content text)
  RETURNS text
  STABLE;

FUNCTION ashcan_private.children_left(batch_ids bigint[], entry_ids bigint[], options jsonb)
  RETURNS TABLE(relation regclass, row_count bigint);

FUNCTION ashcan_private.choose(INOUT batch_ids bigint[], options jsonb, OUT entry_ids bigint[])
  RETURNS record;

FUNCTION ashcan_private.choose_entries(batch_ids bigint[], options jsonb)
  RETURNS bigint[];

FUNCTION ashcan_private.choose_links(batch_ids bigint[], steps ashcan_private.step[], entry_ids bigint[], options jsonb)
  RETURNS bigint[];

FUNCTION ashcan_private.choose_rows(batch_ids bigint[], layout_ids integer[], keys jsonb)
  RETURNS ashcan_private.row_address[];

FUNCTION ashcan_private.chunks_sql(layout_id integer, entry_ids text, from_rows text, from_vectors text)
  RETURNS text
  STABLE;

FUNCTION ashcan_private.claim(batch_ids bigint[])
  RETURNS void
  SECURITY DEFINER;

FUNCTION ashcan_private.claim_move(version bytea)
  RETURNS void;

FUNCTION ashcan_private.close_batches(batch_ids bigint[], restored boolean)
  RETURNS void;

FUNCTION ashcan_private.cluster()
  RETURNS bigint
  STABLE SECURITY DEFINER;

FUNCTION ashcan_private.column_names(relation regclass, numbers smallint[])
  RETURNS text[]
  STABLE;

FUNCTION ashcan_private.columns_in(l ashcan.layout, target regclass, renames jsonb DEFAULT '{}'::jsonb)
  RETURNS smallint[]
  STABLE;

FUNCTION ashcan_private.columns_named(relation regclass, code text)
  RETURNS text[]
  STABLE;

FUNCTION ashcan_private.command_text(latest ashcan.batch_header, given text DEFAULT NULL::text)
  RETURNS text;

FUNCTION ashcan_private.conversion(l ashcan.layout, place integer, a pg_attribute, options jsonb, OUT way text, OUT expression text, OUT given_as text)
  RETURNS record;

FUNCTION ashcan_private.converts_column(commands text, table_name text, column_name text)
  RETURNS boolean
  IMMUTABLE;

FUNCTION ashcan_private.count_links(layout integer, batch_ids bigint[], entry_ids bigint[])
  RETURNS bigint
  STABLE;

FUNCTION ashcan_private.covers_keys(root regclass, trigger_name name, relations regclass[])
  RETURNS boolean
  STABLE;

FUNCTION ashcan_private.create_copy(name text, layout_ids integer[], batch_ids bigint[], entry_ids bigint[], options jsonb)
  RETURNS regclass;

FUNCTION ashcan_private.current_layout(source regclass)
  RETURNS ashcan.layout;

FUNCTION ashcan_private.cut_links_sql(child regclass, one_row boolean)
  RETURNS text[];

FUNCTION ashcan_private.declare_reference(child regclass, child_column text, parent regclass, parent_column text, actor text)
  RETURNS void
  SECURITY DEFINER;

FUNCTION ashcan_private.default_retention()
  RETURNS interval
  IMMUTABLE;

FUNCTION ashcan_private.default_truncate()
  RETURNS text
  STABLE;

FUNCTION ashcan_private.definitions_named(name text)
  RETURNS TABLE(catalog regclass, id oid, row_type oid, kind text, identity text)
  STABLE;

FUNCTION ashcan_private.delete_actions()
  RETURNS oid[]
  IMMUTABLE;

FUNCTION ashcan_private.deleting_statements(message text)
  RETURNS text
  STABLE;

FUNCTION ashcan_private.describe(schemas text[])
  RETURNS TABLE(name text, kind text, outline text, body text, body_is_text boolean, comment text)
  STABLE;

FUNCTION ashcan_private.describe_conflicts(conflicts ashcan_private.conflict[], numbered boolean)
  RETURNS jsonb;

FUNCTION ashcan_private.describe_steps(steps ashcan_private.step[], options jsonb)
  RETURNS jsonb
  STABLE;

FUNCTION ashcan_private.drift()
  RETURNS TABLE(name text, fault text, init_mends boolean)
  STABLE;

FUNCTION ashcan_private.drop_markers()
  RETURNS void;

FUNCTION ashcan_private.drop_obsolete(names text[])
  RETURNS void;

FUNCTION ashcan_private.drop_placeholders(batch bigint)
  RETURNS void;

FUNCTION ashcan_private.drop_tallies(batch_ids bigint[])
  RETURNS void;

FUNCTION ashcan_private.due(moment timestamp with time zone, after_id bigint, most integer)
  RETURNS SETOF bigint
  STABLE SECURITY DEFINER;

FUNCTION ashcan_private.due_entries(batch bigint, deleted_at timestamp with time zone, moment timestamp with time zone)
  RETURNS bigint[]
  STABLE;

FUNCTION ashcan_private.each_row_sql(pattern text, width integer)
  RETURNS text
  STABLE;

FUNCTION ashcan_private.earlier_result(job text)
  RETURNS jsonb
  SECURITY DEFINER;

FUNCTION ashcan_private.equal_sql(relation regclass, columns text[], alias text, others text[])
  RETURNS text
  STABLE;

FUNCTION ashcan_private.estimated_rows(relation regclass)
  RETURNS bigint
  STABLE STRICT;

FUNCTION ashcan_private.expire_batches(batch_ids bigint[], actor text, OUT batch_count integer, OUT row_count bigint)
  RETURNS record;

FUNCTION ashcan_private.expire_step(after_id bigint DEFAULT 0, actor text DEFAULT NULL::text, OUT last_id bigint, OUT batch_count integer, OUT row_count bigint, OUT failures jsonb)
  RETURNS record
  SECURITY DEFINER;

FUNCTION ashcan_private.explain(steps ashcan_private.step[], batch_ids bigint[], entry_ids bigint[], error jsonb)
  RETURNS jsonb;

FUNCTION ashcan_private.exposure(relation regclass)
  RETURNS text
  STABLE SECURITY DEFINER;

FUNCTION ashcan_private.fail(kind text, code text, message text, hint text DEFAULT NULL::text, excerpt text DEFAULT NULL::text)
  RETURNS boolean;

FUNCTION ashcan_private.failed_table(error jsonb)
  RETURNS regclass
  STABLE;

FUNCTION ashcan_private.fetch_rows(example anyelement, deleted refcursor, most bigint)
  RETURNS SETOF anyelement;

FUNCTION ashcan_private.fields(row_text text, size integer)
  RETURNS text[]
  IMMUTABLE STRICT;

FUNCTION ashcan_private.find_batches(filter jsonb, page_size integer DEFAULT NULL::integer)
  RETURNS bigint[]
  STABLE;

FUNCTION ashcan_private.find_changes(steps ashcan_private.step[], batch_ids bigint[], entry_ids bigint[], accepted boolean)
  RETURNS jsonb;

FUNCTION ashcan_private.find_children(batch_ids bigint[], chosen bigint[], options jsonb)
  RETURNS ashcan_private.row_address[];

FUNCTION ashcan_private.find_column(name text, OUT relation regclass, OUT column_name text)
  RETURNS record
  STABLE;

FUNCTION ashcan_private.find_conflicts(stage text, steps ashcan_private.step[], batch_ids bigint[], entry_ids bigint[], options jsonb)
  RETURNS ashcan_private.conflict[];

FUNCTION ashcan_private.find_doubtful_parents(steps ashcan_private.step[], batch_ids bigint[], entry_ids bigint[], r record, purged_ids bigint[])
  RETURNS SETOF ashcan_private.conflict;

FUNCTION ashcan_private.find_misfits(steps ashcan_private.step[], batch_ids bigint[], entry_ids bigint[], most integer DEFAULT NULL::integer)
  RETURNS SETOF ashcan_private.conflict;

FUNCTION ashcan_private.find_orphans(steps ashcan_private.step[], batch_ids bigint[], entry_ids bigint[], options jsonb, missing_too boolean, parents regclass[] DEFAULT NULL::regclass[])
  RETURNS SETOF ashcan_private.conflict;

FUNCTION ashcan_private.find_parentless(steps ashcan_private.step[], batch_ids bigint[], entry_ids bigint[])
  RETURNS SETOF ashcan_private.conflict;

FUNCTION ashcan_private.find_taken(steps ashcan_private.step[], batch_ids bigint[], entry_ids bigint[], among_themselves boolean)
  RETURNS SETOF ashcan_private.conflict;

FUNCTION ashcan_private.find_taken_elsewhere(batch_ids bigint[], entry_ids bigint[], options jsonb)
  RETURNS SETOF ashcan_private.conflict;

FUNCTION ashcan_private.find_violations(steps ashcan_private.step[], batch_ids bigint[], entry_ids bigint[])
  RETURNS SETOF ashcan_private.conflict;

FUNCTION ashcan_private.fingerprint(names text[], row_text text)
  RETURNS bytea
  STABLE;

FUNCTION ashcan_private.finish_restore(batch_ids bigint[], entry_ids bigint[], actor text, reason text, details jsonb)
  RETURNS bigint[]
  SECURITY DEFINER;

FUNCTION ashcan_private.follow_ddl()
  RETURNS event_trigger
  SECURITY DEFINER;

FUNCTION ashcan_private.forget_dropped()
  RETURNS void
  SECURITY DEFINER;

FUNCTION ashcan_private.forget_expired()
  RETURNS boolean;

FUNCTION ashcan_private.forget_planned_layouts()
  RETURNS trigger
  SECURITY DEFINER;

FUNCTION ashcan_private.given_definitions(packages jsonb)
  RETURNS TABLE(package text, name text, statement text)
  STABLE;

FUNCTION ashcan_private.given_migrations(packages jsonb)
  RETURNS TABLE(package text, number integer, name text, checksum text, statement text)
  STABLE;

FUNCTION ashcan_private.given_packages(packages jsonb)
  RETURNS TABLE(place bigint, name text, version integer[], checksum text, migrations jsonb, definitions jsonb, tables jsonb)
  IMMUTABLE;

FUNCTION ashcan_private.grant_changes()
  RETURNS TABLE(statement text, excess boolean)
  STABLE;

FUNCTION ashcan_private.growth(root regclass, OUT deletes_per_day bigint, OUT bytes_per_day bigint)
  RETURNS record
  STABLE;

FUNCTION ashcan_private.hand_over(successors regclass[])
  RETURNS void
  SECURITY DEFINER;

FUNCTION ashcan_private.has_changed(packages jsonb)
  RETURNS boolean
  STABLE;

FUNCTION ashcan_private.has_fresh_keys(relation regclass, columns text[], transactions integer)
  RETURNS boolean
  STABLE;

FUNCTION ashcan_private.has_link_columns(l ashcan.layout)
  RETURNS boolean
  STABLE;

FUNCTION ashcan_private.has_markers(source regclass)
  RETURNS boolean;

FUNCTION ashcan_private.has_own_cast(target regtype)
  RETURNS boolean
  STABLE;

FUNCTION ashcan_private.has_rows(relation regclass)
  RETURNS boolean;

FUNCTION ashcan_private.has_rows_before(relation regclass, transaction xid)
  RETURNS boolean
  STABLE;

FUNCTION ashcan_private.has_trigger_now(relation regclass, trigger_name text)
  RETURNS boolean;

FUNCTION ashcan_private.has_xml(types regtype[])
  RETURNS boolean
  STABLE;

FUNCTION ashcan_private.header_at(address text)
  RETURNS ashcan.batch_header;

FUNCTION ashcan_private.header_of(s ashcan.batch_single)
  RETURNS ashcan.batch_header
  IMMUTABLE;

FUNCTION ashcan_private.holds_lock(relation regclass, mode text)
  RETURNS boolean;

FUNCTION ashcan_private.holds_values(layout integer, place integer, batch_ids bigint[], entry_ids bigint[])
  RETURNS boolean;

FUNCTION ashcan_private.hooks(event text)
  RETURNS SETOF regproc
  STABLE;

FUNCTION ashcan_private.incarnation()
  RETURNS text
  STABLE;

FUNCTION ashcan_private.insert_sql(step ashcan_private.step)
  RETURNS text
  STABLE;

FUNCTION ashcan_private.insert_together(steps ashcan_private.step[], path text, batch_ids bigint[], entry_ids bigint[])
  RETURNS bigint[];

FUNCTION ashcan_private.insert_triggers(root regclass)
  RETURNS TABLE(relation regclass, name text, enabled "char", before_row boolean)
  STABLE;

FUNCTION ashcan_private.inserted_so_far(relation regclass)
  RETURNS bigint;

FUNCTION ashcan_private.install(packages jsonb, installer text)
  RETURNS void;

FUNCTION ashcan_private.install_waiting(wanted text)
  RETURNS void
  SECURITY DEFINER;

FUNCTION ashcan_private.is_adoptable(stray regclass, cause text)
  RETURNS boolean
  STABLE;

FUNCTION ashcan_private.is_bypassed()
  RETURNS boolean
  STABLE;

FUNCTION ashcan_private.is_captured_by_row(partition oid)
  RETURNS boolean
  STABLE;

FUNCTION ashcan_private.is_conflict(problem jsonb)
  RETURNS boolean
  IMMUTABLE;

FUNCTION ashcan_private.is_current(packages jsonb)
  RETURNS boolean;

FUNCTION ashcan_private.is_excluded(relation regclass)
  RETURNS boolean
  STABLE;

FUNCTION ashcan_private.is_marked(a pg_attribute)
  RETURNS boolean
  STABLE;

FUNCTION ashcan_private.is_of_transaction(batch ashcan.batch_header)
  RETURNS boolean;

FUNCTION ashcan_private.is_operator(role name DEFAULT CURRENT_USER)
  RETURNS boolean
  STABLE;

FUNCTION ashcan_private.is_own_retype(layout integer, place integer, new_type regtype, new_modifier integer)
  RETURNS boolean
  STABLE;

FUNCTION ashcan_private.is_running(batch ashcan.batch_header)
  RETURNS boolean
  STABLE;

FUNCTION ashcan_private.is_short_statement()
  RETURNS boolean;

FUNCTION ashcan_private.is_structure_only()
  RETURNS boolean
  STABLE;

FUNCTION ashcan_private.is_surely_childless(parent regclass)
  RETURNS boolean;

FUNCTION ashcan_private.is_user_type(type regtype)
  RETURNS boolean
  IMMUTABLE;

FUNCTION ashcan_private.is_widening(old_type regtype, old_modifier integer, new_type regtype, new_modifier integer)
  RETURNS boolean
  STABLE;

FUNCTION ashcan_private.join_fields(fields text[])
  RETURNS text
  STABLE;

FUNCTION ashcan_private.keep_freed_memory()
  RETURNS integer
  STABLE;

FUNCTION ashcan_private.keep_result(job text, result jsonb)
  RETURNS void
  SECURITY DEFINER;

FUNCTION ashcan_private.keep_row()
  RETURNS trigger;

FUNCTION ashcan_private.key_count(document text)
  RETURNS integer
  IMMUTABLE;

FUNCTION ashcan_private.key_names(relation regclass)
  RETURNS text[]
  STABLE;

FUNCTION ashcan_private.key_sql(place integer, type regtype)
  RETURNS text
  STABLE;

FUNCTION ashcan_private.kinds_shown(state text)
  RETURNS text[]
  IMMUTABLE;

FUNCTION ashcan_private.known_layout(source regclass, signature bigint[])
  RETURNS integer;

FUNCTION ashcan_private.lapsed_tables(roots regclass[] DEFAULT NULL::regclass[])
  RETURNS SETOF regclass
  STABLE;

FUNCTION ashcan_private.late_members(wanted regtype)
  RETURNS TABLE(name text, catalog_id bigint, member_age integer, type_age integer)
  STABLE;

FUNCTION ashcan_private.latest_batch()
  RETURNS ashcan.batch_header;

FUNCTION ashcan_private.layout_of(source regclass)
  RETURNS integer;

FUNCTION ashcan_private.layouts_in(batch_ids bigint[], entry_ids bigint[], wanted_kind text)
  RETURNS integer[]
  STABLE;

FUNCTION ashcan_private.layouts_named(name text)
  RETURNS integer[]
  STABLE;

FUNCTION ashcan_private.layouts_of_table(batch_ids bigint[], options jsonb)
  RETURNS integer[];

FUNCTION ashcan_private.layouts_to_search(only_table text, only_column text)
  RETURNS TABLE(id integer, table_name text, readable boolean, field integer)
  STABLE;

FUNCTION ashcan_private.leave(outcome text, batch_ids bigint[], entry_ids bigint[] DEFAULT NULL::bigint[])
  RETURNS bigint;

FUNCTION ashcan_private.leave_conflicts(steps ashcan_private.step[], batch_ids bigint[], INOUT entry_ids bigint[], options jsonb, OUT conflicts jsonb, OUT conflict_count bigint)
  RETURNS record;

FUNCTION ashcan_private.link_conversions(link_ids integer[], options jsonb)
  RETURNS TABLE(layout_id integer, place integer, way text, given_as text, problem jsonb);

FUNCTION ashcan_private.link_identity(l ashcan.layout)
  RETURNS integer[]
  STABLE;

FUNCTION ashcan_private.link_keys(child regclass)
  RETURNS ashcan_private.link_key[];

FUNCTION ashcan_private.link_layout(child regclass, key ashcan_private.link_key)
  RETURNS ashcan.layout;

FUNCTION ashcan_private.link_row_key(l ashcan.layout)
  RETURNS integer[]
  STABLE;

FUNCTION ashcan_private.links_of_trashed_rows(l ashcan.layout, batch_ids bigint[], entry_ids bigint[], later_batches bigint[], converted integer[])
  RETURNS TABLE(link ashcan_private.row_address, batch bigint, entry bigint, place integer, link_fields integer[], was text[], applies boolean);

FUNCTION ashcan_private.list(pattern text, items text[], separator text DEFAULT ', '::text)
  RETURNS text
  STABLE;

FUNCTION ashcan_private.literal_pattern(literal text)
  RETURNS text
  IMMUTABLE;

FUNCTION ashcan_private.live_columns(relation regclass)
  RETURNS TABLE(number smallint, name text, type regtype, modifier integer);

FUNCTION ashcan_private.locate_keys(INOUT batch_ids bigint[], INOUT options jsonb)
  RETURNS record;

FUNCTION ashcan_private.lock_batches(batch_ids bigint[])
  RETURNS void;

FUNCTION ashcan_private.lock_free_batches(batch_ids bigint[])
  RETURNS bigint[];

FUNCTION ashcan_private.lock_tables(relations regclass[], mode text)
  RETURNS void;

FUNCTION ashcan_private.lossy()
  RETURNS boolean;

FUNCTION ashcan_private.lossy_column(relation regclass)
  RETURNS text
  STABLE;

FUNCTION ashcan_private.mark_copied(ids uuid[])
  RETURNS void
  SECURITY DEFINER;

FUNCTION ashcan_private.match_batches(filter jsonb, layouts integer[], page_size integer)
  RETURNS SETOF bigint
  STABLE SECURITY DEFINER;

FUNCTION ashcan_private.match_keys(batch_ids bigint[], layout_ids integer[], keys jsonb)
  RETURNS TABLE(key_number bigint, batch bigint, entry bigint, place integer);

FUNCTION ashcan_private.matched_fields(l ashcan.layout)
  RETURNS integer[]
  STABLE;

FUNCTION ashcan_private.matched_places(l ashcan.layout, r ashcan.layout, converted integer[])
  RETURNS integer[]
  STABLE;

FUNCTION ashcan_private.may_bypass()
  RETURNS boolean
  STABLE;

FUNCTION ashcan_private.may_have_unseen_keys(parents oid[])
  RETURNS boolean;

FUNCTION ashcan_private.may_hold(stored text, plain text, gate text[])
  RETURNS boolean
  IMMUTABLE;

FUNCTION ashcan_private.may_misread(wanted regtype, times timestamp with time zone[])
  RETURNS boolean
  STABLE;

FUNCTION ashcan_private.may_move(sequence regclass)
  RETURNS boolean
  STABLE;

FUNCTION ashcan_private.may_move_sql(root regclass)
  RETURNS text
  STABLE;

FUNCTION ashcan_private.may_read(l ashcan.layout)
  RETURNS boolean
  STABLE;

FUNCTION ashcan_private.may_spell(v ashcan_private.vector, gate text[])
  RETURNS boolean
  IMMUTABLE;

FUNCTION ashcan_private.measure_sql(source regclass)
  RETURNS text;

FUNCTION ashcan_private.merge_partitions()
  RETURNS void;

FUNCTION ashcan_private.misread_fields(batch_ids bigint[])
  RETURNS jsonb;

FUNCTION ashcan_private.misread_type(layout integer, place integer, options jsonb)
  RETURNS text
  STABLE;

FUNCTION ashcan_private.missing_parts(batch_ids bigint[])
  RETURNS jsonb
  STABLE;

FUNCTION ashcan_private.missing_rights(root regclass)
  RETURNS TABLE(reason text, fix text)
  STABLE;

FUNCTION ashcan_private.move_sequence(sequence regclass, query text, batch_ids bigint[], entry_ids bigint[], table_max numeric, dry_run boolean)
  RETURNS boolean;

FUNCTION ashcan_private.move_sequence_as_owner(wanted regclass, layout integer, place integer, batch_ids bigint[], entry_ids bigint[], table_max numeric, dry_run boolean)
  RETURNS boolean
  SECURITY DEFINER;

FUNCTION ashcan_private.move_sequences(steps ashcan_private.step[], batch_ids bigint[], entry_ids bigint[], dry_run boolean)
  RETURNS jsonb;

FUNCTION ashcan_private.name_of(relation regclass)
  RETURNS text
  STABLE;

FUNCTION ashcan_private.named_rows(batch_ids bigint[], entry_ids bigint[])
  RETURNS TABLE(relation regclass, data jsonb)
  STABLE;

FUNCTION ashcan_private.names_later_member(wanted regtype, layout integer, place integer, batch_ids bigint[])
  RETURNS boolean;

FUNCTION ashcan_private.needs_no_rewrite(old_type regtype, old_modifier integer, new_type regtype, new_modifier integer)
  RETURNS boolean
  STABLE;

FUNCTION ashcan_private.note_command(source oid, stack text)
  RETURNS void;

FUNCTION ashcan_private.note_conversions(only_table regclass DEFAULT NULL::regclass)
  RETURNS void
  SECURITY DEFINER;

FUNCTION ashcan_private.note_losses(batch bigint, parent oid)
  RETURNS void;

FUNCTION ashcan_private.note_omitted(root regclass, names text[])
  RETURNS void;

FUNCTION ashcan_private.note_own_retype(was pg_attribute)
  RETURNS void;

FUNCTION ashcan_private.note_own_successor(layout integer, place integer, relation regclass, name text)
  RETURNS void;

FUNCTION ashcan_private.note_types()
  RETURNS void
  SECURITY DEFINER;

FUNCTION ashcan_private.numbered(prefix text, items text[])
  RETURNS text[]
  IMMUTABLE;

FUNCTION ashcan_private.numbering(relation regclass)
  RETURNS text
  STABLE;

FUNCTION ashcan_private.numbers_in_successor(l ashcan.layout, successor regclass)
  RETURNS smallint[]
  STABLE;

FUNCTION ashcan_private.numbers_now(l ashcan.layout)
  RETURNS smallint[]
  STABLE;

FUNCTION ashcan_private.obstacle(relation regclass)
  RETURNS text
  STABLE;

FUNCTION ashcan_private.old_type_name(type regtype, modifier integer)
  RETURNS text
  STABLE;

FUNCTION ashcan_private.omitted_columns(root regclass)
  RETURNS text[]
  STABLE;

FUNCTION ashcan_private.omitted_note(target regclass, column_name text, has_default boolean)
  RETURNS jsonb
  STABLE;

FUNCTION ashcan_private.open_batch(via text DEFAULT NULL::text, command text DEFAULT NULL::text, actor text DEFAULT NULL::text)
  RETURNS bigint;

FUNCTION ashcan_private.operator_marker()
  RETURNS boolean;

FUNCTION ashcan_private.outline_additions(relation oid)
  RETURNS text
  STABLE;

FUNCTION ashcan_private.outline_columns(relation oid)
  RETURNS text
  STABLE;

FUNCTION ashcan_private.owner()
  RETURNS regrole
  STABLE;

FUNCTION ashcan_private.owns(relation regclass)
  RETURNS boolean
  STABLE;

FUNCTION ashcan_private.parents_first(steps ashcan_private.step[])
  RETURNS ashcan_private.step[]
  STABLE;

FUNCTION ashcan_private.parents_from_sql(parent_may_go_first boolean)
  RETURNS text
  STABLE;

FUNCTION ashcan_private.partition_columns(relations regclass[])
  RETURNS text[]
  STABLE;

FUNCTION ashcan_private.pause_deletes(installer text)
  RETURNS void;

FUNCTION ashcan_private.pending_migrations(packages jsonb)
  RETURNS TABLE(package text, number integer, name text, checksum text, statement text)
  STABLE;

FUNCTION ashcan_private.places(row_count integer)
  RETURNS bigint[]
  IMMUTABLE;

FUNCTION ashcan_private.plain(stored text, gate text[])
  RETURNS text
  IMMUTABLE;

FUNCTION ashcan_private.plan_links(l ashcan.layout, options jsonb, entry_ids text DEFAULT '$2'::text)
  RETURNS ashcan_private.link_plan;

FUNCTION ashcan_private.plan_restore(batch_ids bigint[], entry_ids bigint[], layout_ids integer[], options jsonb, OUT steps ashcan_private.step[], OUT problems jsonb)
  RETURNS record;

FUNCTION ashcan_private.plan_step(l ashcan.layout, target regclass, batch_ids bigint[], entry_ids bigint[], options jsonb)
  RETURNS ashcan_private.step;

FUNCTION ashcan_private.planned_childless(parent regclass)
  RETURNS regclass
  IMMUTABLE;

FUNCTION ashcan_private.planned_few(example record)
  RETURNS bigint
  IMMUTABLE;

FUNCTION ashcan_private.planned_layout(example record, layouts regclass)
  RETURNS integer
  IMMUTABLE;

FUNCTION ashcan_private.planned_link_keys(child regclass)
  RETURNS ashcan_private.link_key[]
  IMMUTABLE;

FUNCTION ashcan_private.planned_table(example record)
  RETURNS regclass
  IMMUTABLE;

FUNCTION ashcan_private.present(report jsonb)
  RETURNS TABLE(table_name text, row_count bigint, note text);

FUNCTION ashcan_private.present_version(wanted regtype)
  RETURNS ashcan.type_version
  STABLE;

FUNCTION ashcan_private.protect_tables(relations regclass[], exclude regclass[] DEFAULT '{}'::regclass[], dry_run boolean DEFAULT false, force boolean DEFAULT false, lenient boolean DEFAULT false)
  RETURNS SETOF ashcan.protect_result;

FUNCTION ashcan_private.protect_triggered()
  RETURNS void;

FUNCTION ashcan_private.publications()
  RETURNS text
  STABLE;

FUNCTION ashcan_private.purges_after(batch_ids bigint[], purged_ids bigint[], parent_may_go_first boolean)
  RETURNS TABLE(batch bigint, earliest bigint, purged_batch bigint, purged_age integer)
  SECURITY DEFINER;

FUNCTION ashcan_private.put_back(steps ashcan_private.step[], batch_ids bigint[], INOUT entry_ids bigint[], options jsonb, path text, OUT links bigint, OUT links_restored bigint, OUT notes jsonb, OUT problems jsonb)
  RETURNS record;

FUNCTION ashcan_private.quoted_sql(columns text[])
  RETURNS text
  STABLE;

FUNCTION ashcan_private.reach(relations regclass[], exclude regclass[])
  RETURNS TABLE(relation regclass, status text, note text, rank integer)
  STABLE;

FUNCTION ashcan_private.read_entries(batch_ids bigint[], entry_ids bigint[])
  RETURNS TABLE(batch_id bigint, entry_id bigint, place integer, layout_id integer, fields text[])
  STABLE;

FUNCTION ashcan_private.read_error(query text, batch_ids bigint[], entry_ids bigint[])
  RETURNS text;

FUNCTION ashcan_private.read_fields_sql(layout_id integer, wanted integer[], entry_ids text DEFAULT '$2'::text)
  RETURNS text
  STABLE;

FUNCTION ashcan_private.read_page(batch bigint, layout_ids integer[], after_entry bigint, after_place integer, most integer)
  RETURNS TABLE(entry_id bigint, skipped integer, layout_id integer, row_texts text[], columns json)
  STABLE;

FUNCTION ashcan_private.read_sql(layout_id integer, entry_ids text DEFAULT '$2'::text)
  RETURNS text
  STABLE;

FUNCTION ashcan_private.read_typed_sql(layout_id integer, relation regclass)
  RETURNS text
  STABLE;

FUNCTION ashcan_private.reading_steps(layout_ids integer[], relation regclass, options jsonb)
  RETURNS ashcan_private.step[];

FUNCTION ashcan_private.record(action text, actor text DEFAULT NULL::text, reason text DEFAULT NULL::text, batch_ids bigint[] DEFAULT '{}'::bigint[], row_count bigint DEFAULT 0, details jsonb DEFAULT '{}'::jsonb)
  RETURNS uuid
  SECURITY DEFINER;

FUNCTION ashcan_private.record_objects(packages jsonb)
  RETURNS void;

FUNCTION ashcan_private.recount(steps ashcan_private.step[], batch_ids bigint[], entry_ids bigint[])
  RETURNS ashcan_private.step[];

FUNCTION ashcan_private.refers_sql(parent regclass, parent_columns text[], child_columns text[])
  RETURNS text
  STABLE;

FUNCTION ashcan_private.refresh_layouts()
  RETURNS void
  SECURITY DEFINER;

FUNCTION ashcan_private.refuse_bypass(role text)
  RETURNS void;

FUNCTION ashcan_private.refuse_truncate()
  RETURNS trigger
  SECURITY DEFINER;

FUNCTION ashcan_private.refuse_unread_parents(parent regclass, child regclass)
  RETURNS void;

FUNCTION ashcan_private.register(relation regclass, wanted boolean, forced boolean DEFAULT false)
  RETURNS void
  SECURITY DEFINER;

FUNCTION ashcan_private.register_schema(name text)
  RETURNS void
  SECURITY DEFINER;

FUNCTION ashcan_private.relink(l ashcan.layout, batch_ids bigint[], entry_ids bigint[], options jsonb, path text, restored_without_key bigint, OUT restored bigint, OUT notes jsonb, OUT problems jsonb)
  RETURNS record;

FUNCTION ashcan_private.relink_sql(plan ashcan_private.link_plan, left_out ashcan_private.row_address[])
  RETURNS text;

FUNCTION ashcan_private.relink_trashed(layout integer, batch_ids bigint[], entry_ids bigint[], converted integer[], actor text, OUT links ashcan_private.row_address[], OUT restored bigint, OUT held bigint, OUT held_batch bigint, OUT retyped_batch bigint)
  RETURNS record
  SECURITY DEFINER;

FUNCTION ashcan_private.relink_without_keys(link_ids integer[], batch_ids bigint[], entry_ids bigint[], options jsonb, path text)
  RETURNS bigint[];

FUNCTION ashcan_private.remark(code text, relation text, column_name text, message text)
  RETURNS jsonb
  STABLE;

FUNCTION ashcan_private.replacement_problems(target regclass)
  RETURNS jsonb
  STABLE;

FUNCTION ashcan_private.require_no_writers()
  RETURNS void;

FUNCTION ashcan_private.require_not_held(batch_ids bigint[])
  RETURNS void;

FUNCTION ashcan_private.require_omittable(relation regclass, names text[])
  RETURNS void;

FUNCTION ashcan_private.require_operator()
  RETURNS boolean
  STABLE;

FUNCTION ashcan_private.require_owner(what text)
  RETURNS void;

FUNCTION ashcan_private.require_protected(relation regclass)
  RETURNS void;

FUNCTION ashcan_private.require_readable(layout_ids integer[])
  RETURNS void;

FUNCTION ashcan_private.require_session_reads(batch_ids bigint[], entry_ids bigint[])
  RETURNS void;

FUNCTION ashcan_private.require_trashed(batch_id bigint)
  RETURNS void;

FUNCTION ashcan_private.require_truncate_choice(on_truncate text)
  RETURNS void;

FUNCTION ashcan_private.resembles(original regclass, copy regclass)
  RETURNS boolean
  STABLE;

FUNCTION ashcan_private.restore_batches(batch_ids bigint[], options jsonb, path text)
  RETURNS jsonb;

FUNCTION ashcan_private.retention_of(batch bigint)
  RETURNS interval
  STABLE SECURITY DEFINER;

FUNCTION ashcan_private.retire(package text, name text)
  RETURNS void;

FUNCTION ashcan_private.revoke_defaults(name text)
  RETURNS void;

FUNCTION ashcan_private.root(relation regclass)
  RETURNS regclass
  STABLE;

FUNCTION ashcan_private.row_entries(batch_ids bigint[], entry_ids bigint[])
  RETURNS bigint[];

FUNCTION ashcan_private.row_layouts(wanted regclass)
  RETURNS integer[]
  STABLE;

FUNCTION ashcan_private.row_number_of(batch bigint, entry bigint, place bigint)
  RETURNS bigint
  STABLE;

FUNCTION ashcan_private.row_text_sql(l ashcan.layout)
  RETURNS text
  STABLE;

FUNCTION ashcan_private.row_texts_sql(source regclass)
  RETURNS text;

FUNCTION ashcan_private.row_version(relation oid, address tid, made_by xid)
  RETURNS bytea
  STABLE;

FUNCTION ashcan_private.rows_containing(piece text, layout_ids integer[])
  RETURNS TABLE(batch_id bigint, layout_id integer, fields text[])
  STABLE;

FUNCTION ashcan_private.rows_that_left(batch bigint, state text, outcomes text[])
  RETURNS bigint
  STABLE;

FUNCTION ashcan_private.run(statement text, path text, batch_ids bigint[] DEFAULT NULL::bigint[], entry_ids bigint[] DEFAULT NULL::bigint[])
  RETURNS bigint;

FUNCTION ashcan_private.run_migrations(packages jsonb)
  RETURNS void;

FUNCTION ashcan_private.run_orphans(query text, batch_ids bigint[], chosen bigint[], staying bigint[])
  RETURNS TABLE(batch bigint, entry bigint, place integer, parent_batch bigint, key text, taken boolean);

FUNCTION ashcan_private.said(setting text)
  RETURNS text
  STABLE;

FUNCTION ashcan_private.schema_tables(schema regnamespace)
  RETURNS SETOF regclass
  STABLE;

FUNCTION ashcan_private.search_entries(gate text[], layout_ids integer[], after bigint[], up_to bigint[])
  RETURNS TABLE(batch_id bigint, entry_id bigint, entry_size integer, place integer, layout_id integer, fields text[])
  STABLE;

FUNCTION ashcan_private.search_vectors(vectors ashcan_private.vector[], gate text[])
  RETURNS TABLE(place integer, fields text[])
  STABLE STRICT;

FUNCTION ashcan_private.secure()
  RETURNS void;

FUNCTION ashcan_private.sees_truncate(relation regclass)
  RETURNS boolean
  STABLE;

FUNCTION ashcan_private.sequences_of(relation regclass)
  RETURNS TABLE(number smallint, name text, sequence regclass)
  STABLE;

FUNCTION ashcan_private.session_may_read(relation regclass, last_owner text)
  RETURNS boolean
  STABLE;

FUNCTION ashcan_private.session_role()
  RETURNS text
  STABLE;

FUNCTION ashcan_private.set_aside(batch bigint, entry_ids bigint[], places integer[])
  RETURNS bigint[]
  SECURITY DEFINER;

FUNCTION ashcan_private.set_fields(batch bigint, entry_ids bigint[], places integer[], field_numbers integer[], texts text[])
  RETURNS void;

FUNCTION ashcan_private.set_marker(marker text, role regrole, granted boolean)
  RETURNS void;

FUNCTION ashcan_private.set_rows_aside(addresses ashcan_private.row_address[])
  RETURNS bigint[];

FUNCTION ashcan_private.settled_layout(source regclass)
  RETURNS integer;

FUNCTION ashcan_private.sift(steps ashcan_private.step[], batch_ids bigint[], INOUT entry_ids bigint[], options jsonb, OUT conflicts jsonb, OUT conflict_count bigint, OUT problems jsonb)
  RETURNS record;

FUNCTION ashcan_private.signature_of(source regclass)
  RETURNS bigint[];

FUNCTION ashcan_private.split_by_nulls(plan ashcan_private.link_plan, columns text[], batch_ids bigint[], entry_ids bigint[])
  RETURNS TABLE(nulls integer, part ashcan_private.link_plan);

FUNCTION ashcan_private.split_statements(message text)
  RETURNS TABLE(statement text, code text)
  STABLE;

FUNCTION ashcan_private.stamp_commit()
  RETURNS trigger
  SECURITY DEFINER;

FUNCTION ashcan_private.start_command()
  RETURNS trigger
  SECURITY DEFINER;

FUNCTION ashcan_private.stored_bytes()
  RETURNS bigint;

FUNCTION ashcan_private.table_named(name text)
  RETURNS regclass
  STABLE;

FUNCTION ashcan_private.table_names(batch_ids bigint[])
  RETURNS jsonb
  STABLE;

FUNCTION ashcan_private.table_of(l ashcan.layout)
  RETURNS regclass
  STABLE;

FUNCTION ashcan_private.table_sql(steps ashcan_private.step[], relation regclass, wanted text[], entry_ids text DEFAULT '$2'::text)
  RETURNS text;

FUNCTION ashcan_private.take_marker(source regclass, wanted bytea)
  RETURNS boolean;

FUNCTION ashcan_private.take_out(batch_ids bigint[], entry_ids bigint[], left_as text)
  RETURNS bigint;

FUNCTION ashcan_private.to_row_texts(vectors ashcan_private.vector[])
  RETURNS text[]
  STABLE STRICT;

FUNCTION ashcan_private.to_vector(items anyarray, OUT v ashcan_private.vector)
  RETURNS ashcan_private.vector
  IMMUTABLE;

FUNCTION ashcan_private.totals(OUT batch_count bigint, OUT row_count bigint, OUT held_count bigint, OUT bytes bigint)
  RETURNS record
  STABLE SECURITY DEFINER;

FUNCTION ashcan_private.tree(relation regclass)
  RETURNS SETOF regclass
  STABLE;

FUNCTION ashcan_private.trigger_changes(roots regclass[] DEFAULT NULL::regclass[])
  RETURNS TABLE(root regclass, relation regclass, name text, fault text, statements text[])
  STABLE;

FUNCTION ashcan_private.trigger_grants(root regclass)
  RETURNS TABLE(relation regclass, grantee text)
  STABLE;

FUNCTION ashcan_private.trigger_needs(root regclass)
  RETURNS TABLE(trigger_name text, object regclass, privilege text)
  STABLE;

FUNCTION ashcan_private.triggered_tables()
  RETURNS TABLE(relation regclass, lockable boolean)
  STABLE;

FUNCTION ashcan_private.truncate_choice(root regclass)
  RETURNS text;

FUNCTION ashcan_private.try_install(packages jsonb, installer text)
  RETURNS void;

FUNCTION ashcan_private.try_lock(relations regclass[], mode text)
  RETURNS void;

FUNCTION ashcan_private.try_restore(batch_ids bigint[], options jsonb DEFAULT '{}'::jsonb)
  RETURNS jsonb;

FUNCTION ashcan_private.type_change(l ashcan.layout, place integer, a pg_attribute, options jsonb)
  RETURNS text
  STABLE;

FUNCTION ashcan_private.type_problem(l ashcan.layout, place integer, a pg_attribute, options jsonb)
  RETURNS jsonb
  STABLE;

FUNCTION ashcan_private.types_within(types regtype[])
  RETURNS SETOF regtype
  STABLE;

FUNCTION ashcan_private.unfold(batch_ids bigint[], left_as text DEFAULT NULL::text)
  RETURNS void;

FUNCTION ashcan_private.unique_rules(root regclass)
  RETURNS TABLE(name text, member regclass, columns text[], keys text, key_list text, scope text, clash text, exclusion boolean, nulls_clash boolean)
  STABLE;

FUNCTION ashcan_private.unkept_changes()
  RETURNS TABLE(child regclass, touched bigint);

FUNCTION ashcan_private.unlocked_tree(relation oid)
  RETURNS oid[]
  STABLE;

FUNCTION ashcan_private.unnumbered(problem jsonb)
  RETURNS jsonb
  STABLE;

FUNCTION ashcan_private.unprotect_tables(relations regclass[], reason text DEFAULT NULL::text, actor text DEFAULT NULL::text)
  RETURNS void;

FUNCTION ashcan_private.unsearched_tables(only_table text, only_column text)
  RETURNS text[]
  STABLE;

FUNCTION ashcan_private.unwatched()
  RETURNS jsonb
  STABLE;

FUNCTION ashcan_private.unwatched_changes(parents oid[])
  RETURNS TABLE(child regclass, touched bigint);

FUNCTION ashcan_private.unwatched_children(parents oid[])
  RETURNS TABLE(child regclass, cascades boolean, switched_off boolean)
  STABLE;

FUNCTION ashcan_private.upgrade_triggers()
  RETURNS void;

FUNCTION ashcan_private.user_path()
  RETURNS text
  STABLE;

FUNCTION ashcan_private.user_schemas()
  RETURNS text[]
  STABLE;

FUNCTION ashcan_private.using_sql(l ashcan.layout, places integer[], a pg_attribute, expression text)
  RETURNS text;

FUNCTION ashcan_private.value_sql(place integer, old_type regtype, old_modifier integer, new_type regtype, new_modifier integer)
  RETURNS text;

FUNCTION ashcan_private.values_of(wanted smallint[], fields text[], numbers smallint[])
  RETURNS text[]
  IMMUTABLE;

FUNCTION ashcan_private.vector_rows(vectors ashcan_private.vector[], low integer DEFAULT 1, high integer DEFAULT 2147483647)
  RETURNS SETOF text[]
  STABLE STRICT;

FUNCTION ashcan_private.vector_texts(v ashcan_private.vector, low integer DEFAULT 1, high integer DEFAULT 2147483647)
  RETURNS text[]
  STABLE STRICT;

FUNCTION ashcan_private.vector_type(t pg_type)
  RETURNS text
  IMMUTABLE;

FUNCTION ashcan_private.wait_or_give_up(began_at timestamp with time zone, default_patience interval, obstacle text)
  RETURNS void;

FUNCTION ashcan_private.wanted_triggers(roots regclass[])
  RETURNS TABLE(root regclass, relation regclass, name text, function regproc, enabled "char", definition text)
  STABLE;

FUNCTION ashcan_private.warns_of_parents(batch bigint, transaction_id bigint)
  RETURNS boolean
  STABLE;

FUNCTION ashcan_private.was_converted(l ashcan.layout, place integer, a pg_attribute)
  RETURNS boolean
  STABLE;

FUNCTION ashcan_private.was_multiplied(l ashcan.layout, place integer, a pg_attribute, batch_ids bigint[], entry_ids bigint[])
  RETURNS boolean;

FUNCTION ashcan_private.was_needlessly_rewritten(l ashcan.layout, relation regclass, number smallint)
  RETURNS boolean
  STABLE;

FUNCTION ashcan_private.was_reloaded(l ashcan.layout)
  RETURNS boolean
  STABLE;

FUNCTION ashcan_private.watch_children(parents oid[])
  RETURNS void;

FUNCTION ashcan_private.watcher_of(action oid)
  RETURNS name
  IMMUTABLE;

FUNCTION ashcan_private.were_inserted(relation regclass, row_count bigint, inserted_before bigint, held boolean)
  RETURNS boolean;

FUNCTION ashcan_private.xml_cast(type regtype)
  RETURNS text
  STABLE STRICT;

-- ==== The package sources-base ====
-- Migration 1 (users), checksum 82adfedd532af94d

TABLE ashcan_private.source_users (
  member regrole NOT NULL
)
  PRIMARY KEY (member)
  ROW LEVEL SECURITY;

-- Lets a role read, update and delete in every source table, present and future, and read raw.events.
FUNCTION ashcan.grant_sources(member regrole)
  RETURNS void;

-- Undoes grant_sources.
FUNCTION ashcan.revoke_sources(member regrole)
  RETURNS void;

FUNCTION ashcan_private.has_sources()
  RETURNS boolean
  STABLE;

FUNCTION ashcan_private.source_names()
  RETURNS SETOF text
  STABLE;

-- ==== The package sources ====
-- Migration 1 (tables), checksum 41ec055285e3816c
-- Migration 6 (made-schemas), checksum 59143c5d3cdf76a0
-- Migration 70 (users), checksum cac1cedca353419c
-- Migration 71 (reloads), checksum 85aed40f0af1167b
-- Migration 72 (column-history), checksum d8bb320fb60ff6bd

TABLE ashcan_raw.columns (
  source_id integer NOT NULL,
  name text NOT NULL,
  field text NOT NULL,
  typing text NOT NULL,
  history jsonb NOT NULL DEFAULT '[]'::jsonb,
  caseless boolean NOT NULL DEFAULT false
)
  CHECK ((typing = ANY (ARRAY['undecided'::text, 'inferred'::text, 'pinned'::text])))
  FOREIGN KEY (source_id) REFERENCES ashcan_raw.sources(id)
  PRIMARY KEY (source_id, name);

TABLE ashcan_raw.erased_events (
  source_id integer NOT NULL,
  event_id bigint NOT NULL
)
  PRIMARY KEY (source_id, event_id)
  ROW LEVEL SECURITY;

TABLE ashcan_raw.events (
  id bigint NOT NULL,
  received_at timestamp with time zone NOT NULL DEFAULT now(),
  source_id integer NOT NULL,
  upload_id integer,
  resend_of bigint,
  rejection text,
  body text NOT NULL
)
  INDEX btree (source_id, id) WHERE (rejection IS NOT NULL)
  INDEX btree (source_id, resend_of) WHERE (resend_of IS NOT NULL)
  NO STATISTICS ON body
  PRIMARY KEY (source_id, id);

TABLE ashcan_raw.former_keys (
  source_id integer NOT NULL,
  event_id bigint NOT NULL,
  hash uuid NOT NULL
)
  INDEX btree (hash)
  PRIMARY KEY (source_id, event_id)
  ROW LEVEL SECURITY;

TABLE ashcan_raw.keys (
  source_id integer NOT NULL,
  hash uuid NOT NULL,
  event_id bigint NOT NULL
)
  PRIMARY KEY (source_id, hash);

TABLE ashcan_raw.made_schemas (
  name text NOT NULL
)
  POLICY readable FOR SELECT
  PRIMARY KEY (name)
  ROW LEVEL SECURITY;

TABLE ashcan_raw.marks (
  block bigint NOT NULL,
  batch_id bigint NOT NULL,
  bits bigint NOT NULL,
  deleted_at timestamp with time zone NOT NULL,
  source_id integer NOT NULL
)
  INDEX btree (batch_id)
  PRIMARY KEY (block, source_id, batch_id)
  ROW LEVEL SECURITY;

TABLE ashcan_raw.secrets (
  source_id integer NOT NULL,
  inner_key bytea NOT NULL,
  outer_key bytea NOT NULL
)
  FOREIGN KEY (source_id) REFERENCES ashcan_raw.sources(id)
  PRIMARY KEY (source_id)
  ROW LEVEL SECURITY;

TABLE ashcan_raw.sources (
  id integer NOT NULL GENERATED ALWAYS AS IDENTITY,
  name text NOT NULL,
  key_field text,
  created_at timestamp with time zone NOT NULL DEFAULT now(),
  deleted_at timestamp with time zone,
  maybe_erased_up_to bigint
)
  PRIMARY KEY (id)
  UNIQUE (name);

TABLE ashcan_raw.uploads (
  id integer NOT NULL GENERATED ALWAYS AS IDENTITY,
  source_id integer NOT NULL,
  job_id text,
  file_name text NOT NULL,
  bytes bigint NOT NULL,
  actor text NOT NULL,
  started_at timestamp with time zone NOT NULL DEFAULT now(),
  loaded_at timestamp with time zone,
  cancelled_at timestamp with time zone,
  cancelled_by text,
  failure text,
  readings json,
  result jsonb,
  withdrawn boolean NOT NULL DEFAULT false
)
  FOREIGN KEY (source_id) REFERENCES ashcan_raw.sources(id)
  PRIMARY KEY (id)
  UNIQUE (job_id);

TABLE ashcan_raw.withdrawn_columns (
  source_id integer NOT NULL,
  name text NOT NULL,
  field text NOT NULL,
  caseless boolean NOT NULL
)
  FOREIGN KEY (source_id) REFERENCES ashcan_raw.sources(id)
  PRIMARY KEY (source_id, name);

VIEW ashcan_raw.event_states (
  id bigint,
  received_at timestamp with time zone,
  source_id integer,
  upload_id integer,
  resend_of bigint,
  rejection text,
  body text,
  deleted_at timestamp with time zone,
  batch_id bigint,
  state text
);

FUNCTION ashcan_private.add_source_columns(source integer, additions jsonb, upload integer)
  RETURNS void
  SECURITY DEFINER;

FUNCTION ashcan_private.claim_keys(source integer, event_ids bigint[], given_keys text[], from_file boolean)
  RETURNS TABLE(event bigint, first_event bigint)
  SECURITY DEFINER;

FUNCTION ashcan_private.close_source(source integer)
  RETURNS boolean
  SECURITY DEFINER;

FUNCTION ashcan_private.create_source(name text, key_field text)
  RETURNS void
  SECURITY DEFINER;

FUNCTION ashcan_private.keep_service_columns()
  RETURNS trigger;

FUNCTION ashcan_private.known_keys(source integer, given_keys text[])
  RETURNS SETOF integer
  STABLE SECURITY DEFINER;

FUNCTION ashcan_private.lock_rejected_events(source integer)
  RETURNS void;

FUNCTION ashcan_private.lock_source(source integer, with_views boolean)
  RETURNS void
  SECURITY DEFINER;

FUNCTION ashcan_private.mark_events()
  RETURNS trigger
  SECURITY DEFINER;

FUNCTION ashcan_private.note_source_layout(source integer)
  RETURNS void
  SECURITY DEFINER;

FUNCTION ashcan_private.on_copy_sources(target regclass)
  RETURNS void;

FUNCTION ashcan_private.on_leave_sources(outcome text, batch_ids bigint[], entry_ids bigint[])
  RETURNS void;

FUNCTION ashcan_private.on_restore_sources(relation regclass, batch_ids bigint[], entry_ids bigint[])
  RETURNS jsonb
  SECURITY DEFINER;

FUNCTION ashcan_private.on_secure_sources()
  RETURNS void;

FUNCTION ashcan_private.on_taken_sources(batch_ids bigint[], entry_ids bigint[])
  RETURNS SETOF ashcan_private.conflict
  SECURITY DEFINER;

FUNCTION ashcan_private.on_uninstall_sources()
  RETURNS void;

FUNCTION ashcan_private.refuse_source_truncate()
  RETURNS trigger
  SECURITY DEFINER;

FUNCTION ashcan_private.retype_source_column(source integer, column_name text, type text, typing text, upload integer)
  RETURNS text
  SECURITY DEFINER;

FUNCTION ashcan_private.source_was_deleted(source integer)
  RETURNS boolean;

FUNCTION ashcan_private.trash_events(source integer, via text, command text, actor text, upload integer DEFAULT NULL::integer, own_events bigint[] DEFAULT NULL::bigint[], OUT batch_id bigint, OUT row_count bigint, OUT rejected_count bigint)
  RETURNS record
  SECURITY DEFINER;

FUNCTION ashcan_private.withdraw_source_column(source integer, column_name text)
  RETURNS boolean
  SECURITY DEFINER;

FUNCTION ashcan_raw.bit_of(event_id bigint)
  RETURNS bigint
  IMMUTABLE;

FUNCTION ashcan_raw.block_of(event_id bigint)
  RETURNS bigint
  IMMUTABLE;

FUNCTION ashcan_raw.cancelled_uploads(batch_ids bigint[])
  RETURNS SETOF integer
  STABLE;

FUNCTION ashcan_raw.checked_type(type text)
  RETURNS text;

FUNCTION ashcan_raw.close_to(member regrole)
  RETURNS void;

FUNCTION ashcan_raw.column_again(was ashcan_raw.withdrawn_columns, upload integer)
  RETURNS text;

FUNCTION ashcan_raw.destroy_events(source integer, event_ids bigint[])
  RETURNS bigint;

FUNCTION ashcan_raw.erased_keys(source integer, hashes uuid[])
  RETURNS SETOF uuid
  STABLE;

FUNCTION ashcan_raw.expose()
  RETURNS boolean;

FUNCTION ashcan_raw.follow_rows(outcome text, source integer, event_ids bigint[])
  RETURNS void;

FUNCTION ashcan_raw.free_keys(source integer, hashes uuid[], own_events bigint[])
  RETURNS TABLE(hash uuid, address tid, event_id bigint, trashed boolean, taker bigint)
  STABLE;

FUNCTION ashcan_raw.grantee(holder oid)
  RETURNS text
  STABLE;

FUNCTION ashcan_raw.has_values(relation regclass, column_name text)
  RETURNS boolean;

FUNCTION ashcan_raw.hash_key(inner_key bytea, outer_key bytea, key text)
  RETURNS uuid
  STABLE;

FUNCTION ashcan_raw.history_after(history jsonb, upload integer, was text)
  RETURNS jsonb
  STABLE;

FUNCTION ashcan_raw.is_exposed()
  RETURNS boolean
  STABLE;

FUNCTION ashcan_raw.lock_keys(source integer, shared boolean)
  RETURNS void;

FUNCTION ashcan_raw.note_erased(source integer, event_ids bigint[])
  RETURNS void;

FUNCTION ashcan_raw.open_to(member regrole, as_operator boolean, tables regclass[])
  RETURNS void;

FUNCTION ashcan_raw.open_to_all(tables regclass[])
  RETURNS void;

FUNCTION ashcan_raw.reload_keys(source integer, hashes uuid[], event_ids bigint[], OUT reloaded bigint, OUT barred uuid[])
  RETURNS record;

FUNCTION ashcan_raw.retake_keys(source integer, event_ids bigint[])
  RETURNS void;

FUNCTION ashcan_raw.revoke_all(relation regclass)
  RETURNS void;

FUNCTION ashcan_raw.source_tables()
  RETURNS SETOF regclass
  STABLE;

FUNCTION ashcan_raw.table_of(source integer)
  RETURNS regclass
  STABLE;

FUNCTION ashcan_raw.time_as_received(source integer, event bigint, field text, value anyelement)
  RETURNS text
  STABLE STRICT;

FUNCTION ashcan_raw.type_for(l ashcan.layout, place integer, a pg_attribute, typing text, batch_ids bigint[], entry_ids bigint[])
  RETURNS text;

FUNCTION ashcan_raw.type_name(type regtype, modifier integer)
  RETURNS text
  STABLE;

FUNCTION ashcan_raw.unmark_events(source integer, event_ids bigint[])
  RETURNS void;

FUNCTION ashcan_raw.view_obstacle(view regclass)
  RETURNS text
  STABLE;

FUNCTION ashcan_raw.view_script(view regclass, OUT creation text, OUT attributes text)
  RETURNS record
  STABLE;

FUNCTION ashcan_raw.views_on(relation regclass, column_name text)
  RETURNS regclass[]
  STABLE;

-- ==== The package erasure ====

FUNCTION ashcan_private.blank_batches(batch_ids bigint[], columns text[])
  RETURNS void;

FUNCTION ashcan_private.blank_body(source integer, event bigint, starts integer[], lengths integer[], digest text)
  RETURNS void;

FUNCTION ashcan_private.blank_cells(batch bigint, entry_ids bigint[], entry_sizes integer[], places integer[], fields integer[], forms text[])
  RETURNS void;

FUNCTION ashcan_private.blank_text(l ashcan.layout, field integer, form text)
  RETURNS text;

FUNCTION ashcan_private.blank_uploads(upload_ids bigint[], columns text[])
  RETURNS void;

FUNCTION ashcan_private.bound_sql(relation regclass, columns text[], operator text, parameter text)
  RETURNS text
  STABLE;

FUNCTION ashcan_private.choose_blanks(layout integer, field_numbers integer[], batch_ids bigint[], entry_ids bigint[], places integer[])
  RETURNS TABLE(entry_id bigint, place integer, forms text[]);

FUNCTION ashcan_private.claim_events(source integer, event_ids bigint[], batch_ids bigint[])
  RETURNS void;

FUNCTION ashcan_private.constant_default(relation regclass, number smallint)
  RETURNS text
  STABLE;

FUNCTION ashcan_private.end_of_step(relation regclass, step_by text[], after text[], size integer)
  RETURNS text[]
  STABLE;

FUNCTION ashcan_private.erase(findings jsonb, actor text, reason text, details jsonb)
  RETURNS uuid
  SECURITY DEFINER;

FUNCTION ashcan_private.erase_rows(batch bigint, entry_ids bigint[], entry_sizes integer[], places integer[])
  RETURNS bigint;

FUNCTION ashcan_private.fail_outdated()
  RETURNS boolean;

FUNCTION ashcan_private.is_key(a pg_attribute)
  RETURNS boolean
  STABLE;

FUNCTION ashcan_private.live_keys(relation regclass, columns text[], keys jsonb)
  RETURNS SETOF integer
  STABLE;

FUNCTION ashcan_private.live_rows_sql(relation regclass)
  RETURNS text
  STABLE;

FUNCTION ashcan_private.needs_value(a pg_attribute)
  RETURNS boolean
  STABLE;

FUNCTION ashcan_private.require_unmoved(batch bigint, entry_ids bigint[], entry_sizes integer[])
  RETURNS void;

FUNCTION ashcan_private.search_live(gate text[], relation regclass, columns text[], key text[], step_by text[], after text[], up_to text[], exactly text[])
  RETURNS SETOF text[]
  STABLE;
