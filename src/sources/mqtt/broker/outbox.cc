#include "sources/mqtt/broker/outbox.h"

#include <algorithm>

#include "sources/mqtt/broker/limits.h"
#include "sources/mqtt/messages/fields.h"

namespace forebay::mqtt::broker {
namespace {

constexpr std::size_t kDeliveryBytes = 80;
constexpr std::size_t kMostInFlight = 128;
// Some clients hang up on a message that they cannot read, and would do so for ever.
constexpr int kMostTimesSent = 5;

// All of the PUBLISH but its body.
std::string HeadOf(const Delivery& delivery, Version version, Instant now) {
  const Post& post = *delivery.post;
  std::string properties;
  if (version == Version::k5) {
    properties = post.properties;
    if (post.expires_at != kNever)
      properties +=
          Number(kMessageExpiry,
                 std::max<std::int64_t>(
                     0, std::chrono::ceil<std::chrono::seconds>(post.expires_at - now).count()));
    for (const std::uint32_t id : delivery.subscription_ids)
      properties += Number(kSubscriptionId, id);
  }
  const std::string fields = Text(post.topic) +
                             (delivery.qos > 0 ? Integer(delivery.packet_id, 2) : "") +
                             Properties(version, properties);
  const int flags =
      (delivery.times_sent > 0 ? 8 : 0) | delivery.qos << 1 | (delivery.retain ? 1 : 0);
  return Integer(static_cast<int>(PacketType::kPublish) << 4 | flags, 1) +
         VariableInteger(fields.size() + post.body.size()) + fields;
}

}  // namespace

SharedPost PostOffice::MakePost(const Publish& publish, Instant now) {
  const MqttMessage& message = publish.message;
  auto post = std::make_unique<const Post>(Post{
      message.topic, message.body, publish.properties, static_cast<std::uint8_t>(message.qos),
      message.retained,
      publish.lifetime_s ? publish.held_since.value_or(now) + 1s * *publish.lifetime_s : kNever});
  bytes += post->bytes();
  return {post.release(), [this](const Post* gone) {
            const std::unique_ptr<const Post> owned(gone);
            bytes -= owned->bytes();
          }};
}

Outbox::~Outbox() { office_.bytes -= kDeliveryBytes * (waiting_.size() + in_flight_.size()); }

void Outbox::Add(Delivery delivery) {
  const std::size_t size = delivery.post->bytes();
  ShrinkTo(kMostQueuedBytes - std::min(size, kMostQueuedBytes));
  bytes_ += size;
  office_.bytes += kDeliveryBytes;
  waiting_.push_back(std::move(delivery));
}

void Outbox::Forget(List& list, List::iterator delivery) {
  bytes_ -= delivery->post->bytes();
  office_.bytes -= kDeliveryBytes;
  list.erase(delivery);
}

// Those that await a resend are at the front of `waiting_`, and keep their ids.
std::uint16_t Outbox::FreePacketId() {
  do {
    ++last_id_;
  } while (last_id_ == 0 || std::ranges::count(in_flight_, last_id_, &Delivery::packet_id) > 0);
  return last_id_;
}

void Outbox::Write(Version version, const Capacity& capacity, Instant now, std::size_t enough,
                   std::string& out) {
  while (!mid_packet() && !waiting_.empty() && out.size() < enough) {
    Delivery& next = waiting_.front();
    if (next.times_sent == 0 && now > next.post->expires_at) {
      Forget(waiting_, waiting_.begin());
      continue;
    }
    if (next.qos > 0 &&
        in_flight_.size() >= std::min<std::size_t>(capacity.in_flight, kMostInFlight))
      return;
    if (next.qos > 0 && next.packet_id == 0) next.packet_id = FreePacketId();
    const std::string head = HeadOf(next, version, now);
    if (head.size() + next.post->body.size() > capacity.packet_bytes) {
      ++office_.dropped;
      Forget(waiting_, waiting_.begin());
      continue;
    }
    out += head;
    writing_ = next.post;
    written_ = 0;
    bytes_ += writing_->bytes();
    ++next.times_sent;
    next.qos > 0 ? in_flight_.splice(in_flight_.end(), waiting_, waiting_.begin())
                 : Forget(waiting_, waiting_.begin());
    WriteRest(enough, out);
  }
}

void Outbox::WriteRest(std::size_t enough, std::string& out) {
  if (!mid_packet()) return;
  const std::string_view part =
      std::string_view(writing_->body).substr(written_, enough - std::min(enough, out.size()));
  out += part;
  written_ += part.size();
  if (written_ == writing_->body.size()) bytes_ -= std::exchange(writing_, nullptr)->bytes();
}

void Outbox::OnAcknowledged(std::uint16_t packet_id) {
  const auto found = std::ranges::find(in_flight_, packet_id, &Delivery::packet_id);
  if (found != in_flight_.end()) Forget(in_flight_, found);
}

void Outbox::OnDisconnected() {
  if (mid_packet()) bytes_ -= std::exchange(writing_, nullptr)->bytes();
  if (!in_flight_.empty() && in_flight_.front().times_sent >= kMostTimesSent) {
    ++office_.dropped;
    Forget(in_flight_, in_flight_.begin());
    for (Delivery& later : in_flight_) later.times_sent = 1;
  }
  for (auto next = waiting_.begin(); next != waiting_.end();) {
    if (const auto delivery = next++; delivery->qos == 0) Forget(waiting_, delivery);
  }
  waiting_.splice(waiting_.begin(), in_flight_);
}

bool Outbox::ShrinkTo(std::size_t bytes) {
  const bool any = !waiting_.empty();
  for (; bytes_ > bytes && !waiting_.empty(); ++office_.dropped) Forget(waiting_, waiting_.begin());
  return any;
}

void Outbox::KeepOnly(const std::function<bool(std::string_view topic)>& allowed) {
  for (auto next = waiting_.begin(); next != waiting_.end();) {
    if (const auto delivery = next++; !allowed(delivery->post->topic)) Forget(waiting_, delivery);
  }
}

}  // namespace forebay::mqtt::broker
