// Small operations on text. Letter case means ASCII case throughout.
#pragma once

#include <charconv>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace forebay {

std::string_view Trim(std::string_view text);
std::string_view WithoutBom(std::string_view text);
bool StartsAsUtf16(std::string_view bytes);
std::string Lower(std::string_view text);
bool EqualIgnoringCase(std::string_view a, std::string_view b);
// Gives at least one part.
std::vector<std::string_view> Split(std::string_view text, char separator);
std::string Join(const std::vector<std::string>& parts, std::string_view separator);
std::string ReplaceAll(std::string_view text, std::string_view from, std::string_view to);

// True if `text` is not empty and has only ASCII letters, digits and characters of `also`.
bool IsWord(std::string_view text, std::string_view also = "_");
bool IsUtf8(std::string_view bytes);
// At most so many bytes of it, and no part of a character.
std::string_view CutText(std::string_view text, std::size_t max_bytes);
// `text` with control characters, direction marks and stray bytes as \xNN, so that it can neither
// drive a terminal nor change how the rest of its line reads.
std::string Printable(std::string_view text);

// The whole of `text` as a number, or nothing.
template <typename Number = std::int64_t>
std::optional<Number> ParseNumber(std::string_view text) {
  Number number{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc() || end != text.data() + text.size()) return std::nullopt;
  return number;
}

std::string Base64(std::string_view bytes);
std::optional<std::string> FromBase64(std::string_view text);
// Escapes all but the characters that RFC 3986 calls unreserved.
std::string PercentEncode(std::string_view text);
// A % that two hexadecimal digits do not follow stays as it is.
std::string PercentDecode(std::string_view text);

// "1.5 MiB"
std::string FormatBytes(std::int64_t bytes);

// "10GiB", "1.5 MB" or a plain count of bytes.
std::optional<std::int64_t> ParseSize(std::string_view text);
// "1 event", "2 events"
std::string Counted(std::int64_t count, std::string_view noun);

// The candidate that takes the fewest edits to reach from `word`; empty if there is none.
std::string Nearest(std::string_view word, const std::vector<std::string>& candidates);

}  // namespace forebay
