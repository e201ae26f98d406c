// Reads and browses a server's nodes, in requests no larger than the server takes.
#pragma once

#include "sources/opcua/channel.h"

namespace forebay::opcua {

// Calls `request` for each part of `count` operations. It halves `limit` whenever the server finds
// a part too large.
Status InParts(std::size_t count, std::size_t& limit,
               const std::function<Status(std::size_t first, std::size_t size)>& request);
// The failure for an answer that does not have one result for each operation.
Status ExpectResults(std::size_t results, std::size_t operations);

class AddressSpace {
 public:
  struct Reference {
    NodeId node;
    std::string name;
    UA_NodeClass node_class{};
    bool is_property = false;
  };

  // `channel` must outlive it.
  explicit AddressSpace(Channel& channel) : channel_(channel) {}
  Status LearnLimits();

  Status Read(const std::vector<NodeId>& nodes, UA_UInt32 attribute,
              const std::function<void(const UA_DataValue&)>& visit);
  // For each node, the nodes that its references of `type` lead to, or with `inverse`, come from.
  Result<std::vector<std::vector<Reference>>> Browse(const std::vector<NodeId>& nodes,
                                                     UA_UInt32 type, bool inverse);

  std::size_t& items_in_a_call() { return items_in_a_call_; }

 private:
  Status TakeReferences(const UA_BrowseResult& first, std::vector<Reference>& references);

  Channel& channel_;
  std::size_t nodes_in_a_read_ = 500;
  std::size_t nodes_in_a_browse_ = 100;
  std::size_t items_in_a_call_ = 500;
};

}  // namespace forebay::opcua
