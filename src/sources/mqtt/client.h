// One connection to a broker, through libmosquitto. For one thread.
//
// The library queues a message's PUBACK as it reads the message. It is told that another thread
// writes, so nothing leaves before Flush. That is how a PUBACK waits for the sync.
#pragma once

#include <memory>
#include <optional>
#include <stop_token>
#include <vector>

#include "sources/mqtt/message.h"
#include "sources/mqtt/options.h"

namespace forebay::mqtt {

class Client {
 public:
  struct Session {
    std::string client_id;
    bool persistent = false;  // the broker should keep it, and its messages, while we are away
  };
  struct Welcome {
    bool session_present = false;
    std::optional<Duration> keeps_session_for;  // if the broker has set a limit of its own
  };
  // What the broker has sent.
  struct Inbox {
    std::vector<MqttMessage> messages;
    // By request: the QoS that a subscription got, or a refusal of 128 or more.
    std::vector<std::pair<int, int>> answers;
    bool drained = false;  // nothing more had arrived
    Status ended;          // the messages came before this; Aborted if another client took over
  };

  // Returns once the broker has accepted the connection. It has read nothing after that.
  static Result<std::unique_ptr<Client>> Connect(const Options& options, const Session& session,
                                                 const std::stop_token& stop = {});
  // It sends nothing more, not even what is queued.
  virtual ~Client() = default;

  virtual const Welcome& welcome() const = 0;

  // Each queues a request, and returns the number that its answer will have.
  virtual Result<int> Subscribe(const std::string& filter, bool wants_retained) = 0;
  virtual Result<int> Unsubscribe(const std::string& filter) = 0;
  virtual Result<int> Publish(const MqttMessage& message) = 0;

  // Waits up to `patience` for something to come, and reads about a block's worth at most.
  virtual Inbox Read(Duration patience) = 0;
  // Sends what is queued, and so acknowledges every message that Read has returned.
  virtual Status Flush() = 0;
  // Flushes and disconnects, in a way that lets the broker read those acknowledgements.
  virtual void Close() = 0;
};

// Why a broker gave `code` to a request.
std::string DescribeRefusal(int code);

}  // namespace forebay::mqtt
