#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace forebay {

// A server's message, made fit to print: one line of a few hundred characters at most, without
// `secrets` or any recognisable piece of them. It does not remove event content, so use it only
// where the server has been sent none.
std::string Redacted(std::string_view text, const std::vector<std::string>& secrets);

}  // namespace forebay
