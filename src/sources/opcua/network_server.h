// The real server, through open62541.
#pragma once

#include <filesystem>
#include <memory>

#include "sources/opcua/options.h"
#include "sources/opcua/server.h"

namespace forebay::opcua {

class NetworkServer : public Server {
 public:
  // A session that is kept outlives the connection, for the next to take up. A brief one is closed.
  enum class Sessions { kKept, kBrief };
  static std::unique_ptr<NetworkServer> Make(const config::Source& source, Sessions sessions);

  struct Offer {
    std::string certificate;  // empty if the server has none
    std::string policy;
  };
  // What Connect would use. It needs no trust from either side.
  virtual Result<Offer> Discover() = 0;

  // How long the server would keep the relay's session while it is away. It opens one to see.
  virtual Result<Duration> TrySessionTimeout() = 0;

  struct Child {
    NodeId node;
    std::string name;
    bool is_variable = false;
    bool is_property = false;
  };
  // The objects and variables directly below each of `nodes`.
  virtual Result<std::vector<std::vector<Child>>> Children(const std::vector<NodeId>& nodes) = 0;

  // Returns once the server has sent something, or after `span`.
  virtual void Listen(Duration span) = 0;
  // No call waits past that instant. Only this method is for any thread.
  virtual void CancelAt(Instant instant) = 0;
};

}  // namespace forebay::opcua
