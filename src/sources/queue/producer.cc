#include "sources/queue/producer.h"

#include <thread>

#include "base/backoff.h"
#include "base/crypto.h"
#include "base/text.h"
#include "sources/queue/client.h"
#include "sources/queue/xml.h"

namespace forebay::queue {
namespace {

constexpr std::size_t kMaxPuts = 16;
constexpr std::size_t kMaxMessageBytes = 64 << 10;

class QueueProducer final : public relay::Producer {
 public:
  QueueProducer(const Options& options, config::MessageEncoding encoding)
      : client_(options), encoding_(encoding), patience_(options.operation_timeout) {}

  Status Send(std::string_view body) override {
    const std::string text =
        encoding_ == config::MessageEncoding::kBase64 ? Base64(body) : std::string(body);
    if (text.size() > kMaxMessageBytes) {
      return Fail(Code::kOutOfRange, "a queue's message is at most 64 KiB, once encoded");
    }
    ASSIGN_OR_RETURN(const std::string xml, WriteMessage(text));
    RETURN_IF_ERROR(WaitUntilAtMost(kMaxPuts - 1));
    Put(xml);
    return Ok();
  }

  Status Flush() override { return WaitUntilAtMost(0); }
  std::int64_t accepted() const override { return accepted_; }

 private:
  void Put(const std::string& xml) {
    client_.Put(xml, [this, xml](const Status& status) {
      if (status.ok()) {
        ++accepted_;
        backoff_.Reset();
        throttled_since_.reset();
        return;
      }
      if (!throttled_since_) throttled_since_ = Now();
      if (status.code() == Code::kResourceExhausted && Now() < *throttled_since_ + patience_)
        throttled_.push_back(xml);
      else
        failure_.Update(status);
    });
  }

  Status WaitUntilAtMost(std::size_t puts) {
    while (true) {
      while (client_.pool().active() > (throttled_.empty() ? puts : 0)) client_.pool().Run(kNever);
      if (throttled_.empty() || !failure_.ok()) return failure_;
      if (client_.pool().active() > 0) continue;
      std::this_thread::sleep_for(backoff_.Next());
      for (const std::string& xml : std::exchange(throttled_, {})) Put(xml);
    }
  }

  Client client_;
  const config::MessageEncoding encoding_;
  const Duration patience_;
  Backoff backoff_{500ms, 10s, RandomSeed()};
  std::vector<std::string> throttled_;
  std::optional<Instant> throttled_since_;
  std::int64_t accepted_ = 0;
  Status failure_;
};

}  // namespace

std::unique_ptr<relay::Producer> OpenProducer(const Options& options,
                                              config::MessageEncoding encoding) {
  return std::make_unique<QueueProducer>(options, encoding);
}

}  // namespace forebay::queue
