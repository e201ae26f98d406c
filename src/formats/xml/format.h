// XML with no DTD. An element's attributes and children are its fields, and its text is "#text".
#pragma once

#include "config/format.h"

namespace forebay::formats {

config::Format XmlFormat();

}  // namespace forebay::formats
