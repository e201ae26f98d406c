#pragma once

#include "sources/modbus/options.h"
#include "tests/support/config_text.h"

namespace forebay::modbus {

// `keys` are more of the source's section.
inline Result<config::Source> SourceWithTags(const std::string& lines,
                                             const std::string& keys = "") {
  return testing::SourceWith("type = 'modbus'\nendpoint = 'tcp://plc'\n" + keys +
                             "\n[sources.s.tags]\n" + lines);
}

inline config::FormatOptions OptionsWithTags(const std::string& lines) {
  return testing::Must(SourceWithTags(lines)).rows.splitting.options;
}

}  // namespace forebay::modbus
