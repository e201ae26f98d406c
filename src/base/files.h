#pragma once

#include <cstddef>
#include <filesystem>
#include <string>
#include <string_view>

#include "base/status.h"

namespace forebay {

// NotFound if there is no such file; OutOfRange if it is larger than `max_bytes`.
Result<std::string> ReadFile(const std::filesystem::path& path, std::size_t max_bytes);

// A text file as an editor may have saved it, as UTF-8 with no byte order mark and LF line ends.
// A failure calls the file `name`.
Result<std::string> TextOfFile(std::string bytes, const std::string& name);
Result<std::string> ReadTextFile(const std::filesystem::path& path, std::size_t max_bytes);

// Leaves either the old content or the new, even across a power cut, and the new once it has
// returned. Only the owner may read the file.
Status ReplaceFile(const std::filesystem::path& path, std::string_view content);

}  // namespace forebay
