#include "control/session.h"

#include "control/socket.h"
#include "storage/rocks/folder_lock.h"
#include "storage/rocks/rocks_engine.h"
#include "tests/support/test_log.h"

namespace forebay::testing {
namespace {

using control::Session;

// Each test runs on a stopped log, and through the socket of a log that is open.
class ControlSession : public ::testing::TestWithParam<bool> {
 protected:
  void SetUp() override {
    if (GetParam()) {
      lock_.emplace(
          Must(storage::FolderLock::Take(folder_.path(), storage::FolderLock::User::kWriter, 0ms)));
      core_ = Must(
          OpenCore(Must(storage::OpenRocksEngine({.folder = folder_.path(), .max_size = kSize})),
                   SystemClock(), {.max_size = kSize, .sources = {"plant"}}));
      server_ = Must(
          control::Server::Start(folder_.path(), {core_->context(), [] { return "running"; }}));
    }
    session_ = Must(Session::Open({{.path = folder_.path(), .max_size = kSize}},
                                  Session::Purpose::kCreateOrChange,
                                  [](const auto& /*context*/) { return "stopped"; }));
  }

  Result<std::vector<wire::Reply>> Ask(const wire::Command& command) {
    std::vector<wire::Reply> replies;
    RETURN_IF_ERROR(session_->Execute(command, [&](const wire::Reply& reply) {
      replies.push_back(reply);
      return Ok();
    }));
    return replies;
  }
  // Appends a block for each range (after, last], as a replay does.
  Status Copy(const std::vector<std::pair<int, int>>& ranges) {
    wire::Command command;
    *command.mutable_append()->mutable_origin() = control::ToWire(storage::Origin{"plant", "http"});
    for (const auto& [after, last] : ranges)
      *command.mutable_append()->add_blocks() = control::ToWire(BlockOf(after, last));
    return Ask(command).status();
  }
  std::vector<wire::Reply> List() {
    wire::Command command;
    command.mutable_list_log();
    return Must(Ask(command));
  }
  wire::Command ReadAfter(int after, int max_bytes) {
    wire::Command command;
    command.mutable_read()->set_lane(List().at(0).lane().id());
    command.mutable_read()->set_after(after);
    command.mutable_read()->set_through(100);
    command.mutable_read()->set_max_bytes(max_bytes);
    return command;
  }

  static constexpr std::int64_t kSize = 64 << 20;
  const Scratch folder_;
  std::optional<storage::FolderLock> lock_;
  std::unique_ptr<relay::Core> core_;
  std::unique_ptr<control::Server> server_;
  std::unique_ptr<Session> session_;
};
INSTANTIATE_TEST_SUITE_P(Log, ControlSession, ::testing::Bool(),
                         [](const auto& run) { return run.param ? "Running" : "Stopped"; });

TEST_P(ControlSession, ReachesWhoeverHasTheLog) {
  wire::Command command;
  command.mutable_report();
  EXPECT_EQ(Must(Ask(command)).at(0).report_json(), GetParam() ? "running" : "stopped");
  EXPECT_EQ(Ask({}).status().code(), Code::kUnimplemented);
}

TEST_P(ControlSession, ReadsBackWhatWasAppendedAPageAtATime) {
  ASSERT_OK(Copy({{-1, 4}, {4, 9}}));
  EXPECT_EQ(List().at(0).lane().pending_events(), 10);
  EXPECT_EQ(Must(Ask(ReadAfter(-1, 1 << 20))).size(), 2);
  for (const int after : {-1, 4}) {
    const auto page = Must(Ask(ReadAfter(after, 1)));
    ASSERT_EQ(page.size(), 1);
    storage::Block block;
    ASSERT_OK(block.Open(control::FromWire(page[0].block())));
    EXPECT_EQ(block.After(after).back().bytes, RandomBytes(8, after + 5));
  }
}

TEST_P(ControlSession, BlocksWithAGapBetweenThemChangeNothing) {
  EXPECT_EQ(Copy({{-1, 4}, {5, 9}}).code(), Code::kInvalidArgument);
  EXPECT_THAT(List(), IsEmpty());
}

TEST_P(ControlSession, ADropLeavesALossRecordOfItsRange) {
  ASSERT_OK(Copy({{-1, 4}, {4, 9}}));
  wire::Command command;
  command.mutable_drop()->set_lane(List().at(0).lane().id());
  command.mutable_drop()->set_through(4);
  command.mutable_drop()->set_carried_away(true);
  EXPECT_EQ(Must(Ask(command)).at(0).loss().events(), 5);
  const auto listed = List();
  EXPECT_EQ(listed.at(0).lane().pending_events(), 5);
  EXPECT_EQ(listed.at(1).loss().last(), 4);
  EXPECT_TRUE(listed.at(1).loss().carried_away());
}

TEST_P(ControlSession, AnIdThatNamesNoDeadLetterIsRefused) {
  for (const char* id : {"1:42", "", "1", "1:-1", "1:2:3", "a:b"}) {
    wire::Command command;
    command.mutable_dead_letters()->set_action(wire::DeadLetters::DROP);
    command.mutable_dead_letters()->add_ids(id);
    EXPECT_EQ(Ask(command).status().code(), Code::kNotFound) << id;
  }
}

TEST_P(ControlSession, ACallersFailureEndsTheCommandAndNotTheSession) {
  ASSERT_OK(Copy({{-1, 4}, {4, 9}}));
  int replies = 0;
  Status closed = Fail(Code::kCancelled, "the pipe is closed");
  EXPECT_EQ(session_->Execute(ReadAfter(-1, 1 << 20),
                              [&](const wire::Reply& /*reply*/) {
                                ++replies;
                                return closed;
                              }),
            closed);
  EXPECT_EQ(replies, 1);
  EXPECT_EQ(List().size(), 1);
}

TEST(ControlSessionOnNothing, SaysThatThereIsNoLogAndMakesNone) {
  const Scratch folder;
  const config::Outline outline{{.path = folder / "log"}};
  EXPECT_THAT(Message(Session::Open(outline, Session::Purpose::kRead).status()),
              HasSubstr("there is no log in"));
  EXPECT_FALSE(std::filesystem::exists(folder / "log"));
  EXPECT_EQ(control::ConnectToRelay(folder.path()), nullptr);
}

}  // namespace
}  // namespace forebay::testing
