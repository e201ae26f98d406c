#include "sources/opcua/network_server.h"

#include "sources/opcua/login.h"
#include "sources/opcua/structures.h"

namespace forebay::opcua {
namespace {

double RealMillis(Duration span) { return Seconds(span) * 1000; }

template <typename Request>
Request SubscriptionRequest(const SubscriptionTerms& terms) {
  Request request{};
  request.requestedPublishingInterval = RealMillis(terms.publishing_interval);
  request.requestedLifetimeCount = terms.lifetime_count;
  request.requestedMaxKeepAliveCount = terms.keep_alive_count;
  request.maxNotificationsPerPublish = Server::kMostChangesInAMessage;
  return request;
}

SubscriptionTerms GrantedTerms(std::uint32_t id, const auto& response) {
  const Duration interval =
      std::max<Duration>(SpanOfMillis(response.revisedPublishingInterval), 1ms);
  const auto bounded = [&](std::uint32_t count, Duration most) {
    return static_cast<std::uint32_t>(
        std::clamp<std::int64_t>(most / interval, 1, std::max(count, 1U)));
  };
  return {id, interval, bounded(response.revisedMaxKeepAliveCount, 1h),
          bounded(response.revisedLifetimeCount, std::chrono::years(1))};
}

UA_MonitoringParameters ParametersOf(const ItemTerms& item) {
  return {.clientHandle = item.handle,
          .samplingInterval = RealMillis(item.sampling_interval),
          .queueSize = item.queue_size,
          .discardOldest = true};
}

void TakeGrant(const auto& result, ItemTerms& item) {
  item.status = result.statusCode;
  item.sampling_interval = SpanOfMillis(result.revisedSamplingInterval);
  item.queue_size = std::min<std::uint32_t>(result.revisedQueueSize, 100'000);
}

class LibraryServer final : public NetworkServer {
 public:
  LibraryServer(const config::Source& source, Sessions sessions)
      : options_(source.as<Options>()),
        sessions_(sessions),
        login_(options_, source.log_folder, cancel_at_) {}
  ~LibraryServer() override { Disconnect(); }

  Result<Offer> Discover() override {
    ASSIGN_OR_RETURN(std::string certificate, login_.Discover());
    return Offer{std::move(certificate), login_.policy()};
  }

  Result<std::string> Connect(const std::string& ticket) override {
    Disconnect();
    std::string next = ticket;
    ASSIGN_OR_RETURN(channel_,
                     login_.Connect(next, sessions_ == Sessions::kKept ? options_.recovery_window
                                                                       : kBriefSession));
    nodes_ = std::make_unique<AddressSpace>(*channel_);
    has_limits_ = false;
    return next;
  }

  Result<Duration> TrySessionTimeout() override {
    Disconnect();
    std::string ticket;
    ASSIGN_OR_RETURN(const auto channel, login_.Connect(ticket, options_.recovery_window));
    CloseSession(*channel);
    return login_.session_timeout();
  }

  void Disconnect() override {
    if (channel_ && sessions_ == Sessions::kBrief) CloseSession(*channel_);
    nodes_.reset();
    channel_.reset();
  }

  void Listen(Duration span) override { channel_->Listen(span); }
  void CancelAt(Instant instant) override { cancel_at_ = std::min(cancel_at_.load(), instant); }

  Result<ServerFacts> ReadFacts() override {
    if (!std::exchange(has_limits_, true)) RETURN_IF_ERROR(nodes_->LearnLimits());
    ServerFacts facts;
    int index = 0;
    const auto take = [&](const UA_DataValue& value) {
      for (const UA_String& uri : ItemsOf<UA_String>(value.value, UA_TYPES_STRING))
        facts.namespaces.emplace_back(View(uri));
      for (const UA_DateTime ticks : ItemsOf<UA_DateTime>(value.value, UA_TYPES_DATETIME))
        (index == 1 ? facts.started_us : facts.now_us) = TimeOfTicks(ticks).value_or(0);
      ++index;
    };
    RETURN_IF_ERROR(nodes_->Read({NodeId::Standard(UA_NS0ID_SERVER_NAMESPACEARRAY),
                                  NodeId::Standard(UA_NS0ID_SERVER_SERVERSTATUS_STARTTIME),
                                  NodeId::Standard(UA_NS0ID_SERVER_SERVERSTATUS_CURRENTTIME)},
                                 UA_ATTRIBUTEID_VALUE, take));
    return facts;
  }

  Result<std::vector<Sample>> Read(const std::vector<NodeId>& nodes, Attribute attribute) override {
    std::vector<Sample> samples;
    RETURN_IF_ERROR(
        nodes_->Read(nodes, static_cast<UA_UInt32>(attribute),
                     [&](const UA_DataValue& value) { samples.push_back(FromLibrary(value)); }));
    return samples;
  }

  Result<std::vector<std::vector<Child>>> Children(const std::vector<NodeId>& nodes) override {
    ASSIGN_OR_RETURN(auto lists,
                     nodes_->Browse(nodes, UA_NS0ID_HIERARCHICALREFERENCES, /*inverse=*/false));
    std::vector<std::vector<Child>> children(lists.size());
    for (std::size_t i = 0; i < lists.size(); ++i) {
      for (AddressSpace::Reference& found : lists[i]) {
        const bool is_variable = found.node_class == UA_NODECLASS_VARIABLE;
        if (is_variable || found.node_class == UA_NODECLASS_OBJECT)
          children[i].push_back(
              {std::move(found.node), std::move(found.name), is_variable, found.is_property});
      }
    }
    return children;
  }

  Status Describe(const NodeId& encoding, Definitions& definitions) override {
    return DescribeStructure(*nodes_, encoding, definitions);
  }

  Result<HistoryPage> ReadHistory(const NodeId& node, Span span,
                                  const std::string& continuation) override {
    UA_ReadRawModifiedDetails details{.startTime = TicksOf(span.from_us),
                                      .endTime = TicksOf(span.to_us),
                                      .numValuesPerNode = 1000};
    UA_HistoryReadValueId wanted{.nodeId = Borrow(node), .continuationPoint = Borrow(continuation)};
    UA_HistoryReadRequest request{.timestampsToReturn = UA_TIMESTAMPSTORETURN_SOURCE,
                                  .nodesToReadSize = 1,
                                  .nodesToRead = &wanted};
    UA_ExtensionObject_setValueNoDelete(&request.historyReadDetails, &details,
                                        &UA_TYPES[UA_TYPES_READRAWMODIFIEDDETAILS]);
    ASSIGN_OR_RETURN(const auto response,
                     channel_->Call<UA_HistoryReadResponse>("cannot read the history", request));
    RETURN_IF_ERROR(ExpectResults(response->resultsSize, 1));
    const UA_HistoryReadResult& result = *response->results;
    if (IsBad(result.statusCode))
      return Invalid("cannot read the history: " + StatusName(result.statusCode));
    HistoryPage page{.continuation = std::string(View(result.continuationPoint))};
    if (const auto* data = ContentOf<UA_HistoryData>(result.historyData)) {
      for (const UA_DataValue& value : std::span(data->dataValues, data->dataValuesSize))
        page.samples.push_back(FromLibrary(value));
    }
    return page;
  }

  Result<SubscriptionTerms> CreateSubscription(const SubscriptionTerms& terms) override {
    auto request = SubscriptionRequest<UA_CreateSubscriptionRequest>(terms);
    request.publishingEnabled = true;
    ASSIGN_OR_RETURN(const auto response,
                     channel_->Call<UA_CreateSubscriptionResponse>("cannot subscribe", request));
    if (response->subscriptionId == 0) return Invalid("the server gave its subscription no id");
    return GrantedTerms(response->subscriptionId, *response);
  }

  Status MakeDurable(std::uint32_t subscription, Duration span) override {
    const auto hours = static_cast<UA_UInt32>(std::chrono::ceil<std::chrono::hours>(span).count());
    return CallServerMethod(UA_NS0ID_SERVER_SETSUBSCRIPTIONDURABLE, {subscription, hours}).status();
  }

  Result<SubscriptionTerms> ModifySubscription(const SubscriptionTerms& terms) override {
    auto request = SubscriptionRequest<UA_ModifySubscriptionRequest>(terms);
    request.subscriptionId = terms.id;
    ASSIGN_OR_RETURN(const auto response, channel_->Call<UA_ModifySubscriptionResponse>(
                                              "cannot renew the subscription", request));
    return GrantedTerms(terms.id, *response);
  }

  Status TransferSubscription(std::uint32_t subscription) override {
    const char* what = "cannot take the subscription over";
    ASSIGN_OR_RETURN(const auto response,
                     channel_->Call<UA_TransferSubscriptionsResponse>(
                         what, UA_TransferSubscriptionsRequest{.subscriptionIdsSize = 1,
                                                               .subscriptionIds = &subscription}));
    const StatusCode status =
        response->resultsSize == 1 ? response->results->statusCode : UA_STATUSCODE_BADNOTSUPPORTED;
    return IsBad(status) ? Refusal(what, status) : Ok();
  }

  Status DeleteSubscription(std::uint32_t subscription) override {
    return channel_
        ->Call<UA_DeleteSubscriptionsResponse>(
            "cannot delete a subscription",
            UA_DeleteSubscriptionsRequest{.subscriptionIdsSize = 1,
                                          .subscriptionIds = &subscription})
        .status();
  }

  Status CreateItems(std::uint32_t subscription, std::span<ItemTerms> items) override {
    return InParts(
        items.size(), nodes_->items_in_a_call(), [&](std::size_t first, std::size_t size) {
          const std::span part = items.subspan(first, size);
          std::vector<UA_MonitoredItemCreateRequest> wanted;
          for (const ItemTerms& item : part)
            wanted.push_back({{.nodeId = Borrow(item.node), .attributeId = UA_ATTRIBUTEID_VALUE},
                              UA_MONITORINGMODE_REPORTING,
                              ParametersOf(item)});
          const auto response = channel_->Call<UA_CreateMonitoredItemsResponse>(
              "cannot monitor",
              UA_CreateMonitoredItemsRequest{
                  {}, subscription, UA_TIMESTAMPSTORETURN_BOTH, size, wanted.data()});
          if (StatusOf(response.status()) != 0) {
            for (ItemTerms& item : items.subspan(first)) item.status = StatusOf(response.status());
          }
          RETURN_IF_ERROR(response.status());
          RETURN_IF_ERROR(ExpectResults((*response)->resultsSize, size));
          for (std::size_t i = 0; i < size; ++i) {
            TakeGrant((*response)->results[i], part[i]);
            part[i].id = (*response)->results[i].monitoredItemId;
          }
          return Ok();
        });
  }

  Status ModifyItems(std::uint32_t subscription, std::span<ItemTerms> items) override {
    return InParts(
        items.size(), nodes_->items_in_a_call(), [&](std::size_t first, std::size_t size) {
          const std::span part = items.subspan(first, size);
          std::vector<UA_MonitoredItemModifyRequest> wanted;
          for (const ItemTerms& item : part) wanted.push_back({item.id, ParametersOf(item)});
          ASSIGN_OR_RETURN(
              const auto response,
              channel_->Call<UA_ModifyMonitoredItemsResponse>(
                  "cannot modify items",
                  UA_ModifyMonitoredItemsRequest{
                      {}, subscription, UA_TIMESTAMPSTORETURN_BOTH, size, wanted.data()}));
          RETURN_IF_ERROR(ExpectResults(response->resultsSize, size));
          for (std::size_t i = 0; i < size; ++i) TakeGrant(response->results[i], part[i]);
          return Ok();
        });
  }

  Status DeleteItems(std::uint32_t subscription, std::span<const ItemTerms> items) override {
    return InParts(items.size(), nodes_->items_in_a_call(),
                   [&](std::size_t first, std::size_t size) {
                     std::vector<UA_UInt32> ids;
                     for (const ItemTerms& item : items.subspan(first, size))
                       ids.push_back(item.id);
                     return channel_
                         ->Call<UA_DeleteMonitoredItemsResponse>(
                             "cannot delete items",
                             UA_DeleteMonitoredItemsRequest{{}, subscription, size, ids.data()})
                         .status();
                   });
  }

  Result<std::vector<ItemTerms>> ListItems(std::uint32_t subscription) override {
    ASSIGN_OR_RETURN(const auto response,
                     CallServerMethod(UA_NS0ID_SERVER_GETMONITOREDITEMS, {subscription}));
    const UA_CallMethodResult& result = *response->results;
    if (result.outputArgumentsSize != 2) return Invalid("the server does not list its items");
    const auto ids = ItemsOf<UA_UInt32>(result.outputArguments[0], UA_TYPES_UINT32);
    const auto handles = ItemsOf<UA_UInt32>(result.outputArguments[1], UA_TYPES_UINT32);
    std::vector<ItemTerms> items;
    for (std::size_t i = 0; i < std::min(ids.size(), handles.size()); ++i)
      items.push_back({.handle = handles[i], .id = ids[i]});
    return items;
  }

  Status Publish(std::uint32_t subscription, const std::vector<std::uint32_t>& acks) override {
    std::vector<UA_SubscriptionAcknowledgement> list;
    list.reserve(acks.size());
    for (const std::uint32_t number : acks) list.push_back({subscription, number});
    return channel_->Publish({{}, list.size(), list.data()});
  }

  std::vector<Result<Notification>> TakeAnswers() override { return channel_->TakeAnswers(); }

  Result<Notification> Republish(std::uint32_t subscription, std::uint32_t number) override {
    ASSIGN_OR_RETURN(const auto response,
                     channel_->Call<UA_RepublishResponse>(
                         "cannot republish", UA_RepublishRequest{{}, subscription, number}));
    return FromLibrary(response->notificationMessage);
  }

 private:
  // These two methods concern only our own subscription. No other is ever called.
  Result<Owned<UA_CallResponse>> CallServerMethod(UA_UInt32 method,
                                                  std::vector<UA_UInt32> numbers) {
    std::vector<UA_Variant> arguments(numbers.size());
    for (std::size_t i = 0; i < numbers.size(); ++i)
      UA_Variant_setScalar(&arguments[i], &numbers[i], &UA_TYPES[UA_TYPES_UINT32]);
    UA_CallMethodRequest call{UA_NODEID_NUMERIC(0, UA_NS0ID_SERVER), UA_NODEID_NUMERIC(0, method),
                              arguments.size(), arguments.data()};
    ASSIGN_OR_RETURN(auto response, channel_->Call<UA_CallResponse>("cannot call a method",
                                                                    UA_CallRequest{{}, 1, &call}));
    if (response->resultsSize != 1 || IsBad(response->results->statusCode))
      return Invalid("the server lacks the method");
    return response;
  }

  const Options options_;
  const Sessions sessions_;
  std::atomic<Instant> cancel_at_ = kNever;
  Login login_;
  std::unique_ptr<Channel> channel_;
  std::unique_ptr<AddressSpace> nodes_;
  bool has_limits_ = false;
};

}  // namespace

std::unique_ptr<NetworkServer> NetworkServer::Make(const config::Source& source,
                                                   Sessions sessions) {
  return std::make_unique<LibraryServer>(source, sessions);
}

}  // namespace forebay::opcua
