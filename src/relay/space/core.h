// The log with its ledger and space manager, and the rest of what a Context refers to. A running
// relay, a command on a stopped log and the simulation each open one.
#pragma once

#include <memory>

#include "relay/context.h"
#include "relay/space/space_manager.h"
#include "relay/timekeeper.h"

namespace forebay::relay {

struct CoreOptions {
  SpaceOptions space;
  storage::LogOptions log;
  Health::Output output = WriteMessage;
  // Without these, the clock is taken at its word.
  std::optional<TimeSources> time;
};

class Core {
 public:
  // It commits nothing.
  static Result<std::unique_ptr<Core>> Open(std::unique_ptr<storage::Engine> engine,
                                            const Clock& clock, CoreOptions options);

  Context context(std::uint64_t seed = 0) {
    return {*log_, ledger_, space_, timekeeper_, timekeeper_, health_, shared_, seed};
  }

 private:
  Core(std::unique_ptr<storage::Log> log, const Clock& clock, CoreOptions options);

  const std::unique_ptr<storage::Log> log_;
  Timekeeper timekeeper_;
  Health health_;
  const Health::Watch hung_write_;
  SharedState shared_;
  Ledger ledger_;
  SpaceManager space_;
};

}  // namespace forebay::relay
