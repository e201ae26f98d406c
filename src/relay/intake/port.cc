#include "relay/intake/port.h"

#include "relay/intake/hub_intake.h"
#include "relay/intake/pull_intake.h"
#include "relay/intake/push_intake.h"
#include "relay/intake/queue_intake.h"
#include "relay/space/space_manager.h"

namespace forebay::relay {

std::int64_t Port::log_size() const { return context_.space.options().max_size; }

storage::Origin Port::OnlyPartition() const {
  storage::Origin origin = origin_;
  origin.partition = "0";
  return origin;
}

PushIntake Port::OpenPushIntake() const { return {context_, OnlyPartition()}; }
PullIntake Port::OpenPullIntake() const { return {context_, OnlyPartition()}; }

QueueIntake Port::OpenQueueIntake(const QueueOptions& options, QueueLink& link) const {
  return {context_, OnlyPartition(), options, link};
}

HubIntake Port::OpenHubIntake(const HubOptions& options) const {
  FOREBAY_CHECK(checkpointer_ != nullptr);
  return {context_, origin_, options, *checkpointer_, ownership_};
}

Vacancy Port::vacancy() const {
  const Room room = context_.space.RoomFor(source());
  if (room == Room::kPaused) return Vacancy::kPaused;
  return room == Room::kFull ? Vacancy::kNone : Vacancy::kSome;
}

void Port::Count(const Counter& counter, std::int64_t amount, const std::string& value) const {
  if (amount == 0) return;
  context_.shared.Count(
      source(), [&](SourceCounters& counters) { counters.of_kind[counter.name][value] += amount; });
}

void Port::ShowClients(Clients clients) const {
  auto shown = std::make_shared<const Clients>(std::move(clients));
  context_.shared.Count(source(), [&](SourceCounters& counters) { counters.clients.swap(shown); });
}

void Port::ReportCaughtUp() const {
  context_.shared.Count(source(),
                        [](SourceCounters& counters) { counters.has_read_initial_backlog = true; });
}

void Port::Fine(const std::string& message) const {
  context_.health.Fine(SourcePart(source()), message);
}

void Port::Trouble(const Status& cause, const std::string& job) const {
  context_.health.Trouble(SourcePart(source(), job), cause);
}

void Port::Recovered(const std::string& job) const {
  const Part part = SourcePart(source(), job);
  if (context_.health.state(part) != State::kOk) context_.health.Fine(part);
}

bool Port::is_fine() const { return context_.health.state(SourcePart(source())) == State::kOk; }

void Port::Warn(const std::string& message) const {
  context_.health.Note(Level::kWarning, SourcePart(source()).name, message);
}

Health::Watch Port::WatchForSilence(std::string complaint,
                                    const std::atomic<Instant>& since) const {
  return {context_.health, SourcePart(source()), std::move(complaint), since};
}

}  // namespace forebay::relay
