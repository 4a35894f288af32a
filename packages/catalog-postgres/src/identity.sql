-- What tells a lake from any other, and how far its history goes.
SELECT json_build_object(
  'uuids', ARRAY(SELECT DISTINCT schema_uuid FROM {ducklake_schema} WHERE schema_uuid IS NOT NULL),
  'newest', (
    SELECT json_build_object('snapshot', snapshot_id, 'time', snapshot_time)
    FROM {ducklake_snapshot} ORDER BY snapshot_id DESC LIMIT 1
  )
)
