#include "base/telemetry.h"

#include <fmt/format.h>

#include <array>
#include <iterator>
#include <random>

#include "base/clock.h"

namespace forebay {

std::string SampleTelemetry(std::int64_t number, std::int64_t time_ms, std::size_t size) {
  constexpr std::array kSensors = {"temperature", "pressure", "vibration", "flow", "current"};
  constexpr std::array kUnits = {"C", "kPa", "mm/s", "l/min", "A"};
  std::minstd_rand random(static_cast<std::uint32_t>(number) * 2654435761U);
  const auto reading = [&random] {
    const auto thousandths = random() % 500'000;
    return fmt::format("{}.{:03}", thousandths / 1000, thousandths % 1000);
  };
  const auto device = random() % 200;
  std::string text = fmt::format(
      R"({{"event_id":"e{}","device":"pump-{:03}","time":"{}","reading":{},"sensors":[)", number,
      device, FormatMillis(time_ms), reading());
  for (std::size_t i = 0; text.size() + 40 < size; ++i) {
    fmt::format_to(std::back_inserter(text), R"({}{{"name":"{}-{}","value":{},"unit":"{}"}})",
                   i == 0 ? "" : ",", kSensors.at(i % 5), i / 5, reading(), kUnits.at(i % 5));
  }
  return text + "]}";
}

}  // namespace forebay
