#pragma once

#include <cstdint>
#include <filesystem>

#include "control/execute.h"
#include "storage/salvage.h"

namespace forebay::control {

// Executes `command` in the relay if one is running on `folder`, and otherwise on the store itself.
// Run as root, a command that changes a stopped store first becomes the folder's owner, for good.
Status Reach(const std::filesystem::path& folder, std::int64_t max_size,
             const wire::Command& command, const OnReply& on_reply);

// Fails if a relay is running. Run as root, it too becomes the folder's owner.
Result<storage::Salvaged> SalvageStopped(const std::filesystem::path& folder,
                                         std::int64_t max_size);

}  // namespace forebay::control
