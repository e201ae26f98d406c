// Requests and replies over a pair of links to one node, such as $cbs.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>

#include "amqp/codec.h"
#include "amqp/connection.h"

namespace forebay::amqp {

class RequestChannel {
 public:
  // `explain` turns the condition with which the node detached into a failure.
  RequestChannel(Connection& connection, std::string node, Duration timeout,
                 std::function<Status(const std::string& condition)> explain);

  // Attaches again if needed, since services detach idle links. `on_reply` runs inside a later
  // Pump.
  void Request(const Properties& properties, std::string_view body,
               std::function<void(const Reply&)> on_reply);

  // Fails once a request can no longer be answered, or is overdue. Otherwise it returns when to
  // call it again.
  Result<Instant> Check() const;

 private:
  struct Pending {
    std::function<void(const Reply&)> on_reply;
    Instant deadline;
  };

  void Attach();
  void OnMessage(std::string_view message);

  Connection& connection_;
  const std::string node_;
  const Duration timeout_;
  const std::function<Status(const std::string&)> explain_;
  std::unique_ptr<Link> sender_;
  std::unique_ptr<Link> receiver_;
  std::map<std::int64_t, Pending> pending_;
  std::int64_t next_id_ = 0;
  Status failure_;
};

}  // namespace forebay::amqp
