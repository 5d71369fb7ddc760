CREATE SCHEMA IF NOT EXISTS "rowfate";

CREATE OR REPLACE FUNCTION rowfate.try_json(document text) RETURNS json
LANGUAGE plpgsql IMMUTABLE STRICT AS $$
BEGIN
  RETURN document::json;
EXCEPTION WHEN data_exception THEN
  RETURN NULL;
END $$;

CREATE OR REPLACE FUNCTION rowfate.json_depth(document text) RETURNS integer
LANGUAGE plpgsql IMMUTABLE STRICT AS $$
DECLARE
  bracket text;
  depth integer := 0;
  deepest integer := 0;
BEGIN
  FOREACH bracket IN ARRAY string_to_array(
    regexp_replace(document, $re$"(?:[^"\\]|\\.)*"|[^]["{}]+|"$re$, '', 'g'), NULL
  ) LOOP
    depth := depth + CASE WHEN bracket IN ('[', '{') THEN 1 ELSE -1 END;
    deepest := greatest(deepest, depth);
  END LOOP;
  RETURN deepest;
END $$;

CREATE OR REPLACE FUNCTION rowfate.decoded(bytes bytea) RETURNS text
LANGUAGE plpgsql STABLE STRICT AS $$
BEGIN
  RETURN convert_from(bytes, 'UTF8');
EXCEPTION WHEN data_exception THEN
  RETURN NULL;
END $$;

CREATE TABLE "rowfate"."format" (
  "version" bigint NOT NULL,
  "applied_at" timestamptz
)
WITH (appendonly = false)
DISTRIBUTED BY ("version");

CREATE INDEX rowfate_e904c9cc_0 ON "rowfate"."format" ("version");

CREATE TABLE "rowfate"."contracts" (
  "pipeline" text,
  "ods_schema" text NOT NULL,
  "table_name" text NOT NULL,
  "revision" bigint NOT NULL,
  "stg_schema" text,
  "stg_table" text,
  "is_landed" boolean,
  "definition" text,
  "applied_at" timestamptz
)
WITH (appendonly = false)
DISTRIBUTED BY ("ods_schema", "table_name", "revision");

CREATE INDEX rowfate_b094db7c_0 ON "rowfate"."contracts" ("ods_schema", "table_name", "revision");

CREATE TABLE "rowfate"."batches" (
  "pipeline" text,
  "stg_schema" text NOT NULL,
  "stg_table" text NOT NULL,
  "part" bigint NOT NULL,
  "load_id" text,
  "load_ts" timestamptz,
  "row_count" bigint,
  "shape" text,
  "field_names" text,
  "is_last" boolean,
  "source" text,
  "position" text,
  "notes" text
)
WITH (appendonly = false)
DISTRIBUTED BY ("stg_schema", "stg_table", "part");

CREATE INDEX rowfate_467629e6_0 ON "rowfate"."batches" ("stg_schema", "stg_table", "part");

CREATE TABLE "rowfate"."pruned" (
  "stg_schema" text NOT NULL,
  "stg_table" text NOT NULL,
  "part" bigint NOT NULL,
  "pruned_at" timestamptz
)
WITH (appendonly = false)
DISTRIBUTED BY ("stg_schema", "stg_table", "part");

CREATE INDEX rowfate_0fedead8_0 ON "rowfate"."pruned" ("stg_schema", "stg_table", "part");

CREATE TABLE "rowfate"."loads" (
  "pipeline" text,
  "ods_schema" text NOT NULL,
  "table_name" text NOT NULL,
  "load_no" bigint NOT NULL,
  "kind" text,
  "status" text,
  "started_at" timestamptz,
  "seconds" double precision,
  "stg_batch_id" text,
  "accept_rejects" boolean,
  "read" bigint,
  "inserted" bigint,
  "updated" bigint,
  "unchanged" bigint,
  "superseded" bigint,
  "deleted" bigint,
  "held" bigint,
  "rejected" bigint,
  "removed" bigint,
  "waiting" bigint,
  "error" text,
  "detail" text
)
WITH (appendonly = false)
DISTRIBUTED BY ("ods_schema", "table_name", "load_no");

CREATE INDEX rowfate_c1ba6e9a_0 ON "rowfate"."loads" ("ods_schema", "table_name", "load_no");

CREATE TABLE "rowfate"."cleared_refusals" (
  "ods_schema" text NOT NULL,
  "table_name" text NOT NULL,
  "load_no" bigint NOT NULL
)
WITH (appendonly = false)
DISTRIBUTED BY ("ods_schema", "table_name", "load_no");

CREATE INDEX rowfate_3b50e808_0 ON "rowfate"."cleared_refusals" ("ods_schema", "table_name", "load_no");

CREATE TABLE "rowfate"."loaded_batches" (
  "ods_schema" text NOT NULL,
  "table_name" text NOT NULL,
  "load_no" bigint NOT NULL,
  "stg_schema" text,
  "stg_table" text,
  "load_id" text,
  "load_ts" timestamptz,
  "part" bigint,
  "row_count" bigint,
  "is_skipped" boolean
)
WITH (appendonly = false)
DISTRIBUTED BY ("ods_schema", "table_name", "load_no");

CREATE INDEX rowfate_0873dd07_0 ON "rowfate"."loaded_batches" ("ods_schema", "table_name", "load_no");

CREATE TABLE "rowfate"."unknown_fields" (
  "ods_schema" text NOT NULL,
  "table_name" text NOT NULL,
  "load_no" bigint NOT NULL,
  "field" text
)
WITH (appendonly = false)
DISTRIBUTED BY ("ods_schema", "table_name", "load_no");

CREATE INDEX rowfate_5df65328_0 ON "rowfate"."unknown_fields" ("ods_schema", "table_name", "load_no");

CREATE TABLE "rowfate"."checks" (
  "pipeline" text,
  "ods_schema" text NOT NULL,
  "table_name" text NOT NULL,
  "checked_at" timestamptz NOT NULL,
  "load_no" bigint,
  "is_full" boolean,
  "name" text,
  "status" text,
  "failures" bigint,
  "message" text
)
WITH (appendonly = false)
DISTRIBUTED BY ("ods_schema", "table_name", "checked_at");

CREATE INDEX rowfate_961f787b_0 ON "rowfate"."checks" ("ods_schema", "table_name", "checked_at");

CREATE SCHEMA IF NOT EXISTS "ods";

CREATE SCHEMA IF NOT EXISTS "stg";

CREATE TABLE "stg"."planes" (
  _load_id text NOT NULL,
  _load_ts timestamptz NOT NULL,
  _batch_part bigint NOT NULL,
  _row bigint NOT NULL,
  "_escaped" text,
  "_source" text,
  "_line" bigint,
  "_malformed" text
)
WITH (appendonly = true, compresstype = zlib, compresslevel = 1)
DISTRIBUTED BY (_row);

CREATE INDEX rowfate_5003f9b6_0 ON "stg"."planes" (_batch_part);

CREATE TABLE "ods"."planes__rows" (
  "code" text NOT NULL,
  "model" text,
  _load_id text NOT NULL,
  _load_ts timestamptz NOT NULL,
  _rf_seen_id text,
  _rf_seen_ts timestamptz,
  _row bigint,
  _rf_deleted boolean NOT NULL,
  _rf_load bigint NOT NULL
)
WITH (appendonly = true, compresstype = zlib, compresslevel = 1)
DISTRIBUTED BY ("code");

CREATE TABLE "ods"."planes__parked" (
  "code" text,
  "model" text,
  _load_id text,
  _load_ts timestamptz,
  _rf_fate text NOT NULL,
  _rf_load bigint NOT NULL,
  _rf_id uuid NOT NULL,
  _rf_raw text,
  _rf_class text,
  _rf_field text,
  _rf_reason text,
  _rf_rule text,
  _rf_origin text,
  _rf_kafka_topic text,
  _rf_kafka_partition integer,
  _rf_kafka_offset bigint,
  _rf_kafka_timestamp timestamptz,
  _rf_consumer_host text,
  _rf_shape text,
  "_escaped" text,
  _row bigint
)
WITH (appendonly = false)
DISTRIBUTED BY (_rf_id);

CREATE INDEX rowfate_c688e35e_0 ON "ods"."planes__parked" (_rf_fate, _rf_load, _rf_id);

CREATE VIEW "ods"."planes" AS
SELECT "code", "model", _load_id, _load_ts
FROM "ods"."planes__rows"
WHERE NOT _rf_deleted;

CREATE VIEW "ods"."planes_errors" AS
SELECT
  _rf_raw AS raw,
  _rf_class AS error_class,
  _rf_field AS error_field,
  _rf_reason AS error_reason,
  _rf_rule AS error_rule,
  _rf_origin AS origin,
  _rf_kafka_topic AS kafka_topic,
  _rf_kafka_partition AS kafka_partition,
  _rf_kafka_offset AS kafka_offset,
  _rf_kafka_timestamp AS kafka_timestamp,
  _rf_consumer_host AS consumer_host,
  _load_id, _load_ts
FROM "ods"."planes__parked"
WHERE _rf_fate = 'rejected';

CREATE VIEW "ods"."planes_held" AS
SELECT
  _rf_raw AS raw,
  _rf_class AS error_class,
  _rf_field AS error_field,
  _rf_reason AS error_reason,
  _rf_rule AS error_rule,
  _rf_origin AS origin,
  _rf_kafka_topic AS kafka_topic,
  _rf_kafka_partition AS kafka_partition,
  _rf_kafka_offset AS kafka_offset,
  _rf_kafka_timestamp AS kafka_timestamp,
  _rf_consumer_host AS consumer_host,
  _load_id, _load_ts
