#include "emulator/encoding.h"

#include <absl/strings/ascii.h>
#include <absl/strings/escaping.h>
#include <absl/strings/str_split.h>

namespace forebay::emulator {

std::string LowerCase(std::string text) {
  absl::AsciiStrToLower(&text);
  return text;
}

std::vector<std::string> Parts(const std::string& text, char separator) {
  return absl::StrSplit(text, separator, absl::SkipEmpty());
}

std::string UrlDecode(std::string_view text) {
  std::string out;
  for (std::size_t i = 0; i < text.size(); ++i) {
    if (text[i] == '%' && i + 2 < text.size() && absl::ascii_isxdigit(text[i + 1]) &&
        absl::ascii_isxdigit(text[i + 2])) {
      out += static_cast<char>(std::stoi(std::string(text.substr(i + 1, 2)), nullptr, 16));
      i += 2;
    } else {
      out += text[i] == '+' ? ' ' : text[i];
    }
  }
  return out;
}

std::map<std::string, std::string> Pairs(const std::string& text) {
  std::map<std::string, std::string> pairs;
  for (const std::string& part : Parts(text, '&')) {
    const std::size_t equals = part.find('=');
    if (equals != std::string::npos) pairs[part.substr(0, equals)] = part.substr(equals + 1);
  }
  return pairs;
}

std::string EncodeBase64(const std::string& bytes) { return absl::Base64Escape(bytes); }

std::optional<std::string> DecodeBase64(const std::string& text) {
  std::string bytes;
  return absl::Base64Unescape(text, &bytes) ? std::optional(bytes) : std::nullopt;
}

}  // namespace forebay::emulator
