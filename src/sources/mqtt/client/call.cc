#include "sources/mqtt/client/call.h"

namespace forebay::mqtt {
namespace {

constexpr Duration kLookAtDeadlinesEvery = 100ms;

}  // namespace

Call::Call(const Options& options, const Client::Session& session, std::unique_ptr<Network> network)
    : network_(std::move(network)), client_(options, session, *network_, SystemClock()) {}

Result<std::unique_ptr<Call>> Call::Connect(const Options& options,
                                            const Client::Session& session) {
  ASSIGN_OR_RETURN(auto network, Network::Open(options));
  std::unique_ptr<Call> call(new Call(options, session, std::move(network)));
  while (true) {
    if (const std::optional<Status> outcome = call->client_.AwaitWelcome()) {
      RETURN_IF_ERROR(*outcome);
      call->connected_ = true;
      return call;
    }
    call->network_->Wait(Now() + kLookAtDeadlinesEvery);
  }
}

Call::~Call() {
  if (!connected_) return;
  client_.Close();
  while (!client_.AwaitClosed()) network_->Wait(Now() + kLookAtDeadlinesEvery);
}

Client::Inbox Call::Read() {
  for (const Instant deadline = Now() + 1s;; network_->Wait(deadline)) {
    Client::Inbox inbox = client_.Read();
    if (!inbox.empty() || Now() >= deadline) return inbox;
  }
}

}  // namespace forebay::mqtt