FROM "ods"."planes__parked"
WHERE _rf_fate = 'held';

CREATE TABLE "stg"."legs" (
  _load_id text NOT NULL,
  _load_ts timestamptz NOT NULL,
  _batch_part bigint NOT NULL,
  _row bigint NOT NULL,
  "_escaped" text,
  "_source" text,
  "_line" bigint,
  "_malformed" text
)
WITH (appendonly = true, compresstype = zlib, compresslevel = 1)
DISTRIBUTED BY (_row);

CREATE INDEX rowfate_14e32f3c_0 ON "stg"."legs" (_batch_part);

CREATE TABLE "ods"."legs__rows" (
  "ticket" text NOT NULL,
  "flight" integer NOT NULL,
  "plane" text,
  "at" timestamptz,
  _load_id text NOT NULL,
  _load_ts timestamptz NOT NULL,
  _rf_seen_id text,
  _rf_seen_ts timestamptz,
  _row bigint,
  _rf_deleted boolean NOT NULL,
  _rf_load bigint NOT NULL
)
WITH (appendonly = false)
DISTRIBUTED BY ("ticket");

CREATE TABLE "ods"."legs__parked" (
  "ticket" text,
  "flight" integer,
  "plane" text,
  "at" timestamptz,
  _load_id text,
  _load_ts timestamptz,
  _rf_fate text NOT NULL,
  _rf_load bigint NOT NULL,
  _rf_id uuid NOT NULL,
  _rf_raw text,
  _rf_class text,
  _rf_field text,
  _rf_reason text,
  _rf_rule text,
  _rf_origin text,
  _rf_kafka_topic text,
  _rf_kafka_partition integer,
  _rf_kafka_offset bigint,
  _rf_kafka_timestamp timestamptz,
  _rf_consumer_host text,
  _rf_shape text,
  "_escaped" text,
  _row bigint
)
WITH (appendonly = false)
DISTRIBUTED BY (_rf_id);

CREATE INDEX rowfate_e3a244c1_0 ON "ods"."legs__parked" (_rf_fate, _rf_load, _rf_id);

CREATE VIEW "ods"."legs" AS
SELECT "ticket", "flight", "plane", "at", _load_id, _load_ts
FROM "ods"."legs__rows"
WHERE NOT _rf_deleted;

CREATE VIEW "ods"."legs_errors" AS
SELECT
  _rf_raw AS raw,
  _rf_class AS error_class,
  _rf_field AS error_field,
  _rf_reason AS error_reason,
  _rf_rule AS error_rule,
  _rf_origin AS origin,
  _rf_kafka_topic AS kafka_topic,
  _rf_kafka_partition AS kafka_partition,
  _rf_kafka_offset AS kafka_offset,
  _rf_kafka_timestamp AS kafka_timestamp,
  _rf_consumer_host AS consumer_host,
  _load_id, _load_ts
FROM "ods"."legs__parked"
WHERE _rf_fate = 'rejected';

CREATE VIEW "ods"."legs_held" AS
SELECT
  _rf_raw AS raw,
  _rf_class AS error_class,
  _rf_field AS error_field,
  _rf_reason AS error_reason,
  _rf_rule AS error_rule,
  _rf_origin AS origin,
  _rf_kafka_topic AS kafka_topic,
  _rf_kafka_partition AS kafka_partition,
  _rf_kafka_offset AS kafka_offset,
  _rf_kafka_timestamp AS kafka_timestamp,
  _rf_consumer_host AS consumer_host,
  _load_id, _load_ts
FROM "ods"."legs__parked"
WHERE _rf_fate = 'held';

SET LOCAL synchronous_commit = off;
DROP TABLE IF EXISTS pg_temp."typed_b92072c8";
CREATE TEMPORARY TABLE "typed_b92072c8"
WITH (appendonly = false) AS
SELECT
  CAST(_rf_cell0 AS text) AS "code",
  CAST(_rf_field4_text AS text) AS "model",
  CAST(_rf_in_load_id AS text) AS _load_id,
  CAST(_rf_in_load_ts AS timestamptz) AS _load_ts,
  CAST(_rf_in_row AS bigint) AS _row,
  CASE WHEN _rf_aside THEN _rf_in_origin END AS _rf_origin,
  CAST(_rf_in_escaped AS text) AS "_escaped",
  CAST(false AS boolean) AS _rf_deleted,
  CAST(NULL AS text) AS _rf_raw,
  CAST(NULL AS text) AS _rf_shape,
  CAST(NULL AS text) AS _rf_unknown,
  _rf_aside,
  CAST(NULL AS text) AS _rf_class,
  CAST(NULL AS text) AS _rf_field,
  CAST(NULL AS text) AS _rf_subject,
  CAST(NULL AS text) AS _rf_rule,
  CAST(false AS boolean) AS _rf_fails,
  CASE WHEN _rf_aside THEN _rf_cell0 END AS _rf_aside_0,
  CASE WHEN _rf_aside THEN _rf_cell1 END AS _rf_aside_1,
  CASE WHEN _rf_aside THEN _rf_malformed END AS _rf_aside_malformed
