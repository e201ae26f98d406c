// The commands that may be run from afar. The operator's program and each gateway both check this.
#pragma once

#include <string>
#include <vector>

#include "base/status.h"

namespace forebay::remote {

struct AllowedCommand {
  // For this program, without the config's name. With these it asks no question.
  std::vector<std::string> arguments;
  std::string harm;  // a sentence on what it destroys; empty if it destroys nothing
};

// `words` are what would follow `forebay`. It refuses every flag that names a file or a folder.
Result<AllowedCommand> Allow(const std::vector<std::string>& words);

}  // namespace forebay::remote
