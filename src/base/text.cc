#include "base/text.h"

#include <absl/strings/ascii.h>
#include <absl/strings/escaping.h>
#include <absl/strings/match.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_replace.h>
#include <fmt/core.h>
#include <simdjson.h>

#include <absl/strings/str_split.h>
#include <curl/curl.h>
#include <algorithm>
#include <array>
#include <cmath>
#include <memory>
#include <numeric>

#include "base/status.h"

namespace forebay {
namespace {

using CurlText = std::unique_ptr<char, decltype(&curl_free)>;

absl::string_view Absl(std::string_view text) { return {text.data(), text.size()}; }

std::size_t EditDistance(std::string_view a, std::string_view b) {
  std::vector<std::size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char c : a) {
    std::size_t diagonal = row[0]++;
    for (std::size_t j = 1; j <= b.size(); ++j) {
      const std::size_t replace = diagonal + (c == b[j - 1] ? 0 : 1);
      diagonal = row[j];
      row[j] = std::min({replace, row[j] + 1, row[j - 1] + 1});
    }
  }
  return row.back();
}

// Besides the C1 controls, these reorder, break or hide the text around them. The joiners U+200C
// and U+200D are left out, since ordinary words and emoji need them.
bool IsInvisibleControl(char32_t c) {
  constexpr auto kRanges = std::to_array<std::pair<char32_t, char32_t>>({{0x80, 0x9F},
                                                                         {0x61C, 0x61C},
                                                                         {0x200B, 0x200B},
                                                                         {0x200E, 0x200F},
                                                                         {0x2028, 0x202E},
                                                                         {0x2060, 0x206F},
                                                                         {0xFEFF, 0xFEFF},
                                                                         {0xFFF9, 0xFFFB},
                                                                         {0xE0000, 0xE007F}});
  return std::ranges::any_of(
      kRanges, [c](const auto& range) { return range.first <= c && c <= range.second; });
}

// The length of the printable character that `text` begins with, or 0.
std::size_t PrintableLength(std::string_view text) {
  const auto lead = static_cast<unsigned char>(text[0]);
  if (lead < 0x80) return lead >= 0x20 && lead != 0x7F ? 1 : 0;
  const std::string_view character = text.substr(0, lead >= 0xF0 ? 4 : (lead >= 0xE0 ? 3 : 2));
  if (!IsUtf8(character)) return 0;
  char32_t code = lead & (0x7FU >> character.size());
  for (const char byte : character.substr(1)) code = code << 6 | (byte & 0x3F);
  return IsInvisibleControl(code) ? 0 : character.size();
}

}  // namespace

std::string_view Trim(std::string_view text) {
  if (!text.empty() && text.front() > ' ' && text.back() > ' ') return text;  // as most fields are
  const absl::string_view trimmed = absl::StripAsciiWhitespace(Absl(text));
  return {trimmed.data(), trimmed.size()};
}

std::string_view WithoutBom(std::string_view text) {
  return text.starts_with("\xEF\xBB\xBF") ? text.substr(3) : text;
}

bool StartsAsUtf16(std::string_view bytes) {
  return bytes.starts_with("\xFF\xFE") || bytes.starts_with("\xFE\xFF");
}

std::string Lower(std::string_view text) { return absl::AsciiStrToLower(Absl(text)); }

bool EqualIgnoringCase(std::string_view a, std::string_view b) {
  return absl::EqualsIgnoreCase(Absl(a), Absl(b));
}

std::vector<std::string_view> Split(std::string_view text, char separator) {
  std::vector<std::string_view> parts;
  // Abseil would give no part at all for a view of null.
  for (const absl::string_view part :
       absl::StrSplit(text.data() == nullptr ? "" : Absl(text), separator))
    parts.emplace_back(part.data(), part.size());
  return parts;
}

std::string Join(const std::vector<std::string>& parts, std::string_view separator) {
  return absl::StrJoin(parts, Absl(separator));
}

