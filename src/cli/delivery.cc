#include "cli/delivery.h"

#include "rows/encoder.h"
#include "zerobus/catalog.h"
#include "zerobus/sink.h"

namespace forebay::cli {
namespace {

constexpr Duration kLongestWaitToBegin = 3s;

}  // namespace

Delivery::Delivery(const relay::Context& context, const config::Source& source,
                   const std::filesystem::path& log_folder, relay::Throttle* throttle)
    : source_(source.name),
      catalog_(source.rows.takes_columns_from_table()
                   ? zerobus::WatchColumns(log_folder, source, context.health, [this] { Wake(); })
                   : nullptr),
      encoder_(rows::MakeEncoder(context, source, catalog_.get())),
      sink_(zerobus::MakeSink(source.target, source.table, [this] { Wake(); })),
      drainer_(context, source, *encoder_, *sink_, throttle) {}

void Delivery::Start(std::function<bool()> may_begin) {
  worker_.emplace("drain", wake_,
                  [this, may_begin = std::move(may_begin), begin_by = Now() + kLongestWaitToBegin] {
                    if (!stopping_ && Now() < begin_by && !may_begin()) return Now() + 10ms;
                    // A mutex is not fair, and a busy drainer would take it straight back.
                    if (waiting_for_turn_ > 0) return Now() + 1ms;
                    const std::scoped_lock lock(turn_);
                    if (stopping_) drainer_.Stop();
                    const Instant next = drainer_.Step();
                    if (drainer_.stopped()) stopped_.Reach();
                    return next;
                  });
}

Result<std::vector<storage::Skip>> Delivery::Drop(storage::LaneId lane, storage::Sequence through,
                                                  const std::string& cause) {
  ++waiting_for_turn_;
  const std::scoped_lock lock(turn_);
  --waiting_for_turn_;
  Wake();
  return drainer_.Drop(lane, through, cause);
}

void Delivery::Stop() {
  stopping_ = true;
  Wake();
}

}  // namespace forebay::cli
