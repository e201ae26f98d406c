#include "base/messages.h"

#include <spdlog/logger.h>
#include <spdlog/sinks/ringbuffer_sink.h>
#include <spdlog/sinks/stdout_sinks.h>

#include <array>

#include "base/clock.h"
#include "base/json_text.h"
#include "base/text.h"

namespace forebay {
namespace {

MessageFormat message_format = MessageFormat::kText;

constexpr std::size_t kRecentMessages = 500;

spdlog::logger& Output() {
  // Never destroyed, so that it outlives every thread.
  static spdlog::logger* const logger = [] {
    auto* created = new spdlog::logger(
        "", {std::make_shared<spdlog::sinks::stderr_sink_mt>(),
             std::make_shared<spdlog::sinks::ringbuffer_sink_mt>(kRecentMessages)});
    created->set_pattern("%v");
    return created;
  }();
  return *logger;
}

std::string Quoted(std::string_view text) {
  Buffer out;
  AppendJsonString(Printable(text), out);
  return std::string(out.view());
}

}  // namespace

void SetMessageFormat(MessageFormat format) { message_format = format; }

void WriteMessage(Level level, std::string_view component, std::string_view state,
                  std::string_view message) {
  constexpr std::array kLevels = {"info", "warning", "error"};
  const char* level_name = kLevels.at(static_cast<std::size_t>(level));
  const std::string time = FormatMicros(SystemClock().WallMicros());
  if (message_format == MessageFormat::kJson) {
    Output().info(R"({{"time":"{}","level":"{}","component":{},"state":{},"message":{}}})", time,
                  level_name, Quoted(component), state.empty() ? "null" : Quoted(state),
                  Quoted(message));
  } else {
    Output().info("{} {:<7} {}: {}{}{}", time, level_name, Printable(component), state,
                  state.empty() ? "" : ": ", Printable(message));
  }
}

std::vector<std::string> RecentMessages() {
  return dynamic_cast<spdlog::sinks::ringbuffer_sink_mt&>(*Output().sinks().back())
      .last_formatted();
}

}  // namespace forebay
