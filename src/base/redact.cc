#include "base/redact.h"

#include <absl/strings/ascii.h>

#include <algorithm>

#include "base/text.h"

namespace forebay {
namespace {

constexpr std::size_t kMaxShownBytes = 500;
// Servers often quote only the start of a token.
constexpr std::size_t kRecognisablePiece = 8;

void MarkPieces(std::string_view text, std::string_view secret, std::vector<bool>& hidden) {
  const std::size_t piece = std::min(kRecognisablePiece, secret.size());
  for (std::size_t at = 0; at + piece <= text.size(); ++at) {
    if (secret.find(text.substr(at, piece)) != std::string_view::npos)
      std::fill_n(hidden.begin() + static_cast<std::ptrdiff_t>(at), piece, true);
  }
}

}  // namespace

std::string Redacted(std::string_view text, const std::vector<std::string>& secrets) {
  // A little more than is shown, so that a secret is recognised even where it is cut off.
  text = text.substr(0, kMaxShownBytes + kRecognisablePiece);
  std::vector<bool> hidden(text.size());
  for (const std::string& secret : secrets) {
    MarkPieces(text, secret, hidden);
    MarkPieces(text, PercentEncode(secret), hidden);
  }
  std::string shown;
  for (std::size_t at = 0; at < std::min(text.size(), kMaxShownBytes); ++at) {
    if (!hidden[at]) shown += text[at];
    if (hidden[at] && (at == 0 || !hidden[at - 1])) shown += "[removed]";
  }
  absl::RemoveExtraAsciiWhitespace(&shown);
  std::ranges::replace_if(shown, absl::ascii_isspace, ' ');
  return Printable(shown) + (text.size() > kMaxShownBytes ? "..." : "");
}

}  // namespace forebay