FROM (
  SELECT
    _rf_in_load_id, _rf_in_load_ts, _rf_in_row, _rf_in_escaped, _rf_in_origin, _rf_malformed, _rf_cell0,
    _rf_cell1, _rf_field4_text,
    CAST(COALESCE((
      _rf_object3_skimmed IS NULL AND btrim(_rf_cell1, E' \t\r\n') <> ''
      OR _rf_malformed IS NOT NULL
      OR (
        (strpos(_rf_in_escaped, E'\x0acode\x0a') > 0)
        OR octet_length(_rf_cell0) > 16777216
        OR _rf_cell0 IS NULL
        OR octet_length(_rf_cell0) > 2000
      )
      OR (
        (strpos(_rf_in_escaped, E'\x0amodel\x0a') > 0)
        OR _rf_object3_skimmed IS NULL AND btrim(_rf_cell1, E' \t\r\n') <> ''
        OR octet_length(_rf_field4_text) > 16777216
        OR ascii(_rf_object3_json0) IN (ascii('['), ascii('{'))
      )
    ), false) AS boolean) AS _rf_aside,
    clock_timestamp() AS _rf_fence
  FROM (
    SELECT
      _rf_in_load_id, _rf_in_load_ts, _rf_in_row, _rf_in_escaped, _rf_in_origin, _rf_malformed, _rf_cell0,
      _rf_cell1, _rf_object3_json0,
      CASE
        WHEN _rf_object3_checked IS NOT NULL AND _rf_object3_members[2]::integer = (_rf_object3_json0 IS NOT NULL)::integer THEN true
      END AS _rf_object3_skimmed,
      CASE
        WHEN ascii(_rf_object3_json0) IN (ascii('"')) THEN CASE
          WHEN strpos(_rf_object3_json0, '\') > 0 THEN ('[' || _rf_object3_json0 || ']')::json ->> 0
          ELSE split_part(_rf_object3_json0, '"', 2)
        END
        WHEN _rf_object3_json0 <> 'null' THEN _rf_object3_json0
      END AS _rf_field4_text,
      clock_timestamp() AS _rf_fence
    FROM (
      SELECT
        _rf_in_load_id, _rf_in_load_ts, _rf_in_row, _rf_in_escaped, _rf_in_origin, _rf_malformed, _rf_cell0,
        _rf_cell1, _rf_object3_checked, _rf_object3_members,
        _rf_object3_members[4] AS _rf_object3_json0,
        clock_timestamp() AS _rf_fence
      FROM (
        SELECT
          _rf_in_load_id, _rf_in_load_ts, _rf_in_row, _rf_in_escaped, _rf_in_origin, _rf_malformed, _rf_cell0,
          _rf_cell1, _rf_object3_checked,
          (
            SELECT ARRAY[
              count(*)::text, (count(*) FILTER (WHERE key IN ('ru')))::text,
              string_agg(key, E'\n') FILTER (WHERE NOT key IN ('ru')),
              max(value::text) FILTER (WHERE key = 'ru')
            ]
            FROM json_each(_rf_object3_checked)
          ) AS _rf_object3_members,
          clock_timestamp() AS _rf_fence
        FROM (
          SELECT
            _rf_in_load_id, _rf_in_load_ts, _rf_in_row, _rf_in_escaped, _rf_in_origin, _rf_malformed, _rf_cell0,
            _rf_cell1,
            CASE
              WHEN (CASE
                WHEN octet_length(_rf_cell1) > 16777216 THEN 'is over the limit of 16 MiB'
                WHEN strpos(_rf_cell1, '\u') > 0 AND _rf_cell1 ~ '\\u0000|\\u[dD][89a-fA-F]' AND regexp_replace(_rf_cell1, '\\\\|\\u[dD][89abAB][0-9a-fA-F]{2}\\u[dD][c-fC-F][0-9a-fA-F]{2}', '_', 'g') ~ '\\u0000|\\u[dD][89a-fA-F]' THEN 'holds \u0000 or half a surrogate pair, which no text can store'
                WHEN octet_length(_rf_cell1) > 1000 AND octet_length(_rf_cell1) - octet_length(replace(replace(_rf_cell1, '[', ''), '{', '')) > 500 AND ((octet_length(_rf_cell1) > 200000 AND rowfate.json_depth(left(_rf_cell1, 20000) || ' "') > 500) OR rowfate.json_depth(_rf_cell1) > 500) THEN 'nests deeper than the limit of 500 levels'
              END) IS NULL AND (ascii(_rf_cell1) IN (ascii('{')) OR ascii(btrim(_rf_cell1, E' \t\r\n')) IN (ascii('{'))) THEN rowfate.try_json(_rf_cell1)
            END AS _rf_object3_checked,
            clock_timestamp() AS _rf_fence
          FROM (
            SELECT
              _load_id AS _rf_in_load_id,
              _load_ts AS _rf_in_load_ts,
              _row AS _rf_in_row,
              "_escaped" AS _rf_in_escaped,
              COALESCE("_source" || ':' || "_line"::text) AS _rf_in_origin,
              "_malformed" AS _rf_malformed,
              "code" AS _rf_cell0,
              "model" AS _rf_cell1
            FROM "stg"."planes"
            WHERE _batch_part IN (…)
          ) AS step0
        ) AS step1
      ) AS step2
    ) AS step3
  ) AS step4
) AS step5
DISTRIBUTED BY ("code");

INSERT INTO pg_temp."typed_b92072c8" (
  "code", "model", _load_id, _load_ts, _row, _rf_origin, "_escaped", _rf_deleted, _rf_raw, _rf_shape,
  _rf_unknown, _rf_aside, _rf_class, _rf_field, _rf_subject, _rf_rule, _rf_fails
)
SELECT
  _rf_cell0 AS "code",
  _rf_field4_text AS "model",
  CAST(_rf_in_load_id AS text) AS _load_id,
  CAST(_rf_in_load_ts AS timestamptz) AS _load_ts,
  CAST(_rf_in_row AS bigint) AS _row,
  CASE WHEN _rf_fault > 0 THEN _rf_in_origin END AS _rf_origin,
  CAST(_rf_in_escaped AS text) AS "_escaped",
  CAST(false AS boolean) AS _rf_deleted,
  CAST(CASE
    WHEN _rf_fault > 0 THEN COALESCE(_rf_malformed, '{'
    || '"code":' || COALESCE(to_json(_rf_cell0)::text, 'null')
    || ',"model":' || COALESCE(to_json(_rf_cell1)::text, 'null')
    || '}')
  END AS text) AS _rf_raw,
  CAST(CASE WHEN _rf_fault > 0 THEN 'fields' END AS text) AS _rf_shape,
  CAST(NULL AS text) AS _rf_unknown,
  CAST(false AS boolean) AS _rf_aside,
  CAST(CASE
    WHEN _rf_fault = 0 THEN NULL
    WHEN _rf_fault <= 1 THEN 'malformed_row'
    WHEN _rf_fault <= 3 THEN 'field_invalid'
  END AS text) AS _rf_class,
  CAST(CASE
    WHEN _rf_fault = 0 THEN NULL
    WHEN _rf_fault = 2 THEN 'code'
    WHEN _rf_fault = 3 THEN 'model'
    ELSE NULL
  END AS text) AS _rf_field,
  COALESCE('''' || left(_rf_shown, 80) || CASE WHEN char_length(_rf_shown) > 80 THEN '…''' ELSE '''' END, CAST(CASE WHEN _rf_fault = 0 THEN NULL ELSE 'The value' END AS text)) AS _rf_subject,
  CAST(CASE
    WHEN _rf_fault = 0 THEN NULL
    WHEN _rf_fault = 1 THEN 'does not split into the cells of the header; check its delimiters and quotes'
    WHEN _rf_fault = 2 THEN _rf_column1_rule
    WHEN _rf_fault = 3 THEN _rf_column2_rule
    ELSE NULL
  END AS text) AS _rf_rule,
  CAST((false) AS boolean) AS _rf_fails
FROM (
  SELECT
    _rf_in_load_id, _rf_in_load_ts, _rf_in_row, _rf_in_escaped, _rf_in_origin, _rf_malformed, _rf_cell0,
    _rf_cell1, _rf_column1_rule, _rf_field4_text, _rf_column2_rule, _rf_fault,
    CAST(CASE
      WHEN _rf_fault = 0 THEN NULL
      WHEN _rf_fault = 1 THEN _rf_malformed
      WHEN _rf_fault = 2 THEN _rf_cell0
      WHEN _rf_fault = 3 THEN COALESCE(_rf_field4_text, COALESCE(CASE WHEN _rf_object3_checked IS NULL AND btrim(_rf_cell1, E' \t\r\n') <> '' THEN _rf_cell1 END))
      ELSE NULL
    END AS text) AS _rf_shown,
    clock_timestamp() AS _rf_fence
  FROM (
    SELECT
      _rf_in_load_id, _rf_in_load_ts, _rf_in_row, _rf_in_escaped, _rf_in_origin, _rf_malformed, _rf_cell0,
      _rf_cell1, _rf_column1_rule, _rf_object3_checked, _rf_field4_text, _rf_column2_rule,
      CASE
        WHEN _rf_malformed IS NOT NULL THEN 1
        WHEN _rf_column1_rule IS NOT NULL THEN 2
        WHEN _rf_column2_rule IS NOT NULL THEN 3
        ELSE 0
      END AS _rf_fault,
      clock_timestamp() AS _rf_fence
    FROM (
      SELECT
        _rf_in_load_id, _rf_in_load_ts, _rf_in_row, _rf_in_escaped, _rf_in_origin, _rf_malformed, _rf_cell0,
        _rf_cell1, _rf_column1_rule, _rf_object3_checked, _rf_field4_text,
        CASE
          WHEN (strpos(_rf_in_escaped, E'\x0amodel\x0a') > 0) THEN 'holds a NUL or bytes that are not UTF-8; raw spells them \xNN, and a backslash \\'
          WHEN _rf_object3_checked IS NULL AND btrim(_rf_cell1, E' \t\r\n') <> '' THEN 'is not a JSON object, so it has no ''ru'''
          WHEN octet_length(_rf_field4_text) > 16777216 THEN 'is over the limit of 16 MiB'
          WHEN ascii(_rf_object3_last0) IN (ascii('['), ascii('{')) THEN 'is a JSON array or object; use the type json, or a `field` path into it'
        END AS _rf_column2_rule,
        clock_timestamp() AS _rf_fence
      FROM (
        SELECT
          _rf_in_load_id, _rf_in_load_ts, _rf_in_row, _rf_in_escaped, _rf_in_origin, _rf_malformed, _rf_cell0,
          _rf_cell1, _rf_column1_rule, _rf_object3_checked, _rf_object3_last0,
          CASE
            WHEN ascii(_rf_object3_last0) IN (ascii('"')) THEN CASE
              WHEN strpos(_rf_object3_last0, '\') > 0 THEN ('[' || _rf_object3_last0 || ']')::json ->> 0
              ELSE split_part(_rf_object3_last0, '"', 2)
            END
            WHEN _rf_object3_last0 <> 'null' THEN _rf_object3_last0
          END AS _rf_field4_text,
          clock_timestamp() AS _rf_fence
        FROM (
          SELECT
            _rf_in_load_id, _rf_in_load_ts, _rf_in_row, _rf_in_escaped, _rf_in_origin, _rf_malformed, _rf_cell0,
            _rf_cell1, _rf_column1_rule, _rf_object3_checked,
            CASE
              WHEN strpos(_rf_object3_json0, E'\x01') > 0 THEN regexp_replace(_rf_object3_json0, '^.*\x01', '', 'g')
              ELSE _rf_object3_json0
            END AS _rf_object3_last0,
            clock_timestamp() AS _rf_fence
          FROM (
            SELECT
              _rf_in_load_id, _rf_in_load_ts, _rf_in_row, _rf_in_escaped, _rf_in_origin, _rf_malformed, _rf_cell0,
              _rf_cell1, _rf_column1_rule, _rf_object3_checked,
              _rf_object3_members[4] AS _rf_object3_json0,
              clock_timestamp() AS _rf_fence
            FROM (
              SELECT
                _rf_in_load_id, _rf_in_load_ts, _rf_in_row, _rf_in_escaped, _rf_in_origin, _rf_malformed, _rf_cell0,
                _rf_cell1, _rf_column1_rule, _rf_object3_checked,
                (
                  SELECT ARRAY[
                    count(*)::text, (count(*) FILTER (WHERE key IN ('ru')))::text,
                    string_agg(key, E'\n') FILTER (WHERE NOT key IN ('ru')),
                    string_agg(value::text, E'\x01') FILTER (WHERE key = 'ru')
                  ]
                  FROM json_each(_rf_object3_checked)
                ) AS _rf_object3_members,
                clock_timestamp() AS _rf_fence
              FROM (
                SELECT
                  _rf_in_load_id, _rf_in_load_ts, _rf_in_row, _rf_in_escaped, _rf_in_origin, _rf_malformed, _rf_cell0,
                  _rf_cell1,
                  CASE
                    WHEN (strpos(_rf_in_escaped, E'\x0acode\x0a') > 0) THEN 'holds a NUL or bytes that are not UTF-8; raw spells them \xNN, and a backslash \\'
                    WHEN octet_length(_rf_cell0) > 16777216 THEN 'is over the limit of 16 MiB'
                    WHEN _rf_cell0 IS NULL THEN 'is missing, and the column is part of the key'
                    WHEN octet_length(_rf_cell0) > 2000 THEN 'is over the limit of 2000 bytes for this part of the key'
                  END AS _rf_column1_rule,
                  CASE
                    WHEN (CASE
                      WHEN octet_length(_rf_cell1) > 16777216 THEN 'is over the limit of 16 MiB'
                      WHEN strpos(_rf_cell1, '\u') > 0 AND _rf_cell1 ~ '\\u0000|\\u[dD][89a-fA-F]' AND regexp_replace(_rf_cell1, '\\\\|\\u[dD][89abAB][0-9a-fA-F]{2}\\u[dD][c-fC-F][0-9a-fA-F]{2}', '_', 'g') ~ '\\u0000|\\u[dD][89a-fA-F]' THEN 'holds \u0000 or half a surrogate pair, which no text can store'
                      WHEN octet_length(_rf_cell1) > 1000 AND octet_length(_rf_cell1) - octet_length(replace(replace(_rf_cell1, '[', ''), '{', '')) > 500 AND ((octet_length(_rf_cell1) > 200000 AND rowfate.json_depth(left(_rf_cell1, 20000) || ' "') > 500) OR rowfate.json_depth(_rf_cell1) > 500) THEN 'nests deeper than the limit of 500 levels'
                    END) IS NULL AND (ascii(_rf_cell1) IN (ascii('{')) OR ascii(btrim(_rf_cell1, E' \t\r\n')) IN (ascii('{'))) THEN rowfate.try_json(_rf_cell1)
                  END AS _rf_object3_checked,
                  clock_timestamp() AS _rf_fence
                FROM (
                  SELECT
                    _load_id AS _rf_in_load_id,
                    _load_ts AS _rf_in_load_ts,
                    _row AS _rf_in_row,
                    "_escaped" AS _rf_in_escaped,
                    _rf_origin AS _rf_in_origin,
                    _rf_aside_malformed AS _rf_malformed,
                    _rf_aside_0 AS _rf_cell0,
                    _rf_aside_1 AS _rf_cell1
                  FROM pg_temp."typed_b92072c8"
                  WHERE _rf_aside
                ) AS step0
              ) AS step1
            ) AS step2
          ) AS step3
        ) AS step4
      ) AS step5
    ) AS step6
  ) AS step7
) AS step8;

