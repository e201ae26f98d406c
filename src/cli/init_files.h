// The files that `forebay init` writes.
#pragma once

#include <sys/types.h>

#include <filesystem>
#include <string>

#include "base/status.h"
#include "sources/setup.h"

namespace forebay::cli {

// With no `mapping`, the rows are raw. `on_change` is the value of that key, if any.
std::string ConfigText(const sources::Answers& answers, const std::string& mapping = "",
                       const std::string& on_change = "");

// True if it is in the folder where the packaged service has its config.
bool InServiceFolder(const std::filesystem::path& file);
// Both fail if the file exists.
Status CreateFile(const std::filesystem::path& path, const std::string& text, mode_t mode);
Status CreateSecretFile(const std::filesystem::path& path, const std::string& text);
// Returns what to tell the user. A pair that is there is kept, since senders may trust it already.
Result<std::string> ProvideCertificate(const std::filesystem::path& folder,
                                       const sources::WantedCertificate& wanted);

}  // namespace forebay::cli
