-- The raw table for a Queue Storage source; docs/sources/queue-storage.md describes the columns.
-- `forebay sql SOURCE` prints this for your own table, with the grants of grants.sql.
CREATE TABLE IF NOT EXISTS main.ingest.queue_messages (
  `account_name` STRING,
  `queue_name` STRING,
  `message_id` STRING,
  `insertion_time` TIMESTAMP,
  `expiration_time` TIMESTAMP,
  `dequeue_count` BIGINT,
  `body` STRING,
  `body_encoding` STRING,
  `ingested_at` TIMESTAMP
) USING DELTA;
