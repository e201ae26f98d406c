#include "relay/ledger/source_state.h"
#include <algorithm>
#include <array>

namespace forebay::relay {
namespace {

// The topic whose memos name the source's other topics.
constexpr std::string_view kListOfTopics = "the topics";
// Release 0.2.0 stored memos under these, and no list.
constexpr std::array<std::string_view, 3> kUnlistedTopics = {"births", "requests", "subscriptions"};

}  // namespace

void StateTopic::Discard(std::uint64_t name, std::int64_t bytes) const {
  log_.Stage(
      [&](storage::Change& change) { change.Write(Delete(name), storage::Sync::kNo, bytes); });
}

Status StateTopic::ForEach(const std::function<void(storage::Memo)>& visit) const {
  return memos_.ForEach(log_.reader(), visit);
}

// A write that has failed may be readable and yet not on disk.
bool StateTopic::SurelyHas(std::uint64_t name) const {
  return !log_.uncommitted().failing && memos_.Has(log_.reader(), name);
}

StateTopic SourceState::Open(std::string_view topic) const {
  const storage::Memos list = storage::Memos::Of(kListOfTopics, source_);
  const storage::Memo entry{storage::Memos::NameOf(topic), std::string(topic)};
  if (!list.Has(log_.reader(), entry.name))
    log_.Stage([&](storage::Change& change) { change.Write(list.Put(entry)); });
  return {log_, storage::Memos::Of(topic, source_)};
}

// The list itself comes last, so that a removal which is cut short can be repeated.
Result<std::vector<std::string>> SourceState::Topics() const {
  std::vector<std::string> topics;
  RETURN_IF_ERROR(
      storage::Memos::Of(kListOfTopics, source_).ForEach(log_.reader(), [&](storage::Memo memo) {
        topics.push_back(std::move(memo.value));
      }));
  for (const std::string_view topic : kUnlistedTopics) {
    bool used = false;
    RETURN_IF_ERROR(
        storage::Memos::Of(topic, source_)
            .ForEach(log_.reader(), [&](const storage::Memo& /*memo*/) { used = true; }));
    if (used && std::ranges::count(topics, topic) == 0) topics.emplace_back(topic);
  }
  if (!topics.empty()) topics.emplace_back(kListOfTopics);
  return topics;
}

Status SourceState::Remove() const {
  ASSIGN_OR_RETURN(const std::vector<std::string> topics, Topics());
  for (const std::string& name : topics) {
    const StateTopic topic(log_, storage::Memos::Of(name, source_));
    // One by one, since a salvage does not see the delete of a range.
    RETURN_IF_ERROR(topic.ForEach(
        [&](const storage::Memo& memo) { topic.Discard(memo.name, std::ssize(memo.value)); }));
  }
  return Ok();
}

Result<StateChanges> SourceState::Bequeath(const std::string& heir) const {
  ASSIGN_OR_RETURN(const std::vector<std::string> topics, Topics());
  ASSIGN_OR_RETURN(const std::vector<std::string> heirs_own, SourceState(log_, heir).Topics());
  StateChanges changes;
  for (const std::string& topic : topics) {
    const storage::Memos from = storage::Memos::Of(topic, source_);
    const storage::Memos to = storage::Memos::Of(topic, heir);
    RETURN_IF_ERROR(from.ForEach(log_.reader(), [&](const storage::Memo& memo) {
      if (heirs_own.empty()) changes.push_back(to.Put(memo));
      changes.push_back(from.Delete(memo.name));
    }));
  }
  return changes;
}

}  // namespace forebay::relay
