#include "zerobus/channel_meter.h"

#include <fcntl.h>
#include <grpc/support/sync.h>
#include <grpcpp/support/channel_arguments.h>

#include <deque>

#include "base/descriptor.h"
#include "base/mutex.h"
#include "net/socket_meter.h"

// ChannelArguments::SetSocketMutator is the only way in which gRPC shows its sockets. The library
// exports what that needs, but installs no header for it. The test of this meter fails if a release
// of gRPC lays these out otherwise.
// NOLINTBEGIN(readability-identifier-naming)
struct grpc_socket_mutator_vtable {
  bool (*mutate_fd)(int socket, grpc_socket_mutator* self);
  int (*compare)(grpc_socket_mutator* one, grpc_socket_mutator* other);
  void (*destroy)(grpc_socket_mutator* self);
  void* mutate_fd_2;  // null, so that gRPC calls the first
};
struct grpc_socket_mutator {
  const grpc_socket_mutator_vtable* vtable;
  gpr_refcount refcount;
};
void grpc_socket_mutator_init(grpc_socket_mutator* mutator,
                              const grpc_socket_mutator_vtable* vtable);
// NOLINTEND(readability-identifier-naming)

namespace forebay::zerobus {

struct ChannelMeter::Sockets {
  // gRPC tries each address of a name, and a name has few.
  static constexpr std::size_t kMost = 4;

  // gRPC closes its descriptor unannounced, and a copy keeps the kernel's counts.
  void Add(int socket) {
    const MutexLock lock(mutex);
    if (is_over) return;
    Update();
    if (open.size() == kMost) open.pop_front();
    open.emplace_back(Descriptor(::fcntl(socket, F_DUPFD_CLOEXEC, 0)), net::SocketMeter());
  }
  void Update() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex) {
    for (auto& [copy, meter] : open) meter.Update(hop, copy.get());
  }

  const NetworkHop hop;
  Mutex mutex;
  std::deque<std::pair<Descriptor, net::SocketMeter>> open ABSL_GUARDED_BY(mutex);
  bool is_over ABSL_GUARDED_BY(mutex) = false;
};

namespace {

// gRPC owns it, and may keep it for longer than the meter lasts.
struct Mutator : grpc_socket_mutator {
  std::shared_ptr<ChannelMeter::Sockets> sockets;
};

constexpr grpc_socket_mutator_vtable kMutatorCalls = {
    .mutate_fd =
        [](int socket, grpc_socket_mutator* self) {
          static_cast<Mutator*>(self)->sockets->Add(socket);
          return true;
        },
    .compare =
        [](grpc_socket_mutator* one, grpc_socket_mutator* other) {
          return one == other ? 0 : std::less()(one, other) ? -1 : 1;
        },
    .destroy = [](grpc_socket_mutator* self) { delete static_cast<Mutator*>(self); }};

}  // namespace

ChannelMeter::ChannelMeter(NetworkHop hop) : sockets_(new Sockets{std::move(hop)}) {}

ChannelMeter::~ChannelMeter() {
  const MutexLock lock(sockets_->mutex);
  sockets_->Update();
  sockets_->open.clear();
  sockets_->is_over = true;
}

void ChannelMeter::Watch(grpc::ChannelArguments& arguments) {
  auto mutator = std::make_unique<Mutator>(Mutator{{}, sockets_});
  grpc_socket_mutator_init(mutator.get(), &kMutatorCalls);
  arguments.SetSocketMutator(mutator.release());
}

void ChannelMeter::Update() {
  const MutexLock lock(sockets_->mutex);
  sockets_->Update();
}

}  // namespace forebay::zerobus
