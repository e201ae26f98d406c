#include "cli/init_interview.h"

#include <algorithm>
#include <cstdlib>

#include "app/registry.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/init_files.h"
#include "cli/output.h"

namespace forebay::cli {
namespace {

namespace fs = std::filesystem;

// `mistake` is as in "sources.telemetry.table: must be ...".
std::string FlagToBlame(const std::string& mistake) {
  for (const Question& question : InitQuestions()) {
    if (question.blamed_when_mentioned && mistake.find(question.key) != std::string::npos)
      return question.flag;
  }
  const std::string key = mistake.substr(0, mistake.find(':'));
  for (const Question& question : InitQuestions()) {
    if (key == question.key || key.ends_with("." + question.key)) return question.flag;
  }
  return "name";
}

}  // namespace

Interview::Interview(const fs::path& file, const std::map<std::string, std::string>& flags,
                     Asking asking)
    : folder_(file.parent_path()),
      variables_(folder_, config::ReadEnvText(file).value_or("")),
      asking_(asking) {
  for (const auto& [flag, text] : flags) {
    if (!Trim(text).empty()) answers_[flag] = Trim(text);
  }
  for (const Question& question : questions_) {
    if (question.other_variables.empty() || answers_.contains(question.flag)) continue;
    const std::string answer = WorkOut(question);
    if (!answer.empty()) answers_[question.flag] = answer;
  }
}

std::string Interview::Variable(const std::string& name) const {
  return std::string(Trim(variables_.Expand("${" + name + "}").value_or("")));
}

std::string Interview::ImpliedType() const {
  std::set<std::string> by_flag;
  std::set<std::string> by_variable;
  for (const Question& question : questions_) {
    if (question.type.empty()) continue;
    // A flag that several types have means the one type that cannot do without it.
    const auto is_rival = [&](const Question& other) {
      return &other != &question && other.flag == question.flag &&
             (question.optional || !other.optional);
    };
    if (answers_.contains(question.flag) && std::ranges::none_of(questions_, is_rival))
      by_flag.insert(question.type);
    if (!question.variable.empty() && !Variable(question.variable).empty())
      by_variable.insert(question.type);
  }
  // A script that names no type has always meant the first.
  const bool by_flags_alone =
      !by_flag.empty() || answers_.contains("connection-string") || asking_ == Asking::kNothing;
  const std::set<std::string>& types = by_flags_alone ? by_flag : by_variable;
  return types.size() == 1 ? *types.begin() : "";
}

std::string Interview::WorkOut(const Question& question) const {
  if (doubted_.contains(question.flag)) return "";
  if (question.flag == "type") return ImpliedType();
  if (!question.variable.empty()) return Variable(question.variable);
  for (const std::string& name : question.other_variables) {
    if (!Variable(name).empty()) return Variable(name);
  }
  if (question.flag != "zerobus-endpoint") return "";
  return ZerobusEndpointFor(answers_.Of("workspace-url"), answers_.Of("region"));
}

Status Interview::Hold() {
  for (auto question = questions_.begin(); question != questions_.end();) {
    RETURN_IF_ERROR(Settle(*question));
    if (asking_ == Asking::kNothing) {
      ++question;
      continue;
    }
    const auto blamed = FirstToBlame(question);
    if (blamed == questions_.end()) {
      ++question;
      continue;
    }
    answers_.erase(blamed->flag);
    doubted_.insert(blamed->flag);
    question = blamed;
  }
  const std::vector<std::string> mistakes = Mistakes();
  return mistakes.empty()
             ? Ok()
             : Fail(Code::kInvalidArgument, "{}\nNothing was written.", Join(mistakes, "\n"));
}

std::string Interview::EnvText(bool stand_ins) const {
  std::string text = "# Secrets for the config beside this file.\n";
  for (const auto& [name, value] : Variables()) {
    text += fmt::format("{}={}\n", name,
                        sources::Quoted(value.empty() && stand_ins ? StandInFor(name) : value));
  }
  return text;
}

bool Interview::LacksSecretOfSource() const {
  return std::ranges::any_of(questions_, [this](const Question& question) {
    return !question.type.empty() && Applies(question) && !question.variable.empty() &&
           !question.optional && answers_.Of(question.flag).empty();
  });
}

std::string Interview::StandInFor(const std::string& variable) const {
  const auto question = std::ranges::find(questions_, variable, &Question::variable);
  return question->stand_in == nullptr ? "later" : question->stand_in(answers_);
}

std::map<std::string, std::string> Interview::Variables() const {
  std::map<std::string, std::string> variables;
  const sources::Setup& setup = SetupFor(answers_);
  if (const std::string& name = setup.random_variable;
      !name.empty() && setup.config_text(answers_).find(name) != std::string::npos)
    variables[name] = random_value_;
  for (const Question& question : questions_) {
    if (question.variable.empty() || !Applies(question)) continue;
    const std::string& value = answers_.at(question.flag);
    if (!value.empty() || !question.optional) variables[question.variable] = value;
  }
  return variables;
}

Interview::QuestionAt Interview::FirstToBlame(QuestionAt last) const {
  if (!Applies(*last)) return questions_.end();
  Interview trial = *this;
  for (auto later = std::next(last); later != questions_.end(); ++later) {
    if (!trial.Applies(*later)) continue;
    // EnvText fills in the variables.
    const bool stands_in = later->stand_in != nullptr && later->variable.empty();
    trial.answers_[later->flag] = stands_in ? later->stand_in(trial.answers_) : later->usual;
  }
  for (const std::string& mistake : trial.Mistakes()) {
    const std::string flag = FlagToBlame(mistake);
    const auto blamed = std::find_if(
        questions_.begin(), std::next(last),
        [&](const Question& question) { return question.flag == flag && Applies(question); });
    if (blamed == std::next(last)) continue;
    Warn(mistake);
    return blamed;
  }
  return questions_.end();
}

bool Interview::Applies(const Question& question) const {
  return (question.type.empty() || question.type == answers_.Of("type")) &&
         (question.applies == nullptr || question.applies(answers_));
}

Status Interview::Settle(const Question& question) {
  if (!Applies(question)) return Ok();
  if (!answers_.contains(question.flag)) {
    std::string answer = WorkOut(question);
    const bool is_known = !answer.empty();
    if (!is_known) answer = question.usual;
    if (question.flag == "wal-path" && InServiceFolder(folder_ / ".env"))
      answer = "/var/lib/forebay";
    const bool worth_asking =
        question.worth_asking == nullptr || question.worth_asking(answers_) ||
        doubted_.contains(question.flag) ||
        (asking_ == Asking::kEverything && question.worth_asking == &sources::Never);
    if (asking_ != Asking::kNothing && !is_known && worth_asking) {
      ASSIGN_OR_RETURN(answer, Ask(question.prompt, answer, question.secret));
    } else if (answer.empty() && question.variable.empty() && !question.optional) {
      return Fail(Code::kInvalidArgument, "--{} is needed. {}.", question.flag, question.prompt);
    }
    answers_[question.flag] = answer;
  }
  std::string& answer = answers_[question.flag];
  if (question.flag == "type") answer = ReplaceAll(Lower(answer), " ", "");
  if (question.yes_or_no) {
    answer = Lower(answer);
    if (answer == "y" || answer == "true") answer = "yes";
    if (answer == "n" || answer == "false") answer = "no";
  }
  if (question.optional && Lower(answer) == "none") answer.clear();
  if (Printable(answer) == answer) return Ok();
  return Fail(Code::kInvalidArgument, "--{} holds a control character", question.flag);
}

// The answers are checked by loading them as a config, from a private temporary folder.
std::vector<std::string> Interview::Mistakes() const {
  for (const Question& question : questions_) {
    const std::string answer = answers_.Of(question.flag);
    if (question.yes_or_no && Applies(question) && answer != "yes" && answer != "no")
      return {question.key + ": answer yes or no"};
  }
  const auto is_name = [](const std::string& name) { return IsWord(name, ".-:*"); };
  if (const auto wanted = CertificateFor(answers_);
      wanted && !std::ranges::all_of(wanted->names, is_name))
    return {"certificate-names: expected host names or addresses"};
  std::string trial = fs::temp_directory_path() / "forebay-init-XXXXXX";
  if (::mkdtemp(trial.data()) == nullptr) return {"cannot create " + trial};
  const fs::path file = fs::path(trial) / "c";
  Status status = CreateFile(file, ConfigText(answers_), 0600);
  status.Update(CreateFile(fs::path(trial) / ".env", EnvText(/*stand_ins=*/true), 0600));
  for (const char* name : {sources::kCertificateFile, sources::kKeyFile})
    status.Update(CreateFile(fs::path(trial) / name, "", 0600));
  const Result<config::Texts> texts = config::ReadTexts(file);
  status.Update(texts.status());
  if (status.ok()) status = ParseConfig(*texts, Drafts::kTolerated).status();
  fs::remove_all(trial);
  std::vector<std::string> mistakes;
  const std::string report = Message(status);
  for (const std::string_view line : Split(report, '\n')) {
    if (!line.empty()) mistakes.emplace_back(line.substr(line.find(": ") + 2));
  }
  return mistakes;
}

}  // namespace forebay::cli
