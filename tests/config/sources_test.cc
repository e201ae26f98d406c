#include "sources/queue/options.h"
#include "tests/support/config_text.h"

namespace forebay::testing {
namespace {

const std::string kQueue = "type = 'queue'\nqueue_name = 'jobs'\n";
const std::string kDevelopment = kQueue + "connection_string = 'UseDevelopmentStorage=true'\n";

TEST(QueueConfig, EveryWayToNameAnAccountIsUnderstood) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"connection_string = 'UseDevelopmentStorage=true;'",
       "http://127.0.0.1:10001/devstoreaccount1 devstoreaccount1 64 "},
      {"connection_string = 'DefaultEndpointsProtocol=https;AccountName=acct;AccountKey=a2V5;"
       "EndpointSuffix=example'",
       "https://acct.queue.example acct 3 "},
      {"connection_string = 'accountname=acct; accountkey=a2V5'",
       "https://acct.queue.core.windows.net acct 3 "},
      {"connection_string = 'QueueEndpoint=https://acct.queue.example/;"
       "SharedAccessSignature=?sv=1&sig=a%2B'",
       "https://acct.queue.example acct 0 sv=1&sig=a%2B"},
      {"endpoint = 'https://q.example/jobs'\naccount_name = 'acct'\naccount_key = 'a2V5'",
       "https://q.example acct 3 "},
      {"endpoint = 'acct.queue.example'\nsas_token = '?sig=x'",
       "https://acct.queue.example acct 0 sig=x"}};
  for (const auto& [keys, expected] : cases) {
    const auto access = Must(SourceWith(kQueue + keys)).as<queue::Options>().access;
    EXPECT_EQ(fmt::format("{} {} {} {}", access.endpoint, access.account,
                          access.key.get().key.size(), access.key.get().sas_query),
              expected);
  }
}

TEST(SourceConfig, MistakesAreNamed) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {kDevelopment + "sas_token = 'sig=SECRET'", "sas_token: cannot be mixed"},
      {kDevelopment + "authentication_type = 'shared_key'", "connection_string: cannot be mixed"},
      {kQueue + "endpoint = 'http://q.example'\nsas_token = 'sig=SECRET'", "without TLS"},
      {kQueue + "endpoint = 'q.example'\nsas_token = 'SECRET'", "must be the query alone"},
      {kQueue + "connection_string = 'AccountName=a;AccountKey=SECRET!'", "not base64"},
      {"type = 'queue'\nqueue_name = 'a--b'", "queue_name: must be 3 to 63"},
      {"type = 'queue'\nqueue_name = 'Jobs'", "queue_name: must be 3 to 63"},
      {kDevelopment + "batch_size = 33", "from 1 to 32"},
      {kDevelopment + "max_in_flight_messages = 31", "at least batch_size (32)"},
      {kDevelopment + "visibility_timeout_seconds = 120", "must be under half"},
      {"type = 'http'\nlisten = '0.0.0.0:80'", "token: missing"},
      {"type = 'http'\nlisten = '8080'", "expected ADDRESS:PORT"},
      {kHttpKeys + "token = []", "the list is empty"},
      {kHttpKeys + "token = ['SECRET', '']", "is empty"},
      {kHttpKeys + "key_file = 'f.toml'", "TLS needs both"},
      {kHttpKeys + "message_encoding = 'base64'", "unknown key"},
      {kHttpKeys + "target = 'x'", "no [targets.NAME]"},
      {kHttpKeys + "format = 'raw'\nschema = { a = 'int' }", "schema: needs format"},
      {kHttpKeys + "schema = { a = 'strng' }", "did you mean string?"},
      {kHttpKeys + "schema = { a = 'int', A = 'int' }", "two columns would be named A"},
      {kHttpKeys + "schema = { a = 'int' }\nfield_delimiter = ';'", "applies only to"},
      {kHttpKeys + "schema = { at = 'date' }\nepoch_unit = { ad = 's' }", "did you mean at?"},
      {kHttpKeys + "format = 'json'\ntime_zone = 'UTC+2'", "time_zone: expected"},
      {kHttpKeys + "schema = { a = 'array<array<int>>' }\nrecord_type = 'protobuf'", "directly"},
      {kHttpKeys + "columns = { bdy = 'b' }", "did you mean body?"},
      {kHttpKeys + "columns = { body = 'a b' }", "a column's name is"},
      {kHttpKeys + "columns = { body = 'run_id' }", "two columns would be named run_id"}};
  for (const auto& [keys, expected] : cases) {
    const std::string report = Message(SourceWith(keys).status());
    EXPECT_THAT(report, HasSubstr(expected)) << keys;
    EXPECT_THAT(report, Not(HasSubstr("SECRET")));
  }
}

}  // namespace
}  // namespace forebay::testing
