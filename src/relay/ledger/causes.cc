#include "relay/ledger/causes.h"

#include <algorithm>
#include <array>

#include "base/text.h"
#include "relay/parts.h"

namespace forebay::relay {
namespace {

using Cause = storage::SkipCause;

const std::string kUnknownNumber = "an unknown number";

struct Wording {
  Cause cause;
  std::string_view text;
};

// These are released output, and version 1 of the log stored them in place of the cause.
constexpr auto kWordings = std::to_array<Wording>({
    {Cause::kExpired, "the hub's retention removed them before they were read"},
    {Cause::kSourceRecreated,
     "the hub was re-created; these and any later ones of the old hub, if it had any, were not "
     "read"},
    {Cause::kReset, "passed over by `partition reset`"},
    {Cause::kDamaged, "damaged in the log"},
    {Cause::kDamagedAndExpired, "damaged in the log, and the hub no longer has them"},
    {Cause::kDamagedAndSourceRecreated, "damaged in the log, and the hub has been re-created"},
    {Cause::kDamagedAndLostBySource, "damaged in the log, and the hub has lost them too"},
    {Cause::kDamagedAndSourceChanged, "damaged in the log, and the source reads another hub now"},
    {Cause::kDamagedDeadLetter, "the dead letter is damaged"},
    {Cause::kFileDeleted, "another program deleted their file from the log's folder"},
    {Cause::kEvicted, "dropped, since the log was full"},
    {Cause::kDroppedByOperator, "given up by `wal drop`"},
    {Cause::kCarriedAway, "carried away in an export, then dropped"},
    {Cause::kTooLarge, "larger than the 32 MiB that an event may have"},
});

}  // namespace

std::string DescribeCause(const storage::Skip& skip) {
  if (skip.summary()) {
    return fmt::format(
        "a summary of old loss records: {} in this range {}",
        skip.size_unknown() ? kUnknownNumber + " of events" : Counted(skip.events(), "event"),
        IsCarriedAway(skip.cause) ? "went into exports" : "never arrived");
  }
  const auto* const found = std::ranges::find(kWordings, skip.cause, &Wording::cause);
  std::string text = found == kWordings.end() ? skip.reason : std::string(found->text);
  if (!skip.size_unknown() || text.find(kUnknownNumber) != std::string::npos) return text;
  return fmt::format("{} ({} of events)", text, kUnknownNumber);
}

bool IsCarriedAway(Cause cause) {
  return cause == Cause::kCarriedAway || cause == Cause::kSummaryOfCarriedAway;
}

void Normalise(const std::vector<storage::Rename>& renames, storage::Skip& skip) {
  storage::ApplyRenames(renames, skip.lane, skip.origin);
  if (skip.cause != Cause::kAsText) return;
  const auto* const found = std::ranges::find(kWordings, skip.reason, &Wording::text);
  if (found == kWordings.end()) return;
  skip.cause = found->cause;
  skip.reason.clear();
}

void ReportLoss(Health& health, const storage::Skip& loss) {
  const bool lost = !IsCarriedAway(loss.cause);
  const std::string place = loss.known_events() == 0
                                ? fmt::format("at sequence {}", loss.first)
                                : fmt::format("sequence {} to {}", loss.first, loss.last);
  health.Note(lost ? Level::kError : Level::kInfo, PartitionPart(loss.origin).name,
              fmt::format("{}{}: {}", lost ? "LOST " : "", place, DescribeCause(loss)));
}

}  // namespace forebay::relay
