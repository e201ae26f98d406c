#include "sources/modbus/rtu_framing.h"

#include <algorithm>
#include <array>

namespace forebay::modbus {
namespace {

constexpr std::size_t kCrcBytes = 2;

bool AnswersLookAlike(const Span& a, const Span& b) {
  return a.table == b.table && a.bytes() == b.bytes();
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
  if (!unit.probing) return std::nullopt;
  const std::vector<Span> probes = ProbesFor(span);
  return std::exchange(unit.exception_in_doubt, false) ? probes.back()
                                                       : probes[unit.failed_probes % probes.size()];
}

std::string RtuFraming::Send(const Span& span, Instant now) {
  UnitOf(span.unit).unanswered.push_back({span, now});
  OnNewConnection();
  echo_ = WithCrc(EncodeRequest(span));
  return echo_;
}

Result<std::vector<Arrival>> RtuFraming::Receive(std::string_view bytes) {
  std::vector<Arrival> arrivals;
  received_.append(bytes);
  // Some RS-485 adapters hear what they send, and a request for coils can look like an answer.
  if (received_.size() < echo_.size() && echo_.starts_with(received_)) return arrivals;
  std::string_view rest = received_;
  if (rest.starts_with(echo_)) rest.remove_prefix(echo_.size());
  echo_.clear();
  while (rest.size() >= kAnswerHeadBytes) {
    const std::optional<std::size_t> size = IsAwaited(rest) ? SizeOfAnswer(rest) : std::nullopt;
    if (size && rest.size() < *size + kCrcBytes) break;
    const std::string_view body = rest.substr(0, size.value_or(0));
    std::optional<Answer> answer =
        size && rest.starts_with(WithCrc(body)) ? ParseAnswer(body) : std::nullopt;
    rest.remove_prefix(answer ? body.size() + kCrcBytes : 1);
    if (answer) {
      const Arrival::Match match = Settle(*answer);
      arrivals.push_back({*std::move(answer), match});
    } else {
      ++skipped_;
    }
  }
  received_ = std::string(rest);
  return arrivals;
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
  echo_.clear();
  received_.clear();
  skipped_ = 0;
}

}  // namespace forebay::modbus
