// The emulator must refuse what the service would, or passing against it would prove nothing.
#include "base/length_prefix.h"
#include "net/url.h"
#include "tests/support/site.h"
#include "zerobus/sink.h"

namespace forebay::testing {
namespace {

class EmulatorStrictness : public Site {
 protected:
  // OK if the row is acknowledged.
  Code Ingest(const std::string& row) {
    const config::Target target{
        .workspace_url = settings_["DATABRICKS_WORKSPACE_URL"],
        .zerobus_host = "127.0.0.1",
        .zerobus_port = Must(net::ParseUrl(settings_["ZEROBUS_ENDPOINT"], "")).port,
        .zerobus_tls = false,
        .client_id = settings_["DATABRICKS_CLIENT_ID"],
        .client_secret = settings_["DATABRICKS_CLIENT_SECRET"]};
    const auto sink = zerobus::MakeSink(target, kTable, config::RecordType::kJson, [] {});
    const auto stream = sink->Open("");
    EXPECT_TRUE(Eventually([&] { return stream->Poll().writable; }));
    // By hand, since the relay's own writer would not let a row that is too large through.
    Buffer batch;
    batch.Append("\x0A");
    AppendVarint(row.size(), batch);
    batch.Append(row);
    stream->Send(std::move(batch), 1);
    EXPECT_TRUE(
        Eventually([&] { return stream->Poll().ended || stream->Poll().acked_requests > 0; }));
    return stream->Poll().ended.value_or(Ok()).code();
  }
};

TEST_F(EmulatorStrictness, EveryRowIsHeldToTheTablesColumns) {
  Sql("CREATE TABLE main.ingest.events (id INT NOT NULL, s STRING, t TIMESTAMP, v VARIANT, "
      "d DECIMAL(4, 2), a ARRAY<TINYINT>)");
  CreateTable();  // for its grants
  EXPECT_EQ(Ingest(R"({"id":1,"s":"x","t":5,"v":"{}","d":"-12.34","a":[127]})"), Code::kOk);
  for (const char* row : {R"({"s":"x"})", R"({"id":1,"other":1})", R"({"ID":1})",
                          R"({"id":2147483648})", R"({"id":1,"s":5})", R"({"id":1,"s":null})",
                          R"({"id":1,"v":{}})", R"({"id":1,"t":"2026-01-01T00:00:00Z"})",
                          R"({"id":1,"d":"123.4"})", R"({"id":1,"a":[128]})", R"({"id":1)"}) {
    EXPECT_EQ(Ingest(row), Code::kInvalidArgument) << row;
  }
  EXPECT_EQ(Ingest(R"({"id":1,"s":")" + std::string(10 << 20, 'x') + "\"}"), Code::kOutOfRange);
  EXPECT_EQ(Delivered(), 1);
}

}  // namespace
}  // namespace forebay::testing
