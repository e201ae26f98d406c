#include "storage/salvage/carve.h"

#include <fcntl.h>
#include <google/protobuf/io/coded_stream.h>

#include <thread>

#include "base/descriptor.h"
#include "storage/log/checksum.h"
#include "storage/log/records.h"
#include "storage/rocks/rocks_log_format.h"

namespace forebay::storage {
namespace {

using std::string_view_literals::operator""sv;

// Around a key K and a value V:
//   batch   17, K, varint size of V, V
//   table   0, 25, varint size of V, K, 8 bytes, V
//   blob    17 and size of V as 8 bytes each, 16 bytes, K, V
// A delete is 0, 17, K in a batch, and in a table has an empty V. A table's 8 bytes are 1 for a
// put or 0 for a delete, and then the write's number.
enum class Layout { kBatch, kTable, kBlob };

constexpr std::size_t kBlobHeaderBytes = 32;
constexpr std::size_t kBlobFileFramingBytes = 62;
constexpr std::size_t kLongestVarint = 5;

// Receipts are left out, so that what could not be saved may be imported again. So is the journal:
// without it, the relay sends every skip to the checkpoint store again.
constexpr std::string_view kSalvagedTags = "FLXYBEGDM";

std::uint64_t TakeVarint(std::string_view& bytes) {
  const std::string_view head = bytes.substr(0, kLongestVarint);
  google::protobuf::io::CodedInputStream input(reinterpret_cast<const std::uint8_t*>(head.data()),
                                               static_cast<int>(head.size()));
  std::uint64_t number = 0;
  if (!input.ReadVarint64(&number)) return 0;
  bytes.remove_prefix(input.CurrentPosition());
  return number;
}

// What would be the value, were there a key at `at`.
std::string_view ValueAt(std::string_view bytes, std::size_t at, Layout layout) {
  std::string_view rest = bytes.substr(at + kKeySize);
  std::uint64_t size = 0;
  if (layout == Layout::kBatch) {
    size = TakeVarint(rest);
  } else if (layout == Layout::kBlob && at >= kBlobHeaderBytes) {
    std::memcpy(&size, bytes.data() + at - 24, sizeof size);
  } else if (layout == Layout::kTable && at > 0 && rest.size() >= 8) {
    std::size_t from = at - 1;
    while (from > 0 && at - from < kLongestVarint && (bytes[from - 1] & 0x80) != 0) --from;
    std::string_view varint = bytes.substr(from);
    size = TakeVarint(varint);
    rest.remove_prefix(8);
  }
  return size <= rest.size() ? rest.substr(0, size) : std::string_view();
}

// A cheap test, since most bytes that look like a tag are not one.
bool MayBeKey(std::string_view bytes, std::size_t at, Layout layout) {
  // In any key but a memo's, the tag is followed by the high half of a lane's id.
  if (TagOf(bytes.substr(at)) != Tag::kMemo) return bytes.substr(at + 1).starts_with("\0\0\0\0"sv);
  if (layout == Layout::kBatch) return bytes.substr(0, at).ends_with("\x11"sv);
  constexpr std::size_t kLongestTableFraming = 2 + kLongestVarint;
  const std::size_t framing = std::min(at, kLongestTableFraming);
  return layout == Layout::kTable &&
         bytes.substr(at - framing, framing).find("\0\x19"sv) != std::string_view::npos;
}

// Fills in what only a memo needs. A delete has no checksum, but is harmless unless all 17 bytes
// are the key of a memo.
void ReadMemoFraming(std::string_view bytes, std::size_t at, Layout layout, Carved& carved) {
  if (layout == Layout::kBatch) {
    carved.deleted = bytes.substr(0, at).ends_with("\0\x11"sv);
    return;
  }
  std::uint64_t trailer = 0;
  const std::string_view stored = bytes.substr(at + kKeySize, sizeof trailer);
  std::memcpy(&trailer, stored.data(), stored.size());
  carved.deleted = bytes.substr(0, at).ends_with("\0\x19\0"sv) && (trailer & 0xFF) == 0;
  carved.write_number = trailer >> 8;
}

// Returns how many bytes of a blob file the records account for.
Result<std::size_t> Carve(std::string_view bytes, Layout layout, const OnRecord& on_record) {
  std::size_t accounted = kBlobFileFramingBytes;
  for (std::size_t next = 0, at = 0;
       (at = bytes.find_first_of(kSalvagedTags, next)) != std::string_view::npos;) {
    if (at + kKeySize > bytes.size()) break;
    next = at + 1;
    if (!MayBeKey(bytes, at, layout)) continue;
    Carved carved{{std::string(bytes.substr(at, kKeySize))}};
    Entry& entry = carved.entry;
    if (TagOf(entry.key) == Tag::kMemo) ReadMemoFraming(bytes, at, layout, carved);
    if (!carved.deleted) {
      const std::string_view value = ValueAt(bytes, at, layout);
      entry.value = value;
      ToggleKeyChecksum(entry.key, entry.value);
      if (value.size() <= sizeof(std::uint32_t) || !ChecksumHolds(entry.value)) continue;
      accounted += kBlobHeaderBytes + kKeySize + value.size();
      next = static_cast<std::size_t>(value.end() - bytes.begin());
    }
    RETURN_IF_ERROR(on_record(std::move(carved)));
  }
  return accounted;
}

// A page that the disk will not read, even after a pause, comes out as zeros. Very many of those
// are more likely a disk that has gone away for a while, which must not pass for loss.
Result<std::string> ReadAround(const std::filesystem::path& path) {
  constexpr std::size_t kPageBytes = 4096;
  constexpr std::size_t kMostBadPages = 256;
  constexpr int kTries = 4;
  const Descriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  const off_t size = ::lseek(file.get(), 0, SEEK_END);
  if (size < 0) {
    return Fail(Code::kUnavailable, "cannot read {}; run this as the log's owner", path.string());
  }
  std::string bytes(size, '\0');
  std::size_t bad_pages = 0;
  int tries = 0;
  for (std::size_t at = 0; at < bytes.size();) {
    const ssize_t got = ::pread(file.get(), &bytes[at], bytes.size() - at, static_cast<off_t>(at));
    const int error = got < 0 ? errno : 0;
    if (got <= 0 && (error != EIO || bad_pages > kMostBadPages)) {
      return Fail(Code::kUnavailable, "cannot read {}: {}", path.string(), ErrnoText(error));
    }
    if (got < 0 && ++tries < kTries) {
      std::this_thread::sleep_for(std::chrono::milliseconds(500));
      continue;
    }
    tries = 0;
    bad_pages += got < 0 ? 1 : 0;
    at += got > 0 ? got : kPageBytes;
  }
  return bytes;
}

}  // namespace

Result<bool> CarveFile(const std::filesystem::path& file, const OnRecord& on_record) {
  ASSIGN_OR_RETURN(std::string bytes, ReadAround(file));
  Layout layout = file.extension() == ".blob" ? Layout::kBlob : Layout::kTable;
  if (file.extension() == ".log") {
    layout = Layout::kBatch;
    bytes = Unframe(bytes);
  }
  ASSIGN_OR_RETURN(const std::size_t accounted, Carve(bytes, layout, on_record));
  return layout == Layout::kBlob && accounted == bytes.size();
}

Status CarveSummary(std::string_view summary, const OnRecord& on_record) {
  return Carve(summary, Layout::kBatch, on_record).status();
}

}  // namespace forebay::storage
