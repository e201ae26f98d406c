// Whole messages through Proton's codec. Too slow for events; right for requests and replies.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "base/status.h"

namespace forebay::amqp {

using Properties = std::map<std::string, std::string>;

// Timestamps and all integers become int64; what fits none of these is left out.
using Field = std::variant<bool, std::int64_t, std::string, std::vector<std::string>>;
using Fields = std::map<std::string, Field>;

// Null if absent or of another type.
template <typename T>
const T* Get(const Fields& fields, const std::string& name) {
  const auto found = fields.find(name);
  return found == fields.end() ? nullptr : std::get_if<T>(&found->second);
}

struct Reply {
  std::string correlation_id;
  Fields properties;
  Fields body;
};

std::string EncodeRequest(const std::string& id, const std::string& reply_to,
                          const Properties& properties, std::string_view body);
Result<Reply> DecodeReply(std::string_view message);

// One data section. An empty `partition_key` is left out.
std::string EncodeEvent(std::string_view body, std::string_view partition_key);

}  // namespace forebay::amqp
