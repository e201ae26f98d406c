// A connection for a command such as `check` or `send`, which may wait for the network. Give it a
// client id of its own, so that it neither evicts the relay nor takes its messages.
#pragma once

#include <memory>

#include "sources/mqtt/client/client.h"
#include "sources/mqtt/client/network.h"

namespace forebay::mqtt {

class Call {
 public:
  // Returns once the broker has accepted the connection.
  static Result<std::unique_ptr<Call>> Connect(const Options& options,
                                               const Client::Session& session);
  // Waits a moment for the broker to read all that was sent.
  ~Call();

  Client& client() { return client_; }
  // Waits up to a second for an answer or a message.
  Client::Inbox Read();

 private:
  Call(const Options& options, const Client::Session& session, std::unique_ptr<Network> network);

  const std::unique_ptr<Network> network_;
  Client client_;
  bool connected_ = false;
};

}  // namespace forebay::mqtt
