#include "sources/modbus/endpoint.h"

#include <termios.h>

#include <filesystem>
#include <set>

#include "base/text.h"
#include "net/url.h"
#include "sources/modbus/rtu_framing.h"
#include "sources/modbus/tcp_framing.h"

namespace forebay::modbus {
namespace {

constexpr std::string_view kSerialScheme = "rtu://";
constexpr int kUsualPort = 502;

Status NoEndpoint() {
  return Invalid(
      "expected tcp://HOST[:PORT], rtu+tcp://HOST[:PORT], or "
      "rtu:///dev/PORT?baud=9600&parity=even");
}

Status ReadSerialSetting(std::string_view key, const std::string& value, Endpoint& endpoint) {
  using Parity = Endpoint::Parity;
  if (key == "baud") {
    endpoint.baud = ParseNumber<int>(value).value_or(0);
  } else if (key == "parity") {
    if (value != "none" && value != "even" && value != "odd")
      return Invalid("parity must be none, even or odd");
    endpoint.parity = value == "none"   ? Parity::kNone
                      : value == "even" ? Parity::kEven
                                        : Parity::kOdd;
  } else if (key == "stop_bits") {
    if (value != "1" && value != "2") return Invalid("stop_bits must be 1 or 2");
    endpoint.stop_bits = value == "1" ? 1 : 2;
  } else {
    return Invalid("a serial port takes only baud, parity and stop_bits");
  }
  return Ok();
}

Result<Endpoint> ParseSerial(std::string_view text) {
  const std::size_t mark = std::min(text.find('?'), text.size());
  Endpoint endpoint{.link = Endpoint::Link::kSerial, .device = std::string(text.substr(0, mark))};
  if (!endpoint.device.starts_with('/') || Printable(endpoint.device) != endpoint.device)
    return NoEndpoint();
  const std::string query = Lower(text.substr(std::min(mark + 1, text.size())));
  std::set<std::string_view> keys;
  for (const std::string_view setting : Split(query, '&')) {
    if (setting.empty()) continue;
    const std::vector<std::string_view> sides = Split(setting, '=');
    if (sides.size() != 2 || !keys.insert(sides[0]).second)
      return Invalid("each setting of a serial port is given once, as in ?baud=9600&parity=even");
    RETURN_IF_ERROR(ReadSerialSetting(sides[0], std::string(sides[1]), endpoint));
  }
  if (!SpeedOf(endpoint.baud))
    return Invalid("it needs a usual speed from 300 to 921600, as in ?baud=9600");
  return endpoint;
}

}  // namespace

std::string Endpoint::Name() const {
  return link == Link::kSerial ? device : net::HostAndPort(host, port);
}

Duration Endpoint::CharacterTime() const {
  if (link != Link::kSerial) return {};
  return Duration(1s) * (1 + 8 + (parity == Parity::kNone ? 0 : 1) + stop_bits) / baud;
}

std::unique_ptr<Framing> Endpoint::MakeFraming(Instant now) const {
  if (link == Link::kTcp) return std::make_unique<TcpFraming>();
  return std::make_unique<RtuFraming>(now);
}

bool Endpoint::SharesLineWith(const Endpoint& other) const {
  if (Name() == other.Name()) return true;
  std::error_code error;
  const auto mine = std::filesystem::canonical(device, error);
  return !error && mine == std::filesystem::canonical(other.device, error);
}

bool Endpoint::HasSettingsOf(const Endpoint& other) const {
  return link == other.link && baud == other.baud && parity == other.parity &&
         stop_bits == other.stop_bits;
}

Result<Endpoint> ParseEndpoint(std::string_view text) {
  if (Lower(text).starts_with(kSerialScheme)) return ParseSerial(text.substr(kSerialScheme.size()));
  const net::Url url = net::ParseUrl(text, "none").value_or(net::Url());
  if ((url.scheme != "tcp" && url.scheme != "rtu+tcp") || !url.path.empty() || !url.query.empty())
    return NoEndpoint();
  return Endpoint{.link = url.scheme == "tcp" ? Endpoint::Link::kTcp : Endpoint::Link::kRtuOverTcp,
                  .host = url.host,
                  .port = url.port != 0 ? url.port : kUsualPort};
}

std::optional<unsigned> SpeedOf(int baud) {
  constexpr std::pair<int, speed_t> kSpeeds[] = {
      {300, B300},       {600, B600},       {1200, B1200},    {2400, B2400},   {4800, B4800},
      {9600, B9600},     {19200, B19200},   {38400, B38400},  {57600, B57600}, {115200, B115200},
      {230400, B230400}, {460800, B460800}, {921600, B921600}};
  for (const auto& [number, speed] : kSpeeds) {
    if (number == baud) return speed;
  }
  return std::nullopt;
}

}  // namespace forebay::modbus
