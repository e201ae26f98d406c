#include "sources/mqtt/broker/broker.h"

#include "sources/mqtt/broker/limits.h"
#include "sources/mqtt/broker/replies.h"

namespace forebay::mqtt::broker {
namespace {

constexpr Duration kBetweenSweeps = 250ms;
constexpr Duration kLongestClose = 15s;
// One TLS record.
constexpr std::size_t kOutputBytes = 16 << 10;
constexpr std::size_t kMostUnsentReplyBytes = 64 << 10;

}  // namespace

Broker::Broker(const relay::Port& port, EncodeMessage encode, std::size_t most_connections)
    : port_(port),
      clock_(port.clock()),
      most_connections_(most_connections),
      exchange_(port, options_, std::move(encode),
                [this](ConnectionId id) { changed_.insert(id); }),
      roster_(port) {}

Status Broker::Configure(Options options) {
  // A message that the log could neither deliver nor keep as a dead letter would stop every source.
  options.max_packet_bytes = std::min(options.max_packet_bytes, port_.log_size() / 8);
  std::swap(options_, options);
  const Options& before = options;
  for (auto& [id, connection] : connections_) {
    unsettled_.insert(id);
    // Nobody has read from it since the last source stopped.
    connection.heard_at = clock_.Now();
    if (connection.session == nullptr) continue;
    const User* const user = options_.FindUser(connection.session->user);
    if (user != nullptr && user->password == before.FindUser(connection.session->user)->password)
      continue;
    roster_.Note(connection.client,
                 user == nullptr ? "its user has left the config" : "its user's login has changed");
    Close(connection, Reason::kNotAuthorized);
  }
  RETURN_IF_ERROR(exchange_.Configure());
  reading_ = true;
  reported_.reset();
  roster_.Show(/*anew=*/true);
  // Wills of the last run go before any client can say that it is back.
  exchange_.recorder().Look();
  exchange_.Sweep();
  Step();
  return Ok();
}

void Broker::StopReading() {
  if (std::exchange(reading_, false)) exchange_.recorder().OnStopping();
}

void Broker::SayGoodbye() {
  for (auto& [id, connection] : connections_) {
    if (connection.phase == Phase::kOpen && !connection.session->outbox.mid_packet())
      connection.replies.SendNow(EncodeDisconnect(connection.version(), Reason::kShuttingDown));
    if (connection.session != nullptr && connection.session->outbox.mid_packet())
      connection.replies.TakeReady();
    connection.session = nullptr;
    Enter(connection, Phase::kClosed);
  }
}

bool Broker::wants_connections() const {
  return reading_ && connections_.size() - roster_.connected() < kMostStrangers;
}

ConnectionId Broker::Open(std::string address) {
  Connection& connection = connections_[++last_id_];
  connection.id = last_id_;
  connection.client.address = std::move(address);
  connection.heard_at = clock_.Now();
  Enter(connection, Phase::kStranger);
  return last_id_;
}

void Broker::OnBytes(ConnectionId id, std::string_view bytes) {
  Connection& connection = connections_.at(id);
  if (!connection.is_live()) return;
  connection.heard_at = clock_.Now();
  connection.reader.Add(bytes);
  ReadRequests(connection);
  unsettled_.insert(id);
  changed_.insert(id);
}

void Broker::OnWriteFailed(ConnectionId id) {
  connections_.at(id).is_gone = true;
  changed_.insert(id);
}

void Broker::OnEnded(ConnectionId id, const std::string& handshake_failure) {
  Connection& connection = connections_.at(id);
  if (!handshake_failure.empty())
    roster_.OnRefused(connection.client, Reason::kBadLogin,
                      "TLS failed, or it did not use TLS: " + handshake_failure);
  Close(connection);
  connections_.erase(id);
  unsettled_.erase(id);
  changed_.erase(id);
}

void Broker::Refuse(Connection& connection, Reason reason, const std::string& why) {
  roster_.OnRefused(connection.client, reason, why);
  Close(connection, reason);
}

void Broker::CloseUnread(Connection& connection, std::optional<Reason> reason) {
  // A client with a lasting session sends again what had no acknowledgement.
  if (connection.phase == Phase::kOpen && connection.is_held_up &&
      (connection.has_sent_qos_0 || !connection.session->is_lasting()))
    exchange_.recorder().Drop(Gaps::Cause::kUnread);
  Close(connection, reason);
}

void Broker::Close(Connection& connection, std::optional<Reason> reason) {
  if (!connection.is_live()) return;
  const std::optional<Version> version = connection.reader.version();
  if (reason && version)
    connection.farewell = connection.phase == Phase::kOpen ? EncodeDisconnect(*version, *reason)
                                                           : EncodeRefusal(*version, *reason);
  if (connection.phase == Phase::kWelcoming) {
    connection.replies.Abandon();
    if (reason == Reason::kTakenOver) connection.farewell.clear();
  }

  granted_bytes_ -= std::exchange(connection.granted_bytes, 0);
  roster_.OnLeft(connection.id);
  Enter(connection, Phase::kClosing);
  Session* const session = std::exchange(connection.session, nullptr);
  if (session == nullptr) return;
  // Only a client with a lasting session is sure to send these again.

  while (!connection.held.empty()) {
    if (options_.Logs(TakeHeld(connection).message.topic) && !session->is_lasting())
      exchange_.recorder().Drop(Gaps::Cause::kNoRoom);
  }
  if (session->outbox.mid_packet()) {
    connection.replies = {};
    connection.farewell.clear();
  }
  exchange_.Leave(*session);
}

void Broker::Enter(Connection& connection, Phase phase) {
  connection.phase = phase;
  connection.phase_began_at = clock_.Now();
  unsettled_.insert(connection.id);
  changed_.insert(connection.id);
}

bool Broker::MustHoldUp(Connection& connection) {
  connection.has_just_stored &= exchange_.recorder().room() == Recorder::Room::kBehind;
  if (connection.has_just_stored || connection.was_cut_short ||
      connection.replies.waiting() >= kMostUnacknowledged)
    return true;
  if (!connection.held.empty() &&
      (connection.held_bytes > kMostHeldBytes || held_bytes_ > kMostHeldBytesOfAll))
    return true;
  const std::size_t awaited = connection.reader.awaited_bytes();
  if (awaited <= kLargePacketBytes || connection.granted_bytes > 0) return false;
  if (held_bytes_ > kMostHeldBytesOfAll || exchange_.recorder().room() == Recorder::Room::kBehind ||
      granted_bytes_ + awaited > kMostLargePacketBytes)
    return true;
  granted_bytes_ += connection.granted_bytes = awaited;
  connection.reader.ReserveAwaited();
  return false;
}

bool Broker::Advance(Connection& connection) {
  const Recorder& recorder = exchange_.recorder();
  const std::size_t ready_before = connection.replies.ready_bytes();
  const Phase phase_before = connection.phase;
  connection.replies.Release(recorder);
  if (connection.phase == Phase::kWelcoming && !connection.replies.awaits_answer())
    Enter(connection, Phase::kOpen);
  if (connection.was_cut_short || connection.phase != phase_before) ReadRequests(connection);
  while (!connection.held.empty() && (recorder.room() == Recorder::Room::kOpen ||
                                      !options_.Logs(connection.held.front().message.topic))) {
    Publish publish = TakeHeld(connection);
    Admit(connection, publish);
  }
  connection.replies.Release(recorder);
  if (connection.phase == Phase::kClosing &&
      (connection.replies.waiting() == 0 ||
       clock_.Now() > connection.phase_began_at + kLongestClose)) {
    connection.replies.Abandon();
    connection.replies.SendNow(connection.farewell);
    Enter(connection, Phase::kClosed);
  }
  const bool held_up =
      connection.is_live() &&
      (!reading_ || connection.phase == Phase::kWelcoming || MustHoldUp(connection));
  if (held_up != connection.is_held_up || connection.replies.ready_bytes() != ready_before)
    changed_.insert(connection.id);
  if (std::exchange(connection.is_held_up, held_up) != held_up) {
    connection.heard_at = clock_.Now();
    connection.ping_answer_due_at = connection.heard_at + connection.keepalive / 3;
  }
  return held_up || connection.replies.waiting() > 0 || !connection.held.empty();
}

void Broker::EnforceTimeouts(Connection& connection) {
  const Instant now = clock_.Now();
  if (connection.phase == Phase::kClosed) return void(changed_.insert(connection.id));
  if (connection.phase == Phase::kStranger) {
    if (reading_ && now > connection.phase_began_at +
                              (wants_connections() ? kLoginTimeout : kLoginTimeoutInACrowd)) {
      roster_.Note(connection.client, "it did not log in in time");
      Close(connection);
    }
    return;
  }
  if (connection.phase == Phase::kWelcoming && now > connection.phase_began_at + kLoginTimeout)
    return Refuse(connection, Reason::kQuotaExceeded, "the log cannot store its session");
  if (connection.phase != Phase::kOpen) return;
  if (connection.is_held_up) {
    if (connection.is_gone && exchange_.recorder().room() == Recorder::Room::kNone)
      return CloseUnread(connection, std::nullopt);
    // Its pings lie behind messages that cannot be read yet, so they are answered unseen.
    if (connection.keepalive == 0s || now < connection.ping_answer_due_at ||
        connection.replies.ready_bytes() > 0)
      return;
    connection.ping_answer_due_at = now + connection.keepalive / 3;
    Handle(connection, Ping());
    changed_.insert(connection.id);
  } else if ((connection.keepalive > 0s &&
              now > connection.heard_at + connection.keepalive * 3 / 2) ||
             (connection.granted_bytes > 0 &&
              now > connection.heard_at + kLongestPauseInALargePacket)) {
    Close(connection, Reason::kKeepaliveRanOut);
  }
}

Instant Broker::Step() {
  exchange_.recorder().Look();
  if (const Instant now = clock_.Now(); now >= sweep_at_) {
    sweep_at_ = now + kBetweenSweeps;
    for (auto& [id, connection] : connections_) EnforceTimeouts(connection);
    exchange_.Sweep();
    roster_.Show();
  }
  bool more = false;
  for (const ConnectionId id : std::exchange(unsettled_, {})) {
    const bool waits = Advance(connections_.at(id));
    waits ? void(unsettled_.insert(id)) : void(unsettled_.erase(id));
  }
  while (const std::optional<ConnectionId> slow = exchange_.router().Shed()) {
    roster_.Note(connections_.at(*slow).client, "it does not read or acknowledge its messages");
    CloseUnread(connections_.at(*slow), Reason::kQuotaExceeded);
    more = true;
  }
  exchange_.Flush();
  ReportState();
  return more ? clock_.Now() : sweep_at_;
}

void Broker::ReportState() {
  const Status& obstacle = exchange_.recorder().obstacle();
  if (reported_ == obstacle) return;
  reported_ = obstacle;
  if (!obstacle.ok()) return port_.Trouble(obstacle);
  port_.Fine(fmt::format("listening on {}://{}",
                         options_.certificate_file.empty() ? "mqtt" : "mqtts", options_.address()));
}

bool Broker::WantsBytes(ConnectionId id) const {
  const Connection& connection = connections_.at(id);
  // The bytes of one that is closing are read and thrown away, so that its end is seen.
  return !connection.is_live() || (reading_ && !connection.is_held_up &&
                                   connection.replies.ready_bytes() < kMostUnsentReplyBytes);
}

std::string Broker::TakeOutput(ConnectionId id) {
  Connection& connection = connections_.at(id);
  if (connection.phase != Phase::kOpen) return connection.replies.TakeReady();
  Outbox& outbox = connection.session->outbox;
  std::string out;
  outbox.WriteRest(kOutputBytes, out);
  if (outbox.mid_packet()) return out;
  out += connection.replies.TakeReady();
  // A subscription's retained messages follow its SUBACK.
  if (!connection.replies.awaits_suback())
    outbox.Write(connection.version(), connection.capacity, clock_.Now(), kOutputBytes, out);
  return out;
}

bool Broker::IsOver(ConnectionId id) const {
  const Connection& connection = connections_.at(id);
  return connection.phase == Phase::kClosed &&
         (connection.replies.ready_bytes() == 0 ||
          clock_.Now() > connection.phase_began_at + kBetweenSweeps * 4);
}

}  // namespace forebay::mqtt::broker
