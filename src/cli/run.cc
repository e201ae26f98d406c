#include "app/run.h"

#include "base/messages.h"
#include "cli/commands.h"

namespace forebay::cli {

Status Run(const Common& common, const RunArguments& arguments) {
  const bool json = common.json || arguments.log_format == "json";
  SetMessageFormat(json ? MessageFormat::kJson : MessageFormat::kText);
  ASSIGN_OR_RETURN(const config::Config config, LoadConfig(common));
  return app::RunRelay(
      config, [&] { return LoadConfig(common); }, std::chrono::seconds(arguments.stop_timeout_s));
}

}  // namespace forebay::cli
