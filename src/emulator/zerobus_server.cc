#include "emulator/zerobus_server.h"

#include <grpcpp/security/server_credentials.h>
#include <grpcpp/server.h>
#include <grpcpp/server_builder.h>

#include <deque>

#include "base/files.h"
#include "base/worker.h"
#include "emulator/encoding.h"
#include "emulator/row_checker.h"
#include "emulator/zerobus_dialects.h"
#include "proto/flight.grpc.pb.h"
#include "proto/zerobus.grpc.pb.h"

namespace forebay::emulator {
namespace {

constexpr std::size_t kMaxMessageBytes = 10'485'760;

std::string Metadata(const grpc::CallbackServerContext& context, const char* name) {
  const auto found = context.client_metadata().find(name);
  if (found == context.client_metadata().end()) return "";
  return {found->second.data(), found->second.size()};
}

class Ticking {
 public:
  virtual ~Ticking() = default;
  // Acknowledges what is due, and says when to be called again. Needs the workspace's mutex.
  virtual Instant Tick() = 0;
};

// The workspace's mutex guards this and every stream's state.
struct Streams {
  Workspace& workspace;
  std::set<Ticking*> open;
  Signal tick;
};

// Deletes itself when gRPC is done with it.
template <typename Dialect>
class Stream final
    : public Ticking,
      public grpc::ServerBidiReactor<typename Dialect::Request, typename Dialect::Response> {
 public:
  using Response = typename Dialect::Response;

  Stream(Streams& streams, const grpc::CallbackServerContext& context)
      : streams_(streams),
        workspace_(streams.workspace),
        table_(LowerCase(Metadata(context, "x-databricks-zerobus-table-name"))) {
    const MutexLock lock(workspace_.mutex);
    streams_.open.insert(this);
    rotations_seen_ = workspace_.faults.rotate;
    ++workspace_.counters["stream_attempts"];
    if (const Status admitted = Admit(Metadata(context, "authorization")); !admitted.ok()) {
      End(admitted);
      return;
    }
    this->StartSendInitialMetadata();
    this->StartRead(&request_);
  }

  Instant Tick() override {
    workspace_.mutex.AssumeHeld();
    const ZerobusFaults faults = Faults();
    if (faults.outage) End(Numbered(Code::kUnavailable, "The service is unavailable", 6001));
    if (ending_ || !checker_ || faults.silence) return kNever;
    AcknowledgeDue();
    const bool worn =
        (faults.rotate_after_requests > 0 && next_offset_ >= faults.rotate_after_requests) ||
        acks_used_up_;
    if (close_at_ == kNever && (worn || workspace_.faults.rotate != rotations_seen_)) {
      close_at_ = Now() + std::chrono::milliseconds(faults.grace_ms);
      Send(Dialect::CloseSignal(acked_, faults.grace_ms));
    }
    if (half_closed_ && unacked_.empty()) End(Ok());
    if (Now() >= close_at_) {
      End(Numbered(Code::kUnavailable, "Stream timeout reached. Closing the stream", 6002));
    }
    return ending_ ? kNever : std::min(close_at_, unacked_.empty() ? kNever : unacked_.front().due);
  }

 private:
  struct Unacked {
    std::int64_t offset;
    std::int64_t count;
    bool cut_short;  // by ack_at_most_rows
    Instant due;
    Rows rows;
  };

  ZerobusFaults Faults() const ABSL_EXCLUSIVE_LOCKS_REQUIRED(workspace_.mutex) {
    const ZerobusFaults& faults = workspace_.faults;
    return faults.only_table.empty() || faults.only_table == table_ ? faults : ZerobusFaults();
  }

  Status Admit(const std::string& authorization) ABSL_EXCLUSIVE_LOCKS_REQUIRED(workspace_.mutex) {
    const ZerobusFaults faults = Faults();
    if (faults.outage) return Numbered(Code::kUnavailable, "The service is unavailable", 6001);
    if (faults.refuse_status != 0) {
      return Numbered(static_cast<Code>(faults.refuse_status), "Refused " + authorization,
                      faults.refuse_number);
    }
    const Token* token = workspace_.Bearer(authorization);
    if (token == nullptr) return Numbered(Code::kUnauthenticated, "Invalid " + authorization, 2);
    if (token->table != table_ || !workspace_.MayWrite(table_)) {
      return Numbered(Code::kPermissionDenied,
                      "Authorization token is missing MODIFY privilege for a table", 3);
    }
    if (Now() < workspace_.tables.at(table_).blocked_until)
      return Numbered(Code::kUnavailable, "Pipeline creation is temporarily blocked", 6006);
    return Ok();
  }

  Status Create() ABSL_EXCLUSIVE_LOCKS_REQUIRED(workspace_.mutex) {
    Table& table = workspace_.tables.at(table_);
    if (table.properties.contains("delta.feature.catalogManaged"))
      return Numbered(Code::kUnknown, "Failed to open table for write", 1022);
    ASSIGN_OR_RETURN(const std::string descriptor, dialect_.Open(request_, table_, *table.columns));
    auto checker = RowChecker::Make(*table.columns, descriptor, dialect_.record_type() == "json",
                                    workspace_.keep_rows);
    if (!checker.ok())
      return Numbered(Code::kInvalidArgument, Message(checker.status()),
                      checker.status().code() == Code::kNotFound ? 4033 : 4000);
    checker_ = *std::move(checker);
    ++table.counters[dialect_.record_type() + "_streams"];
    Send(Dialect::Opened());
    return Ok();
  }

  // Runs without the mutex.
  Result<Rows> Check(const ZerobusFaults& faults) {
    if (request_.ByteSizeLong() > kMaxMessageBytes) return Fail(Code::kOutOfRange, "Too large");
    ASSIGN_OR_RETURN(const std::vector<const std::string*> records,
                     dialect_.Records(request_, next_offset_));
    Rows rows;
    for (const std::string* record : records) {
      // Acks are cumulative, so one for any later row would cover those that were not taken.
      cut_short_ |= Dialect::kAcksRows && faults.ack_at_most_rows > 0 &&
                    taken_rows_ >= faults.ack_at_most_rows;
      if (cut_short_) break;
      Status status = checker_->Add(*record, rows);
      if (const std::string& text = faults.refuse_containing;
          !text.empty() && record->find(text) != std::string::npos) {
        status = Fail(static_cast<Code>(faults.refuse_row_status), "cannot take {}{}", text,
                      std::string(faults.refusal_bytes, '.'));
      }
      if (!status.ok())
        return Numbered(status.code(), "Record decoder/encoder error: " + Message(status), 4044);
      ++taken_rows_;
    }
    return rows;
  }

  Status Ingest() ABSL_EXCLUSIVE_LOCKS_REQUIRED(workspace_.mutex) {
    const ZerobusFaults faults = Faults();
    workspace_.mutex.unlock();
    Result<Rows> rows = Check(faults);
    workspace_.mutex.lock();
    Table& table = workspace_.tables.at(table_);
    if (!rows.ok()) table.CountRefusal();
    if (!rows.ok() || ending_) return rows.status();
    const auto keep_most = [&table](const char* name, std::int64_t value) {
      table.counters[name] = std::max(table.counters[name], value);
    };
    keep_most("most_rows_in_a_request", rows->count);
    keep_most("most_bytes_in_a_request", request_.GetCachedSize());
    keep_most("most_requests_in_flight", std::ssize(unacked_) + 1);
    table.counters["rows_received"] += rows->count;
    table.counters["message_bytes"] += request_.GetCachedSize();
    const std::int64_t count = rows->count;
    if (faults.keep_unacked) table.Commit(std::exchange(*rows, {}));
    unacked_.push_back({next_offset_++, count, cut_short_,
                        Now() + std::chrono::milliseconds(faults.ack_delay_ms), *std::move(rows)});
    return Ok();
  }

  void AcknowledgeDue() ABSL_EXCLUSIVE_LOCKS_REQUIRED(workspace_.mutex) {
    const std::int64_t before = acked_.offset;
    for (; !unacked_.empty() && unacked_.front().due <= Now(); unacked_.pop_front()) {
      const Unacked& request = unacked_.front();
      acks_used_up_ |= request.cut_short;
      if (request.count == 0) continue;
      workspace_.tables.at(table_).Commit(request.rows);
      acked_ = {request.offset, acked_.rows + request.count};
    }
    if (acked_.offset > before) Send(Dialect::Ack(acked_));
  }

  void OnReadDone(bool ok) override {
    const MutexLock lock(workspace_.mutex);
    if (ending_) return;
    half_closed_ = !ok;
    Status status = checker_ ? Ok() : Fail(Code::kInvalidArgument, "No create_stream request");
    if (ok) status = checker_ ? Ingest() : Create();
    if (!status.ok()) End(status);
    if (ok && !ending_) this->StartRead(&request_);
    if (Tick() != kNever) streams_.tick.Notify();
  }

  void Send(const Response& response) {
    outbox_.push_back(response);
    if (outbox_.size() == 1) this->StartWrite(&outbox_.front());
  }

  void OnWriteDone(bool ok) override {
    const MutexLock lock(workspace_.mutex);
    outbox_.pop_front();
    if (!ok) outbox_.clear();
    if (!outbox_.empty()) {
      this->StartWrite(&outbox_.front());
    } else if (ending_) {
      this->Finish(*ending_);
    }
  }

  // What has not been acknowledged is gone.
  void End(const Status& status) {
    if (ending_) return;
    unacked_.clear();
    ending_.emplace(static_cast<grpc::StatusCode>(status.code()), Message(status),
                    DetailsOf(status));
    if (outbox_.empty()) this->Finish(*ending_);
  }

  void OnCancel() override {
    const MutexLock lock(workspace_.mutex);
    End(Fail(Code::kCancelled, "Cancelled"));
  }

  void OnDone() override {
    {
      const MutexLock lock(workspace_.mutex);
      streams_.open.erase(this);
    }
    delete this;
  }

  Streams& streams_;
  Workspace& workspace_;
  const std::string table_;
  Dialect dialect_;
  typename Dialect::Request request_;
  std::unique_ptr<RowChecker> checker_;
  std::int64_t taken_rows_ = 0;
  bool cut_short_ = false;
  Acked acked_;
  bool acks_used_up_ = false;
  std::int64_t next_offset_ = 0;
  std::deque<Unacked> unacked_;
  std::deque<Response> outbox_;
  int rotations_seen_ = 0;
  Instant close_at_ = kNever;
  bool half_closed_ = false;
  std::optional<grpc::Status> ending_;
};

class RecordService final : public databricks::zerobus::Zerobus::CallbackService {
 public:
  explicit RecordService(Streams& streams) : streams_(streams) {}
  Stream<RecordDialect>::ServerBidiReactor* EphemeralStream(
      grpc::CallbackServerContext* context) override {
    return new Stream<RecordDialect>(streams_, *context);
  }

