// A file that carries blocks from one log to another. docs/format.md describes it.
#pragma once

#include <cstdio>
#include <filesystem>
#include <functional>
#include <memory>
#include <string>

#include "storage/log/block.h"
#include "storage/log/lane.h"

namespace forebay::storage {

using File = std::unique_ptr<std::FILE, int (*)(std::FILE*)>;

struct ExportedBlock {
  LaneId lane = 0;  // in the log that it came from
  Origin origin;
  Purpose purpose = Purpose::kIntake;  // only an import or a replay is told apart
  SealedBlock block;
};

// The file takes its name only once it is whole and synced, and replaces nothing.
class ExportWriter {
 public:
  static Result<ExportWriter> Create(const std::filesystem::path& path);
  ExportWriter(ExportWriter&&) = default;
  ~ExportWriter();

  Status Add(const ExportedBlock& exported);
  Status Finish();
  std::int64_t size() const { return size_; }

 private:
  ExportWriter(std::filesystem::path path, File file)
      : path_(std::move(path)), file_(std::move(file)) {}
  Status Write(std::string record);
  Status Failed() const;

  std::filesystem::path path_;
  File file_;
  std::string previous_checksum_;
  std::int64_t size_ = 0;
};

// Holds the file open, so that it can be read again after the process has given up its rights.
class ExportReader {
 public:
  static Result<ExportReader> Open(const std::filesystem::path& path);

  // Visits every block from the start, with its events. Only a success shows that the file is
  // whole: DataLoss may come after any number of visits.
  Status Read(const std::function<Status(ExportedBlock, const Block&)>& visit);
  std::int64_t size() const { return size_; }
  std::int64_t position() const { return position_; }

 private:
  ExportReader(std::string name, File file, std::int64_t size)
      : name_(std::move(name)), file_(std::move(file)), size_(size) {}
  Status ReadHead();
  Status Take(std::size_t count, std::string& bytes);
  Status Damaged(std::string_view how) const;

  std::string name_;
  File file_;
  std::int64_t size_;
  std::int64_t position_ = 0;
};

}  // namespace forebay::storage
