#include "sources/eventhubs/producer.h"

#include "base/text.h"
#include "sources/eventhubs/client.h"

namespace forebay::eventhubs {
namespace {

constexpr std::size_t kMaxUnsettled = 256;
constexpr std::size_t kMaxUnsettledBytes = 4 << 20;

class HubProducer final : public relay::Producer {
 public:
  HubProducer(std::unique_ptr<net::ByteStream> stream, Options options, Routing routing)
      : stream_(std::move(stream)),
        options_(std::move(options)),
        routing_(std::move(routing)),
        client_(*stream_, options_, caller_) {}

  Status Attach() {
    std::string address = options_.access.hub;
    if (!routing_.partition.empty()) address += "/Partitions/" + routing_.partition;
    const auto refuse = [this](const amqp::Error& error) { client_.Abort(client_.Explain(error)); };
    client_.Authorize(address, [=, this] {
      link_ = client_.Open({.role = amqp::LinkOptions::Role::kSender,
                            .address = address,
                            .on_outcome = std::bind_front(&HubProducer::OnOutcome, this),
                            .on_closed = refuse});
    });
    return PumpUntil([this] { return link_ && link_->credit() > 0; });
  }

  Status Send(std::string_view body) override {
    std::string message = amqp::EncodeEvent(body, routing_.partition_key);
    if (const auto most = link_->max_message_size(); most != 0 && message.size() > most) {
      return Fail(Code::kOutOfRange, "the event is larger than the {} that the hub takes",
                  FormatBytes(static_cast<std::int64_t>(most)));
    }
    RETURN_IF_ERROR(PumpUntil([this] {
      return link_->credit() > 0 && throttled_.empty() && unsettled_.size() < kMaxUnsettled &&
             unsettled_bytes_ < kMaxUnsettledBytes;
    }));
    Transmit(std::move(message));
    return client_.Pump(Now());
  }

  Status Flush() override {
    return PumpUntil([this] { return unsettled_.empty() && throttled_.empty(); });
  }
  std::int64_t accepted() const override { return accepted_; }

 private:
  void Transmit(std::string message) {
    unsettled_bytes_ += message.size();
    const std::uint64_t number = link_->Send(message);
    unsettled_[number] = std::move(message);
  }

  void OnOutcome(std::uint64_t number, const std::optional<amqp::Error>& refusal) {
    auto settled = unsettled_.extract(number);
    unsettled_bytes_ -= settled.mapped().size();
    if (!refusal) {
      ++accepted_;
    } else if (const auto wait = WaitAskedFor(*refusal)) {
      throttled_.insert(std::move(settled));
      resend_at_ = Now() + *wait;
      why_throttled_ = client_.Explain(*refusal);
    } else {
      client_.Abort(client_.Explain(*refusal));
    }
  }

  // Gives up once no event has been accepted for the operation time-out.
  Status PumpUntil(const std::function<bool()>& done) {
    Instant deadline = Now() + options_.operation_timeout;
    while (!done()) {
      if (Now() >= deadline)
        return throttled_.empty() ? Fail(Code::kDeadlineExceeded, "the hub does not answer")
                                  : why_throttled_;
      const bool waiting = !throttled_.empty() && unsettled_.empty();
      if (waiting && Now() >= resend_at_) {
        for (auto& [number, message] : std::exchange(throttled_, {})) Transmit(std::move(message));
        continue;
      }
      const std::int64_t accepted_before = accepted_;
      RETURN_IF_ERROR(client_.Pump(waiting ? std::min(deadline, resend_at_) : deadline));
      if (accepted_ > accepted_before) deadline = Now() + options_.operation_timeout;
    }
    return Ok();
  }

  const std::unique_ptr<net::ByteStream> stream_;
  const Options options_;
  const Routing routing_;
  Caller caller_{Credential(options_), Right::kSend};
  Client client_;
  std::unique_ptr<amqp::Link> link_;
  // Messages, by their numbers on the link.
  std::map<std::uint64_t, std::string> unsettled_;
  std::map<std::uint64_t, std::string> throttled_;
  std::size_t unsettled_bytes_ = 0;
  Instant resend_at_;
  Status why_throttled_;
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
