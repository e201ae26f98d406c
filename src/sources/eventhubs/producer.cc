#include "sources/eventhubs/producer.h"

#include "base/text.h"
#include "sources/eventhubs/client.h"

namespace forebay::eventhubs {
namespace {

constexpr std::int64_t kMaxUnsettled = 256;
constexpr std::size_t kMaxUnwrittenBytes = 1 << 20;

class HubProducer final : public relay::Producer {
 public:
  HubProducer(std::unique_ptr<net::ByteStream> stream, Options options, Routing routing)
      : stream_(std::move(stream)),
        options_(std::move(options)),
        routing_(std::move(routing)),
        client_(*stream_, options_, credential_) {}

  Status Attach() {
    std::string address = options_.access.hub;
    if (!routing_.partition.empty()) address += "/Partitions/" + routing_.partition;
    const auto refuse = [this](const std::string& why) { client_.Abort(Explain(why, "Send")); };
    const auto on_outcome = [this, refuse](bool accepted, const std::string& why) {
      if (accepted) {
        ++accepted_;
      } else {
        refuse(why);
      }
    };
    client_.Authorize(address, [=, this] {
      link_ = client_.Open({.role = amqp::LinkOptions::Role::kSender,
                            .address = address,
                            .on_outcome = on_outcome,
                            .on_closed = refuse});
    });
    return PumpUntil([this] { return link_ && link_->credit() > 0; });
  }

  Status Send(std::string_view body) override {
    const std::string message = amqp::EncodeEvent(body, routing_.partition_key);
    if (const auto most = link_->max_message_size(); most != 0 && message.size() > most) {
      return Fail(Code::kOutOfRange, "the event is larger than the {} that the hub takes",
                  FormatBytes(static_cast<std::int64_t>(most)));
    }
    RETURN_IF_ERROR(PumpUntil([this] {
      return link_->credit() > 0 && sent_ - accepted_ < kMaxUnsettled &&
             stream_->unwritten() < kMaxUnwrittenBytes;
    }));
    link_->Send(message);
    ++sent_;
    return client_.Pump(Now());
  }

  Status Flush() override {
    return PumpUntil([this] { return accepted_ == sent_; });
  }
  std::int64_t accepted() const override { return accepted_; }

 private:
  Status PumpUntil(const std::function<bool()>& done) {
    const Instant deadline = Now() + options_.operation_timeout;
    while (!done()) {
      if (Now() >= deadline) return Fail(Code::kDeadlineExceeded, "the hub does not answer");
      RETURN_IF_ERROR(client_.Pump(deadline));
    }
    return Ok();
  }

  const std::unique_ptr<net::ByteStream> stream_;
  const Options options_;
  const Routing routing_;
  Credential credential_{options_};
  Client client_;
  std::unique_ptr<amqp::Link> link_;
  std::int64_t sent_ = 0;
  std::int64_t accepted_ = 0;
};

}  // namespace

Result<std::unique_ptr<relay::Producer>> OpenProducer(const Options& options,
                                                      const Routing& routing) {
  ASSIGN_OR_RETURN(auto stream, net::Dial(EndpointOf(options)));
  auto producer = std::make_unique<HubProducer>(std::move(stream), options, routing);
  RETURN_IF_ERROR(producer->Attach());
  return producer;
}

}  // namespace forebay::eventhubs
