#include "base/text.h"
#include "cli/commands.h"
#include "cli/output.h"
#include "control/session.h"

namespace forebay::cli {
namespace {

void WarnOfOtherPause(const Common& common, const config::Outline& outline,
                      const std::vector<std::string>& names, bool intake) {
  const Json report = FetchReport(common, outline).value_or(Json::object());
  for (const Json& source : report.value("sources", Json::array())) {
    const std::string name = source["name"];
    if (std::ranges::count(names, name) == 0 ||
        !source.value(intake ? "delivery_paused" : "intake_paused", false))
      continue;
    Warn(Printable(fmt::format("{0} of {1} is still paused; `forebay resume {1}{2}` ends that.",
                               intake ? "Delivery" : "Intake", name, intake ? "" : " --intake")));
  }
}

}  // namespace

Status Pause(const Common& common, const PauseArguments& arguments, bool resume) {
  ASSIGN_OR_RETURN(const config::Outline outline, LoadOutline(common));
  std::vector<std::string> names = NamesOf(outline.sources);
  if (!arguments.source.empty()) {
    const config::Source* source = outline.Find(arguments.source);
    if (source == nullptr) return NoSuchSource(arguments.source, names);
    names = {source->name};
  }
  wire::Command command;
  wire::Pause& pause = *command.mutable_pause();
  pause.mutable_sources()->Add(names.begin(), names.end());
  pause.set_intake(arguments.intake);
  pause.set_resume(resume);
  {
    ASSIGN_OR_RETURN(const auto session,
                     control::Session::Open(outline, control::Session::Purpose::kCreateOrChange));
    RETURN_IF_ERROR(session->Execute(command, [](const wire::Reply& /*none*/) { return Ok(); }));
  }
  if (resume) WarnOfOtherPause(common, outline, names, arguments.intake);
  if (common.json) {
    return PrintJson({{"type", resume ? "resumed" : "paused"},
                      {"stage", arguments.intake ? "intake" : "delivery"},
                      {"sources", names}});
  }
  const char* meanwhile = arguments.intake ? " Events wait at their source, and HTTP senders get "
                                             "503. Polls, and messages at QoS 0, are lost."
                                           : " Events stay in the log.";
  return Print(fmt::format("{} is {} for {}.{}\n", arguments.intake ? "Intake" : "Delivery",
                           resume ? "resumed" : "paused", Printable(Join(names, ", ")),
                           resume ? "" : meanwhile));
}

}  // namespace forebay::cli
