// Takes away the files that are stored, as `after_read` says.
#pragma once

#include "sources/files/options.h"
#include "sources/files/survey.h"
#include "sources/files/tracks.h"

namespace forebay::files {

// Call it only while all that was read is synced. A file that has changed since it was read stays.
// A failure becomes the fault of its track.
void RemoveFinishedFiles(FileSystem& files, const Options& options, Tracks& tracks, Instant now);

// A file is given a private name before it is taken away, so that no new delivery can take its
// place. This deals with those that still have one: a stored file goes, and any other is put back.
Status SettleFilesSetAside(FileSystem& files, const Options& options, Tracks& tracks,
                           const Listing& listing);

}  // namespace forebay::files
