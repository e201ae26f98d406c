// What the simulated services share: time, chance, and the record of what became of each event.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <random>
#include <set>
#include <stdexcept>
#include <string>

#include "base/clock.h"
#include "tests/support/manual_clock.h"

namespace forebay::simulation {

// A broken promise.
inline void Require(bool holds, const char* promise, const std::string& detail = "") {
  if (!holds) throw std::runtime_error(promise + (": " + detail));
}

class World {
 public:
  explicit World(std::uint64_t seed) : random_(seed) {}

  std::int64_t Below(std::int64_t limit) { return static_cast<std::int64_t>(random_() % limit); }
  bool OneIn(std::int64_t chances) { return Below(chances) == 0; }
  // True now and then, while faults are on.
  bool Fault(std::int64_t one_in) { return faulty && OneIn(one_in); }
  Instant Now() const { return clock.now; }

  // Runs `action` after a trip over the network, unless `alive` has gone by then. Actions with the
  // same `channel` keep their order.
  void Send(const std::weak_ptr<void>& alive, Instant& channel, std::function<void()> action) {
    channel = std::max(channel, Now() + latency * Below(100) / 100);
    on_the_way_.emplace(channel, [alive, action = std::move(action)] {
      if (const auto kept = alive.lock()) action();
    });
  }
  void DeliverWhatIsDue() {
    while (!on_the_way_.empty() && on_the_way_.begin()->first <= Now()) {
      on_the_way_.extract(on_the_way_.begin()).mapped()();
    }
  }

  // A new, distinct body. Those that begin with "bad" cannot be rows, and the table refuses
  // "poison".
  std::string NewEvent() {
    const char* kind = bad_events && Fault(25) ? (OneIn(2) ? "bad" : "poison") : "good";
    return kind + std::to_string(++events_);
  }
  void Trace(std::string_view text) { trace = trace * 31 + std::hash<std::string_view>()(text); }

  testing::ManualClock clock;
  Duration latency = 50ms;
  bool faulty = false;
  bool bad_events = false;
  std::size_t trace = 0;                 // of all that has happened
  std::map<std::string, int> delivered;  // how often each body is in the table
  std::set<std::string> synced;
  std::set<std::string> dead_letters;

 private:
  std::mt19937_64 random_;
  std::multimap<Instant, std::function<void()>> on_the_way_;
  std::int64_t events_ = 0;
};

}  // namespace forebay::simulation
