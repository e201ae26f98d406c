#include "rows/propose/recognise.h"

#include "base/text.h"

namespace forebay::rows {

Result<config::Splitting> Recognise(const config::SourceKind& kind,
                                    const config::Splitting& configured,
                                    const std::vector<formats::Sampled>& sample) {
  const config::Format* own = configured.format;
  if (own != nullptr && own->recognise == nullptr) return configured;
  std::vector<const config::Format*> in_order = kind.formats;
  if (own != nullptr) in_order.insert(in_order.begin(), own);
  for (const config::Format* format : in_order) {
    if (format->recognise == nullptr) continue;
    const Result<config::FormatOptions> options =
        format->recognise(format == own ? &configured.options : nullptr, sample);
    if (options.status().code() == Code::kNotFound) continue;
    if (!options.ok()) return Within("cannot tell how to read the sample", options.status());
    return config::Splitting{format, configured.compression, configured.charset, *options,
                             format == own ? configured.records : std::nullopt};
  }
  if (!IsUtf8(sample.front().body)) {
    return Invalid(
        "cannot tell what the sample is, and it is not UTF-8. If it is text, set charset, as to "
        "\"windows-1252\"; if it is zipped, body_compression; or else `format`");
  }
  return Invalid(
      "cannot tell what the sample is. If it is encoded, set body_compression or charset; or set "
      "`format`, and sample again");
}

bool IsSentAsItIs(const config::Splitting& splitting) {
  const bool has_charset =
      !splitting.charset.empty() && splitting.charset != config::Splitting::kDeclaredCharset;
  return splitting.compression != Compression::kNone || has_charset ||
         (splitting.format != nullptr && splitting.format->events_of_file == nullptr);
}

std::vector<std::string_view> EventsOfFile(const config::Splitting& splitting,
                                           std::string_view file) {
  if (splitting.compression != Compression::kNone) return {file};
  if (splitting.format == nullptr) return formats::LinesOfFile({}, file);
  // Lines cannot be found in UTF-16 before it is converted.
  const bool has_wide_characters =
      IsSentAsItIs(splitting) && file.find('\0') != std::string_view::npos;
  if (splitting.format->events_of_file == nullptr || has_wide_characters) return {file};
  return splitting.format->events_of_file(splitting.options, file);
}

}  // namespace forebay::rows
