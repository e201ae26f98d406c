// What the broker knows of one connection.
#pragma once

#include <list>

#include "sources/mqtt/broker/replies_due.h"
#include "sources/mqtt/broker/sessions.h"

namespace forebay::mqtt::broker {

struct Connection {
  enum class Phase {
    kStranger,
    kWelcoming,  // its CONNACK waits for a sync, and so do its further packets
    kOpen,
    kClosing,  // it still gets what it is owed
    kClosed,
  };

  bool is_live() const { return phase < Phase::kClosing; }
  Version version() const { return reader.version().value_or(Version::k311); }

  ConnectionId id = 0;
  Phase phase = Phase::kStranger;
  Instant phase_began_at;
  relay::Client client;
  std::string certified_name;
  Session* session = nullptr;  // while it is kWelcoming or kOpen
  Capacity capacity;
  Duration keepalive{};

  RequestReader reader;
  Instant heard_at;
  Instant rested_at;           // from the work that its subscriptions have caused
  bool was_cut_short = false;  // its reader may have whole requests, which wait for that rest
  bool has_sent_qos_0 = false;
  bool is_gone = false;     // a write has failed
  bool is_held_up = false;  // the broker reads nothing from it, for reasons of the broker's own
  bool has_just_stored = false;   // and the disk has been behind since
  std::size_t granted_bytes = 0;  // for the large packet that it is sending
  Instant ping_answer_due_at;     // while it is held up

  std::list<Publish> held;  // at QoS 1 or 2, until the log has room
  std::size_t held_bytes = 0;
  RepliesDue replies;
  std::string farewell;  // its last packet
};

}  // namespace forebay::mqtt::broker
