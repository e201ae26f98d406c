#include "relay/space/core.h"

namespace forebay::relay {

Core::Core(std::unique_ptr<storage::Log> log, const Clock& clock, CoreOptions options)
    : log_(std::move(log)),
      timekeeper_(*log_, clock),
      health_(std::move(options.output), timekeeper_),
      hung_write_(health_, kLogPart, "the disk has not finished a write", log_->writing_since()),
      ledger_(*log_, options.space.max_size),
      space_(*log_, ledger_, timekeeper_, health_, std::move(options.space)) {}

Result<std::unique_ptr<Core>> Core::Open(std::unique_ptr<storage::Engine> engine,
                                         const Clock& clock, CoreOptions options) {
  options.log.clock = &clock;
  std::optional<TimeSources> time = std::move(options.time);
  ASSIGN_OR_RETURN(auto log, storage::Log::Open(std::move(engine), options.log));
  auto core = std::unique_ptr<Core>(new Core(std::move(log), clock, std::move(options)));
  RETURN_IF_ERROR(core->ledger_.journal.Load());
  RETURN_IF_ERROR(core->ledger_.losses.Load());
  RETURN_IF_ERROR(core->ledger_.pauses.Load());
  if (time) RETURN_IF_ERROR(core->timekeeper_.Start(*std::move(time), core->health_));
  return core;
}

}  // namespace forebay::relay
