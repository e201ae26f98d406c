#include "zerobus/sink.h"

#include <grpc/grpc_security.h>
#include <grpc/support/string_util.h>
#include <grpcpp/create_channel.h>
#include <grpcpp/generic/generic_stub.h>
#include <grpcpp/security/credentials.h>

#include <array>
#include <condition_variable>
#include <mutex>

#include "auth/workspace.h"
#include "base/files.h"
#include "base/mutex.h"
#include "base/redact.h"
#include "net/roots.h"
#include "net/url.h"
#include "relay/delivery/uplink.h"
#include "zerobus/channel_meter.h"
#include "zerobus/errors.h"
#include "zerobus/protocol.h"
#include "zerobus/threads.h"

namespace forebay::zerobus {
namespace {

constexpr std::size_t kMaxBundleBytes = 4 << 20;

// The rows go out from the batch's own memory, uncopied.
grpc::ByteBuffer Joined(Buffer head, Buffer rows) {
  auto* kept = new Buffer(std::move(rows));  // until gRPC has written it
  const std::array slices = {
      grpc::Slice(head.data(), head.size()),
      grpc::Slice(
          kept->data(), kept->size(), [](void* b) { delete static_cast<Buffer*>(b); }, kept)};
  return {slices.data(), slices.size()};
}

std::string ReadSystemBundle() {
  return ReadFile(net::FindSystemBundle().value_or(""), kMaxBundleBytes).value_or("");
}

// gRPC asks once, and its connections share the parsed bundle, which takes a megabyte.
grpc_ssl_roots_override_result GiveSystemBundle(char** pem) {
  *pem = gpr_strdup(ReadSystemBundle().c_str());
  return GRPC_SSL_ROOTS_OVERRIDE_OK;
}

Result<std::shared_ptr<grpc::ChannelCredentials>> CredentialsFor(const config::Target& target) {
  if (!target.zerobus_tls) return grpc::InsecureChannelCredentials();
  grpc::SslCredentialsOptions tls;
  if (target.route.ca_file.empty()) {
    RETURN_IF_ERROR(net::FindSystemBundle().status());
    static std::once_flag once;
    std::call_once(once, &grpc_set_ssl_roots_override_callback, &GiveSystemBundle);
    return grpc::SslCredentials(tls);
  }
  ASSIGN_OR_RETURN(tls.pem_root_certs, ReadTextFile(target.route.ca_file, kMaxBundleBytes));
  // With no text, gRPC would trust the host's authorities instead.
  tls.pem_root_certs += "\n" + (target.route.system_roots_too ? ReadSystemBundle() : "");
  return grpc::SslCredentials(tls);
}

// A channel is not used again after a failure, so the drainer's pauses are the only ones between
// attempts.
Result<std::shared_ptr<grpc::Channel>> Connect(const config::Target& target, ChannelMeter& meter) {
  grpc::ChannelArguments arguments;
  meter.Watch(arguments);
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  arguments.SetInt(GRPC_ARG_ENABLE_RETRIES, 0);
  // These pings only tune how much may be received, and that is just acks.
  arguments.SetInt(GRPC_ARG_HTTP2_BDP_PROBE, 0);
  // A refusal may quote the row. Past this limit, gRPC replaces it by an error of its own.
  arguments.SetInt(GRPC_ARG_MAX_METADATA_SIZE, 1 << 20);
  arguments.SetInt(GRPC_ARG_SERVICE_CONFIG_DISABLE_RESOLUTION, 1);
  const auto proxy = target.route.ProxyFor(target.zerobus_host, target.zerobus_port);
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, proxy ? 1 : 0);
  if (proxy)
    arguments.SetString(GRPC_ARG_HTTP_PROXY,
                        "http://" + net::HostAndPort(proxy->host, proxy->port));
  // Within the proxy's address, gRPC would trip over an @ in the password.
  if (proxy && !proxy->credentials.empty()) {
    arguments.SetString("grpc.http_connect_headers",
                        "Proxy-Authorization:" + proxy->Authorization());
  }
  arguments.SetUserAgentPrefix("forebay");
  ASSIGN_OR_RETURN(const auto credentials, CredentialsFor(target));
  return grpc::CreateCustomChannel(
      "dns:///" + net::HostAndPort(target.zerobus_host, target.zerobus_port), credentials,
      arguments);
}

struct Connection {
  explicit Connection(const config::Target& target) : meter(relay::ZerobusHop(target.section)) {}

