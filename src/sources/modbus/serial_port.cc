#include "sources/modbus/serial_port.h"

#include <fcntl.h>
#include <sys/file.h>
#include <termios.h>

#include <cerrno>

namespace forebay::modbus {
namespace {

Status ExplainFailureToOpen(int error) {
  if (error == EBUSY || error == EWOULDBLOCK)
    return Fail(Code::kAborted, "another program is using the port");
  if (error == EACCES || error == EPERM)
    return Fail(Code::kPermissionDenied,
                "this user may not open the port; add the user to the port's group, which is "
                "usually dialout, and see that the service's DeviceAllow covers the port");
  // A USB adapter comes and goes.
  return Fail(Code::kUnavailable, "{}", ErrnoText(error));
}

}  // namespace

Result<Descriptor> OpenSerialPort(const Endpoint& endpoint) {
  Descriptor port(::open(endpoint.device.c_str(), O_RDWR | O_NOCTTY | O_NONBLOCK | O_CLOEXEC));
  if (port.get() < 0 || ::flock(port.get(), LOCK_EX | LOCK_NB) != 0)
    return ExplainFailureToOpen(errno);
  termios settings{};
  if (::tcgetattr(port.get(), &settings) != 0)
    return Fail(Code::kFailedPrecondition, "it is not a serial port");
  ::cfmakeraw(&settings);
  settings.c_iflag &= ~tcflag_t{IXOFF | IXANY | INPCK};
  settings.c_cflag = CS8 | CREAD | CLOCAL;
  if (endpoint.parity != Endpoint::Parity::kNone) {
    settings.c_cflag |= PARENB;
    // A byte with the wrong parity is dropped, which spoils its frame.
    settings.c_iflag |= INPCK | IGNPAR;
  }
  if (endpoint.parity == Endpoint::Parity::kOdd) settings.c_cflag |= PARODD;
  if (endpoint.stop_bits == 2) settings.c_cflag |= CSTOPB;
  if (::cfsetspeed(&settings, SpeedOf(endpoint.baud).value_or(B0)) != 0 ||
      ::tcsetattr(port.get(), TCSANOW, &settings) != 0 || ::tcflush(port.get(), TCIOFLUSH) != 0)
    return Fail(Code::kFailedPrecondition,
                "the port does not take this speed, parity or stop_bits");
  return port;
}

}  // namespace forebay::modbus
