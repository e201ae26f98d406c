#pragma once

#include <rocksdb/status.h>

#include "storage/log/engine.h"

namespace forebay::storage {

inline Status Convert(const rocksdb::Status& status) {
  if (status.ok()) return Ok();
  if (status.IsCorruption() || status.IsPathNotFound()) return StoreDamage(status.ToString());
  return Fail(status.IsNoSpace() ? Code::kResourceExhausted : Code::kUnavailable, "{}",
              status.ToString());
}

// A sector that cannot be read is damage too, unlike a failed write or a lack of descriptors.
inline Status ConvertRead(const rocksdb::Status& status) {
  if (status.IsIOError() && status.ToString().ends_with(ErrnoText(EIO))) {
    return StoreDamage(status.ToString());
  }
  return Convert(status);
}

}  // namespace forebay::storage
