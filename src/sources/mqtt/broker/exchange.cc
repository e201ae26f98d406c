#include "sources/mqtt/broker/exchange.h"

#include <algorithm>
#include "base/crypto.h"
#include "sources/mqtt/broker/limits.h"
#include "sources/mqtt/messages/topics.h"

namespace forebay::mqtt::broker {
namespace {

constexpr const char* kAddressTopic = "address";

// A device that has lost its own state can use an unreleased packet id for another message.
std::uint64_t DigestOf(const MqttMessage& message) {
  return Digest(message.topic) * 31 + Digest(message.body);
}

std::uint8_t CodeOf(Reason reason) { return static_cast<std::uint8_t>(reason); }

}  // namespace

Exchange::Exchange(const relay::Port& port, const Options& options, EncodeMessage encode,
                   std::function<void(ConnectionId)> on_mail)
    : port_(port),
      clock_(port.clock()),
      options_(options),
      sessions_(port, office_),
      router_(port, options, office_, sessions_, std::move(on_mail)),
      // A QoS 2 message that is stored is never taken again, so it must be retained by then.
      recorder_(
          port, std::move(encode), [this] { return router_.retained().TakeChanges(); },
          [this] { return TakeChanges(); }) {}

Status Exchange::Configure() {
  if (!loaded_) {
    RETURN_IF_ERROR(sessions_.Load());
    RETURN_IF_ERROR(router_.retained().Load());
    own_changes_.push_back(port_.state().Open(kAddressTopic).Put({0, options_.address()}));
    loaded_ = true;
  }
  RETURN_IF_ERROR(recorder_.Load(options_.logging));
  for (auto next = sessions_.all().begin(); next != sessions_.all().end();) {
    Session& session = (next++)->second;
    if (const User* const user = options_.FindUser(session.user)) {
      session.outbox.KeepOnly([user](std::string_view topic) { return user->MayReceive(topic); });
    } else {
      End(session);
    }
  }
  return Ok();
}

bool Exchange::WasAt(const std::string& address, const relay::SourceState& state) {
  bool same = false;
  return state.Open(kAddressTopic)
             .ForEach([&](const storage::Memo& memo) { same = memo.value == address; })
             .ok() &&
         same;
}

ConnectionId Exchange::ConnectionOf(const std::string& user, const std::string& client_id) {
  const Session* const session = sessions_.Find(user, client_id);
  return session == nullptr ? 0 : session->connection;
}

bool Exchange::MakeRoomFor(const Session& session, std::size_t bytes) {
  while (!sessions_.HasRoomFor(session.user, bytes)) {
    Session* const idlest = sessions_.FindOneToEnd(session.user, bytes);
    if (idlest == nullptr) return false;
    End(*idlest);
  }
  return true;
}

Exchange::Joined Exchange::Join(ConnectionId connection, const std::string& user, Connect connect) {
  Session* session = sessions_.Find(user, connect.client_id);
  const bool is_resumed = session != nullptr && session->is_lasting() && !connect.clean_start;
  if (session != nullptr && !is_resumed) End(*session);
  if (!is_resumed) session = &sessions_.Begin(user, connect.client_id);
  FOREBAY_CHECK(session->connection == 0);
  session->connection = connection;
  session->released.OnConnected();
  // The client is back within the delay of its will.
  sessions_.SetWill(*session, std::nullopt);
  // A session that is there already stays usable, even if the limit has become smaller.
  if ((!is_resumed || connect.will) &&
      !MakeRoomFor(*session, Sessions::BytesOfWill(connect.will))) {
    Leave(*session);
    return {};
  }
  sessions_.SetExpiry(*session, connect.session_expiry_s);
  sessions_.SetWill(*session, std::move(connect.will));
  return {session, is_resumed};
}

void Exchange::OnDisconnect(Session& session, const Disconnect& disconnect) {
  if (!disconnect.keeps_will) sessions_.SetWill(session, std::nullopt);
  if (disconnect.session_expiry_s) sessions_.SetExpiry(session, *disconnect.session_expiry_s);
}

void Exchange::Leave(Session& session) {
  session.connection = 0;
  session.left_at = clock_.Now();
  session.outbox.OnDisconnected();
  if (!session.is_lasting()) return End(session);
  if (session.will && session.will->delay_s == 0) PublishWill(session);
}

void Exchange::PublishWill(Session& session) {
  std::optional<Will> will = sessions_.SetWill(session, std::nullopt);
  const User* const user = options_.FindUser(session.user);
  if (will && user != nullptr && user->MayPublish(will->publish.message.topic)) {
    will->publish.message.packet_id = 0;
    Take(session, std::move(will->publish));
  }
}

void Exchange::End(Session& session) {
  PublishWill(session);
  sessions_.End(session);
}

std::uint8_t Exchange::Subscribe(Session& session, const std::string& filter,
                                 SubscriptionOptions options) {
  if (IsShared(filter)) return CodeOf(Reason::kNoSharedSubscriptions);
  if (!options_.FindUser(session.user)->MaySubscribe(filter)) return CodeOf(Reason::kNotAuthorized);
  const bool is_new = !session.subscriptions.contains(filter);
  if (is_new && (session.subscriptions.size() >= kMostSubscriptions ||
                 std::cmp_greater_equal(std::ranges::count(filter, '/'), kMostFilterLevels) ||
                 !MakeRoomFor(session, Sessions::BytesOfFilter(filter))))
    return CodeOf(Reason::kQuotaExceeded);
  // What waits for subscribers does not outlive a restart, so QoS 2 could not be kept to.
  options.qos = std::min<std::uint8_t>(options.qos, 1);
  using Retained = SubscriptionOptions::Retained;
  const Retained retained = std::exchange(options.retained, Retained::kSend);
  sessions_.Subscribe(session, filter, options);
  if (retained == Retained::kSend || (retained == Retained::kSendIfNew && is_new))
    router_.SendRetained(session, filter, options);
  return options.qos;
}

// What a lasting session was told of an earlier turn may not be synced yet either.
Mark Exchange::MarkOfState(const Session& session) {
  if (sessions_.has_promises()) return {.state = recorder_.AwaitState()};
  return {.state = session.is_lasting() ? recorder_.awaited_state() : 0};
}

bool Exchange::LacksRoomFor(const Publish& publish) const {
  return recorder_.room() == Recorder::Room::kNone && options_.Logs(publish.message.topic);
}

Mark Exchange::Take(Session& session, Publish publish) {
  MqttMessage& message = publish.message;
  const std::uint16_t id = message.packet_id;
  const bool awaits_release = message.qos == 2 && id != 0;
  const std::uint64_t digest = awaits_release ? DigestOf(message) : 0;
  if (const auto known = session.unreleased.find(id);
      awaits_release && known != session.unreleased.end() && known->second.digest == digest)
    return {known->second.stored_in_turn, recorder_.awaited_state()};
  if (awaits_release && session.released.IsRepeat(id, digest)) return {};

  router_.PassOn(publish, session.number);
  Mark mark{.state = message.retained && id != 0 ? recorder_.AwaitState() : 0};
  if (!options_.Logs(message.topic)) {
    if (!awaits_release) return mark;
    sessions_.AwaitReleaseOfUnlogged(session, id, digest);
    return {.state = std::max(mark.state, MarkOfState(session).state)};
  }
  if (recorder_.room() == Recorder::Room::kNone) {
    FOREBAY_CHECK(id == 0);
    recorder_.Drop(Gaps::Cause::kNoRoom);
    return mark;
  }
  message.client_id = session.client_id;
  message.user = session.user;
  // In a row, that flag marks a message that is older than the subscription.
  message.retained = false;
  if (message.qos > 0 && id == 0) {
    recorder_.StoreWill(std::move(message));
    return mark;
  }
  mark.events =
      recorder_.Store(std::move(message),
                      awaits_release ? sessions_.AwaitRelease(session, id, digest) : std::nullopt);
  if (awaits_release) session.unreleased.at(id).stored_in_turn = mark.events;
  return mark;
}

void Exchange::Sweep() {
  const Instant now = clock_.Now();
  for (auto next = sessions_.all().begin(); next != sessions_.all().end();) {
    Session& session = (next++)->second;
    if (session.connection != 0) continue;
    if (session.will && now >= session.left_at + 1s * session.will->delay_s) PublishWill(session);
    if (session.expiry_s != kSessionNeverExpires && now >= session.left_at + 1s * session.expiry_s)
      End(session);
  }
  if (std::optional<MqttMessage> request = recorder_.TakeRebirthRequest())
    router_.PassOn({*std::move(request)}, 0);
  if (now < expire_retained_at_) return;
  expire_retained_at_ = now + 10s;
  router_.retained().RemoveExpired();
}

relay::StateChanges Exchange::TakeChanges() {
  relay::StateChanges changes = sessions_.TakeChanges();
  std::ranges::move(own_changes_, std::back_inserter(changes));
  own_changes_.clear();
  return changes;
}

void Exchange::Flush() {
  if (sessions_.has_promises()) recorder_.AwaitState();
  recorder_.Flush();
}

}  // namespace forebay::mqtt::broker
