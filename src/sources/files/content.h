// The bytes of an open file, unzipped if it begins as gzip or zstd does.
#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "sources/files/file_system.h"

namespace forebay::files {

class Content {
 public:
  static Result<std::unique_ptr<Content>> Open(std::unique_ptr<File> file);
  virtual ~Content() = default;

  // Fewer than `count` bytes only at the end. They last until the next call. DataLoss if a zipped
  // file is damaged or cut short. To go back before the last `offset` unzips it from its start.
  virtual Result<std::string_view> Read(std::int64_t offset, std::size_t count) = 0;
  virtual bool zipped() const = 0;
  // Frees what Read has returned, unless the next Read needs it.
  virtual void Rest() {}

  File& file() { return *file_; }

 protected:
  explicit Content(std::unique_ptr<File> file) : file_(std::move(file)) {}

 private:
  const std::unique_ptr<File> file_;
};

}  // namespace forebay::files
