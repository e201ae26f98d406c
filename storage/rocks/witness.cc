#include "storage/rocks/witness.h"

#include <rocksdb/env.h>

#include <algorithm>

#include "schemas/log_generated.h"
#include "storage/log/checksum.h"
#include "storage/rocks/rocks_status.h"

namespace forebay::storage {
namespace {

constexpr std::size_t kPageBytes = 4096;

// A file never shrinks and grows by pages, so that rewriting it needs no free space as a rule.
std::string Encode(std::uint64_t commits, std::string_view summary, std::size_t at_least) {
  flatbuffers::FlatBufferBuilder builder(summary.size() + 64);
  builder.Finish(disk::CreateWitness(builder, commits, CreateBytes(builder, summary)));
  std::string bytes(reinterpret_cast<const char*>(builder.GetBufferPointer()), builder.GetSize());
  std::uint32_t crc = 0;
  const std::size_t needed = std::max(at_least, bytes.size() + sizeof crc);
  bytes.resize((needed + kPageBytes - 1) / kPageBytes * kPageBytes - sizeof crc);
  crc = LittleEndianCrc(bytes.data(), bytes.size());
  return bytes.append(reinterpret_cast<const char*>(&crc), sizeof crc);
}

}  // namespace

Witness::Witness(rocksdb::Env& env, std::filesystem::path folder)
    : env_(env), folder_(std::move(folder)) {
  for (std::size_t slot = 0; slot < 2; ++slot) {
    std::string bytes;
    if (!rocksdb::ReadFileToString(&env_, Path(slot), &bytes).ok()) continue;
    ++found_;
    sizes_[slot] = bytes.size();
    const auto stored = OpenChecked<disk::Witness>(bytes);
    whole_[slot] = stored.ok();
    if (!stored.ok() || (latest_ && latest_->commits >= (*stored)->commits())) continue;
    latest_ = {(*stored)->commits(), std::string(View((*stored)->summary()))};
    next_ = 1 - slot;
  }
}

Witness::~Witness() = default;

std::string Witness::Path(std::size_t slot) const {
  return folder_ / fmt::format("witness-{}", slot);
}

Status Witness::OpenForWriting() {
  const WitnessRecord known = latest_.value_or(WitnessRecord());
  for (std::size_t slot = 0; slot < 2; ++slot) {
    if (!whole_[slot]) {
      const std::string bytes = Encode(known.commits, known.summary, 0);
      RETURN_IF_ERROR(Convert(rocksdb::WriteStringToFile(&env_, bytes, Path(slot))));
      sizes_[slot] = bytes.size();
    }
    RETURN_IF_ERROR(Convert(env_.NewRandomRWFile(Path(slot), &files_[slot], {})));
    RETURN_IF_ERROR(Convert(files_[slot]->Sync()));
  }
  std::unique_ptr<rocksdb::Directory> folder;
  RETURN_IF_ERROR(Convert(env_.NewDirectory(folder_, &folder)));
  return Convert(folder->Fsync());
}

Status Witness::Record(std::uint64_t commits, std::string_view summary, bool sync) {
  const std::string bytes = Encode(commits, summary, sizes_[next_]);
  sizes_[next_] = bytes.size();
  RETURN_IF_ERROR(Convert(files_[next_]->Write(0, bytes)));
  if (!sync) return Ok();
  RETURN_IF_ERROR(Convert(files_[next_]->Sync()));
  next_ = 1 - next_;
  return Ok();
}

}  // namespace forebay::storage
