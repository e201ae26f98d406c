#include "sources/files/local_file_system.h"

#include <dirent.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <mntent.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/sysmacros.h>

#include <array>
#include <csignal>
#include <filesystem>

#include "base/descriptor.h"
#include "base/text.h"
#include "sources/files/pattern.h"

namespace forebay::files {
namespace {

Status FailureOf(int error) {
  Code code = Code::kUnavailable;
  // The last two are what a link gives where none is followed.
  if (error == ENOENT || error == ENOTDIR || error == ELOOP) code = Code::kNotFound;
  if (error == EACCES || error == EPERM || error == EROFS) code = Code::kPermissionDenied;
  if (error == EEXIST) code = Code::kAlreadyExists;
  if (error == EXDEV) return Fail(Code::kPermissionDenied, "move_to is on another file system");
  return {code, ErrnoText(error)};
}

Status LastError() { return FailureOf(errno); }
Status Checked(int outcome) { return outcome < 0 ? LastError() : Ok(); }

Result<Descriptor> Opened(int fd) {
  if (fd < 0) return LastError();
  return Descriptor(fd);
}

// The folder of `place`, reached a name at a time, so that no link can be slipped in.
Result<Descriptor> OpenFolder(const Place& place, bool create = false) {
  constexpr int kFlags = O_PATH | O_DIRECTORY | O_CLOEXEC;
  const std::string root = place.path.substr(0, place.root_length);
  std::error_code error;
  if (create) std::filesystem::create_directories(root, error);
  if (error) return FailureOf(error.value());
  ASSIGN_OR_RETURN(Descriptor folder, Opened(::open(root.c_str(), kFlags)));
  for (const std::string_view part : Split(FolderOf(place.path).substr(root.size()), '/')) {
    if (part.empty()) continue;
    const std::string name(part);
    if (create && ::mkdirat(folder.get(), name.c_str(), 0777) != 0 && errno != EEXIST)
      return LastError();
    ASSIGN_OR_RETURN(folder, Opened(::openat(folder.get(), name.c_str(), kFlags | O_NOFOLLOW)));
  }
  return folder;
}

Result<Descriptor> OpenFolderToRead(const Place& place) {
  ASSIGN_OR_RETURN(const Descriptor folder, OpenFolder(place));
  return Opened(::openat(folder.get(), ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC));
}

FileType TypeOf(unsigned mode) {
  if (S_ISREG(mode)) return FileType::kFile;
  if (S_ISDIR(mode)) return FileType::kFolder;
  if (S_ISLNK(mode)) return FileType::kLink;
  return mode == 0 ? FileType::kUnknown : FileType::kOther;
}

Result<Found> StatAt(int folder, const char* name, int flags) {
  struct statx facts{};
  RETURN_IF_ERROR(Checked(::statx(folder, name, flags, STATX_BASIC_STATS | STATX_BTIME, &facts)));
  // A wild time may wrap around, which keeps it as good for telling a change.
  const auto nanos = [](const statx_timestamp& time) {
    return static_cast<std::int64_t>(static_cast<std::uint64_t>(time.tv_sec) * 1'000'000'000 +
                                     time.tv_nsec);
  };
  return Found{
      TypeOf(facts.stx_mode),
      {makedev(facts.stx_dev_major, facts.stx_dev_minor), facts.stx_ino,
       (facts.stx_mask & STATX_BTIME) != 0 ? nanos(facts.stx_btime) : 0,
       static_cast<std::int64_t>(facts.stx_size), nanos(facts.stx_mtime), nanos(facts.stx_ctime)}};
}

Result<std::vector<Named>> ListNames(const Place& place) {
  constexpr std::size_t kMostNames = 500'000;
  ASSIGN_OR_RETURN(const Descriptor folder, OpenFolderToRead(place));
  std::vector<Named> names;
  alignas(dirent64) std::array<char, 32 << 10> buffer;
  while (const ssize_t filled = ::getdents64(folder.get(), buffer.data(), buffer.size())) {
    if (filled < 0) return LastError();
    for (ssize_t at = 0; at < filled;) {
      const auto* entry = reinterpret_cast<const dirent64*>(buffer.data() + at);
      at += entry->d_reclen;
      const std::string_view name = entry->d_name;
      if (name != "." && name != "..")
        names.push_back({std::string(name), TypeOf(DTTOIF(entry->d_type)), entry->d_ino});
    }
    if (names.size() > kMostNames)
      return Fail(Code::kPermissionDenied, "it holds over 500,000 names");
  }
  return names;
}

Result<Descriptor> OpenRegular(const Place& place) {
  constexpr int kFlags = O_RDONLY | O_NOFOLLOW | O_NOCTTY | O_CLOEXEC;
  ASSIGN_OR_RETURN(const Descriptor folder, OpenFolder(place));
  const std::string name(NameOf(place.path));
  // A pipe that has taken the file's place must not be waited for. A lease, such as Samba holds for
  // its client, is given up within a minute.
  int fd = ::openat(folder.get(), name.c_str(), kFlags | O_NONBLOCK);
  if (fd < 0 && errno == EWOULDBLOCK) fd = ::openat(folder.get(), name.c_str(), kFlags);
  ASSIGN_OR_RETURN(Descriptor file, Opened(fd));
  ASSIGN_OR_RETURN(const Found found, StatAt(file.get(), "", AT_EMPTY_PATH));
  if (found.type != FileType::kFile) return Fail(Code::kNotFound, "it is no regular file");
  return file;
}

Status MoveWithoutReplacing(const Place& from, const Place& to) {
  ASSIGN_OR_RETURN(const Descriptor old_folder, OpenFolder(from));
  ASSIGN_OR_RETURN(const Descriptor new_folder,
                   OpenFolder(to, /*create=*/FolderOf(to.path) != FolderOf(from.path)));
  const std::string old_name(NameOf(from.path));
  const std::string new_name(NameOf(to.path));
  const auto rename = [&](unsigned flags) {
    return ::renameat2(old_folder.get(), old_name.c_str(), new_folder.get(), new_name.c_str(),
                       flags);
  };
  if (rename(RENAME_NOREPLACE) == 0) return Ok();
  if (errno != EINVAL) return LastError();
  // NFS does not know that flag.
  if (StatAt(new_folder.get(), new_name.c_str(), AT_SYMLINK_NOFOLLOW).ok())
    return Fail(Code::kAlreadyExists, "that name is taken");
  return Checked(rename(0));
}

// The kernel refuses a read lease while anyone has the file open for writing. Shares refuse one for
// other reasons too.
bool HasWriter(int fd) {
  struct statfs volume{};
  if (::fstatfs(fd, &volume) != 0) return false;
  const auto type = static_cast<std::uint32_t>(volume.f_type);
  if (type == NFS_SUPER_MAGIC || type == CIFS_SUPER_MAGIC || type == SMB2_SUPER_MAGIC) return false;
  // A writer that comes just now breaks the lease with a signal, and this one is ignored.
  if (::fcntl(fd, F_SETSIG, SIGURG) != 0) return false;
  if (::fcntl(fd, F_SETLEASE, F_RDLCK) != 0) return errno == EAGAIN;
  ::fcntl(fd, F_SETLEASE, F_UNLCK);
  return false;
}

std::vector<std::string> MountsOfFstab() {
  std::vector<std::string> folders;
  const std::unique_ptr<FILE, int (*)(FILE*)> table(::setmntent("/etc/fstab", "re"), &::endmntent);
  mntent entry{};
  std::array<char, 4096> text{};
  while (table && ::getmntent_r(table.get(), &entry, text.data(), text.size()) != nullptr) {
    // A folder that is bound to another on its device looks as if it were not mounted.
    if (::hasmntopt(&entry, "bind") == nullptr && ::hasmntopt(&entry, "rbind") == nullptr)
      folders.push_back((std::filesystem::path(entry.mnt_dir) / "").lexically_normal());
  }
  return folders;
}

class LocalFile final : public File {
 public:
  LocalFile(IoThread& io, Descriptor fd)
      : io_(io), fd_(std::make_shared<Descriptor>(std::move(fd))) {}
  // Even closing can hang.
  ~LocalFile() override {
    io_.Post([fd = std::move(fd_)] {});
  }

