#include "cli/output.h"

#include <unistd.h>

#include <termios.h>
#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <iostream>

#include "base/text.h"

namespace forebay::cli {

Status Print(std::string_view text) {
  if (std::fwrite(text.data(), 1, text.size(), stdout) == text.size() && std::fflush(stdout) == 0) {
    return Ok();
  }
  const int error = errno;
  return Fail(error == EPIPE ? Code::kCancelled : Code::kUnavailable, "cannot write the output: {}",
              ErrnoText(error));
}

std::string JsonLine(const Json& value) {
  return value.dump(-1, ' ', /*ensure_ascii=*/true, Json::error_handler_t::replace) + "\n";
}

Status PrintTable(const std::vector<std::vector<std::string>>& rows) {
  std::vector<std::size_t> widths;
  for (const auto& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (std::size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], row[i].size());
  }
  for (const auto& row : rows) {
    std::string line;
    for (std::size_t i = 0; i < row.size(); ++i) {
      line += fmt::format("{:{}}  ", Printable(row[i]), widths[i]);
    }
    RETURN_IF_ERROR(Print(line.substr(0, line.find_last_not_of(' ') + 1) + "\n"));
  }
  return Ok();
}

void Warn(std::string_view text) { std::cerr << text << '\n'; }

Progress::~Progress() {
  if (shown_) std::cerr << "\r\033[K";
}

void Progress::Show(std::int64_t done) {
  if (Now() < next_) return;
  const double part =
      static_cast<double>(done) / static_cast<double>(std::max<std::int64_t>(1, total_));
  Say(fmt::format("{:.0f}%", std::min(100.0, 100 * part)));
}

void Progress::Say(const std::string& text) {
  if (Now() < next_) return;
  next_ = Now() + 300ms;
  if (::isatty(STDERR_FILENO) != 1) return;
  shown_ = true;
  // The cursor goes back to the line's start, so that a message can take its place.
  std::cerr << fmt::format("\r{}: {}\033[K\r", Printable(job_), text);
}

Result<std::string> Ask(const std::string& prompt, const std::string& usual, bool secret) {
  termios normal{};
  const bool hide = secret && ::tcgetattr(STDIN_FILENO, &normal) == 0;
  termios hidden = normal;
  hidden.c_lflag = (hidden.c_lflag & ~ECHO) | ECHONL;
  if (hide) ::tcsetattr(STDIN_FILENO, TCSANOW, &hidden);
  std::cerr << prompt << (usual.empty() ? "" : " [" + usual + "]") << (hide ? " (not shown)" : "")
            << ": ";
  std::string line;
  const bool answered = static_cast<bool>(std::getline(std::cin, line));
  if (hide) ::tcsetattr(STDIN_FILENO, TCSANOW, &normal);
  if (!answered) return Fail(Code::kAborted, "\nNothing was changed.");
  return Trim(line).empty() ? usual : std::string(Trim(line));
}

Status Confirm(const std::string& what) {
  if (::isatty(STDIN_FILENO) != 1) {
    return Fail(Code::kInvalidArgument, "{} Add --yes to go ahead.", what);
  }
  std::cerr << what << " Go ahead? [y/N] ";
  std::string line;
  std::getline(std::cin, line);
  const std::string answer = Lower(Trim(line));
  return answer == "y" || answer == "yes" ? Ok() : Fail(Code::kAborted, "Nothing was changed.");
}

}  // namespace forebay::cli
