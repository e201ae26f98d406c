# kubectl create secret generic forebay --from-file=hub --from-file=client-secret
replicas: 3
secretName: forebay
config: |
  [databricks]
  workspace_url = "https://adb-123.4.azuredatabricks.net"
  zerobus_endpoint = "https://123.zerobus.westeurope.azuredatabricks.net"
  client_id = "00000000-0000-0000-0000-000000000000"
  client_secret = "${file:secrets/client-secret}"

  [lakebase]
  url = "postgresql://ep-1.database.westeurope.azuredatabricks.net/databricks_postgres"
  endpoint = "projects/p/branches/b/endpoints/e"

  [sources.telemetry]
  type = "eventhubs"
  connection_string = "${file:secrets/hub}"
  event_hub_name = "events"
  consumer_group = "forebay"
  table = "main.ingest.events"
