// Thirty real relays, some offline and some killed, through all that an operator does from afar.
#include <random>
#include <thread>

#include "tests/end_to_end/remote_site.h"

namespace forebay::testing {
namespace {

class ThirtyGateways : public RemoteSite {
 protected:
  static constexpr int kCount = 30;

  struct Box {
    std::string name;
    bool is_pump = false;
    int port = FreePort();
    std::optional<Process> relay;
    int posted = 0;
  };

  void SetUp() override {
    RemoteSite::SetUp();
    config_["wal"].insert({{"keep_delivered", "'1h'"}, {"max_size", "'64MiB'"}});
    config_["gateway"]["heartbeat_seconds"] = config_["gateway"]["control_poll_seconds"] = "3";
    config_["databricks"]["max_retry_pause_ms"] = "3000";
    for (int i = 0; i < kCount; ++i) {
      Box& box = boxes_.emplace_back();
      box.name = fmt::format("box-{}", i);
      box.is_pump = i % 2 == 0;
      config_["wal"]["path"] = Quote(box.name);
      config_["gateway"]["name"] = Quote(box.name);
      config_["gateway"]["groups"] = box.is_pump ? "['pumps']" : "[]";
      WriteConfig(box.name + ".toml");
    }
  }

  void TearDown() override {
    for (Box& box : boxes_) {
      box.relay.reset();
      printed_ += Slurp(folder_ / (box.name + ".log"));
    }
    if (HasFailure()) std::cout << printed_;
    RemoteSite::TearDown();
  }

  // An offline box runs, and takes events, but its workspace does not answer.
  void Start(Box& box, bool offline = false) const {
    Strings environment = {"PORT=" + std::to_string(box.port)};
    if (offline)
      environment.push_back(
          fmt::format("DATABRICKS_WORKSPACE_URL=http://127.0.0.1:{}", closed_port_));
    box.relay.reset();
    box.relay.emplace(
        Launch{.command = {Program("forebay"), "run", "-c", folder_ / (box.name + ".toml")},
               .output = folder_ / (box.name + ".log"),
               .environment = environment});
  }
  static bool IsAway(const Box& box) { return box.name.ends_with('4') || box.name.ends_with('7'); }
  void KillSome() {
    for (Box& box : boxes_) {
      if (!IsAway(box) && random_() % 4 == 0) Start(box);
    }
  }
  // Each event has the box's next number, and a level that never changes. Old firmware also has the
  // number as `n`.
  void PostToEach(int count, bool from_old_firmware = true) {
    for (Box& box : boxes_) {
      for (const int end = box.posted + count; box.posted < end; ++box.posted) {
        Json event = {{"number", box.posted}, {"level", 1}};
        if (from_old_firmware) event["n"] = box.posted;
        const net::HttpRequest request{
            "POST", fmt::format("http://127.0.0.1:{}/events", box.port), {}, event.dump()};
        AWAIT(net::HttpClient().Send(request).value_or(net::HttpResponse{0}).status == 200);
      }
    }
  }
  // Waits until `holds` of the last heartbeat of every box, or of every box that is not away.
  void AwaitBeats(bool of_all, const std::function<bool(const Box&, Json&)>& holds) {
    std::map<std::string, Json> beats;
    const auto is_there = [&](const Box& box) {
      return (!of_all && IsAway(box)) || holds(box, beats[box.name]);
    };
    const auto all_are_there = [&] {
      std::this_thread::sleep_for(500ms);  // reading the table takes the CPU that the relays need
      beats = LastRows(kBeats);
      return std::ranges::all_of(boxes_, is_there);
    };
    ASSERT_TRUE(Eventually(all_are_there, 150s))
        << beats[std::ranges::find_if_not(boxes_, is_there)->name];
  }
  bool HasEveryEvent() {
    std::this_thread::sleep_for(500ms);
    std::map<std::string, std::set<int>> numbers;
    for (const Json& row : Rows()) numbers[row["gateway_name"]].insert(row["n"].get<int>());
    return std::ranges::all_of(
        boxes_, [&](const Box& box) { return std::ssize(numbers[box.name]) == box.posted; });
  }
  static std::string Reduced(const std::string& path) {
    return ReplaceAll(Mapping(path, "on_change = { key = [], values = ['level'] }"), "null\" }",
                      "null\", level = \"int\" }");
  }

