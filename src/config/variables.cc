#include "config/variables.h"

#include <cstdlib>

#include "base/files.h"
#include "base/text.h"

namespace forebay::config {
namespace {

constexpr std::size_t kMaxEnvFileBytes = 1 << 20;

Result<std::string> Unquote(std::string_view written) {
  const std::string_view value = Trim(written);
  if (value.starts_with("\xE2\x80")) {
    return Fail(Code::kInvalidArgument, "the value has curly quotes; use straight ones");
  }
  if (!value.starts_with('"') && !value.starts_with('\'')) {
    return std::string(Trim(written.substr(0, std::min(written.find(" #"), written.find("\t#")))));
  }
  std::string text;
  for (std::size_t i = 1; i < value.size(); ++i) {
    if (value[i] == value[0]) {
      const std::string_view rest = Trim(value.substr(i + 1));
      if (rest.empty() || rest.starts_with('#')) return text;
      return Fail(Code::kInvalidArgument, "there is text after the closing quote");
    }
    const std::string_view next = value.substr(i, 2);
    if (value[0] == '"' && (next == R"(\")" || next == R"(\\)")) ++i;
    text += value[i];
  }
  return Fail(Code::kInvalidArgument, "the quote is not closed on this line");
}

}  // namespace

bool UsesVariables(std::string_view text) {
  return ReplaceAll(text, "$${", "").find("${") != std::string::npos;
}

Variables::Variables(std::filesystem::path folder, std::string_view env)
    : folder_(std::move(folder)) {
  const std::filesystem::path file = folder_ / ".env";
  int number = 0;
  for (const std::string_view line : Split(env, '\n')) {
    ++number;
    if (const Status read = ReadLine(Trim(line)); !read.ok()) {
      mistakes_.push_back(fmt::format("{}:{}: {}", file.string(), number, Message(read)));
    }
  }
}

Status Variables::ReadLine(std::string_view line) {
  if (line.empty() || line.starts_with('#')) return Ok();
  if (line.starts_with("export ") || line.starts_with("export\t")) line.remove_prefix(7);
  const std::size_t equals = line.find('=');
  const std::string name(Trim(line.substr(0, equals)));
  if (equals == std::string_view::npos || !IsWord(name)) {
    return Fail(Code::kInvalidArgument, "expected NAME=value");
  }
  if (!IsUtf8(line)) return Fail(Code::kInvalidArgument, "not UTF-8; save the file as UTF-8");
  ASSIGN_OR_RETURN(const std::string value, Unquote(line.substr(equals + 1)));
  if (from_file_.try_emplace(name, value).first->second != value) {
    return Fail(Code::kInvalidArgument, "this name was given another value on an earlier line");
  }
  return Ok();
}

Result<std::string> Variables::Resolve(std::string_view reference) const {
  if (reference.starts_with("file:")) {
    const std::filesystem::path file = folder_ / Trim(reference.substr(5));
    files_read_.insert(file);
    ASSIGN_OR_RETURN(const std::string text, ReadTextFile(file, kMaxEnvFileBytes));
    return std::string(Trim(text));
  }
  if (!IsWord(reference)) {
    return Fail(Code::kInvalidArgument,
                "expected ${{NAME}} or ${{file:PATH}}; write $${{ for a literal ${{");
  }
  const std::string name(reference);
  // NOLINTNEXTLINE(concurrency-mt-unsafe): nothing changes the environment.
  if (const char* value = std::getenv(name.c_str()); value != nullptr && *value != '\0') {
    return value;
  }
  if (const auto found = from_file_.find(name); found != from_file_.end()) return found->second;
  std::string hint;
  for (const auto& [other, value] : from_file_) {
    if (EqualIgnoringCase(other, name))
      hint = fmt::format(" (it has {}; letter case matters)", other);
  }
  return Fail(Code::kNotFound, "{} is set neither in the environment nor in {}{}", name,
              (folder_ / ".env").string(), hint);
}

Result<std::string> Variables::Expand(std::string_view text) const {
  std::string out;
  while (!text.empty()) {
    if (text.starts_with("$${")) {
      out += "${";
      text.remove_prefix(3);
    } else if (text.starts_with("${")) {
      const std::size_t close = text.find('}');
      if (close == std::string_view::npos) {
        return Fail(Code::kInvalidArgument, "a ${{ is not closed; write $${{ for a literal one");
      }
      ASSIGN_OR_RETURN(const std::string value, Resolve(Trim(text.substr(2, close - 2))));
      out += value;
      if (out.size() > kMaxEnvFileBytes)
        return Fail(Code::kInvalidArgument, "the value is too long");
      text.remove_prefix(close + 1);
    } else {
      out += text.front();
      text.remove_prefix(1);
    }
  }
  return out;
}

}  // namespace forebay::config