 private:
  Streams& streams_;
};

class FlightService final : public arrow::flight::protocol::FlightService::CallbackService {
 public:
  explicit FlightService(Streams& streams) : streams_(streams) {}
  Stream<FlightDialect>::ServerBidiReactor* DoPut(grpc::CallbackServerContext* context) override {
    return new Stream<FlightDialect>(streams_, *context);
  }

 private:
  Streams& streams_;
};

class ZerobusServer final : public Listener {
 public:
  explicit ZerobusServer(Workspace& workspace) : streams_{workspace} {
    workspace.on_change = [this] { streams_.tick.Notify(); };
  }
  ~ZerobusServer() override {
    if (server_) server_->Shutdown(std::chrono::system_clock::now());
  }

  Status Start(int port, const Certificate& tls) {
    auto credentials = grpc::InsecureServerCredentials();
    if (!tls.certificate_file.empty()) {
      grpc::SslServerCredentialsOptions options;
      auto& pair = options.pem_key_cert_pairs.emplace_back();
      ASSIGN_OR_RETURN(pair.private_key, ReadFile(tls.key_file, 1 << 20));
      ASSIGN_OR_RETURN(pair.cert_chain, ReadFile(tls.certificate_file, 1 << 20));
      credentials = grpc::SslServerCredentials(options);
    }
    grpc::ServerBuilder builder;
    builder.AddListeningPort(fmt::format("127.0.0.1:{}", port), credentials, &port_);
    builder.AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT, 0);
    builder.SetMaxReceiveMessageSize(4 * kMaxMessageBytes);
    builder.RegisterService(&records_);
    builder.RegisterService(&flight_);
    server_ = builder.BuildAndStart();
    return server_ ? Ok() : Fail(Code::kUnavailable, "cannot listen on port {}", port);
  }

  int port() const override { return port_; }

 private:
  Instant Tick() {
    const MutexLock lock(streams_.workspace.mutex);
    Instant next = kNever;
    for (Ticking* stream : streams_.open) next = std::min(next, stream->Tick());
    return next;
  }

  Streams streams_;
  RecordService records_{streams_};
  FlightService flight_{streams_};
  int port_ = 0;
  std::unique_ptr<grpc::Server> server_;
  Worker ticker_{"acks", streams_.tick, [this] { return Tick(); }};
};

}  // namespace

Result<std::unique_ptr<Listener>> ServeZerobus(Workspace& workspace, int port,
                                               const Certificate& tls) {
  auto server = std::make_unique<ZerobusServer>(workspace);
  RETURN_IF_ERROR(server->Start(port, tls));
  return server;
}

}  // namespace forebay::emulator
