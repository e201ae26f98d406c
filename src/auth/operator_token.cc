#include "auth/operator_token.h"

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <boost/property_tree/ini_parser.hpp>
#include <csignal>
#include <sstream>

#include "auth/token_cache.h"
#include "base/clock.h"
#include "base/descriptor.h"
#include "base/files.h"
#include "base/text.h"
#include "net/url.h"

namespace forebay::auth {
namespace {

std::string EnvironmentVariable(const char* name) {
  const char* value = std::getenv(name);  // NOLINT(concurrency-mt-unsafe): nothing sets any
  return value == nullptr ? "" : std::string(Trim(value));
}

bool SameWorkspace(const std::string& one, const std::string& other) {
  const net::Url a = net::ParseUrl(one, "https").value_or(net::Url());
  const net::Url b = net::ParseUrl(other, "https").value_or(net::Url());
  return !a.host.empty() && EqualIgnoringCase(a.host, b.host) && a.port == b.port;
}

Result<std::string> TokenOfProfile(const std::string& workspace_url) {
  std::string file = EnvironmentVariable("DATABRICKS_CONFIG_FILE");
  if (file.empty()) file = EnvironmentVariable("HOME") + "/.databrickscfg";
  std::istringstream text(ReadTextFile(file, 1 << 20).value_or(""));
  boost::property_tree::ptree profiles;
  try {
    boost::property_tree::read_ini(text, profiles);
  } catch (const boost::property_tree::ini_parser_error& error) {
    return Fail(Code::kInvalidArgument, "{}:{}: {}", file, error.line(), error.message());
  }
  const std::string wanted = EnvironmentVariable("DATABRICKS_CONFIG_PROFILE");
  for (const auto& [name, profile] : profiles) {
    if ((wanted.empty() || name == wanted) && profile.count("token") > 0 &&
        SameWorkspace(profile.get("host", ""), workspace_url))
      return profile.get("token", "");
  }
  return "";
}

// What the program prints within half a minute. Empty if it is not installed.
std::string OutputOf(std::vector<std::string> command) {
  std::array<int, 2> ends{};
  if (::pipe2(ends.data(), O_CLOEXEC) != 0) return "";
  const Descriptor reading(ends[0]);
  std::vector<char*> arguments(command.size() + 1);
  std::ranges::transform(command, arguments.begin(), [](std::string& word) { return word.data(); });
  pid_t child = 0;
  {
    const Descriptor writing(ends[1]);
    posix_spawn_file_actions_t actions;
    ::posix_spawn_file_actions_init(&actions);
    ::posix_spawn_file_actions_adddup2(&actions, writing.get(), STDOUT_FILENO);
    const int failure =
        ::posix_spawnp(&child, arguments[0], &actions, nullptr, arguments.data(), environ);
    ::posix_spawn_file_actions_destroy(&actions);
    if (failure != 0) return "";
  }
  std::string output;
  std::array<char, 4096> chunk{};
  pollfd wait{reading.get(), POLLIN};
  for (const Instant deadline = Now() + 30s; Now() < deadline && output.size() < (1 << 20);) {
    if (::poll(&wait, 1, 1000) <= 0) continue;
    const ssize_t size = ::read(reading.get(), chunk.data(), chunk.size());
    if (size <= 0) break;
    output.append(chunk.data(), size);
  }
  ::kill(child, SIGKILL);
  ::waitpid(child, nullptr, 0);
  return output;
}

}  // namespace

bool IsOperatorsWorkspace(const std::string& workspace_url) {
  const std::string host = EnvironmentVariable("DATABRICKS_HOST");
  return host.empty() || SameWorkspace(host, workspace_url);
}

Result<std::string> OperatorToken(const std::string& workspace_url) {
  std::string token =
      IsOperatorsWorkspace(workspace_url) ? EnvironmentVariable("DATABRICKS_TOKEN") : "";
  if (token.empty()) {
    ASSIGN_OR_RETURN(token, TokenOfProfile(workspace_url));
  }
  if (token.empty())
    token = JsonMember(OutputOf({"databricks", "auth", "token", "--host", workspace_url}),
                       "access_token");
  if (!token.empty()) return token;
  return Fail(
      Code::kNotFound,
      "{}set DATABRICKS_TOKEN to a token of yours, or run `databricks auth login --host {}`",
      IsOperatorsWorkspace(workspace_url)
          ? ""
          : "DATABRICKS_HOST names another workspace. Unset it and ",
      workspace_url);
}

}  // namespace forebay::auth
