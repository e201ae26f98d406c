// Fills in ${NAME} and ${file:PATH}. `$${` is a literal `${`, and any other `$` is itself.
#pragma once

#include <filesystem>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "base/status.h"

namespace forebay::config {

bool UsesVariables(std::string_view text);

class Variables {
 public:
  // `env` is the text of `folder`/.env.
  Variables(std::filesystem::path folder, std::string_view env);

  // What is wrong with the .env, a line each.
  const std::vector<std::string>& mistakes() const { return mistakes_; }
  // NotFound if a variable is not set, or a file does not exist.
  Result<std::string> Expand(std::string_view text) const;
  // Those that ${file:PATH} has named so far.
  const std::set<std::filesystem::path>& files_read() const { return files_read_; }

 private:
  Status ReadLine(std::string_view line);
  Result<std::string> Resolve(std::string_view reference) const;

  const std::filesystem::path folder_;
  std::map<std::string, std::string> from_file_;
  std::vector<std::string> mistakes_;
  mutable std::set<std::filesystem::path> files_read_;
};

}  // namespace forebay::config
