#include "sources/modbus/kind.h"

#include "sources/modbus/check.h"
#include "sources/modbus/event.h"
#include "sources/modbus/poller.h"
#include "sources/modbus/read_tags.h"
#include "sources/modbus/setup.h"
#include "sources/modbus/source.h"
#include "sources/tags/tag_rows.h"

namespace forebay::modbus {
namespace {

bool HasNoCredentials(const config::Source& /*running*/, const config::Source& /*next*/) {
  return true;
}

}  // namespace

sources::Kind MakeKind() {
  sources::Kind kind = {.config = {.name = "modbus",
                                   .read = &ReadOptions,
                                   .read_shape = &ReadTags,
                                   .rotate = &HasNoCredentials,
                                   .check_beside = &CheckBeside},
                        .start = &StartSource,
                        .check = &Check,
                        .title = "Modbus",
                        .setup = MakeSetup(),
                        .counters = {kSkippedReadings},
                        .harmless_keys = {"tags", "tags_file"}};
  tags::UseTagRows<RoundDecoder>(kind);
  return kind;
}

}  // namespace forebay::modbus
