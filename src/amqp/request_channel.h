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
  using OnReply = std::function<void(const Result<Reply>&)>;

  // `explain` is for the error with which the node detaches.
  RequestChannel(Connection& connection, std::string node, Duration timeout, Explain explain);

  // Attaches again if needed, since services detach idle links. `on_reply` runs inside a later Pump
  // or Check. A reply queues behind the messages that other links have credit for, so the time-out
  // does not run while those are arriving.
  void Request(const Properties& properties, std::string_view body, OnReply on_reply);

  // Ends the requests that are overdue, and returns when to call it again. It fails once no request
  // can be answered.
  Result<Instant> Check();
  // When the oldest request that has no reply was made; kNever if there is none.
  Instant waiting_since() const {
    return pending_.empty() ? kNever : pending_.begin()->second.made_at;
  }

 private:
  struct Pending {
    OnReply on_reply;
    Instant made_at;
    Instant deadline;
    std::int64_t behind_messages;  // the connection's count once all that had credit has come
  };

  void Attach();
  void OnMessage(std::string_view message);

  Connection& connection_;
  const std::string node_;
  const Duration timeout_;
  const Explain explain_;
  std::unique_ptr<Link> sender_;
  std::unique_ptr<Link> receiver_;
  std::map<std::int64_t, Pending> pending_;
  std::int64_t next_id_ = 0;
  Status failure_;
};

}  // namespace forebay::amqp
