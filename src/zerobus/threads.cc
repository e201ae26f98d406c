#include "zerobus/threads.h"

#include <grpcpp/completion_queue.h>

#include <map>

#include "base/worker.h"

// Nothing here is ever destroyed, so that it outlives every stream.
namespace forebay::zerobus {
namespace {

constexpr std::size_t kCallsAtOnce = 4;

Pool& PoolOf(const char* name, const std::string& workspace_url) {
  static auto* const mutex = new Mutex;
  static auto* const pools = new std::map<std::pair<std::string, std::string>, Pool>;
  const MutexLock lock(*mutex);
  return pools->try_emplace({name, workspace_url}, name, kCallsAtOnce).first->second;
}

grpc::CompletionQueue* StartQueue() {
  auto* const queue = new grpc::CompletionQueue;
  std::thread([queue] {
    NameThisThread("zerobus");
    void* tag = nullptr;
    for (bool ok = false; queue->Next(&tag, &ok);) (*static_cast<OnCompleted*>(tag))(ok);
  }).detach();
  return queue;
}

}  // namespace

grpc::CompletionQueue& SharedQueue() {
  static grpc::CompletionQueue* const queue = StartQueue();
  return *queue;
}

Pool& TokenPool(const std::string& workspace_url) { return PoolOf("tokens", workspace_url); }
Pool& CatalogPool(const std::string& workspace_url) { return PoolOf("catalog", workspace_url); }

}  // namespace forebay::zerobus
