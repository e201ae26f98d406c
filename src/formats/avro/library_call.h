#pragma once

#include <cstddef>
#include <memory_resource>
#include <mutex>

namespace forebay::avro {

// Hold one around every use of libavro. The library keeps its errors in one buffer for all threads,
// allocates whatever length a datum claims, and leaks that when the datum is cut short. So one
// thread uses it at a time, and it gets its memory from `arena`, in pieces of at most `largest`.
class LibraryCall {
 public:
  LibraryCall(std::pmr::memory_resource& arena, std::size_t largest);
  LibraryCall(const LibraryCall&) = delete;
  ~LibraryCall();

 private:
  static void* Allocate(void* call, void* old, std::size_t old_size, std::size_t size);

  const std::scoped_lock<std::mutex> lock_;
  std::pmr::memory_resource& arena_;
  const std::size_t largest_;
};

}  // namespace forebay::avro
