#include "app/registry.h"

#include <algorithm>

#include "formats/avro/format.h"
#include "formats/influx/format.h"
#include "formats/json/json_documents.h"
#include "formats/protobuf/format.h"
#include "formats/sparkplug/format.h"
#include "formats/text/format.h"
#include "formats/value/format.h"
#include "formats/xml/format.h"
#include "sources/eventhubs/kind.h"
#include "sources/files/kind.h"
#include "sources/http/kind.h"
#include "sources/modbus/kind.h"
#include "sources/mqtt/kind.h"
#include "sources/opcua/kind.h"
#include "sources/queue/kind.h"

namespace forebay::app {
namespace {

struct Registry {
  Registry() {
    for (sources::Kind& kind : kinds) {
      if (kind.config.formats.empty())
        kind.config.formats = config::FormatsFor(kind.config, body_formats);
      config_kinds.push_back(&kind.config);
      formats[kind.config.name] = {kind.envelope, kind.config.raw_columns};
    }
  }

  // The first is the default for typed rows. A sample is of the first that recognises it.
  const std::vector<config::Format> body_formats = {
      formats::JsonFormat(),     sparkplug::Format(),    avro::Format(),
      formats::ProtobufFormat(), formats::XmlFormat(),   formats::InfluxFormat(),
      formats::TextFormat(),     formats::ValueFormat(),
  };
  std::vector<sources::Kind> kinds = {
      eventhubs::MakeKind(), queue::MakeKind(),  http::MakeKind(),  mqtt::MakeKind(),
      opcua::MakeKind(),     modbus::MakeKind(), files::MakeKind(),
  };
  config::SourceKinds config_kinds;
  rows::EventFormats formats;
};

// Never destroyed, so that it outlives every thread.
const Registry& TheRegistry() {
  static const auto* const registry = new Registry;
  return *registry;
}

}  // namespace

const sources::Kind& KindOf(const config::Source& source) {
  const auto& kinds = TheRegistry().kinds;
  const auto found =
      std::ranges::find(kinds, source.kind, [](const auto& kind) { return &kind.config; });
  FOREBAY_CHECK(found != kinds.end());
  return *found;
}

const std::vector<sources::Kind>& Kinds() { return TheRegistry().kinds; }

relay::Counters CountersOfKinds() {
  relay::Counters all;
  for (const sources::Kind& kind : Kinds())
    all.insert(all.end(), kind.counters.begin(), kind.counters.end());
  return all;
}

std::set<std::string> HarmlessKeysOfKinds() {
  std::set<std::string> all;
  for (const sources::Kind& kind : Kinds())
    all.insert(kind.harmless_keys.begin(), kind.harmless_keys.end());
  return all;
}

std::set<std::string> ReplayableKinds() {
  std::set<std::string> names;
  for (const config::SourceKind* kind : SourceKinds()) {
    if (kind->replayable) names.insert(kind->name);
  }
  return names;
}

const config::SourceKinds& SourceKinds() { return TheRegistry().config_kinds; }
const rows::EventFormats& EventFormats() { return TheRegistry().formats; }

}  // namespace forebay::app
