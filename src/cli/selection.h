// Which events of the log a command is about, and how to read them.
#pragma once

#include <deque>

#include "cli/commands.h"
#include "control/session.h"

namespace forebay::cli {

// (after, through] of one lane.
struct LaneRange {
  wire::Lane lane;
  storage::Origin origin;
  storage::Sequence after = storage::kBeforeFirst;
  storage::Sequence through = storage::kBeforeFirst;

  std::string Name() const;  // "source S partition P"
};

enum class Stage { kAny, kPending, kAcked };

// Sorted by source and partition.
Result<std::vector<wire::Lane>> ListLanes(control::Session& session);

bool Chooses(const Selection& selection, const std::string& source, const std::string& partition);
// Keeps the chosen ones. A name that neither the log nor the config has is a usage error.
Status ChooseLanes(const config::Outline& outline, const Selection& selection,
                   std::vector<wire::Lane>& lanes);

// One range, perhaps empty, for each chosen lane. Times are turned into positions by seeking.
Result<std::vector<LaneRange>> Select(const config::Outline& outline, const Selection& selection,
                                      Stage stage);

// A line for each.
std::string Describe(const std::vector<LaneRange>& ranges);

// Takes the blocks of a range a page at a time, so that neither a relay nor a stopped log is
// held while they are dealt with. What has been deleted meanwhile is left out.
class BlockReader {
 public:
  // With no `session`, it opens one for each page.
  BlockReader(const config::Wal& wal, const LaneRange& range, control::Session* session = nullptr)
      : wal_(wal), range_(range), session_(session), after_(range.after) {}

  // Nothing at the end. The first and last block may reach past the range.
  Result<std::optional<storage::SealedBlock>> Next();
  // Those of the last block's events that are dead letters, in order.
  const std::vector<storage::Sequence>& dead_letters() const { return dead_letters_; }

 private:
  const config::Wal& wal_;
  const LaneRange& range_;
  control::Session* const session_;
  storage::Sequence after_;
  std::int64_t page_bytes_ = 32 << 10;
  std::deque<wire::Block> page_;
  std::vector<storage::Sequence> dead_letters_;
};

// A digest that identifies an event, whichever log or block holds it. It leaves out the time,
// which may be corrected between two exports.
std::uint64_t DigestOf(const storage::Origin& origin, storage::Event event);
// The digest in the import receipts that 0.2.0 stored.
std::uint64_t DigestWithTimeOf(const storage::Origin& origin, const storage::Event& event);

// Prints a warning about a damaged block on standard error.
void WarnOfDamage(const LaneRange& range, const storage::Extent& extent, const Status& cause);

// Reads the value of `flag`: a time with its zone, or an age. Nothing if `text` is empty.
Result<std::optional<std::int64_t>> ParseMoment(const char* flag, const std::string& text);

}  // namespace forebay::cli
