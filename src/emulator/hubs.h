// An Event Hubs namespace: its hubs, its keys, and the faults that are switched on.
#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/mutex.h"
#include "emulator/entra.h"

namespace forebay::emulator {

std::int64_t WallMillis();
// Puts the service's clock so far ahead of the machine's.
void SetClockAhead(std::int64_t seconds);

struct StoredEvent {
  std::int64_t sequence = 0;
  std::int64_t offset = 0;
  std::int64_t enqueued_ms = 0;
  std::string message;  // as readers get it
};

struct Partition {
  std::deque<StoredEvent> events;
  std::int64_t next_sequence = 0;
  std::int64_t next_offset = 0;
  StoredEvent last{-1, -1, -62135596800000};  // without its message; outlives retention
  std::optional<std::int64_t> stale_begin;    // what it is described as beginning at
  bool undescribable = false;
  bool busy = false;  // every call about it is throttled

  // Stamps an encoded AMQP message with its position, and keeps it.
  void Append(std::string_view message, const std::optional<std::string>& partition_key = {});
};

struct Hub {
  std::int64_t created_at_ms = 0;
  std::deque<Partition> partitions;
  std::size_t turn = 0;
  bool replicated = false;

  Partition& Route(const std::optional<std::string>& partition_key);
};

struct Policy {
  std::string key;
  bool listen = false;
  bool send = false;
};

// What a verified token allows.
struct Claim {
  Policy policy;
  std::string path;  // under the namespace, in lower case; empty for all of it
  std::int64_t expires_ms = 0;
};

struct HubFaults {
  bool outage = false;
  bool silence = false;
  std::int64_t deliver_earlier =
      0;  // a new reader also gets so many events that it did not ask for
  std::int64_t max_message_bytes = 1 << 20;
  bool close_at_attach = false;  // a reader's attach ends its connection
  bool firewall = false;
  bool local_auth_disabled = false;
  bool missing_role = false;
  std::int64_t busy_calls = 0;  // so many management calls are throttled, as if by other readers
  std::int64_t busy_sends = 0;
  // Each increase affects the links that exist at that moment.
  int detach_links = 0;
  int mute_links = 0;
};

struct Namespace {
  Entra entra;

  Mutex mutex;
  std::map<std::string, Hub> hubs ABSL_GUARDED_BY(mutex);  // by lower-case name
  std::map<std::string, Policy> policies ABSL_GUARDED_BY(mutex);
  HubFaults faults ABSL_GUARDED_BY(mutex);
  std::map<std::string, std::int64_t> counters ABSL_GUARDED_BY(mutex);
  std::deque<std::int64_t> recent_calls_ms ABSL_GUARDED_BY(mutex);  // to $management
  std::function<void()> on_change = [] {};

  // Nothing unless the token is well signed, in date, and covers `audience`.
  std::optional<Claim> Verify(const std::string& token, const std::string& audience) const
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex);
};

// An address or URL as a lower-case path under the namespace.
std::string EntityPath(const std::string& address);

// What one transfer from a producer holds: one event, or the events of a batch.
struct Transfer {
  std::optional<std::string> partition_key;
  std::vector<std::string_view> messages;
};
Transfer Unpack(std::string_view transfer);

// A message whose body is one data section.
std::string DataMessage(std::string_view body);

}  // namespace forebay::emulator
