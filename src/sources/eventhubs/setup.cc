#include "sources/eventhubs/setup.h"

#include "base/text.h"

namespace forebay::eventhubs {
namespace {

std::string SectionText(const sources::Answers& answers) {
  std::string text =
      "connection_string = \"${EVENTHUB_CONNECTION_STRING}\"\n" +
      answers.Line("event_hub_name", "event-hub-name") +
      answers.Line("consumer_group", "consumer-group") +
      answers.Line("on_gap", "on-gap", R"(when events have expired unread: "stop" or "continue")");
  if (answers.metered()) {
    text +=
        "partitions = \"all\"    # takes no leases, so no other relay may read this group\n"
        "partition_refresh_ms = 3600000\n";
  }
  return text;
}

std::string StandInConnectionString(const sources::Answers& answers) {
  const std::string hub = answers.Of("event-hub-name");
  return "Endpoint=sb://n/;SharedAccessSignature=s;EntityPath=" + (hub.empty() ? "h" : hub);
}

bool LacksEntityPath(const sources::Answers& answers) {
  return Lower(answers.Of("connection-string")).find("entitypath=") == std::string::npos;
}

}  // namespace

sources::Setup MakeSetup() {
  return {
      .questions =
          {{.flag = "connection-string",
            .key = "connection_string",
            .prompt = "The hub's connection string, with the Listen right",
            .variable = "EVENTHUB_CONNECTION_STRING",
            .secret = true,
            .stand_in = &StandInConnectionString},
           {.flag = "event-hub-name",
            .key = "event_hub_name",
            .prompt = "The hub's name, unless that string has an EntityPath",
            .optional = true,
            .blamed_when_mentioned = true,
            .worth_asking = &LacksEntityPath},
           {"consumer-group", "consumer_group", "A consumer group that nothing else reads",
            "$Default"},
           {.flag = "on-gap",
            .key = "on_gap",
            .prompt =
                "If events expire before they are read: stop until a person decides, or continue",
            .usual = "stop",
            .worth_asking = &sources::Never}},
      .config_text = &SectionText};
}

}  // namespace forebay::eventhubs