SET LOCAL synchronous_commit = off;
SET LOCAL default_statistics_target = 2;
ANALYZE pg_temp."typed_b92072c8" ("code", _rf_aside, _rf_class);

SET LOCAL synchronous_commit = off;
DROP TABLE IF EXISTS pg_temp."decided_b92072c8";
CREATE TEMPORARY TABLE "decided_b92072c8"
WITH (appendonly = false) AS
SELECT
  "code", "model", _load_id, _load_ts, _row, "_escaped",
  CASE WHEN _rf_fate IN ('held', 'rejected') THEN _rf_origin END AS _rf_origin,
  CASE WHEN _rf_fate IN ('held', 'rejected') THEN _rf_raw END AS _rf_raw,
  CASE WHEN _rf_fate IN ('held', 'rejected') THEN _rf_shape END AS _rf_shape,
  _rf_deleted, _rf_fate, _rf_stored,
  CASE WHEN _rf_fate = 'unchanged' THEN _rf_old_id END AS _rf_kept_id,
  CASE WHEN _rf_fate = 'unchanged' THEN _rf_old_ts END AS _rf_kept_ts,
  CASE
    WHEN _rf_fate IN ('held', 'rejected') THEN md5(random()::text || random()::text || clock_timestamp()::text)::uuid
  END AS _rf_new_id,
  _rf_fate = 'rejected' AND (_rf_fails) AS _rf_fails,
  CAST(CASE WHEN NOT _rf_fate IN ('held', 'rejected') THEN NULL WHEN _rf_class IS NOT NULL THEN _rf_class END AS text) AS _rf_class,
  CAST(CASE WHEN NOT _rf_fate IN ('held', 'rejected') THEN NULL WHEN _rf_class IS NOT NULL THEN _rf_field END AS text) AS _rf_field,
  CAST(CASE WHEN NOT _rf_fate IN ('held', 'rejected') THEN NULL WHEN _rf_class IS NOT NULL THEN _rf_rule END AS text) AS _rf_rule,
  CAST(CASE
    WHEN NOT _rf_fate IN ('held', 'rejected') THEN NULL
    WHEN _rf_class IS NOT NULL THEN _rf_subject || ' ' || _rf_rule
  END AS text) AS _rf_reason
FROM (
  SELECT
    *,
    CASE
      WHEN _rf_class IS NOT NULL THEN 'rejected'
      WHEN _rf_rank > CASE WHEN _rf_class IS NULL THEN 1 ELSE 0 END THEN 'superseded'
      WHEN _rf_deleted THEN 'deleted'
      WHEN NOT _rf_stored OR _rf_old_deleted THEN 'inserted'
      WHEN _rf_differs THEN 'updated'
      ELSE 'unchanged'
    END AS _rf_fate,
    clock_timestamp() AS _rf_fence
  FROM (
    SELECT
      *,
      sum(CASE WHEN _rf_class IS NULL THEN 1 ELSE 0 END) OVER (
        PARTITION BY "code"
        ORDER BY _load_ts DESC NULLS LAST, _load_id COLLATE "C" DESC NULLS LAST, _row DESC NULLS LAST
        ROWS UNBOUNDED PRECEDING
      ) AS _rf_rank
    FROM (
      SELECT
        "code", "model", _load_id, _load_ts, _row, _rf_origin, "_escaped", _rf_deleted, _rf_class, _rf_field,
        _rf_subject, _rf_rule, _rf_fails, _rf_raw, _rf_shape,
        _rf_repeated0 IS NOT NULL AS _rf_has_rival,
        _rf_old_load IS NOT NULL AS _rf_stored,
        _rf_old_id, _rf_old_ts, _rf_old_deleted,
        ("model" IS DISTINCT FROM _rf_old1) AS _rf_differs
      FROM (
        SELECT *
        FROM (
          SELECT *
          FROM pg_temp."typed_b92072c8"
          WHERE NOT _rf_aside
        ) AS typed
      ) AS child
      LEFT JOIN (
        SELECT "code" AS _rf_repeated0
        FROM (
          SELECT *
          FROM pg_temp."typed_b92072c8"
          WHERE NOT _rf_aside
        ) AS typed
        WHERE _rf_class IS NULL
        GROUP BY "code"
        HAVING count(*) > 1
      ) AS repeated ON "code" = _rf_repeated0
      LEFT JOIN (
        SELECT
          "code" AS _rf_old0,
          "model" AS _rf_old1,
          _load_id AS _rf_old_id,
          _load_ts AS _rf_old_ts,
          _rf_load AS _rf_old_load,
          _rf_seen_id AS _rf_old_seen_id,
          _rf_seen_ts AS _rf_old_seen_ts,
          _row AS _rf_old_row,
          _rf_deleted AS _rf_old_deleted
        FROM "ods"."planes__rows"
      ) AS stored ON "code" = _rf_old0
    ) AS judged
    WHERE (_rf_class IS NOT NULL OR _rf_deleted OR _rf_stored OR _rf_has_rival)
  ) AS ranked
) AS fated
DISTRIBUTED BY ("code");

SET LOCAL synchronous_commit = off;
SET LOCAL default_statistics_target = 2;
ANALYZE pg_temp."decided_b92072c8" ("code", _rf_fate, _rf_stored);

DELETE FROM "ods"."planes__rows" AS _rf_outer
WHERE NOT EXISTS (
  SELECT 1
  FROM pg_temp."decided_b92072c8" AS other
  WHERE other."code" = _rf_outer."code"
);

UPDATE "ods"."planes__rows" AS stored SET
  "model" = winner."model",
  _load_id = winner._load_id,
  _load_ts = winner._load_ts,
  _rf_seen_id = winner._rf_seen_id,
  _rf_seen_ts = winner._rf_seen_ts,
  _row = winner._row,
  _rf_deleted = winner._rf_deleted,
  _rf_load = winner._rf_load
FROM (
  SELECT
    "code", "model",
    COALESCE(_rf_kept_id, _load_id) AS _load_id,
    COALESCE(_rf_kept_ts, _load_ts) AS _load_ts,
    CASE WHEN _rf_fate = 'unchanged' THEN _load_id END AS _rf_seen_id,
    CASE WHEN _rf_fate = 'unchanged' THEN _load_ts END AS _rf_seen_ts,
    _row, _rf_deleted,
    CAST(2 AS bigint) AS _rf_load
  FROM pg_temp."decided_b92072c8"
  WHERE _rf_stored AND _rf_fate IN ('inserted', 'updated', 'deleted', 'unchanged')
) AS winner
WHERE stored."code" = winner."code";

SET LOCAL enable_nestloop = off;

INSERT INTO "ods"."planes__rows" ("code", "model", _load_id, _load_ts, _rf_seen_id, _rf_seen_ts, _row, _rf_deleted, _rf_load)
SELECT
  "code", "model",
  COALESCE(_rf_kept_id, _load_id) AS _load_id,
  COALESCE(_rf_kept_ts, _load_ts) AS _load_ts,
  CASE WHEN _rf_fate = 'unchanged' THEN _load_id END AS _rf_seen_id,
  CASE WHEN _rf_fate = 'unchanged' THEN _load_ts END AS _rf_seen_ts,
  _row, _rf_deleted,
  CAST(2 AS bigint) AS _rf_load
FROM pg_temp."decided_b92072c8"
WHERE NOT _rf_stored AND _rf_fate IN ('inserted', 'updated', 'unchanged', 'deleted');

INSERT INTO "ods"."planes__rows" ("code", "model", _load_id, _load_ts, _rf_seen_id, _rf_seen_ts, _row, _rf_deleted, _rf_load)
SELECT
  "code", "model", _load_id, _load_ts,
  CAST(NULL AS text) AS _rf_seen_id,
  CAST(NULL AS timestamptz) AS _rf_seen_ts,
  _row, _rf_deleted,
  CAST(2 AS bigint) AS _rf_load
