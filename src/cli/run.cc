#include "app/run.h"

#include "base/messages.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/output.h"

namespace forebay::cli {

Status Run(const Common& common, const RunArguments& arguments) {
  const bool json = common.json || arguments.log_format == "json";
  SetMessageFormat(json ? MessageFormat::kJson : MessageFormat::kText);
  ASSIGN_OR_RETURN(const config::Config config, LoadConfig(common));
  app::RunOptions options{[&] { return LoadConfig(common); },
                          std::chrono::seconds(arguments.stop_timeout_s)};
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
