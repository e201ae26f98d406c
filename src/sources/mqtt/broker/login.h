// Decides who a client is.
#pragma once

#include "sources/mqtt/broker/options.h"
#include "sources/mqtt/broker/requests.h"

namespace forebay::mqtt::broker {

struct Admission {
  // Empty for an anonymous client, and for a name that the config lacks: that may be a password,
  // typed into the wrong field.
  std::string user;
  Reason reason = Reason::kSuccess;
  std::string why;  // if it is refused
};

// `certified_name` is that of the client's verified certificate, if it has one.
Admission LogIn(const Options& options, Version version, const Connect& connect,
                const std::string& certified_name);

// A topic or filter, cut to a length that suits a message.
std::string Abridged(std::string_view topic);

}  // namespace forebay::mqtt::broker
