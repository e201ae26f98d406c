-- Each event after this, up to sequence_number, was acknowledged or is in skipped_ranges. A relay
-- that returns with an old backlog need not send those again.
ALTER TABLE checkpoints ADD COLUMN vouches_after bigint;
UPDATE checkpoints SET vouches_after = sequence_number;

-- Which relay reads each partition of a hub. Times are by the database's clock.
CREATE TABLE ownership (
  namespace      text NOT NULL,
  entity_name    text NOT NULL,
  consumer_group text NOT NULL,
  partition_id   text NOT NULL,
  owner          text,             -- a relay of the table below; NULL once it is released
  epoch          bigint NOT NULL,  -- raised by each claim, and given to the hub on attaching
  expires_at     timestamptz NOT NULL,
  PRIMARY KEY (namespace, entity_name, consumer_group, partition_id)
);

-- The relays that want a share of a hub, also those that hold nothing yet.
CREATE TABLE relays (
  namespace      text NOT NULL,
  entity_name    text NOT NULL,
  consumer_group text NOT NULL,
  relay          text NOT NULL,  -- the host's name, and an id drawn at each start
  store_id       text NOT NULL,
  expires_at     timestamptz NOT NULL,
  PRIMARY KEY (namespace, entity_name, consumer_group, relay)
);
