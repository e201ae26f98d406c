#pragma once

#include <string>
#include <string_view>

#include "base/buffer.h"
#include "config/row_shape.h"
#include "rows/envelope.h"

namespace forebay::rows {

// The most that a body may unzip to.
constexpr std::size_t kMaxUnzippedBytes = 16 << 20;

// Unzips a body and converts it to UTF-8, as far as the config says to. It guesses nothing.
class BodyDecoder {
 public:
  // The result lasts until the next call. A failure names the config key to check.
  Result<std::string_view> Decode(const config::Splitting& keys, const Body& body,
                                  Envelope& envelope);
  // The same for the head that was stored with the envelope's body.
  Result<std::string_view> DecodeHead(const config::Splitting& keys, std::string_view head,
                                      Envelope& envelope);
  std::size_t bytes() const { return unzipped_.capacity() + converted_.size(); }

 private:
  std::string unzipped_;
  Buffer converted_;
};

}  // namespace forebay::rows
