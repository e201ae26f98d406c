#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>

#include "base/status.h"

namespace forebay::config {

// A file of sources and routes, which takes the place of those in a gateway's own config.
struct Push {
  std::int64_t version = 0;  // 0 for a file that has not been pushed yet
  std::string address;       // whom it is for: see remote/order.h
  std::string name;          // for messages
  std::string text;
  bool skips_trial = false;  // the gateway keeps it, whatever it does to the sources
  bool operator==(const Push&) const = default;
};
// In place of a push that cannot start. With it, the gateway runs no source at all.
inline Push NoSources() { return {.version = -1, .name = "no sources"}; }

// What the files of tags and schemas hold, by their absolute paths.
using FileContents = std::map<std::string, std::string>;
constexpr std::size_t kMostKeptFileBytes = 8 << 20;

// What a config file and the .env beside it held when they were read.
struct Texts {
  std::filesystem::path file;
  std::string config;
  std::string env;  // empty if there is none
  std::optional<Push> push;
  FileContents copies;  // to be read in place of those files
  bool operator==(const Texts&) const = default;
};

// These fail with InvalidArgument.
Result<std::string> ReadConfigText(const std::filesystem::path& file);
Result<std::string> ReadEnvText(const std::filesystem::path& config_file);
Result<Texts> ReadTexts(const std::filesystem::path& file);

}  // namespace forebay::config
