// The copy of the last config that ran, which a service starts on if its config file is refused.
// It has the secrets of the .env, but none that the config takes from the environment or from
// files.
#pragma once

#include "config/texts.h"

namespace forebay::cli {

// Writes nothing if `copy` has these texts already.
Status SaveLastGood(const std::filesystem::path& copy, const config::Texts& texts);
Result<config::Texts> ReadLastGood(const std::filesystem::path& copy);

}  // namespace forebay::cli
