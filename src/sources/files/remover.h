// Takes away the files that are stored, as `after_read` says.
#pragma once

#include "sources/files/options.h"
#include "sources/files/tracks.h"

namespace forebay::files {

// Call it only while all that was read is synced. A file that has changed since it was read stays.
// A failure becomes the fault of its track.
void RemoveFinishedFiles(FileSystem& files, const Options& options, Tracks& tracks);

}  // namespace forebay::files