FROM (
  SELECT *
  FROM (
    SELECT *
    FROM (
      SELECT *
      FROM pg_temp."typed_b92072c8"
      WHERE NOT _rf_aside
    ) AS typed
    WHERE _rf_class IS NULL
  ) AS _rf_outer
  WHERE NOT EXISTS (
    SELECT 1
    FROM (
      SELECT "code"
      FROM pg_temp."decided_b92072c8"
      WHERE (_rf_class IS NULL OR _rf_class = 'orphan')
    ) AS other
    WHERE other."code" = _rf_outer."code"
  )
) AS plain;

SET LOCAL enable_nestloop = off;

DELETE FROM "ods"."planes__parked"
WHERE _rf_load < 2 AND (true);

INSERT INTO "ods"."planes__parked" (
  "code", "model", _load_id, _load_ts, _rf_fate, _rf_load, _rf_id, _rf_raw, _rf_class, _rf_field,
  _rf_reason, _rf_rule, _rf_origin, _rf_kafka_topic, _rf_kafka_partition, _rf_kafka_offset,
  _rf_kafka_timestamp, _rf_consumer_host, _rf_shape, "_escaped", _row
)
SELECT
  "code", "model", _load_id, _load_ts, _rf_fate,
  2 AS _rf_load,
  _rf_new_id AS _rf_id,
  _rf_raw, _rf_class, _rf_field, _rf_reason, _rf_rule, _rf_origin,
  CAST(NULL AS text) AS _rf_kafka_topic,
  CAST(NULL AS integer) AS _rf_kafka_partition,
  CAST(NULL AS bigint) AS _rf_kafka_offset,
  CAST(NULL AS timestamptz) AS _rf_kafka_timestamp,
  CAST(NULL AS text) AS _rf_consumer_host,
  _rf_shape, "_escaped", _row
FROM (
  SELECT *
  FROM pg_temp."decided_b92072c8"
  WHERE _rf_fate IN ('held', 'rejected')
) AS parked;

SET LOCAL synchronous_commit = off;
DROP TABLE IF EXISTS pg_temp."typed_b92072c8", pg_temp."decided_b92072c8";

SET LOCAL synchronous_commit = off;
DROP TABLE IF EXISTS pg_temp."typed_7e4e15a2";
CREATE TEMPORARY TABLE "typed_7e4e15a2"
WITH (appendonly = false) AS
SELECT
  CAST(_rf_cell0 AS text) AS "ticket",
  CAST(_rf_column2_value AS integer) AS "flight",
  CAST(_rf_cell2 AS text) AS "plane",
  CAST(_rf_column4_value AS timestamptz) AS "at",
  CAST(_rf_in_load_id AS text) AS _load_id,
  CAST(_rf_in_load_ts AS timestamptz) AS _load_ts,
  CAST(_rf_in_row AS bigint) AS _row,
  CAST(_rf_in_origin AS text) AS _rf_origin,
  CAST(_rf_in_escaped AS text) AS "_escaped",
  CAST(false AS boolean) AS _rf_deleted,
  CAST(NULL AS text) AS _rf_raw,
  CAST('fields' AS text) AS _rf_shape,
  CAST(NULL AS text) AS _rf_unknown,
  _rf_aside,
  CAST(NULL AS text) AS _rf_class,
  CAST(NULL AS text) AS _rf_field,
  CAST(NULL AS text) AS _rf_subject,
  CAST(NULL AS text) AS _rf_rule,
  CAST(false AS boolean) AS _rf_fails,
  CASE WHEN _rf_aside THEN _rf_cell0 END AS _rf_aside_0,
  CASE WHEN _rf_aside THEN _rf_cell1 END AS _rf_aside_1,
  CASE WHEN _rf_aside THEN _rf_cell2 END AS _rf_aside_2,
  CASE WHEN _rf_aside THEN _rf_cell3 END AS _rf_aside_3,
  CASE WHEN _rf_aside THEN _rf_malformed END AS _rf_aside_malformed
FROM (
  SELECT
    _rf_in_load_id, _rf_in_load_ts, _rf_in_row, _rf_in_escaped, _rf_in_origin, _rf_malformed, _rf_cell0,
    _rf_cell1, _rf_cell2, _rf_cell3, _rf_column2_value, _rf_column4_value,
    CAST(COALESCE((
      _rf_malformed IS NOT NULL
      OR (
        (strpos(_rf_in_escaped, E'\x0aticket\x0a') > 0)
        OR octet_length(_rf_cell0) > 16777216
        OR _rf_cell0 IS NULL
        OR octet_length(_rf_cell0) > 2000
      )
      OR ((strpos(_rf_in_escaped, E'\x0aflight\x0a') > 0) OR _rf_column2_value IS NULL)
      OR ((strpos(_rf_in_escaped, E'\x0aplane\x0a') > 0) OR octet_length(_rf_cell2) > 16777216)
      OR (
        (strpos(_rf_in_escaped, E'\x0aat\x0a') > 0)
        OR _rf_column4_value IS NULL AND btrim(_rf_cell3, E' \t\r\n') <> ''
      )
    ), false) AS boolean) AS _rf_aside,
    clock_timestamp() AS _rf_fence
  FROM (
    SELECT
      _rf_in_load_id, _rf_in_load_ts, _rf_in_row, _rf_in_escaped, _rf_in_origin, _rf_malformed, _rf_cell0,
      _rf_cell1, _rf_cell2, _rf_cell3, _rf_column2_value,
      CASE
        WHEN btrim(_rf_column4_digits, '0123456789') = '' AND _rf_column4_digits BETWEEN '1' AND '9'
        AND substr(_rf_column4_digits, 6, 2) BETWEEN '01' AND '12' AND substr(_rf_column4_digits, 9, 2) BETWEEN '01' AND '31'
        AND (substr(_rf_column4_digits, 9, 2) < '29' OR substr(_rf_column4_digits, 6, 5) NOT IN ('02029', '02030', '02031', '04031', '06031', '09031', '11031'))
        AND substr(_rf_column4_digits, 12) < '24' AND substr(_rf_column4_digits, 15) < '6' AND substr(_rf_column4_digits, 18) < '6'
        AND (substr(_rf_cell3, 20) IN ('Z', '+00', '+00:00') OR substr(_rf_cell3, 20) ~ '^(?:(?:\.[0-9]{1,6})?(?:Z|[+-]0[0-9](?::[0-5][0-9])?))$') THEN _rf_cell3::timestamptz
        WHEN octet_length(_rf_cell3) <= 1000 AND _rf_cell3 ~ '^[ \t\r\n]*(?:(?:(?!0000)[0-9]{4}-(?:(?:0[1-9]|1[0-2])-(?:0[1-9]|1[0-9]|2[0-8])|(?:0[13-9]|1[0-2])-(?:29|30)|(?:0[13578]|1[02])-31)|(?:[0-9]{2}(?:0[48]|[2468][048]|[13579][26])|(?:0[48]|[2468][048]|[13579][26])00)-02-29)[ T](?:[01][0-9]|2[0-3]):[0-5][0-9](?::[0-5][0-9](?:\.[0-9]{1,6}0{0,6})?)?(?:Z|[+-](?:0[0-9]|1[0-5])(?::?[0-5][0-9])?))[ \t\r\n]*$' THEN CASE
          WHEN btrim(_rf_cell3, E' \t\r\n')::timestamptz BETWEEN '0001-01-01Z' AND '9999-12-31 23:59:59.999999Z' THEN btrim(_rf_cell3, E' \t\r\n')::timestamptz
        END
      END AS _rf_column4_value,
      clock_timestamp() AS _rf_fence
    FROM (
      SELECT
        _rf_in_load_id, _rf_in_load_ts, _rf_in_row, _rf_in_escaped, _rf_in_origin, _rf_malformed, _rf_cell0,
        _rf_cell1, _rf_cell2, _rf_cell3,
        CASE
          WHEN octet_length(_rf_cell1) BETWEEN 1 AND 9 AND btrim(textsend(_rf_cell1), '0123456789') = '' THEN _rf_cell1::integer
          WHEN octet_length(_rf_cell1) <= 1000 AND _rf_cell1 ~ '^[ \t\r\n]*(?:[+-]?[0-9]+(?:\.0*)?)[ \t\r\n]*$' THEN CASE WHEN _rf_cell1::numeric BETWEEN -2147483648 AND 2147483647 THEN _rf_cell1::numeric::integer END
        END AS _rf_column2_value,
        CASE
          WHEN _rf_cell3 LIKE '____-__-__ __:__:__%' OR _rf_cell3 LIKE '____-__-__T__:__:__%' THEN set_byte(set_byte(set_byte(set_byte(set_byte(substr(textsend(_rf_cell3), 1, 19), 4, 48), 7, 48), 10, 48), 13, 48), 16, 48)
        END AS _rf_column4_digits,
        clock_timestamp() AS _rf_fence
      FROM (
        SELECT
          _load_id AS _rf_in_load_id,
          _load_ts AS _rf_in_load_ts,
          _row AS _rf_in_row,
          "_escaped" AS _rf_in_escaped,
          COALESCE("_source" || ':' || "_line"::text) AS _rf_in_origin,
          "_malformed" AS _rf_malformed,
          "ticket" AS _rf_cell0,
          "flight" AS _rf_cell1,
          "plane" AS _rf_cell2,
          "at" AS _rf_cell3
        FROM "stg"."legs"
        WHERE _batch_part IN (…)
      ) AS step0
    ) AS step1
  ) AS step2
) AS step3
DISTRIBUTED BY ("ticket");

