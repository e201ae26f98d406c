-- How many times the relay of each log has written checkpoints or skipped ranges. A relay that
-- finds a lower count than it last saw knows that the database was restored from a backup.
CREATE TABLE logs (
  store_id text PRIMARY KEY,
  writes   bigint NOT NULL
);
