// What an HTTP source answers and stores, with no server, thread or real disk.
#include <zlib.h>

#include "base/text.h"
#include "sources/http/event.h"
#include "sources/http/router.h"
#include "tests/support/config_text.h"
#include "tests/support/memory_engine.h"
#include "tests/support/test_log.h"

namespace forebay::testing {
namespace {

const net::Headers kJsonLines = {{"content-type", "Application/X-NDJSON; charset=utf-8"}};
const net::Headers kDeflatedLines = {{"content-type", "application/x-ndjson"},
                                     {"content-encoding", "deflate"}};

std::string Deflated(const std::string& text) {
  uLongf size = ::compressBound(text.size());
  std::string zipped(size, '\0');
  ::compress(reinterpret_cast<Bytef*>(zipped.data()), &size,
             reinterpret_cast<const Bytef*>(text.data()), text.size());
  return zipped.substr(0, size);
}

class HttpRequests : public ::testing::Test {
 protected:
  using Answer = std::shared_ptr<net::HttpResponse>;  // its status is 0 until it is given

  void Start(const std::string& name, const std::string& keys = "") {
    const auto& receiver = receivers_[name] = std::make_shared<http::Receiver>(
        relay::Port(context_, {name}), Must(SourceWith(kHttpKeys + keys)));
    ASSERT_OK(receiver->Load());
    router_.Add(receiver);
  }
  void Stop(const std::string& name) {
    const auto receiver = receivers_.extract(name).mapped();
    router_.Remove(*receiver);
    receiver->intake().Close();
  }
  // As the server passes a request on.
  Answer Send(net::HttpRequest request) {
    auto answer = std::make_shared<net::HttpResponse>(net::HttpResponse{0});
    const auto respond = [this, answer, url = request.url](net::HttpResponse response) {
      EXPECT_EQ(answer->status, 0) << "it was answered twice";
      router_.Count(url, response.status);
      *answer = std::move(response);
    };
    const auto refusal = router_.Screen(request);
    refusal ? respond(*refusal) : router_.Take(request, respond);
    return answer;
  }
  void Step() {
    for (const auto& [name, receiver] : receivers_) receiver->intake().Step();
  }
  int Post(const std::string& body, const net::Headers& headers = {},
           const std::string& url = "/events") {
    const Answer answer = Send({"POST", url, headers, body});
    log_.Commit().IgnoreError();
    Step();
    return answer->status;
  }
  std::vector<std::string> Stored(const std::string& source) {
    std::vector<std::string> bodies;
    const storage::Lane lane = log_.Lanes(source).at(0);
    storage::Block block;
    Buffer scratch;
    while (std::ssize(bodies) <= lane.durable.sequence) {
      const storage::Sequence after = std::ssize(bodies) - 1;
      FOREBAY_CHECK(LoadBlock(log_, lane, after, block).ok());
      for (const storage::Event& event : block.After(after))
        bodies.emplace_back(Must(http::Decode(event.bytes, scratch)).body);
    }
    return bodies;
  }

