// Where the devices are: at a TCP address, or on a serial port.
#pragma once

#include <memory>
#include <string>

#include "sources/modbus/framing.h"

namespace forebay::modbus {

struct Endpoint {
  enum class Link { kTcp, kRtuOverTcp, kSerial };
  enum class Parity { kNone, kEven, kOdd };

  Link link = Link::kTcp;
  std::string host;
  int port = 0;
  std::string device;
  int baud = 0;
  Parity parity = Parity::kEven;
  int stop_bits = 1;

  // The address or the device, for messages.
  std::string Name() const;
  // How long one byte takes on a serial line; zero on any other link.
  Duration CharacterTime() const;
  std::unique_ptr<Framing> MakeFraming(Instant now) const;
  // True if both lead to one port or gateway, perhaps through a symbolic link.
  bool SharesLineWith(const Endpoint& other) const;
  bool HasSettingsOf(const Endpoint& other) const;
};

// A failure quotes nothing of `text`.
Result<Endpoint> ParseEndpoint(std::string_view text);

// The constant of termios for that speed, if it has one.
std::optional<unsigned> SpeedOf(int baud);

}  // namespace forebay::modbus
