// Subscribes on a connection, offers what comes, and acknowledges it. It keeps what must last from
// one connection to the next. A state machine for one thread.
//
// Call Read and Release only while the intake is settled. So a message is acknowledged only after
// its sync, and a subscription is sent only once the log remembers it.
#pragma once

#include <map>
#include <optional>
#include <string>

#include "sources/mqtt/client/client.h"
#include "sources/mqtt/client/copies.h"
#include "sources/mqtt/client/subscriptions.h"
#include "sources/mqtt/messages/message_store.h"

namespace forebay::mqtt {

// This much silence makes a connection quiet.
constexpr Duration kReadPatience = 250ms;
constexpr Duration kAnswerTimeout = 1min;

class Receiver {
 public:
  Receiver(const relay::Port& port, relay::PullIntake& intake, const Options& options,
           EncodeMessage encode);
  // Call it first.
  Status Load(Subscriptions::Wanted wanted);

  void OnConnected(const Client& client);
  // Offers the messages that have come. A failure means that the connection has ended.
  Status Read(Client& client);
  // Call it after each Read that succeeded. It acknowledges those messages. False if nothing had
  // come, so that the next Read can wait.
  bool Release(Client& client);
  // The relay has disconnected by its own choice.
  void OnLeft();

  // The next Read sends the requests that the subscriptions have now.
  void Ask();
  // Offers the subscriptions' memory, and returns true, if that has changed.
  bool Remember();
  // Reports whether another client seems to have the same id.
  void ReportRivals();
  // Call it while the intake is not settled.
  void ReportObstacle();
  // Fails while the log takes nothing. The messages are then left to the broker.
  Status CheckRoom() const;

  Instant asked_at() const { return asked_at_; }
  // When a message or an answer last came.
  Instant heard_at() const { return heard_at_; }
  // Call it after a Release. True once the broker has shown that it has nothing more to send.
  bool AwaitEmptySession(Client& client);
  Subscriptions& subscriptions() { return *subscriptions_; }
  Copies& copies() { return copies_; }
  MessageStore& store() { return store_; }

 private:
  // How far the broker has shown that its silence is real.
  enum class Silence { kUntested, kPinged, kReal };

  bool has_read_backlog() const;
  void SendRequests(Client& client);
  void Store(std::vector<MqttMessage> messages);
  void OnEnded(const Status& cause);
  void StoreTheRest();
  void Record(const std::optional<std::string>& loss);
  void RecordSkippedIds();
  void ReportProgress(const Client& client);

  const relay::Port port_;
  const Clock& clock_;
  relay::PullIntake& intake_;
  const std::string address_;
  const Version version_;
  const relay::StateTopic memos_;

  Copies copies_;
  MessageStore store_;
  std::optional<Subscriptions> subscriptions_;
  std::string stored_memory_;
  std::vector<Subscriptions::Request> unsent_;
  std::map<int, Subscriptions::Request> requests_;  // that await their answers

  // Of the last Read.
  Client::Inbox inbox_;  // without its messages
  std::vector<Client::Receipt> receipts_;
  bool heard_ = false;
  Instant read_at_;

  Instant asked_at_;
  Instant heard_at_;
  Instant review_at_;
  Instant record_skips_at_;
  Silence silence_ = Silence::kUntested;
  bool overdue_ = false;
  bool obstructed_ = false;  // and that was reported as the source's trouble
  bool told_of_limit_ = false;
};

}  // namespace forebay::mqtt
