#pragma once

#include "emulator/workspace.h"
#include "net/http.h"

namespace forebay::emulator {

constexpr std::string_view kStatementsPath = "/api/2.0/sql/statements";

// Answers a call under that path, from a caller who may use the warehouse. It throws for a body
// that is not the JSON that it expects.
net::HttpResponse AnswerStatements(Workspace& workspace, const net::HttpRequest& request)
    ABSL_EXCLUSIVE_LOCKS_REQUIRED(workspace.mutex);

}  // namespace forebay::emulator
