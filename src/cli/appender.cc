#include "cli/appender.h"

#include <thread>

namespace forebay::cli {
namespace {

// For two minutes, while the relay sends what it has been given so far.
constexpr int kTriesForRoom = 240;

}  // namespace

Status Appender::Add(const storage::Origin& origin, storage::SealedBlock stored,
                     const storage::Block& block, storage::Range range) {
  const storage::Extent whole = stored.extent;
  if (range.first > whole.after + 1 || range.last < whole.last) {
    stored = block.Slice(range.first - 1, range.last);
  }
  const storage::Extent extent = stored.extent;
  if (origin != origin_ || extent.after != last_ || bytes_ >= most_bytes_) RETURN_IF_ERROR(Flush());
  wire::Append& append = *command_.mutable_append();
  if (append.blocks().empty() && extent.events == 0) return Ok();
  origin_ = origin;
  last_ = extent.last;
  waiting_ += extent.events;
  bytes_ += std::ssize(stored.bytes);
  *append.add_blocks() = control::ToWire(std::move(stored));
  if (replay_) {
    append.set_in_full(replay_->in_full);
    append.set_table(replay_->table);
  }
  if (replay_ || extent.events == 0) return Ok();
  const storage::Event& event = block.After(extent.after)[extent.events - 1];
  *append.mutable_receipt() = control::ToWire(
      storage::Receipt{DigestOf(origin, event), {append.blocks(0).after() + 1, event.sequence}});
  return Ok();
}

Status Appender::Flush() {
  if (command_.append().blocks().empty()) return Ok();
  *command_.mutable_append()->mutable_origin() = control::ToWire(origin_);
  Status status;
  for (int tries = 0; tries < kTriesForRoom; ++tries, std::this_thread::sleep_for(500ms)) {
    status = session_.Execute(command_, [](const auto& /*none*/) { return Ok(); });
    if (status.code() != Code::kAborted || !session_.has_relay()) break;
  }
  if (!status.ok() && replay_) {
    return Fail(status.code(), "{}. To go on later, add --partition {} --from {}", Message(status),
                origin_.partition, command_.append().blocks(0).after() + 1);
  }
  RETURN_IF_ERROR(status);
  command_.Clear();
  events_ += std::exchange(waiting_, 0);
  bytes_ = 0;
  return Ok();
}

}  // namespace forebay::cli
