#include "sources/mqtt/broker/recorder.h"

namespace forebay::mqtt::broker {
namespace {

constexpr std::size_t kMostUnsyncedBytes = 8 << 20;
constexpr std::size_t kMostUnwrittenStateBytes = 1 << 20;
constexpr std::size_t kBytesBesideTheBody = 200;
// Longer than min_sync_interval_ms can be. After that, screens matter more than waiting for the
// disk.
constexpr Duration kLongestBehind = 15s;

}  // namespace

Recorder::Recorder(const relay::Port& port, EncodeMessage encode,
                   MessageStore::TakeState before_events, MessageStore::TakeState after_events)
    : port_(port),
      clock_(port.clock()),
      encode_(std::move(encode)),
      before_events_(std::move(before_events)),
      after_events_(std::move(after_events)),
      intake_(port.OpenPullIntake()),
      gaps_(port, intake_) {}

Status Recorder::Load(const Logging& logging) {
  if (store_ && logging == logging_) return Ok();
  RETURN_IF_ERROR(gaps_.Load());
  if (store_) {
    store_->nodes().StopWaiting();
    store_->Flush();
  }
  store_.emplace(port_, intake_, logging, encode_,
                 [this] { return std::exchange(with_events_, {}); });
  const Status loaded = store_->Load();
  logging_ = loaded.ok() ? logging : Logging();
  return loaded;
}

bool Recorder::is_stuck() const { return unwritten_state_bytes_ > kMostUnwrittenStateBytes; }

void Recorder::StoreState(relay::StateChanges state, std::uint64_t awaited_turn) {
  if (state.empty() && awaited_turn == 0) return;
  std::size_t bytes = 0;
  for (const storage::Mutation& memo : state) bytes += memo.value.size() + kBytesBesideTheBody;
  unwritten_state_bytes_ += bytes;
  // Only a sync wakes the broker.
  const auto sync = awaited_turn != 0 || is_stuck() ? storage::Sync::kYes : storage::Sync::kNo;
  state_turns_.push_back({awaited_turn, intake_.StoreState(std::move(state), sync), bytes});
}

void Recorder::Stage() {
  if (is_stuck()) return;
  StoreState(before_events_(), 0);
  intake_.Step();
}

void Recorder::Look() {
  for (; !state_turns_.empty() && intake_.IsCommitted(state_turns_.front().commit);
       state_turns_.pop_front()) {
    synced_.state = std::max(synced_.state, state_turns_.front().turn);
    unwritten_state_bytes_ -= state_turns_.front().bytes;
  }
  Stage();
  for (; !event_turns_.empty() && event_turns_.front().last <= intake_.durable();
       event_turns_.pop_front()) {
    synced_.events = event_turns_.front().turn;
    unsynced_bytes_ -= event_turns_.front().bytes;
  }
  Assess();
}

void Recorder::Assess() {
  const Instant now = clock_.Now();
  const bool behind = intake_.is_behind() || is_stuck() || unsynced_bytes_ > kMostUnsyncedBytes;
  behind_since_ = behind ? std::min(behind_since_, now) : kNever;
  const relay::Vacancy vacancy = port_.vacancy();
  const char* cause = nullptr;
  if (behind && now > behind_since_ + kLongestBehind) cause = "the log cannot be written";
  if (vacancy == relay::Vacancy::kNone || !intake_.obstacle().ok()) cause = "the log is full";
  if (vacancy == relay::Vacancy::kPaused) cause = "intake is paused";
  room_ = cause != nullptr ? Room::kNone : behind ? Room::kBehind : Room::kOpen;
  obstacle_ = cause == nullptr
                  ? Ok()
                  : Fail(Code::kResourceExhausted,
                         "{}, so acknowledgements wait, and messages at QoS 0 are lost", cause);
}

std::uint64_t Recorder::Store(MqttMessage message, std::optional<storage::Mutation> state) {
  FOREBAY_CHECK(room_ != Room::kNone);
  const std::size_t bytes = message.topic.size() + message.body.size() + kBytesBesideTheBody;
  bytes_of_turn_ += bytes;
  unsynced_bytes_ += bytes;
  if (unsynced_bytes_ > kMostUnsyncedBytes) room_ = Room::kBehind;
  gaps_.OnStored();
  if (message.qos == 0) gaps_.OnQos0();
  if (state) with_events_.push_back(*std::move(state));
  store_->Add(std::move(message));
  return turn_;
}

void Recorder::Drop(Gaps::Cause cause) {
  // The message may be a Sparkplug birth.
  if (gaps_.OnDropped(cause)) store_->nodes().OnDisconnected();
}

std::uint64_t Recorder::AwaitState() { return awaited_state_ = turn_; }

void Recorder::OnStopping() {
  store_->nodes().StopWaiting();
  gaps_.SaveSoon();
}

void Recorder::Flush() {
  const std::int64_t now_us = clock_.WallMicros();
  const storage::Sequence before = intake_.offered();
  gaps_.Step(room_ == Room::kOpen, event_turns_.empty() ? now_us : event_turns_.front().at_us);
  store_->nodes().Step();
  store_->Flush();
  if (bytes_of_turn_ > 0 || intake_.offered() > before)
    event_turns_.push_back({turn_, intake_.offered(), std::exchange(bytes_of_turn_, 0), now_us});
  if (!is_stuck()) {
    Stage();
    StoreState(after_events_(),
               std::exchange(staged_state_, awaited_state_) < awaited_state_ ? awaited_state_ : 0);
  }
  ++turn_;
  if (intake_.is_behind()) Assess();
}

}  // namespace forebay::mqtt::broker
