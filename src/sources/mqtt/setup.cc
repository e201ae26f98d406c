#include "sources/mqtt/setup.h"

#include "base/text.h"
#include "sources/certificate_setup.h"

namespace forebay::mqtt {
namespace {

bool Subscribes(const sources::Answers& answers) { return answers.Of("listen").empty(); }

std::string SectionText(const sources::Answers& answers) {
  const std::string list = answers.Of("topics");
  std::vector<std::string> quoted;
  for (const std::string_view topic : Split(list, ','))
    quoted.push_back(sources::Quoted(std::string(Trim(topic))));
  const std::string topics = "[" + Join(quoted, ", ") + "]";
  if (Subscribes(answers))
    return answers.Line("broker", "broker") + "topics = " + topics + "\n" +
           answers.Line("username", "username") +
           (answers.Of("password").empty() ? "" : "password = \"${MQTT_PASSWORD}\"\n");
  std::string text = answers.Line("listen", "listen", "the relay is the broker") +
                     answers.Line("broker", "broker") + "topics = " + topics +
                     "    # what is logged\n";
  if (!sources::IsPublic(answers)) return text;
  return text + sources::TlsKeysText(answers, "password") +
         "# Give each device a user of its own, in a line like this one.\n" +
         fmt::format(
             "users.device = {{ password = \"${{FOREBAY_MQTT_PASSWORD}}\", publish = {0}, "
             "subscribe = {0} }}\n",
             topics);
}

}  // namespace

sources::Setup MakeSetup() {
  std::vector<sources::Question> questions = {
      {.flag = "listen",
       .key = "listen",
       .prompt = "To be the broker, where to listen, as 0.0.0.0:8883; or none, to subscribe to one",
       .optional = true,
       .worth_asking = [](const sources::Answers& answers) { return !answers.contains("broker"); }},
      {.flag = "broker",
       .key = "broker",
       .prompt = "The broker, as mqtt://HOST or mqtts://HOST",
       .usual = "mqtt://127.0.0.1",
       .applies = &Subscribes},
      {"topics", "topics", "The topic filters, with commas between them", "#"},
      {.flag = "username",
       .key = "username",
       .prompt = "The user name at the broker, or none",
       .optional = true,
       .applies = &Subscribes},
      {.flag = "password",
       .key = "password",
       .prompt = "Its password, or none",
       .variable = "MQTT_PASSWORD",
       .secret = true,
       .optional = true,
       .applies = &Subscribes,
       .worth_asking = [](const sources::Answers& answers) {
         return !answers.Of("username").empty();
       }}};
  std::ranges::move(sources::CertificateQuestions("password"), std::back_inserter(questions));
  return {.questions = questions,
          .config_text = &SectionText,
          .random_variable = "FOREBAY_MQTT_PASSWORD",
          .certificate = &sources::CertificateToMake};
}

}  // namespace forebay::mqtt
