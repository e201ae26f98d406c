// The copy of the last configs that ran, which a service starts on if its config file fails. It has
// their files of tags and schemas, and the secrets of the .env, but no secret that a config takes
// from the environment or from files.
#pragma once

#include <vector>

#include "config/texts.h"

namespace forebay::cli {

// The last is one that has run in full. Before it may be a later one, of which a reload applied
// only a part, so that it may not start.
using LastGood = std::vector<config::Texts>;

// Where the packaged service keeps its copy.
constexpr const char* kLastGoodOfService = "/var/lib/forebay-config/last-good.json";

// Writes nothing if `copy` has these already.
Status SaveLastGood(const std::filesystem::path& copy, const LastGood& configs);
Result<LastGood> ReadLastGood(const std::filesystem::path& copy);

}  // namespace forebay::cli
