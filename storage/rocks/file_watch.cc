#include "storage/rocks/file_watch.h"

#include <fcntl.h>
#include <rocksdb/env.h>
#include <rocksdb/file_system.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <set>

#include "base/files.h"
#include "base/mutex.h"
#include "storage/log/block.h"
#include "storage/rocks/folder_lock.h"

namespace forebay::storage {
namespace {

namespace fs = std::filesystem;

bool IsWatched(const std::string& name) {
  return HoldsRecords(name) || name.starts_with("MANIFEST-");
}

bool IsGone(const fs::path& path) { return ::access(path.c_str(), F_OK) != 0 && errno == ENOENT; }

// Where an open file is, or was before it was deleted.
fs::path PathBehind(const fs::path& descriptor_link) {
  constexpr std::string_view kMark = " (deleted)";
  std::error_code ignored;
  std::string path = fs::read_symlink(descriptor_link, ignored);
  if (path.ends_with(kMark)) path.resize(path.size() - kMark.size());
  return path;
}

}  // namespace

bool HoldsRecords(const std::string& file_name) {
  return file_name.ends_with(".sst") || file_name.ends_with(".blob") || file_name.ends_with(".log");
}

bool IsStoreFile(const std::string& file_name) {
  return IsWatched(file_name) || file_name == "CURRENT" || file_name == "IDENTITY" ||
         file_name.starts_with("OPTIONS-") || file_name.starts_with("witness-");
}

class FileWatch::FileSystem final : public rocksdb::FileSystemWrapper {
 public:
  FileSystem(rocksdb::Env& env, const fs::path& folder) : FileSystemWrapper(env.GetFileSystem()) {
    std::vector<std::string> names;
    env.GetChildren(folder, &names).PermitUncheckedError();
    for (const std::string& name : names) Expect(name);
  }
  const char* Name() const override { return "FileWatch"; }

  rocksdb::IOStatus NewWritableFile(const std::string& path, const rocksdb::FileOptions& options,
                                    std::unique_ptr<rocksdb::FSWritableFile>* result,
                                    rocksdb::IODebugContext* debug) override {
    rocksdb::IOStatus status = target()->NewWritableFile(path, options, result, debug);
    ++changes_;
    if (status.ok()) Expect(fs::path(path).filename());
    return status;
  }

  rocksdb::IOStatus DeleteFile(const std::string& path, const rocksdb::IOOptions& options,
                               rocksdb::IODebugContext* debug) override {
    {
      const std::string name = fs::path(path).filename();
      const MutexLock lock(mutex_);
      ++changes_;
      write_ahead_.erase(name);
      others_.erase(name);
    }
    return target()->DeleteFile(path, options, debug);
  }

  std::uint64_t changes() const { return changes_; }

  // It looks under the lock, so that RocksDB's own deletes are never taken for another program's.
  std::vector<std::string> Missing(const fs::path& folder, bool write_ahead_only) const {
    std::set<std::string> listed;
    std::error_code ignored;
    if (!write_ahead_only) {
      for (const auto& file : fs::directory_iterator(folder, ignored))
        listed.insert(file.path().filename());
    }
    std::vector<std::string> missing;
    const auto look = [&](const std::set<std::string>& names) {
      for (const std::string& name : names) {
        if (!listed.contains(name) && IsGone(folder / name)) missing.push_back(name);
      }
    };
    const MutexLock lock(mutex_);
    look(write_ahead_);
    if (write_ahead_only) return missing;
    look(others_);
    look({"CURRENT", "witness-0", "witness-1"});
    return missing;
  }

 private:
  void Expect(const std::string& name) {
    const MutexLock lock(mutex_);
    if (IsWatched(name)) (name.ends_with(".log") ? write_ahead_ : others_).insert(name);
  }

  std::atomic<std::uint64_t> changes_ = 0;
  mutable Mutex mutex_;
  std::set<std::string> write_ahead_ ABSL_GUARDED_BY(mutex_);
  std::set<std::string> others_ ABSL_GUARDED_BY(mutex_);
};

FileWatch::FileWatch(rocksdb::Env& env, const fs::path& folder)
    : folder_(folder),
      folder_handle_(::open(folder.c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC)),
      files_(std::make_shared<FileSystem>(env, folder)),
      env_(rocksdb::NewCompositeEnv(files_)) {}

FileWatch::~FileWatch() = default;

std::uint64_t FileWatch::changes() const { return files_->changes(); }

bool FileWatch::WriteAheadFilesExist() const {
  return files_->Missing(folder_, /*write_ahead_only=*/true).empty();
}

std::vector<std::string> FileWatch::Missing() const {
  return files_->Missing(folder_, /*write_ahead_only=*/false);
}

void FileWatch::Restore(const std::vector<std::string>& names) const {
  const fs::path descriptors = "/proc/self/fd";
  const fs::path old_folder = PathBehind(descriptors / std::to_string(folder_handle_.get()));
  if (!CreateFolder(folder_).ok()) return;
  std::error_code ignored;
  std::vector<fs::path> links;
  for (const auto& link : fs::directory_iterator(descriptors, ignored))
    links.push_back(link.path());
  for (const fs::path& link : links) {
    const fs::path file = PathBehind(link);
    if (file.parent_path() != old_folder ||
        std::ranges::count(names, file.filename().string()) == 0)
      continue;
    // What cannot be copied is missing to the salvage, which then names it.
    const Result<std::string> content = ReadFile(link, 4 * kMaxBlockBytes);
    if (content.ok()) ReplaceFile(folder_ / file.filename(), *content).IgnoreError();
  }
}

}  // namespace forebay::storage
