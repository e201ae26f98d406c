// Which sources an operator has paused. It is kept in the log. Thread-safe.
#pragma once

#include <map>
#include <optional>
#include <string>

#include "base/mutex.h"
#include "storage/log/log.h"

namespace forebay::relay {

class Pauses {
 public:
  enum Stage { kDelivery, kIntake };
  // Since when, in microseconds, by source and stage.
  using All = std::map<std::pair<std::string, Stage>, std::int64_t>;

  explicit Pauses(storage::Log& log) : log_(log) {}
  Status Load();

  bool Has(const std::string& source, Stage stage) const;
  All all() const;
  // These take effect at once, and stage their change.
  void Pause(const std::string& source, Stage stage, std::int64_t now_us);
  void Resume(const std::string& source, Stage stage);

 private:
  storage::Log& log_;
  mutable Mutex mutex_;  // taken before the log's lock
  All paused_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace forebay::relay