std::string ReplaceAll(std::string_view text, std::string_view from, std::string_view to) {
  return absl::StrReplaceAll(Absl(text), {{Absl(from), Absl(to)}});
}

bool IsWord(std::string_view text, std::string_view also) {
  return !text.empty() && std::ranges::all_of(text, [also](char c) {
    return absl::ascii_isalnum(c) || also.find(c) != std::string_view::npos;
  });
}

bool IsUtf8(std::string_view bytes) {
  return bytes.empty() || simdjson::validate_utf8(bytes.data(), bytes.size());
}

std::string_view CutText(std::string_view text, std::size_t max_bytes) {
  if (text.size() <= max_bytes) return text;
  while (max_bytes > 0 && (text[max_bytes] & 0xC0) == 0x80) --max_bytes;
  return text.substr(0, max_bytes);
}

std::string Printable(std::string_view text) {
  std::string out;
  while (!text.empty()) {
    const std::size_t length = PrintableLength(text);
    out += length > 0 ? std::string(text.substr(0, length))
                      : fmt::format("\\x{:02x}", static_cast<unsigned char>(text[0]));
    text.remove_prefix(std::max<std::size_t>(length, 1));
  }
  return out;
}

std::string Base64(std::string_view bytes) { return absl::Base64Escape(Absl(bytes)); }

std::optional<std::string> FromBase64(std::string_view text) {
  std::string bytes;
  if (!absl::Base64Unescape(Absl(text), &bytes)) return std::nullopt;
  return bytes;
}

// libcurl takes a length of 0 to mean "up to a NUL", so it is never given one.
std::string PercentEncode(std::string_view text) {
  if (text.empty()) return "";
  const CurlText encoded(curl_easy_escape(nullptr, text.data(), static_cast<int>(text.size())),
                         &curl_free);
  FOREBAY_CHECK(encoded != nullptr);
  return encoded.get();
}

std::string PercentDecode(std::string_view text) {
  if (text.empty()) return "";
  int size = 0;
  const CurlText decoded(
      curl_easy_unescape(nullptr, text.data(), static_cast<int>(text.size()), &size), &curl_free);
  FOREBAY_CHECK(decoded != nullptr);
  return {decoded.get(), static_cast<std::size_t>(size)};
}

std::string FormatBytes(std::int64_t bytes) {
  constexpr std::array kUnits = {"KiB", "MiB", "GiB", "TiB"};
  if (bytes < 1024) return fmt::format("{} B", bytes);
  double amount = static_cast<double>(bytes) / 1024;
  std::size_t unit = 0;
  for (; amount >= 1024 && unit + 1 < kUnits.size(); ++unit) amount /= 1024;
  return fmt::format("{:.1f} {}", amount, kUnits[unit]);
}

std::optional<std::int64_t> ParseSize(std::string_view text) {
  const std::size_t digits = std::min(text.find_first_not_of("0123456789."), text.size());
  const std::optional<double> amount = ParseNumber<double>(text.substr(0, digits));
  const std::string unit = Lower(Trim(text.substr(digits)));
  double scale = 1;
  if (!unit.empty() && unit != "b") {
    const std::size_t power = std::string_view("kmgt").find(unit[0]);
    const std::string rest = unit.substr(1);
    if (power == std::string_view::npos) return std::nullopt;
    if (!rest.empty() && rest != "b" && rest != "i" && rest != "ib") return std::nullopt;
    scale = std::pow(rest == "b" ? 1000 : 1024, power + 1);
  }
  if (!amount || *amount * scale > 1e18) return std::nullopt;
  if (scale == 1 && *amount != std::floor(*amount)) return std::nullopt;
  return std::llround(*amount * scale);
}

std::string Counted(std::int64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string Nearest(std::string_view word, const std::vector<std::string>& candidates) {
  const std::string lower = Lower(word.substr(0, 64));
  const auto best = std::ranges::min_element(candidates, {}, [&](const std::string& candidate) {
    return EditDistance(lower, Lower(candidate));
  });
  return best == candidates.end() ? "" : *best;
}

}  // namespace forebay
