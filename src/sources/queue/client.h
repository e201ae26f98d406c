// Queue Storage's REST calls, for one thread. Failures say what to fix, and quote no reply.
#pragma once

#include <map>
#include <string>

#include "auth/entra.h"
#include "net/http_client.h"
#include "relay/intake/queue_link.h"
#include "sources/queue/options.h"

namespace forebay::queue {

class Client final : public relay::QueueLink {
 public:
  // With Entra ID, a call may first wait for a token; `stop` cuts that short.
  explicit Client(Options options, const std::stop_token& stop = {});

  // Callbacks happen while this runs.
  net::HttpPool& pool() { return pool_; }

  void Receive(std::int64_t most, Duration hide_for,
               std::function<void(Result<std::vector<relay::QueueMessage>>)> done) override;
  Result<relay::QueueMessage> Identify(std::string_view event) override;
  void Delete(const std::string& id, const std::string& receipt,
              std::function<void(Status)> done) override;
  void Hide(const std::string& id, const std::string& receipt, Duration hide_for,
            std::function<void(Result<std::string>)> done) override;
  // `xml` is from WriteMessage.
  void Put(std::string xml, std::function<void(Status)> done);

  // Updates and deletes a message that does not exist, and waits. NotFound means no such queue.
  Status TryRights();
  // Gives the first messages, and neither hides nor counts them. It waits.
  Result<std::vector<relay::QueueMessage>> Peek();

 private:
  struct Call {
    std::string method;
    std::string path;  // after the queue's name
    std::map<std::string, std::string> query;
    std::string body;
    int success = 0;
    std::string_view purpose;  // "to ..."
  };

  // `done` gets only a response with the status of success.
  void Start(Call call, net::HttpPool::Done done);
  Result<std::string> Bearer();
  Status Explain(const net::HttpResponse& response, std::string_view purpose);

  const Options options_;
  std::string queue_path_;
  std::int64_t clock_error_us_ = 0;  // what to add to our clock to get the service's
  std::optional<auth::Entra> entra_;
  Status no_token_;
  Instant ask_for_token_at_;
  Instant forget_token_at_;
  net::HttpPool pool_;
};

}  // namespace forebay::queue
