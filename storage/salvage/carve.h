// Finds the log's records in the raw bytes of RocksDB's files, without RocksDB's help. Each
// record's checksum covers its key too, so damage around a record cannot harm or misplace it.
// Records that have been deleted or replaced are found as well.
#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <string_view>

#include "storage/log/engine.h"

namespace forebay::storage {

// Takes an entry whose value is whole. The key's checksum has been taken out of it.
using OnRecord = std::function<Status(Entry)>;

// True if the file is a blob file with nothing in it but the records found.
Result<bool> CarveFile(const std::filesystem::path& file, const OnRecord& on_record);

Status CarveSummary(std::string_view summary, const OnRecord& on_record);

}  // namespace forebay::storage
