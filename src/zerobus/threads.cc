#include "zerobus/threads.h"

#include <grpcpp/completion_queue.h>

#include <map>

#include "base/worker.h"

// gRPC orders an operation's start before its completion, but the distribution's build of it is not
// instrumented, so ThreadSanitizer has to be told.
#ifdef __SANITIZE_THREAD__
#include <sanitizer/tsan_interface.h>
#define FOREBAY_HAND_OVER(tag) __tsan_release(tag)
#define FOREBAY_TAKE_OVER(tag) __tsan_acquire(tag)
#else
#define FOREBAY_HAND_OVER(tag)
#define FOREBAY_TAKE_OVER(tag)
#endif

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
    for (bool ok = false; queue->Next(&tag, &ok);) {
      FOREBAY_TAKE_OVER(tag);
      (*static_cast<OnCompleted*>(tag))(ok);
    }
  }).detach();
  return queue;
}

}  // namespace

grpc::CompletionQueue& SharedQueue() {
  static grpc::CompletionQueue* const queue = StartQueue();
  return *queue;
}

void* AsTag(OnCompleted& on_completed) {
  FOREBAY_HAND_OVER(&on_completed);
  return &on_completed;
}

Pool& TokenPool(const std::string& workspace_url) { return PoolOf("tokens", workspace_url); }
Pool& CatalogPool(const std::string& workspace_url) { return PoolOf("catalog", workspace_url); }

}  // namespace forebay::zerobus
