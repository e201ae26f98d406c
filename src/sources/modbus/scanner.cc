#include "sources/modbus/scanner.h"

#include <algorithm>
#include <tuple>

namespace forebay::modbus {
namespace {

// A device may refuse everything while it starts. That must not leave a request for each tag.
constexpr Duration kJoinAgainAfter = 10min;

auto KindOfRequest(const Tag& tag) { return std::tie(tag.interval, tag.span.unit, tag.span.table); }

Span Joined(Span span, const Span& later) {
  span.count = std::max(span.end(), later.end()) - span.address;
  return span;
}

Span SpanOf(std::span<const Tag> part) {
  Span span = part.front().span;
  for (const Tag& tag : part) span = Joined(span, tag.span);
  return span;
}

}  // namespace

Scanner::Scanner(std::vector<Tag> list, const Limits& limits, const Pacing& pacing, Bus& bus)
    : bus_(bus), client_{pacing}, tags_(std::move(list)) {
  std::ranges::sort(tags_, {}, [](const Tag& tag) {
    return std::tuple_cat(KindOfRequest(tag), std::tie(tag.span.address, tag.span.count, tag.name));
  });
  Span span;
  for (std::size_t i = 0; i < tags_.size(); ++i) {
    const Span& next = tags_[i].span;
    const int most = HoldsBits(next.table) ? limits.bits : limits.registers;
    const bool joins = i > 0 && KindOfRequest(tags_[i]) == KindOfRequest(tags_[i - 1]) &&
                       next.address <= span.end() + limits.gap && Joined(span, next).count <= most;
    span = joins ? Joined(span, next) : next;
    if (!joins) groups_.push_back({.first = i});
    groups_.back().end = i + 1;
  }
}

Skipped Scanner::BeginRound(const std::set<Duration>& intervals, Instant now) {
  Skipped skipped;
  ++round_;
  awaited_in_round_ = 0;
  for (Group& group : groups_) {
    if (!intervals.contains(tags_[group.first].interval)) continue;
    if (group.awaited > 0) {
      ++group.skipped_polls;
      skipped.readings += group.finished_tags;
      if (group.finished_tags > 0) skipped.since = std::min(skipped.since, group.asked_at);
      continue;
    }
    if (now - group.cut_at > kJoinAgainAfter) group.cuts.clear();
    group.skipped_polls = 0;
    group.finished_tags = 0;
    group.asked_at = now;
    group.round = round_;
    Ask(group, group.first);
    for (const std::size_t cut : group.cuts) Ask(group, cut);
  }
  return skipped;
}

std::vector<Outcome> Scanner::Collect() {
  std::vector<Outcome> outcomes;
  for (Reply& reply : std::exchange(client_.replies, {})) {
    Group& group = *std::ranges::upper_bound(groups_, reply.ticket, {}, &Group::end);
    --group.awaited;
    if (group.round == round_) --awaited_in_round_;
    // A device answers "illegal data value" to a request that is longer than it can take.
    const bool refused =
        reply.fault == Fault::kIllegalAddress || reply.fault == Fault::kIllegalValue;
    if (refused && Halve(group, reply.ticket, reply.at)) continue;
    const std::span<const Tag> part = PartAt(group, reply.ticket);
    group.finished_tags += std::ssize(part);
    outcomes.push_back({part, SpanOf(part), reply.fault, std::move(reply.data), group.asked_at,
                        reply.at, group.skipped_polls});
  }
  return outcomes;
}

std::span<const Tag> Scanner::PartAt(const Group& group, std::size_t first) const {
  const auto cut = group.cuts.upper_bound(first);
  return std::span(tags_).subspan(first, (cut == group.cuts.end() ? group.end : *cut) - first);
}

void Scanner::Ask(Group& group, std::size_t first) {
  ++group.awaited;
  if (group.round == round_) ++awaited_in_round_;
  bus_.Ask(client_, first, SpanOf(PartAt(group, first)));
}

// False if its tags are all at one place, as the bits of one register are.
bool Scanner::Halve(Group& group, std::size_t first, Instant now) {
  const std::span<const Tag> part = PartAt(group, first);
  std::vector<std::size_t> places;
  for (std::size_t i = 1; i < part.size(); ++i) {
    if (part[i].span != part[i - 1].span) places.push_back(first + i);
  }
  if (places.empty()) return false;
  const std::size_t middle = places[places.size() / 2];
  group.cuts.insert(middle);
  group.cut_at = now;
  Ask(group, first);
  Ask(group, middle);
  return true;
}

}  // namespace forebay::modbus
