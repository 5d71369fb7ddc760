-- The ledger
CREATE DATABASE IF NOT EXISTS "rowfate" ON CLUSTER "main" ENGINE = Atomic;
CREATE TABLE IF NOT EXISTS "rowfate"."leases__local" ON CLUSTER "main" (lock String, claim String, holder SimpleAggregateFunction(max, String), stage SimpleAggregateFunction(max, UInt8), expires SimpleAggregateFunction(max, DateTime64(3, 'UTC')))
ENGINE = ReplicatedAggregatingMergeTree('/clickhouse/tables/{uuid}/{shard}', '{replica}') ORDER BY (lock, claim) TTL toDateTime(expires) + INTERVAL 1 HOUR DELETE WHERE stage = 2 SETTINGS fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1, old_parts_lifetime = 1;
CREATE TABLE IF NOT EXISTS "rowfate"."leases" ON CLUSTER "main" AS "rowfate"."leases__local"
ENGINE = Distributed('main', 'rowfate', 'leases__local', 0);
CREATE TABLE IF NOT EXISTS "rowfate"."intents__local" ON CLUSTER "main" (lock String, statements Array(String))
ENGINE = ReplicatedReplacingMergeTree('/clickhouse/tables/{uuid}/{shard}', '{replica}') ORDER BY lock SETTINGS fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1, old_parts_lifetime = 1;
CREATE TABLE IF NOT EXISTS "rowfate"."intents" ON CLUSTER "main" AS "rowfate"."intents__local"
ENGINE = Distributed('main', 'rowfate', 'intents__local', 0);
CREATE TABLE IF NOT EXISTS "rowfate"."format__local" ON CLUSTER "main" (
  "version" Int64
)
ENGINE = ReplicatedMergeTree('/clickhouse/tables/{uuid}/{shard}', '{replica}')
ORDER BY ("version")
SETTINGS fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1, old_parts_lifetime = 1;
CREATE TABLE IF NOT EXISTS "rowfate"."format" ON CLUSTER "main" AS "rowfate"."format__local"
ENGINE = Distributed('main', 'rowfate', 'format__local', 0);

-- STG
CREATE TABLE IF NOT EXISTS "stg"."t__local" ON CLUSTER "main" (
  _row Int64,
  "v" Nullable(String)
)
ENGINE = ReplicatedMergeTree('/clickhouse/tables/{uuid}/{shard}', '{replica}')
ORDER BY (_row)
SETTINGS fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1, old_parts_lifetime = 1;
CREATE TABLE IF NOT EXISTS "stg"."t" ON CLUSTER "main" AS "stg"."t__local"
ENGINE = Distributed('main', 'stg', 't__local', cityHash64(_row));
ALTER TABLE "stg"."t__local" ON CLUSTER "main"
  ADD COLUMN IF NOT EXISTS "v" Nullable(String);
ALTER TABLE "stg"."t" ON CLUSTER "main"
  ADD COLUMN IF NOT EXISTS "v" Nullable(String);
ALTER TABLE "stg"."t__local" ON CLUSTER "main" DELETE WHERE ...;

-- A work table
DROP TABLE IF EXISTS "rowfate"."work", "rowfate"."work__local" ON CLUSTER "main" SYNC SETTINGS max_table_size_to_drop = 0;
CREATE TABLE "rowfate"."work__local" ON CLUSTER "main"
ENGINE = ReplicatedMergeTree('/clickhouse/tables/{uuid}/{shard}', '{replica}') ORDER BY tuple() SETTINGS fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1
EMPTY AS SELECT ...;
CREATE TABLE IF NOT EXISTS "rowfate"."work" ON CLUSTER "main" AS "rowfate"."work__local"
ENGINE = Distributed('main', 'rowfate', 'work__local', rand());
INSERT INTO "rowfate"."work"
SELECT ...;

-- A snapshot, a widening or a rebuild
DROP TABLE IF EXISTS "ods"._rf_next_638dcdee, "ods"._rf_next_638dcdee__local ON CLUSTER "main" SYNC SETTINGS max_table_size_to_drop = 0;
CREATE TABLE IF NOT EXISTS "ods"._rf_next_638dcdee__local ON CLUSTER "main" (
  "id" Int64,
  "v" Nullable(String),
  _rf_load Int64,
  INDEX by_load _rf_load TYPE minmax GRANULARITY 1
)
ENGINE = ReplicatedReplacingMergeTree('/clickhouse/tables/{uuid}/{shard}', '{replica}', _rf_load)
ORDER BY ("id")
SETTINGS fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1, old_parts_lifetime = 1;
CREATE TABLE IF NOT EXISTS "ods"._rf_next_638dcdee ON CLUSTER "main" AS "ods"._rf_next_638dcdee__local
ENGINE = Distributed('main', 'ods', '_rf_next_638dcdee__local', cityHash64("id"));
INSERT INTO "ods"._rf_next_638dcdee ("id", "v", _rf_load)
SELECT ...;
CREATE TABLE IF NOT EXISTS "ods"."t__rows__local" ON CLUSTER "main" (
  "id" Int64,
  "v" Nullable(String),
  _rf_load Int64,
  INDEX by_load _rf_load TYPE minmax GRANULARITY 1
)
ENGINE = ReplicatedReplacingMergeTree('/clickhouse/tables/{uuid}/{shard}', '{replica}', _rf_load)
ORDER BY ("id")
SETTINGS fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1, old_parts_lifetime = 1;
CREATE TABLE IF NOT EXISTS "ods"."t__rows" ON CLUSTER "main" AS "ods"."t__rows__local"
ENGINE = Distributed('main', 'ods', 't__rows__local', cityHash64("id"));
EXCHANGE TABLES "ods"."t__rows__local" AND "ods"._rf_next_638dcdee__local ON CLUSTER "main";
CREATE OR REPLACE TABLE "ods"."t__rows" ON CLUSTER "main" AS "ods"."t__rows__local"
ENGINE = Distributed('main', 'ods', 't__rows__local', cityHash64("id"));
DROP TABLE IF EXISTS "ods"._rf_next_638dcdee, "ods"._rf_next_638dcdee__local ON CLUSTER "main" SYNC SETTINGS max_table_size_to_drop = 0;

-- Views
CREATE OR REPLACE VIEW "ods"."t" ON CLUSTER "main" AS
SELECT ...;
DROP VIEW IF EXISTS "ods"."t" ON CLUSTER "main";
