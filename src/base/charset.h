#pragma once

#include <string>
#include <string_view>

#include "base/buffer.h"
#include "base/status.h"

namespace forebay {

// Puts `bytes`, which are in `charset`, into `out` as UTF-8. NotFound if this machine knows no such
// charset. No failure quotes either.
Status ToUtf8(std::string_view bytes, const std::string& charset, Buffer& out);

// The charset parameter of a content type, in lower case. Empty if it has none, or names UTF-8.
std::string DeclaredCharset(std::string_view content_type);

}  // namespace forebay
