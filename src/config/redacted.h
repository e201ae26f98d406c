// A config file as it may be shown to a stranger.
#pragma once

#include <filesystem>
#include <set>
#include <string>
#include <vector>

#include "base/status.h"

namespace forebay::config {

// A line "path = value" for each key. Numbers, ${NAME} references and the values of keys that are
// known to be harmless are shown. All other text is removed, and so are comments.
// `also_harmless` are the keys that the kinds of source declare harmless.
Result<std::vector<std::string>> RedactedLines(const std::filesystem::path& file,
                                               const std::set<std::string>& also_harmless);

}  // namespace forebay::config
