#include "app/delivery_threads.h"

#include "rows/encoder.h"
#include "zerobus/catalog.h"
#include "zerobus/sink.h"

namespace forebay::app {
namespace {

constexpr Duration kLongestWaitToBegin = 3s;

}  // namespace

DeliveryThreads::DeliveryThreads(const relay::Context& context, const config::Source& source,
                                 const std::filesystem::path& log_folder, relay::Throttle* throttle)
    : source_(source.name), streams_(source.streams) {
  if (source.rows.takes_columns_from_table()) {
    catalog_ = zerobus::WatchColumns(log_folder, source, context.health, [this] { Wake(); });
  }
  std::int64_t index = 0;
  for (Stream& stream : streams_) {
    stream.shard = {index++, source.streams};
    stream.encoder = rows::MakeEncoder(context, source, catalog_.get());
    stream.sink =
        zerobus::MakeSink(source.target, source.table, [&stream] { stream.wake.Notify(); });
    stream.drainer.emplace(context, source, *stream.encoder, *stream.sink, throttle, stream.shard);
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
  // A mutex is not fair, and a busy drainer would take it straight back.
  if (stream.waiting_for_turn > 0) return Now() + 1ms;
  const std::scoped_lock lock(stream.turn);
  if (stopping_) stream.drainer->Stop();
  const Instant next = stream.drainer->Step();
  if (stream.drainer->stopped()) stream.stopped.Set();
  return next;
}

void DeliveryThreads::Wake() {
  for (Stream& stream : streams_) stream.wake.Notify();
}

Result<std::vector<storage::Skip>> DeliveryThreads::Drop(const storage::Lane& lane,
                                                         storage::Sequence through,
                                                         const std::string& cause) {
  Stream& stream = *std::ranges::find_if(
      streams_, [&](const Stream& s) { return s.shard.Carries(lane.origin); });
  ++stream.waiting_for_turn;
  const std::scoped_lock lock(stream.turn);
  --stream.waiting_for_turn;
  stream.wake.Notify();
  return stream.drainer->Drop(lane.id, through, cause);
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
