#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace forebay::auth {

// An Event Hubs shared access signature for `resource`, good until `expiry_s` (Unix time).
std::string SignSas(std::string_view resource, std::string_view key_name, std::string_view key,
                    std::int64_t expiry_s);

}  // namespace forebay::auth
