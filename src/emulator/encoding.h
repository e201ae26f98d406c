// The emulator's own decoding, so that it cannot share a mistake with the relay.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace forebay::emulator {

std::string LowerCase(std::string text);
// Leaves out empty parts.
std::vector<std::string> Parts(const std::string& text, char separator);
std::string UrlDecode(std::string_view text);
// a=1&b=2, with the values left encoded.
std::map<std::string, std::string> Pairs(const std::string& text);

std::string EncodeBase64(const std::string& bytes);
std::optional<std::string> DecodeBase64(const std::string& text);

}  // namespace forebay::emulator
