// What `forebay init` needs to know. Each question is a flag too.
#pragma once

#include <map>
#include <string>
#include <vector>

namespace forebay::cli {

struct Question {
  std::string flag;
  std::string key;  // what the config's mistakes call it
  std::string prompt;
  std::string usual;     // the answer if none is given
  std::string types;     // the types of source that it is for; empty for all
  std::string variable;  // the answer goes into .env under this name
  bool secret = false;
  bool optional = false;
};

// Stands in for an answer that is still to come, so that the earlier ones can be checked.
inline const std::map<std::string, std::string> kStandIns = {{"queue-name", "queue"},
                                                             {"workspace-url", "https://workspace"},
                                                             {"zerobus-endpoint", "zerobus"}};

inline const std::vector<Question> kQuestions = {
    {"type", "type", "Where do events come from: eventhubs, queue, http or mqtt", "eventhubs"},
    {"name", "", "A name for this source", "telemetry"},
    {"connection-string", "connection_string", "The hub's connection string, with the Listen right",
     "", "eventhubs", "EVENTHUB_CONNECTION_STRING", true},
    {"event-hub-name", "event_hub_name", "The hub's name, unless that string has an EntityPath", "",
     "eventhubs", "", false, true},
    {"consumer-group", "consumer_group", "A consumer group that nothing else reads", "$Default",
     "eventhubs"},
    {"on-gap", "on_gap",
     "If events expire before they are read: stop until a person decides, or continue", "stop",
     "eventhubs"},
    {"connection-string", "connection_string", "The storage account's connection string", "",
     "queue", "QUEUE_CONNECTION_STRING", true},
    {"queue-name", "queue_name", "The queue's name", "", "queue"},
    {"listen", "listen", "Where to listen for POST /events", "127.0.0.1:8080", "http"},
    {"certificate", "certificate",
     "For senders on other machines: make a certificate for TLS (yes), or let the token cross the "
     "network in the clear (no)",
     "yes", "http"},
    {"certificate-names", "certificate-names",
     "Names or addresses for it besides this machine's own, with commas between them, or none", "",
     "http", "", false, true},
    {"broker", "broker", "The broker, as mqtt://HOST or mqtts://HOST", "mqtt://127.0.0.1", "mqtt"},
    {"topics", "topics", "The topic filters, with commas between them", "#", "mqtt"},
    {"username", "username", "The user name at the broker, or none", "", "mqtt", "", false, true},
    {"password", "password", "Its password, or none", "", "mqtt", "MQTT_PASSWORD", true, true},
    {"table", "table", "The table, as catalog.schema.table", "main.ingest.events"},
    {"workspace-url", "workspace_url", "The workspace's address, as in the browser"},
    {"zerobus-endpoint", "zerobus_endpoint",
     "The Zerobus endpoint, WORKSPACE_ID.zerobus.REGION.azuredatabricks.net"},
    {"client-id", "client_id", "The service principal's client id", "", "", "DATABRICKS_CLIENT_ID"},
    {"client-secret", "client_secret", "Its OAuth secret", "", "", "DATABRICKS_CLIENT_SECRET",
     true},
    {"lakebase-url", "lakebase.url", "Lakebase's postgresql:// address, or none", "", "",
     "LAKEBASE_URL", true, true},
    {"lakebase-endpoint", "lakebase.endpoint",
     "For OAuth there: projects/P/branches/B/endpoints/E, or none", "", "", "", false, true},
    {"metered", "metered", "Is the link paid for by the byte: yes or no", "no"},
    {"heartbeat-table", "gateway.heartbeat_table", "A table for this gateway's heartbeats, or none",
     "", "", "", false, true},
    {"wal-path", "wal.path", "The log's folder", "log"},
    {"max-size", "max_size", "The most disk that it may take", "10GiB"},
};

}  // namespace forebay::cli