INSERT INTO pg_temp."typed_7e4e15a2" (
  "ticket", "flight", "plane", "at", _load_id, _load_ts, _row, _rf_origin, "_escaped", _rf_deleted,
  _rf_raw, _rf_shape, _rf_unknown, _rf_aside, _rf_class, _rf_field, _rf_subject, _rf_rule, _rf_fails
)
SELECT
  _rf_cell0 AS "ticket",
  _rf_column2_value AS "flight",
  _rf_cell2 AS "plane",
  _rf_column4_value AS "at",
  CAST(_rf_in_load_id AS text) AS _load_id,
  CAST(_rf_in_load_ts AS timestamptz) AS _load_ts,
  CAST(_rf_in_row AS bigint) AS _row,
  CAST(_rf_in_origin AS text) AS _rf_origin,
  CAST(_rf_in_escaped AS text) AS "_escaped",
  CAST(false AS boolean) AS _rf_deleted,
  CAST(CASE
    WHEN _rf_fault > 0 THEN COALESCE(_rf_malformed, '{'
    || '"ticket":' || COALESCE(to_json(_rf_cell0)::text, 'null')
    || ',"flight":' || COALESCE(to_json(_rf_cell1)::text, 'null')
    || ',"plane":' || COALESCE(to_json(_rf_cell2)::text, 'null')
    || ',"at":' || COALESCE(to_json(_rf_cell3)::text, 'null')
    || '}')
  END AS text) AS _rf_raw,
  CAST('fields' AS text) AS _rf_shape,
  CAST(NULL AS text) AS _rf_unknown,
  CAST(false AS boolean) AS _rf_aside,
  CAST(CASE
    WHEN _rf_fault = 0 THEN NULL
    WHEN _rf_fault <= 1 THEN 'malformed_row'
    WHEN _rf_fault <= 5 THEN 'field_invalid'
  END AS text) AS _rf_class,
  CAST(CASE
    WHEN _rf_fault = 0 THEN NULL
    WHEN _rf_fault = 2 THEN 'ticket'
    WHEN _rf_fault = 3 THEN 'flight'
    WHEN _rf_fault = 4 THEN 'plane'
    WHEN _rf_fault = 5 THEN 'at'
    ELSE NULL
  END AS text) AS _rf_field,
  COALESCE('''' || left(_rf_shown, 80) || CASE WHEN char_length(_rf_shown) > 80 THEN '…''' ELSE '''' END, CAST(CASE WHEN _rf_fault = 0 THEN NULL ELSE 'The value' END AS text)) AS _rf_subject,
  CAST(CASE
    WHEN _rf_fault = 0 THEN NULL
    WHEN _rf_fault = 1 THEN 'does not split into the cells of the header; check its delimiters and quotes'
    WHEN _rf_fault = 2 THEN _rf_column1_rule
    WHEN _rf_fault = 3 THEN _rf_column2_rule
    WHEN _rf_fault = 4 THEN _rf_column3_rule
    WHEN _rf_fault = 5 THEN _rf_column4_rule
    ELSE NULL
  END AS text) AS _rf_rule,
  CAST((false) AS boolean) AS _rf_fails
FROM (
  SELECT
    _rf_in_load_id, _rf_in_load_ts, _rf_in_row, _rf_in_escaped, _rf_in_origin, _rf_malformed, _rf_cell0,
    _rf_cell1, _rf_cell2, _rf_cell3, _rf_column1_rule, _rf_column2_value, _rf_column2_rule,
    _rf_column3_rule, _rf_column4_value, _rf_column4_rule, _rf_fault,
    CAST(CASE
      WHEN _rf_fault = 0 THEN NULL
      WHEN _rf_fault = 1 THEN _rf_malformed
      WHEN _rf_fault = 2 THEN _rf_cell0
      WHEN _rf_fault = 3 THEN _rf_cell1
      WHEN _rf_fault = 4 THEN _rf_cell2
      WHEN _rf_fault = 5 THEN _rf_cell3
      ELSE NULL
    END AS text) AS _rf_shown,
    clock_timestamp() AS _rf_fence
  FROM (
    SELECT
      _rf_in_load_id, _rf_in_load_ts, _rf_in_row, _rf_in_escaped, _rf_in_origin, _rf_malformed, _rf_cell0,
      _rf_cell1, _rf_cell2, _rf_cell3, _rf_column1_rule, _rf_column2_value, _rf_column2_rule,
      _rf_column3_rule, _rf_column4_value, _rf_column4_rule,
      CASE
        WHEN _rf_malformed IS NOT NULL THEN 1
        WHEN _rf_column1_rule IS NOT NULL THEN 2
        WHEN _rf_column2_rule IS NOT NULL THEN 3
        WHEN _rf_column3_rule IS NOT NULL THEN 4
        WHEN _rf_column4_rule IS NOT NULL THEN 5
        ELSE 0
      END AS _rf_fault,
      clock_timestamp() AS _rf_fence
    FROM (
      SELECT
        _rf_in_load_id, _rf_in_load_ts, _rf_in_row, _rf_in_escaped, _rf_in_origin, _rf_malformed, _rf_cell0,
        _rf_cell1, _rf_cell2, _rf_cell3, _rf_column1_rule, _rf_column2_value, _rf_column2_rule,
        _rf_column3_rule, _rf_column4_value,
        CASE
          WHEN (strpos(_rf_in_escaped, E'\x0aat\x0a') > 0) THEN 'holds a NUL or bytes that are not UTF-8; raw spells them \xNN, and a backslash \\'
          WHEN _rf_column4_value IS NULL AND btrim(_rf_cell3, E' \t\r\n') <> '' THEN CASE
            WHEN octet_length(_rf_cell3) > 1000 THEN 'is over the limit of 1,000 bytes for a timestamptz'
            WHEN _rf_cell3 ~ '^[ \t\r\n]*(?:NA|N/A|n/a|NULL|null|None|NaN|-|\\N|#N/A)[ \t\r\n]*$' THEN 'is not a valid timestamptz (YYYY-MM-DD HH:MM[:SS[.ffffff]]+HH[:MM]); if it means NULL, list it under the source''s `nulls`'
            WHEN _rf_cell3 ~ '^[ \t\r\n]*(?:.*\.[0-9]{6}[0-9]*[1-9].*)[ \t\r\n]*$' THEN 'has digits finer than a microsecond; set `drop_extra_digits`'
            WHEN _rf_cell3 ~ '^[ \t\r\n]*(?:[0-9]{4}-[0-9]{2}-[0-9]{2}(?:Z|[+-](?:0[0-9]|1[0-5])(?::?[0-5][0-9])?))[ \t\r\n]*$' THEN 'has an offset, but no time of day'
            WHEN _rf_cell3 ~ '^[ \t\r\n]*(?:[0-9]{4}-[0-9]{2}-[0-9]{2}(?:[ T](?:[01][0-9]|2[0-3]):[0-5][0-9](?::[0-5][0-9](?:\.[0-9]{1,6}0{0,6})?)?)?)[ \t\r\n]*$' THEN 'has no offset; set `timezone` on the column or the pipeline'
            WHEN _rf_cell3 ~ '^[ \t\r\n]*(?:[0-9]{4}-[0-9]{2}-[0-9]{2}(?:[ T](?:[01][0-9]|2[0-3]):[0-5][0-9](?::[0-5][0-9](?:\.[0-9]{1,6}0{0,6})?)?)?(?:Z|[+-](?:0[0-9]|1[0-5])(?::?[0-5][0-9])?)?)[ \t\r\n]*$' THEN 'is not a real day of the years 0001 to 9999'
            ELSE 'is not a valid timestamptz (YYYY-MM-DD HH:MM[:SS[.ffffff]]+HH[:MM]); if it is spelled another way, set `format`'
          END
        END AS _rf_column4_rule,
        clock_timestamp() AS _rf_fence
      FROM (
        SELECT
          _rf_in_load_id, _rf_in_load_ts, _rf_in_row, _rf_in_escaped, _rf_in_origin, _rf_malformed, _rf_cell0,
          _rf_cell1, _rf_cell2, _rf_cell3, _rf_column1_rule, _rf_column2_value,
          CASE
            WHEN (strpos(_rf_in_escaped, E'\x0aflight\x0a') > 0) THEN 'holds a NUL or bytes that are not UTF-8; raw spells them \xNN, and a backslash \\'
            WHEN _rf_column2_value IS NULL THEN CASE
              WHEN btrim(_rf_cell1, E' \t\r\n') <> '' THEN CASE
                WHEN octet_length(_rf_cell1) > 1000 THEN 'is over the limit of 1,000 bytes for a int32'
                WHEN _rf_cell1 ~ '^[ \t\r\n]*(?:NA|N/A|n/a|NULL|null|None|NaN|-|\\N|#N/A)[ \t\r\n]*$' THEN 'is not a valid int32; if it means NULL, list it under the source''s `nulls`'
                WHEN _rf_cell1 ~ '^[ \t\r\n]*(?:[+-]?[0-9]*\.[0-9]{0}[0-9]*[1-9][0-9]*)[ \t\r\n]*$' THEN 'has more fraction digits than int32 holds; use a type with more, or set `drop_extra_digits`'
                WHEN _rf_cell1 ~ '^[ \t\r\n]*(?:[+-]?[0-9]+(?:\.0*)?)[ \t\r\n]*$' THEN 'is outside the range of int32 (-2147483648 to 2147483647); use a wider type'
                WHEN _rf_cell1 ~ '^[ \t\r\n]*(?:[+-]?[0-9.]+[eE][+-]?[0-9]+)[ \t\r\n]*$' THEN 'has an exponent; use float64, or have it written out'
                WHEN _rf_cell1 ~ '^[ \t\r\n]*(?:[+-]?[0-9]+,[0-9]+)[ \t\r\n]*$' THEN 'is not a valid int32; set `decimal_mark: ","` or `thousands: ","`, whichever its comma is'
                WHEN _rf_cell1 ~ '^[ \t\r\n]*(?:[+-]?[0-9]{1,3}(?:[^0-9][0-9]{3})+(?:[.,][0-9]+)?)[ \t\r\n]*$' THEN 'is not a valid int32; set `thousands` (and `decimal_mark`) to its separators'
                ELSE 'is not a valid int32'
              END
              ELSE 'is missing, and the column is part of the key'
            END
          END AS _rf_column2_rule,
          _rf_column3_rule,
          CASE
            WHEN btrim(_rf_column4_digits, '0123456789') = '' AND _rf_column4_digits BETWEEN '1' AND '9'
            AND substr(_rf_column4_digits, 6, 2) BETWEEN '01' AND '12' AND substr(_rf_column4_digits, 9, 2) BETWEEN '01' AND '31'
            AND (substr(_rf_column4_digits, 9, 2) < '29' OR substr(_rf_column4_digits, 6, 5) NOT IN ('02029', '02030', '02031', '04031', '06031', '09031', '11031'))
            AND substr(_rf_column4_digits, 12) < '24' AND substr(_rf_column4_digits, 15) < '6' AND substr(_rf_column4_digits, 18) < '6'
            AND (substr(_rf_cell3, 20) IN ('Z', '+00', '+00:00') OR substr(_rf_cell3, 20) ~ '^(?:(?:\.[0-9]{1,6})?(?:Z|[+-]0[0-9](?::[0-5][0-9])?))$') THEN _rf_cell3::timestamptz
            WHEN octet_length(_rf_cell3) <= 1000 AND _rf_cell3 ~ '^[ \t\r\n]*(?:(?:(?!0000)[0-9]{4}-(?:(?:0[1-9]|1[0-2])-(?:0[1-9]|1[0-9]|2[0-8])|(?:0[13-9]|1[0-2])-(?:29|30)|(?:0[13578]|1[02])-31)|(?:[0-9]{2}(?:0[48]|[2468][048]|[13579][26])|(?:0[48]|[2468][048]|[13579][26])00)-02-29)[ T](?:[01][0-9]|2[0-3]):[0-5][0-9](?::[0-5][0-9](?:\.[0-9]{1,6}0{0,6})?)?(?:Z|[+-](?:0[0-9]|1[0-5])(?::?[0-5][0-9])?))[ \t\r\n]*$' THEN CASE
              WHEN btrim(_rf_cell3, E' \t\r\n')::timestamptz BETWEEN '0001-01-01Z' AND '9999-12-31 23:59:59.999999Z' THEN btrim(_rf_cell3, E' \t\r\n')::timestamptz
            END
          END AS _rf_column4_value,
          clock_timestamp() AS _rf_fence
        FROM (
          SELECT
            _rf_in_load_id, _rf_in_load_ts, _rf_in_row, _rf_in_escaped, _rf_in_origin, _rf_malformed, _rf_cell0,
            _rf_cell1, _rf_cell2, _rf_cell3,
            CASE
              WHEN (strpos(_rf_in_escaped, E'\x0aticket\x0a') > 0) THEN 'holds a NUL or bytes that are not UTF-8; raw spells them \xNN, and a backslash \\'
              WHEN octet_length(_rf_cell0) > 16777216 THEN 'is over the limit of 16 MiB'
              WHEN _rf_cell0 IS NULL THEN 'is missing, and the column is part of the key'
              WHEN octet_length(_rf_cell0) > 2000 THEN 'is over the limit of 2000 bytes for this part of the key'
            END AS _rf_column1_rule,
            CASE
              WHEN octet_length(_rf_cell1) BETWEEN 1 AND 9 AND btrim(textsend(_rf_cell1), '0123456789') = '' THEN _rf_cell1::integer
              WHEN octet_length(_rf_cell1) <= 1000 AND _rf_cell1 ~ '^[ \t\r\n]*(?:[+-]?[0-9]+(?:\.0*)?)[ \t\r\n]*$' THEN CASE WHEN _rf_cell1::numeric BETWEEN -2147483648 AND 2147483647 THEN _rf_cell1::numeric::integer END
            END AS _rf_column2_value,
            CASE
              WHEN (strpos(_rf_in_escaped, E'\x0aplane\x0a') > 0) THEN 'holds a NUL or bytes that are not UTF-8; raw spells them \xNN, and a backslash \\'
              WHEN octet_length(_rf_cell2) > 16777216 THEN 'is over the limit of 16 MiB'
            END AS _rf_column3_rule,
            CASE
              WHEN _rf_cell3 LIKE '____-__-__ __:__:__%' OR _rf_cell3 LIKE '____-__-__T__:__:__%' THEN set_byte(set_byte(set_byte(set_byte(set_byte(substr(textsend(_rf_cell3), 1, 19), 4, 48), 7, 48), 10, 48), 13, 48), 16, 48)
            END AS _rf_column4_digits,
            clock_timestamp() AS _rf_fence
          FROM (
            SELECT
              _load_id AS _rf_in_load_id,
              _load_ts AS _rf_in_load_ts,
              _row AS _rf_in_row,
              "_escaped" AS _rf_in_escaped,
              _rf_origin AS _rf_in_origin,
              _rf_aside_malformed AS _rf_malformed,
              _rf_aside_0 AS _rf_cell0,
              _rf_aside_1 AS _rf_cell1,
              _rf_aside_2 AS _rf_cell2,
              _rf_aside_3 AS _rf_cell3
            FROM pg_temp."typed_7e4e15a2"
            WHERE _rf_aside
          ) AS step0
        ) AS step1
      ) AS step2
    ) AS step3
  ) AS step4
) AS step5;

SET LOCAL synchronous_commit = off;
SET LOCAL default_statistics_target = 2;
ANALYZE pg_temp."typed_7e4e15a2" ("ticket", "flight", "plane", _rf_aside, _rf_class);

SET LOCAL synchronous_commit = off;
DROP TABLE IF EXISTS pg_temp."decided_7e4e15a2";
CREATE TEMPORARY TABLE "decided_7e4e15a2"
WITH (appendonly = false) AS
SELECT
  "ticket", "flight", "plane", "at", _load_id, _load_ts, _row, "_escaped",
  CASE WHEN _rf_fate IN ('held', 'rejected') THEN _rf_origin END AS _rf_origin,
  CASE WHEN _rf_fate IN ('held', 'rejected') THEN _rf_raw END AS _rf_raw,
  CASE WHEN _rf_fate IN ('held', 'rejected') THEN _rf_shape END AS _rf_shape,
  _rf_deleted, _rf_fate, _rf_stored,
  CASE WHEN _rf_fate = 'unchanged' THEN _rf_old_id END AS _rf_kept_id,
  CASE WHEN _rf_fate = 'unchanged' THEN _rf_old_ts END AS _rf_kept_ts,
  CASE
    WHEN _rf_fate IN ('held', 'rejected') THEN md5(random()::text || random()::text || clock_timestamp()::text)::uuid
  END AS _rf_new_id,
  _rf_fate = 'rejected' AND (_rf_fails) AS _rf_fails,
  CAST(CASE
    WHEN NOT _rf_fate IN ('held', 'rejected') THEN NULL
    WHEN _rf_class IS NOT NULL THEN _rf_class
    WHEN _rf_orphan0 THEN 'orphan'
  END AS text) AS _rf_class,
  CAST(CASE
    WHEN NOT _rf_fate IN ('held', 'rejected') THEN NULL
    WHEN _rf_class IS NOT NULL THEN _rf_field
    WHEN _rf_orphan0 THEN 'plane'
  END AS text) AS _rf_field,
  CAST(CASE
    WHEN NOT _rf_fate IN ('held', 'rejected') THEN NULL
    WHEN _rf_class IS NOT NULL THEN _rf_rule
    WHEN _rf_orphan0 THEN 'is not in planes (code) yet'
  END AS text) AS _rf_rule,
  CAST(CASE
    WHEN NOT _rf_fate IN ('held', 'rejected') THEN NULL
    WHEN _rf_class IS NOT NULL THEN _rf_subject || ' ' || _rf_rule
    WHEN _rf_orphan0 THEN 'plane = ' || COALESCE('''' || left("plane", 80) || CASE WHEN char_length("plane") > 80 THEN '…''' ELSE '''' END, 'NULL') || ' ' || 'is not in planes (code) yet'
  END AS text) AS _rf_reason
