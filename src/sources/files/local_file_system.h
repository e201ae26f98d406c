#pragma once

#include "sources/files/file_system.h"
#include "sources/files/io_thread.h"

namespace forebay::files {

// This machine's, with every system call made on `io`, which must outlive it.
std::unique_ptr<FileSystem> MakeLocalFileSystem(IoThread& io);

}  // namespace forebay::files
