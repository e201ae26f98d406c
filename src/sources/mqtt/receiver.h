// Subscribes on a connection, stores what comes, and acknowledges each message once the log has
// synced it. It keeps what must last from one connection to the next. For one thread.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>

#include "sources/mqtt/client.h"
#include "sources/mqtt/message_store.h"
#include "sources/mqtt/subscriptions.h"

namespace forebay::mqtt {

constexpr Duration kReadPatience = 250ms;
constexpr Duration kAnswerTimeout = 1min;

class Receiver {
 public:
  Receiver(const relay::Context& context, const config::Source& source, MessageStore::Wait wait);
  // Call it first.
  Status Load(Subscriptions::Wanted wanted);

  // Runs until the connection ends, the log has no room, or `is_done` says so after a read. It
  // leaves the connection closed.
  Status Run(Client& client, const std::function<Result<bool>()>& is_done);
  // Sends the requests that the subscriptions have.
  Status Ask(Client& client);
  // Stages the subscriptions' memory, and returns true, if that has changed.
  bool Remember();
  // Reports whether another client seems to have the same id.
  void ReportRivals();
  // Fails while the log takes nothing. The messages are then left to the broker.
  Status CheckRoom() const;

  Instant asked_at() const { return asked_at_; }
  // When a message or an answer last came.
  Instant heard_at() const { return heard_at_; }
  bool has_read_backlog() const;
  Subscriptions& subscriptions() { return *subscriptions_; }
  MessageStore& store() { return store_; }

 private:
  Status Begin(Client& client);
  Status Take(Client::Inbox& inbox, Client& client);
  Status Store(std::vector<MqttMessage>& messages);
  Status OnEnded(const Status& cause);
  Status StoreTheRest();
  Status Record(const std::optional<std::string>& loss);
  Status RecordSkippedIds();
  void ReportProgress(const Client::Inbox& inbox, const Client& client);

  const relay::Context context_;
  const Part part_;
  const std::string address_;
  const Version version_;
  const storage::Memos memos_;

  MessageStore store_;
  std::optional<Subscriptions> subscriptions_;
  std::string stored_memory_;
  std::map<int, Subscriptions::Request> requests_;  // that await their answers
  Instant asked_at_;
  Instant heard_at_;
  Instant review_at_;
  Instant record_skips_at_;
  bool overdue_ = false;
  bool told_of_limit_ = false;
};

}  // namespace forebay::mqtt
