#include "sources/http/source.h"

#include <sys/resource.h>

#include <algorithm>
#include <list>

#include "base/worker.h"
#include "net/url.h"
#include "sources/http/details.h"
#include "sources/http/receiver.h"

namespace forebay::http {
namespace {

// The log needs descriptors too.
std::size_t MaxConnections() {
  rlimit files{};
  FOREBAY_CHECK(::getrlimit(RLIMIT_NOFILE, &files) == 0);
  return std::min<std::size_t>(2048, files.rlim_cur / 2);
}

net::HttpResponse Unauthorized() {
  return net::Refusal(
      401, "send Authorization: Bearer with a valid token, or Basic with it as the password",
      {{"www-authenticate", R"(Bearer, Basic realm="forebay")"}});
}

// One address, and the sources that listen there.
class Listener final : public relay::Source {
 public:
  ~Listener() override {
    worker_.reset();
    for (Receiver& receiver : receivers_) receiver.intake().Close();
  }

  Status Add(const relay::Context& context, const config::Source& source) {
    return receivers_.emplace_back(context, source).Load();
  }

  Status Listen() {
    const Options& first = receivers_.front().options();
    net::ServerOptions options{.host = first.listen.host,
                               .port = first.listen.port,
                               .certificate_file = first.certificate_file,
                               .key_file = first.key_file,
                               .max_body_bytes = 0,
                               .max_connections = MaxConnections()};
    for (const Receiver& receiver : receivers_)
      options.max_body_bytes =
          std::max<std::size_t>(options.max_body_bytes, receiver.options().max_request_bytes);
    worker_.emplace("http answers", wake_, [this] {
      Instant next = kNever;
      for (Receiver& receiver : receivers_) next = std::min(next, receiver.intake().Step());
      return next;
    });
    ASSIGN_OR_RETURN(
        server_,
        net::HttpServer::Start(
            options,
            {.on_request =
                 [this](net::HttpRequest request, const net::Respond& respond) {
                   Find(request.url)->Take(request, respond);
                 },
             .screen = [this](const net::HttpRequest& head) { return Screen(head); },
             .on_response = [this](const std::string& url, int status) { Count(url, status); }}));
    return Ok();
  }

  void Wake() override { wake_.Notify(); }
  Status ReloadCertificate() override { return server_->ReloadCertificate(); }
  void StopIntake() override {
    for (Receiver& receiver : receivers_) receiver.intake().StopIntake();
  }

 private:
  // Null if no source has that path.
  Receiver* Find(const std::string& url) {
    const std::string path = PathOf(url);
    Receiver* any = nullptr;
    for (Receiver& receiver : receivers_) {
      if (receiver.options().path == path) return &receiver;
      if (receiver.options().path == kAnyPath) any = &receiver;
    }
    return any;
  }

  std::optional<net::HttpResponse> Screen(const net::HttpRequest& head) {
    if (const Receiver* receiver = Find(head.url))
      return receiver->Authorizes(head) ? receiver->Screen(head) : Unauthorized();
    // Only a sender with a valid token is told the right path.
    for (const Receiver& receiver : receivers_) {
      if (receiver.Authorizes(head))
        return net::Refusal(404, "POST events to " + receiver.options().path);
    }
    return Unauthorized();
  }

  void Count(const std::string& url, int status) {
    if (status == 200) return;
    Receiver* receiver = Find(url);
    (receiver != nullptr ? *receiver : receivers_.front()).CountRefusal(status);
  }

  std::list<Receiver> receivers_;  // fixed before any thread starts
  std::unique_ptr<net::HttpServer> server_;
  Signal wake_;
  std::optional<Worker> worker_;
};

class ServedByAnother final : public relay::Source {
 public:
  void Wake() override {}
  void StopIntake() override {}
};

}  // namespace

Result<std::unique_ptr<relay::Source>> StartSource(const sources::Services& services,
                                                   const config::Source& source) {
  const auto& options = source.as<Options>();
  const Part part = relay::SourcePart(source.name);
  const auto shares = [&source](const config::Source& other) {
    return other.listen == source.listen;
  };
  std::unique_ptr<relay::Source> started = std::make_unique<ServedByAnother>();
  if (std::ranges::find_if(services.all, shares)->name == source.name) {
    auto listener = std::make_unique<Listener>();
    for (const config::Source& other : services.all) {
      if (shares(other)) RETURN_IF_ERROR(listener->Add(services.context, other));
    }
    RETURN_IF_ERROR(Within(part.name, listener->Listen()));
    started = std::move(listener);
  }
  services.context.health.Fine(
      part,
      fmt::format("listening on {}://{}{}", options.certificate_file.empty() ? "http" : "https",
                  net::HostAndPort(options.listen.host, options.listen.port),
                  options.path == kAnyPath ? "/*" : options.path));
  return started;
}

}  // namespace forebay::http
