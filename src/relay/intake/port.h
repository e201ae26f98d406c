// All that a running source sees of the relay. It offers its events through one of the drivers
// that the port opens. A driver holds the policy: when to retry, when to pause, and when an event
// may be released. Thread-safe, and cheap to copy.
#pragma once

#include <string>

#include "relay/clients.h"
#include "relay/context.h"
#include "relay/counter.h"
#include "relay/ledger/source_state.h"

namespace forebay::relay {

class Checkpointer;
class HubIntake;
class Ownership;
class PullIntake;
class PushIntake;
class QueueIntake;
class QueueLink;
struct HubOptions;
struct QueueOptions;

enum class Vacancy {
  kSome,    // or room is being made
  kNone,    // the source has used its part of the log, or the volume is full
  kPaused,  // by an operator
};

class Port {
 public:
  // `origin` has no partition. Only a source with partitions needs a `checkpointer`, and only one
  // that takes leases has an `ownership`.
  Port(const Context& context, storage::Origin origin, Checkpointer* checkpointer = nullptr,
       Ownership* ownership = nullptr)
      : context_(context),
        origin_(std::move(origin)),
        checkpointer_(checkpointer),
        ownership_(ownership) {}

  const std::string& source() const { return origin_.source; }
  const Clock& clock() const { return context_.clock; }
  std::uint64_t seed() const { return context_.seed; }
  // The same for as long as the log exists, and different on every box that was not cloned.
  const std::string& log_id() const { return context_.log.id(); }
  // The log's cap. A source's state should stay a small share of it.
  std::int64_t log_size() const;

  // A source opens one driver. Include that driver's header to call these.
  // For senders that can be told to try again.
  PushIntake OpenPushIntake() const;
  // For a source that reads for itself, and cannot give back what it has read.
  PullIntake OpenPullIntake() const;
  // For a service that lends messages out until they are deleted.
  QueueIntake OpenQueueIntake(const QueueOptions& options, QueueLink& link) const;
  // For a service with numbered partitions that can be read again.
  HubIntake OpenHubIntake(const HubOptions& options) const;

  Vacancy vacancy() const;
  SourceState state() const { return {context_.log, source()}; }

  // `value` is that of the counter's label, if it has one.
  void Count(const Counter& counter, std::int64_t amount, const std::string& value = "") const;
  void ShowClients(Clients clients) const;
  // All that the source held when the relay started has been offered.
  void ReportCaughtUp() const;

  // As Health describes them. A `job`, such as "client id of ", can be in trouble on its own.
  void Fine(const std::string& message) const;
  void Trouble(const Status& cause, const std::string& job = "") const;
  // Ends the job's trouble, if it has any.
  void Recovered(const std::string& job) const;
  bool is_fine() const;
  void Warn(const std::string& message) const;
  Health::Watch WatchForSilence(std::string complaint, const std::atomic<Instant>& since) const;

 private:
  storage::Origin OnlyPartition() const;

  const Context context_;
  const storage::Origin origin_;
  Checkpointer* const checkpointer_;
  Ownership* const ownership_;
};

}  // namespace forebay::relay
