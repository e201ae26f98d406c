// Who uses a source that keeps connections open, as the status shows it. The texts come from the
// clients, and hold no secret.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace forebay::relay {

// A text is empty if it is not known.
struct Client {
  std::string id;
  std::string user;
  std::string address;
  bool operator==(const Client&) const = default;
};

struct Clients {
  struct Connected {
    Client client;
    std::string protocol;
    std::int64_t since_us = 0;
  };
  struct Refused {
    Client client;
    std::string why;
    std::int64_t last_at_us = 0;
    std::int64_t times = 0;
  };

  std::vector<Connected> connected;
  std::vector<Refused> refused;  // the latest few, newest first
};

}  // namespace forebay::relay
