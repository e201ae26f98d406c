-- The raw table for an Event Hubs source; docs/sources/event-hubs.md describes the columns.
-- `forebay sql SOURCE` prints this for your own table, with the grants of grants.sql.
CREATE TABLE IF NOT EXISTS main.ingest.eventhub_events (
  `namespace` STRING,
  `event_hub_name` STRING,
  `consumer_group` STRING,
  `partition_id` STRING,
  `offset` STRING,
  `sequence_number` BIGINT,
  `enqueued_time` TIMESTAMP,
  `partition_key` STRING,
  `content_type` STRING,
  `body` STRING,
  `body_encoding` STRING,
  `properties` STRING,
  `system_properties` STRING,
  `ingested_at` TIMESTAMP
) USING DELTA;
