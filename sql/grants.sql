-- What the relay's service principal needs. Put its client id in place of CLIENT_ID.
-- Grant on the table itself: Zerobus may not honour a grant inherited from the schema.
GRANT USE CATALOG ON CATALOG main TO `CLIENT_ID`;
GRANT USE SCHEMA ON SCHEMA main.ingest TO `CLIENT_ID`;
GRANT SELECT, MODIFY ON TABLE main.ingest.eventhub_events TO `CLIENT_ID`;
