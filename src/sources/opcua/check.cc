#include "sources/opcua/check.h"

#include "base/text.h"
#include "base/time_text.h"
#include "sources/opcua/certificates.h"
#include "sources/opcua/network_server.h"
#include "sources/opcua/subscriber.h"

namespace forebay::opcua {
namespace {

// Of the tags that can be read, it returns the one that asks for the longest queue.
Result<std::optional<ItemTerms>> CheckTags(Server& server, const Options& options,
                                           sources::Findings& findings) {
  constexpr int kMostListed = 20;
  ASSIGN_OR_RETURN(const ServerFacts facts, server.ReadFacts());
  const std::vector<Tag>& tags = *options.tags;
  std::vector<NodeId> nodes;
  nodes.reserve(tags.size());
  for (const Tag& tag : tags) nodes.push_back(tag.node.In(facts.namespaces).value_or(NodeId()));
  ASSIGN_OR_RETURN(const std::vector<Sample> values, server.Read(nodes, Attribute::kValue));
  std::optional<ItemTerms> readable;
  std::int64_t problems = 0;
  for (std::size_t i = 0; i < tags.size(); ++i) {
    const StatusCode status = values[i].status;
    const bool is_fault = IsFaultOfNode(status) || nodes[i] == NodeId();
    if (!is_fault && (!readable || tags[i].queue_size > readable->queue_size))
      readable = {nodes[i], 1, 0, tags[i].sampling_interval, tags[i].queue_size};
    if ((!is_fault && !IsBad(status)) || ++problems > kMostListed) continue;
    const std::string problem = fmt::format("{}: {}", tags[i].name, StatusName(status));
    if (nodes[i] == NodeId()) {
      findings.Fail("tag", tags[i].name + ": the server lacks its namespace",
                    "It has: " + Join(facts.namespaces, ", "));
    } else if (is_fault) {
      findings.Fail("tag",
                    problem + (status == kBadAttributeIdInvalid ? ", so it is no variable" : ""),
                    "`forebay browse` lists the variables that this login can see.");
    } else {
      findings.Warn("tag", problem, "Its rows are bad until the server has a value for it.");
    }
  }
  const std::string summary = fmt::format("{} of {} can be read", std::ssize(tags) - problems,
                                          Counted(std::ssize(tags), "tag"));
  problems > kMostListed ? findings.Fail("tags", summary, "Mend those above, and check again.")
                         : findings.Pass("tags", summary);
  return readable;
}

// The server's terms for one item show how long an outage it can bridge.
Status CheckRecovery(NetworkServer& server, const Options& options, ItemTerms item,
                     sources::Findings& findings) {
  const std::uint32_t asked = item.queue_size;
  ASSIGN_OR_RETURN(const SubscriptionTerms terms, server.CreateSubscription(WantedTerms(options)));
  RETURN_IF_ERROR(server.CreateItems(terms.id, {&item, 1}));
  if (IsBad(item.status))
    return Fail(Code::kFailedPrecondition,
                "the server monitors no further item ({}); read fewer tags",
                StatusName(item.status));
  const Duration lifetime = terms.publishing_interval * terms.lifetime_count;
  ASSIGN_OR_RETURN(const Duration session, server.TrySessionTimeout());
  const std::string detail = fmt::format(
      "while the relay is away, the server keeps its session for {}, its subscription for {}, and "
      "up to {} of a tag",
      FormatSpan(Micros(session)), FormatSpan(Micros(lifetime)), Counted(item.queue_size, "value"));
  if (item.queue_size >= asked && std::min(session, lifetime) >= options.recovery_window * 9 / 10) {
    findings.Pass("recovery", detail);
  } else {
    findings.Warn(
        "recovery", detail,
        "That is less than the config asks for, and a longer outage may be a loss record. Raise "
        "the server's limits, or lower recovery_window_seconds.");
  }
  return Ok();
}

}  // namespace

void Check(const config::Source& source, const sources::LocalRelay& /*local*/,
           sources::Findings& findings) {
  const auto& options = source.as<Options>();
  if (options.security != Security::kNone) {
    const Result<Identity> own = ClientIdentity(options, source.log_folder);
    if (!own.ok())
      return findings.Fail("certificate", Message(own.status()),
                           "Mend the file, or run this as the relay's user.");
    findings.Pass("certificate", fmt::format("the relay's, which the server must trust, is {}: {}",
                                             own->file, Fingerprints(own->certificate).Describe()));
  }
  if (!findings.CheckConnection({options.host, options.port, /*tls=*/false})) return;
  const auto server = NetworkServer::Make(source, NetworkServer::Sessions::kBrief);
  const Result<NetworkServer::Offer> offer = server->Discover();
  if (!findings.Expect("security", offer.status(), offer.ok() ? offer->policy : "")) return;
  if (options.security != Security::kNone && !offer->certificate.empty())
    findings.Pass("certificate", "the server's, which the relay must trust: " +
                                     Fingerprints(offer->certificate).Describe());
  if (!findings.Expect("login", server->Connect("").status(), "accepted")) return;
  const auto readable = CheckTags(*server, options, findings);
  Status status = readable.status();
  if (status.ok() && readable->has_value())
    status = CheckRecovery(*server, options, **readable, findings);
  if (!status.ok()) findings.Expect("tags", status, "");
}

}  // namespace forebay::opcua
