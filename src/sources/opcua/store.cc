#include "sources/opcua/store.h"

#include "sources/opcua/event.h"
#include "sources/tags/tag_rows.h"

namespace forebay::opcua {

void Dictionary::Reset(Namespaces namespaces) {
  definitions_ = {std::move(namespaces)};
  asked_.clear();
}

Status Dictionary::Learn(const Sample& sample) {
  constexpr std::size_t kMostStructures = 2000;
  if (!MayNeedDefinitions(sample.variant)) return Ok();
  // A structure that has become readable may turn out to hold others.
  for (bool learnt = true; std::exchange(learnt, false);) {
    ValueReader reader(definitions_);
    reader.Decode(sample.variant).IgnoreError();
    for (const NodeId& id : reader.wanted()) {
      if (definitions_.structures.contains(id) || asked_.size() >= kMostStructures ||
          !asked_.insert(id).second)
        continue;
      const Status described = server_.Describe(id, definitions_);
      if (IsLinkFailure(described)) return described;
      learnt |= described.ok();
    }
  }
  return Ok();
}

void Store::Offer(const std::vector<TagSample>& samples, bool historical) {
  // Only a server that sends more than it was asked for reaches these.
  constexpr std::size_t kMostValues = 2 * Server::kMostChangesInAMessage;
  constexpr std::size_t kEnoughBytes = 8 << 20;
  std::vector<std::string> events;
  for (auto next = samples.begin(); next != samples.end();) {
    EventBuilder event(dictionary_.definitions(), historical);
    for (; next != samples.end() && event.size() < kMostValues && event.bytes() < kEnoughBytes;
         ++next)
      event.Add(memory_.items()[next->slot].tag, next->sample);
    events.push_back(event.Finish(tags::BeginEvent(run_id_)));
  }
  intake_.Offer(events, memory_.TakeChanges());
}

void Store::SyncMemory() {
  Offer({});
  intake_.RequireSync();
}

}  // namespace forebay::opcua
