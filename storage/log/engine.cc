#include "storage/log/engine.h"

namespace forebay::storage {
namespace {

// A status carries its kind of damage as a payload, so that no code has to read its message.
constexpr const char* kCorruption = "forebay/corruption";
constexpr const char* kDeletedFiles = "forebay/deleted-files";

}  // namespace

Status AsStoreDamage(Status status, Damage damage) {
  status.SetPayload(damage == Damage::kCorruption ? kCorruption : kDeletedFiles, absl::Cord());
  return status;
}

Status StoreDamage(std::string_view what, Damage damage) {
  const char* headline =
      damage == Damage::kCorruption ? "the log is damaged" : "files of the log were deleted";
  return AsStoreDamage(Fail(Code::kInternal, "{}: {}", headline, what), damage);
}

std::optional<Damage> DamageOf(const Status& status) {
  if (status.GetPayload(kDeletedFiles)) return Damage::kDeletedFiles;
  if (status.GetPayload(kCorruption)) return Damage::kCorruption;
  return std::nullopt;
}

}  // namespace forebay::storage