  Result<Stamp> Stat() override {
    ASSIGN_OR_RETURN(const Found found,
                     io_.Call([fd = fd_] { return StatAt(fd->get(), "", AT_EMPTY_PATH); }));
    return found.stamp;
  }

  Result<std::string> Read(std::int64_t offset, std::size_t count) override {
    return io_.Call([fd = fd_, offset, count]() -> Result<std::string> {
      constexpr std::size_t kFirstRoom = 16 << 10;  // most reads find only a line or two
      std::string bytes;
      while (bytes.size() < count) {
        const std::size_t had = bytes.size();
        bytes.resize(had < kFirstRoom ? std::min(count, kFirstRoom) : count);
        const ssize_t got = ::pread(fd->get(), bytes.data() + had, bytes.size() - had,
                                    offset + static_cast<std::int64_t>(had));
        if (got < 0 && errno != EINTR) return LastError();
        bytes.resize(had + std::max<ssize_t>(got, 0));
        if (got == 0) break;
      }
      return bytes;
    });
  }

  bool IsOpenForWriting() override {
    return io_.Call([fd = fd_] { return Result<bool>(HasWriter(fd->get())); }).value_or(false);
  }

 private:
  IoThread& io_;
  std::shared_ptr<Descriptor> fd_;
};

class LocalFileSystem final : public FileSystem {
 public:
  explicit LocalFileSystem(IoThread& io) : io_(io) {}

