// The values of Sparkplug metrics, as JSON. An integer whose sign cannot be known is its digits, as
// text.
#pragma once

#include <cstdint>
#include <nlohmann/json.hpp>
#include <stdexcept>

namespace forebay::sparkplug {

class Metric;
class PropertySet;
class Template;

// A payload that parses, and yet contradicts itself. The functions here throw it.
struct Malformed : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// `type` is 0 if it is not known. The value of a template includes its members.
nlohmann::json ValueOf(const Metric& metric, std::uint32_t type);
// All of a template but its members.
nlohmann::json HeadOf(const Template& instance);
nlohmann::json PropertiesOf(const PropertySet& set);
// A time that no table could hold stays a number, which makes it a bad value.
nlohmann::json TimeOf(std::uint64_t millis);

}  // namespace forebay::sparkplug
