#pragma once

#include "formats/reader.h"

namespace forebay::formats {

// As config::Format::recognise: it finds the delimiter, the header, and the lines around that.
Result<config::FormatOptions> RecogniseText(const config::FormatOptions* configured,
                                            const std::vector<Sampled>& sample);

}  // namespace forebay::formats
