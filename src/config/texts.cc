#include "config/texts.h"

#include "base/files.h"

namespace forebay::config {
namespace {

constexpr std::size_t kMaxTextBytes = 1 << 20;

Result<std::string> AsMistake(Result<std::string> text) {
  return text.ok() ? std::move(text) : Fail(Code::kInvalidArgument, "{}", Message(text.status()));
}

}  // namespace

Result<std::string> ReadConfigText(const std::filesystem::path& file) {
  return AsMistake(ReadTextFile(file, kMaxTextBytes));
}

Result<std::string> ReadEnvText(const std::filesystem::path& config_file) {
  Result<std::string> text = ReadTextFile(config_file.parent_path() / ".env", kMaxTextBytes);
  return text.status().code() == Code::kNotFound ? "" : AsMistake(std::move(text));
}

Result<Texts> ReadTexts(const std::filesystem::path& file) {
  Texts texts{file};
  ASSIGN_OR_RETURN(texts.config, ReadConfigText(file));
  ASSIGN_OR_RETURN(texts.env, ReadEnvText(file));
  return texts;
}

}  // namespace forebay::config
