#include "sources/http/setup.h"

#include "sources/certificate_setup.h"

namespace forebay::http {
namespace {

std::string SectionText(const sources::Answers& answers) {
  return answers.Line("listen", "listen", "POST /events") +
         "token = \"${FOREBAY_HTTP_TOKEN}\"    # senders give it as Authorization: Bearer\n" +
         sources::TlsKeysText(answers, "token");
}

}  // namespace

sources::Setup MakeSetup() {
  std::vector<sources::Question> questions = sources::CertificateQuestions("token");
  questions.insert(questions.begin(),
                   {"listen", "listen", "Where to listen for POST /events", "127.0.0.1:8080"});
  return {.questions = questions,
          .config_text = &SectionText,
          .random_variable = "FOREBAY_HTTP_TOKEN",
          .certificate = &sources::CertificateToMake};
}

}  // namespace forebay::http