  ChannelMeter meter;
  std::shared_ptr<grpc::Channel> channel;  // null until there is a token
  Instant left_at;
};

// What outlives a stream.
struct Table {
  config::Target target;
  std::string name;
  config::RecordType record_type;
  auth::Workspace workspace;
  std::function<void()> wake;
  std::unique_ptr<Connection> spare;  // of the last stream, if that ended well
};

// Zerobus ends a stream every few minutes, and a TLS handshake costs more than a quiet site's rows.
// But a carrier may silently forget a connection that has been idle.
std::unique_ptr<Connection> TakeConnection(Table& table) {
  constexpr Duration kLongestIdle = 30s;
  std::unique_ptr<Connection> spare = std::move(table.spare);
  if (spare && Now() < spare->left_at + kLongestIdle) return spare;
  return std::make_unique<Connection>(table.target);
}

// A task fetches the token and begins the call. The shared queue then serves its completions.
class Stream final : public relay::RowStream {
 public:
  Stream(Table& table, std::string descriptor)
      : table_(table),
        descriptor_(std::move(descriptor)),
        connection_(TakeConnection(table)),
        protocol_(table.record_type == config::RecordType::kArrow
                      ? MakeFlightProtocol()
                      : MakeRecordProtocol(table.record_type)),
        opening_(TokenPool(table.target.workspace_url), [this] { return Open(), kNever; }) {
    for (const Operation operation : {kStart, kWrite, kHalfClose, kRead, kFinish})
      tags_.at(operation) = [this, operation](bool ok) { OnCompleted(operation, ok); };
    // While the workspace is silent, a stream that needs nothing from it must not queue for it.
    table.workspace.has_fresh_token() ? Open() : opening_.Wake();
  }

  ~Stream() override {
    stop_.request_stop();
    opening_.End();
    const MutexLock lock(mutex_);
    if (pending_ > 0) context_.TryCancel();
    const bool ended_well = state_.opened && state_.ended && finished_.ok() && violation_.ok();
    while (pending_ > 0) all_completed_.wait(mutex_);
    if (!ended_well) return;
    connection_->left_at = Now();
    table_.spare = std::move(connection_);
  }

  relay::StreamState Poll() override {
    const MutexLock lock(mutex_);
    state_.writable = state_.opened && !writing_ && !finishing_ && !broken_;
    return state_;
  }

  void Send(Buffer batch, std::int64_t rows) override {
    const MutexLock lock(mutex_);
    if (broken_) return;
    has_sent_rows_ = true;
    Buffer head = protocol_->NextRequestHead(batch.size(), rows);
    Write(Joined(std::move(head), std::move(batch)));
  }

  void Finish() override {
    const MutexLock lock(mutex_);
    finishing_ = true;
    if (!writing_) HalfClose();
  }

 private:
  enum Operation : std::uint8_t { kStart, kWrite, kHalfClose, kRead, kFinish };

  void* Begin(Operation operation) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    ++pending_;
    return AsTag(tags_.at(operation));
  }

