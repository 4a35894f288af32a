// The same table three times: with no trigger, with the usual per-row trigger, and protected.
import type pg from "pg";

/** The usual pattern, at its leanest: static SQL, a sequential key, and the one index that expiry needs. */
export const PER_ROW_TRIGGER = `
  CREATE TABLE deleted_record (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    deleted_at timestamptz NOT NULL DEFAULT now(),
    table_name text NOT NULL,
    role text NOT NULL DEFAULT session_user,
    data jsonb NOT NULL
  );
  CREATE INDEX ON deleted_record (deleted_at);
  CREATE FUNCTION keep_deleted() RETURNS trigger LANGUAGE plpgsql SECURITY DEFINER SET search_path = public, pg_temp AS $$
  BEGIN
    INSERT INTO deleted_record (table_name, data) VALUES (TG_TABLE_NAME, to_jsonb(OLD));
    RETURN NULL;
  END $$;`;

export const USERS_TYPES = `
  CREATE TYPE stage AS ENUM ('new', 'paid', 'shipped');
  CREATE DOMAIN positive AS integer CHECK (VALUE >= 0);
  CREATE DOMAIN email AS text CHECK (VALUE LIKE '%@%');
  CREATE DOMAIN price AS numeric(8, 2);`;

const WIDE_COLUMNS = Array.from({ length: 10 }, (_, n) => [
  `(i * ${n + 3} % 1000)::integer AS count${n}`,
  `round((random() * 1000)::numeric, 2) AS amount${n}`,
  `timestamptz '2026-01-01' + random() * interval '300 days' AS time${n}`,
  `(ARRAY['new', 'paid', 'shipped', 'returned', NULL])[1 + (i + ${n}) % 5] AS state${n}`,
  `'ref-' || left(md5((i + ${n})::text), 12) AS label${n}`,
]).flat();

const NOISE = "SELECT string_agg(sha512(int8send(i * 10000 + n)), '') FROM generate_series(1, 1600) n";

/** The columns after `id`, from the row number `i`, and the columns that have an index besides it. */
export const SHAPES = {
  narrow: {
    columns: "(i % 5000)::integer AS owner, timestamptz '2026-01-01' + i * interval '1.37 s' AS at",
    indexes: [],
  },
  typical: {
    columns: `(i % 5000)::integer AS customer, gen_random_uuid() AS token, 'user' || i || '@example.com' AS email,
      (ARRAY['new', 'paid', 'shipped'])[1 + i % 3] AS state, round((random() * 1000)::numeric, 2) AS total, i % 2 = 0 AS gift,
      timestamptz '2026-01-01' + random() * interval '300 days' AS created_at,
      jsonb_build_object('source', 'web', 'items', i % 7) AS details,
      'Leave the parcel with the neighbour at number ' || i % 200 || ', reference ' || left(md5(i::text), 16) AS note`,
    indexes: ["customer", "created_at"],
  },
  wide: { columns: WIDE_COLUMNS.join(", "), indexes: ["count0"] },
  "enums and domains": {
    columns: `(i % 5000)::positive AS customer, ('user' || i || '@example.com')::email AS email,
      (enum_range(NULL::stage))[1 + i % 3] AS state, (enum_range(NULL::stage))[1 + i % 4] AS last_state,
      round((random() * 1000)::numeric, 2)::price AS total, timestamptz '2026-01-01' + i * interval '1.37 s' AS at`,
    indexes: ["customer"],
  },
  arrays: {
    columns: `gen_random_uuid() AS token, ARRAY['tag' || i % 9, 'two words', 'tag' || i % 31] AS tags,
      ARRAY[i % 7, i % 100, i % 1000, i]::integer[] AS members, timestamptz '2026-01-01' + i * interval '1.37 s' AS at`,
    indexes: [],
  },
  jsonb: {
    columns: `(i % 5000)::integer AS owner, jsonb_build_object('type', 'page_view', 'path', '/items/' || i % 977,
      'visitor', md5(i::text), 'screen', jsonb_build_object('width', 1280, 'height', 600 + i % 200),
      'flags', jsonb_build_array('beta', i % 2 = 0)) AS payload`,
    indexes: [],
  },
  mixed: {
    columns: `gen_random_uuid() AS token, timestamptz '2026-01-01' + i * interval '1.37 s' AS at, (i % 5000)::integer AS owner,
      round((random() * 1000)::numeric, 2) AS total, i % 2 = 0 AS gift, 'user' || i || '@example.com' AS email,
      ARRAY['tag' || i % 9, 'tag' || i % 31] AS tags, jsonb_build_object('source', 'web', 'items', i % 7) AS details`,
    indexes: [],
  },
  "100 kB random bytea": { columns: `(${NOISE}) AS body`, indexes: [] },
  "100 kB random text": { columns: `encode((${NOISE}), 'base64') AS body`, indexes: [] },
};
export type Shape = keyof typeof SHAPES;

export const TABLES = ["bare", "per_row", "ours"] as const;
export type Table = (typeof TABLES)[number];

export function each(run: (table: Table) => Promise<number>): Record<Table, () => Promise<number>> {
  return { bare: () => run("bare"), per_row: () => run("per_row"), ours: () => run("ours") };
}

export async function createTables(client: pg.Pool, shape: Shape, rows: number): Promise<void> {
  const { columns, indexes } = SHAPES[shape];
  await client.query(`
    DROP TABLE IF EXISTS original, ${TABLES};
    TRUNCATE deleted_record, ashcan.batch_chunk, ashcan.batch_header, ashcan.batch_single;
    CREATE TABLE original AS SELECT i AS id, ${columns} FROM generate_series(1, ${rows}::bigint) i`);
  for (const table of TABLES) {
    await client.query(`
      CREATE TABLE ${table} AS TABLE original;
      ALTER TABLE ${table} ADD PRIMARY KEY (id);
      ${indexes.map((column) => `CREATE INDEX ON ${table} (${column});`).join("")}`);
  }
  await client.query(`
    CREATE TRIGGER keep_deleted AFTER DELETE ON per_row FOR EACH ROW EXECUTE FUNCTION keep_deleted();
    SELECT ashcan.protect('ours')`);
  await client.query(`VACUUM ANALYZE original, ${TABLES}`);
  await client.query("CHECKPOINT");
}
