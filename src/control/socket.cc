#include "control/socket.h"

#include <fcntl.h>
#include <grpcpp/create_channel.h>
#include <grpcpp/security/credentials.h>
#include <grpcpp/security/server_credentials.h>
#include <grpcpp/server.h>
#include <grpcpp/server_builder.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/descriptor.h"
#include "proto/control.grpc.pb.h"

namespace forebay::control {
namespace {

constexpr Duration kConnectTimeout = 5s;
constexpr int kMaxMessageBytes = 2 * storage::kMaxBlockBytes;
// The time limit for a command that does bounded work, so that a hung relay cannot hang the
// command.
constexpr Duration kAnswerTimeout = 2min;
// The error details of a failure that needs a salvage.
constexpr const char* kStoreDamage = "store damage";

// A socket's path is limited to 107 bytes, so it is named through a descriptor of its folder.
struct Address {
  explicit Address(const std::filesystem::path& path)
      : folder(::open(path.c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC)),
        file(fmt::format("/proc/self/fd/{}/control.sock", folder.get())) {
    const std::string plain = std::filesystem::absolute(path) / "control.sock";
    if (plain.size() < 100 && plain.find_first_of("%?# ") == std::string::npos) file = plain;
  }

  Descriptor folder;
  std::string file;
};

class Service final : public Server, public wire::Control::Service {
 public:
  Service(const std::filesystem::path& folder, Host host)
      : address_(folder), host_(std::move(host)) {}
  ~Service() override {
    if (server_) server_->Shutdown(std::chrono::system_clock::now() + 1s);
  }

  bool Listen() {
    grpc::ServerBuilder builder;
    builder.AddListeningPort("unix:" + address_.file, grpc::InsecureServerCredentials());
    builder.SetMaxReceiveMessageSize(kMaxMessageBytes);
    builder.RegisterService(this);
    server_ = builder.BuildAndStart();
    return server_ && ::chmod(address_.file.c_str(), S_IRUSR | S_IWUSR) == 0;
  }

  grpc::Status Execute(grpc::ServerContext* /*context*/, const wire::Command* command,
                       grpc::ServerWriter<wire::Reply>* writer) override {
    const Status status = control::Execute(host_, *command, [writer](const wire::Reply& reply) {
      return writer->Write(reply) ? Ok() : Fail(Code::kCancelled, "the caller has gone");
    });
    return {static_cast<grpc::StatusCode>(status.code()), Message(status),
            storage::IsStoreDamage(status) ? kStoreDamage : ""};
  }

 private:
  const Address address_;
  const Host host_;
  std::unique_ptr<grpc::Server> server_;
};

bool Connect(grpc::Channel& channel) {
  const auto deadline = std::chrono::system_clock::now() + kConnectTimeout;
  for (auto state = channel.GetState(true); state != GRPC_CHANNEL_READY;
       state = channel.GetState(true)) {
    if (state == GRPC_CHANNEL_TRANSIENT_FAILURE || !channel.WaitForStateChange(state, deadline)) {
      return false;
    }
  }
  return true;
}

class RunningLog final : public Session {
 public:
  explicit RunningLog(const std::filesystem::path& folder) : address_(folder) {
    grpc::ChannelArguments arguments;
    arguments.SetMaxReceiveMessageSize(kMaxMessageBytes);
    arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
    arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
    channel_ = grpc::CreateCustomChannel("unix:" + address_.file,
                                         grpc::InsecureChannelCredentials(), arguments);
  }

  bool Connected() { return Connect(*channel_); }

  Status Execute(const wire::Command& command, const OnReply& on_reply) override {
    grpc::ClientContext context;
    if (command.has_report() || command.has_read() || command.has_list_log()) {
      context.set_deadline(std::chrono::system_clock::now() + kAnswerTimeout);
    }
    const auto reader = wire::Control::NewStub(channel_)->Execute(&context, command);
    Status status;
    for (wire::Reply reply; status.ok() && reader->Read(&reply);) status = on_reply(reply);
    if (!status.ok()) context.TryCancel();
    const grpc::Status finished = reader->Finish();
    RETURN_IF_ERROR(status);
    // To a command, Cancelled means that its own output was closed, which is no failure.
    const auto code = static_cast<Code>(finished.error_code());
    if (code == Code::kCancelled) return Fail(Code::kUnavailable, "the relay stopped meanwhile");
    status = {code, finished.error_message()};
    return finished.error_details() == kStoreDamage
               ? storage::AsStoreDamage(status, storage::Damage::kCorruption)
               : status;
  }

 private:
  const Address address_;
  std::shared_ptr<grpc::Channel> channel_;
};

}  // namespace

Result<std::unique_ptr<Server>> Server::Start(const std::filesystem::path& folder, Host host) {
  auto service = std::make_unique<Service>(folder, std::move(host));
  if (!service->Listen()) {
    return Fail(Code::kUnavailable, "cannot listen on {}", (folder / "control.sock").string());
  }
  return service;
}

std::unique_ptr<Session> ConnectToRelay(const std::filesystem::path& folder) {
  auto session = std::make_unique<RunningLog>(folder);
  return session->Connected() ? std::move(session) : nullptr;
}

}  // namespace forebay::control
