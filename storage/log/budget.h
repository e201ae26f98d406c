// Shares the log's size cap between sources.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

namespace forebay::storage {

// The part of the cap that intake leaves free: deleting and compacting need room too.
std::int64_t Headroom(std::int64_t max_size);

// Half of the usable space is reserved, in equal parts, for the sources; the other half goes to
// whichever needs it first. Not thread-safe.
class Budget {
 public:
  Budget(std::int64_t max_size, std::vector<std::string> sources)
      : max_size_(max_size), sources_(std::move(sources)) {}

  // Replaces the estimates with what was found on disk.
  void Measured(std::int64_t total, std::map<std::string, std::int64_t> by_source);
  // Accounts for a write since then.
  void Wrote(const std::string& source, std::int64_t bytes);

  // How much more `source` may store; negative when it is over.
  std::int64_t Room(const std::string& source) const;
  std::int64_t Used(const std::string& source) const;
  std::int64_t total() const { return total_; }
  std::int64_t max_size() const { return max_size_; }
  // What may be used of the volume, whatever the cap.
  std::int64_t spare() const { return spare_; }
  void SetSpare(std::int64_t bytes) { spare_ = bytes; }
  // How much `source` should drop to stay clear of the cap, and to have room for `wanted` bytes.
  std::int64_t Excess(const std::string& source, std::int64_t wanted) const;
  // True when some source is out of room, or nearly.
  bool Tight() const;

 private:
  std::int64_t max_size_;
  std::vector<std::string> sources_;
  std::int64_t total_ = 0;
  std::int64_t spare_ = 0;
  std::map<std::string, std::int64_t> by_source_;
};

}  // namespace forebay::storage
