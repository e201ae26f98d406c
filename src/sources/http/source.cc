#include "sources/http/source.h"

#include "net/url.h"
#include "sources/http/listener.h"

namespace forebay::http {
namespace {

class HttpSource final : public relay::Source {
 public:
  HttpSource(std::shared_ptr<Listener> listener, std::shared_ptr<Receiver> receiver, Pool& pool)
      : listener_(std::move(listener)),
        receiver_(std::move(receiver)),
        task_(pool, [this] { return receiver_->intake().Step(); }) {
    listener_->Add(receiver_);
  }

  ~HttpSource() override {
    listener_->Remove(*receiver_);
    task_.End();
    receiver_->intake().Close();
  }

  void Wake() override { task_.Wake(); }
  Status ReloadCertificate() override { return listener_->ReloadCertificate(); }
  void StopIntake() override { receiver_->intake().StopIntake(); }

 private:
  const std::shared_ptr<Listener> listener_;
  const std::shared_ptr<Receiver> receiver_;
  Task task_;
};

}  // namespace

Result<std::unique_ptr<relay::Source>> StartSource(const sources::Services& services,
                                                   const config::Source& source) {
  const auto& options = source.as<Options>();
  const Part part = relay::SourcePart(source.name);
  auto receiver = std::make_shared<Receiver>(services.context, source);
  RETURN_IF_ERROR(receiver->Load());
  auto listener = Listener::For(source, services.all);
  if (!listener.ok()) return Within(part.name, listener.status());
  auto started =
      std::make_unique<HttpSource>(*std::move(listener), std::move(receiver), services.pool);
  // Senders push, so there is nothing to fetch.
  services.context.shared.Count(source.name, [](relay::SourceCounters& counters) {
    counters.has_read_initial_backlog = true;
  });
  services.context.health.Fine(
      part,
      fmt::format("listening on {}://{}{}", options.certificate_file.empty() ? "http" : "https",
                  net::HostAndPort(options.listen.host, options.listen.port),
                  options.path == kAnyPath ? "/*" : options.path));
  return started;
}

}  // namespace forebay::http
