-- Delivery is at least once; this view has each event of the raw Event Hubs table once.
-- The consumer group is not part of an event's identity, so two gateways' copies fold together.
-- The enqueued time is, so a re-created hub's events do not fold into the old ones.
-- `forebay sql SOURCE --view` prints the same for any source, with its own table and columns.
CREATE OR REPLACE VIEW main.ingest.eventhub_events_distinct AS
SELECT
  `namespace`,
  `event_hub_name`,
  `consumer_group`,
  `partition_id`,
  `offset`,
  `sequence_number`,
  `enqueued_time`,
  `partition_key`,
  `content_type`,
  `body`,
  `body_encoding`,
  `properties`,
  `system_properties`,
  `ingested_at`
FROM (
  SELECT *, row_number() OVER (
    PARTITION BY `namespace`, `event_hub_name`, `partition_id`, `sequence_number`, `enqueued_time`
    ORDER BY `ingested_at`) AS forebay_copy
  FROM main.ingest.eventhub_events
) AS numbered
WHERE forebay_copy = 1 OR `namespace` IS NULL;