  MemoryDisk disk_;
  ManualClock clock_;
  const std::unique_ptr<relay::Core> core_ =
      Must(OpenCore(std::make_unique<MemoryEngine>(disk_), clock_, {1 << 30, {"a", "b"}}));
  const relay::Context context_ = core_->context();
  storage::Log& log_ = context_.log;
  std::map<std::string, std::shared_ptr<http::Receiver>> receivers_;
  http::Router router_;
};

TEST_F(HttpRequests, TheAnswerFollowsTheSyncAndCountsTheEvents) {
  Start("a");
  const Answer answer = Send({"PUT", "/events/?x=1", kJsonLines, "1\r\n\r\n \n2"});
  Step();
  EXPECT_EQ(answer->status, 0);
  EXPECT_EQ(Post(Deflated("3\n4\n"), kDeflatedLines), 200);
  EXPECT_EQ(answer->body, "{\"accepted\":2}\n");
  EXPECT_EQ(Post("5\n6"), 200);
  EXPECT_THAT(Stored("a"), ElementsAre("1", "2", "3", "4", "5\n6"));
}

TEST_F(HttpRequests, ARefusedRequestStoresNothingAndIsCounted) {
  Start("a", "max_request_size = '256KiB'");
  const std::string zipped = Deflated("1\n2\n");
  const std::string too_large((256 << 10) + 1, 'x');
  EXPECT_EQ(Post(zipped.substr(0, zipped.size() - 1), kDeflatedLines), 400);
  EXPECT_EQ(Post(zipped + "x", kDeflatedLines), 400);
  EXPECT_EQ(Post(""), 400);
  EXPECT_EQ(Post("\n\n", kJsonLines), 400);
  EXPECT_EQ(Post("x", {{"content-type", std::string(200, 'x')}}), 400);
  EXPECT_EQ(Post("x", {{"content-encoding", "br"}}), 415);
  EXPECT_EQ(Post(too_large), 413);
  EXPECT_EQ(Post(Deflated(too_large), kDeflatedLines), 413);
  EXPECT_EQ(Post(ReplaceAll(std::string(100'001, '\n'), "\n", "1\n"), kJsonLines), 413);
  EXPECT_EQ(Send({"GET", "/events"})->status, 405);
  EXPECT_EQ(Post("x", {}, "/eventsx"), 404);
  EXPECT_EQ(Post(too_large.substr(1)), 200);
  EXPECT_EQ(Stored("a").size(), 1);
  EXPECT_EQ(context_.shared.counters("a").CountsOf(http::kRefusedRequests),
            (relay::Counts{{"400", 5}, {"404", 1}, {"405", 1}, {"413", 3}, {"415", 1}}));
}

TEST_F(HttpRequests, EachPathTakesOnlyItsOwnTokensAndOnlyThoseLearnThePath) {
  Start("a", "token = ['old', 'new']");
  Start("b", "token = 'other'\npath = '/b'");
  for (const char* wrong : {"", "Bearer ", "Bearer ol", "Basic old", "Bearer other"})
    EXPECT_EQ(Post("x", {{"authorization", wrong}}), 401) << wrong;
  EXPECT_EQ(Post("1", {{"authorization", "bearer old"}}), 200);
  EXPECT_EQ(Post("2", {{"authorization", "Basic " + Base64("anyone:new")}}), 200);
  EXPECT_THAT(Stored("a"), ElementsAre("1", "2"));
  EXPECT_EQ(Post("x", {}, "/c"), 401);
  EXPECT_THAT(Send({"POST", "/c", {{"authorization", "Bearer other"}}})->body,
              HasSubstr("POST events to /b"));
}

TEST_F(HttpRequests, APathWhoseSourceIsRestartingGoesToNoOtherUntilItLeavesTheConfig) {
  router_.Expect({"/events", "*"});
  Start("b", "path = '*'");
  EXPECT_EQ(Post("early"), 503);
  Start("a");
  EXPECT_EQ(Post("1"), 200);
  const Answer unsynced = Send({"POST", "/events", {}, "2"});
  Stop("a");
  EXPECT_EQ(unsynced->status, 503);
  EXPECT_EQ(Post("between"), 503);
  router_.Expect({"*"});
  EXPECT_EQ(Post("3"), 200);
  EXPECT_THAT(Stored("b"), ElementsAre("3"));
}

TEST_F(HttpRequests, ARepeatIsStoredOnceWithinTheWindowAndAcrossARestart) {
  const net::Headers key = {{"idempotency-key", "k"}};
  Start("a", "idempotency_window = '1h'");
  EXPECT_EQ(Post("1", key), 200);
  Stop("a");
  Start("a", "idempotency_window = '1h'");
  EXPECT_EQ(Post("1", key), 200);
  EXPECT_EQ(Post("2", key), 200);
  clock_.now += 2h;
  EXPECT_EQ(Post("1", key), 200);
  EXPECT_THAT(Stored("a"), ElementsAre("1", "2", "1"));
}

TEST_F(HttpRequests, ARepeatOfAnUnconfirmedRequestIsConfirmedOnlyOnceThatIsSynced) {
  const net::Headers key = {{"idempotency-key", "k"}};
  Start("a", "idempotency_window = '1h'");
  disk_.fault = [] { return Fail(Code::kUnavailable, "disk"); };
  const Answer first = Send({"POST", "/events", key, "1"});
  EXPECT_EQ(Post("1", key), 503);
  clock_.now += 1min;
  Step();
  EXPECT_EQ(first->status, 503);
  EXPECT_EQ(Post("1", key), 503);
  disk_.fault = [] { return Ok(); };
  ASSERT_OK(log_.Commit());
  EXPECT_EQ(Post("1", key), 200);
  EXPECT_THAT(Stored("a"), ElementsAre("1"));
}

TEST_F(HttpRequests, APausedSourceSaysWhenToRetry) {
  Start("a");
  context_.ledger.pauses.Pause("a", relay::Pauses::kIntake, 0);
  const Answer answer = Send({"POST", "/events", {}, "1"});
  EXPECT_EQ(answer->status, 503);
  EXPECT_EQ(answer->headers["retry-after"], "5");
}

}  // namespace
}  // namespace forebay::testing
