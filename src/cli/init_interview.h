// Gets the answers for `forebay init`, from flags, the environment or a terminal.
#pragma once

#include <filesystem>
#include <set>

#include "base/crypto.h"
#include "cli/init_questions.h"
#include "config/variables.h"

namespace forebay::cli {

class Interview {
 public:
  enum class Asking { kNothing, kWhatIsNeeded, kEverything };

  // `file` is the config that is to be written.
  Interview(const std::filesystem::path& file, const std::map<std::string, std::string>& flags,
            Asking asking);

  // Each answer is checked when it is given, and at a terminal a wrong one is asked for again.
  Status Hold();

  const sources::Answers& answers() const { return answers_; }
  // What belongs into .env, by name.
  std::map<std::string, std::string> Variables() const;
  bool LacksSecretOfSource() const;
  // With `stand_ins`, a secret that is still to be filled in gets a value that is valid.
  std::string EnvText(bool stand_ins) const;

 private:
  using QuestionAt = std::vector<Question>::const_iterator;

  bool Applies(const Question& question) const;
  // Empty if neither a variable nor another answer says.
  std::string WorkOut(const Question& question) const;
  // The one type whose flags, or else whose variables, are given.
  std::string ImpliedType() const;
  std::string Variable(const std::string& name) const;
  Status Settle(const Question& question);
  // The first question up to `last` whose answer is wrong, after printing why.
  QuestionAt FirstToBlame(QuestionAt last) const;
  std::vector<std::string> Mistakes() const;
  std::string StandInFor(const std::string& variable) const;

  const std::vector<Question>& questions_ = InitQuestions();
  const std::filesystem::path folder_;
  const config::Variables variables_;
  const Asking asking_;
  const std::string random_value_ = RandomUuid();
  sources::Answers answers_;
  std::set<std::string> doubted_;
};

}  // namespace forebay::cli
