// Our own parsers, each as a function that must survive any bytes. libFuzzer drives them through
// main.cc, and the ordinary tests replay the inputs under corpus/.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <string_view>

namespace forebay::testing {

const std::map<std::string, std::function<void(std::string_view)>>& FuzzTargets();

// Two of those, which are in file_targets.cc.
void FileRecords(std::string_view bytes);
void FileState(std::string_view bytes);
// And one in order_target.cc.
void OrderFile(std::string_view bytes);

}  // namespace forebay::testing
