#include "relay/space/budget.h"

#include <algorithm>

namespace forebay::relay {

std::int64_t Budget::garbage() const {
  std::int64_t bytes = 0;
  for (const auto& [name, space] : spaces) bytes += space.garbage;
  return bytes;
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
  std::int64_t owed_to_others = 0;
  for (const std::string& other : sources) {
    if (other != source)
      owed_to_others += std::max<std::int64_t>(0, reserved_for_each() - Used(other));
  }
  const std::int64_t free = usable() - total + std::min(garbage(), garbage_allowance());
  return std::max(free - owed_to_others, std::min(free, reserved_for_each() - Used(source)));
}

std::int64_t Budget::PartOf(const std::string& source) const {
  std::int64_t part = usable();
  for (const std::string& other : sources) {
    if (other != source) part -= std::max(reserved_for_each(), Used(other));
  }
  return std::max(part, reserved_for_each());
}

bool Budget::Tight() const {
  return std::ranges::any_of(
      sources, [this](const std::string& source) { return Room(source) < max_size / 16; });
}

}  // namespace forebay::relay
