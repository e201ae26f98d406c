#include "relay/delivery/event_opener.h"

#include "storage/log/remainder.h"

namespace forebay::relay {

Status EventOpener::Load(const storage::Lane& lane, Sequence after, storage::IndexEntry& entry) {
  ASSIGN_OR_RETURN(block_, reader_.Load(lane, after, entry));
  return Ok();
}

void EventOpener::PassBlock() {
  if (block_ != nullptr) reader_.Pass(*std::exchange(block_, nullptr), table_);
}

std::optional<EventOpener::Opened> EventOpener::Open(const storage::Origin& origin,
                                                     const storage::Event& event,
                                                     SharedReader::Patience patience) {
  const auto [split, must_wait] = reader_.Read(*block_, origin, event, table_, patience);
  if (must_wait) return std::nullopt;
  const bool is_routed = table_ == kOwnTable && (split == nullptr || split->tables() != kOwnTable);
  if (split == nullptr) return Opened{.is_routed = is_routed};
  const std::span<const Fate> fates = encoder_.Open(origin, *split);
  return Opened{event.remainder.empty() ? fates : OnlyMissing(event, fates), fates.empty(),
                is_routed};
}

std::span<const Fate> EventOpener::OnlyMissing(const storage::Event& retried,
                                               std::span<const Fate> fates) {
  const auto remainder = storage::DecodeRemainder(retried.remainder);
  if (!remainder) return fates;
  // If the routes have changed, any table may now be the one that should get those records.
  if (remainder->routing == assignment_.routing && remainder->consumer != assignment_.consumer)
    return {};
  if (remainder->splitting != assignment_.splitting || remainder->missing.size() != fates.size())
    return fates;
  fates_of_retry_.assign(fates.begin(), fates.end());
  for (std::size_t i = 0; i < fates.size(); ++i) {
    if (!remainder->missing[i]) fates_of_retry_[i] = Fate::kElsewhere;
  }
  return fates_of_retry_;
}

void EventOpener::Finish(const storage::Event& event) {
  reader_.Finish(*block_, event, table_);
  if (!fates_of_retry_.empty()) fates_of_retry_ = std::vector<Fate>();
}

}  // namespace forebay::relay
