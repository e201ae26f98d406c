// Files of events, for `send --file` and `--sample`.
#pragma once

#include <string>

#include "config/config.h"

namespace forebay::cli {

// What an editor has saved comes as UTF-8, unless `splitting` is for the bytes as they are.
Result<std::string> ReadEventFile(const std::string& file, const config::Splitting& splitting);
// As rows::MappingSample::Propose.
Result<std::string> ProposeFromFile(const config::Source& source, const std::string& file);

}  // namespace forebay::cli
