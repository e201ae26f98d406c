// The read-only HTTP listener. It outlives the relay's other parts, so that it can answer probes
// while the log is being opened or rebuilt.
#pragma once

#include <functional>
#include <memory>

#include "admin/monitor.h"

namespace forebay::admin {

// Serves until destroyed. Thread-safe.
class Server {
 public:
  // `alive` must not wait. It fails if restarting the process would help.
  static Result<std::unique_ptr<Server>> Start(const config::Listen& listen,
                                               std::function<Status()> alive);
  virtual ~Server() = default;

  // Pass null while there is no relay to report on. The previous monitor is not used after this
  // returns.
  virtual void Show(const Monitor* monitor) = 0;
};

}  // namespace forebay::admin
