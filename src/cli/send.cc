#include <unistd.h>

#include <fstream>
#include <iostream>

#include "app/registry.h"
#include "base/telemetry.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/output.h"
#include "cli/sample_file.h"
#include "config/variables.h"
#include "rows/propose/recognise.h"

namespace forebay::cli {
namespace {

constexpr std::size_t kSampleBytes = 250;
constexpr std::size_t kMaxLineBytes = 32 << 20;

// False at the end. LF, CRLF and CR all end a line.
bool ReadLine(std::streambuf& input, std::string& line) {
  line.clear();
  for (int c = input.sbumpc(); c != EOF; c = input.sbumpc()) {
    if (c == '\r' && input.sgetc() == '\n') continue;
    if (c == '\n' || c == '\r' || line.size() > kMaxLineBytes) return true;
    line += static_cast<char>(c);
  }
  return !line.empty();
}

Status SendLines(std::istream& input, relay::Producer& producer) {
  std::string line;
  for (std::int64_t number = 1; ReadLine(*input.rdbuf(), line); ++number) {
    if (number == 1 && StartsAsUtf16(line)) {
      return Fail(Code::kInvalidArgument, "the input is UTF-16; save it as UTF-8");
    }
    const std::string_view event = WithoutBom(line);
    if (Trim(event).empty()) continue;
    RETURN_IF_ERROR(
        Within(fmt::format("line {}", number), line.size() > kMaxLineBytes
                                                   ? Fail(Code::kOutOfRange, "longer than 32 MiB")
                                                   : producer.Send(event)));
    // The next line may be long in coming, as from a terminal.
    if (input.rdbuf()->in_avail() <= 0) RETURN_IF_ERROR(producer.Flush());
  }
  return Ok();
}

// How the source would read the file; or if its rows are raw, how a mapping for the file would.
config::Splitting SplittingFor(const config::Source& source, const std::string& bytes) {
  const config::Splitting& own = source.rows.splitting;
  if (source.rows.typed() || rows::IsSentAsItIs(own)) return own;
  config::Splitting found = rows::Recognise(*source.kind, own, {{bytes}}).value_or(own);
  return found.fills_by_position() ? own : found;
}

Status SendFile(const config::Source& source, const std::string& file, relay::Producer& producer) {
  ASSIGN_OR_RETURN(const std::string bytes, ReadEventFile(file, source.rows.splitting));
  const std::vector<std::string_view> events =
      rows::EventsOfFile(SplittingFor(source, bytes), bytes);
  std::string_view::iterator counted_to = std::string_view(bytes).begin();
  std::int64_t line = 1;
  for (const std::string_view event : events) {
    line += std::count(std::exchange(counted_to, event.begin()), event.begin(), '\n');
    const Status sent = event.empty() ? Ok() : producer.Send(event);
    RETURN_IF_ERROR(Within(events.size() == 1 && event.size() == bytes.size()
                               ? "the whole file, as one event"
                               : fmt::format("line {}", line),
                           sent));
  }
  return Ok();
}

// Otherwise the input can be sent a line at a time, however long it is and however slowly it comes.
bool NeedsWholeInput(const config::Source& source) {
  return rows::EventsOfFile(source.rows.splitting, "1\n2\n").size() == 1;
}

Status SendInput(const config::Source& source, const std::string& file, relay::Producer& producer) {
  const bool is_named = !file.empty() && file != "-";
  std::error_code not_a_plain_file;
  const bool is_small =
      is_named && std::filesystem::file_size(file, not_a_plain_file) <= kMaxLineBytes;
  if (is_small || NeedsWholeInput(source))
    return SendFile(source, is_named ? file : "/dev/stdin", producer);
  if (!is_named) {
    if (::isatty(STDIN_FILENO) == 1) std::cerr << "Type one event a line; Ctrl-D ends.\n";
    return SendLines(std::cin, producer);
  }
  std::ifstream input(file, std::ios::binary);
  return SendLines(input, producer);
}

Status SendSamples(std::int64_t count, relay::Producer& producer) {
  for (std::int64_t i = 0; i < count; ++i) {
    RETURN_IF_ERROR(
        producer.Send(SampleTelemetry(i, SystemClock().WallMicros() / 1000, kSampleBytes)));
  }
  return Ok();
}

Status RefuseFlagsOfOtherKinds(const sources::Kind& kind, const SendArguments& arguments) {
  for (const sources::Kind& other : app::Kinds()) {
    for (const sources::SendFlag& flag : other.send_flags) {
      if (&other != &kind && !arguments.flags_of_kinds.at(flag.name).empty())
        return Fail(Code::kInvalidArgument, "only {} has {}", other.title, flag.needs);
    }
  }
  return Ok();
}

}  // namespace

std::vector<sources::SendFlag> SendFlagsOfKinds() {
  std::vector<sources::SendFlag> all;
  for (const sources::Kind& kind : app::Kinds()) {
    for (const sources::SendFlag& flag : kind.send_flags)
      all.emplace_back(flag).help = kind.title + ": " + flag.help;
  }
  return all;
}

Status Send(const Common& common, const SendArguments& arguments) {
  ASSIGN_OR_RETURN(const config::Source source, LoadSource(common, arguments.source));
  ASSIGN_OR_RETURN(const auto config_file, FindConfig(common));
  const config::Variables variables(config_file.parent_path(),
                                    config::ReadEnvText(config_file).value_or(""));
  const Result<std::string> credential = variables.Expand(arguments.connection_string);
  if (!credential.ok()) {
    return Fail(Code::kInvalidArgument, "--connection-string: {}", Message(credential.status()));
  }
  std::ios::sync_with_stdio(false);
  if (!arguments.file.empty() && arguments.file != "-" &&
      (::access(arguments.file.c_str(), R_OK) != 0 ||
       std::filesystem::is_directory(arguments.file)))
    return Fail(Code::kInvalidArgument, "cannot read the file {}", arguments.file);

  const sources::Kind& kind = app::KindOf(source);
  if (kind.producer == nullptr) {
    return Fail(Code::kInvalidArgument, "{} is a source of {}, which Forebay only reads",
                source.name, kind.title);
  }
  RETURN_IF_ERROR(RefuseFlagsOfOtherKinds(kind, arguments));
  ASSIGN_OR_RETURN(
      const auto producer,
      kind.producer(
          source, {*credential, variables.Expand("${FOREBAY_SEND_CONNECTION_STRING}").value_or(""),
                   arguments.flags_of_kinds}));
  Status status = arguments.count ? SendSamples(*arguments.count, *producer)
                                  : SendInput(source, arguments.file, *producer);
  status.Update(producer->Flush());
  RETURN_IF_ERROR(common.json
                      ? PrintJson({{"source", source.name}, {"sent", producer->accepted()}})
                      : Print(fmt::format("Sent {} to {}.\n",
                                          Counted(producer->accepted(), "event"), source.name)));
  return status;
}

}  // namespace forebay::cli
