#include "storage/rocks/reserve.h"

#include <rocksdb/env.h>

#include <algorithm>
#include <filesystem>
#include <limits>
#include <random>

namespace forebay::storage {
namespace {

constexpr std::int64_t kChunkBytes = 256 << 10;

}  // namespace

std::int64_t Reserve::FreeBytes() const {
  constexpr std::uint64_t kPlenty = std::numeric_limits<std::int64_t>::max() / 2;
  std::uint64_t free = 0;
  if (!env_.GetFreeSpace(folder_, &free).ok()) return kPlenty;
  // For root, RocksDB counts the blocks that the file system keeps for the rest of the system.
  std::error_code unknown;
  return static_cast<std::int64_t>(
      std::min<std::uint64_t>({free, kPlenty, std::filesystem::space(folder_, unknown).available}));
}

bool Reserve::Hold(const File& file, std::int64_t spare) {
  const std::int64_t chunks = file.bytes / kChunkBytes;
  std::uint64_t size = 0;
  if (env_.GetFileSize(file.path, &size).ok() && std::cmp_equal(size, chunks * kChunkBytes)) {
    return true;
  }
  if (FreeBytes() < file.bytes + spare) return false;
  // Zeros would take no room on a file system that compresses.
  std::string chunk(kChunkBytes, '\0');
  std::ranges::generate(
      chunk, [random = std::minstd_rand()]() mutable { return static_cast<char>(random() >> 8); });
  std::unique_ptr<rocksdb::WritableFile> out;
  bool ok = env_.NewWritableFile(file.path, &out, {}).ok();
  for (std::int64_t i = 0; ok && i < chunks; ++i) ok = out->Append(chunk).ok();
  if (ok && out->Close().ok()) return true;
  env_.DeleteFile(file.path).PermitUncheckedError();
  return false;
}

void Reserve::ReleaseBelow(const File& file, std::int64_t free_bytes) {
  if (FreeBytes() < free_bytes) env_.DeleteFile(file.path).PermitUncheckedError();
}

VolumeRoom Reserve::Check() {
  const MutexLock lock(files_mutex_);
  const std::int64_t unit = for_relay_.bytes;
  ReleaseBelow(for_relay_, unit / 4);
  const bool held = Hold(for_commands_, 2 * unit) && Hold(for_relay_, 2 * unit);
  VolumeRoom room = Room();
  if (!held) room.for_intake = 0;
  return room;
}

VolumeRoom Reserve::Room() const {
  const std::int64_t free = FreeBytes();
  return {free - for_relay_.bytes, free - for_relay_.bytes / 2};
}

void Reserve::ReleaseForRelay() {
  const MutexLock lock(files_mutex_);
  ReleaseBelow(for_relay_, for_relay_.bytes);
}

void Reserve::ReleaseForCommand() {
  const MutexLock lock(files_mutex_);
  for (const File* file : {&for_relay_, &for_commands_}) ReleaseBelow(*file, for_relay_.bytes / 2);
}

}  // namespace forebay::storage
