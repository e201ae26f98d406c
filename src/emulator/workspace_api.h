#pragma once

#include "emulator/entra.h"
#include "emulator/workspace.h"
#include "net/http.h"

namespace forebay::emulator {

// The workspace's REST API: tokens, table definitions and Lakebase credentials.
net::HttpResponse AnswerWorkspace(Workspace& workspace, const Entra& entra,
                                  const net::HttpRequest& request);

}  // namespace forebay::emulator
