#include "sources/mqtt/broker/sessions.h"

#include <algorithm>

#include "sources/mqtt/broker/limits.h"
#include "sources/mqtt/messages/fields.h"

namespace forebay::mqtt::broker {
namespace {

// What each takes in memory, besides its text.
constexpr std::size_t kSessionBytes = 400;
constexpr std::size_t kLevelBytes = 100;

// No session's number is used again while a memo has it, so a memo that outlives its session is
// never taken for another's. No message has the packet id 0, so that memo has Session::released.
std::uint64_t UnreleasedMemo(const Session& session, std::uint16_t packet_id) {
  return session.number << 16 | packet_id;
}

std::string Encode(const Session& session) {
  const std::string will = session.will ? Serialize(session.will->publish) : "";
  std::string out = Text(session.user) + Text(session.client_id) + Integer(session.expiry_s, 4) +
                    Integer(session.will ? session.will->delay_s : 0, 4) +
                    VariableInteger(will.size()) + will;
  if (!session.is_lasting()) return out;
  for (const auto& [filter, options] : session.subscriptions) {
    out += Text(filter) +
           Integer(options.qos | (options.no_local ? 4 : 0) | (options.retain_as_published ? 8 : 0),
                   1) +
           VariableInteger(options.id);
  }
  return out;
}

}  // namespace

Sessions::Sessions(const relay::Port& port, PostOffice& office)
    : session_memos_(port.state().Open("sessions")),
      unreleased_memos_(port.state().Open("unreleased")),
      clock_(port.clock()),
      most_bytes_(MostSessionBytes(port.log_size())),
      office_(office) {}

void Sessions::Restore(const storage::Memo& memo) {
  Fields fields{memo.value};
  const std::string user(fields.Text());
  const std::string client_id(fields.Text());
  // A salvage can bring back a session that had ended. The one that took its place comes later.
  if (Session* const earlier = Find(user, client_id)) End(*earlier);
  Session& session = Add(memo.name, user, client_id);
  SetExpiry(session, fields.Integer(4));
  const std::uint32_t delay_s = fields.Integer(4);
  if (auto publish = Deserialize(fields.Bytes(fields.VariableInteger())))
    SetWill(session, Will{*std::move(publish), delay_s});
  while (!fields.rest.empty()) {
    const std::string filter(fields.Text());
    const std::uint32_t bits = fields.Integer(1);
    Subscribe(session, filter,
              {.qos = static_cast<std::uint8_t>(bits & 1),
               .no_local = (bits & 4) != 0,
               .retain_as_published = (bits & 8) != 0,
               .id = fields.VariableInteger()});
  }
  session.has_memo = true;
  changed_.erase(session.number);
}

Status Sessions::Load() {
  RETURN_IF_ERROR(session_memos_.ForEach([this](const storage::Memo& memo) { Restore(memo); }));
  return unreleased_memos_.ForEach([this](const storage::Memo& memo) {
    const std::uint64_t number = memo.name >> 16;
    last_number_ = std::max(last_number_, number);
    if (!by_number_.contains(number))
      return changes_.push_back(unreleased_memos_.Delete(memo.name));
    if ((memo.name & 0xFFFF) == 0) {
      at(number).released = Released(memo.value);
      at(number).has_memo_of_released = true;
      return;
    }
    at(number).unreleased[memo.name & 0xFFFF] = {.digest = Fields{memo.value}.Long(),
                                                 .has_memo = true};
    ++unreleased_;
  });
}

Session* Sessions::Find(const std::string& user, const std::string& client_id) {
  const auto found = by_name_.find({user, client_id});
  return found == by_name_.end() ? nullptr : &at(found->second);
}

bool Sessions::IsWithinShare(const std::string& user, std::size_t bytes) const {
  return bytes_by_user_.at(user) + bytes <= most_bytes_ / 2;
}

bool Sessions::HasRoomFor(const std::string& user, std::size_t bytes) const {
  return IsWithinShare(user, bytes) && bytes_ + bytes <= most_bytes_ &&
         by_number_.size() <= kMostSessions;
}

std::size_t Sessions::BytesOfWill(const std::optional<Will>& will) {
  if (!will) return 0;
  const MqttMessage& message = will->publish.message;
  return message.topic.size() + message.body.size() + 2 * will->publish.properties.size();
}

std::size_t Sessions::BytesOfFilter(std::string_view filter) {
  return 2 * filter.size() + kLevelBytes * (1 + std::ranges::count(filter, '/'));
}

// A device that makes up a new id each time must not push out the sessions of other users. And a
// client that returns without its unreleased messages would have those stored again.
Session* Sessions::FindOneToEnd(const std::string& user, std::size_t bytes) {
  const bool of_any_user = IsWithinShare(user, bytes);
  std::map<std::string_view, int> idle_of_user;
  for (const auto& [number, session] : by_number_)
    idle_of_user[session.user] += session.connection == 0 ? 1 : 0;
  const auto rank = [&](const Session& session) {
    return std::tuple(-idle_of_user[session.user], !session.unreleased.empty(), session.left_at);
  };
  Session* idlest = nullptr;
  for (auto& [number, session] : by_number_) {
    if (session.connection == 0 && (of_any_user || session.user == user) &&
        (idlest == nullptr || rank(session) < rank(*idlest)))
      idlest = &session;
  }
  return idlest;
}

Session& Sessions::Add(std::uint64_t number, const std::string& user,
                       const std::string& client_id) {
  last_number_ = std::max(last_number_, number);
  Session& session = by_number_.try_emplace(number, number, office_).first->second;
  session.user = user;
  session.client_id = client_id;
  session.left_at = clock_.Now();
  by_name_[{user, client_id}] = number;
  Resize(session, 0, kSessionBytes + 2 * (user.size() + client_id.size()));
  return session;
}

Session& Sessions::Begin(const std::string& user, const std::string& client_id) {
  return Add(last_number_ + 1, user, client_id);
}

void Sessions::Resize(Session& session, std::size_t less, std::size_t more) {
  session.bytes += more - less;
  bytes_ += more - less;
  bytes_by_user_[session.user] += more - less;
  changed_.insert(session.number);
}

void Sessions::End(Session& session) {
  has_promises_ |= session.is_lasting();
  while (!session.unreleased.empty()) Release(session, session.unreleased.begin()->first);
  for (const auto& [filter, options] : session.subscriptions)
    filters_.Remove(filter, session.number);
  if (session.has_memo) changes_.push_back(session_memos_.Delete(session.number));
  if (session.has_memo_of_released)
    changes_.push_back(unreleased_memos_.Delete(UnreleasedMemo(session, 0)));
  with_new_releases_.erase(session.number);
  Resize(session, session.bytes, 0);
  changed_.erase(session.number);
  by_name_.erase({session.user, session.client_id});
  by_number_.erase(std::uint64_t{session.number});
}

void Sessions::SetExpiry(Session& session, std::uint32_t expiry_s) {
  if (std::exchange(session.expiry_s, expiry_s) == expiry_s) return;
  changed_.insert(session.number);
  has_promises_ = true;
}

std::optional<Will> Sessions::SetWill(Session& session, std::optional<Will> will) {
  if (session.will || will) Resize(session, BytesOfWill(session.will), BytesOfWill(will));
  return std::exchange(session.will, std::move(will));
}

void Sessions::Subscribe(Session& session, const std::string& filter,
                         const SubscriptionOptions& options) {
  const auto [entry, is_new] = session.subscriptions.try_emplace(filter, options);
  if (!is_new && std::exchange(entry->second, options) == options) return;
  Resize(session, 0, is_new ? BytesOfFilter(filter) : 0);
  filters_.Set(filter, session.number, options);
  has_promises_ |= session.is_lasting();
}

bool Sessions::Unsubscribe(Session& session, const std::string& filter) {
  if (session.subscriptions.erase(filter) == 0) return false;
  Resize(session, BytesOfFilter(filter), 0);
  filters_.Remove(filter, session.number);
  has_promises_ |= session.is_lasting();
  return true;
}

bool Sessions::has_room_for_unreleased() const { return unreleased_ < kMostUnreleased; }

std::optional<storage::Mutation> Sessions::AwaitRelease(Session& session, std::uint16_t packet_id,
                                                        std::uint64_t digest) {
  unreleased_ += session.unreleased.contains(packet_id) ? 0 : 1;
  session.unreleased[packet_id] = {.digest = digest, .has_memo = session.is_lasting()};
  if (!session.is_lasting()) return std::nullopt;
  return unreleased_memos_.Put({UnreleasedMemo(session, packet_id), Long(digest)});
}

void Sessions::AwaitReleaseOfUnlogged(Session& session, std::uint16_t packet_id,
                                      std::uint64_t digest) {
  std::optional<storage::Mutation> memo = AwaitRelease(session, packet_id, digest);
  if (!memo) return;
  changes_.push_back(*std::move(memo));
  has_promises_ = true;
}

void Sessions::Release(Session& session, std::uint16_t packet_id) {
  const auto released = session.unreleased.extract(packet_id);
  if (!released) return;
  --unreleased_;
  if (!released.mapped().has_memo) return;
  session.released.Add(packet_id, released.mapped().digest);
  with_new_releases_.insert(session.number);
  changes_.push_back(unreleased_memos_.Delete(UnreleasedMemo(session, packet_id)));
  has_promises_ = true;
}

relay::StateChanges Sessions::TakeChanges() {
  for (const std::uint64_t number : std::exchange(changed_, {})) {
    Session& session = at(number);
    const bool needs_memo = session.is_lasting() || session.will;
    if (needs_memo) changes_.push_back(session_memos_.Put({number, Encode(session)}));
    if (std::exchange(session.has_memo, needs_memo) && !needs_memo)
      changes_.push_back(session_memos_.Delete(number));
  }
  for (const std::uint64_t number : std::exchange(with_new_releases_, {})) {
    Session& session = at(number);
    changes_.push_back(
        unreleased_memos_.Put({UnreleasedMemo(session, 0), session.released.Encode()}));
    session.has_memo_of_released = true;
  }
  has_promises_ = false;
  return std::exchange(changes_, {});
}

}  // namespace forebay::mqtt::broker
