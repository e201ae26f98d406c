// Finds the format of a sample, and the events of a file.
#pragma once

#include "config/config.h"
#include "formats/reader.h"

namespace forebay::rows {

// `configured` with the format and options that read `sample`, which is not empty. The configured
// format is tried first. It fails if it cannot tell.
Result<config::Splitting> Recognise(const config::SourceKind& kind,
                                    const config::Splitting& configured,
                                    const std::vector<formats::Sampled>& sample);

// True if the bytes of a file are to be sent as they are, and not as text.
bool IsSentAsItIs(const config::Splitting& splitting);
// They point into `file`. It is one event if its records need each other, as a CSV's need its
// header.
std::vector<std::string_view> EventsOfFile(const config::Splitting& splitting,
                                           std::string_view file);

}  // namespace forebay::rows
