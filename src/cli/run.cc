#include "app/run.h"

#include <thread>

#include "app/registry.h"
#include "base/messages.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/last_good.h"
#include "cli/output.h"
#include "remote/pushes.h"

namespace forebay::cli {
namespace {

constexpr Duration kTryNewConfigFor = 30s;

// Runs the relay on its config file or, if that will not start, on the last config that ran.
class Runner {
 public:
  Runner(const Common& common, const RunArguments& arguments,
         std::function<void(std::int64_t)> on_catching_up)
      : common_(common),
        arguments_(arguments),
        options_{.read_config = [this](const auto& push) { return ReadConfig(push); },
                 .config_with_push = [this](const auto& push) { return ConfigWith(push); },
                 .on_config_runs = [this](bool in_full) { return OnConfigRuns(in_full); },
                 .stop_timeout = std::chrono::seconds(arguments.stop_timeout_s),
                 .on_catching_up = std::move(on_catching_up)} {}

  Status Run() {
    const Status outcome = RunOnSomeConfig();
    if (started_ || !has_kept_push_ || app::StopIsPending()) return Logged(outcome);
    // With no source it would count as caught up at once.
    if (arguments_.until_caught_up) return Logged(outcome);
    // Its own sources could give the backlog a mapping that the push has since corrected.
    WriteMessage(Level::kError, "relay", "starting with no source", OnOneLine(outcome));
    leaves_out_sources_ = true;
    options_.refusal.clear();
    return Logged(RunOnSomeConfig());
  }

 private:
  Status RunOnSomeConfig() {
    const Result<config::Config> config = ReadConfigAtStart();
    Status outcome = config.ok() ? app::RunRelay(*config, options_) : config.status();
    const LastGood earlier = started_ ? LastGood() : EarlierConfigs();
    if (config.ok() && !earlier.empty()) outcome = KeepTrying(*config, outcome);
    options_.refusal = OnOneLine(outcome);
    for (const config::Texts& texts : earlier) {
      if (started_ || app::StopIsPending()) break;
      WriteMessage(Level::kError, "relay", "starting on the last config that ran",
                   OnOneLine(outcome));
      const Result<config::Config> kept = ParseAtStart(texts);
      outcome = kept.ok() ? app::RunRelay(*kept, options_) : kept.status();
    }
    writes_messages_ |= config.ok() || !earlier.empty();
    return outcome;
  }

  static std::string OnOneLine(const Status& status) {
    return ReplaceAll(Message(status), "\n", "; ");
  }

  // Once the relay has begun to write messages, its failure is one of them.
  Status Logged(const Status& outcome) const {
    if (outcome.ok() || !writes_messages_) return outcome;
    WriteMessage(Level::kError, "relay", "failed", Message(outcome));
    return {outcome.code(), ""};
  }

  // Those that differ from the one that has just failed.
  LastGood EarlierConfigs() const {
    if (arguments_.last_good_file.empty()) return {};
    Result<LastGood> kept = ReadLastGood(arguments_.last_good_file);
    if (!kept.ok()) {
      WriteMessage(Level::kWarning, "relay", "no earlier config", Message(kept.status()));
      return {};
    }
    // What has run in full before is not mistyped, so an earlier config would be no better.
    if (!kept->empty() && kept->back() == texts_) return {};
    std::erase(*kept, texts_);
    return *std::move(kept);
  }

  // At a boot, an address or a volume may be there only a moment later.
  Status KeepTrying(const config::Config& config, Status outcome) {
    const Instant give_up_at = Now() + kTryNewConfigFor;
    WriteMessage(Level::kWarning, "relay", "cannot start yet", Message(outcome));
    while (!started_ && !app::StopIsPending() && Now() < give_up_at) {
      std::this_thread::sleep_for(2s);
      outcome = app::RunRelay(config, options_);
    }
    return outcome;
  }

  Result<config::Texts> ReadTexts() const {
    ASSIGN_OR_RETURN(const auto file, FindConfig(common_));
    return config::ReadTexts(file);
  }

  Result<config::Config> ReadConfigAtStart() {
    ASSIGN_OR_RETURN(const config::Texts texts, ReadTexts());
    return ParseAtStart(texts);
  }

  Result<config::Config> ParseAtStart(const config::Texts& texts) {
    const Result<config::Outline> outline = config::ParseOutline(texts, app::SourceKinds());
    if (!outline.ok() || !outline->is_controlled) return Parse(texts, std::nullopt);
    const Result<remote::ControlState> state = remote::ReadControlState(outline->wal.path);
    if (!state.ok() || remote::PushKillsTheRelay(*state)) return Parse(texts, config::NoSources());
    has_kept_push_ |= state->running.has_value();
    return Parse(texts, leaves_out_sources_ ? config::NoSources() : state->running);
  }

  Result<config::Config> ReadConfig(const std::optional<config::Push>& push) {
    ASSIGN_OR_RETURN(const config::Texts texts, ReadTexts());
    return Parse(texts, TakesPushes(texts) ? push : std::nullopt);
  }

  // The .env may have gained a variable for this push. The config file waits for a reload.
  Result<config::Config> ConfigWith(const std::optional<config::Push>& push) {
    config::Texts texts = running_;
    texts.env = config::ReadEnvText(texts.file).value_or(texts.env);
    Result<config::Config> config = Parse(texts, push);
    if (config.ok() || texts == running_) return config;
    Result<config::Config> as_before = Parse(running_, push);
    return as_before.ok() ? as_before : config;
  }

  Result<config::Config> Parse(const config::Texts& texts,
                               const std::optional<config::Push>& push) {
    ASSIGN_OR_RETURN(config::Config config,
                     ParseConfig({texts.file, texts.config, texts.env, push, texts.copies}));
    texts_ = texts;
    texts_.copies = std::exchange(config.file_contents, {});
    for (const config::Source& source : config.sources) {
      auto paths = source.private_paths.get();
      if (!arguments_.last_good_file.empty()) paths.emplace_back(arguments_.last_good_file);
      source.private_paths.Rotate(std::move(paths));
    }
    if (!arguments_.until_caught_up) return config;
    // A backlog fills its batches by itself, and the last one should not keep the job waiting.
    for (config::Source& source : config.sources) {
      source.target.batching.max_batch_delay = 0s;
      for (config::Source& route : source.routes) route.target.batching.max_batch_delay = 0s;
    }
    return config;
  }

  Status OnConfigRuns(bool in_full) {
    started_ = true;
    running_ = {texts_.file, texts_.config, texts_.env};  // a push reads the files as they are then
    if (arguments_.last_good_file.empty()) return Ok();
    if (in_full) ran_in_full_ = texts_;
    Status saved = SaveLastGood(arguments_.last_good_file,
                                in_full ? LastGood{texts_} : LastGood{texts_, ran_in_full_});
    if (!saved.ok())
      WriteMessage(Level::kWarning, "relay", "no copy of this config", Message(saved));
    return saved;
  }

  const Common& common_;
  const RunArguments& arguments_;
  app::RunOptions options_;
  config::Texts texts_;  // of the config that was parsed last
  config::Texts running_;
  config::Texts ran_in_full_;
  bool has_kept_push_ = false;
  bool leaves_out_sources_ = false;
  bool writes_messages_ = false;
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
