#include "sources/opcua/kind.h"

#include "sources/opcua/backfill.h"
#include "sources/opcua/browse.h"
#include "sources/opcua/check.h"
#include "sources/opcua/event.h"
#include "sources/opcua/setup.h"
#include "sources/opcua/source.h"
#include "sources/tags/tag_rows.h"

namespace forebay::opcua {

sources::Kind MakeKind() {
  sources::Kind kind{
      .config = {.name = "opcua", .read = &ReadOptions, .rotate = &RotateCredentials},
      .start = &StartSource,
      .check = &Check,
      .continues = &Continues,
      .browse = &Browse,
      .title = "OPC UA",
      .setup = MakeSetup(),
      .counters = {kHistoricalValues},
      .harmless_keys = {"security", "server_fingerprint", "tags_file"}};
  tags::UseTagRows<EventDecoder>(kind);
  return kind;
}

}  // namespace forebay::opcua
