// The commands, each as a function of its parsed arguments. InvalidArgument means a wrong call or
// config, and exits 2; any other failure exits 1.
#pragma once

#include <cstdint>
#include <map>
#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <string>
#include <vector>

#include "config/config.h"
#include "storage/log/range.h"

namespace forebay::wire {
class Lane;
class Loss;
}  // namespace forebay::wire

namespace forebay::sources {
class Findings;
struct SendFlag;
}  // namespace forebay::sources

namespace forebay::cli {

constexpr int kExitFailure = 1;
constexpr int kExitWrongCall = 2;

struct Common {
  std::string config_file;  // empty: look in the usual places
  std::string wal_folder;   // instead of a config
  bool json = false;
  bool yes = false;
};

struct RunArguments {
  std::string log_format = "text";
  int stop_timeout_s = 20;
  std::string last_good_file;
  bool until_caught_up = false;
};
Status Run(const Common& common, const RunArguments& arguments);

Status ShowStatus(const Common& common, bool watch);

struct PauseArguments {
  std::string source;  // empty: all
  bool intake = false;
};
Status Pause(const Common& common, const PauseArguments& arguments, bool resume);

Status WriteSupportBundle(const Common& common, const std::string& file, bool offline);

struct BrowseArguments {
  std::string source;
  std::string node;
  std::string output_file;
};
Status Browse(const Common& common, const BrowseArguments& arguments);

struct InitArguments {
  std::map<std::string, std::string> answers;  // by the flags of InitQuestions
  bool all_questions = false;
  std::string sample_file;
  std::optional<std::int64_t> sample_seconds;
};
Status Init(const Common& common, const InitArguments& arguments);

Status Check(const Common& common);
Status CheckOffline(const Common& common);
void CheckEverything(const config::Config& config, sources::Findings& findings);
void CheckDatabricks(const config::Config& config, sources::Findings& findings);

struct SqlArguments {
  std::string source;  // a source's name, or SOURCE.ROUTE; empty for all
  bool view = false;
  bool fleet = false;
  std::string warehouse;
  std::string table;  // for `wal replay --in-full --table`, in place of the source's own
  std::vector<std::string> sources_files;  // for `fleet push`, in place of the config's sources
};
Result<config::Config> LoadConfigOfSql(const Common& common, const SqlArguments& arguments);
Status PrintSql(const Common& common, const SqlArguments& arguments);
Status ApplySql(const Common& common, const SqlArguments& arguments);
// With no `file`, the sample is the newest events of the log.
Status ProposeMapping(const Common& common, const std::string& name, const std::string& file);
// A source with all of its routes, one route, or with no `name` all.
Result<std::vector<config::Source>> ChooseTables(const std::vector<config::Source>& sources,
                                                 const std::string& name);
Result<std::vector<config::Source>> TablesOfSql(const config::Config& config,
                                                const SqlArguments& arguments);
// Reads the value of --table.
Result<std::string> TableOfReplay(const std::string& text);
Result<std::string> FleetSqlOf(const config::Config& config);

struct SendArguments {
  std::string source;
  std::optional<std::int64_t> count;
  std::string file;
  std::string connection_string;
  std::map<std::string, std::string> flags_of_kinds;  // has each of SendFlagsOfKinds, by name
};
// The help of each says which kind it is for.
std::vector<sources::SendFlag> SendFlagsOfKinds();
Status Send(const Common& common, const SendArguments& arguments);

Status VerifyLog(const Common& common);
Status SalvageLog(const Common& common);

// Ranges include both their ends. Empty text chooses all.
struct Selection {
  std::string source;
  std::string partition;
  storage::Sequence from = 0;
  storage::Sequence to = storage::kLastPossible;
  std::string since;
  std::string until;
};

Status ListLog(const Common& common, const Selection& selection);

struct CatArguments {
  Selection selection;
  std::optional<std::int64_t> limit;
  bool pending = false;
  bool as_rows = false;
  bool in_full = false;  // neither on_change nor window applies to the rows
  bool follow = false;
};
Status CatLog(const Common& common, const CatArguments& arguments);
Status TailLog(const Common& common, const CatArguments& arguments);

struct ExportArguments {
  std::string file;
  Selection selection;
  std::string max_size;
};
Status ExportLog(const Common& common, const ExportArguments& arguments);

struct ImportArguments {
  std::string file;
  std::string as;
  bool again = false;
  bool list = false;
};
Status ImportLog(const Common& common, const ImportArguments& arguments);
// Says what an export holds. It needs no config and no log.
Status ListExport(const Common& common, const std::string& file);

struct ReplayArguments {
  Selection selection;
  bool in_full = false;
  std::string table;  // empty for the source's own, and its routes'
  bool cancel = false;
};
Status ReplayLog(const Common& common, const ReplayArguments& arguments);
// Gives up what replays in full have yet to send.
Status CancelReplays(const Common& common, const Selection& selection);

struct DropArguments {
  Selection selection;
  std::string exported;
  bool stranded = false;
};
Status DropBacklog(const Common& common, const DropArguments& arguments);

struct ReassignArguments {
  std::string from;
  std::string to;
};
Status ReassignBacklog(const Common& common, const ReassignArguments& arguments);

struct ResetArguments {
  std::string source;
  std::string partition;
  bool all = false;
  std::string to;
};
Status ResetPartitions(const Common& common, const ResetArguments& arguments);

struct LetterChoice {
  std::vector<std::string> ids;
  bool all = false;
  std::string source;  // empty: any
};
Status ListDeadLetters(const Common& common, const LetterChoice& choice);
Status ShowDeadLetters(const Common& common, const LetterChoice& choice);
Status RetryDeadLetters(const Common& common, const LetterChoice& choice);
Status DropDeadLetters(const Common& common, const LetterChoice& choice);

// What the commands share. A range's `type` is "loss" or "damage".
Status PrintRange(const Common& common, const std::string& type, const wire::Loss& range);
void SortLanes(std::vector<wire::Lane>& lanes);
bool Stranded(const config::Outline& outline, const wire::Lane& lane);
// What `status --json` prints.
Result<nlohmann::ordered_json> FetchReport(const Common& common, const config::Outline& outline);

using config::Drafts;
// True if the config names a control folder.
bool TakesPushes(const config::Texts& texts);
// The push that the log's folder has for this config. It fails if that cannot be read.
Result<std::optional<config::Push>> KeptPush(const config::Texts& texts);
// With the sources of the push that the gateway runs, if it runs one.
Result<config::Config> LoadConfig(const Common& common, Drafts drafts = Drafts::kRefused);
Result<config::Config> ParseConfig(const config::Texts& texts, Drafts drafts = Drafts::kRefused);
// As config::ParseForOperator reads it, with the sources of `sources_file` if that is not empty.
Result<config::Config> LoadOperatorsConfig(const Common& common,
                                           const std::string& sources_file = "");
Result<config::Source> LoadSource(const Common& common, const std::string& name,
                                  Drafts drafts = Drafts::kRefused);
// With --wal, the outline names no sources.
Result<config::Outline> LoadOutline(const Common& common, bool shapes = false);
Result<std::filesystem::path> FindConfig(const Common& common);
// The refusal of a `name` that is not among the config's `names`.
Status NoSuchSource(std::string_view name, const std::vector<std::string>& names);

}  // namespace forebay::cli
