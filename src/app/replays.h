// Delivers what `wal replay --table` has put into one source's log, for as long as there is any.
#pragma once

#include <map>
#include <set>

#include "app/delivery.h"

namespace forebay::app {

// Wake is for any thread, and the rest for the one that made it.
class Replays {
 public:
  // The arguments are as for a Delivery, and `source` must outlive it.
  Replays(std::function<relay::Context()> context, const config::Source& source, Uplinks& uplinks,
          Pool& pool)
      : context_(std::move(context)), source_(source), uplinks_(uplinks), pool_(pool) {}

  // Starts a delivery for each table that has a backlog, and ends the others.
  void Tend();
  void Wake();
  // What is in flight stays in the log.
  void End();

 private:
  void End(const std::string& table);

  const std::function<relay::Context()> context_;
  const config::Source& source_;
  Uplinks& uplinks_;
  Pool& pool_;
  std::set<std::string> tables_;
  Mutex mutex_;
  std::map<std::string, std::unique_ptr<Delivery>> deliveries_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace forebay::app
