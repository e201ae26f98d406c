#include "relay/delivery/reducer_state.h"

#include <set>

#include "config/digests.h"

namespace forebay::relay {
namespace {

// Each of its memos begins with the digest of its reducer's keys, and its number.
constexpr std::string_view kReducingTopic = "reducing";

}  // namespace

ReducerMemos::ReducerMemos(const Context& context, const config::Source& to)
    : log_(context.log),
      topic_(SourceState(context.log, to.name).Open(kReducingTopic)),
      rules_(config::ReducingDigest(to)) {}

std::uint64_t ReducerMemos::NameOf(std::uint64_t number) const {
  return storage::Memos::NameOf(rules_ + (number << 2));
}

Status ReducerMemos::Load(
    const std::function<void(std::uint64_t number, ByteReader& value)>& visit) const {
  if (log_.uncommitted().failing)
    return Fail(Code::kUnavailable, "reducing begins once the log can be written");
  return topic_.ForEach([&](const storage::Memo& memo) {
    ByteReader value(memo.value);
    if (value.Number() != rules_) return;
    const std::uint64_t number = value.Number();
    visit(number, value);
  });
}

storage::Mutation ReducerMemos::Put(std::uint64_t number, std::string_view value) const {
  storage::Memo memo{NameOf(number)};
  PutNumber(rules_, memo.value);
  PutNumber(number, memo.value);
  memo.value += value;
  return topic_.Put(memo);
}

void ForgetEarlierReducers(const Context& context, const config::Source& source) {
  std::set<std::uint64_t> present;
  for (const config::Source* to : DestinationsOf(source)) {
    if (to->rows.reducing) present.insert(config::ReducingDigest(*to));
  }
  const StateTopic topic(context.log, storage::Memos::Of(kReducingTopic, source.name));
  // What is left now goes at the next start.
  topic
      .ForEach([&](const storage::Memo& memo) {
        if (!present.contains(ByteReader(memo.value).Number()))
          topic.Discard(memo.name, std::ssize(memo.value));
      })
      .IgnoreError();
}

void CountUnreduced(const Context& context, const std::string& destination) {
  const Instant now = context.clock.Now();
  context.shared.Count(destination, [=](SourceCounters& counters) {
    ++counters.unreduced;
    counters.last_unreduced_at = now;
  });
}

}  // namespace forebay::relay
