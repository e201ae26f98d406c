// An OPC UA server, as the services that the relay asks it for. It holds no policy, so the
// simulation can stand in for it. For one thread.
//
// A call waits for its answer, for a bounded time. Unavailable means that the connection is over,
// and that the server may or may not have done it. Any other failure is the server's refusal.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/clock.h"
#include "sources/opcua/status_code.h"
#include "sources/opcua/values.h"

namespace forebay::opcua {

// Every time here is by the server's clock or the device's, in microseconds since 1970.
struct Sample {
  std::string variant;  // in the binary encoding; empty for no value
  StatusCode status = 0;
  std::optional<std::int64_t> source_us;
  std::optional<std::int64_t> server_us;

  std::optional<std::int64_t> time_us() const { return source_us ? source_us : server_us; }
};

struct Span {
  std::int64_t from_us = 0;
  std::int64_t to_us = 0;
};

// A notification message, or a keep-alive.
struct Notification {
  struct Change {
    std::uint32_t handle = 0;
    Sample sample;
  };
  enum class News { kKeepAlive, kChanges, kExpired, kTakenAway };

  std::uint32_t subscription = 0;
  std::uint32_t number = 0;  // a keep-alive has that of the next message
  std::int64_t published_us = 0;
  News news = News::kKeepAlive;
  std::vector<Change> changes;
  bool more = false;                          // the queues hold more than it could take
  std::vector<std::uint32_t> unacknowledged;  // the numbers that the server still keeps
};

struct SubscriptionTerms {
  std::uint32_t id = 0;
  Duration publishing_interval{};
  std::uint32_t keep_alive_count = 0;  // these two count publishing intervals
  std::uint32_t lifetime_count = 0;
  bool operator==(const SubscriptionTerms&) const = default;
};

// A monitored item, as it is asked for and then as it is granted.
struct ItemTerms {
  NodeId node;
  std::uint32_t handle = 0;  // our name for it
  std::uint32_t id = 0;      // the server's
  Duration sampling_interval{};
  std::uint32_t queue_size = 0;
  StatusCode status = 0;
};

struct ServerFacts {
  Namespaces namespaces;
  std::int64_t started_us = 0;
  std::int64_t now_us = 0;
};

struct HistoryPage {
  std::vector<Sample> samples;
  std::string continuation;  // empty after the last page
};

enum class Attribute : std::uint8_t { kValue = 13, kAccessLevel = 17 };

inline bool IsLinkFailure(const Status& status) { return status.code() == Code::kUnavailable; }

class Server {
 public:
  // Bounds the size of one stored event.
  static constexpr std::uint32_t kMostChangesInAMessage = 10'000;

  virtual ~Server() = default;

  // Takes up the session that `ticket` names, if the server still has it, and otherwise opens one.
  // Returns the ticket for next time, since each works only once.
  virtual Result<std::string> Connect(const std::string& ticket) = 0;
  // The server keeps the session and its subscription until they expire.
  virtual void Disconnect() = 0;

  virtual Result<ServerFacts> ReadFacts() = 0;
  // Lists of any length are split as the server's limits require.
  virtual Result<std::vector<Sample>> Read(const std::vector<NodeId>& nodes,
                                           Attribute attribute) = 0;
  // Adds the structure that has this binary encoding, and those inside it.
  virtual Status Describe(const NodeId& encoding, Definitions& definitions) = 0;
  // The raw values of a span, oldest first.
  virtual Result<HistoryPage> ReadHistory(const NodeId& node, Span span,
                                          const std::string& continuation) = 0;

  virtual Result<SubscriptionTerms> CreateSubscription(const SubscriptionTerms& terms) = 0;
  // Asks the server to keep it even through its own restart. Few can.
  virtual Status MakeDurable(std::uint32_t subscription, Duration span) = 0;
  // This also begins its lifetime anew. NotFound if this session has no such subscription.
  virtual Result<SubscriptionTerms> ModifySubscription(const SubscriptionTerms& terms) = 0;
  virtual Status TransferSubscription(std::uint32_t subscription) = 0;
  virtual Status DeleteSubscription(std::uint32_t subscription) = 0;

  // These two write the server's answers into `items`.
  virtual Status CreateItems(std::uint32_t subscription, std::span<ItemTerms> items) = 0;
  virtual Status ModifyItems(std::uint32_t subscription, std::span<ItemTerms> items) = 0;
  virtual Status DeleteItems(std::uint32_t subscription, std::span<const ItemTerms> items) = 0;
  // With only their handles and ids.
  virtual Result<std::vector<ItemTerms>> ListItems(std::uint32_t subscription) = 0;

  // Does not wait. Each request gets one answer, in any order, unless the connection ends.
  virtual Status Publish(std::uint32_t subscription, const std::vector<std::uint32_t>& acks) = 0;
  // The answers that have come. ResourceExhausted means too many requests, DeadlineExceeded that
  // one has waited too long, and NotFound that the session has no subscription.
  virtual std::vector<Result<Notification>> TakeAnswers() = 0;
  virtual Result<Notification> Republish(std::uint32_t subscription, std::uint32_t number) = 0;
};

}  // namespace forebay::opcua
