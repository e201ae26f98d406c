#include "sources/http/source.h"

#include "net/url.h"
#include "sources/http/listener.h"

namespace forebay::http {
namespace {

class HttpSource final : public relay::Source {
 public:
  HttpSource(Router& router, std::shared_ptr<Receiver> receiver, Pool& pool)
      : router_(router),
        receiver_(std::move(receiver)),
        task_(pool, [this] { return receiver_->intake().Step(); }) {
    router_.Add(receiver_);
  }

  ~HttpSource() override {
    router_.Remove(*receiver_);
    task_.End();
    receiver_->intake().Close();
  }

  void Wake() override { task_.Wake(); }
  void OnCommit() override {
    if (!receiver_->intake().AnswerAtOnce()) task_.Wake();
  }
  void StopIntake() override { receiver_->intake().StopIntake(); }

 private:
  Router& router_;
  const std::shared_ptr<Receiver> receiver_;
  Task task_;
};

}  // namespace

Result<std::unique_ptr<relay::Source>> StartSource(const sources::Services& services,
                                                   const config::Source& source) {
  const auto& options = source.as<Options>();
  auto receiver = std::make_shared<Receiver>(services.port, source);
  RETURN_IF_ERROR(receiver->Load());
  auto started = std::make_unique<HttpSource>(dynamic_cast<Listener&>(*services.listener).router(),
                                              std::move(receiver), services.pool);
  // Senders push, so there is nothing to fetch.
  services.port.ReportCaughtUp();
  services.port.Fine(fmt::format("listening on {}://{}{}",
                                 options.certificate_file.empty() ? "http" : "https",
                                 net::HostAndPort(options.listen.host, options.listen.port),
                                 options.path == kAnyPath ? "/*" : options.path));
  return started;
}

}  // namespace forebay::http
