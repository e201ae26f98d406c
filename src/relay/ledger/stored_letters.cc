#include "relay/ledger/stored_letters.h"

#include <algorithm>

#include "relay/ledger/causes.h"

namespace forebay::relay {
namespace {

using storage::Tag;

Result<StoredLetters> DecodeListing(const storage::Entry& entry) {
  ASSIGN_OR_RETURN(storage::SkipPage listing, storage::DecodeSkips(entry));
  return StoredLetters{.key = storage::SequenceOf(entry.key), .listing = std::move(listing)};
}

}  // namespace

const storage::Event* StoredLetters::EventOf(const storage::Skip& letter) const {
  const auto events = block.After(letter.first - 1);
  return !events.empty() && events.front().sequence == letter.first ? events.data() : nullptr;
}

LetterScan::LetterScan(const storage::Log& log, storage::LaneId lane, storage::Sequence after)
    : log_(log), renames_(log.store().renames) {
  const storage::KeyRange keys = {storage::Key(Tag::kDeadLetterListing, lane, after + 1),
                                  storage::AllKeys(Tag::kDeadLetterListing).until};
  for (const std::string& space : log.reader().Spaces()) {
    if (storage::IsDeadLetterSpace(space)) sources_.push_back({space, keys});
  }
}

Result<std::optional<StoredLetters>> LetterScan::Next() {
  for (Source& source : sources_) {
    if (source.next) continue;
    ASSIGN_OR_RETURN(auto found, log_.reader().Scan(source.space, source.keys, 1, &DecodeListing));
    if (!found.empty()) source.next = std::move(found.front());
  }
  std::erase_if(sources_, [](const Source& source) { return !source.next; });
  if (sources_.empty()) return std::nullopt;
  Source& first = *std::ranges::min_element(
      sources_, {}, [](const Source& s) { return std::pair(s.next->lane(), s.next->key); });
  StoredLetters group = *std::exchange(first.next, std::nullopt);
  group.space = first.space;
  for (storage::Skip& letter : group.listing) Normalise(renames_, letter);
  return group;
}

Result<bool> LoadEvents(const storage::Log& log, StoredLetters& group) {
  for (const Tag tag : {Tag::kDeadLetterGroup, Tag::kVersion1DeadLetter}) {
    const std::string key = storage::Key(tag, group.lane(), group.key);
    ASSIGN_OR_RETURN(auto value, log.reader().Get(group.space, key));
    if (!value) continue;
    group.stored_bytes = std::ssize(*value);
    const auto stored = storage::DecodeDeadLetterGroup({key, *std::move(value)});
    if (stored.ok()) group.block.Open(stored->block).IgnoreError();
    break;
  }
  const auto has_event = [&](const storage::Skip& letter) {
    return group.EventOf(letter) != nullptr;
  };
  if (std::ranges::all_of(group.listing, has_event)) return true;
  // The events are damaged only if the listing still names them.
  const std::string key = storage::Key(Tag::kDeadLetterListing, group.lane(), group.key);
  ASSIGN_OR_RETURN(const auto listed, log.reader().Get(group.space, key));
  const auto count = storage::CountSkips({key, listed.value_or("")});
  return count.ok() && count->ranges == std::ssize(group.listing);
}

void DeleteGroup(storage::Change& change, const StoredLetters& group) {
  // Every key takes some room besides its value.
  constexpr std::int64_t kListingBytes = 256;
  const auto key = [&](Tag tag) { return storage::Key(tag, group.lane(), group.key); };
  change.Write(storage::Delete(group.space, key(Tag::kDeadLetterListing)), storage::Sync::kYes,
               group.stored_bytes + kListingBytes);
  change.Write(storage::Delete(group.space, key(Tag::kDeadLetterGroup)));
  if (group.listing.size() == 1)
    change.Write(storage::Delete(group.space, key(Tag::kVersion1DeadLetter)));
}

void WriteGroup(storage::Change& change, const std::string& space, storage::Sequence key,
                storage::DeadLetterGroup group) {
  change.Write(storage::PutListing(space, key, group.listing));
  change.Write(storage::PutGroup(space, key, std::move(group)));
}

}  // namespace forebay::relay
