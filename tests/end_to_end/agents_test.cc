// HTTP for senders that cannot be changed.
#include "base/text.h"
#include "tests/support/site.h"

namespace forebay::testing {
namespace {

const std::string kOther = "main.ingest.other";

class Agents : public Site {
 protected:
  void SetUp() override {
    Site::SetUp();
    UseHttpSource();
  }

  int Send(const std::string& method, const std::string& path, const net::Headers& headers,
           const std::string& body = "x") const {
    return Must(
               net::HttpClient().Send(
                   {method, fmt::format("http://127.0.0.1:{}{}", http_port_, path), headers, body}))
        .status;
  }

  // The code blocks of a section of the recipes, with this site's address and token.
  Strings Recipe(const std::string& heading) const {
    std::string text = Slurp(InProject("docs/recipes.md"));
    text = text.substr(text.find("## " + heading));
    text = ReplaceAll(ReplaceAll(text, "gateway:8080", fmt::format("127.0.0.1:{}", http_port_)),
                      "TOKEN", "SECRET");
    Strings blocks;
    for (std::size_t at = 0; blocks.size() < 2; at += 3) {
      const std::size_t begin = text.find('\n', text.find("```", at)) + 1;
      at = text.find("```", begin);
      blocks.push_back(text.substr(begin, at - begin));
    }
    return blocks;
  }
  // Starts the relay with the recipe's keys, and returns the agent's config.
  std::string Follow(const std::string& heading) {
    const Strings blocks = Recipe(heading);
    for (const std::string_view line : Split(Trim(blocks[1]), '\n'))
      Source()[std::string(line.substr(0, line.find(" = ")))] = line.substr(line.find(" = ") + 3);
    Source()["token"] = "'SECRET'";
    StartRelay();
    return blocks[0];
  }
};

TEST_F(Agents, SourcesShareAListenerAndRowsCanDescribeTheirRequest) {
  Source("other") = Source();
  Source()["token"] = "'SECRET-1'";
  Source("other").merge(Keys{
      {"path", "'*'"},
      {"token", "'SECRET-2'"},
      {"columns", "{ path = true, sender = true, 'header.X-Site' = 'site', 'query.db' = true }"}});
  Source("other")["table"] = Quote(kOther);
  CreateTable("other");
  StartRelay();
  const net::Headers basic = {{"authorization", "basic " + Base64("any:SECRET-2")},
                              {"x-site", "Lyon"}};
  EXPECT_EQ(Send("PUT", "/write/SECRET-2?u=1&db=a+b%21", basic), 200);
  EXPECT_EQ(Send("POST", "/events/", basic), 401);
  EXPECT_EQ(Send("POST", "/events",
                 {{"authorization", "Bearer SECRET-1"}, {"content-encoding", "deflate"}},
                 RunToEnd({"python3", "-c",
                           "import sys, zlib; sys.stdout.buffer.write(zlib.compress(b'y'))"})
                     .output),
            200);
  EXPECT_EQ(
      Send("POST", "/events", {{"authorization", "Bearer SECRET-1"}, {"content-encoding", "zstd"}},
           std::string("\x28\xB5\x2F\xFD\x20\x01\x09\0\0z", 10)),
      200);
  AWAIT(Delivered() == 2 && Delivered(kOther) == 1);
  EXPECT_THAT(Column("body"), ElementsAre("y", "z"));
  const Json row = Rows(kOther)[0];
  EXPECT_EQ(Json({row["path"], row["sender"], row["site"], row["db"]}),
            Json({"/write/[removed]", "127.0.0.1", "Lyon", "a b!"}));

  Source("other")["columns"] = "{ 'header.Authorization' = 'a' }";
  EXPECT_THAT(Forebay({"check", "--offline"}).errors, HasSubstr("never stored"));
}

TEST_F(Agents, ARepeatedRequestIsStoredOnceAcrossAKill) {
  const net::Headers key = {{"idempotency-key", "k"}};
  StartRelay();
  EXPECT_EQ(Post("unheeded", key).status, 200);
  EXPECT_EQ(Post("unheeded", key).status, 200);
  StopRelay();
  Source()["idempotency_window"] = "'1h'";
  StartRelay();
  EXPECT_EQ(Post("a", key).status, 200);
  EXPECT_EQ(Post("a", key).body, "{\"accepted\":1}\n");
  KillRelay();
  StartRelay();
  EXPECT_EQ(Post("a", key).status, 200);
  EXPECT_EQ(Total("durable"), 2);
  EXPECT_EQ(Post("b", key).status, 200);
  EXPECT_EQ(Post("a", {{"idempotency-key", "l"}}).status, 200);
  EXPECT_EQ(Total("durable"), 4);
  StopRelay();
  Source()["idempotency_window"] = "'1s'";
  StartRelay();
  AWAIT(Post("a", key).status == 200 && Total("durable") > 4);
}

TEST_F(Agents, CollectdFollowsItsRecipe) {
  const std::string config = folder_.Write(
      "collectd.conf",
      fmt::format("BaseDir \"{}\"\nHostname \"gw-1\"\nInterval 0.1\nLoadPlugin load\n{}",
                  folder_.path().string(), Follow("collectd")));
  const Process agent({{"/usr/sbin/collectd", "-f", "-C", config}, folder_ / "agent.log"});
  AWAIT(Delivered() >= 2);
  const Json row = Rows()[0];
  EXPECT_EQ(Json({row["host"], row["plugin"], row["dsnames"]}),
            Json::parse(R"(["gw-1", "load", ["shortterm", "midterm", "longterm"]])"));
}

TEST_F(Agents, SyslogNgFollowsItsRecipe) {
  const std::string root = InProject("build/tools/syslog-ng");
  const std::string input = folder_.Write(
      "in.log",
      "Jan  2 03:04:05 gw-1 pump[7]: pressure \"low\"\nJan  2 03:04:06 gw-1 pump[7]: stopped\n");
  const std::string config = folder_.Write(
      "syslog-ng.conf", fmt::format("@version: 3.38\nsource s_src {{ file(\"{}\"); }};\n{}", input,
                                    Follow("syslog-ng")));
  std::string modules;  // in the one folder there, which is named for the version
  for (const auto& entry : std::filesystem::directory_iterator(root + "/usr/lib/syslog-ng")) {
    if (entry.is_directory()) modules = entry.path();
  }
  const Process agent(
      {.command = {root + "/usr/sbin/syslog-ng", "--foreground", "--stderr", "--no-caps", "-f",
                   config, "--module-path", modules, "-R", folder_ / "persist", "-p",
                   folder_ / "pid", "-c", folder_ / "ctl"},
       .output = folder_ / "agent.log",
       .environment = {
           fmt::format("LD_LIBRARY_PATH={0}/usr/lib/syslog-ng:{0}/usr/lib/{1}:{0}/lib/{1}", root,
                       Trim(RunToEnd({"g++", "-print-multiarch"}).output))}});
  ASSERT_TRUE(Eventually([&] { return Delivered() == 2; })) << Slurp(folder_ / "agent.log");
  EXPECT_THAT(Column("message"), ElementsAre("pressure \"low\"", "stopped"));
}

}  // namespace
}  // namespace forebay::testing
