// One connection to an Event Hubs namespace, with its tokens and $management. For one thread.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "amqp/connection.h"
#include "amqp/request_channel.h"
#include "sources/eventhubs/credential.h"
#include "sources/eventhubs/describe.h"
#include "sources/eventhubs/options.h"

namespace forebay::eventhubs {

// What an AMQP error condition means and what to do about it. `right` is the one that was needed.
Status Explain(const std::string& condition, const std::string& right);

// Callbacks run inside Pump. A refused token or management request fails the connection.
class Client {
 public:
  Client(net::ByteStream& stream, const Options& options, Credential& credential);

  // Puts a token for a link's address, and from then on renews it before it expires.
  void Authorize(const std::string& address, std::function<void()> then);
  // With no partition named, describes them all.
  void Describe(const std::vector<std::string>& partitions,
                std::function<void(const relay::HubFacts&)> then);
  std::unique_ptr<amqp::Link> Open(amqp::LinkOptions options) {
    return connection_.Open(std::move(options));
  }

  // Waits no longer than `deadline`. A failure is final.
  Status Pump(Instant deadline);
  void Abort(const Status& cause) { failure_.Update(cause); }

 private:
  std::string Audience(const std::string& address) const;
  void Manage(amqp::Properties properties, std::function<void(const amqp::Fields&)> then);
  void DescribePartitions(relay::HubFacts facts, const std::vector<std::string>& partitions,
                          const std::function<void(const relay::HubFacts&)>& then);
  bool Accepted(const amqp::Reply& reply);

  const Options& options_;
  Credential& credential_;
  const std::string management_address_;
  amqp::Connection connection_;
  amqp::RequestChannel cbs_;
  amqp::RequestChannel management_;
  std::map<std::string, Instant> renew_at_;  // by address
  Status failure_;
};

std::string ReaderAddress(const Options& options, const std::string& partition);

}  // namespace forebay::eventhubs
