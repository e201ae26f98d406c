// The relay's messages on standard error. ("The log" always means the store of events.) Never pass
// a secret, event content, or text from a server or parser that might quote either.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace forebay {

enum class Level { kInfo, kWarning, kError };
enum class MessageFormat { kText, kJson };

// Call before other threads start.
void SetMessageFormat(MessageFormat format);
// `state` is empty for a line that is not a change of state.
void WriteMessage(Level level, std::string_view component, std::string_view state,
                  std::string_view message);

// The last few hundred, oldest first, as they were printed.
std::vector<std::string> RecentMessages();

}  // namespace forebay
