// The commands, each as a function of its parsed arguments. InvalidArgument means a wrong call or
// config, and exits 2; any other failure exits 1.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "config/config.h"
#include "storage/salvage.h"

namespace forebay::wire {
class Loss;
}

namespace forebay::cli {

struct Common {
  std::string config_file;  // empty: look in the usual places
  std::string wal_folder;   // instead of a config
  bool json = false;
  bool yes = false;
};

struct RunArguments {
  std::string log_format = "text";
  int stop_timeout_s = 20;
};
Status Run(const Common& common, const RunArguments& arguments);

Status CheckOffline(const Common& common);
Status PrintSql(const Common& common, const std::string& source, bool view);

struct SendArguments {
  std::string source;
  std::optional<std::int64_t> count;
  std::string file;
  std::string connection_string;
  std::string partition;
  std::string partition_key;
};
Status Send(const Common& common, const SendArguments& arguments);

Status ListLog(const Common& common);
Status VerifyLog(const Common& common);
Status SalvageLog(const Common& common);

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
std::string Unplaced(const storage::Salvaged& salvaged);
Result<config::Config> LoadConfig(const Common& common);
Result<config::Source> LoadSource(const Common& common, const std::string& name);
// With --wal, the outline names no sources.
Result<config::Outline> LoadOutline(const Common& common);
// A name that the config lacks is left as it is: the log may still know it.
std::string SpelledAsConfigured(const config::Outline& outline, const std::string& source);
Result<std::filesystem::path> FindConfig(const Common& common);

}  // namespace forebay::cli
