// Opens a session with the security that the config asks for, and never with less.
#pragma once

#include <filesystem>

#include "sources/opcua/certificates.h"
#include "sources/opcua/channel.h"

namespace forebay::opcua {

// For a session that nobody will take up again.
constexpr Duration kBriefSession = 15s;

class Login {
 public:
  // `options` and `cancel_at` must outlive it, and the channels that it gives.
  Login(const Options& options, std::filesystem::path log_folder,
        const std::atomic<Instant>& cancel_at)
      : options_(options), log_folder_(std::move(log_folder)), cancel_at_(cancel_at) {}

  // Asks the server what it offers, and chooses. Returns its certificate, which is empty if it has
  // none. It trusts nothing yet.
  Result<std::string> Discover();
  // After Discover: the name of the security policy, as in "Basic256Sha256".
  std::string policy() const;

  // As Server::Connect, with `ticket` in both directions. The server is asked to keep an abandoned
  // session for `patience`.
  Result<std::unique_ptr<Channel>> Connect(std::string& ticket, Duration patience);
  // As the server granted it to the last session that was opened.
  Duration session_timeout() const { return session_timeout_; }

 private:
  Status Choose(const UA_GetEndpointsResponse& offers);
  Status CheckTrust() const;
  Result<std::unique_ptr<Channel>> OpenChannel();
  Status Secure(UA_ClientConfig& config);
  Result<std::unique_ptr<Channel>> OpenSession(Duration patience);
  Status Explain(const Status& failure) const;

  const Options& options_;
  const std::filesystem::path log_folder_;
  const std::atomic<Instant>& cancel_at_;

  Owned<UA_GetEndpointsResponse> offers_;
  const UA_EndpointDescription* endpoint_ = nullptr;  // these two are in `offers_`
  const UA_UserTokenPolicy* token_policy_ = nullptr;
  std::string server_certificate_;
  Identity identity_;
  Duration session_timeout_{};
  bool refused_ = false;  // the last login
  int unanswered_ = 0;    // attempts in a row to take up a session
};

// The server also deletes the session's subscriptions.
void CloseSession(Channel& channel);

}  // namespace forebay::opcua
