#include "app/registry.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/init_files.h"
#include "cli/last_good.h"
#include "cli/output.h"
#include "control/socket.h"
#include "remote/state.h"
#include "rows/table/layout.h"

namespace forebay::cli {
namespace {

// Going by the config's own sources could do harm, as with `wal drop --stranded`.
Result<config::Texts> WithKeptPush(config::Texts texts) {
  const Result<std::optional<config::Push>> push = KeptPush(texts);
  if (!push.ok()) {
    return Fail(Code::kFailedPrecondition,
                "cannot tell which sources this gateway runs: {}; run this as the log's owner, or "
                "as root",
                Message(push.status()));
  }
  texts.push = *push;
  return texts;
}

Result<config::Outline> OutlineOf(const config::Texts& own, bool shapes) {
  ASSIGN_OR_RETURN(const config::Texts texts, WithKeptPush(own));
  return config::ParseOutline(texts, app::SourceKinds(), shapes);
}

Status CheckLayouts(const config::Config& config, const config::Texts& texts) {
  for (const config::Source& source : config.sources) {
    for (const config::Source* to : DestinationsOf(source)) {
      config::RowShape shape = to->rows;
      shape.record_type = config::RecordType::kJson;  // which needs no table
      const Status laid_out = shape.needs_table() ? Ok() : rows::LayOut(shape, {}).status();
      if (!laid_out.ok())
        return Fail(Code::kInvalidArgument, "{}: source {}: {}",
                    texts.push ? texts.push->name : texts.file.string(), to->full_name(),
                    Message(laid_out));
    }
  }
  return Ok();
}

}  // namespace

Result<std::filesystem::path> FindConfig(const Common& common) {
  if (!common.config_file.empty()) return std::filesystem::path(common.config_file);
  for (const char* place : {"forebay.toml", "/etc/forebay/forebay.toml"}) {
    std::error_code ignored;
    if (std::filesystem::exists(place, ignored)) return std::filesystem::path(place);
  }
  return Fail(Code::kInvalidArgument,
              "there is no forebay.toml here or in /etc/forebay; name a config with -c FILE");
}

bool TakesPushes(const config::Texts& texts) {
  const Result<config::Outline> outline = config::ParseOutline(texts, app::SourceKinds());
  return outline.ok() && outline->is_controlled;
}

Result<std::optional<config::Push>> KeptPush(const config::Texts& texts) {
  const Result<config::Outline> outline = config::ParseOutline(texts, app::SourceKinds());
  if (!outline.ok() || !outline->is_controlled) return std::nullopt;
  ASSIGN_OR_RETURN(const remote::ControlState state, remote::ReadControlState(outline->wal.path));
  return state.running;
}

Result<config::Config> LoadConfig(const Common& common, Drafts drafts) {
  ASSIGN_OR_RETURN(const auto file, FindConfig(common));
  ASSIGN_OR_RETURN(const config::Texts own, config::ReadTexts(file));
  ASSIGN_OR_RETURN(const config::Texts texts, WithKeptPush(own));
  return ParseConfig(texts, drafts);
}

Result<config::Config> ParseConfig(const config::Texts& texts, Drafts drafts) {
  ASSIGN_OR_RETURN(config::Config config, config::Parse(texts, app::SourceKinds(), drafts));
  RETURN_IF_ERROR(CheckLayouts(config, texts));
  return config;
}

Result<config::Config> LoadOperatorsConfig(const Common& common, const std::string& sources_file) {
  ASSIGN_OR_RETURN(const auto file, FindConfig(common));
  ASSIGN_OR_RETURN(config::Texts texts, config::ReadTexts(file));
  if (!sources_file.empty()) {
    texts.push = {.name = Printable(sources_file)};
    ASSIGN_OR_RETURN(texts.push->text, config::ReadConfigText(sources_file));
  }
  ASSIGN_OR_RETURN(config::Config config, config::ParseForOperator(texts, app::SourceKinds()));
  RETURN_IF_ERROR(CheckLayouts(config, texts));
  return config;
}

Status NoSuchSource(std::string_view name, const std::vector<std::string>& names) {
  return Fail(Code::kInvalidArgument, "the config has no source {}; it has: {}", Printable(name),
              Join(names, ", "));
}

Result<config::Source> LoadSource(const Common& common, const std::string& name, Drafts drafts) {
  ASSIGN_OR_RETURN(const config::Config config, LoadConfig(common, drafts));
  std::vector<std::string> names;
  for (const config::Source& source : config.sources) {
    if (EqualIgnoringCase(source.name, name)) return source;
    names.push_back(source.name);
  }
  return NoSuchSource(name, names);
}

Result<config::Outline> LoadOutline(const Common& common, bool shapes) {
  if (!common.wal_folder.empty()) {
    // Without a config, keep_delivered is unknown, so the command deletes no delivered event.
    return config::Outline{{.path = common.wal_folder, .keep_delivered = std::chrono::years(100)}};
  }
  ASSIGN_OR_RETURN(const auto file, FindConfig(common));
  const Result<std::string> text = config::ReadConfigText(file);
  Result<config::Outline> outline =
      text.ok() ? OutlineOf({file, *text, config::ReadEnvText(file).value_or("")}, shapes)
                : text.status();
  if (!InServiceFolder(file) || shapes ||
      (outline.ok() && control::ConnectToRelay(outline->wal.path)))
    return outline;
  // The service may run on its last good config, while the file is refused or names another log.
  for (const config::Texts& texts : ReadLastGood(kLastGoodOfService).value_or(LastGood())) {
    Result<config::Outline> kept = OutlineOf(texts, /*shapes=*/false);
    if (!kept.ok() || !control::ConnectToRelay(kept->wal.path)) continue;
    Warn(fmt::format("This goes by the config that the service runs on, and not by {}.",
                     file.string()));
    return kept;
  }
  return outline;
}

}  // namespace forebay::cli
