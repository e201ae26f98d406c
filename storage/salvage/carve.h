// Finds the log's records in the raw bytes of RocksDB's files, without RocksDB's help. Each
// record's checksum covers its key too, so damage around a record cannot harm or misplace it.
// Records that have been deleted or replaced are found as well.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "storage/log/engine.h"

namespace forebay::storage {

struct Carved {
  // Its value is whole, and the key's checksum has been taken out of it.
  Entry entry;
  // The rest is known only of memos, which are overwritten and deleted under the same key.
  bool deleted = false;  // it has no value then
  // RocksDB's number for the write. Nothing in a write-ahead file, whose records come in the order
  // of their writing and are no older than any table's.
  std::optional<std::uint64_t> write_number;
};
using OnRecord = std::function<Status(Carved)>;

// True if the file is a blob file with nothing in it but the records found.
Result<bool> CarveFile(const std::filesystem::path& file, const OnRecord& on_record);
Status CarveSummary(std::string_view summary, const OnRecord& on_record);

}  // namespace forebay::storage
