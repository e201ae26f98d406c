// What each part of the relay is doing now. It prints each change of state once.
#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <tuple>
#include <vector>

#include "base/clock.h"
#include "base/messages.h"
#include "base/mutex.h"
#include "base/past_moment.h"
#include "base/status.h"

namespace forebay {

enum class State {
  kOk,
  kWaiting,  // will recover by itself, as from an outage or a full log
  kBlocked,  // needs a person; the data is held meanwhile
};

std::string_view NameOf(State state);

// Something that can be in trouble on its own.
struct Part {
  enum class Stage { kSource, kLog, kZerobus, kLakebase };
  // For code that has to tell parts apart. The name is only for people.
  enum class Kind {
    kOther,
    kLogWrites,
    kLogUpkeep,
    kVolume,
    kRoom,
    kStream,
    kLaneDelivery,
    kPause,
    kDataBudget,
    kEviction,
    kRefusedRequests,
    kHeartbeats
  };

  Stage stage = Stage::kLog;
  std::string source;  // empty if all share it
  std::string name;
  Kind kind = Kind::kOther;
  std::string route;  // empty unless it delivers to a route of the source
  // These three are for a part that is one of several with the same job.
  std::string job;
  std::string partition;
  std::int64_t stream = 0;

  // Parts are the same if their keys are. One that has no `job` is the only one with its name.
  using Key = std::tuple<Stage, std::string, std::string, std::string, std::string, std::int64_t>;
  Key key() const { return {stage, source, route, job.empty() ? name : job, partition, stream}; }
};

std::string_view NameOf(Part::Kind kind);

struct Condition {
  Part part;
  State state = State::kOk;
  std::int64_t since_us = 0;
  Status last_error;  // kept after the part has recovered
  std::int64_t last_error_at_us = 0;
};

// Thread-safe.
class Health {
 public:
  using Output = std::function<void(Level, std::string_view component, std::string_view state,
                                    std::string_view message)>;

  // Reports a part whose thread is stuck waiting for an answer, and so cannot report itself.
  class Watch {
   public:
    static constexpr Duration kPatience = 7s;

    // `since` is when the wait began or last saw progress, or kNever while nothing is awaited. It
    // must outlive the watch. `complaint` is completed by " for 8 s" or the like.
    Watch(Health& health, Part part, std::string complaint, const std::atomic<Instant>& since);
    Watch(const Watch&) = delete;
    ~Watch();

   private:
    friend class Health;
    Health& health_;
    const Part part_;
    const std::string complaint_;
    const std::atomic<Instant>& since_;
    std::optional<PastMoment> overdue_since_;  // under the lock of `health_`
  };

  explicit Health(Output output = WriteMessage, const Clock& clock = SystemClock())
      : output_(std::move(output)), clock_(clock) {}

  // This prints only if the part was in trouble, or if there is a `message`.
  void Fine(const Part& part, const std::string& message = "");
  // Unavailable, DeadlineExceeded, ResourceExhausted and Aborted mean kWaiting; the rest, kBlocked.
  void Trouble(const Part& part, const Status& cause);
  // The part no longer exists, so any trouble that it had is over.
  void Forget(const Part& part);
  // The same for every part that has this source, or for those of one of its routes.
  void ForgetSource(const std::string& source, const std::optional<std::string>& route = {});
  // Something that happened once, such as a loss.
  void Note(Level level, const std::string& component, const std::string& message);

  // As the part last reported it.
  State state(const Part& part) const;
  // Of every part that has reported. One whose answer is overdue is kWaiting, whatever it said
  // last.
  std::vector<Condition> Conditions() const;

 private:
  struct Entry {
    Condition condition;  // without its times
    PastMoment since;
    PastMoment last_error_at;
    std::set<Code> causes_printed;  // since it was last fine
  };

  void AddIfOverdue(Watch& watch, std::vector<Condition>& conditions) const
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  const Output output_;
  const Clock& clock_;
  mutable Mutex mutex_;
  std::map<Part::Key, Entry> entries_ ABSL_GUARDED_BY(mutex_);
  std::vector<Watch*> watches_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace forebay
