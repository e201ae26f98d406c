#include "storage/log/budget.h"

#include <algorithm>

namespace forebay::storage {

std::int64_t Headroom(std::int64_t max_size) {
  constexpr std::int64_t kMost = std::int64_t{512} << 20;
  return std::min(max_size / 4, kMost);
}

void Budget::Measured(std::int64_t total, std::map<std::string, std::int64_t> by_source) {
  total_ = total;
  by_source_ = std::move(by_source);
}

void Budget::Wrote(const std::string& source, std::int64_t bytes) {
  // Until the engine drops its write-ahead file, it holds the bytes twice.
  total_ += 2 * bytes;
  spare_ -= 2 * bytes;
  by_source_[source] += bytes;
}

std::int64_t Budget::Used(const std::string& source) const {
  const auto found = by_source_.find(source);
  return found == by_source_.end() ? 0 : found->second;
}

std::int64_t Budget::Room(const std::string& source) const {
  const std::int64_t usable = max_size_ - Headroom(max_size_);
  const std::int64_t reserve = usable / (2 * std::max<std::int64_t>(1, std::ssize(sources_)));
  std::int64_t owed_to_others = 0;
  for (const std::string& other : sources_) {
    if (other != source) owed_to_others += std::max<std::int64_t>(0, reserve - Used(other));
  }
  const std::int64_t free = usable - total_;
  return std::max(free - owed_to_others, std::min(free, reserve - Used(source)));
}

std::int64_t Budget::Excess(const std::string& source, std::int64_t wanted) const {
  const std::int64_t margin = std::max(wanted, std::min(max_size_ / 16, Used(source) / 4));
  return Room(source) < margin ? margin + margin / 2 - Room(source) : 0;
}

bool Budget::Tight() const {
  return std::ranges::any_of(
      sources_, [this](const std::string& source) { return Room(source) < max_size_ / 16; });
}

}  // namespace forebay::storage
