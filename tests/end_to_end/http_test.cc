#include <netinet/in.h>
#include <sys/resource.h>
#include <sys/socket.h>

#include <atomic>
#include <set>
#include <thread>

#include "base/descriptor.h"
#include "base/text.h"
#include "tests/support/site.h"

namespace forebay::testing {
namespace {

const net::Headers kLines = {{"content-type", "Application/X-NDJSON; charset=utf-8"}};
const net::Headers kZippedLines = {{"content-type", "application/x-ndjson"},
                                   {"content-encoding", "gzip"}};

std::string Gzip(const std::string& text) { return RunToEnd({"gzip"}, text).output; }

class Http : public Site {
 protected:
  void SetUp() override {
    Site::SetUp();
    UseHttpSource();
  }

  Descriptor Connect(const std::string& first_bytes) const {
    Descriptor socket(::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
    const sockaddr_in address{AF_INET, htons(http_port_), {htonl(INADDR_LOOPBACK)}};
    EXPECT_EQ(::connect(socket.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address),
              0);
    ::send(socket.get(), first_bytes.data(), first_bytes.size(), MSG_NOSIGNAL);
    return socket;
  }
};

TEST_F(Http, TakesOneEventOrManyZippedOrNot) {
  UseLakebase();
  StartRelay();
  EXPECT_EQ(Post("a\nb", {{"content-type", "text/plain"}}).body, "{\"accepted\":1}\n");
  EXPECT_EQ(Post("\xFF").status, 200);
  EXPECT_EQ(Post("\xEF\xBB\xBF"
                 "1\r\n\r\n \n2",
                 kLines)
                .body,
            "{\"accepted\":2}\n");
  EXPECT_EQ(Post(Gzip("3\n") + Gzip("4\n"), kZippedLines).body, "{\"accepted\":2}\n");
  EXPECT_EQ(Forebay({"send", "telemetry"}, "5\n").status, 0);
  AWAIT(Delivered() == 7 && Checkpointed() == 7);
  EXPECT_THAT(Column("body"), ElementsAre("a\nb", "/w==", "1", "2", "3", "4", "5"));
  EXPECT_EQ(Rows()[0]["content_type"], "text/plain");
  EXPECT_EQ(Rows()[0]["source_name"], "telemetry");
  EXPECT_EQ(Rows()[6]["sequence_number"], 6);
}

TEST_F(Http, AReloadKeepsEveryConnectionAndAnswersEveryRequest) {
  StartRelay();
  std::atomic<int> accepted = 0;
  const auto send = [&](const std::stop_token& stop) {
    const std::string request = "POST /events HTTP/1.1\r\nContent-Length: 1\r\n\r\nx";
    for (Descriptor socket = Connect(""); !stop.stop_requested();) {
      ::send(socket.get(), request.data(), request.size(), MSG_NOSIGNAL);
      std::array<char, 512> answer{};
      ::recv(socket.get(), answer.data(), answer.size() - 1, 0);
      // A refusal may end its connection, but only after saying so.
      const std::string text = answer.data();
      ASSERT_THAT(text, ::testing::ContainsRegex("^HTTP/1.1 (200|503) "));
      accepted += CountOf(text, " 200 ");
      if (CountOf(text, "connection: close") > 0) socket = Connect("");
    }
  };
  const Descriptor idle = Connect("");
  {
    const std::array senders = {std::jthread(send), std::jthread(send), std::jthread(send)};
    for (int round = 1; round <= 5 && !HasFailure(); ++round) {
      Source()["priority"] = std::to_string(round);
      ReloadRelay();
      const int before = accepted;
      AWAIT(accepted > before || HasFailure());
    }
  }
  char byte = 0;
  EXPECT_EQ(::recv(idle.get(), &byte, 1, MSG_DONTWAIT), -1) << "the idle connection was closed";
  AWAIT(Delivered() >= accepted);

  const std::string old_url = EventsUrl();
  UseHttpSource();
  ReloadRelay();
  EXPECT_EQ(Post("x").status, 200);
  EXPECT_FALSE(net::HttpClient().Send({"POST", old_url, {}, "x"}).ok());
}

TEST_F(Http, AnyTokenOfTheListOpensItOverTls) {
  StartEmulator({"--tls"});
  UseHttpSource();
  config_["databricks"]["ca_file"] = "'certificate.pem'";
  Source().insert({{"token", "['old-SECRET', 'new-SECRET']"},
                   {"certificate_file", "'certificate.pem'"},
                   {"key_file", "'key.pem'"}});
  StartRelay();
  net::HttpClient client({.route = {.ca_file = folder_ / "certificate.pem"}});
  const auto post = [&](const std::string& authorization) {
    return Must(client.Send({"POST",
                             ReplaceAll(EventsUrl(), "http:", "https:"),
                             {{"authorization", authorization}},
                             "x"}))
        .status;
  };
  for (const char* wrong : {"", "Bearer ", "Bearer old-SECRE", "Basic old-SECRET"}) {
    EXPECT_EQ(post(wrong), 401) << wrong;
  }
  EXPECT_EQ(post("Bearer old-SECRET"), 200);
  EXPECT_EQ(post("bearer new-SECRET"), 200);
  EXPECT_NE(Post("x").status, 200);
  EXPECT_EQ(Forebay({"send", "telemetry", "--count", "1"}).status, 0);
  AWAIT(Delivered() == 3);
}

TEST_F(Http, AFullLogSaysWhenToRetryAndThenTakesEventsAgain) {
  config_["wal"]["max_size"] = "'16MiB'";
  Emulator("zerobus", {{"outage", true}});
  StartRelay();
  net::HttpResponse response;
  int accepted = -1;
  for (; response.status == 200; ++accepted) response = Post(RandomBytes(200'000, accepted));
  EXPECT_EQ(response.status, 503);
  EXPECT_EQ(response.headers["retry-after"], "5");
  EXPECT_EQ(Pending(), accepted);
  Emulator("zerobus", {{"outage", false}});
  AWAIT(Post("x").status == 200);
  AWAIT(Delivered() == accepted + 1);
}

TEST_F(Http, AThousandKeepAliveSendersAreAllServed) {
  StartRelay();
  rlimit files{};
  ::getrlimit(RLIMIT_NOFILE, &files);
  files.rlim_cur = files.rlim_max;
  ::setrlimit(RLIMIT_NOFILE, &files);
  std::vector<Descriptor> senders;
  senders.reserve(1000);
  while (senders.size() < 1000) senders.push_back(Connect(""));
  const std::string request = "POST /events HTTP/1.1\r\nContent-Length: 1\r\n\r\nx";
  for (int round = 0; round < 2; ++round) {
    for (const Descriptor& sender : senders)
      ::send(sender.get(), request.data(), request.size(), MSG_NOSIGNAL);
    for (const Descriptor& sender : senders) {
      std::array<char, 512> answer{};
      ::recv(sender.get(), answer.data(), answer.size() - 1, 0);
      ASSERT_THAT(answer.data(), HasSubstr(" 200 "));
    }
  }
  AWAIT(Delivered() == 2000);
}

TEST_F(Http, LargeUploadsAtOnceAreQueuedOrToldToRetryAndNeverCut) {
  Source()["schema"] = "{ n = 'int' }";
  StartRelay();
  const std::string body = R"({"n":1,"unused":")" + std::string(6'000'000, 'x') + "\"}";
  std::vector<net::HttpResponse> answers(24);
  {
    std::vector<std::jthread> senders;
    senders.reserve(answers.size());
    for (net::HttpResponse& answer : answers) senders.emplace_back([&] { answer = Post(body); });
  }
  for (const net::HttpResponse& answer : answers)
    EXPECT_TRUE(answer.status == 200 || answer.headers.contains("retry-after")) << answer.status;
  AWAIT(Delivered() == std::ranges::count(answers, 200, &net::HttpResponse::status));
  EXPECT_GT(Delivered(), 0);
}

TEST_F(Http, RefusedRequestsAreCountedByStatus) {
  const int admin = FreePort();
  config_["admin"]["listen"] = fmt::format("'127.0.0.1:{}'", admin);
  Source()["max_request_size"] = "1024";
  StartRelay();
  for (const std::size_t size : {0, 0, 1, 2000}) Post(std::string(size, 'x'));
  EXPECT_THAT(Forebay({"status"}).output, HasSubstr("2 requests with 400, 1 request with 413"));
  AWAIT(CountOf(
            Must(net::HttpClient().Send({"GET", fmt::format("http://127.0.0.1:{}/metrics", admin)}))
                .body,
            R"(forebay_refused_requests_total{source="telemetry",status="400"} 2)") == 1);
}

TEST_F(Http, KillingTheRelayLosesNoRequestThatGotIts200AndSplitsNone) {
  constexpr int kSenders = 4;
  std::array<std::set<std::string>, kSenders> confirmed;
  for (int round = 0; round < 5; ++round) {
    StartRelay();
    std::atomic<int> answers = 0;
    std::vector<std::jthread> senders;
    senders.reserve(kSenders);
    for (int sender = 0; sender < kSenders; ++sender) {
      senders.emplace_back([&, sender] {
        for (int i = 0;; ++i, ++answers) {
          const std::string id = fmt::format("{}-{}-{}", round, sender, i);
          if (Post(fmt::format("{0}a\n{0}b\n", id), kLines).status != 200) return;
          confirmed.at(sender).insert(id + "a");
        }
      });
    }
    EXPECT_TRUE(Eventually([&] { return answers > 50 + 20 * round; }));
    KillRelay();
  }
  StartRelay();
  AWAIT(Pending() == 0);
  std::set<std::string> delivered;
  for (const Json& body : Column("body")) delivered.insert(body.get<std::string>());
  for (const auto& ids : confirmed) EXPECT_TRUE(std::ranges::includes(delivered, ids));
  for (const std::string& id : delivered) {
    EXPECT_TRUE(delivered.contains(ReplaceAll(id, "a", "b"))) << id;
  }
}

}  // namespace
}  // namespace forebay::testing
