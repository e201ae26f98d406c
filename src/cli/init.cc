#include <unistd.h>

#include "app/registry.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/init_files.h"
#include "cli/init_interview.h"
#include "cli/init_link.h"
#include "cli/output.h"
#include "cli/sample_file.h"
#include "rows/propose/mapping_sample.h"

namespace forebay::cli {
namespace {

// 0 for not at all. A script connects to nothing unless it asks to.
Result<Duration> HowLongToListen(const InitArguments& arguments, bool may_ask) {
  constexpr Duration kUsual = 10s;
  if (arguments.sample_seconds || !may_ask)
    return std::chrono::seconds(arguments.sample_seconds.value_or(0));
  while (true) {
    ASSIGN_OR_RETURN(const std::string typed,
                     Ask("Listen to the source now, to work out the table's columns? It takes no "
                         "event away. yes, no, or a number of seconds",
                         "yes"));
    const std::string answer = Lower(typed);
    if (answer == "y" || answer == "yes") return kUsual;
    if (answer == "n" || answer == "no") return 0s;
    if (const auto seconds = ParseNumber(answer); seconds >= 0 && seconds <= 3600)
      return std::chrono::seconds(*seconds);
  }
}

Result<std::string> ProposeFromSource(const config::Source& source, Duration span) {
  Warn(fmt::format("Listening for up to {}.", FormatSpan(span / 1us)));
  ASSIGN_OR_RETURN(const sources::Heard heard, app::KindOf(source).overhear(source, span));
  rows::MappingSample sample(app::EventFormats(), *source.kind, source.rows);
  for (const std::string& event : heard.events()) sample.AddEvent(source.rows.kind, event);
  if (sample.empty()) return Fail(Code::kNotFound, "no event came");
  return sample.Propose();
}

struct Mapping {
  std::string keys;  // empty for raw rows
  std::string note;  // for the user
};

// Raw rows keep every body, so a source that cannot be heard now is no reason to write nothing.
Result<Mapping> FindMapping(const std::filesystem::path& file, const Interview& interview,
                            const InitArguments& arguments, bool may_ask) {
  if (!HasSource(interview.answers())) {
    if (arguments.sample_file.empty() && !arguments.sample_seconds) return Mapping();
    return Invalid("with no source, there is nothing to take a sample of");
  }
  if (HasOwnFormat(interview.answers())) {
    if (interview.answers().Of("charset") != "declared")
      return Invalid("this type has no bodies of text, so it takes no --charset");
    if (arguments.sample_file.empty() && arguments.sample_seconds.value_or(0) == 0)
      return Mapping();
    return Invalid("the rows of this type have fixed columns, so it takes no sample");
  }
  Duration span{};
  if (arguments.sample_file.empty()) {
    ASSIGN_OR_RETURN(span, HowLongToListen(arguments, may_ask));
    if (span == 0s && (may_ask || arguments.sample_seconds)) return Mapping();
    if (span == 0s) {
      return Mapping{"",
                     "Each row will hold its event's body as text. With --sample-seconds 10, "
                     "`forebay init` works out the columns.\n"};
    }
  }
  ASSIGN_OR_RETURN(const config::Config raw, ParseConfig({file, ConfigText(interview.answers()),
                                                          interview.EnvText(/*stand_ins=*/true)}));
  const config::Source& source = raw.sources.front();
  Result<std::string> keys = Invalid("the source's secret is not set");
  if (!arguments.sample_file.empty()) {
    ASSIGN_OR_RETURN(keys, ProposeFromFile(source, arguments.sample_file));
  } else if (!interview.LacksSecretOfSource()) {
    keys = ProposeFromSource(source, span);
  }
  if (keys.ok())
    return Mapping{*keys, fmt::format("It has this mapping; check the types:\n\n{}\n", *keys)};
  return Mapping{
      "",
      fmt::format("Each row will hold its event's body as text, since there is no mapping: {}.\n"
                  "Once the relay has events, `forebay sql {} --sample` proposes one.\n",
                  Printable(Message(keys.status())), source.name)};
}

// Lets the kind finish `answers`. Returns what the user must still do.
Result<std::string> VisitSource(const std::filesystem::path& file, const Interview& interview,
                                bool may_ask, sources::Answers& answers) {
  if (SetupFor(answers).visit == nullptr) return "";
  sources::Visit visit{
      .folder = file.parent_path(),
      .load = [&](const sources::Answers& now) -> Result<config::Source> {
        ASSIGN_OR_RETURN(const config::Config config,
                         ParseConfig({file, ConfigText(now), interview.EnvText(/*stand_ins=*/true)},
                                     Drafts::kTolerated));
        return config.sources.front();
      },
      .say = [](const std::string& text) { Warn(Printable(text)); }};
  if (may_ask) visit.ask = [](const auto& prompt, const auto& usual) { return Ask(prompt, usual); };
  return SetupFor(answers).visit(visit, answers);
}

// Its keys are the value of `on_change`.
Result<Mapping> FindReducing(const std::filesystem::path& file, const Interview& interview,
                             const sources::Answers& answers, const std::string& mapping) {
  if (!HasSource(answers) || !PlanLink(answers).reduces || answers.Of("reduce") != "yes")
    return Mapping();
  ASSIGN_OR_RETURN(const config::Config config, ParseConfig({file, ConfigText(answers, mapping),
                                                             interview.EnvText(/*stand_ins=*/true)},
                                                            Drafts::kTolerated));
  const std::string keys = ProposeOnChange(config.sources.front().rows);
  if (keys.empty()) {
    return Mapping{"",
                   "Every event will be sent, which may not fit the allowance. Once the source has "
                   "typed columns, add on_change and keep_delivered.\n"};
  }
  return Mapping{
      keys, fmt::format("It sends a reading only when that has changed, and keeps all for "
                        "30 days:\n\non_change = {}\n\nTo save more, move the columns that name a "
                        "machine into `key`, and take counters and message ids out of "
                        "`values`.\n\n",
                        keys)};
}

std::string SecretsToSet(const std::filesystem::path& file, const Interview& interview) {
  const config::Variables written(file.parent_path(), config::ReadEnvText(file).value_or(""));
  std::string text;
  for (const auto& [name, value] : interview.Variables()) {
    const std::string there = written.Expand("${" + name + "}").value_or("");
    if (there.empty() || (there != value && name != SetupFor(interview.answers()).random_variable))
      text += fmt::format("Set {} in {}.\n", name, (file.parent_path() / ".env").string());
  }
  return text;
}

}  // namespace

Status Init(const Common& common, const InitArguments& arguments) {
  const std::filesystem::path file =
      common.config_file.empty() ? "forebay.toml" : common.config_file;
  const std::filesystem::path env = file.parent_path() / ".env";
  if (std::filesystem::exists(std::filesystem::symlink_status(file))) {
    return Fail(Code::kAlreadyExists, "{} exists; move it away, or name another with -c",
                file.string());
  }
  const bool may_ask = !common.yes && ::isatty(STDIN_FILENO) == 1;
  using Asking = Interview::Asking;
  const Asking asking = arguments.all_questions ? Asking::kEverything : Asking::kWhatIsNeeded;
  Interview interview(file, arguments.answers, may_ask ? asking : Asking::kNothing);
  RETURN_IF_ERROR(interview.Hold());
  if (file.has_parent_path()) std::filesystem::create_directories(file.parent_path());
  std::string certificate_note;
  if (const auto wanted = CertificateFor(interview.answers())) {
    ASSIGN_OR_RETURN(certificate_note, ProvideCertificate(file.parent_path(), *wanted));
  }
  ASSIGN_OR_RETURN(const Mapping mapping, FindMapping(file, interview, arguments, may_ask));
  sources::Answers answers = interview.answers();
  ASSIGN_OR_RETURN(const std::string visit_note, VisitSource(file, interview, may_ask, answers));
  ASSIGN_OR_RETURN(const Mapping reducing, FindReducing(file, interview, answers, mapping.keys));
  const bool keep_env = std::filesystem::exists(std::filesystem::symlink_status(env));
  if (!keep_env) RETURN_IF_ERROR(CreateSecretFile(env, interview.EnvText(/*stand_ins=*/false)));
  RETURN_IF_ERROR(CreateFile(file, ConfigText(answers, mapping.keys, reducing.keys), 0644));

  const std::string flag = common.config_file.empty() ? "" : " -c " + file.string();
  return Print(fmt::format(
      "Wrote {}, and {} {}.\n{}{}{}Next:\n"
      "  forebay sql --apply --warehouse ID{}    # creates the table, under your own login\n  {}\n",
      file.string(), keep_env ? "kept" : "wrote", env.string(), mapping.note + reducing.note,
      certificate_note + visit_note, SecretsToSet(file, interview), flag,
      InServiceFolder(file) ? "systemctl start forebay" : "forebay run" + flag));
}

}  // namespace forebay::cli
