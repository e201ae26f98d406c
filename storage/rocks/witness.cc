#include "storage/rocks/witness.h"

#include <rocksdb/env.h>

#include <algorithm>

#include "schemas/log_generated.h"
#include "storage/log/checksum.h"
#include "storage/rocks/rocks_status.h"

namespace forebay::storage {
namespace {

constexpr std::size_t kPageBytes = 4096;
constexpr std::uint64_t kShrinkEveryCommits = 100;

// A file grows by whole pages, and shrinks only now and then. So rewriting it rarely needs free
// space.
std::string Encode(std::uint64_t commits, std::string_view summary, std::size_t at_least) {
  flatbuffers::FlatBufferBuilder builder(summary.size() + 64);
  builder.Finish(disk::CreateWitness(builder, commits, CreateBytes(builder, summary)));
  std::string bytes(BytesOf(builder));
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
    if (!rocksdb::ReadFileToString(&env_, Path(slot), &contents_[slot]).ok()) continue;
    ++found_;
    const auto stored = OpenChecked<disk::Witness>(contents_[slot]);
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
  // Both files get the latest record, one after the other. That also shrinks a file that once held
  // many lanes, and replaces pages that a failed sync may have left only in memory.
  const std::string bytes = Encode(known.commits, known.summary, 0);
  for (const std::size_t slot : {next_, 1 - next_}) {
    if (!whole_[slot] || contents_[slot].size() > bytes.size()) {
      RETURN_IF_ERROR(Convert(rocksdb::WriteStringToFile(&env_, "", Path(slot))));
    }
    RETURN_IF_ERROR(Convert(env_.NewRandomRWFile(Path(slot), &files_[slot], {})));
    RETURN_IF_ERROR(Convert(files_[slot]->Write(0, contents_[slot] = bytes)));
    RETURN_IF_ERROR(Convert(files_[slot]->Sync()));
  }
  std::unique_ptr<rocksdb::Directory> folder;
  RETURN_IF_ERROR(Convert(env_.NewDirectory(folder_, &folder)));
  return Convert(folder->Fsync());
}

Status Witness::Record(std::uint64_t commits, std::string_view summary, bool sync) {
  // A file that once held many lanes would cost an extra page with every commit.
  if (sync && commits >= may_shrink_at_[next_] &&
      Encode(commits, summary, 0).size() < contents_[next_].size()) {
    may_shrink_at_[next_] = commits + kShrinkEveryCommits;
    contents_[next_].clear();
    RETURN_IF_ERROR(Convert(rocksdb::WriteStringToFile(&env_, "", Path(next_))));
    RETURN_IF_ERROR(Convert(env_.NewRandomRWFile(Path(next_), &files_[next_], {})));
  }
  std::string old =
      std::exchange(contents_[next_], Encode(commits, summary, contents_[next_].size()));
  const std::string_view bytes = contents_[next_];
  for (std::size_t at = 0; at < bytes.size(); at += kPageBytes) {
    const std::string_view page = bytes.substr(at, kPageBytes);
    if (at < old.size() && old.compare(at, kPageBytes, page) == 0) continue;
    RETURN_IF_ERROR(Convert(files_[next_]->Write(at, {page.data(), page.size()})));
  }
  if (!sync) return Ok();
  RETURN_IF_ERROR(Convert(files_[next_]->Sync()));
  next_ = 1 - next_;
  return Ok();
}

}  // namespace forebay::storage