  Result<std::vector<Named>> List(const Place& folder) override {
    return io_.Call([folder] { return ListNames(folder); });
  }

  Result<FoundEach> Stat(const Place& place, std::vector<std::string> names) override {
    return io_.Call([place, names = std::move(names)]() -> Result<FoundEach> {
      ASSIGN_OR_RETURN(const Descriptor folder, OpenFolder(place));
      FoundEach each;
      for (const std::string& name : names) {
        const Result<Found> found = StatAt(folder.get(), name.c_str(), AT_SYMLINK_NOFOLLOW);
        if (!found.ok() && found.status().code() != Code::kNotFound) return found.status();
        each.push_back(found.ok() ? std::optional(*found) : std::nullopt);
      }
      return each;
    });
  }

  Result<FoundEach> StatPaths(std::vector<std::string> paths) override {
    return io_.Call([paths = std::move(paths)]() -> Result<FoundEach> {
      FoundEach each;
      for (const std::string& path : paths) {
        const Result<Found> found = StatAt(AT_FDCWD, path.c_str(), 0);
        each.push_back(found.ok() ? std::optional(*found) : std::nullopt);
      }
      return each;
    });
  }

  Result<std::string> RealFolder(const std::string& folder) override {
    return io_.Call([folder]() -> Result<std::string> {
      std::error_code error;
      const std::filesystem::path real = std::filesystem::canonical(folder, error);
      if (error) return FailureOf(error.value());
      return (real / "").string();
    });
  }

  Result<std::vector<std::string>> MountsOfMachine() override {
    return io_.Call([] { return Result<std::vector<std::string>>(MountsOfFstab()); });
  }

  Result<std::unique_ptr<File>> Open(const Place& file) override {
    ASSIGN_OR_RETURN(Descriptor fd, io_.Call([file] { return OpenRegular(file); }));
    return std::make_unique<LocalFile>(io_, std::move(fd));
  }

  Status Remove(const Place& file) override {
    return io_.Call([file]() -> Status {
      ASSIGN_OR_RETURN(const Descriptor folder, OpenFolder(file));
      return Checked(::unlinkat(folder.get(), std::string(NameOf(file.path)).c_str(), 0));
    });
  }

  Status Move(const Place& from, const Place& to) override {
    return io_.Call([from, to] { return MoveWithoutReplacing(from, to); });
  }

  Status SyncFolder(const Place& place) override {
    return io_.Call([place]() -> Status {
      ASSIGN_OR_RETURN(const Descriptor folder, OpenFolderToRead(place));
      return Checked(::fsync(folder.get()));
    });
  }

  Status MayChange(const Place& place) override {
    return io_.Call([place] { return Checked(::access(place.path.c_str(), W_OK | X_OK)); });
  }

 private:
  IoThread& io_;
};

}  // namespace

std::unique_ptr<FileSystem> MakeLocalFileSystem(IoThread& io) {
  return std::make_unique<LocalFileSystem>(io);
}

}  // namespace forebay::files
