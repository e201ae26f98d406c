// A dead letter keeps its whole event, though only some of the event's records may be bad. Its
// remainder says which, and goes with the event when the letter is retried or exported.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace forebay::storage {

struct Remainder {
  std::string consumer;  // the one that lacks the records
  // Digests of the config keys that split the event into records, and that routed them.
  std::uint64_t splitting = 0;
  std::uint64_t routing = 0;
  std::vector<bool> missing;  // for each record
};

std::string Encode(const Remainder& remainder);
// Nothing if `stored` is empty or malformed. All of the event is then missing.
std::optional<Remainder> DecodeRemainder(std::string_view stored);

}  // namespace forebay::storage
