// What a gateway remembers of its orders. It is one file in the log's folder, so that a command can
// learn which sources run without opening the log, and so that a salvage leaves it alone.
#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/mutex.h"
#include "config/texts.h"

namespace forebay::remote {

// What became of an order. It is a row of the results table.
struct Outcome {
  std::int64_t order_id = 0;  // its version
  std::string address;
  std::string order_text;
  std::string outcome;
  std::string output;
  std::optional<int> exit_status;
  bool output_is_cut = false;
  std::int64_t at_us = 0;
  std::int64_t number = 0;  // rises with each outcome
};

// How a source was doing before a push changed it.
struct Before {
  bool blocked = false;
  bool reading = false;
  double bad_share = 0;
  // For how long it may now have no event. 0 if it was not steady, and once an event has come.
  std::int64_t patience_s = 0;
};

// What one table had made of one lane when a trial began.
struct Mark {
  std::uint64_t lane = 0;
  std::string route;
  std::int64_t counted_after = 0;  // as in the cursor
  std::int64_t events = 0;
  std::int64_t dead_letters = 0;
};

// What it takes to go back from a push.
struct WayBack {
  std::optional<config::Push> to;  // none for the gateway's own sources
  std::int64_t pushed_at_us = 0;
  std::map<std::string, Before> sources;  // by name in lower case
  std::vector<Mark> marks;
  std::int64_t tried_for_s = 0;  // by earlier runs of the relay
  int short_runs = 0;            // in a row, which have died within a minute
};

struct ControlState {
  // Where the gateway last looked for news.
  std::string folder;
  std::vector<std::string> addresses;
  // These two are by address. A push with no text has been withdrawn.
  std::map<std::string, config::Push> pushes;
  std::map<std::string, std::int64_t> last_commands;  // no command up to this version runs

  std::optional<config::Push> running;
  bool is_applied = true;  // false during the reload that starts `running`; this is not stored
  // The last is that of the running push. Empty once that has passed its trial.
  std::vector<WayBack> ways_back;
  // Why the push that should run does not.
  struct Failure {
    std::int64_t version = 0;
    std::string reason;
    bool taken_back = false;  // otherwise it was refused, and is tried again now and then
  } failure;
  // By source: the dead letters since then were made under a push that has been taken back.
  std::map<std::string, std::int64_t> retry_letters_since_us;

  // What will be reported if the relay dies before the command ends.
  std::optional<Outcome> command_under_way;
  std::vector<Outcome> unsent;
  std::int64_t outcomes = 0;

  // Keeps 200 at most, and a megabyte of their output. The oldest go first.
  void Report(Outcome outcome);
};

// An empty state if there is no file.
Result<ControlState> ReadControlState(const std::filesystem::path& log_folder);

// The state of a running relay. Thread-safe.
class ControlStore {
 public:
  ControlStore(std::filesystem::path log_folder, ControlState state)
      : log_folder_(std::move(log_folder)),
        state_(std::make_shared<ControlState>(std::move(state))) {}

  std::shared_ptr<const ControlState> state() const;
  // The change always applies. If this succeeds, it and all earlier ones are synced to the disk.
  Status Update(const std::function<void(ControlState&)>& change);
  // Writes the state again if the last Update has failed, or if its file has been deleted.
  Status Save();

 private:
  Status Write() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  const std::filesystem::path log_folder_;
  mutable Mutex mutex_;
  std::shared_ptr<const ControlState> state_ ABSL_GUARDED_BY(mutex_);
  bool is_saved_ ABSL_GUARDED_BY(mutex_) = true;
};

}  // namespace forebay::remote
