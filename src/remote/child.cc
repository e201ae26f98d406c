#include "remote/child.h"

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/wait.h>

#include <array>
#include <csignal>

namespace forebay::remote {
namespace {

constexpr int kFirstOwnDescriptor = 3;
constexpr int kEndedBySignal = 128;

// The child gets none of the relay's sockets, locks and blocked signals.
struct SpawnSettings {
  explicit SpawnSettings(int output) {
    ::posix_spawn_file_actions_init(&files);
    ::posix_spawn_file_actions_adddup2(&files, output, STDOUT_FILENO);
    ::posix_spawn_file_actions_adddup2(&files, output, STDERR_FILENO);
    ::posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    ::posix_spawn_file_actions_addclosefrom_np(&files, kFirstOwnDescriptor);
    sigset_t none;
    sigemptyset(&none);
    ::posix_spawnattr_init(&attributes);
    ::posix_spawnattr_setsigmask(&attributes, &none);
    ::posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
  }
  SpawnSettings(const SpawnSettings&) = delete;
  ~SpawnSettings() {
    ::posix_spawnattr_destroy(&attributes);
    ::posix_spawn_file_actions_destroy(&files);
  }

  posix_spawn_file_actions_t files{};
  posix_spawnattr_t attributes{};
};

}  // namespace

Result<std::unique_ptr<Child>> Child::Start(std::vector<std::string> command,
                                            std::size_t max_output_bytes) {
  std::array<int, 2> ends{};
  if (::pipe2(ends.data(), O_CLOEXEC) != 0)
    return Fail(Code::kUnavailable, "cannot make a pipe: {}", ErrnoText(errno));
  Descriptor reading(ends[0]);
  const Descriptor writing(ends[1]);
  std::vector<char*> arguments;
  arguments.reserve(command.size() + 1);
  for (std::string& word : command) arguments.push_back(word.data());
  arguments.push_back(nullptr);
  const SpawnSettings settings(writing.get());
  pid_t pid = 0;
  const int error = ::posix_spawn(&pid, command.front().c_str(), &settings.files,
                                  &settings.attributes, arguments.data(), environ);
  if (error != 0)
    return Fail(Code::kUnavailable, "cannot start {}: {}", command.front(), ErrnoText(error));
  return std::unique_ptr<Child>(new Child(pid, std::move(reading), max_output_bytes));
}

Child::~Child() {
  if (status_) return;
  ::kill(pid_, SIGKILL);
  ::waitpid(pid_, nullptr, 0);
}

std::optional<int> Child::Wait(Duration time) {
  std::array<char, 16384> chunk{};
  for (const Instant deadline = Now() + time; !status_ && Now() < deadline;) {
    // Once the pipe is closed, this only sleeps.
    pollfd readable{pipe_.get(), POLLIN, 0};
    if (::poll(&readable, 1, 10) > 0) {
      const ssize_t count = ::read(pipe_.get(), chunk.data(), chunk.size());
      if (count <= 0) pipe_ = Descriptor();
      const std::string_view more(chunk.data(), std::max<ssize_t>(count, 0));
      const std::size_t room = max_output_bytes_ - output_.size();
      output_ += more.substr(0, room);
      output_is_cut_ |= more.size() > room;
    }
    if (int status = 0; pipe_.get() < 0 && ::waitpid(pid_, &status, WNOHANG) == pid_)
      status_ = WIFEXITED(status) ? WEXITSTATUS(status) : kEndedBySignal + WTERMSIG(status);
  }
  return status_;
}

std::string PathOfThisProgram() {
  // In a package, /proc/self/exe is the loader.
  // NOLINTNEXTLINE(concurrency-mt-unsafe): nothing changes the environment.
  const char* launcher = std::getenv("FOREBAY_LAUNCHER");
  return launcher != nullptr ? launcher : "/proc/self/exe";
}

}  // namespace forebay::remote
