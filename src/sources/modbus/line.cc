#include "sources/modbus/line.h"

#include <algorithm>

#include "base/crypto.h"
#include "base/watched_thread.h"

namespace forebay::modbus {
namespace {

// An entry outlives its line, for the sake of its memory.
struct KnownLine {
  Endpoint endpoint;
  std::shared_ptr<LineMemory> memory;
  std::weak_ptr<Line> line;
};

struct KnownLines {
  Mutex mutex;
  std::list<KnownLine> all ABSL_GUARDED_BY(mutex);
};

}  // namespace

Result<std::shared_ptr<Line>> Line::For(const Endpoint& endpoint) {
  static auto* const lines = new KnownLines;
  const MutexLock lock(lines->mutex);
  // Once adapters have been replugged, several entries may lead to one port. An open one wins.
  auto known = lines->all.end();
  for (auto other = lines->all.begin(); other != lines->all.end(); ++other) {
    if (!endpoint.SharesLineWith(other->endpoint) || !endpoint.HasSettingsOf(other->endpoint))
      continue;
    if (std::shared_ptr<Line> line = other->line.lock()) return line;
    known = other;
  }
  if (known == lines->all.end())
    known = lines->all.insert(
        known, {endpoint, std::make_shared<LineMemory>(LineMemory{endpoint.MakeFraming(Now())})});
  ASSIGN_OR_RETURN(auto network, Network::Open(endpoint));
  auto line = std::make_shared<Line>(endpoint, std::move(network), known->memory);
  // The line opens this name, which may later lead elsewhere than the entry's earlier one.
  known->endpoint = endpoint;
  known->line = line;
  return line;
}

Line::Line(const Endpoint& endpoint, std::unique_ptr<Network> network,
           std::shared_ptr<LineMemory> memory)
    : network_(std::move(network)),
      memory_(std::move(memory)),
      bus_(SystemClock(), *network_, *memory_, endpoint.CharacterTime(), RandomSeed()),
      thread_([this] { Run(); }) {}

Line::~Line() {
  closing_ = true;
  Wake();
}

void Line::Add(const std::function<std::unique_ptr<Poller>(Bus&)>& make,
               const std::atomic<bool>& stopping) {
  const MutexLock lock(mutex_);
  users_.push_back({make(bus_), &stopping});
  Wake();
}

void Line::Remove(const std::atomic<bool>& stopping) {
  const MutexLock lock(mutex_);
  const auto user = std::ranges::find(users_, &stopping, &User::stopping);
  if (user == users_.end()) return;
  user->poller->Stop();
  users_.erase(user);
}

void Line::Run() {
  WatchedThread watched("modbus");
  while (!closing_) {
    const Instant next = Step();
    watched.CheckIn(next);
    network_->Wait(next);
  }
}

Instant Line::Step() {
  const MutexLock lock(mutex_);
  Instant next = kNever;
  for (auto user = users_.begin(); user != users_.end();) {
    if (*user->stopping) {
      user->poller->Stop();
      user = users_.erase(user);
    } else {
      next = std::min(next, user++->poller->Step());
    }
  }
  next = std::min(next, bus_.Step());
  const auto has_news = [](const User& user) { return user.poller->has_news(); };
  return std::ranges::any_of(users_, has_news) ? Now() : next;
}

}  // namespace forebay::modbus
