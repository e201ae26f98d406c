#include "tests/support/process.h"

#include <fcntl.h>
#include <netinet/in.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/descriptor.h"
#include "tests/support/basics.h"

namespace forebay::testing {
namespace {

std::vector<char*> Pointers(Strings& strings) {
  std::vector<char*> pointers;
  for (std::string& text : strings) pointers.push_back(text.data());
  pointers.push_back(nullptr);
  return pointers;
}

pid_t Spawn(Launch launch) {
  // NOLINTNEXTLINE(concurrency-mt-unsafe): nothing changes the environment.
  launch.environment.push_back(std::string("PATH=") + std::getenv("PATH"));
  const std::vector<char*> arguments = Pointers(launch.command);
  const std::vector<char*> environment = Pointers(launch.environment);
  const pid_t pid = ::fork();
  if (pid != 0) return pid;
  ::prctl(PR_SET_PDEATHSIG, SIGKILL);
  const int appending = O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC;
  ::dup2(::open(launch.input.c_str(), O_RDONLY | O_CLOEXEC), STDIN_FILENO);
  ::dup2(::open(launch.output.c_str(), appending, 0600), STDOUT_FILENO);
  ::dup2(::open(launch.errors.c_str(), appending, 0600), STDERR_FILENO);
  ::execvpe(arguments[0], arguments.data(), environment.data());
  ::_exit(127);
}

}  // namespace

Process::Process(const Launch& launch) : pid_(Spawn(launch)) { FOREBAY_CHECK(pid_ > 0); }

Process::~Process() { Stop(SIGKILL); }

bool Process::running() {
  if (int status = 0; !status_ && ::waitpid(pid_, &status, WNOHANG) == pid_) {
    status_ = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
  }
  return !status_;
}

void Process::Signal(int signal) {
  if (running()) ::kill(pid_, signal);
}

int Process::Wait() {
  EXPECT_TRUE(Eventually([this] { return !running(); }, 120s)) << "the process did not end";
  return status_.value_or(-1);
}

Outcome RunToEnd(const Strings& command, const std::string& input, const Strings& environment) {
  const Scratch scratch;
  Process process(
      {command, scratch / "out", scratch / "err", scratch.Write("in", input), environment});
  const int status = process.Wait();
  return {status, Slurp(scratch / "out"), Slurp(scratch / "err")};
}

int FreePort() {
  // While this stays bound, the kernel offers the port to nobody else. It does not listen, so a
  // server that sets SO_REUSEADDR, as all of ours do, can still bind it.
  static std::vector<Descriptor> reservations;
  const int socket =
      reservations.emplace_back(::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)).get();
  sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  socklen_t size = sizeof address;
  FOREBAY_CHECK(::bind(socket, reinterpret_cast<sockaddr*>(&address), size) == 0);
  FOREBAY_CHECK(::getsockname(socket, reinterpret_cast<sockaddr*>(&address), &size) == 0);
  const int on = 1;
  ::setsockopt(socket, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
  return ntohs(address.sin_port);
}

}  // namespace forebay::testing
