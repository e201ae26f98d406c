#include "sources/modbus/tcp_framing.h"

#include <algorithm>

namespace forebay::modbus {
namespace {

// The transaction id, a zero, and the size of the rest.
constexpr std::size_t kHeaderBytes = 6;
constexpr std::size_t kLargestAnswer = kAnswerHeadBytes + std::size_t{2} * kMostRegisters;
// More than there are units. An answer to a request that was forgotten ends the connection.
constexpr std::size_t kMostUnanswered = 512;

Status OutOfStep() { return Fail(Code::kDataLoss, "an answer fits no request"); }

bool HoldsHeaderOf(std::string_view bytes, int id, int unit) {
  for (std::size_t at = 0; at + kHeaderBytes < bytes.size(); ++at) {
    if (WordAt(bytes, at) == id && WordAt(bytes, at + 2) == 0 && WordAt(bytes, at + 4) != 0 &&
        bytes[at + 4] == 0 && bytes[at + kHeaderBytes] == static_cast<char>(unit))
      return true;
  }
  return false;
}

}  // namespace

std::string TcpFraming::Send(const Span& span, Instant /*now*/) {
  if (unanswered_.size() == kMostUnanswered) unanswered_.pop_front();
  for (Request& request : unanswered_) request.latest &= request.span.unit != span.unit;
  do {
    ++last_id_;
  } while (std::ranges::count(unanswered_, last_id_, &Request::id) > 0);
  unanswered_.push_back({last_id_, span});
  const std::string request = EncodeRequest(span);
  std::string frame;
  for (const int word : {int{last_id_}, 0, static_cast<int>(request.size())})
    AppendWord(frame, word);
  return frame + request;
}

Result<std::vector<Arrival>> TcpFraming::Receive(std::string_view bytes) {
  received_.append(bytes);
  ASSIGN_OR_RETURN(const auto frames, WholeFrames());
  std::vector<Arrival> arrivals;
  for (const std::string_view frame : frames) {
    ASSIGN_OR_RETURN(arrivals.emplace_back(), Match(frame));
  }
  if (!frames.empty()) received_.clear();
  return arrivals;
}

// None, until the bytes end where a frame ends. If a frame has swallowed the start of the next, the
// rest of that one is left over.
Result<std::vector<std::string_view>> TcpFraming::WholeFrames() const {
  std::vector<std::string_view> frames;
  std::string_view rest = received_;
  while (rest.size() >= kHeaderBytes) {
    const auto size = static_cast<std::size_t>(WordAt(rest, 4));
    if (WordAt(rest, 2) != 0 || size > kLargestAnswer || frames.size() == unanswered_.size())
      return OutOfStep();
    if (rest.size() < kHeaderBytes + size) break;
    frames.push_back(rest.substr(0, kHeaderBytes + size));
    rest.remove_prefix(kHeaderBytes + size);
  }
  if (!rest.empty()) frames.clear();
  return frames;
}

Result<Arrival> TcpFraming::Match(std::string_view frame) {
  const auto found = std::ranges::find(unanswered_, WordAt(frame, 0), &Request::id);
  std::optional<Answer> answer = ParseAnswer(frame.substr(kHeaderBytes));
  if (found == unanswered_.end() || !answer || !answer->Fits(found->span)) return OutOfStep();
  const bool latest = found->latest;
  unanswered_.erase(found);
  // A frame that has swallowed the whole of the next one leaves nothing over.
  for (const Request& other : unanswered_) {
    if (HoldsHeaderOf(frame.substr(kHeaderBytes), other.id, other.span.unit)) return OutOfStep();
  }
  return Arrival{*std::move(answer), latest ? Arrival::Match::kLatest : Arrival::Match::kEarlier};
}

void TcpFraming::OnNewConnection() {
  unanswered_.clear();
  received_.clear();
}

}  // namespace forebay::modbus
