#include "sources/modbus/options.h"

namespace forebay::modbus {
namespace {

void ReadCount(config::Section& section, const std::string& key, config::Range range, int& count) {
  std::int64_t wide = count;
  section.Read(key, range, wide);
  count = static_cast<int>(wide);
}

}  // namespace

void ReadOptions(config::Section& section, const net::Route& /*route*/, config::Source& source) {
  Options options;
  if (const auto text = section.Require("endpoint")) {
    const Result<Endpoint> endpoint = ParseEndpoint(*text);
    if (!endpoint.ok()) section.Mistake("endpoint", Message(endpoint.status()));
    options.endpoint = endpoint.value_or(Endpoint());
  }
  section.ReadMillis("poll_interval_ms", kIntervalsMs, options.interval);
  section.ReadMillis("operation_timeout_ms", {10, 60'000}, options.pacing.timeout);
  section.ReadMillis("pause_after_connecting_ms", {0, 60'000}, options.pacing.after_connecting);
  section.ReadMillis("pause_between_requests_ms", {0, 60'000}, options.pacing.between_requests);
  section.Read("overlap_requests", options.pacing.overlap);
  if (section.Has("overlap_requests") && options.endpoint.link != Endpoint::Link::kTcp)
    section.Mistake("overlap_requests", "applies only to a tcp:// endpoint");
  ReadCount(section, "max_request_registers", {1, kMostRegisters}, options.limits.registers);
  ReadCount(section, "max_request_bits", {1, kMostBits}, options.limits.bits);
  ReadCount(section, "max_request_gap", {0, kMostBits}, options.limits.gap);
  source.scope = {"", source.name};
  source.options = std::move(options);
}

void CheckBeside(config::Section& section, const config::Source& source,
                 const config::Source& earlier) {
  const Endpoint& mine = source.as<Options>().endpoint;
  const Endpoint& theirs = earlier.as<Options>().endpoint;
  if (mine.SharesLineWith(theirs) && !mine.HasSettingsOf(theirs))
    section.Mistake("endpoint",
                    fmt::format("source {} uses the same port with other settings", earlier.name));
}

std::vector<Tag> WithIntervals(std::vector<Tag> list, Duration usual) {
  for (Tag& tag : list) {
    if (tag.interval == Duration()) tag.interval = usual;
  }
  return list;
}

}  // namespace forebay::modbus
