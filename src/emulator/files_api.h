#pragma once

#include "emulator/workspace.h"
#include "net/http.h"

namespace forebay::emulator {

constexpr std::string_view kFilesPath = "/api/2.0/fs/";

// Answers a call under that path. The operator may do everything, and the service principal what it
// has been granted.
net::HttpResponse AnswerFiles(Workspace& workspace, const net::HttpRequest& request,
                              bool is_operator) ABSL_EXCLUSIVE_LOCKS_REQUIRED(workspace.mutex);

}  // namespace forebay::emulator
