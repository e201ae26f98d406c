// What queue intake needs of a service that lends messages out until they are deleted.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "base/clock.h"
#include "base/status.h"

namespace forebay::relay {

// Of a message's text. It tells whether someone has rewritten the message.
inline std::size_t DigestOfText(std::string_view text) {
  return std::hash<std::string_view>()(text);
}

struct QueueMessage {
  std::string id;
  std::string receipt;
  std::string event;  // as the log will hold it
  std::size_t digest = 0;
};

// No call waits. Each calls back once, within a bounded time, and never before it has returned.
// NotFound from Delete or Hide means that the receipt is stale or the message gone.
class QueueLink {
 public:
  virtual ~QueueLink() = default;
  virtual void Receive(std::int64_t most, Duration hide_for,
                       std::function<void(Result<std::vector<QueueMessage>>)> done) = 0;
  // The id and digest of a message that the log holds as `event`. It uses no network.
  virtual Result<QueueMessage> Identify(std::string_view event) = 0;
  virtual void Delete(const std::string& id, const std::string& receipt,
                      std::function<void(Status)> done) = 0;
  // Gives the new receipt. Hiding for no time gives the message back.
  virtual void Hide(const std::string& id, const std::string& receipt, Duration hide_for,
                    std::function<void(Result<std::string>)> done) = 0;
};

}  // namespace forebay::relay
