#include "relay/delivery/striped_sink.h"

#include <algorithm>
#include <deque>

namespace forebay::relay {
namespace {

class StripedStream final : public RowStream {
 public:
  void Add(std::unique_ptr<RowStream> stream) { stripes_.push_back({std::move(stream)}); }

  StreamState Poll() override {
    StreamState all{.opened = true};
    bool all_ended = true;
    for (Stripe& stripe : stripes_) {
      const StreamState& state = stripe.state = stripe.stream->Poll();
      all.opened &= state.opened;
      all.writable |= state.writable;
      if (state.closing_within)
        all.closing_within =
            std::min(*state.closing_within, all.closing_within.value_or(Duration::max()));
      all.pause_at_least = std::max(all.pause_at_least, state.pause_at_least);
      all_ended &= state.ended.has_value();
      if (state.ended && (!all.ended || all.ended->ok())) all.ended = state.ended;
    }
    for (; !unacked_.empty(); unacked_.pop_front(), ++acked_) {
      const auto [index, number] = unacked_.front();
      const StreamState& state = stripes_[index].state;
      if (state.acked_requests == number) all.acked_rows_of_next = state.acked_rows_of_next;
      if (state.acked_requests <= number) break;
    }
    all.acked_requests = acked_;
    all.writable &= all.opened && !all.ended;
    // After Finish, the others may still have late acks.
    if (finished_ && !all_ended) all.ended.reset();
    return all;
  }

  void Send(Buffer batch, std::int64_t rows) override {
    for (std::size_t tried = 0; !stripes_[next_].state.writable;
         next_ = (next_ + 1) % stripes_.size())
      FOREBAY_CHECK(++tried < stripes_.size());
    Stripe& stripe = stripes_[next_];
    stripe.stream->Send(std::move(batch), rows);
    unacked_.emplace_back(std::exchange(next_, (next_ + 1) % stripes_.size()), stripe.sent++);
  }

  void Finish() override {
    finished_ = true;
    for (Stripe& stripe : stripes_) stripe.stream->Finish();
  }

 private:
  struct Stripe {
    std::unique_ptr<RowStream> stream;
    StreamState state;  // at the last Poll
    std::int64_t sent = 0;
  };

  std::vector<Stripe> stripes_;
  std::size_t next_ = 0;
  std::deque<std::pair<std::size_t, std::int64_t>> unacked_;  // each one's stripe, and number there
  std::int64_t acked_ = 0;
  bool finished_ = false;
};

class StripedSink final : public Sink {
 public:
  explicit StripedSink(std::vector<std::unique_ptr<Sink>> sinks) : sinks_(std::move(sinks)) {}

  std::unique_ptr<RowStream> Open(std::string descriptor) override {
    auto stream = std::make_unique<StripedStream>();
    for (const std::unique_ptr<Sink>& sink : sinks_) stream->Add(sink->Open(descriptor));
    return stream;
  }

 private:
  const std::vector<std::unique_ptr<Sink>> sinks_;
};

}  // namespace

std::unique_ptr<Sink> MakeStripedSink(std::vector<std::unique_ptr<Sink>> sinks) {
  if (sinks.size() == 1) return std::move(sinks.front());
  return std::make_unique<StripedSink>(std::move(sinks));
}

}  // namespace forebay::relay
