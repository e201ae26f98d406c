#pragma once

#include <filesystem>
#include <string>

#include "base/status.h"

namespace forebay::config {

// What a config file and the .env beside it held when they were read.
struct Texts {
  std::filesystem::path file;
  std::string config;
  std::string env;  // empty if there is none
  bool operator==(const Texts&) const = default;
};

// These fail with InvalidArgument.
Result<std::string> ReadConfigText(const std::filesystem::path& file);
Result<std::string> ReadEnvText(const std::filesystem::path& config_file);
Result<Texts> ReadTexts(const std::filesystem::path& file);

}  // namespace forebay::config
