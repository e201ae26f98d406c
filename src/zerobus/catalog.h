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
#include "relay/delivery/uplink.h"

namespace forebay::zerobus {

// These wait for the network. `workspace` must be one for the REST API.
// The definition is as table_definition.h reads it.
Result<std::string> FetchDefinition(auth::Workspace& workspace, const std::string& table,
                                    const std::stop_token& stop);
Result<std::vector<config::Column>> FetchColumns(auth::Workspace& workspace,
                                                 const config::Source& source,
                                                 const std::stop_token& stop);

// What a relay on `log_folder` last learnt of the source's table. An outline's source will do.
Result<std::vector<config::Column>> CachedColumns(const std::filesystem::path& log_folder,
                                                  const config::Source& source);

// Deletes what was learnt of the tables of any other source or route. Failures are ignored.
void RemoveOtherCachedColumns(const std::filesystem::path& log_folder,
                              const std::vector<const config::Source*>& in_use);

// Looks at the table on another thread, and calls `wake` each time. For a source that takes
// its columns from there, it looks again regularly. For any other it looks again only when asked
// to, which spares a metered link. While the workspace is unreachable, it gives the cached
// columns.
std::unique_ptr<relay::Catalog> WatchColumns(const std::filesystem::path& log_folder,
                                             const config::Source& source, Health& health,
                                             relay::Uplink& uplink, std::function<void()> wake);

}  // namespace forebay::zerobus
