#include "cli/init_certificate.h"

#include <arpa/inet.h>
#include <ifaddrs.h>
#include <netdb.h>

#include <array>
#include <memory>

#include "base/crypto.h"
#include "base/host_name.h"
#include "base/text.h"

namespace forebay::cli {
namespace {

bool IsAddress(const std::string& name) {
  in6_addr address{};
  return inet_pton(AF_INET, name.c_str(), &address) == 1 ||
         inet_pton(AF_INET6, name.c_str(), &address) == 1;
}

std::vector<std::string> InterfaceAddresses() {
  std::vector<std::string> addresses;
  ifaddrs* list = nullptr;
  if (::getifaddrs(&list) != 0) return addresses;
  const std::unique_ptr<ifaddrs, decltype(&freeifaddrs)> owned(list, &freeifaddrs);
  for (const ifaddrs* at = list; at != nullptr; at = at->ifa_next) {
    if (at->ifa_addr == nullptr) continue;
    std::array<char, NI_MAXHOST> text{};
    const socklen_t size =
        at->ifa_addr->sa_family == AF_INET ? sizeof(sockaddr_in) : sizeof(sockaddr_in6);
    if (::getnameinfo(at->ifa_addr, size, text.data(), text.size(), nullptr, 0, NI_NUMERICHOST) ==
            0 &&
        IsAddress(text.data()))
      addresses.emplace_back(text.data());
  }
  return addresses;
}

}  // namespace

std::vector<std::string> NamesOfThisMachine(const std::string& address) {
  const bool any = address == "0.0.0.0" || address == "::";
  std::vector<std::string> names = any ? InterfaceAddresses() : std::vector{address};
  names.insert(names.begin(), "localhost");  // for `forebay send`
  const std::string host = Lower(HostName());
  if (IsWord(host, ".-") && host != "localhost") names.insert(names.begin(), host);
  return names;
}

Result<net::KeyPair> MakeCertificate(const std::vector<std::string>& names) {
  std::vector<std::string> alternatives;
  alternatives.reserve(names.size());
  for (const std::string& name : names)
    alternatives.push_back((IsAddress(name) ? "IP:" : "DNS:") + name);
  // A sender that trusts several gateways tells their certificates apart by the subject.
  return net::MakeSelfSigned({.common_name = "Forebay " + RandomUuid(),
                              .extensions = {{"subjectAltName", Join(alternatives, ",")},
                                             {"basicConstraints", "critical,CA:FALSE"},
                                             {"extendedKeyUsage", "serverAuth"}}});
}

}  // namespace forebay::cli
