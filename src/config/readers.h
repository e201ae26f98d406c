// Each reads one kind of section, noting mistakes in it.
#pragma once

#include <optional>

#include "config/config.h"
#include "config/section.h"
#include "net/url.h"

namespace forebay::config {

// In the order of Entra::Way.
inline const std::vector<std::string> kEntraTypes = {"client_secret", "workload_identity",
                                                     "managed_identity"};

// An https:// address without its path. Nothing if `text` is not one, which is a mistake at `key`.
std::optional<net::Url> CheckUrl(Section& section, const std::string& key, const std::string& text,
                                 bool allow_plaintext);
// Nothing unless `type`, the section's authentication_type, is one of kEntraTypes.
std::optional<Entra> ReadEntra(Section& section, const std::string& type, bool allow_plaintext);
net::Route ReadNetwork(Section& root);
// A section's own ca_file is all that it trusts.
void ReadRoots(Section& section, net::Route& route);

Target ReadTarget(Section& section, const net::Route& route);
Lakebase ReadLakebase(Section& section, const Target& workspace);
Listen ReadListen(Section& section);
RowShape ReadRowShape(Section& section, const SourceKind& kind);

}  // namespace forebay::config
