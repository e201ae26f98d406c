// A stand-in for one queue of Queue Storage, for what Azurite does otherwise than Azure or too
// slowly: receipts with + / and =, 404 for a stale one, the age of a date, and round-trip time.
#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <set>
#include <string>

#include "base/clock.h"
#include "base/mutex.h"
#include "base/worker.h"
#include "emulator/entra.h"
#include "net/http_server.h"

namespace forebay::emulator {

inline const std::string kQueueAccount = "emulator";
inline const std::string kQueueKey = "SECRETqueueKey00";  // in base64

std::string HttpDate(std::int64_t unix_ms);

struct QueueFaults {
  int status = 0;                         // answers everything with it
  std::string error_code = "ServerBusy";  // that goes with it
  int busy_puts = 0;                      // so many new messages are throttled
  int delete_status = 0;                  // answers deletes with it
  std::int64_t delay_ms = 0;
  std::int64_t clock_ahead_s = 0;
};

// The queue "jobs". It takes Shared Key or Entra ID.
class Queue {
 public:
  explicit Queue(const Entra& entra) : entra_(entra) {}

  void Serve(const net::HttpRequest& request, const net::Respond& respond);
  // Gives the answers that are due. Call it again by the instant returned, and when `wake` says.
  Instant AnswerDelayed();

  void Put(std::string text) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex);
  void RevealAll() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex);
  std::map<std::string, std::int64_t> Counters() const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex);

  Mutex mutex;
  Signal wake;
  QueueFaults faults ABSL_GUARDED_BY(mutex);

 private:
  using Query = std::map<std::string, std::string>;
  struct Stored {
    std::string text;
    std::string receipt;
    Instant visible_at;
    std::int64_t inserted_ms = 0;
    std::int64_t dequeues = 0;
  };
  struct Delayed {
    Instant due;
    net::Respond respond;
    net::HttpResponse response;
  };

  net::HttpResponse Answer(const net::HttpRequest& request) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex);
  net::HttpResponse Post(const std::string& xml) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex);
  net::HttpResponse Get(Query& query) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex);
  net::HttpResponse Peek(Query& query) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex);
  // `loan` has the elements that only a received message has.
  std::string Describe(std::int64_t number, const std::string& loan) const
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex);
  net::HttpResponse Change(const std::string& method, const std::string& id, Query& query)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex);
  void Hide(std::int64_t number, std::int64_t seconds) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex);
  std::int64_t NowMillis() const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex);

  const Entra& entra_;
  std::map<std::int64_t, Stored> messages_ ABSL_GUARDED_BY(mutex);
  std::set<std::pair<Instant, std::int64_t>> by_visibility_ ABSL_GUARDED_BY(mutex);
  std::int64_t last_number_ ABSL_GUARDED_BY(mutex) = 0;
  std::int64_t last_receipt_ ABSL_GUARDED_BY(mutex) = 0;
  std::deque<Delayed> delayed_ ABSL_GUARDED_BY(mutex);
  std::map<std::string, std::int64_t> counters_ ABSL_GUARDED_BY(mutex);
};

}  // namespace forebay::emulator
