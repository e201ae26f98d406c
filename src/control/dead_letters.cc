#include "control/dead_letters.h"

#include <algorithm>

#include "base/text.h"
#include "relay/space/space_manager.h"
#include "storage/log/remainder.h"

namespace forebay::control {
namespace {

using Action = wire::DeadLetters;
using relay::DeadLetterId;
using relay::DeadLetters;

void DescribeMissing(const storage::Remainder& remainder, wire::DeadLetter& out) {
  constexpr int kMostListed = 100;
  out.set_route(remainder.consumer);
  out.set_records(std::ssize(remainder.missing));
  out.set_missing_count(std::ranges::count(remainder.missing, true));
  for (std::int64_t i = 0; i < out.records() && out.missing_records_size() < kMostListed; ++i) {
    if (remainder.missing[i]) out.add_missing_records(i);
  }
}

wire::Reply Describe(const relay::DeadLetter& letter, bool with_event) {
  wire::Reply reply;
  wire::DeadLetter& out = *reply.mutable_dead_letter();
  storage::Skip listing = letter.listing;
  if (letter.event == nullptr) listing.cause = storage::SkipCause::kDamagedDeadLetter;
  out.set_id(fmt::format("{}:{}", listing.lane, listing.first));
  *out.mutable_origin() = ToWire(listing.origin);
  out.set_sequence(listing.first);
  out.set_reason(relay::DescribeCause(listing));
  out.set_at_us(listing.at_us);
  if (letter.event == nullptr) return reply;
  out.set_received_at_us(letter.event->received_at_us);
  out.set_size(std::ssize(letter.event->bytes));
  if (const auto remainder = storage::DecodeRemainder(letter.event->remainder))
    DescribeMissing(*remainder, out);
  if (with_event) out.set_event(letter.event->bytes.data(), letter.event->bytes.size());
  return reply;
}

Status NoSuchLetter(const std::string& id) {
  return Fail(Code::kNotFound, "there is no dead letter {}; `forebay deadletter ls` lists them",
              Printable(id));
}

Result<relay::DeadLetterChoice> ChoiceOf(const relay::Context& context,
                                         const wire::DeadLetters& command) {
  const wire::Bookmark& after = command.after();
  relay::DeadLetterChoice choice{
      .source = command.source(),
      .after = {after.lane(), after.sequence()},
      .below_lane = command.has_after() ? after.below_lane() : context.log.next_lane()};
  std::map<DeadLetterId, std::string> unseen;
  for (const std::string& id : command.ids()) {
    const auto parts = Split(Trim(id), ':');
    const auto lane = ParseNumber<storage::LaneId>(parts.front());
    const auto sequence = ParseNumber(parts.back()).value_or(-1);
    if (parts.size() != 2 || !lane || sequence < 0 || sequence > storage::kLastPossible)
      return NoSuchLetter(id);
    unseen[{*lane, sequence}] = id;
  }
  for (const auto& [id, text] : unseen) choice.ids.push_back(id);
  if (command.has_after() || choice.ids.empty()) return choice;

  // The first page does nothing unless every id names a dead letter.
  relay::DeadLetterChoice rest = choice;
  for (DeadLetters::More more = rest.after; more;) {
    rest.after = *more;
    ASSIGN_OR_RETURN(
        more, context.ledger.dead_letters.List(
                  rest, {}, [&](const relay::DeadLetter& letter) { unseen.erase(letter.id()); }));
  }
  if (!unseen.empty()) return NoSuchLetter(unseen.begin()->second);
  return choice;
}

}  // namespace

Status Execute(const relay::Context& context, const wire::DeadLetters& command,
               const OnReply& on_reply) {
  ASSIGN_OR_RETURN(const relay::DeadLetterChoice choice, ChoiceOf(context, command));
  // The replies go out afterwards, so that a slow reader never holds a lock of the ledger.
  std::vector<wire::Reply> replies;
  const auto describe = [&](const relay::DeadLetter& letter) {
    replies.push_back(Describe(letter, command.action() == Action::SHOW));
  };
  DeadLetters& letters = context.ledger.dead_letters;
  const DeadLetters::Limits limits = DeadLetters::LimitsOfARetry(context.space.options().max_size);
  DeadLetters::More more;
  if (command.action() == Action::RETRY) {
    RETURN_IF_ERROR(context.space.CheckRoomForRetry());
    ASSIGN_OR_RETURN(more, letters.Retry(choice, limits, describe));
  } else if (command.action() == Action::DROP) {
    ASSIGN_OR_RETURN(more, letters.Drop(choice, limits, describe));
  } else {
    ASSIGN_OR_RETURN(more, letters.List(choice, limits, describe));
  }
  if (more) {
    wire::Bookmark& bookmark = *replies.emplace_back().mutable_more();
    bookmark.set_lane(more->lane);
    bookmark.set_sequence(more->sequence);
    bookmark.set_below_lane(choice.below_lane);
  }
  for (const wire::Reply& reply : replies) RETURN_IF_ERROR(on_reply(reply));
  return Ok();
}

}  // namespace forebay::control
