#include "tests/support/azurite.h"

#include "base/text.h"

namespace forebay::testing {

Azurite::Azurite()
    : server_({{InProject(kAzuriteProgram), "--queueHost", "127.0.0.1", "--queuePort",
                std::to_string(port_), "--disableTelemetry", "--inMemoryPersistence", "--silent",
                "--skipApiVersionCheck"},
               folder_ / "log"}) {
  EXPECT_TRUE(Eventually([&] { return CountOf(Slurp(folder_ / "log"), "successfully") > 0; }))
      << Slurp(folder_ / "log");
  Sdk({"create"});
}

std::string Azurite::endpoint() const {
  return fmt::format("http://127.0.0.1:{}/devstoreaccount1", port_);
}

std::string Azurite::connection_string() const {
  return fmt::format(
      "DefaultEndpointsProtocol=http;AccountName=devstoreaccount1;AccountKey={};QueueEndpoint={};",
      kAzuriteKey, endpoint());
}

std::string Azurite::Sdk(const Strings& arguments) const {
  Strings command = {"node", InProject("tests/support/queue.js"), connection_string()};
  command.insert(command.end(), arguments.begin(), arguments.end());
  const Outcome outcome = RunToEnd(command);
  EXPECT_EQ(outcome.status, 0) << outcome.errors;
  return std::string(Trim(outcome.output));
}

int Azurite::Count() const { return ParseNumber<int>(Sdk({"count"})).value_or(-1); }

}  // namespace forebay::testing
