// A table's columns, from Unity Catalog.
#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <stop_token>
#include <string>
#include <vector>

#include "auth/workspace.h"
#include "base/health.h"
#include "config/config.h"
#include "relay/delivery/catalog.h"

namespace forebay::zerobus {

// Waits for the network. `workspace` must be one for the REST API.
Result<std::vector<config::Column>> FetchColumns(auth::Workspace& workspace,
                                                 const std::string& table,
                                                 const std::stop_token& stop);

// What a relay on `log_folder` last learnt of the source's table. An outline's source will do.
Result<std::vector<config::Column>> CachedColumns(const std::filesystem::path& log_folder,
                                                  const config::Source& source);

// Refreshes the columns now and then, on a thread of its own, and calls `wake` each time. While the
// workspace is unreachable, it uses the cached columns.
std::unique_ptr<relay::Catalog> WatchColumns(const std::filesystem::path& log_folder,
                                             const config::Source& source, Health& health,
                                             std::function<void()> wake);

}  // namespace forebay::zerobus
