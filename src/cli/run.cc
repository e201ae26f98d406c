#include "app/run.h"

#include "base/messages.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/output.h"

namespace forebay::cli {

Status Run(const Common& common, const RunArguments& arguments) {
  const bool json = common.json || arguments.log_format == "json";
  SetMessageFormat(json ? MessageFormat::kJson : MessageFormat::kText);
  const auto read_config = [&]() -> Result<config::Config> {
    ASSIGN_OR_RETURN(config::Config config, LoadConfig(common));
    if (!arguments.until_caught_up) return config;
    // A backlog fills its batches by itself, and the last one should not keep the job waiting.
    for (config::Source& source : config.sources) {
      source.target.batching.max_batch_delay = 0s;
      for (config::Source& route : source.routes) route.target.batching.max_batch_delay = 0s;
    }
    return config;
  };
  ASSIGN_OR_RETURN(const config::Config config, read_config());
  app::RunOptions options{read_config, std::chrono::seconds(arguments.stop_timeout_s)};
  Progress progress("Catching up", 0);
  if (arguments.until_caught_up) {
    options.on_catching_up = [&](std::int64_t left) {
      if (!json)
        progress.Say(left == 0 ? "waiting for the sources and the checkpoint"
                               : Counted(left, "event") + " left");
    };
  }
  return app::RunRelay(config, options);
}

}  // namespace forebay::cli
