#include "control/socket.h"

#include <fcntl.h>
#include <grpcpp/create_channel.h>
#include <grpcpp/security/credentials.h>
#include <grpcpp/security/server_credentials.h>
#include <grpcpp/server.h>
#include <grpcpp/server_builder.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "proto/control.grpc.pb.h"
#include "storage/descriptor.h"

namespace forebay::control {
namespace {

constexpr Duration kConnectTimeout = 5s;

// A socket's path is limited to 107 bytes, so it is named through a descriptor of its folder.
struct Address {
  explicit Address(const std::filesystem::path& path)
      : folder(::open(path.c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC)),
        file(fmt::format("/proc/self/fd/{}/control.sock", folder.get())) {
    const std::string plain = std::filesystem::absolute(path) / "control.sock";
    if (plain.size() < 100 && plain.find_first_of("%?# ") == std::string::npos) file = plain;
  }

  storage::Descriptor folder;
  std::string file;
};

class Service final : public Server, public wire::Control::Service {
 public:
  Service(const std::filesystem::path& folder, storage::Log& log) : address_(folder), log_(log) {}
  ~Service() override {
    if (server_) server_->Shutdown(std::chrono::system_clock::now() + 1s);
  }

  bool Listen() {
    grpc::ServerBuilder builder;
    builder.AddListeningPort("unix:" + address_.file, grpc::InsecureServerCredentials());
    builder.RegisterService(this);
    server_ = builder.BuildAndStart();
    return server_ && ::chmod(address_.file.c_str(), S_IRUSR | S_IWUSR) == 0;
  }

  grpc::Status Execute(grpc::ServerContext* /*context*/, const wire::Command* command,
                       grpc::ServerWriter<wire::Reply>* writer) override {
    const Status status = control::Execute(log_, *command, [writer](const wire::Reply& reply) {
      return writer->Write(reply) ? Ok() : Fail(Code::kCancelled, "the caller has gone");
    });
    return {static_cast<grpc::StatusCode>(status.code()), Message(status)};
  }

 private:
  const Address address_;
  storage::Log& log_;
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

}  // namespace

Result<std::unique_ptr<Server>> Server::Start(const std::filesystem::path& folder,
                                              storage::Log& log) {
  auto service = std::make_unique<Service>(folder, log);
  if (!service->Listen()) {
    return Fail(Code::kUnavailable, "cannot listen on {}", (folder / "control.sock").string());
  }
  return service;
}

Status ExecuteRemotely(const std::filesystem::path& folder, const wire::Command& command,
                       const OnReply& on_reply, bool& reached) {
  const Address address(folder);
  grpc::ChannelArguments arguments;
  arguments.SetMaxReceiveMessageSize(2 * storage::kMaxBlockBytes);
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  const auto channel = grpc::CreateCustomChannel("unix:" + address.file,
                                                 grpc::InsecureChannelCredentials(), arguments);
  reached = Connect(*channel);
  if (!reached) return Ok();

  grpc::ClientContext context;
  const auto reader = wire::Control::NewStub(channel)->Execute(&context, command);
  Status status;
  for (wire::Reply reply; status.ok() && reader->Read(&reply);) status = on_reply(reply);
  if (!status.ok()) context.TryCancel();
  const grpc::Status finished = reader->Finish();
  RETURN_IF_ERROR(status);
  return {static_cast<Code>(finished.error_code()), finished.error_message()};
}

}  // namespace forebay::control
