#include "cli/init_interview.h"

#include <termios.h>
#include <unistd.h>

#include <iostream>

#include "app/registry.h"
#include "base/text.h"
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

Result<std::string> AskAtTerminal(const Question& question, const std::string& usual) {
  termios normal{};
  const bool hide = question.secret && ::tcgetattr(STDIN_FILENO, &normal) == 0;
  termios hidden = normal;
  hidden.c_lflag = (hidden.c_lflag & ~ECHO) | ECHONL;
  if (hide) ::tcsetattr(STDIN_FILENO, TCSANOW, &hidden);
  std::cerr << question.prompt << (usual.empty() ? "" : " [" + usual + "]")
            << (hide ? " (not shown)" : "") << ": ";
  std::string line;
  const bool answered = static_cast<bool>(std::getline(std::cin, line));
  if (hide) ::tcsetattr(STDIN_FILENO, TCSANOW, &normal);
  if (!answered) return Fail(Code::kAborted, "\nNothing was written.");
  return Trim(line).empty() ? usual : std::string(Trim(line));
}

}  // namespace

Interview::Interview(const fs::path& file, const std::map<std::string, std::string>& flags,
                     bool may_ask)
    : folder_(file.parent_path()),
      variables_(folder_, config::ReadEnvText(file).value_or("")),
      may_ask_(may_ask) {
  for (const auto& [flag, text] : flags) {
    if (!Trim(text).empty()) answers_[flag] = Trim(text);
  }
}

Status Interview::Hold() {
  for (auto question = questions_.begin(); question != questions_.end();) {
    RETURN_IF_ERROR(Settle(*question));
    if (!may_ask_) {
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

std::string Interview::StandInFor(const std::string& variable) const {
  const auto question = std::ranges::find(questions_, variable, &Question::variable);
  return question->stand_in == nullptr ? "later" : question->stand_in(answers_);
}

std::map<std::string, std::string> Interview::Variables() const {
  std::map<std::string, std::string> variables;
  if (const std::string& name = SetupFor(answers_).random_variable; !name.empty())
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
    std::string answer = question.usual;
    if (question.flag == "wal-path" && InServiceFolder(folder_ / ".env")) {
      answer = "/var/lib/forebay";
    }
    if (!question.variable.empty() && !doubted_.contains(question.flag)) {
      answer = variables_.Expand("${" + question.variable + "}").value_or("");
    }
    if (may_ask_ && (question.variable.empty() || answer.empty())) {
      ASSIGN_OR_RETURN(answer, AskAtTerminal(question, answer));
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
  if (status.ok()) status = config::Load(file, app::SourceKinds()).status();
  fs::remove_all(trial);
  std::vector<std::string> mistakes;
  const std::string report = Message(status);
  for (const std::string_view line : Split(report, '\n')) {
    if (!line.empty()) mistakes.emplace_back(line.substr(line.find(": ") + 2));
  }
  return mistakes;
}

}  // namespace forebay::cli
