#include "base/files.h"

#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <memory>

#include "base/charset.h"
#include "base/descriptor.h"
#include "base/text.h"

namespace forebay {
namespace {

using File = std::unique_ptr<std::FILE, int (*)(std::FILE*)>;

Status Failed(std::string_view verb, const std::filesystem::path& path) {
  const int error = errno;
  return Fail(error == ENOENT ? Code::kNotFound : Code::kUnavailable, "cannot {} {}: {}", verb,
              path.string(), ErrnoText(error));
}

}  // namespace

Result<std::string> ReadFile(const std::filesystem::path& path, std::size_t max_bytes) {
  const File file(std::fopen(path.c_str(), "rbe"), &std::fclose);
  if (!file) return Failed("read", path);
  std::string content;
  std::array<char, 16384> chunk{};
  while (std::feof(file.get()) == 0) {
    content.append(chunk.data(), std::fread(chunk.data(), 1, chunk.size(), file.get()));
    if (std::ferror(file.get()) != 0) return Failed("read", path);
    if (content.size() > max_bytes) {
      return Fail(Code::kOutOfRange, "{} is larger than {}", path.string(),
                  FormatBytes(static_cast<std::int64_t>(max_bytes)));
    }
  }
  return content;
}

Result<std::string> TextOfFile(std::string bytes, const std::string& name) {
  std::string text = std::move(bytes);
  if (StartsAsUtf16(text)) {
    // This is what Windows PowerShell's `>` and Notepad's "Unicode" write.
    Buffer converted;
    if (!ToUtf8(text, "UTF-16", converted).ok())
      return Fail(Code::kInvalidArgument, "{} is broken UTF-16; save it as UTF-8", name);
    text = converted.view();
  }
  if (text.find('\0') != std::string::npos) {
    return Fail(Code::kInvalidArgument, "{} holds NUL bytes; save it as UTF-8", name);
  }
  return ReplaceAll(ReplaceAll(WithoutBom(text), "\r\n", "\n"), "\r", "\n");
}

Result<std::string> ReadTextFile(const std::filesystem::path& path, std::size_t max_bytes) {
  ASSIGN_OR_RETURN(std::string bytes, ReadFile(path, max_bytes));
  return TextOfFile(std::move(bytes), path.string());
}

Status ReplaceFile(const std::filesystem::path& path, std::string_view content) {
  const std::filesystem::path draft = path.string() + ".new";
  const int fd = ::open(draft.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
  const File file(fd < 0 ? nullptr : ::fdopen(fd, "wb"), &std::fclose);
  if (!file || std::fwrite(content.data(), 1, content.size(), file.get()) != content.size() ||
      std::fflush(file.get()) != 0 || ::fsync(fd) != 0 ||
      std::rename(draft.c_str(), path.c_str()) != 0) {
    return Failed("write", path);
  }
  const Descriptor folder(::open(std::filesystem::absolute(path).parent_path().c_str(),
                                 O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  // A folder that may be written to but not read cannot be synced.
  return folder.get() < 0 || ::fsync(folder.get()) == 0 ? Ok() : Failed("sync", path);
}

}  // namespace forebay
