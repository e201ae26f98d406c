#include "relay/space/core.h"

namespace forebay::relay {

Core::Core(std::unique_ptr<storage::Log> log, const Clock& clock, CoreOptions options)
    : clock_(clock),
      health_(std::move(options.output)),
      log_(std::move(log)),
      ledger_(*log_, options.space.max_size),
      space_(*log_, ledger_, clock, health_, std::move(options.space)) {}

Result<std::unique_ptr<Core>> Core::Open(std::unique_ptr<storage::Engine> engine,
                                         const Clock& clock, CoreOptions options) {
  ASSIGN_OR_RETURN(auto log, storage::Log::Open(std::move(engine), options.log));
  auto core = std::unique_ptr<Core>(new Core(std::move(log), clock, std::move(options)));
  RETURN_IF_ERROR(core->ledger_.journal.Load());
  RETURN_IF_ERROR(core->ledger_.pauses.Load());
  return core;
}

}  // namespace forebay::relay
