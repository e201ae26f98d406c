#include "sources/mqtt/client/producer.h"

#include "base/crypto.h"
#include "sources/mqtt/client/call.h"

namespace forebay::mqtt {
namespace {

constexpr std::int64_t kMostUnanswered = 20;
constexpr Duration kPatience = 1min;

class MqttProducer final : public relay::Producer {
 public:
  MqttProducer(std::unique_ptr<Call> call, std::string topic)
      : call_(std::move(call)), topic_(std::move(topic)) {}

  Status Send(std::string_view body) override {
    RETURN_IF_ERROR(AwaitAnswers(
        std::min<std::int64_t>(kMostUnanswered, call_->client().welcome().receive_maximum) - 1));
    RETURN_IF_ERROR(
        call_->client().Publish({.topic = topic_, .body = std::string(body), .qos = 1}));
    ++sent_;
    return Ok();
  }
  Status Flush() override { return AwaitAnswers(0); }
  std::int64_t accepted() const override { return accepted_; }

 private:
  Status AwaitAnswers(std::int64_t may_lack) {
    for (const Instant deadline = Now() + kPatience;
         failure_.ok() && sent_ - accepted_ > may_lack;) {
      if (Now() >= deadline) failure_ = Fail(Code::kDeadlineExceeded, "the broker does not answer");
      const Client::Inbox inbox = call_->Read();
      for (const auto& [id, code] : inbox.answers) {
        if (code >= kFirstRefusal)
          failure_.Update(Fail(Code::kPermissionDenied, "the broker refused a message: {}",
                               DescribeRefusal(code)));
        accepted_ += code < kFirstRefusal ? 1 : 0;
      }
      failure_.Update(inbox.ended);
    }
    return failure_;
  }

  const std::unique_ptr<Call> call_;
  const std::string topic_;
  std::int64_t sent_ = 0;
  std::int64_t accepted_ = 0;
  Status failure_;
};

}  // namespace

Result<std::unique_ptr<relay::Producer>> OpenProducer(const Options& options,
                                                      const std::string& topic) {
  ASSIGN_OR_RETURN(auto call, Call::Connect(options, {fmt::format("fbsend{:016x}", RandomSeed())}));
  return std::make_unique<MqttProducer>(std::move(call), topic);
}

}  // namespace forebay::mqtt
