#pragma once

#include <rocksdb/status.h>

#include "storage/log/engine.h"

namespace forebay::storage {

// RocksDB gives the operating system's error only as text.
inline bool Mentions(const rocksdb::Status& status, int error) {
  return status.ToString().find(ErrnoText(error)) != std::string::npos;
}

inline Status Convert(const rocksdb::Status& status) {
  if (status.ok()) return Ok();
  if (status.IsPathNotFound() || Mentions(status, ENOENT))
    return StoreDamage(status.ToString(), Damage::kDeletedFiles);
  if (status.IsCorruption()) return StoreDamage(status.ToString());
  return Fail(status.IsNoSpace() ? Code::kResourceExhausted : Code::kUnavailable, "{}",
              status.ToString());
}

// A sector that cannot be read is damage too, unlike a failed write or a lack of descriptors.
inline Status ConvertRead(const rocksdb::Status& status) {
  if (status.IsIOError() && Mentions(status, EIO)) {
    return StoreDamage(status.ToString());
  }
  return Convert(status);
}

}  // namespace forebay::storage
