#include "sources/mqtt/messages/sparkplug.h"

#include <algorithm>

namespace forebay::mqtt {

bool KeyIncludes(std::string_view key, std::string_view other) {
  return key.ends_with('/') ? other.starts_with(key) : other == key;
}

std::string TopicOf(std::string_view key, std::string_view type) {
  if (key.ends_with('/')) key.remove_suffix(1);
  const std::size_t group_end = std::min(key.find('/'), key.size());
  return fmt::format("{}{}/{}{}", kSparkplugRoot, key.substr(0, group_end), type,
                     key.substr(group_end));
}

}  // namespace forebay::mqtt
