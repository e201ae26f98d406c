#include "app/delivery_threads.h"

#include "app/registry.h"
#include "relay/delivery/striped_sink.h"
#include "rows/encoder.h"
#include "zerobus/catalog.h"
#include "zerobus/sink.h"

namespace forebay::app {
namespace {

constexpr Duration kLongestWaitToBegin = 3s;

}  // namespace

DeliveryThreads::DeliveryThreads(const relay::Context& context, const config::Source& source,
                                 const std::filesystem::path& log_folder, relay::Uplink& uplink)
    : streams_(source.streams_by_partition()) {
  catalog_ = zerobus::WatchColumns(log_folder, source, context.health, [this] { Wake(); });
  std::int64_t index = 0;
  for (Stream& stream : streams_) {
    stream.encoder = rows::MakeEncoder(context, EventFormats(), source, *catalog_);
    std::vector<std::unique_ptr<relay::Sink>> sinks(source.streams / source.streams_by_partition());
    for (auto& sink : sinks)
      sink = zerobus::MakeSink(source.target, source.table, source.rows.record_type,
                               [&stream] { stream.wake.Notify(); });
    stream.sink =
        sinks.size() == 1 ? std::move(sinks.front()) : relay::MakeStripedSink(std::move(sinks));
    stream.drainer.emplace(context, source, *stream.encoder, *stream.sink, uplink, index++);
  }
}

void DeliveryThreads::Start(const std::function<bool()>& may_begin) {
  const Instant begin_by = Now() + kLongestWaitToBegin;
  for (Stream& stream : streams_) {
    stream.worker.emplace("drain", stream.wake, [=, this, &stream] {
      return stopping_ || Now() >= begin_by || may_begin() ? Step(stream) : Now() + 10ms;
    });
  }
}

Instant DeliveryThreads::Step(Stream& stream) {
  if (stopping_) stream.drainer->Stop();
  const Instant next = stream.drainer->Step();
  if (stream.drainer->stopped()) stream.stopped.Set();
  return next;
}

void DeliveryThreads::Wake() {
  for (Stream& stream : streams_) stream.wake.Notify();
}

void DeliveryThreads::Stop() {
  stopping_ = true;
  Wake();
}

bool DeliveryThreads::WaitUntil(Instant deadline) {
  return std::ranges::all_of(streams_,
                             [=](Stream& stream) { return stream.stopped.WaitUntil(deadline); });
}

void DeliveryThreads::Join() {
  for (Stream& stream : streams_) stream.worker.reset();
}

}  // namespace forebay::app
