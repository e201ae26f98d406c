#pragma once

#include <string>

namespace forebay::testing {

// Bytes from hexadecimal pairs and 'quoted text'; spaces are ignored.
inline std::string Hex(const std::string& text) {
  std::string bytes;
  for (std::size_t i = 0; i < text.size(); ++i) {
    if (text[i] == '\'') {
      while (text[++i] != '\'') bytes += text[i];
    } else if (text[i] != ' ') {
      bytes += static_cast<char>(std::stoi(text.substr(i++, 2), nullptr, 16));
    }
  }
  return bytes;
}

}  // namespace forebay::testing
