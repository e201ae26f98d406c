#include "sources/modbus/bus.h"

#include <algorithm>
#include <tuple>

namespace forebay::modbus {
namespace {

constexpr std::size_t kMissesOfADeadUnit = 2;
constexpr Duration kLeastPatience = 100ms;
constexpr Duration kMostPatience = 500ms;  // where requests can overlap
// After an answer's worth of noise, the silence that shows that no more is coming.
constexpr Duration kSilenceAfterNoise = 100ms;
constexpr Duration kLeastFrameGap = 1750us;
constexpr Duration kLeastTimeToConnect = 3s;
// A connection that has brought nothing for so many timeouts may be dead at its far end.
constexpr int kSilentTimeouts = 3;
// A firewall may drop an idle connection without a word. Polls once a minute still keep theirs.
constexpr Duration kLongestIdle = 65s;
constexpr int kMostSendsForAJob = 100;
constexpr int kRequestBytes = 8;
constexpr int kBytesAroundData = 5;

}  // namespace

Bus::Bus(const Clock& clock, Dialer& dialer, LineMemory& memory, Duration character,
         std::uint64_t seed)
    : clock_(clock),
      dialer_(dialer),
      framing_(*memory.framing),
      silent_units_(memory.silent_units),
      character_(character),
      seed_(seed),
      redial_(200ms, 10s, seed) {}

void Bus::Ask(Client& client, std::size_t ticket, const Span& span) {
  const Instant now = clock_.Now();
  if (!units_.contains(span.unit)) {
    const Backoff backoff(1s, 15s, seed_ + static_cast<unsigned>(span.unit));
    units_.emplace(
        span.unit,
        Unit{.number = span.unit, .backoff = backoff, .misses = silent_units_.count(span.unit)});
  }
  Unit& unit = units_.at(span.unit);
  if (now < redial_at_ || now < unit.dead_until) {
    client.replies.push_back(
        {ticket, now < redial_at_ ? Fault::kNoConnection : unit.fault, "", now});
  } else {
    unit.jobs.push_back({&client, ticket, span, now, ++turns_});
  }
}

void Bus::Leave(const Client& client) {
  for (auto& [number, unit] : units_) {
    if (unit.awaited && !unit.jobs.empty() && unit.jobs.front().client == &client)
      unit.latest.wanted = false;
    std::erase_if(unit.jobs, [&](const Job& job) { return job.client == &client; });
  }
}

Instant Bus::Step() {
  if (connected_at_) Receive();
  const Instant expires_at = Expire();
  const Instant idle_at = HangUpIfIdle();
  if (!connected_at_) {
    const Instant next = Connect();
    if (!connected_at_) return next;
  }
  return std::min({expires_at, idle_at, SendNext()});
}

// A device may close an idle connection, so one is made only when there is something to ask.
Instant Bus::Connect() {
  const Unit* unit = NextUnit();
  if (unit == nullptr) return kNever;
  if (!wire_) {
    wire_ = dialer_.Dial();
    dialed_at_ = clock_.Now();
  }
  const Instant deadline =
      dialed_at_ + std::max(unit->jobs.front().client->pacing.timeout, kLeastTimeToConnect);
  const std::optional<Status> outcome = wire_->Connected();
  if (!outcome && clock_.Now() < deadline) return deadline;
  if (outcome && outcome->ok()) {
    connected_at_ = clock_.Now();
    sent_ = false;
    heard_ = false;
    unanswered_since_ = kNever;
    framing_.OnNewConnection();
  } else {
    FailToConnect(outcome.value_or(Fail(Code::kDeadlineExceeded, "connecting has timed out")));
  }
  return kNever;
}

void Bus::Receive() {
  const Result<std::string> bytes = wire_->Read();
  if (!bytes.ok()) return HangUp(bytes.status());
  if (bytes->empty()) return;
  last_byte_at_ = clock_.Now();
  unanswered_since_ = kNever;
  Result<std::vector<Arrival>> arrivals = framing_.Receive(*bytes);
  if (!arrivals.ok()) return HangUp(arrivals.status());
  for (Arrival& arrival : *arrivals) OnArrival(std::move(arrival));
}

void Bus::OnArrival(Arrival arrival) {
  heard_ = true;
  redial_.Reset();
  const auto found = units_.find(arrival.answer.unit);
  if (found == units_.end() || arrival.match == Arrival::Match::kEarlier) return;
  Unit& unit = found->second;
  const Fault fault = arrival.answer.fault;
  const bool from_gateway = fault != Fault::kNone && !IsRefusal(fault);
  // One that has given way counts too, so that a slow unit gets more time at its next try.
  if (!from_gateway && clock_.Now() <= unit.latest.deadline)
    unit.usual = std::max(clock_.Now() - unit.latest.sent_at, unit.usual - unit.usual / 8);
  if (!unit.awaited) return;
  RestartClocksBehind(unit.latest);
  if (from_gateway) return Miss(unit, fault);
  unit.awaited = false;
  unit.misses = 0;
  silent_units_.erase(unit.number);
  unit.backoff.Reset();
  if (!unit.latest.wanted) return;
  if (arrival.match == Arrival::Match::kLatest)
    return Finish(unit, fault, std::move(arrival.answer.data));
  // It is asked again after the unit's other jobs, whose answers may settle the doubt.
  std::rotate(unit.jobs.begin(), unit.jobs.begin() + 1, unit.jobs.end());
}

// A gateway puts requests on its serial line one at a time, so their time begins only now.
void Bus::RestartClocksBehind(const Exchange& answered) {
  for (auto& [number, unit] : units_) {
    if (!unit.awaited || unit.latest.number <= answered.number) continue;
    const Duration queued = clock_.Now() - unit.latest.sent_at;
    unit.latest.sent_at += queued;
    unit.latest.yields_at += queued;
    unit.latest.deadline += queued;
  }
}

Instant Bus::Expire() {
  const Instant now = clock_.Now();
  const std::size_t stray = framing_.stray_bytes();
  Instant next = kNever;
  for (auto& [number, unit] : units_) {
    if (!unit.awaited) continue;
    const Exchange exchange = unit.latest;
    const bool garbled = !framing_.can_overlap() && stray >= exchange.answer_bytes;
    const Instant deadline =
        std::min(exchange.deadline, garbled ? last_byte_at_ + kSilenceAfterNoise : kNever);
    if (now < deadline) {
      next = std::min(next, deadline);
    } else if (stray > 0 && framing_.can_overlap()) {
      HangUp(Fail(Code::kDataLoss, "an answer was cut short"));
    } else {
      Miss(unit, stray > 0 ? Fault::kCorrupt : Fault::kNoAnswer);
      if (unanswered_since_ < now - kSilentTimeouts * (exchange.deadline - exchange.sent_at))
        HangUp(Ok());
    }
  }
  return next;
}

// It does not wait for the next request, since a device with room for one connection may refuse a
// new one just after the old. But while an answer may be late it does: a gateway could keep that
// answer for the next connection, by when the framing no longer expects it.
Instant Bus::HangUpIfIdle() {
  const auto is_awaited = [](const auto& entry) { return entry.second.awaited; };
  if (!connected_at_ || character_ > 0s || std::ranges::any_of(units_, is_awaited)) return kNever;
  if (NextUnit() == nullptr && !silent_units_.empty()) return kNever;
  const Instant idle_at = std::max(last_byte_at_, *connected_at_) + kLongestIdle;
  if (clock_.Now() < idle_at) return idle_at;
  HangUp(Ok());
  return kNever;
}

// The oldest job goes first. A unit that has missed an answer waits for the others, but only for
// one timeout, since a busy line is never free.
Bus::Unit* Bus::NextUnit() {
  const Instant now = clock_.Now();
  const auto rank = [&](const Unit& unit) {
    const Job& job = unit.jobs.front();
    return std::tuple(unit.misses > 0 && now < job.asked_at + job.client->pacing.timeout, job.turn);
  };
  Unit* next = nullptr;
  for (auto& [number, unit] : units_) {
    if (!unit.jobs.empty() && !unit.awaited && (next == nullptr || rank(unit) < rank(*next)))
      next = &unit;
  }
  return next;
}

Instant Bus::SendNext() {
  Unit* const unit = NextUnit();
  if (unit == nullptr) return kNever;
  const Instant now = clock_.Now();
  const Pacing& pacing = unit->jobs.front().client->pacing;
  Instant free_at = connected_at_.value_or(now) + pacing.after_connecting;
  for (const auto& [number, other] : units_) {
    if (other.awaited) free_at = std::max(free_at, other.latest.yields_at);
  }
  if (now < free_at) return free_at;

  const Duration frame_gap =
      character_ > 0s ? std::max(character_ * 7 / 2, kLeastFrameGap) : Duration();
  const Duration pause = std::max(frame_gap, pacing.between_requests);
  // Noise that never ends must not stop the polls from failing.
  waiting_for_silence_since_ = std::min(waiting_for_silence_since_, now);
  const Instant silent_at =
      std::min(last_byte_at_ + pause, waiting_for_silence_since_ + pause + pacing.timeout);
  if (now < silent_at) return silent_at;
  waiting_for_silence_since_ = kNever;

  for (auto& [number, other] : units_) {
    if (other.awaited && !(framing_.can_overlap() && pacing.overlap)) Miss(other, Fault::kNoAnswer);
  }
  Send(*unit);
  return now;
}

void Bus::Send(Unit& unit) {
  const Instant now = clock_.Now();
  // A dead unit is tried with each of its jobs in turn, in case it only ignores some addresses.
  if (unit.misses >= kMissesOfADeadUnit) {
    const auto chosen = static_cast<std::ptrdiff_t>(unit.misses % unit.jobs.size());
    std::rotate(unit.jobs.begin(), unit.jobs.begin() + chosen, unit.jobs.end());
  }
  Job& job = unit.jobs.front();
  if (++job.sends > kMostSendsForAJob) return Finish(unit, Fault::kNotProvenFresh);
  const std::optional<Span> probe = framing_.ProbeBefore(job.span, now);
  const Span span = probe.value_or(job.span);
  const Pacing& pacing = job.client->pacing;
  const int answer_bytes = span.bytes() + kBytesAroundData;
  const Instant carried_at = now + character_ * (kRequestBytes + answer_bytes);
  // Where requests cannot overlap, giving way means giving up. So a sound unit keeps all its time.
  const bool overlaps = framing_.can_overlap() && pacing.overlap;
  const bool gives_way = unit.misses > 0 || overlaps;
  const Duration patience =
      std::clamp(2 * unit.usual, kLeastPatience, overlaps ? kMostPatience : Duration::max());
  const bool is_brief = gives_way && patience < pacing.timeout;
  sent_ = true;
  unit.awaited = true;
  unit.latest = {.number = ++turns_,
                 .wanted = !probe,
                 .sent_at = now,
                 .yields_at = carried_at + (is_brief ? patience : pacing.timeout),
                 .deadline = carried_at + pacing.timeout,
                 .answer_bytes = static_cast<std::size_t>(answer_bytes)};
  last_byte_at_ = now;
  unanswered_since_ = std::min(unanswered_since_, now);
  if (const Status sent = wire_->Write(framing_.Send(span, now)); !sent.ok()) HangUp(sent);
}

void Bus::Miss(Unit& unit, Fault fault) {
  unit.awaited = false;
  unit.fault = fault;
  silent_units_.insert(unit.number);
  if (unit.latest.wanted) Finish(unit, fault);
  if (++unit.misses < kMissesOfADeadUnit) return;
  while (!unit.jobs.empty()) Finish(unit, fault);
  unit.dead_until = clock_.Now() + unit.backoff.Next();
}

// DataLoss blames the answers that were awaited. Any other failure is the connection's.
void Bus::HangUp(const Status& cause) {
  wire_.reset();
  connected_at_.reset();
  for (auto& [number, unit] : units_) {
    if (!unit.awaited) continue;
    if (cause.code() == Code::kDataLoss) {
      Miss(unit, Fault::kCorrupt);
    } else if (cause.ok() || unit.jobs.empty() ||
               !std::exchange(unit.jobs.front().was_cut_off, true)) {
      unit.awaited = false;
    } else {
      Miss(unit, Fault::kNoConnection);
    }
  }
  if (cause.ok()) return;
  // With nothing sent there is no answer to blame, and the jobs would wait for ever.
  if (cause.code() == Code::kDataLoss) {
    if (!sent_) FailToConnect(Fail(Code::kUnavailable, "it sends bytes that nobody asked for"));
    return;
  }
  link_failure_ = cause;
  // A device that has no connection to spare may accept each one and close it.
  if (!sent_ || !heard_) FailToConnect(cause);
}

void Bus::FailToConnect(const Status& cause) {
  wire_.reset();
  link_failure_ = cause;
  redial_at_ = clock_.Now() + redial_.Next();
  for (auto& [number, unit] : units_) {
    while (!unit.jobs.empty()) Finish(unit, Fault::kNoConnection);
  }
}

void Bus::Finish(Unit& unit, Fault fault, std::string data) {
  const Job& job = unit.jobs.front();
  job.client->replies.push_back({job.ticket, fault, std::move(data), clock_.Now()});
  unit.jobs.pop_front();
}

}  // namespace forebay::modbus
