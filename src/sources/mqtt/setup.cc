#include "sources/mqtt/setup.h"

#include "base/text.h"

namespace forebay::mqtt {
namespace {

std::string SectionText(const sources::Answers& answers) {
  const std::string list = answers.Of("topics");
  std::vector<std::string> topics;
  for (const std::string_view topic : Split(list, ','))
    topics.push_back(sources::Quoted(std::string(Trim(topic))));
  return answers.Line("broker", "broker") + "topics = [" + Join(topics, ", ") + "]\n" +
         answers.Line("username", "username") +
         (answers.Of("password").empty() ? "" : "password = \"${MQTT_PASSWORD}\"\n");
}

}  // namespace

sources::Setup MakeSetup() {
  return {.questions = {{"broker", "broker", "The broker, as mqtt://HOST or mqtts://HOST",
                         "mqtt://127.0.0.1"},
                        {"topics", "topics", "The topic filters, with commas between them", "#"},
                        {.flag = "username",
                         .key = "username",
                         .prompt = "The user name at the broker, or none",
                         .optional = true},
                        {.flag = "password",
                         .key = "password",
                         .prompt = "Its password, or none",
                         .variable = "MQTT_PASSWORD",
                         .secret = true,
                         .optional = true,
                         .worth_asking =
                             [](const sources::Answers& answers) {
                               return !answers.Of("username").empty();
                             }}},
          .config_text = &SectionText};
}

}  // namespace forebay::mqtt
