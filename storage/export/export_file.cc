#include "storage/export/export_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/descriptor.h"
#include "schemas/log_generated.h"
#include "storage/log/checksum.h"
#include "storage/log/records.h"

namespace forebay::storage {
namespace {

constexpr std::string_view kMagic = "Forebay export ";
constexpr std::string_view kVersion = "1\n";
constexpr std::size_t kWordBytes = 4;

std::filesystem::path Draft(const std::filesystem::path& path) {
  return path.string() + ".partial";
}

std::string EncodeLane(const ExportedBlock& exported) {
  Mutation put = Put(Lane{.id = exported.lane,
                          .origin = exported.origin,
                          .purpose = exported.purpose,
                          .contents = {.stored_under = exported.origin.source}});
  ToggleKeyChecksum(put.key, put.value);
  return std::move(put.value);
}

// A record with no block ends the file.
std::string EncodeRecord(const ExportedBlock* exported) {
  flatbuffers::FlatBufferBuilder builder;
  if (exported == nullptr) return FinishChecked(builder, disk::CreateExportRecord(builder));
  const auto block = CreateBytes(builder, exported->block.bytes);
  const auto lane = CreateBytes(builder, EncodeLane(*exported));
  return FinishChecked(builder, disk::CreateExportRecord(builder, exported->lane, lane, block));
}

}  // namespace

Result<ExportWriter> ExportWriter::Create(const std::filesystem::path& path) {
  for (const std::filesystem::path& name : {path, Draft(path)}) {
    std::error_code unknown;
    if (!std::filesystem::exists(std::filesystem::symlink_status(name, unknown))) continue;
    return Fail(Code::kAlreadyExists, "{} exists; move it away, or name another file",
                name.string());
  }
  const int fd = ::open(Draft(path).c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
  ExportWriter writer(path, File(fd < 0 ? nullptr : ::fdopen(fd, "wb"), &std::fclose));
  const std::string head = fmt::format("{}{}", kMagic, kVersion);
  if (!writer.file_ || std::fputs(head.c_str(), writer.file_.get()) < 0) return writer.Failed();
  writer.size_ = std::ssize(head);
  return writer;
}

ExportWriter::~ExportWriter() {
  if (file_) ::unlink(Draft(path_).c_str());
}

Status ExportWriter::Failed() const {
  const int error = errno;
  return Fail(Code::kUnavailable, "cannot write {}: {}{}", path_.string(), ErrnoText(error),
              error == EFBIG || error == ENOSPC ? "; export a part, with --max-size" : "");
}

Status ExportWriter::Write(std::string record) {
  // Each checksum depends on the one before, so no record can be lost, repeated or moved unseen.
  ToggleKeyChecksum(previous_checksum_, record);
  previous_checksum_ = record.substr(record.size() - kWordBytes);
  const auto length = flatbuffers::EndianScalar(static_cast<std::uint32_t>(record.size()));
  size_ += std::ssize(record) + kWordBytes;
  const bool written = std::fwrite(&length, kWordBytes, 1, file_.get()) == 1 &&
                       std::fwrite(record.data(), record.size(), 1, file_.get()) == 1;
  return written ? Ok() : Failed();
}

Status ExportWriter::Add(const ExportedBlock& exported) { return Write(EncodeRecord(&exported)); }

Status ExportWriter::Finish() {
  RETURN_IF_ERROR(Write(EncodeRecord(nullptr)));
  if (std::fflush(file_.get()) != 0 || ::fsync(::fileno(file_.get())) != 0 ||
      std::rename(Draft(path_).c_str(), path_.c_str()) != 0) {
    return Failed();
  }
  file_.reset();
  const Descriptor folder(::open(std::filesystem::absolute(path_).parent_path().c_str(),
                                 O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  return ::fsync(folder.get()) == 0 || errno == EINVAL ? Ok() : Failed();
}

Result<ExportReader> ExportReader::Open(const std::filesystem::path& path) {
  std::error_code error;
  const auto size = static_cast<std::int64_t>(std::filesystem::file_size(path, error));
  File file(error ? nullptr : std::fopen(path.c_str(), "rbe"), &std::fclose);
  if (file) return ExportReader(path, std::move(file), size);
  return Fail(Code::kNotFound, "cannot read the file {}: {}", path.string(),
              error ? error.message() : ErrnoText(errno));
}

Status ExportReader::Damaged(std::string_view how) const {
  return Fail(Code::kDataLoss, "{} is damaged near byte {}: {}. Copy or export it again", name_,
              position_, how);
}

Status ExportReader::Take(std::size_t count, std::string& bytes) {
  if (count > 2 * kMaxBlockBytes) return Damaged("a record has an impossible length");
  if (std::cmp_greater(count, size_ - position_)) return Damaged("it is cut short");
  bytes.resize(count);
  if (std::fread(bytes.data(), 1, count, file_.get()) != count) return Damaged("it cannot be read");
  position_ += static_cast<std::int64_t>(count);
  return Ok();
}

Status ExportReader::ReadHead() {
  position_ = 0;
  std::string bytes;
  if (std::fseek(file_.get(), 0, SEEK_SET) != 0 || !Take(kMagic.size(), bytes).ok() ||
      bytes != kMagic) {
    return Fail(Code::kDataLoss, "{} is not a file that `forebay wal export` wrote", name_);
  }
  RETURN_IF_ERROR(Take(kVersion.size(), bytes));
  if (bytes == kVersion) return Ok();
  if (bytes == "1\r") return Damaged("it was copied as text, which changed its line ends");
  return Fail(Code::kDataLoss, "{} is damaged, or a newer Forebay wrote it", name_);
}

Status ExportReader::Read(const std::function<Status(ExportedBlock, const Block&)>& visit) {
  RETURN_IF_ERROR(ReadHead());
  std::string previous_checksum;
  std::string bytes;
  Block block;
  while (true) {
    RETURN_IF_ERROR(Take(kWordBytes, bytes));
    RETURN_IF_ERROR(Take(flatbuffers::ReadScalar<std::uint32_t>(bytes.data()), bytes));
    const std::string checksum = bytes.substr(bytes.size() - std::min(bytes.size(), kWordBytes));
    ToggleKeyChecksum(std::exchange(previous_checksum, checksum), bytes);
    const auto record = OpenChecked<disk::ExportRecord>(bytes);
    if (!record.ok()) return Damaged(Message(record.status()));
    if ((*record)->block() == nullptr || (*record)->origin() == nullptr) {
      return position_ == size_ ? Ok() : Damaged("something follows its end");
    }
    const Result<Lane> lane =
        DecodeLane({Key(Tag::kLane, (*record)->lane()), std::string(View((*record)->origin()))});
    std::string stored(View((*record)->block()));
    if (const Status opened = lane.ok() ? block.Open(stored) : lane.status(); !opened.ok()) {
      return Damaged(Message(opened));
    }
    RETURN_IF_ERROR(visit({lane->id,
                           lane->origin,
                           lane->purpose,
                           {block.extent(), std::move(stored), block.last_received_at_us()}},
                          block));
  }
}

}  // namespace forebay::storage
