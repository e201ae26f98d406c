#include "sources/queue/setup.h"

namespace forebay::queue {
namespace {

std::string SectionText(const sources::Answers& answers) {
  return "connection_string = \"${QUEUE_CONNECTION_STRING}\"\n" +
         answers.Line("queue_name", "queue-name") +
         answers.Line("message_encoding", "message-encoding") +
         (answers.metered() ? "poll_interval_ms = 60000\n" : "");
}

std::string StandInAccount(const sources::Answers& /*answers*/) {
  return "AccountName=a;AccountKey=YQ==";
}

std::string StandInName(const sources::Answers& /*answers*/) { return "queue"; }

}  // namespace

sources::Setup MakeSetup() {
  return {.questions = {{.flag = "connection-string",
                         .key = "connection_string",
                         .prompt = "The storage account's connection string",
                         .variable = "QUEUE_CONNECTION_STRING",
                         .secret = true,
                         .stand_in = &StandInAccount},
                        {.flag = "queue-name",
                         .key = "queue_name",
                         .prompt = "The queue's name",
                         .stand_in = &StandInName},
                        {.flag = "message-encoding",
                         .key = "message_encoding",
                         .prompt = "base64, if senders encode their messages so, or none",
                         .optional = true}},
          .config_text = &SectionText,
          .fleet_columns = {"sequence_number"}};
}

}  // namespace forebay::queue
