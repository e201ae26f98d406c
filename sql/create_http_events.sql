-- The raw table for an HTTP source; docs/sources/http.md describes the columns.
-- `forebay sql SOURCE` prints this for your own table, with the grants of grants.sql.
CREATE TABLE IF NOT EXISTS main.ingest.http_events (
  `source_name` STRING,
  `run_id` STRING,
  `sequence_number` BIGINT,
  `content_type` STRING,
  `body` STRING,
  `body_encoding` STRING,
  `ingested_at` TIMESTAMP
) USING DELTA;
