#include "sources/modbus/rtu_framing.h"

#include <algorithm>
#include <array>

namespace forebay::modbus {
namespace {

constexpr std::size_t kCrcBytes = 2;

bool AnswersLookAlike(const Span& a, const Span& b) {
  return a.table == b.table && a.bytes() == b.bytes();
}

// True if the request and one of its possible answers agree for as long as both last. A read of 17
// to 24 coils at an address from 768 to 1023 is even a whole answer to itself.
bool IsLikeItsAnswer(const Span& span) {
  const std::string request = WithCrc(EncodeRequest(span));
  if (static_cast<unsigned char>(request[2]) != span.bytes()) return false;
  const std::string answer =
      WithCrc(request.substr(0, kAnswerHeadBytes + static_cast<std::size_t>(span.bytes())));
  return answer.starts_with(request) || request.starts_with(answer);
}

// Short reads at the same address. The last is of another table, so even an exception to it cannot
// be taken for an answer to `span`.
std::vector<Span> ProbesFor(const Span& span) {
  std::vector<Span> probes;
  for (const int count : HoldsBits(span.table) ? std::array{1, 9} : std::array{2, 1}) {
    const Span probe = {span.unit, span.table, span.address, count};
    const bool within = count <= span.count;
    if (!AnswersLookAlike(probe, span) && (within || probes.empty()) && probe.end() <= kAddresses)
      probes.push_back(probe);
  }
  const int function = static_cast<int>(span.table);
  const auto sibling = static_cast<Table>(function % 2 == 1 ? function + 1 : function - 1);
  probes.push_back({span.unit, sibling, span.address, 1});
  return probes;
}

}  // namespace

RtuFraming::Unit& RtuFraming::UnitOf(int number) {
  const auto [entry, is_new] = units_.try_emplace(number);
  if (is_new) entry->second.unanswered.push_back({std::nullopt, began_});
  return entry->second;
}

std::optional<Span> RtuFraming::ProbeBefore(const Span& span, Instant now) {
  Unit& unit = UnitOf(span.unit);
  std::erase_if(unit.unanswered,
                [&](const Request& request) { return now - request.sent_at > kLatestAnswer; });
  if (unit.probing) ++unit.failed_probes;
  unit.probing = std::ranges::any_of(unit.unanswered, [&](const Request& request) {
    return !request.span || AnswersLookAlike(*request.span, span);
  });
  // A probe also shows whether the line echoes. One is enough, since the unit may ignore it.
  unit.probing |= echoes_ == Echoes::kUnknown && !unit.was_probed && IsLikeItsAnswer(span);
  unit.was_probed = unit.probing;
  if (!unit.probing) return std::nullopt;
  const std::vector<Span> probes = ProbesFor(span);
  return std::exchange(unit.exception_in_doubt, false) ? probes.back()
                                                       : probes[unit.failed_probes % probes.size()];
}

std::string RtuFraming::Send(const Span& span, Instant now) {
  UnitOf(span.unit).unanswered.push_back({span, now});
  ForgetBytes();
  ++requests_;
  echo_is_like_answer_ = IsLikeItsAnswer(span);
  echo_ = WithCrc(EncodeRequest(span));
  return echo_;
}

Result<std::vector<Arrival>> RtuFraming::Receive(std::string_view bytes) {
  std::vector<Arrival> arrivals;
  received_.append(bytes);
  std::string_view rest = received_;
  // What could be either counts as the echo, unless the line is known to have none.
  const bool may_echo = !echo_is_like_answer_ || echoes_ != Echoes::kNo;
  while (rest.size() >= kAnswerHeadBytes) {
    if (may_echo && !echo_.empty() && echo_.starts_with(rest.substr(0, echo_.size()))) {
      if (rest.size() < echo_.size()) break;
      rest.remove_prefix(std::exchange(echo_, {}).size());
      if (!echo_is_like_answer_) echoes_ = Echoes::kYes;
      continue;
    }
    const std::optional<std::size_t> size = IsAwaited(rest) ? SizeOfAnswer(rest) : std::nullopt;
    if (size && rest.size() < *size + kCrcBytes) break;
    const std::string_view body = rest.substr(0, size.value_or(0));
    std::optional<Answer> answer =
        size && rest.starts_with(WithCrc(body)) ? ParseAnswer(body) : std::nullopt;
    rest.remove_prefix(answer ? body.size() + kCrcBytes : 1);
    if (answer) {
      const Arrival::Match match = Settle(*answer);
      NoteWhetherEchoed(match);
      arrivals.push_back({*std::move(answer), match});
    } else {
      ++skipped_;
    }
  }
  received_ = std::string(rest);
  return arrivals;
}

// An echo comes before its answer, and a spoilt one leaves more than a little noise. But a late
// answer can come before the echo, so it takes two answers where that may be so.
void RtuFraming::NoteWhetherEchoed(Arrival::Match match) {
  if (echoes_ != Echoes::kUnknown || match == Arrival::Match::kEarlier) return;
  if (skipped_ >= echo_.size() / 2) return;
  first_without_echo_ = std::min(first_without_echo_, requests_);
  if (match == Arrival::Match::kLatest || first_without_echo_ < requests_) echoes_ = Echoes::kNo;
}

// Noise that seemed to begin a long answer would otherwise hide a real one behind it.
bool RtuFraming::IsAwaited(std::string_view head) const {
  const auto unit = units_.find(static_cast<unsigned char>(head[0]));
  return unit != units_.end() && !unit->second.unanswered.empty();
}

Arrival::Match RtuFraming::Settle(const Answer& answer) {
  Unit& unit = UnitOf(answer.unit);
  const auto fits = [&](const Request& request) {
    return !request.span || answer.Fits(*request.span);
  };
  const auto first = std::ranges::find_if(unit.unanswered, fits);
  if (first == unit.unanswered.end()) return Arrival::Match::kEarlier;
  const bool fits_latest = fits(unit.unanswered.back());
  unit.unanswered.erase(unit.unanswered.begin(), first + 1);
  if (!fits_latest) return Arrival::Match::kEarlier;
  const bool certain = unit.unanswered.empty();
  unit.exception_in_doubt = !certain && !unit.probing && answer.fault != Fault::kNone;
  if (certain || answer.fault == Fault::kNone) unit.probing = false;
  return certain ? Arrival::Match::kLatest : Arrival::Match::kCannotTell;
}

void RtuFraming::OnNewConnection() {
  // The adapter may be another.
  echoes_ = Echoes::kUnknown;
  first_without_echo_ = UINT64_MAX;
  ForgetBytes();
}

void RtuFraming::ForgetBytes() {
  echo_.clear();
  received_.clear();
  skipped_ = 0;
}

}  // namespace forebay::modbus
