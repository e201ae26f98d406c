// One connection to an Event Hubs namespace, with its tokens and $management. For one thread.
#pragma once

#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "amqp/connection.h"
#include "amqp/request_channel.h"
#include "base/rate_limit.h"
#include "sources/eventhubs/credential.h"
#include "sources/eventhubs/describe.h"
#include "sources/eventhubs/errors.h"
#include "sources/eventhubs/options.h"

namespace forebay::eventhubs {

// What outlives a connection.
struct Caller {
  Credential credential;
  Right right = Right::kListen;
  // Azure allows 50 management calls a second, for all the readers of a consumer group together.
  RateLimit management_calls{100ms, 15};
  // Called each time the service answers one with a request to wait. The call is then made again.
  std::function<void(const Status&)> on_throttled = [](const Status& /*cause*/) {};
  // Those whose last description was answered with such a request.
  std::set<std::string> busy_partitions;
};

// Callbacks run inside Pump. A refused token, or a failure to describe the hub itself, fails the
// connection.
class Client {
 public:
  using OnFacts = std::function<void(const relay::HubFacts&)>;

  Client(net::ByteStream& stream, const Options& options, Caller& caller);

  // Puts a token for a link's address, and from then on renews it before it expires.
  void Authorize(const std::string& address, std::function<void()> then);
  // Describes the hub, and then those of its partitions that are `wanted`.
  void Describe(std::function<bool(const std::string&)> wanted, OnFacts then,
                const std::optional<relay::TimeSearch>& search = std::nullopt);
  std::unique_ptr<amqp::Link> Open(amqp::LinkOptions options) {
    return connection_.Open(std::move(options));
  }

  // Waits no longer than `deadline`. A failure is final.
  Status Pump(Instant deadline);
  // Since when the service has owed an answer and sent nothing; kNever if it owes none.
  Instant silent_since() const;
  void Abort(const Status& cause) { failure_.Update(cause); }
  // For a sender, this adds the service's own words.
  Status Explain(const amqp::Error& error) const;

 private:
  struct Call {
    amqp::Properties properties;
    std::function<void(const Result<amqp::Fields>&)> then;
    std::string partition;  // empty if it is about the hub
  };

  using OnPartition = std::function<void(const Result<relay::PartitionFacts>&)>;
  struct Search {
    OnPartition then;
    Instant deadline;
    std::unique_ptr<amqp::Link> link;
  };

  std::string Audience(const std::string& address) const;
  void DescribePartitions(relay::HubFacts facts, const std::vector<std::string>& partitions,
                          const OnFacts& then, const std::optional<relay::TimeSearch>& search);
  void FindTime(relay::PartitionFacts facts, const relay::TimeSearch& search, OnPartition then);
  void EndSearch(const std::string& partition, const Result<relay::PartitionFacts>& outcome);
  void MakeCall(const Call& call);
  // Ok if the request was accepted.
  Status Judge(const Result<amqp::Reply>& reply);
  void RenewTokens(Instant now);

  const Options& options_;
  Caller& caller_;
  const std::string management_address_;
  amqp::Connection connection_;
  amqp::RequestChannel cbs_;
  amqp::RequestChannel management_;
  std::map<std::string, Search> searches_;   // by partition
  std::deque<Call> calls_;                   // that wait for their turn
  std::map<std::string, Instant> renew_at_;  // by address
  Instant next_renewal_ = kNever;
  std::string last_token_;
  Status failure_;
};

std::string ReaderAddress(const Options& options, const std::string& partition);
// For a link that reads the events after this one.
std::string Selector(storage::Sequence after);

}  // namespace forebay::eventhubs
