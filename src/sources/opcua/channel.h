// One secure channel to a server, and the requests on it. It never reconnects, and never goes to
// any address but the config's. For one thread.
#pragma once

#include <atomic>
#include <functional>
#include <memory>

#include "sources/opcua/library.h"
#include "sources/opcua/options.h"

namespace forebay::opcua {

class Channel {
 public:
  // No call waits past `cancel_at`, which another thread may move. Both must outlive it.
  Channel(const Options& options, const std::atomic<Instant>& cancel_at);
  Channel(const Channel&) = delete;
  // It leaves the session to the server.
  ~Channel();

  // Change it only before Open.
  UA_ClientConfig& config() { return *UA_Client_getConfig(client_); }
  // The config must have its endpoint by now.
  Status Open();
  // A failure ends the channel.
  Status ActivateSession(const UA_NodeId& token, const UA_ByteString& nonce);
  Status GetSession(Owned<UA_NodeId>& token, std::string& nonce);

  // `what` names the request in a failure.
  template <typename Response, typename Request>
  Result<Owned<Response>> Call(std::string_view what, Request request) {
    Owned<Response> response;
    RETURN_IF_ERROR(
        Call(what, &request, LibraryType<Request>(), response.get(), LibraryType<Response>()));
    return response;
  }

  // Does not wait. The answer comes from TakeAnswers.
  Status Publish(UA_PublishRequest request);
  std::vector<Result<Notification>> TakeAnswers();
  // Returns once something has come, or after `span`.
  void Listen(Duration span);

 private:
  Status Call(std::string_view what, void* request, const UA_DataType* request_type, void* response,
              const UA_DataType* response_type);
  Status Await(std::string_view what, const std::function<bool()>& done);
  void Turn(Duration span);
  // Why the channel is over, if it is.
  Status Ended(std::string_view what) const;
  static void OnResponse(UA_Client* client, void* self, UA_UInt32 request_id, void* response);
  static void OnPublished(UA_Client* client, void* self, UA_UInt32 request_id, void* response);

  const Options& options_;
  const std::atomic<Instant>& cancel_at_;
  UA_Logger silent_{};
  UA_Client* client_ = nullptr;
  // The call that is being waited for.
  UA_UInt32 awaited_id_ = 0;
  void* awaited_ = nullptr;
  const UA_DataType* awaited_type_ = nullptr;
  std::vector<Result<Notification>> answers_;
};

}  // namespace forebay::opcua
