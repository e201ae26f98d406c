// What the name of a field suggests about its values.
#pragma once

#include <initializer_list>
#include <string_view>

namespace forebay::rows {

// As "timestamp" and "createdAt" do, but not "uptime" or "run_time".
bool NamesAMoment(std::string_view name);
// Its numbers identify or count something, and never have a fraction.
bool NamesAnId(std::string_view name);
// "1.10" is then not the same as "1.1".
bool NamesAVersion(std::string_view name);
// It has one of these words, which are in lower case.
bool HasWord(std::string_view name, std::initializer_list<std::string_view> words);

}  // namespace forebay::rows
