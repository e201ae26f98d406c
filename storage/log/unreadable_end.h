#pragma once

#include "base/crypto.h"
#include "storage/log/memos.h"

namespace forebay::storage {

// A salvage leaves one memo here if damage reaches past the last commit that the witness knows,
// since it cannot name the events that may be gone. The relay turns the memo into loss records.
inline Memos UnreadableEnd() { return Memos(Digest("an unreadable end")); }

}  // namespace forebay::storage
