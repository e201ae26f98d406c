// Sources let go of an event only after the sync, which a killed process cannot show.
#include "relay/intake/push_intake.h"
#include "relay/intake/queue_intake.h"
#include "tests/support/memory_engine.h"
#include "tests/support/test_log.h"

namespace forebay::testing {
namespace {

class ScriptedQueue final : public relay::QueueLink {
 public:
  using Messages = std::vector<relay::QueueMessage>;

  void Receive(std::int64_t /*most*/, Duration /*hide_for*/,
               std::function<void(Result<Messages>)> done) override {
    receives.push_back(std::move(done));
  }
  void Delete(const std::string& id, const std::string& receipt,
              std::function<void(Status)> done) override {
    calls.push_back(fmt::format("delete {} {}", id, receipt));
    end_delete = std::move(done);
  }
  void Hide(const std::string& id, const std::string& receipt, Duration hide_for,
            std::function<void(Result<std::string>)> done) override {
    calls.push_back(fmt::format("hide {} {} {}", id, receipt, hide_for / 1s));
    end_hide = std::move(done);
  }

  Result<relay::QueueMessage> Identify(std::string_view event) override {
    return relay::QueueMessage{.id = "m", .digest = relay::DigestOfText(event)};
  }

  void Lend(const std::string& receipt, const std::string& text = "text") {
    const auto done = receives.front();
    receives.pop_front();
    done(Messages{{"m", receipt, text, relay::DigestOfText(text)}});
  }

  std::deque<std::function<void(Result<Messages>)>> receives;
  std::function<void(Status)> end_delete;
  std::function<void(Result<std::string>)> end_hide;
  std::vector<std::string> calls;
};

class Intake : public ::testing::Test {
 protected:
  void StartQueue(relay::DeleteAfter delete_after) {
    intake_.emplace(context_, storage::Origin{"s"},
                    relay::QueueOptions{.delete_after = delete_after}, queue_);
    Commit();
    queue_.Lend("r1");
    intake_->Step();
  }
  void Commit() {
    ASSERT_OK(log_.Commit());
    intake_->Step();
  }

  MemoryDisk disk_;
  ManualClock clock_;
  const std::unique_ptr<relay::Core> core_ =
      Must(OpenCore(std::make_unique<MemoryEngine>(disk_), clock_, {1 << 30, {"s"}}));
  const relay::Context context_ = core_->context();
  storage::Log& log_ = context_.log;
  ScriptedQueue queue_;
  std::optional<relay::QueueIntake> intake_;
};

TEST_F(Intake, AMessageIsRenewedWhileTheDiskFailsAndDeletedOnlyOnceSynced) {
  StartQueue(relay::DeleteAfter::kWal);
  disk_.fault = [] { return Fail(Code::kUnavailable, "disk"); };
  EXPECT_FALSE(log_.Commit().ok());
  clock_.now += 150s;
  intake_->Step();
  queue_.end_hide(std::string("r2"));
  intake_->Step();
  EXPECT_THAT(queue_.calls, ElementsAre("hide m r1 300"));
  disk_.fault = [] { return Ok(); };
  Commit();
  EXPECT_EQ(queue_.calls.back(), "delete m r2");
}

TEST_F(Intake, AReceiptFromALaterReceiveOutranksThatOfARenewalUnderWay) {
  StartQueue(relay::DeleteAfter::kAck);
  clock_.now += 150s;
  Commit();
  queue_.Lend("r3");
  queue_.end_hide(std::string("r2"));
  Acknowledge(log_, 1, 0);
  Commit();
  EXPECT_EQ(queue_.calls.back(), "delete m r3");
  EXPECT_EQ(log_.Find(1)->durable.sequence, 0);
}

TEST_F(Intake, AMessageThatSomeoneRewroteIsANewEvent) {
  StartQueue(relay::DeleteAfter::kAck);
  queue_.Lend("r2", "other text");
  Commit();
  Acknowledge(log_, 1, 0);
  Commit();
  EXPECT_THAT(queue_.calls, IsEmpty());
  EXPECT_EQ(log_.Find(1)->durable.sequence, 1);
}

TEST_F(Intake, AMessageThatTheLogLostIsGivenBackAndTakenInAnew) {
  StartQueue(relay::DeleteAfter::kAck);
  Commit();
  Must(context_.ledger.cursors.Drop(1, 0, storage::SkipCause::kDroppedByOperator, 0));
  Commit();
  queue_.end_hide(std::string("r2"));
  queue_.Lend("r3");
  intake_->Step();
  Commit();
  EXPECT_THAT(queue_.calls, ElementsAre("hide m r1 0"));
  EXPECT_EQ(log_.Find(1)->durable.sequence, 1);
}

TEST_F(Intake, PushedEventsShareOneSyncAndAreConfirmedOnlyAfterIt) {
  relay::PushIntake intake(context_, {"s"});
  std::vector<Code> answers;
  const auto offer = [&] {
    intake.Offer(
        2, [](std::size_t /*index*/) { return "event"; },
        [&](const Status& status) { answers.push_back(status.code()); });
  };
  offer();
  offer();
  intake.Step();
  EXPECT_THAT(answers, IsEmpty());
  ASSERT_OK(log_.Commit());
  offer();
  intake.Step();
  EXPECT_EQ(disk_.syncs, 1);
  EXPECT_THAT(answers, ElementsAre(Code::kOk, Code::kOk));
  clock_.now += 1min;
  intake.Step();
  EXPECT_EQ(answers.back(), Code::kDeadlineExceeded);
}

TEST_F(Intake, TheThreadThatCommitsAnswersOnlyWhatItsCommitSynced) {
  relay::PushIntake intake(context_, {"s"});
  int confirmed = 0;
  const auto offer = [&] {
    intake.Offer(
        1, [](std::size_t /*index*/) { return "event"; },
        [&](const Status& status) { confirmed += status.ok() ? 1 : 0; });
  };
  offer();
  ASSERT_OK(log_.Commit());
  offer();
  EXPECT_TRUE(intake.AnswerAtOnce());
  EXPECT_EQ(confirmed, 1);
}

}  // namespace
}  // namespace forebay::testing
