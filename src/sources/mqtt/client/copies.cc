#include "sources/mqtt/client/copies.h"

#include <algorithm>
#include <sstream>

#include "base/crypto.h"
#include "sources/mqtt/messages/packets.h"

namespace forebay::mqtt {
namespace {

constexpr std::uint64_t kStateMemo = 0;
constexpr std::uint64_t kFirstRetainedMemo = std::uint64_t{1} << 61;
constexpr std::size_t kMostRetained = 100'000;
constexpr int kIds = 65'535;
// Far fewer than there are ids, so one that is remembered has not come round again.
constexpr std::size_t kMostRemembered = 4 * kReceiveMaximum;
// A broker that takes the lowest free id cannot rise for longer than it has messages in flight.
constexpr int kStepsToTrust = 2 * kReceiveMaximum;
constexpr int kEnoughStepsOfOne = 64;
constexpr std::size_t kRecentOverlaps = 8;
constexpr Duration kBetweenPings = 1s;

// A batch's memo has these, one after another, with the lowest byte first.
constexpr int kIdBytes = 2;
constexpr int kDigestBytes = 8;

void AppendNumber(std::uint64_t number, int bytes, std::string& out) {
  for (int i = 0; i < bytes; ++i) out += static_cast<char>(number >> 8 * i);
}

std::uint64_t TakeNumber(int bytes, std::string_view& in) {
  std::uint64_t number = 0;
  for (int i = 0; i < bytes; ++i)
    number |= std::uint64_t{static_cast<unsigned char>(in[i])} << 8 * i;
  in.remove_prefix(bytes);
  return number;
}

}  // namespace

Copies::Copies(const relay::SourceState& state, const Clock& clock)
    : memos_(state.Open("packets")), clock_(clock), stored_state_(EncodeState()) {}

Status Copies::Load() {
  return memos_.ForEach([this](const storage::Memo& memo) {
    if (memo.name == kStateMemo) return DecodeState(stored_state_ = memo.value);
    if (memo.name >= kFirstRetainedMemo) {
      for (std::string_view rest = memo.value; rest.size() >= kDigestBytes;)
        retained_.insert(TakeNumber(kDigestBytes, rest));
      retained_memos_ = std::max(retained_memos_, memo.name - kFirstRetainedMemo + 1);
      return;
    }
    for (std::string_view rest = memo.value; rest.size() >= kIdBytes + kDigestBytes;) {
      const auto packet_id = static_cast<std::uint16_t>(TakeNumber(kIdBytes, rest));
      Remember(packet_id, {TakeNumber(kDigestBytes, rest), memo.name});
    }
    batches_[memo.name].acknowledged = true;
    open_batch_ = std::max(open_batch_, memo.name + 1);
  });
}

// A line of three numbers, and a line for each overlap.
std::string Copies::EncodeState() const {
  std::string text = fmt::format("{} {} {}", last_id_, steps_to_trust_, steps_of_one_);
  for (const Overlap& overlap : overlaps_) {
    text += fmt::format("\n{}", overlap.digest);
    for (const std::uint32_t id : overlap.subscription_ids) text += fmt::format(" {}", id);
  }
  return text;
}

void Copies::DecodeState(const std::string& stored) {
  std::istringstream lines(stored);
  lines >> last_id_ >> steps_to_trust_ >> steps_of_one_;
  for (std::string line; std::getline(lines >> std::ws, line);) {
    std::istringstream fields(line);
    Overlap& overlap = overlaps_.emplace_back();
    fields >> overlap.digest;
    for (std::uint32_t id = 0; fields >> id;) overlap.subscription_ids.insert(id);
  }
}

void Copies::OnConnected(bool session_present) {
  if (!session_present) {
    while (!batches_.empty()) Forget(batches_.begin()->first);
    overlaps_.clear();
    ForgetRetained();
    last_id_ = steps_of_one_ = 0;
  }
  for (auto& [name, batch] : batches_) batch.pinged = false;
  // The broker gets time to resend.
  may_ping_at_ = clock_.Now() + (batches_.empty() ? 0s : kBetweenPings);
}

std::uint64_t Copies::DigestOf(const MqttMessage& message) {
  const std::uint64_t digest =
      Digest(scratch_.assign(message.topic).append(1, '\0').append(message.body));
  if (scratch_.size() > (1 << 20)) std::string().swap(scratch_);
  return digest;
}

bool Copies::IsRetainedCopy(const MqttMessage& message) {
  const std::uint64_t digest = DigestOf(message);
  if (retained_.contains(digest)) return true;
  if (retained_.size() < kMostRetained) {
    retained_.insert(digest);
    AppendNumber(digest, kDigestBytes, open_retained_memo_);
  }
  return false;
}

void Copies::ForgetRetained() {
  while (retained_memos_ > 0)
    changes_.push_back(memos_.Delete(kFirstRetainedMemo + --retained_memos_));
  retained_ = {};
}

bool Copies::IsCopy(const MqttMessage& message) {
  if (message.qos == 0 && message.subscription_ids.empty()) return false;
  const std::uint64_t digest = DigestOf(message);
  if (message.qos > 0) {
    if (IsResent(message, digest)) return true;
    FollowIds(message);
    Remember(message.packet_id, {digest, open_batch_});
    AppendNumber(message.packet_id, kIdBytes, open_memo_);
    AppendNumber(digest, kDigestBytes, open_memo_);
  }
  return IsOverlap(message, digest);
}

bool Copies::IsResent(const MqttMessage& message, std::uint64_t digest) {
  const auto earlier = received_.find(message.packet_id);
  if (earlier == received_.end()) return false;
  if (!message.resent || earlier->second.digest != digest) {
    steps_to_trust_ = kStepsToTrust;
    return false;
  }
  Batch& batch = batches_.at(earlier->second.batch);
  // No broker reuses an id that was never acknowledged.
  if (batch.acknowledged && steps_to_trust_ > 0) return false;
  batch.pinged = false;
  return true;
}

void Copies::FollowIds(const MqttMessage& message) {
  const int step = last_id_ == 0 ? 1 : (message.packet_id - last_id_ + kIds) % kIds;
  if (step == 0 || step > kIds - kReceiveMaximum) {
    // A message that is resent after it was forgotten says nothing of how ids are chosen.
    if (message.resent) return;
    steps_to_trust_ = kStepsToTrust;
  }
  last_id_ = message.packet_id;
  if (steps_to_trust_ > 0) {
    --steps_to_trust_;
    steps_of_one_ = 0;
  } else if (steps_of_one_ < kEnoughStepsOfOne) {
    steps_of_one_ = step == 1 ? steps_of_one_ + 1 : 0;
  } else {
    skipped_ids_ += step - 1;
  }
}

// Each filter brings each message once. So two equal messages are stored twice, in whatever order
// their copies come.
bool Copies::IsOverlap(const MqttMessage& message, std::uint64_t digest) {
  const std::vector<std::uint32_t>& ids = message.subscription_ids;
  const auto is_in_force = [this](std::uint32_t id) { return ids_in_force_.contains(id); };
  if (ids.empty() || message.retained || message.too_large ||
      !std::ranges::all_of(ids, is_in_force))
    return false;
  for (Overlap& earlier : overlaps_) {
    const auto brought_it = [&](std::uint32_t id) { return earlier.subscription_ids.contains(id); };
    if (earlier.digest != digest || std::ranges::any_of(ids, brought_it)) continue;
    earlier.subscription_ids.insert(ids.begin(), ids.end());
    return true;
  }
  overlaps_.push_back({digest, {ids.begin(), ids.end()}});
  if (overlaps_.size() > kRecentOverlaps) overlaps_.pop_front();
  return false;
}

void Copies::SetSubscriptionIds(std::set<std::uint32_t> in_force) {
  ids_in_force_ = std::move(in_force);
  std::erase_if(overlaps_, [&](const Overlap& overlap) {
    return !std::ranges::includes(ids_in_force_, overlap.subscription_ids);
  });
}

void Copies::Remember(std::uint16_t packet_id, Received received) {
  received_[packet_id] = received;
  batches_[received.batch].packet_ids.push_back(packet_id);
  ++remembered_;
}

void Copies::Forget(std::uint64_t batch) {
  const auto gone = batches_.extract(batch);
  for (const std::uint16_t packet_id : gone.mapped().packet_ids) {
    const auto entry = received_.find(packet_id);
    if (entry != received_.end() && entry->second.batch == batch) received_.erase(entry);
  }
  remembered_ -= gone.mapped().packet_ids.size();
  changes_.push_back(memos_.Delete(batch));
}

std::vector<storage::Mutation> Copies::TakeMemos() {
  if (!open_memo_.empty())
    changes_.push_back(memos_.Put({open_batch_++, std::exchange(open_memo_, "")}));
  if (!open_retained_memo_.empty())
    changes_.push_back(memos_.Put(
        {kFirstRetainedMemo + retained_memos_++, std::exchange(open_retained_memo_, "")}));
  while (remembered_ > kMostRemembered) Forget(batches_.begin()->first);
  if (std::string state = EncodeState(); state != stored_state_)
    changes_.push_back(memos_.Put({kStateMemo, stored_state_ = std::move(state)}));
  return std::exchange(changes_, {});
}

bool Copies::OnAcknowledged() {
  for (auto& [name, batch] : batches_) batch.acknowledged = true;
  return !batches_.empty() && clock_.Now() >= may_ping_at_;
}

void Copies::OnPinged() {
  for (auto& [name, batch] : batches_) batch.pinged = true;
  may_ping_at_ = clock_.Now() + kBetweenPings;
}

void Copies::OnPingAnswered() {
  for (auto batch = batches_.begin(); batch != batches_.end();) {
    const auto& [name, state] = *batch++;
    if (state.pinged) Forget(name);
  }
}

}  // namespace forebay::mqtt
