// What the simulated services share: time, chance, and the record of what became of each event.
#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <map>
#include <random>
#include <set>
#include <stdexcept>
#include <string>

#include "base/clock.h"
#include "base/text.h"
#include "tests/support/basics.h"

namespace forebay::simulation {

inline const std::string kHubKind = "eventhubs";
inline const std::string kQueueKind = "queue";
inline const std::string kHttpKind = "http";
inline const std::string kMqttKind = "mqtt";

// Throws if a promise is broken.
inline void Require(bool holds, const char* promise, const std::string& detail = "") {
  if (!holds) throw std::runtime_error(promise + (": " + detail));
}

// An event is its body, which is its records joined by "+" and tells it from every other, and then
// padding.
inline std::string BodyOf(std::string_view event) {
  return std::string(event.substr(0, event.find('|')));
}

inline std::vector<std::string> RecordsOf(std::string_view body) {
  const auto records = Split(body, '+');
  return {records.begin(), records.end()};
}

// The route takes the records whose number leaves `rule` when divided by three.
inline const std::string kRoute = "side";
using RouteRule = std::optional<int>;
inline bool IsRouted(const std::string& record, RouteRule rule) {
  return rule && std::stoi(record.substr(record.find_first_of("0123456789"))) % 3 == rule;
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
  void Send(const std::weak_ptr<void>& alive, Instant& channel, std::function<void()> action,
            std::size_t bytes = 0) {
    channel = std::max(channel, Now() + latency * Below(100) / 100);
    if (bytes_per_second > 0)
      channel += Duration(1s) * static_cast<std::int64_t>(bytes) / bytes_per_second;
    on_the_way_.emplace(channel, [alive, action = std::move(action)] {
      if (const auto kept = alive.lock()) action();
    });
  }
  void DeliverWhatIsDue() {
    while (!on_the_way_.empty() && on_the_way_.begin()->first <= Now()) {
      on_the_way_.extract(on_the_way_.begin()).mapped()();
    }
  }

  // A new, distinct body. Records that begin with "bad" cannot be rows, the table refuses those
  // that begin with "poison", and those that begin with "noise" are filtered out.
  std::string NewBody() {
    std::vector<std::string> kinds = {AnyKind()};
    for (auto more = several_records && OneIn(3) ? Below(6) : 0; more > 0; --more)
      kinds.push_back(OneIn(5) ? "noise" : AnyKind());
    return NewEvent(kinds);
  }
  std::string NewBody(const std::string& kind) { return kind + std::to_string(++records_); }
  std::string NewEvent(std::vector<std::string> kinds) {
    for (std::string& kind : kinds) kind = NewBody(kind);
    std::string body = Join(kinds, "+");
    for (const std::string& record : kinds) body_of_[record] = body;
    return body;
  }

  // An event counts as delivered once each of its records is in a table, and as a dead letter once
  // each is in a table or missing from a letter.
  void OnRow(const std::string& record) {
    ++rows[record];
    Review(record);
  }
  void OnDeadRecord(const std::string& record) {
    dead_records.insert(record);
    Review(record);
  }
  // The padding does not compress, and takes between half of `padding` and all of it.
  std::string EventOf(const std::string& body) const {
    static const std::string noise = testing::RandomBytes(4 << 20, 0);
    const std::size_t hash = std::hash<std::string>()(body);
    return body + '|' +
           noise.substr(hash % (noise.size() - padding), padding - hash % (1 + padding / 2));
  }
  void Trace(std::string_view text) { trace = trace * 31 + std::hash<std::string_view>()(text); }

  testing::ManualClock clock;
  Duration latency = 50ms;
  std::int64_t bytes_per_second = 0;  // of each connection, each way; 0 for no limit
  bool faulty = false;
  bool a_rotation_ran_out = false;  // a slow link had not carried all rows by the end of the notice
  std::int64_t bad_one_in = 0;      // 0 for no bad events
  bool bad_events_fixed = false;    // by a new config, so that "bad" ones become rows
  std::size_t padding = 0;
  bool several_records = false;     // in some events
  std::size_t trace = 0;            // of all that has happened
  std::map<std::string, int> rows;  // how often each record is in a table
  std::set<std::string> dead_records;
  std::map<std::string, int> delivered;  // by body: the most copies of any of its records
  std::map<std::string, std::int64_t> received_at_us;  // by body, as its last row had it
  std::set<std::string> synced;
  std::set<std::string> dead_letters;

 private:
  std::string AnyKind() {
    if (bad_one_in == 0 || !Fault(bad_one_in)) return "good";
    return OneIn(std::max<std::int64_t>(2, 25 / bad_one_in)) ? "poison" : "bad";
  }

  void Review(const std::string& changed) {
    const std::string& body = body_of_.try_emplace(changed, changed).first->second;
    int copies = 0;
    bool complete = true;
    bool any_dead = false;
    for (const std::string& record : RecordsOf(body)) {
      const auto row = rows.find(record);
      const bool dead = dead_records.contains(record);
      any_dead |= dead;
      if (row != rows.end()) copies = std::max(copies, row->second);
      if (row != rows.end() || record.starts_with("noise")) continue;
      if (!dead) return;
      complete = false;
    }
    if (complete) delivered[body] = copies;
    if (any_dead) dead_letters.insert(body);
  }

  std::mt19937_64 random_;
  std::multimap<Instant, std::function<void()>> on_the_way_;
  std::int64_t records_ = 0;
  std::map<std::string, std::string> body_of_;  // by record
};

}  // namespace forebay::simulation
