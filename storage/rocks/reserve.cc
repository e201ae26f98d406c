#include "storage/rocks/reserve.h"

#include <rocksdb/env.h>

#include <algorithm>
#include <limits>
#include <random>

namespace forebay::storage {
namespace {

constexpr std::int64_t kChunkBytes = 256 << 10;
// With less, opening for writing would only leave broken files behind.
constexpr std::int64_t kLeastToWrite = 64 << 10;

}  // namespace

std::int64_t Reserve::Free() const {
  constexpr std::uint64_t kPlenty = std::numeric_limits<std::int64_t>::max() / 2;
  std::uint64_t free = 0;
  return static_cast<std::int64_t>(env_.GetFreeSpace(folder_, &free).ok() ? std::min(free, kPlenty)
                                                                          : kPlenty);
}

bool Reserve::Held() const {
  std::uint64_t size = 0;
  return env_.GetFileSize(file_, &size).ok() &&
         static_cast<std::int64_t>(size) == bytes_ / kChunkBytes * kChunkBytes;
}

bool Reserve::Take() {
  // Zeros would take no room on a file system that compresses.
  std::string chunk(kChunkBytes, '\0');
  std::ranges::generate(
      chunk, [random = std::minstd_rand()]() mutable { return static_cast<char>(random() >> 8); });
  std::unique_ptr<rocksdb::WritableFile> file;
  bool ok = env_.NewWritableFile(file_, &file, {}).ok();
  for (std::int64_t i = 0; ok && i < bytes_ / kChunkBytes; ++i) ok = file->Append(chunk).ok();
  if (ok && file->Close().ok()) return true;
  env_.DeleteFile(file_).PermitUncheckedError();
  return false;
}

std::int64_t Reserve::Tend() {
  const std::scoped_lock lock(mutex_);
  if (Free() < bytes_ / 4) env_.DeleteFile(file_).PermitUncheckedError();
  const bool held = Held() || (Free() >= 3 * bytes_ && Take());
  return held ? Free() - bytes_ : 0;
}

bool Reserve::MakeRoom() {
  const std::scoped_lock lock(mutex_);
  if (Free() < bytes_) env_.DeleteFile(file_).PermitUncheckedError();
  return Free() >= kLeastToWrite;
}

}  // namespace forebay::storage
