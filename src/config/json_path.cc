#include "config/json_path.h"

#include <absl/strings/escaping.h>

#include <algorithm>

#include "base/text.h"

namespace forebay::config {
namespace {

using StepKind = PathStep::Kind;

constexpr std::size_t kMaxSteps = 64;

// Each of these takes one step off the front of `rest`, whose dot or bracket has been taken.
Result<PathStep> DottedStep(std::string_view& rest) {
  const std::string_view name = rest.substr(0, rest.find_first_of(".["));
  if (name.empty()) return Invalid("a name must follow a dot, and .. is not supported");
  if (name != "*" && name.find_first_of(" \t\r\n'\"]()*,?") != std::string_view::npos)
    return Invalid("write such a name in brackets, as in ['Flow Rate']");
  rest.remove_prefix(name.size());
  return name == "*" ? PathStep{.kind = StepKind::kEach, .dotted = true}
                     : PathStep{StepKind::kName, std::string(name)};
}

Result<PathStep> QuotedName(std::string_view& rest) {
  std::size_t end = 1;
  while (end < rest.size() && rest[end] != rest[0]) end += rest[end] == '\\' ? 2 : 1;
  if (end >= rest.size()) return Invalid("a quote is not closed");
  PathStep step;
  if (!absl::CUnescape({rest.data() + 1, end - 1}, &step.name) || !IsUtf8(step.name))
    return Invalid("a backslash starts an escape; write two for one");
  rest.remove_prefix(end + 1);
  return step;
}

Result<PathStep> BracketedStep(std::string_view& rest) {
  const auto skip_spaces = [&] {
    rest.remove_prefix(std::min(rest.find_first_not_of(' '), rest.size()));
  };
  skip_spaces();
  PathStep step;
  if (rest.starts_with('\'') || rest.starts_with('"')) {
    ASSIGN_OR_RETURN(step, QuotedName(rest));
  } else {
    const std::string_view inside = rest.substr(0, rest.find_first_of(" ]"));
    const std::optional<std::int64_t> index = ParseNumber(inside);
    if (!index && inside != "*" && inside != "#")
      return Invalid(
          "brackets hold a name in quotes, an index, * or #; filters and slices are not supported");
    step = {inside == "#" ? StepKind::kOwnIndex : StepKind::kEach};
    if (index) step = {.kind = StepKind::kIndex, .index = *index};
    rest.remove_prefix(inside.size());
  }
  skip_spaces();
  if (!rest.starts_with(']')) return Invalid("expected ]");
  rest.remove_prefix(1);
  return step;
}

std::string FormatName(const std::string& name) {
  if (IsWord(name) && (name[0] < '0' || name[0] > '9')) return "." + name;
  return "['" + absl::Utf8SafeCEscape(name) + "']";
}

}  // namespace

Result<JsonPath> ParseJsonPath(std::string_view text) {
  if ((!text.starts_with('$') && !text.starts_with('@')) || !IsUtf8(text))
    return Invalid(
        "a path begins with $ for the document or @ for the record, as in $.readings[*]");
  JsonPath path{.from_record = text[0] == '@', .gives_key = text.ends_with('~')};
  if (path.gives_key) text.remove_suffix(1);
  for (std::string_view rest = text.substr(1); !rest.empty();) {
    if (path.steps.size() == kMaxSteps) return Invalid("a path has 64 steps at most");
    const std::size_t at = text.size() - rest.size() + 1;
    const char opener = rest[0];
    rest.remove_prefix(1);
    Result<PathStep> step = Invalid("expected . or [");
    if (opener == '.') step = DottedStep(rest);
    if (opener == '[') step = BracketedStep(rest);
    if (step.ok() && step->kind == StepKind::kOwnIndex && path.Has(StepKind::kOwnIndex))
      step = Invalid("a path has one [#] at most");
    if (!step.ok()) return Within(fmt::format("at character {} of the path", at), step.status());
    path.steps.push_back(*std::move(step));
  }
  return path;
}

std::string FormatJsonPath(const JsonPath& path) {
  std::string text = path.from_record ? "@" : "$";
  for (const PathStep& step : path.steps) {
    if (step.kind == StepKind::kEach) {
      text += step.dotted ? ".*" : "[*]";
    } else if (step.kind == StepKind::kOwnIndex) {
      text += "[#]";
    } else {
      text +=
          step.kind == StepKind::kIndex ? fmt::format("[{}]", step.index) : FormatName(step.name);
    }
  }
  return path.gives_key ? text + "~" : text;
}

bool JsonPath::Has(PathStep::Kind kind) const {
  return std::ranges::count(steps, kind, &PathStep::kind) > 0;
}

}  // namespace forebay::config
