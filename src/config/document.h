// A TOML file as a plain tree, in the order written and with line numbers.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "base/status.h"

namespace forebay::config {

struct Node {
  enum class Kind { kTable, kArray, kString, kInteger, kReal, kBoolean, kOther };
  Kind kind = Kind::kTable;
  std::string key;
  int line = 0;
  std::string text;  // of a string, number, boolean or date-time
  std::vector<Node> children;
};

// `text` is that of `file`. A syntax error gives file and line, and quotes nothing from the text.
Result<Node> ReadDocument(const std::filesystem::path& file, std::string_view text);

}  // namespace forebay::config
