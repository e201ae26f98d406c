// How the relay's records are written as rows. Statements take them as one JSON parameter, which
// makes one round trip of any number.
#pragma once

#include <nlohmann/json.hpp>

#include "base/text.h"
#include "lakebase/database.h"
#include "relay/checkpoint_store.h"

namespace forebay::lakebase {

using Json = nlohmann::json;

inline const std::string kHubColumns =
    "source_type, namespace, entity_name, consumer_group, store_id";
// This lock ends with the transaction, so it works through a transaction pooler.
constexpr const char* kLock = "SELECT pg_advisory_xact_lock(hashtext($1))";

inline std::string Dump(const Json& json) {
  return json.dump(-1, ' ', false, Json::error_handler_t::replace);
}
inline std::int64_t Number(const std::string& text) { return ParseNumber(text).value_or(0); }

// Within a transaction. `hub` has the columns that name one.
std::vector<relay::Checkpoint> ReadCheckpoints(const Query& query, const Json& hub);
void ShareHub(const Query& query, const std::string& schema, const Json& hub,
              const std::string& gateway_name,
              const std::function<relay::LeaseChanges(const relay::HubRecords&)>& decide);

}  // namespace forebay::lakebase