FROM (
  SELECT
    *,
    CASE
      WHEN _rf_class IS NOT NULL THEN 'rejected'
      WHEN _rf_rank > CASE WHEN _rf_class IS NULL AND NOT _rf_orphan0 THEN 1 ELSE 0 END THEN 'superseded'
      WHEN _rf_stored AND _rf_is_older THEN 'superseded'
      WHEN (_rf_orphan0) THEN 'held'
      WHEN _rf_deleted THEN 'deleted'
      WHEN NOT _rf_stored OR _rf_old_deleted THEN 'inserted'
      WHEN _rf_differs THEN 'updated'
      ELSE 'unchanged'
    END AS _rf_fate,
    clock_timestamp() AS _rf_fence
  FROM (
    SELECT
      *,
      sum(CASE WHEN _rf_class IS NULL AND NOT _rf_orphan0 THEN 1 ELSE 0 END) OVER (
        PARTITION BY "ticket", "flight"
        ORDER BY "at" DESC NULLS LAST, _load_ts DESC NULLS LAST, _load_id COLLATE "C" DESC NULLS LAST, _row DESC NULLS LAST
        ROWS UNBOUNDED PRECEDING
      ) AS _rf_rank
    FROM (
      SELECT
        "ticket", "flight", "plane", "at", _load_id, _load_ts, _row, _rf_origin, "_escaped", _rf_deleted,
        _rf_class, _rf_field, _rf_subject, _rf_rule, _rf_fails, _rf_raw, _rf_shape,
        (_rf_class IS NULL AND NOT _rf_deleted AND _rf_parent0_0 IS NULL AND "plane" IS NOT NULL) AS _rf_orphan0,
        _rf_repeated0 IS NOT NULL AS _rf_has_rival,
        _rf_old_load IS NOT NULL AS _rf_stored,
        _rf_old_id, _rf_old_ts, _rf_old_deleted,
        CASE
          WHEN "at" IS DISTINCT FROM _rf_old3 THEN COALESCE("at" < _rf_old3, "at" IS NULL)
          WHEN _load_ts IS DISTINCT FROM COALESCE(_rf_old_seen_ts, _rf_old_ts) THEN COALESCE(_load_ts < COALESCE(_rf_old_seen_ts, _rf_old_ts), _load_ts IS NULL)
          WHEN _load_id IS DISTINCT FROM COALESCE(_rf_old_seen_id, _rf_old_id) THEN COALESCE(_load_id COLLATE "C" < COALESCE(_rf_old_seen_id, _rf_old_id) COLLATE "C", _load_id IS NULL)
          WHEN _row IS DISTINCT FROM _rf_old_row THEN COALESCE(_row < _rf_old_row, _row IS NULL)
          ELSE false
        END AS _rf_is_older,
        ("plane" IS DISTINCT FROM _rf_old2 OR "at" IS DISTINCT FROM _rf_old3) AS _rf_differs
      FROM (
        SELECT *
        FROM (
          SELECT *
          FROM pg_temp."typed_7e4e15a2"
          WHERE NOT _rf_aside
        ) AS typed
      ) AS child
      LEFT JOIN (
        SELECT "code" AS _rf_parent0_0
        FROM "ods"."planes__rows"
        WHERE NOT _rf_deleted
      ) AS parent0 ON "plane" = _rf_parent0_0
      LEFT JOIN (
        SELECT
          "ticket" AS _rf_repeated0,
          "flight" AS _rf_repeated1
        FROM (
          SELECT *
          FROM pg_temp."typed_7e4e15a2"
          WHERE NOT _rf_aside
        ) AS typed
        WHERE _rf_class IS NULL
        GROUP BY "ticket", "flight"
        HAVING count(*) > 1
      ) AS repeated ON "ticket" = _rf_repeated0 AND "flight" = _rf_repeated1
      LEFT JOIN (
        SELECT
          "ticket" AS _rf_old0,
          "flight" AS _rf_old1,
          "plane" AS _rf_old2,
          "at" AS _rf_old3,
          _load_id AS _rf_old_id,
          _load_ts AS _rf_old_ts,
          _rf_load AS _rf_old_load,
          _rf_seen_id AS _rf_old_seen_id,
          _rf_seen_ts AS _rf_old_seen_ts,
          _row AS _rf_old_row,
          _rf_deleted AS _rf_old_deleted
        FROM "ods"."legs__rows"
      ) AS stored ON "ticket" = _rf_old0 AND "flight" = _rf_old1
    ) AS judged
    WHERE (_rf_class IS NOT NULL OR _rf_deleted OR _rf_stored OR _rf_has_rival OR _rf_orphan0)
  ) AS ranked
) AS fated
DISTRIBUTED BY ("ticket");

