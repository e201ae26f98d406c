#include "sources/opcua/backfill.h"

#include <algorithm>

namespace forebay::opcua {

Backfill::Backfill(const relay::Port& port, Server& server, Memory& memory, Dictionary& dictionary,
                   Store& store, const Items& items, Gaps& gaps)
    : port_(port),
      server_(server),
      memory_(memory),
      dictionary_(dictionary),
      store_(store),
      items_(items),
      gaps_(gaps) {}

bool Backfill::has_work() const {
  if (!present_) return may_have_gaps_ || memory_.position().must_reread;
  return memory_.position().drained_us > present_->read_us ||
         port_.clock().Now() > present_->give_up_at;
}

Status Backfill::Step() {
  // Live values must not wait long behind old ones.
  constexpr Duration kLongestTurn = 200ms;
  if (present_) {
    StorePresentValues(*std::exchange(present_, std::nullopt));
    return Ok();
  }
  if (memory_.position().must_reread) return ReadPresentValues();
  const std::vector<Item>& items = memory_.items();
  const Instant end_of_turn = port_.clock().Now() + kLongestTurn;
  std::vector<TagSample> found;
  Status status;
  auto next = items.begin();
  while (status.ok() && found.size() < Server::kMostChangesInAMessage / 2 &&
         port_.clock().Now() < end_of_turn) {
    if (!reading_ || items[reading_->slot].gaps.empty()) {
      next = std::find_if(next, items.end(), [](const Item& item) { return !item.gaps.empty(); });
      may_have_gaps_ = next != items.end();
      if (!may_have_gaps_) break;
      reading_ = {static_cast<std::size_t>(next - items.begin()), next->gaps.front()};
    }
    status = ReadPage(*reading_, found);
    if (reading_->continuation.empty()) reading_.reset();
  }
  port_.Count(kHistoricalValues, std::ssize(found));
  store_.Offer(found, /*historical=*/true);
  return status;
}

Status Backfill::ReadPage(Reading& reading, std::vector<TagSample>& found) {
  constexpr int kMostEmptyPages = 100;
  const std::optional<NodeId> node = items_.NodeOf(reading.slot);
  Result<HistoryPage> page = HistoryPage();
  if (node) page = server_.ReadHistory(*node, reading.span, reading.continuation);
  if (IsLinkFailure(page.status())) return page.status();
  if (!page.ok()) {
    if (!std::exchange(warned_, true))
      port_.Warn(fmt::format("a gap of the tag {} stays unfilled: {}",
                             memory_.items()[reading.slot].tag, Message(page.status())));
    page = HistoryPage();
  }
  for (const Sample& sample : page->samples) RETURN_IF_ERROR(dictionary_.Learn(sample));

  std::vector<Span>& gaps = memory_.ChangeMarks(reading.slot).gaps;
  const Span gap = gaps.front();
  for (Sample& sample : page->samples) {
    // The values at both ends are in the log already.
    const std::int64_t time_us = sample.time_us().value_or(0);
    if (time_us <= gap.from_us || time_us >= gap.to_us) continue;
    gaps.front().from_us = std::max(gaps.front().from_us, time_us);
    found.push_back({reading.slot, std::move(sample)});
  }
  reading.empty_pages = gaps.front().from_us == gap.from_us ? reading.empty_pages + 1 : 0;
  reading.continuation = reading.empty_pages < kMostEmptyPages ? page->continuation : "";
  if (reading.continuation.empty()) gaps.erase(gaps.begin());
  return Ok();
}

bool Backfill::LacksPresentValue(std::size_t slot) const {
  const Item& item = memory_.items()[slot];
  // A restart forgets which tags have had a value since the loss, unless they have history.
  return item.state == Item::State::kPresent && (item.interrupted || item.last_us == 0);
}

Status Backfill::ReadPresentValues() {
  PresentValues present{.give_up_at = port_.clock().Now() + 3min, .losses = gaps_.lost_messages()};
  std::vector<NodeId> nodes;
  for (std::size_t slot = 0; slot < memory_.items().size(); ++slot) {
    std::optional<NodeId> node = LacksPresentValue(slot) ? items_.NodeOf(slot) : std::nullopt;
    if (!node) continue;
    present.values.push_back({slot});
    nodes.push_back(*std::move(node));
  }
  Result<std::vector<Sample>> values = server_.Read(nodes, Attribute::kValue);
  if (IsLinkFailure(values.status())) return values.status();
  if (!values.ok()) present.values.clear();
  for (std::size_t i = 0; i < present.values.size(); ++i) {
    RETURN_IF_ERROR(dictionary_.Learn((*values)[i]));
    present.values[i].sample = std::move((*values)[i]);
  }
  ASSIGN_OR_RETURN(const ServerFacts facts, server_.ReadFacts());
  present.read_us = facts.now_us;
  present_ = std::move(present);
  return Ok();
}

void Backfill::StorePresentValues(PresentValues present) {
  if (present.losses != gaps_.lost_messages()) return;  // they may be stale, so it reads again
  std::erase_if(present.values, [this](const TagSample& value) {
    return !LacksPresentValue(value.slot) || !gaps_.AdmitReread(value.slot, value.sample);
  });
  memory_.ChangePosition().must_reread = false;
  store_.Offer(present.values);
  may_have_gaps_ = true;
}

}  // namespace forebay::opcua
