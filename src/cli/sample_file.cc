#include "cli/sample_file.h"

#include "app/registry.h"
#include "base/files.h"
#include "base/text.h"
#include "rows/propose/mapping_sample.h"
#include "rows/propose/recognise.h"

namespace forebay::cli {

Result<std::string> ReadEventFile(const std::string& file, const config::Splitting& splitting) {
  constexpr std::size_t kMaxBytes = 32 << 20;
  Result<std::string> bytes = ReadFile(file, kMaxBytes);
  if (!bytes.ok()) return Invalid(Message(bytes.status()));
  if (rows::IsSentAsItIs(splitting) || !StartsAsUtf16(*bytes)) return bytes;
  bytes = ReadTextFile(file, kMaxBytes);
  return bytes.ok() ? bytes : Invalid(Message(bytes.status()));
}

Result<std::string> ProposeFromFile(const config::Source& source, const std::string& file) {
  ASSIGN_OR_RETURN(const std::string bytes, ReadEventFile(file, source.rows.splitting));
  rows::MappingSample sample(app::EventFormats(), *source.kind, source.rows);
  sample.AddFile(bytes);
  return sample.Propose();
}

}  // namespace forebay::cli
