// Connects to a broker again and again, under the client id whose session has the messages, and
// moves to the session of a new id when the config changes. A state machine for one thread, which
// is given its clock and its sockets.
//
// A step does nothing with the broker until all that was offered to the log is synced.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "base/backoff.h"
#include "sources/mqtt/client/receiver.h"

namespace forebay::mqtt {

class Subscriber {
 public:
  Subscriber(const relay::Port& port, Options options, Dialer& dialer, EncodeMessage encode);
  // Call it first.
  Status Load(Subscriptions::Wanted wanted) { return receiver_.Load(std::move(wanted)); }

  // Call it again by the instant returned, when something happens on a socket, when the log
  // commits, and when there is new room.
  Instant Step();
  // It acknowledges what the log soon takes, and disconnects. Keep calling Step until stopped().
  void Stop();
  bool stopped() const { return phase_ == Phase::kStopped && closing_.empty(); }

 private:
  enum class Phase {
    kResting,     // until the next attempt
    kConnecting,  // `dialed_` awaits its welcome
    kReading,     // from `client_`
    kReleasing,   // what was read is on its way to the disk
    kSwitching,   // `dialed_` subscribes in the new session
    kStopped,
  };
  // What a connection is for.
  enum class Errand {
    kReceive,  // from the session that has the messages
    kSwitch,   // give the new session its subscriptions
    kProbe,    // see whether the new id is let in, where the old one is not
    kPurge,    // end the old session, which is empty
  };

  Subscriptions& subscriptions() { return receiver_.subscriptions(); }
  bool stopping() const { return give_up_at_ != kNever; }

  // Each of these does the work of one phase, and returns when more is due.
  Instant Advance();
  Instant Rest();
  Instant AwaitWelcome();
  Instant Read();
  Instant Release();
  Instant AwaitSwitch();

  void Connect(Errand errand);
  void OnConnected(const Status& outcome);
  void HangUp(std::unique_ptr<Client>& client);
  void Review();
  void Leave();
  void OnConnectionOver(const Status& cause);
  void EndAttempt(const Status& outcome);
  void GiveUp();

  void BeginMove();
  void ReviewMove();
  void OnSwitched(const Status& outcome);
  void OnOldSessionFailed(const Status& cause);
  void OnOnlyOldSessionFailed();
  void FinishMove();

  const relay::Port port_;
  const Clock& clock_;
  const Options options_;
  Dialer& dialer_;
  relay::PullIntake intake_;
  Receiver receiver_;
  Backoff backoff_;

  Phase phase_ = Phase::kResting;
  Errand errand_ = Errand::kReceive;
  Instant retry_at_;
  Instant give_up_at_ = kNever;  // once it is stopping
  std::unique_ptr<Client> client_;
  std::unique_ptr<Client> dialed_;
  std::vector<std::unique_ptr<Client>> closing_;

  // Of the present attempt to move.
  struct Move {
    std::string old_id;
    Instant deadline;  // to catch up, and then to be answered in the new session
    std::map<int, std::string> unanswered;  // filters, by request
    std::optional<Status> switched;
    bool emptied = false;
    Status old_session_failure;
  };
  Move move_;
  int failed_moves_ = 0;
};

}  // namespace forebay::mqtt
