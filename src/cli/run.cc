#include "app/run.h"

#include "base/messages.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/last_good.h"
#include "cli/output.h"

namespace forebay::cli {
namespace {

// Runs the relay on its config file or, if that will not start, on the last config that ran.
class Runner {
 public:
  Runner(const Common& common, const RunArguments& arguments,
         std::function<void(std::int64_t)> on_catching_up)
      : common_(common),
        arguments_(arguments),
        options_{.read_config = [this] { return ReadConfig(); },
                 .on_config_runs = [this] { OnConfigRuns(); },
                 .stop_timeout = std::chrono::seconds(arguments.stop_timeout_s),
                 .on_catching_up = std::move(on_catching_up)} {}

  Status Run() {
    const Result<config::Config> config = ReadConfig();
    const Status outcome = config.ok() ? app::RunRelay(*config, options_) : config.status();
    if (outcome.ok() || started_ || arguments_.last_good_file.empty())
      return config.ok() ? Logged(outcome) : outcome;

    const Result<config::Texts> kept = ReadLastGood(arguments_.last_good_file);
    if (config.ok() && kept.ok() && *kept == texts_) return Logged(outcome);
    const Result<config::Config> earlier = kept.ok() ? Parse(*kept) : kept.status();
    if (!earlier.ok()) {
      WriteMessage(Level::kWarning, "relay", "no earlier config", OnOneLine(earlier.status()));
      return config.ok() ? Logged(outcome) : outcome;
    }
    options_.refusal = OnOneLine(outcome);
    WriteMessage(Level::kError, "relay", "starting on the last config that ran", options_.refusal);
    return Logged(app::RunRelay(*earlier, options_));
  }

 private:
  static std::string OnOneLine(const Status& status) {
    return ReplaceAll(Message(status), "\n", "; ");
  }

  // Once the relay has begun to write messages, its failure is one of them.
  static Status Logged(const Status& outcome) {
    if (outcome.ok()) return outcome;
    WriteMessage(Level::kError, "relay", "failed", Message(outcome));
    return {outcome.code(), ""};
  }

  Result<config::Config> ReadConfig() {
    ASSIGN_OR_RETURN(const auto file, FindConfig(common_));
    ASSIGN_OR_RETURN(const config::Texts texts, config::ReadTexts(file));
    return Parse(texts);
  }

  Result<config::Config> Parse(const config::Texts& texts) {
    ASSIGN_OR_RETURN(config::Config config, ParseConfig(texts));
    texts_ = texts;
    if (!arguments_.until_caught_up) return config;
    // A backlog fills its batches by itself, and the last one should not keep the job waiting.
    for (config::Source& source : config.sources) {
      source.target.batching.max_batch_delay = 0s;
      for (config::Source& route : source.routes) route.target.batching.max_batch_delay = 0s;
    }
    return config;
  }

  void OnConfigRuns() {
    started_ = true;
    if (arguments_.last_good_file.empty()) return;
    if (const Status saved = SaveLastGood(arguments_.last_good_file, texts_); !saved.ok())
      WriteMessage(Level::kWarning, "relay", "no copy of this config", Message(saved));
  }

  const Common& common_;
  const RunArguments& arguments_;
  app::RunOptions options_;
  config::Texts texts_;  // of the config that was parsed last
  bool started_ = false;
};

}  // namespace

Status Run(const Common& common, const RunArguments& arguments) {
  const bool json = common.json || arguments.log_format == "json";
  SetMessageFormat(json ? MessageFormat::kJson : MessageFormat::kText);
  if (!arguments.until_caught_up) return Runner(common, arguments, nullptr).Run();
  Progress progress("Catching up", 0);
  const auto show = [&](std::int64_t left) {
    if (json) return;
    progress.Say(left == 0 ? "waiting for the sources and the checkpoint"
                           : Counted(left, "event") + " left");
  };
  return Runner(common, arguments, show).Run();
}

}  // namespace forebay::cli
