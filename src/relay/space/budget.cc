#include "relay/space/budget.h"

#include <algorithm>

namespace forebay::relay {

void Budget::AddUp() {
  for (const auto& [name, space] : spaces) all_garbage += space.garbage;
  for (const std::string& source : sources) owed_to_all += OwedTo(source);
  least_room = max_size;
  for (const std::string& source : sources) least_room = std::min(least_room, Room(source));
}

std::int64_t Budget::OwedTo(const std::string& source) const {
  if (!std::ranges::binary_search(sources, source)) return 0;
  return std::max<std::int64_t>(0, reserved_for_each() - Used(source));
}

Budget::Use Budget::UseOf(const std::string& source) const {
  const auto found = by_source.find(source);
  return found == by_source.end() ? Use() : found->second;
}

std::int64_t Budget::Used(const std::string& source) const {
  const Use use = UseOf(source);
  return use.events + use.dead_letters;
}

std::int64_t Budget::reserved_for_each() const {
  return usable() / (2 * std::max<std::int64_t>(1, std::ssize(sources)));
}

std::int64_t Budget::Room(const std::string& source) const {
  const std::int64_t owed_to_others = owed_to_all - OwedTo(source);
  const std::int64_t free = usable() - total + std::min(all_garbage, garbage_allowance());
  return std::max(free - owed_to_others, std::min(free, reserved_for_each() - Used(source)));
}

std::int64_t Budget::PartOf(const std::string& source) const {
  std::int64_t part = usable();
  for (const std::string& other : sources) {
    if (other != source) part -= std::max(reserved_for_each(), Used(other));
  }
  return std::max(part, reserved_for_each());
}

}  // namespace forebay::relay
