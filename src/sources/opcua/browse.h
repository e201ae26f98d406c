#pragma once

#include "sources/kind.h"

namespace forebay::opcua {

// As sources::Kind describes it. Without a `node`, it lists all but the server's own diagnostics.
Status Browse(const config::Source& source, const std::string& node,
              const sources::OnBrowsed& on_line);

}  // namespace forebay::opcua
