// The routes under /emulator/, with which tests set the scene. docs/emulator.md lists them.
#pragma once

#include <string>

#include "emulator/hubs.h"
#include "emulator/queue.h"
#include "emulator/workspace.h"
#include "net/http.h"

namespace forebay::emulator {

net::HttpResponse AnswerControl(Namespace& space, Workspace& workspace, Queue& queue,
                                const net::HttpRequest& request);

// Creates the hub, in place of any that has this name.
void CreateHub(Namespace& space, const std::string& name, std::size_t partitions)
    ABSL_EXCLUSIVE_LOCKS_REQUIRED(space.mutex);

}  // namespace forebay::emulator
