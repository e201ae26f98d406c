-- The relay runs this with its own schema first in search_path.

-- For a hub, where reading resumes. For a queue or HTTP source, a record of progress only: those
-- rows belong to the log named by store_id. Azure's names ignore case and are kept in lower case.
CREATE TABLE checkpoints (
  source_type     text NOT NULL,
  namespace       text NOT NULL,
  entity_name     text NOT NULL,  -- the hub, the queue, or the HTTP source
  consumer_group  text NOT NULL,
  store_id        text NOT NULL,  -- empty for a hub
  partition_id    text NOT NULL,
  -- The generation. Sequence numbers compare only within one; more resets is newer.
  created_at_ms   bigint NOT NULL,
  resets          bigint NOT NULL,
  sequence_number bigint NOT NULL,  -- the last acknowledged; reading resumes after it
  "offset"        text,
  updated_at      timestamptz NOT NULL DEFAULT now(),
  PRIMARY KEY (source_type, namespace, entity_name, consumer_group, store_id, partition_id)
);

-- What a checkpoint has passed without an ack. These events do not count as delivered.
CREATE TABLE skipped_ranges (
  source_type    text NOT NULL,
  namespace      text NOT NULL,
  entity_name    text NOT NULL,
  consumer_group text NOT NULL,
  store_id       text NOT NULL,
  partition_id   text NOT NULL,
  created_at_ms  bigint NOT NULL,
  resets         bigint NOT NULL,
  first_sequence bigint NOT NULL,
  last_sequence  bigint NOT NULL,
  kind           text NOT NULL CHECK (kind IN ('dead_letter', 'loss')),
  cause          text NOT NULL,
  recorded_at    timestamptz NOT NULL,
  PRIMARY KEY (source_type, namespace, entity_name, consumer_group, store_id, partition_id,
               created_at_ms, resets, first_sequence, last_sequence)
);
