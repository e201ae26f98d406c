// The threads that all streams and catalogs of this process share.
#pragma once

#include <string>

#include "base/pool.h"

namespace grpc {
class CompletionQueue;
}

namespace forebay::zerobus {

// The tag of an operation on the shared queue, which calls it on its one thread.
using OnCompleted = std::function<void(bool ok)>;
grpc::CompletionQueue& SharedQueue();
// What to give gRPC for such a tag.
void* AsTag(OnCompleted& on_completed);

// For steps that wait for a workspace. Each workspace has its own threads, so one that is silent
// holds up no other. Nor can a slow catalog keep a stream from its token.
Pool& TokenPool(const std::string& workspace_url);
Pool& CatalogPool(const std::string& workspace_url);

}  // namespace forebay::zerobus
