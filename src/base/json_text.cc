#include "base/json_text.h"

#include <charconv>
#include <cmath>

#ifdef __SSE2__
#include <emmintrin.h>
#endif

namespace forebay {
namespace {

constexpr std::size_t kLongestEscape = 6;
constexpr std::size_t kLongestNumber = 32;
// Text is escaped a piece at a time, so that the room reserved for the worst case stays small.
constexpr std::size_t kPieceBytes = 4096;
// Most of a row's strings are too short for vectors.
constexpr std::size_t kShortBytes = 32;

char* Escape(char c, char* to) {
  const auto byte = static_cast<unsigned char>(c);
  *to++ = '\\';
  if (byte >= 0x20) {
    *to++ = c;
  } else if (c == '\n' || c == '\r' || c == '\t') {
    *to++ = c == '\n' ? 'n' : (c == '\r' ? 'r' : 't');
  } else {
    for (const char digit : {'u', '0', '0'}) *to++ = digit;
    *to++ = static_cast<char>('0' + (byte >> 4));
    *to++ = "0123456789abcdef"[byte & 0xF];
  }
  return to;
}

char* EscapeBytes(std::string_view piece, char* to) {
  for (const char c : piece) {
    if (static_cast<unsigned char>(c) >= 0x20 && c != '"' && c != '\\') [[likely]] {
      *to++ = c;
    } else {
      to = Escape(c, to);
    }
  }
  return to;
}

#ifdef __SSE2__
// NOLINTBEGIN(portability-simd-intrinsics): EscapeBytes is the portable twin.
char* EscapeFast(std::string_view piece, char* to) {
  constexpr std::ptrdiff_t kWidth = 16;
  const auto load = [](const char* at) {
    return _mm_loadu_si128(reinterpret_cast<const __m128i*>(at));
  };
  const char* from = piece.data();
  const char* const end = from + piece.size();
  // Each copy below reads a whole vector from inside the chunk, hence twice the width.
  for (; end - from >= 2 * kWidth; from += kWidth) {
    const __m128i chunk = load(from);
    const __m128i control = _mm_cmpeq_epi8(_mm_min_epu8(chunk, _mm_set1_epi8(0x1F)), chunk);
    if (_mm_movemask_epi8(control) != 0) {
      to = EscapeBytes({from, kWidth}, to);
      continue;
    }
    auto special = static_cast<unsigned>(_mm_movemask_epi8(_mm_or_si128(
        _mm_cmpeq_epi8(chunk, _mm_set1_epi8('"')), _mm_cmpeq_epi8(chunk, _mm_set1_epi8('\\')))));
    _mm_storeu_si128(reinterpret_cast<__m128i*>(to), chunk);
    for (; special != 0; special &= special - 1) {
      const int at = __builtin_ctz(special);
      to[at] = '\\';
      _mm_storeu_si128(reinterpret_cast<__m128i*>(++to + at), load(from + at));
    }
    to += kWidth;
  }
  return EscapeBytes({from, static_cast<std::size_t>(end - from)}, to);
}
// NOLINTEND(portability-simd-intrinsics)
#else
char* EscapeFast(std::string_view piece, char* to) { return EscapeBytes(piece, to); }
#endif

template <char* (*EscapePiece)(std::string_view, char*)>
void AppendQuoted(std::string_view text, Buffer& out) {
  out.Append('"');
  for (std::size_t at = 0; at < text.size(); at += kPieceBytes) {
    const std::string_view piece = text.substr(at, kPieceBytes);
    out.EndAt(EscapePiece(piece, out.Reserve(piece.size() * kLongestEscape)));
  }
  out.Append('"');
}

template <typename Number>
void AppendNumber(Number number, Buffer& out) {
  char* to = out.Reserve(kLongestNumber);
  out.EndAt(std::to_chars(to, to + kLongestNumber, number).ptr);
}

template <typename Real>
void AppendReal(Real number, Buffer& out) {
  if (std::isfinite(number) && std::abs(number) >= 0x1p63) {
    // Written out in digits, a parser would take it for an integer that overflows.
    char* to = out.Reserve(kLongestNumber);
    out.EndAt(std::to_chars(to, to + kLongestNumber, number, std::chars_format::scientific).ptr);
  } else if (std::isfinite(number)) {
    AppendNumber(number, out);
  } else if (std::isnan(number)) {
    out.Append(R"("NaN")");
  } else {
    out.Append(number > 0 ? R"("Infinity")" : R"("-Infinity")");
  }
}

}  // namespace

void AppendJsonString(std::string_view text, Buffer& out) {
  if (text.size() >= kShortBytes) return AppendQuoted<EscapeFast>(text, out);
  char* to = out.Reserve(kShortBytes * kLongestEscape + 2);
  *to++ = '"';
  to = EscapeBytes(text, to);
  *to++ = '"';
  out.EndAt(to);
}
void AppendJsonStringPortable(std::string_view text, Buffer& out) {
  AppendQuoted<EscapeBytes>(text, out);
}
void AppendInteger(std::int64_t number, Buffer& out) { AppendNumber(number, out); }
void AppendUnsigned(std::uint64_t number, Buffer& out) { AppendNumber(number, out); }
void AppendJsonReal(double number, Buffer& out) { AppendReal(number, out); }
void AppendJsonReal(float number, Buffer& out) { AppendReal(number, out); }

}  // namespace forebay
