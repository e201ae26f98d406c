#include "storage/rocks/folder_lock.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <thread>

namespace forebay::storage {
namespace {

Result<Descriptor> Open(const std::filesystem::path& path, int flags) {
  Descriptor file(::open(path.c_str(), flags | O_CLOEXEC, S_IRUSR | S_IWUSR));
  if (file.get() >= 0) return file;
  const int error = errno;
  return Fail(error == ENOENT ? Code::kNotFound : Code::kPermissionDenied, "cannot open {}: {}",
              path.string(), ErrnoText(error));
}

}  // namespace

// A new folder's entry must be synced too, or a power cut could take the whole log with it.
Status CreateFolder(const std::filesystem::path& path) {
  const std::filesystem::path folder = std::filesystem::absolute(path);
  std::error_code ignored;
  if (std::filesystem::exists(folder, ignored)) return Ok();
  RETURN_IF_ERROR(CreateFolder(folder.parent_path()));
  if (::mkdir(folder.c_str(), S_IRWXU) != 0 && errno != EEXIST) {
    return Fail(Code::kPermissionDenied, "cannot create {}: {}", folder.string(), ErrnoText(errno));
  }
  ASSIGN_OR_RETURN(const Descriptor parent, Open(folder.parent_path(), O_RDONLY | O_DIRECTORY));
  if (::fsync(parent.get()) != 0) {
    return Fail(Code::kUnavailable, "cannot sync {}: {}", folder.string(), ErrnoText(errno));
  }
  return Ok();
}

Result<FolderLock> FolderLock::Take(const std::filesystem::path& folder, User user,
                                    std::chrono::milliseconds patience) {
  FolderLock lock;
  if (user == User::kRelay) {
    RETURN_IF_ERROR(CreateFolder(folder));
    ASSIGN_OR_RETURN(lock.relay_, Open(folder / "relay.lock", O_RDONLY | O_CREAT));
    if (::flock(lock.relay_.get(), LOCK_EX | LOCK_NB) != 0) {
      return Fail(Code::kAlreadyExists,
                  "another relay is already running on {}; stop it, or give this one its own "
                  "[wal] path",
                  folder.string());
    }
  }
  ASSIGN_OR_RETURN(lock.folder_, Open(folder, O_RDONLY | O_DIRECTORY));
  const auto deadline = std::chrono::steady_clock::now() + patience;
  while (::flock(lock.folder_.get(), (user == User::kReader ? LOCK_SH : LOCK_EX) | LOCK_NB) != 0) {
    if (std::chrono::steady_clock::now() >= deadline) {
      return Fail(Code::kAborted, "the log in {} is in use by another process", folder.string());
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
  }
  return lock;
}

}  // namespace forebay::storage
