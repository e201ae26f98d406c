// The messages that wait for one subscriber. They are only in memory.
#pragma once

#include <functional>
#include <list>
#include <memory>

#include "sources/mqtt/broker/requests.h"

namespace forebay::mqtt::broker {

// A message as subscribers get it. All of their outboxes share it.
struct Post {
  std::string topic;
  std::string body;
  std::string properties;  // as in Publish
  std::uint8_t qos = 0;
  bool retain = false;
  Instant expires_at = kNever;

  // What it counts as against a limit.
  std::size_t bytes() const { return topic.size() + body.size() + properties.size() + 160; }
};
using SharedPost = std::shared_ptr<const Post>;

// What all posts and outboxes of a broker hold. It must outlive them.
struct PostOffice {
  SharedPost MakePost(const Publish& publish, Instant now);

  std::size_t bytes = 0;
  std::int64_t dropped = 0;  // deliveries that were given up; its owner resets this
};

struct Delivery {
  SharedPost post;
  std::uint8_t qos = 0;  // 0 or 1
  bool retain = false;
  std::vector<std::uint32_t> subscription_ids;
  // The outbox fills these in.
  std::uint16_t packet_id = 0;
  std::uint8_t times_sent = 0;
};

class Outbox {
 public:
  explicit Outbox(PostOffice& office) : office_(office) {}
  Outbox(const Outbox&) = delete;
  ~Outbox();

  // Past kMostQueuedBytes, the oldest that wait are dropped.
  void Add(Delivery delivery);
  // Appends to `out` until that has about `enough` bytes. It may stop in the middle of a packet.
  void Write(Version version, const Capacity& capacity, Instant now, std::size_t enough,
             std::string& out);
  // Appends only more of that packet. Nothing else may be sent until mid_packet() is false.
  void WriteRest(std::size_t enough, std::string& out);
  bool mid_packet() const { return writing_ != nullptr; }
  void OnAcknowledged(std::uint16_t packet_id);
  // Messages at QoS 0 go, and those without an acknowledgement will be sent again.
  void OnDisconnected();

  // Drops the oldest that wait, until at most `bytes` are left. False if none waited.
  bool ShrinkTo(std::size_t bytes);
  // Forgets the waiting messages whose topic the subscriber may no longer receive.
  void KeepOnly(const std::function<bool(std::string_view topic)>& allowed);
  std::size_t bytes() const { return bytes_; }

 private:
  using List = std::list<Delivery>;

  void Forget(List& list, List::iterator delivery);
  std::uint16_t FreePacketId();

  PostOffice& office_;
  List waiting_;
  List in_flight_;
  std::size_t bytes_ = 0;  // of both lists, and of the post being written
  SharedPost writing_;
  std::size_t written_ = 0;  // of its body
  std::uint16_t last_id_ = 0;
};

}  // namespace forebay::mqtt::broker
