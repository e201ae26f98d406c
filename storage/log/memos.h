// A memo is a small value that outlives a restart. It can be written in the same
// commit as the events that changed it. A salvage keeps the last value that is still whole.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

#include "storage/log/log_reader.h"

namespace forebay::storage {

struct Memo {
  std::uint64_t name = 0;  // below 2^62
  std::string value;
};

// The memos of one owner.
class Memos {
 public:
  explicit Memos(std::uint64_t owner) : owner_(owner) {}

  // What `owner`, such as a source, remembers about `topic`.
  static Memos Of(std::string_view topic, std::string_view owner);
  static std::uint64_t NameOf(std::uint64_t digest) { return digest >> 2; }
  static std::uint64_t NameOf(std::string_view key);

  Mutation Put(const Memo& memo) const;
  Mutation Delete(std::uint64_t name) const;
  // These read what is committed.
  Status ForEach(const LogReader& reader, const std::function<void(Memo)>& visit) const;
  bool Has(const LogReader& reader, std::uint64_t name) const;

 private:
  std::string KeyOf(std::uint64_t name) const;

  const std::uint64_t owner_;
};

}  // namespace forebay::storage
