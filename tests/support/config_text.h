#pragma once

#include "app/registry.h"
#include "config/config.h"
#include "tests/support/basics.h"

namespace forebay::testing {

inline Result<config::Config> LoadConfig(const std::filesystem::path& file) {
  ASSIGN_OR_RETURN(const config::Texts texts, config::ReadTexts(file));
  return config::Parse(texts, app::SourceKinds());
}

// The one source of a config that is valid but for `keys`, which are the rest of its section.
inline Result<config::Source> SourceWith(const std::string& keys) {
  const Scratch folder;
  ASSIGN_OR_RETURN(const config::Config config, LoadConfig(folder.Write("f.toml", R"([wal]
path = "log"
[databricks]
workspace_url = "https://adb-1.example"
zerobus_endpoint = "https://1.zerobus.example"
client_id = "id"
client_secret = "SECRET"
[sources.s]
table = "main.ingest.events"
)" + keys)));
  return config.sources.at(0);
}

inline config::RowShape RawShape(const std::string& kind) {
  return {kind, app::EventFormats().at(kind).raw_columns};
}

inline const std::string kHttpKeys = "type = 'http'\nlisten = '127.0.0.1:1'\n";

}  // namespace forebay::testing
