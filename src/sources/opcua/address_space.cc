#include "sources/opcua/address_space.h"

namespace forebay::opcua {

Status InParts(std::size_t count, std::size_t& limit,
               const std::function<Status(std::size_t first, std::size_t size)>& request) {
  for (std::size_t first = 0; first < count;) {
    const std::size_t size = std::min(limit, count - first);
    Status done = request(first, size);
    const StatusCode answer = StatusOf(done);
    if (size > 1 && (answer == UA_STATUSCODE_BADTOOMANYOPERATIONS ||
                     answer == UA_STATUSCODE_BADRESPONSETOOLARGE ||
                     answer == UA_STATUSCODE_BADREQUESTTOOLARGE ||
                     answer == UA_STATUSCODE_BADENCODINGLIMITSEXCEEDED)) {
      limit = size / 2;
      continue;
    }
    if (!done.ok()) return done;
    first += size;
  }
  return Ok();
}

Status ExpectResults(std::size_t results, std::size_t operations) {
  if (results == operations) return Ok();
  return Fail(Code::kUnavailable, "the server gave {} results for {} operations", results,
              operations);
}

Status AddressSpace::LearnLimits() {
  const std::vector<std::pair<UA_UInt32, std::size_t*>> limits = {
      {UA_NS0ID_SERVER_SERVERCAPABILITIES_OPERATIONLIMITS_MAXNODESPERREAD, &nodes_in_a_read_},
      {UA_NS0ID_SERVER_SERVERCAPABILITIES_OPERATIONLIMITS_MAXNODESPERBROWSE, &nodes_in_a_browse_},
      {UA_NS0ID_SERVER_SERVERCAPABILITIES_OPERATIONLIMITS_MAXMONITOREDITEMSPERCALL,
       &items_in_a_call_}};
  for (const auto& [id, limit] : limits) {
    const Status read = Read(
        {NodeId::Standard(id)}, UA_ATTRIBUTEID_VALUE, [limit = limit](const UA_DataValue& value) {
          for (const UA_UInt32 most : ItemsOf<UA_UInt32>(value.value, UA_TYPES_UINT32)) {
            if (most != 0) *limit = std::min<std::size_t>(*limit, most);
          }
        });
    if (IsLinkFailure(read)) return read;
  }
  return Ok();
}

Status AddressSpace::Read(const std::vector<NodeId>& nodes, UA_UInt32 attribute,
                          const std::function<void(const UA_DataValue&)>& visit) {
  return InParts(nodes.size(), nodes_in_a_read_, [&](std::size_t first, std::size_t size) {
    std::vector<UA_ReadValueId> wanted;
    for (const NodeId& node : std::span(nodes).subspan(first, size))
      wanted.push_back({.nodeId = Borrow(node), .attributeId = attribute});
    const auto timestamps = attribute == UA_ATTRIBUTEID_VALUE ? UA_TIMESTAMPSTORETURN_BOTH
                                                              : UA_TIMESTAMPSTORETURN_NEITHER;
    ASSIGN_OR_RETURN(const auto response,
                     channel_.Call<UA_ReadResponse>("cannot read",
                                                    UA_ReadRequest{.timestampsToReturn = timestamps,
                                                                   .nodesToReadSize = size,
                                                                   .nodesToRead = wanted.data()}));
    RETURN_IF_ERROR(ExpectResults(response->resultsSize, size));
    for (const UA_DataValue& value : std::span(response->results, size)) visit(value);
    return Ok();
  });
}

Result<std::vector<std::vector<AddressSpace::Reference>>> AddressSpace::Browse(
    const std::vector<NodeId>& nodes, UA_UInt32 type, bool inverse) {
  std::vector<std::vector<Reference>> found(nodes.size());
  RETURN_IF_ERROR(
      InParts(nodes.size(), nodes_in_a_browse_, [&](std::size_t first, std::size_t size) {
        std::vector<UA_BrowseDescription> wanted;
        for (const NodeId& node : std::span(nodes).subspan(first, size)) {
          wanted.push_back(
              {.nodeId = Borrow(node),
               .browseDirection = inverse ? UA_BROWSEDIRECTION_INVERSE : UA_BROWSEDIRECTION_FORWARD,
               .referenceTypeId = UA_NODEID_NUMERIC(0, type),
               .includeSubtypes = true,
               .resultMask = UA_BROWSERESULTMASK_ALL});
        }
        ASSIGN_OR_RETURN(
            const auto response,
            channel_.Call<UA_BrowseResponse>("cannot browse",
                                             UA_BrowseRequest{.requestedMaxReferencesPerNode = 1000,
                                                              .nodesToBrowseSize = size,
                                                              .nodesToBrowse = wanted.data()}));
        RETURN_IF_ERROR(ExpectResults(response->resultsSize, size));
        bool lacked_points = false;
        for (std::size_t i = 0; i < size; ++i) {
          lacked_points |= response->results[i].statusCode == UA_STATUSCODE_BADNOCONTINUATIONPOINTS;
          found[first + i].clear();
          RETURN_IF_ERROR(TakeReferences(response->results[i], found[first + i]));
        }
        // A server keeps only a few unfinished lists, so fewer nodes at a time will do.
        return lacked_points ? Refusal("cannot browse", UA_STATUSCODE_BADTOOMANYOPERATIONS) : Ok();
      }));
  return found;
}

Status AddressSpace::TakeReferences(const UA_BrowseResult& first,
                                    std::vector<Reference>& references) {
  constexpr int kMostPages = 1000;
  Owned<UA_BrowseNextResponse> next;
  const UA_BrowseResult* page = &first;
  for (int pages = 0; pages < kMostPages; ++pages) {
    for (const auto& reference : std::span(page->references, page->referencesSize)) {
      if (reference.nodeId.serverIndex != 0) continue;
      references.push_back(
          {FromLibrary(reference.nodeId.nodeId), std::string(View(reference.browseName.name)),
           reference.nodeClass,
           FromLibrary(reference.referenceTypeId) == NodeId::Standard(UA_NS0ID_HASPROPERTY)});
    }
    UA_ByteString point = page->continuationPoint;
    if (point.length == 0) return Ok();
    ASSIGN_OR_RETURN(
        next, channel_.Call<UA_BrowseNextResponse>(
                  "cannot browse",
                  UA_BrowseNextRequest{.continuationPointsSize = 1, .continuationPoints = &point}));
    RETURN_IF_ERROR(ExpectResults(next->resultsSize, 1));
    page = next->results;
    if (IsBad(page->statusCode)) return Refusal("cannot browse on", page->statusCode);
  }
  return Fail(Code::kOutOfRange, "a node has over {} pages of references", kMostPages);
}

}  // namespace forebay::opcua
