#include "sources/mqtt/messages/logging.h"

#include <algorithm>

#include "sources/mqtt/messages/topics.h"

namespace forebay::mqtt {

std::vector<std::string> ReadFilters(config::Section& section, const config::Node& list) {
  constexpr std::size_t kMostFilters = 256;
  std::vector<std::string> filters;
  const bool is_array = list.kind == config::Node::Kind::kArray;
  if (is_array && list.children.size() > kMostFilters) {
    section.Mistake(list, "must have 1 to 256 filters");
    return filters;
  }
  for (const config::Node& item : is_array ? list.children : std::vector{list}) {
    const auto filter = section.Text(item);
    if (filter && !IsValidFilter(*filter))
      section.Mistake(item,
                      "not a topic filter: + and # each take a whole level, and # only the last");
    if (filter && std::ranges::count(filters, *filter) == 0) filters.push_back(*filter);
  }
  return filters;
}

Logging ReadLogging(config::Section& section) {
  Logging logging;
  if (const config::Node* list = section.Find("topics"); list == nullptr) {
    section.Mistake("topics", R"(missing; list the topic filters, as in ["plant/#"])");
  } else if (list->kind == config::Node::Kind::kArray && list->children.empty()) {
    section.Mistake(*list, "must have 1 to 256 filters");
  } else {
    logging.topics = ReadFilters(section, *list);
  }
  bool request_rebirth = true;
  Duration interval = 60s;
  section.Read("request_rebirth", request_rebirth);
  section.ReadSeconds("rebirth_interval_seconds", {5, 86'400}, interval);
  if (request_rebirth) logging.rebirth_interval = interval;
  if (section.Has("rebirth_interval_seconds") && !request_rebirth)
    section.Mistake("rebirth_interval_seconds", "does not apply with request_rebirth = false");
  return logging;
}

}  // namespace forebay::mqtt
