// Keeps secrets out of a file that every gateway, and everyone with the volume's grant, can read.
#pragma once

#include <string>
#include <vector>

#include "config/texts.h"

namespace forebay::config {

// Fails with a line for each credential that is written out in the push, in a value or a comment.
// It knows a credential by its key, by its form, or by being one of `known`. It quotes none.
Status CheckHasNoSecret(const Push& push, const std::vector<std::string>& known);

}  // namespace forebay::config
