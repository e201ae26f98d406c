// The service's side of AMQP, for all connections: who may attach to what, and what they get.
// For one thread, which holds the namespace's mutex during each call.
#pragma once

#include <proton/types.h>

#include <map>
#include <optional>
#include <string>

#include "emulator/hub_requests.h"

struct pn_event_t;

namespace forebay::emulator {

class HubProtocol {
 public:
  explicit HubProtocol(Namespace& space) : space_(space) {}

  void Handle(pn_event_t* event);
  // Sends what readers have credit for, and ends links whose time is up. True if more could go.
  bool Serve();
  // Call before the connection is freed.
  void Forget(pn_connection_t* connection);

 private:
  struct Refusal {
    std::string condition;
    std::string description;
  };

  enum class Role { kRequests, kReplies, kProducer, kReader };
  struct Attachment {
    Role role = Role::kRequests;
    std::string path;
    std::string hub;
    std::int64_t hub_created_at_ms = 0;
    std::optional<std::size_t> partition;
    std::string incoming;
    // Of a reader.
    std::optional<std::int64_t> epoch;
    std::int64_t next_sequence = 0;
    HubFaults faults_at_attach;
  };

  void OnAttach(pn_link_t* link) ABSL_EXCLUSIVE_LOCKS_REQUIRED(space_.mutex);
  std::optional<Refusal> Admit(pn_link_t* link, Attachment& attachment)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(space_.mutex);
  std::optional<Refusal> AdmitReader(pn_link_t* link, Attachment& attachment)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(space_.mutex);
  bool Allowed(pn_link_t* link, const Attachment& attachment);
  void OnTransfer(pn_link_t* link, Attachment& attachment)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(space_.mutex);
  void Take(pn_link_t* link, const Attachment& attachment, pn_delivery_t* delivery)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(space_.mutex);
  std::optional<Refusal> ReasonToEnd(pn_link_t* link, const Attachment& attachment)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(space_.mutex);
  std::optional<Refusal> ReasonToReject(pn_link_t* link, const Attachment& producer)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(space_.mutex);
  bool Deliver(pn_link_t* link, Attachment& reader) ABSL_EXCLUSIVE_LOCKS_REQUIRED(space_.mutex);
  void Transmit(pn_link_t* link, const std::string& message);
  void End(pn_link_t* link, const Refusal& refusal) ABSL_EXCLUSIVE_LOCKS_REQUIRED(space_.mutex);

  Namespace& space_;
  std::map<pn_connection_t*, Claims> claims_;
  std::map<pn_link_t*, Attachment> links_;
  std::uint64_t next_tag_ = 0;
};

}  // namespace forebay::emulator
