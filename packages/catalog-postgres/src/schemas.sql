-- The schemas that hold a DuckLake catalog, and whether this role may read each.
SELECT n.nspname, pg_catalog.has_schema_privilege(n.oid, 'USAGE') AND pg_catalog.has_table_privilege(c.oid, 'SELECT')
FROM pg_catalog.pg_class AS c
JOIN pg_catalog.pg_namespace AS n ON n.oid = c.relnamespace
WHERE c.relname = 'ducklake_metadata' AND c.relkind = 'r'
ORDER BY 1