SET LOCAL synchronous_commit = off;
SET LOCAL default_statistics_target = 2;
ANALYZE pg_temp."decided_7e4e15a2" ("ticket", "flight", _rf_fate, _rf_stored);

UPDATE "ods"."legs__rows" AS stored SET
  "plane" = winner."plane",
  "at" = winner."at",
  _load_id = winner._load_id,
  _load_ts = winner._load_ts,
  _rf_seen_id = winner._rf_seen_id,
  _rf_seen_ts = winner._rf_seen_ts,
  _row = winner._row,
  _rf_deleted = winner._rf_deleted,
  _rf_load = winner._rf_load
FROM (
  SELECT
    "ticket", "flight", "plane", "at",
    COALESCE(_rf_kept_id, _load_id) AS _load_id,
    COALESCE(_rf_kept_ts, _load_ts) AS _load_ts,
    CASE WHEN _rf_fate = 'unchanged' THEN _load_id END AS _rf_seen_id,
    CASE WHEN _rf_fate = 'unchanged' THEN _load_ts END AS _rf_seen_ts,
    _row, _rf_deleted,
    CAST(2 AS bigint) AS _rf_load
  FROM pg_temp."decided_7e4e15a2"
  WHERE _rf_stored AND _rf_fate IN ('inserted', 'updated', 'deleted', 'unchanged')
) AS winner
WHERE stored."ticket" = winner."ticket" AND stored."flight" = winner."flight";

SET LOCAL enable_nestloop = off;

INSERT INTO "ods"."legs__rows" (
  "ticket", "flight", "plane", "at", _load_id, _load_ts, _rf_seen_id, _rf_seen_ts, _row, _rf_deleted,
  _rf_load
)
SELECT
  "ticket", "flight", "plane", "at",
  COALESCE(_rf_kept_id, _load_id) AS _load_id,
  COALESCE(_rf_kept_ts, _load_ts) AS _load_ts,
  CASE WHEN _rf_fate = 'unchanged' THEN _load_id END AS _rf_seen_id,
  CASE WHEN _rf_fate = 'unchanged' THEN _load_ts END AS _rf_seen_ts,
  _row, _rf_deleted,
  CAST(2 AS bigint) AS _rf_load
FROM pg_temp."decided_7e4e15a2"
WHERE NOT _rf_stored AND _rf_fate IN ('inserted', 'updated', 'unchanged', 'deleted');

INSERT INTO "ods"."legs__rows" (
  "ticket", "flight", "plane", "at", _load_id, _load_ts, _rf_seen_id, _rf_seen_ts, _row, _rf_deleted,
  _rf_load
)
SELECT
  "ticket", "flight", "plane", "at", _load_id, _load_ts,
  CAST(NULL AS text) AS _rf_seen_id,
  CAST(NULL AS timestamptz) AS _rf_seen_ts,
  _row, _rf_deleted,
  CAST(2 AS bigint) AS _rf_load
FROM (
  SELECT *
  FROM (
    SELECT *
    FROM (
      SELECT *
      FROM pg_temp."typed_7e4e15a2"
      WHERE NOT _rf_aside
    ) AS typed
    WHERE _rf_class IS NULL
  ) AS _rf_outer
  WHERE NOT EXISTS (
    SELECT 1
    FROM (
      SELECT "ticket", "flight"
      FROM pg_temp."decided_7e4e15a2"
      WHERE (_rf_class IS NULL OR _rf_class = 'orphan')
    ) AS other
    WHERE other."ticket" = _rf_outer."ticket" AND other."flight" = _rf_outer."flight"
  )
) AS plain;

SET LOCAL enable_nestloop = off;

INSERT INTO "ods"."legs__parked" (
  "ticket", "flight", "plane", "at", _load_id, _load_ts, _rf_fate, _rf_load, _rf_id, _rf_raw, _rf_class,
  _rf_field, _rf_reason, _rf_rule, _rf_origin, _rf_kafka_topic, _rf_kafka_partition, _rf_kafka_offset,
  _rf_kafka_timestamp, _rf_consumer_host, _rf_shape, "_escaped", _row
)
SELECT
  "ticket", "flight", "plane", "at", _load_id, _load_ts, _rf_fate,
  2 AS _rf_load,
  _rf_new_id AS _rf_id,
  COALESCE(_rf_raw, _rf_staged) AS _rf_raw,
  _rf_class, _rf_field, _rf_reason, _rf_rule, _rf_origin,
  CAST(NULL AS text) AS _rf_kafka_topic,
  CAST(NULL AS integer) AS _rf_kafka_partition,
  CAST(NULL AS bigint) AS _rf_kafka_offset,
  CAST(NULL AS timestamptz) AS _rf_kafka_timestamp,
  CAST(NULL AS text) AS _rf_consumer_host,
  _rf_shape, "_escaped", _row
FROM (
  SELECT *
  FROM pg_temp."decided_7e4e15a2"
  WHERE _rf_fate IN ('held', 'rejected')
) AS parked
LEFT JOIN (
  SELECT
    _load_ts AS _rf_staged_ts,
    _row AS _rf_staged_row,
    '{'
    || '"ticket":' || COALESCE(to_json("ticket")::text, 'null')
    || ',"flight":' || COALESCE(to_json("flight")::text, 'null')
    || ',"plane":' || COALESCE(to_json("plane")::text, 'null')
    || ',"at":' || COALESCE(to_json("at")::text, 'null')
    || '}' AS _rf_staged,
    clock_timestamp() AS _rf_fence
  FROM "stg"."legs"
  WHERE _batch_part IN (…) AND (_load_ts, _row) IN (
    SELECT _load_ts, _row
    FROM pg_temp."decided_7e4e15a2"
    WHERE _rf_fate IN ('held', 'rejected') AND _rf_raw IS NULL
  )
) AS staged ON _load_ts = _rf_staged_ts AND _row = _rf_staged_row;

SET LOCAL synchronous_commit = off;
DROP TABLE IF EXISTS pg_temp."typed_7e4e15a2", pg_temp."decided_7e4e15a2";