  std::list<Box> boxes_;
  const int closed_port_ = FreePort();
  std::mt19937 random_{1};  // NOLINT(cert-*,bugprone-random-generator-seed): the run should repeat
};

TEST_F(ThirtyGateways, EachEndsOnTheRightConfigAndNoEventIsLost) {
  CreateTablesFor(Reduced("$.n"));
  const std::int64_t first = Push(Mapping("$.n"));
  for (Box& box : boxes_) Start(box);
  ASSERT_NO_FATAL_FAILURE(AwaitBeats(true, [&](const Box&, Json& beat) {
    return beat["config_version"] == first && beat["state"] == "ok";
  }));
  PostToEach(10);
  for (Box& box : boxes_) {
    if (IsAway(box)) Start(box, /*offline=*/true);
  }

  const std::int64_t of_pumps = Push(Mapping("$.n", "priority = 6"), "--group=pumps");
  KillSome();
  const std::int64_t of_all = Push(Mapping("$.n", "priority = 4"));
  ASSERT_NO_FATAL_FAILURE(AwaitBeats(false, [&](const Box& box, Json& beat) {
    return beat["config_version"] == (box.is_pump ? of_pumps : of_all) && beat["state"] == "ok";
  }));

  const std::int64_t bad = Push(Mapping("$.mistyped"), "--group=pumps");
  ASSERT_NO_FATAL_FAILURE(AwaitBeats(false, [&](const Box& box, Json& beat) {
    return !box.is_pump || beat["config_version"] == bad;
  }));
  KillSome();
  PostToEach(5);
  KillSome();
  ASSERT_NO_FATAL_FAILURE(AwaitBeats(false, [&](const Box& box, Json& beat) {
    return beat["dead_letters"] == 0 && beat["received_events"] == box.posted &&
           (!box.is_pump ||
            (beat["config_version"] == of_pumps && beat["failed_config_version"] == bad));
  }));

  // New firmware leaves out `n`. The mapping for it also reduces the rows.
  PostToEach(1, /*from_old_firmware=*/false);
  ASSERT_NO_FATAL_FAILURE(
      AwaitBeats(false, [](const Box&, Json& beat) { return beat["dead_letters"] == 1; }));
  Order({"push", "--withdraw", "--yes", "--group=pumps"});
  const std::int64_t last = Push(Reduced("$.number"));
  const std::int64_t retry = Leave("deadletter retry --all");
  for (Box& box : boxes_) {
    if (IsAway(box)) Start(box);
  }
  ASSERT_NO_FATAL_FAILURE(AwaitBeats(true, [&](const Box&, Json& beat) {
    return beat["config_version"] == last && beat["dead_letters"] == 0 &&
           beat["pending_events"] == 0;
  }));

  KillSome();
  PostToEach(5, /*from_old_firmware=*/false);
  ASSERT_NO_FATAL_FAILURE(AwaitBeats(true, [](const Box& box, Json& beat) {
    return beat["received_events"] == box.posted && beat["pending_events"] == 0;
  }));
  EXPECT_FALSE(HasEveryEvent());
  const std::int64_t replay = Leave("wal replay plant --since 1h --in-full");
  ASSERT_TRUE(Eventually([&] { return HasEveryEvent(); }, 150s));
  for (const std::int64_t id : {retry, replay}) {
    AWAIT(std::ranges::all_of(LastRows(kResults, "order_id", id),
                              [](auto result) { return result.second["outcome"] == "succeeded"; }));
  }
  ASSERT_NO_FATAL_FAILURE(AwaitBeats(true, [&](const Box&, Json& beat) {
    return beat["config_version"] == last && beat["verdict"] == "ok" && beat["lost_events"] == 0;
  }));
  for (const Box& box : boxes_)
    EXPECT_EQ(CountOf(Slurp(folder_ / (box.name + ".log")), "`deadletter retry --all`"), 1);
}

}  // namespace
}  // namespace forebay::testing
