// An AMQP client connection: Proton's protocol engine over any byte transport. For one thread.
// Callbacks run inside Pump, and may open and destroy links, their own included.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "base/clock.h"
#include "net/byte_stream.h"

struct pn_connection_driver_t;
struct pn_event_t;

namespace forebay::amqp {

// Larger messages end the connection.
constexpr std::size_t kMaxMessageBytes = std::size_t{32} << 20;

// As the peer gave it; both are empty if it gave none.
struct Error {
  std::string condition;    // such as "amqp:not-found"; safe to print
  std::string description;  // free text, which may quote a token
};
using Explain = std::function<Status(const Error&)>;

struct LinkOptions {
  enum class Role { kReceiver, kSender };
  Role role = Role::kReceiver;
  std::string address;
  std::string selector;  // a receiver's filter expression
  std::optional<std::int64_t> epoch;

  std::function<void()> on_attached;
  std::function<void()> on_progress;  // a part of a message has come
  std::function<void(std::string_view message)> on_message;
  // `number` is what Send returned. There is no `refusal` if the message was accepted.
  std::function<void(std::uint64_t number, const std::optional<Error>& refusal)> on_outcome;
  std::function<void(const Error&)> on_closed;
};

// Detaches when destroyed, which must be before its connection is.
class Link {
 public:
  struct State;
  explicit Link(std::shared_ptr<State> state) : state_(std::move(state)) {}
  Link(const Link&) = delete;
  ~Link();

  // Also a receiver's own address, for replies.
  std::string name() const;
  void Grant(std::int64_t messages);

  // Queues the message if there is no credit for it yet. Returns its number on this link.
  std::uint64_t Send(std::string_view message);
  int credit() const;
  std::uint64_t max_message_size() const;  // the peer's limit; 0 for none

 private:
  friend class Connection;
  const std::shared_ptr<State> state_;
};

class Connection {
 public:
  // `stream` must outlive the connection. `explain` is for the error with which the peer closes it.
  Connection(net::ByteStream& stream, const std::string& hostname, Explain explain);
  ~Connection();

  // Each link gets a session of its own, unless it is to share that of `beside`.
  std::unique_ptr<Link> Open(LinkOptions options, const Link* beside = nullptr);

  // Exchanges bytes once, waiting no longer than `deadline`, and runs the callbacks that are due.
  // A failure is final.
  Status Pump(Instant deadline);

  // Of all receiving links together.
  std::int64_t messages_received() const { return messages_received_; }
  std::int64_t UnusedCredit() const;
  // When the last bytes of any message came.
  Instant last_transfer_at() const { return last_transfer_at_; }
  // When any bytes at all last came.
  Instant last_heard_at() const { return last_heard_at_; }

 private:
  void Dispatch();
  void Handle(pn_event_t* event);
  void Receive(const std::shared_ptr<Link::State>& link);

  net::ByteStream& stream_;
  const std::unique_ptr<pn_connection_driver_t> driver_;
  const Explain explain_;
  std::int64_t messages_received_ = 0;
  Instant last_transfer_at_;
  Instant last_heard_at_;
  bool saw_transfer_ = false;  // in this Pump
  std::uint64_t links_opened_ = 0;
  int headers_sent_ = 0;
  Status failure_;
};

}  // namespace forebay::amqp