  void Write(const grpc::ByteBuffer& request) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    FOREBAY_CHECK(!std::exchange(writing_, true));
    call_->Write(request, Begin(kWrite));
  }

  void HalfClose() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    if (!broken_) call_->WritesDone(Begin(kHalfClose));
  }

  void Open() {
    const Result<std::string> token = table_.workspace.Token(stop_.get_token());
    table_.workspace.Disconnect();
    Result<std::shared_ptr<grpc::Channel>> channel = connection_->channel;
    if (!token.ok()) channel = token.status();
    if (token.ok() && !connection_->channel) channel = Connect(table_.target, connection_->meter);
    const MutexLock lock(mutex_);
    if (!channel.ok()) return End(channel.status());
    connection_->channel = *channel;
    token_ = *token;
    context_.AddMetadata("authorization", "Bearer " + token_);
    context_.AddMetadata("x-databricks-zerobus-table-name", table_.name);
    call_ = grpc::GenericStub(*channel).PrepareCall(&context_, protocol_->method(), &SharedQueue());
    call_->StartCall(Begin(kStart));
  }

  void OnCompleted(Operation operation, bool ok) {
    const MutexLock lock(mutex_);
    --pending_;
    if (operation == kRead) connection_->meter.Update();
    OnDone(operation, ok);
    if (pending_ > 0) return table_.wake();
    End(violation_);
    all_completed_.notify_all();
  }

  // `failure` is one that arose on this side. The server's status is in finished_.
  void End(const Status& failure) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    Ending ending{failure};
    if (failure.ok()) {
      const auto code = static_cast<Code>(finished_.error_code());
      if (code == Code::kUnauthenticated || code == Code::kPermissionDenied)
        table_.workspace.Forget();
      ending = Explain(code, finished_.error_message(), finished_.error_details(), table_.name,
                       state_.opened);
    }
    // The server's words are often all that names the cause, and as yet they can quote no row.
    if (!has_sent_rows_ && !finished_.ok() && !finished_.error_message().empty()) {
      ending.status = Fail(ending.status.code(), "{}. The answer was: {}", Message(ending.status),
                           Redacted(finished_.error_message(), {token_}));
    }
    broken_ = true;
    state_.ended = ending.status;
    state_.pause_at_least = ending.pause_at_least;
    table_.wake();
  }

  void OnDone(Operation operation, bool ok) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    broken_ = broken_ || !ok;
    if (operation == kWrite) {
      writing_ = false;
      if (finishing_) HalfClose();
    }
    if (operation != kStart && operation != kRead) return;
    if (!ok) {
      call_->Finish(&finished_, Begin(kFinish));
      return;
    }
    if (operation == kStart) Write(CreateRequest());
    if (operation == kRead && violation_.ok()) violation_ = TakeResponse();
    if (!violation_.ok()) context_.TryCancel();
    call_->Read(&response_, Begin(kRead));
  }

  grpc::ByteBuffer CreateRequest() const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    const grpc::Slice bytes(protocol_->FirstRequest(table_.name, descriptor_));
    return {&bytes, 1};
  }

  Status TakeResponse() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    grpc::Slice bytes;
    if (!response_.DumpToSingleSlice(&bytes).ok())
      return Fail(Code::kUnavailable, "Zerobus sent a malformed response");
    return protocol_->TakeResponse({reinterpret_cast<const char*>(bytes.begin()), bytes.size()},
                                   state_);
  }

  Table& table_;
  const std::string descriptor_;
  std::unique_ptr<Connection> connection_;
  std::array<zerobus::OnCompleted, 5> tags_;
  grpc::ClientContext context_;
  grpc::ByteBuffer response_;
  grpc::Status finished_;
  std::string token_;

  Mutex mutex_;
  const std::unique_ptr<Protocol> protocol_ ABSL_PT_GUARDED_BY(mutex_);
  std::unique_ptr<grpc::GenericClientAsyncReaderWriter> call_ ABSL_GUARDED_BY(mutex_);
  relay::StreamState state_ ABSL_GUARDED_BY(mutex_);
  int pending_ ABSL_GUARDED_BY(mutex_) = 0;
  bool has_sent_rows_ ABSL_GUARDED_BY(mutex_) = false;
  bool writing_ ABSL_GUARDED_BY(mutex_) = false;
  bool finishing_ ABSL_GUARDED_BY(mutex_) = false;
  // No operation may be started but the last read and Finish.
  bool broken_ ABSL_GUARDED_BY(mutex_) = false;
  Status violation_ ABSL_GUARDED_BY(mutex_);

  std::condition_variable_any all_completed_;
  std::stop_source stop_;
  Task opening_;
};

class TableSink final : public relay::Sink {
 public:
  TableSink(const config::Target& target, const std::string& table, config::RecordType record_type,
            std::function<void()> wake)
      : table_{target, table, record_type, auth::Workspace(target, table), std::move(wake)} {}

  std::unique_ptr<relay::RowStream> Open(std::string descriptor) override {
    return std::make_unique<Stream>(table_, std::move(descriptor));
  }

 private:
  Table table_;
};

}  // namespace

std::unique_ptr<relay::Sink> MakeSink(const config::Target& target, const std::string& table,
                                      config::RecordType record_type, std::function<void()> wake) {
  return std::make_unique<TableSink>(target, table, record_type, std::move(wake));
}

}  // namespace forebay::zerobus
