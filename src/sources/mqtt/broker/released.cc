#include "sources/mqtt/broker/released.h"

#include <algorithm>

#include "sources/mqtt/messages/fields.h"

namespace forebay::mqtt::broker {
namespace {

constexpr std::size_t kRemembered = 32;
// A device that starts anew, and sends what it sent at its last start, then has older ids than
// these.
constexpr int kEnoughRises = 2 * kRemembered;

}  // namespace

Released::Released(std::string_view stored) {
  Fields fields{stored};
  rises_ = fields.Integer(1);
  while (!fields.rest.empty()) {
    const std::uint16_t packet_id = fields.Integer(2);
    last_.push_back({packet_id, fields.Long()});
  }
}

std::string Released::Encode() const {
  std::string out = Integer(rises_, 1);
  for (const Entry& entry : last_) out += Integer(entry.packet_id, 2) + Long(entry.digest);
  return out;
}

void Released::Add(std::uint16_t packet_id, std::uint64_t digest) {
  if (!last_.empty() && packet_id <= last_.back().packet_id) {
    last_.clear();
    rises_ = 0;
  }
  rises_ = std::min(rises_ + 1, kEnoughRises);
  if (last_.size() == kRemembered) last_.erase(last_.begin());
  last_.push_back({packet_id, digest});
}

// Of a client that often sends the same, the same message proves nothing.
bool Released::IsRepeat(std::uint16_t packet_id, std::uint64_t digest) {
  may_repeat_ = may_repeat_ && rises_ == kEnoughRises &&
                std::ranges::count(last_, digest, &Entry::digest) == 1 &&
                std::ranges::find(last_, digest, &Entry::digest)->packet_id == packet_id;
  return may_repeat_;
}

}  // namespace forebay::mqtt::broker
