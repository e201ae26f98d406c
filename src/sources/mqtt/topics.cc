#include "sources/mqtt/topics.h"

#include <mosquitto.h>

#include "base/text.h"

namespace forebay::mqtt {
namespace {

constexpr std::string_view kShared = "$share/";

std::string WithoutGroup(std::string_view filter) {
  if (!IsShared(filter)) return std::string(filter);
  const std::size_t end = filter.find('/', kShared.size());
  return end == std::string_view::npos || end == kShared.size()
             ? ""
             : std::string(filter.substr(end + 1));
}

}  // namespace

bool IsShared(std::string_view filter) { return filter.starts_with(kShared); }

bool IsValidFilter(std::string_view filter) {
  return !WithoutGroup(filter).empty() &&
         mosquitto_sub_topic_check2(filter.data(), filter.size()) == MOSQ_ERR_SUCCESS &&
         mosquitto_validate_utf8(filter.data(), static_cast<int>(filter.size())) ==
             MOSQ_ERR_SUCCESS;
}

bool Matches(std::string_view filter, std::string_view topic) {
  bool matches = false;
  return mosquitto_topic_matches_sub(WithoutGroup(filter).c_str(), std::string(topic).c_str(),
                                     &matches) == MOSQ_ERR_SUCCESS &&
         matches;
}

std::string ExampleTopic(std::string_view filter) {
  return ReplaceAll(ReplaceAll(WithoutGroup(filter), "+", "forebay-send"), "#", "forebay-send");
}

}  // namespace forebay::mqtt
