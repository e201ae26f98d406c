// A config file as it may be shown to a stranger.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "config/texts.h"

namespace forebay::config {

// A line "path = value" for each key. Numbers, ${NAME} references and the values of keys that are
// known to be harmless are shown. All other text is removed, and so are comments.
// The sources are those of the push, if there is one. `also_harmless` are the keys that the kinds
// of source declare harmless.
Result<std::vector<std::string>> RedactedLines(const Texts& texts,
                                               const std::set<std::string>& also_harmless);

}  // namespace forebay::config
