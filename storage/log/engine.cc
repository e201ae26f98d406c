#include "storage/log/engine.h"
#include <array>

namespace forebay::storage {
namespace {

// A status carries its kind of damage as a payload, so that no code has to read its message.
constexpr std::array kPayloads = {"forebay/corruption", "forebay/deleted-files",
                                  "forebay/unreadable-end"};

}  // namespace

Status AsStoreDamage(Status status, Damage damage) {
  status.SetPayload(kPayloads.at(static_cast<std::size_t>(damage)), absl::Cord());
  return status;
}

Status StoreDamage(std::string_view what, Damage damage) {
  const char* headline =
      damage == Damage::kDeletedFiles ? "files of the log were deleted" : "the log is damaged";
  return AsStoreDamage(Fail(Code::kInternal, "{}: {}", headline, what), damage);
}

std::optional<Damage> DamageOf(const Status& status) {
  for (const Damage damage : {Damage::kDeletedFiles, Damage::kUnreadableEnd, Damage::kCorruption}) {
    if (status.GetPayload(kPayloads.at(static_cast<std::size_t>(damage)))) return damage;
  }
  return std::nullopt;
}

}  // namespace forebay::storage
