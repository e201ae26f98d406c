#include "relay/parts.h"

namespace forebay::relay {

void ReportLoss(Health& health, const storage::Skip& loss) {
  const bool lost = loss.cause != kCarriedCause;
  health.Note(lost ? Level::kError : Level::kInfo, PartitionPart(loss.origin).name,
              fmt::format("{}sequence {} to {}: {}", lost ? "LOST " : "", loss.first, loss.last,
                          loss.cause));
}

}  // namespace forebay::relay
