#include "app/delivery.h"

#include <algorithm>

#include "app/registry.h"
#include "base/worker.h"
#include "relay/delivery/drainer.h"
#include "relay/delivery/reducer_state.h"
#include "relay/delivery/striped_sink.h"
#include "rows/route/router.h"
#include "rows/table/encoder.h"
#include "zerobus/catalog.h"
#include "zerobus/sink.h"

namespace forebay::app {
namespace {

constexpr Duration kLongestWaitToBegin = 3s;

// The process has one memory. Never destroyed, so that it outlives every thread.
relay::ReadingMemory& TheReadingMemory() {
  static auto* const memory = new relay::ReadingMemory;
  return *memory;
}

}  // namespace

struct Delivery::Stream {
  std::atomic<bool> woken = true;
  Instant due_at;
  std::unique_ptr<relay::RowEncoder> encoder;
  std::unique_ptr<relay::Sink> sink;
  std::optional<relay::Drainer> drainer;
};

// The streams that read the same lanes, one for each table. They take turns on one task, so they
// can share what they have read without a lock.
struct Delivery::Strand {
  Strand(Delivery& owner, Pool& pool) : task(pool, [this, &owner] { return owner.Step(*this); }) {}

  Task task;  // the sinks wake it until they are destroyed
  Latch stopped;
  std::optional<relay::SharedReader> reader;
  std::list<Stream> streams;
};

Delivery::Delivery(const std::function<relay::Context()>& context, const config::Source& source,
                   const std::filesystem::path& log_folder, Uplinks& uplinks, Pool& pool) {
  if (!source.is_for_replays) relay::ForgetEarlierReducers(context(), source);
  for (std::int64_t i = 0; i < source.streams_by_partition(); ++i) {
    const relay::Context shared = context();
    strands_.emplace_back(*this, pool)
        .reader.emplace(shared.log, shared.clock, TheReadingMemory(), source.routes.size(),
                        rows::SplitEventsOf(EventFormats(), source));
  }
  for (const config::Source* to : DestinationsOf(source)) {
    relay::Catalog& catalog = *catalogs_.emplace_back(zerobus::WatchColumns(
        log_folder, *to, context().health, uplinks.Of(to->target), [this] { Wake(); }));
    std::int64_t index = 0;
    for (Strand& strand : strands_) {
      Stream& stream = strand.streams.emplace_back();
      const auto wake = [&strand, &stream] {
        stream.woken = true;
        strand.task.Wake();
      };
      std::vector<std::unique_ptr<relay::Sink>> sinks(to->streams / to->streams_by_partition());
      for (auto& sink : sinks)
        sink = zerobus::MakeSink(to->target, to->table, to->rows.record_type, wake);
      stream.sink =
          sinks.size() == 1 ? std::move(sinks.front()) : relay::MakeStripedSink(std::move(sinks));
      stream.encoder = rows::MakeEncoder(context(), EventFormats(), *to, catalog);
      stream.drainer.emplace(context(), *to, *strand.reader, *stream.encoder, *stream.sink,
                             uplinks.Of(to->target), index++);
    }
  }
}

Delivery::~Delivery() { Join(); }

void Delivery::Start(std::function<bool()> may_begin) {
  may_begin_ = std::move(may_begin);
  begin_by_ = Now() + kLongestWaitToBegin;
  started_ = true;
  Wake();
}

Instant Delivery::Step(Strand& strand) {
  if (!started_) return kNever;
  const bool stopping = stopping_;
  if (!stopping && Now() < begin_by_ && !may_begin_()) return Now() + 10ms;
  Instant next = kNever;
  bool stopped = true;
  for (Stream& stream : strand.streams) {
    if (stopping) stream.drainer->Stop();
    if (stream.woken.exchange(false) || stopping || Now() >= stream.due_at)
      stream.due_at = stream.drainer->Step();
    next = std::min(next, stream.due_at);
    stopped &= stream.drainer->stopped();
  }
  if (stopped) strand.stopped.Set();
  const relay::SharedReader::Tidied tidied = strand.reader->Tidy();
  if (!tidied.turn_has_come) return std::min(next, tidied.again_at);
  for (Stream& stream : strand.streams) stream.woken = true;
  return Now();
}

void Delivery::Wake() {
  if (!started_) return;
  for (Strand& strand : strands_) {
    for (Stream& stream : strand.streams) stream.woken = true;
    strand.task.Wake();
  }
}

void Delivery::Stop() {
  stopping_ = true;
  Wake();
}

bool Delivery::WaitUntil(Instant deadline) {
  return std::ranges::all_of(strands_,
                             [=](Strand& strand) { return strand.stopped.WaitUntil(deadline); });
}

void Delivery::Join() {
  for (Strand& strand : strands_) strand.task.End();
}

}  // namespace forebay::app
