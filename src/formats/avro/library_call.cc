#include "formats/avro/library_call.h"

#include <avro.h>

#include <algorithm>
#include <cstring>

namespace forebay::avro {
namespace {

std::mutex& LibraryMutex() {
  static std::mutex mutex;
  return mutex;
}

}  // namespace

LibraryCall::LibraryCall(std::pmr::memory_resource& arena, std::size_t largest)
    : lock_(LibraryMutex()), arena_(arena), largest_(largest) {
  avro_set_allocator(&Allocate, this);
}

LibraryCall::~LibraryCall() { avro_set_allocator(nullptr, nullptr); }

void* LibraryCall::Allocate(void* call, void* old, std::size_t old_size, std::size_t size) {
  const auto& self = *static_cast<LibraryCall*>(call);
  if (size == 0 || size > self.largest_) return nullptr;
  void* fresh = self.arena_.allocate(size);
  if (old != nullptr) std::memcpy(fresh, old, std::min(old_size, size));
  return fresh;
}

}  // namespace forebay::avro
