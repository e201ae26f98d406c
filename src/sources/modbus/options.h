// The keys of a Modbus source.
#pragma once

#include "config/config.h"
#include "config/section.h"
#include "sources/modbus/endpoint.h"
#include "sources/modbus/scanner.h"

namespace forebay::modbus {

// All but the tags, which are part of the shape of the source's rows.
struct Options {
  Endpoint endpoint;
  Duration interval = 1s;
  Pacing pacing;
  Limits limits;
};

// As the members of config::SourceKind.
void ReadOptions(config::Section& section, const net::Route& route, config::Source& source);
void CheckBeside(config::Section& section, const config::Source& source,
                 const config::Source& earlier);

// Gives `usual` to each tag that has no interval of its own.
std::vector<Tag> WithIntervals(std::vector<Tag> list, Duration usual);

constexpr config::Range kIntervalsMs = {10, 86'400'000};

}  // namespace forebay::modbus
