#include "sources/queue/producer.h"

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
      : client_(options), encoding_(encoding) {}

  Status Send(std::string_view body) override {
    const std::string text =
        encoding_ == config::MessageEncoding::kBase64 ? Base64(body) : std::string(body);
    if (text.size() > kMaxMessageBytes) {
      return Fail(Code::kOutOfRange, "a queue's message is at most 64 KiB, once encoded");
    }
    ASSIGN_OR_RETURN(std::string xml, WriteMessage(text));
    RETURN_IF_ERROR(WaitUntilAtMost(kMaxPuts - 1));
    client_.Put(std::move(xml), [this](const Status& status) {
      accepted_ += status.ok() ? 1 : 0;
      failure_.Update(status);
    });
    return Ok();
  }

  Status Flush() override { return WaitUntilAtMost(0); }
  std::int64_t accepted() const override { return accepted_; }

 private:
  Status WaitUntilAtMost(std::size_t puts) {
    while (client_.pool().active() > puts) client_.pool().Run(kNever);
    return failure_;
  }

  Client client_;
  const config::MessageEncoding encoding_;
  std::int64_t accepted_ = 0;
  Status failure_;
};

}  // namespace

std::unique_ptr<relay::Producer> OpenProducer(const Options& options,
                                              config::MessageEncoding encoding) {
  return std::make_unique<QueueProducer>(options, encoding);
}

}  // namespace forebay::queue
