#pragma once

#include <memory>
#include <set>
#include <stop_token>
#include <string>

#include "base/health.h"
#include "config/config.h"
#include "relay/checkpoint_store.h"
#include "relay/delivery/uplink.h"

namespace forebay::lakebase {

// Does not connect. Each new connection first creates or migrates the schema. `store_id` names the
// log, for the checkpoints that belong to one. `stop` cuts short whatever is under way.
// The rows of `replayable_kinds` are shared by all relays. Any other row belongs to one log.
std::unique_ptr<relay::CheckpointStore> MakeStore(const config::Lakebase& options,
                                                  std::string store_id, std::string gateway_name,
                                                  std::set<std::string> replayable_kinds,
                                                  Health& health, relay::Uplink& uplink,
                                                  std::stop_token stop);

// Logs in, and changes nothing. Gives the SQL that would let the role use its schema, or "".
Result<std::string> MissingGrant(const config::Lakebase& options);

}  // namespace forebay::lakebase
