-- What Ashcan keeps about the lakes in this database. `lake` is the schema of DuckLake's own tables, as it was named at
-- the last write: see identity.ts.
-- The json type keeps text exactly as it was hashed.

CREATE TABLE IF NOT EXISTS ashcan_lake.catalogs (
  lake text PRIMARY KEY,
  format integer NOT NULL,
  state json NOT NULL,  -- the horizon, pins and settings
  excision json,        -- what an unfinished excision was asked to do
  progress json         -- and what it has done so far
);

CREATE TABLE IF NOT EXISTS ashcan_lake.audit (
  lake text,
  sequence bigint,
  entry json NOT NULL,
  PRIMARY KEY (lake, sequence)
);

CREATE TABLE IF NOT EXISTS ashcan_lake.remembered (
  lake text,
  key text,
  value json NOT NULL,
  PRIMARY KEY (lake, key)
);

-- A backup is a gzipped NDJSON export, in parts. It counts once its row is in `backups`.
CREATE TABLE IF NOT EXISTS ashcan_lake.backups (
  lake text,
  name text,
  content uuid NOT NULL,
  created_at timestamptz NOT NULL,
  bytes bigint NOT NULL,
  PRIMARY KEY (lake, name)
);

CREATE TABLE IF NOT EXISTS ashcan_lake.backup_parts (
  lake text,
  content uuid,
  part integer,
  bytes bytea NOT NULL,
  PRIMARY KEY (lake, content, part)
);
