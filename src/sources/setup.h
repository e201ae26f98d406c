// What `forebay init` asks about a source, and the config that it writes from the answers.
#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/status.h"

namespace forebay::config {
struct Source;
}  // namespace forebay::config

namespace forebay::sources {

// By flag.
class Answers : public std::map<std::string, std::string> {
 public:
  // Empty if the question was not asked.
  std::string Of(const std::string& flag) const { return contains(flag) ? at(flag) : ""; }
  // The line `key = "ANSWER"` of a config, or nothing if the answer is empty.
  std::string Line(const char* key, const char* flag, const std::string& comment = "") const;
  bool metered() const { return Of("metered") == "yes" || !Of("allowance").empty(); }
};

// As a string of TOML or of a .env file.
std::string Quoted(const std::string& text);

// Each question is a flag too.
struct Question {
  std::string flag;
  std::string key;  // what the config's mistakes call it
  std::string prompt;
  std::string usual;     // the answer if none is given
  std::string variable;  // the answer goes into .env under this name
  bool secret = false;
  bool optional = false;
  bool yes_or_no = false;
  // It takes the blame for any mistake that mentions its key, even a mistake in another key.
  bool blamed_when_mentioned = false;
  // A valid answer, which stands in while earlier answers are checked. Needed if there is no usual
  // one. For a variable, it also stands in if the user leaves that to be filled in later.
  std::string (*stand_in)(const Answers& answers) = nullptr;
  // Given the earlier answers. Null if it is always asked.
  bool (*applies)(const Answers& answers) = nullptr;
  // False where the usual answer suits, so that only --all-questions asks. Null if it never suits.
  bool (*worth_asking)(const Answers& answers) = nullptr;
  // Variables that answer it, besides `variable`. The first that is set counts.
  std::vector<std::string> other_variables;
};

// For Question::worth_asking.
inline bool Never(const Answers& /*answers*/) { return false; }

// `init` writes a self-signed certificate under these names, beside the config.
constexpr const char* kCertificateFile = "forebay-certificate.pem";
constexpr const char* kKeyFile = "forebay-key.pem";

struct WantedCertificate {
  std::string address;             // that the source listens on
  std::vector<std::string> names;  // besides this machine's own
};

// What a kind may use while it finishes the answers with the help of the source itself.
struct Visit {
  std::filesystem::path folder;  // of the config
  // The source as the answers describe it now.
  std::function<Result<config::Source>(const Answers& answers)> load;
  std::function<void(const std::string& text)> say;
  // Null without a terminal. An empty answer gives `usual`.
  std::function<Result<std::string>(const std::string& prompt, const std::string& usual)> ask;
};

struct Setup {
  std::vector<Question> questions;
  // The kind's own lines of the source's section.
  std::string (*config_text)(const Answers& answers) = nullptr;
  // A variable that gets a new random value, such as a token for senders. May be empty.
  std::string random_variable;
  // The entries of `columns` that the fleet's views need besides the identity and gateway_name.
  std::vector<std::string> fleet_columns;
  // May be null.
  std::optional<WantedCertificate> (*certificate)(const Answers& answers) = nullptr;
  // Runs after the questions, before the config is written. It returns what the user must still
  // do, in whole lines. May be null.
  Result<std::string> (*visit)(const Visit& visit, Answers& answers) = nullptr;
};

}  // namespace forebay::sources
