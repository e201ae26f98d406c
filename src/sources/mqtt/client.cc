#include "sources/mqtt/client.h"

#include <mosquitto.h>
#include <mqtt_protocol.h>
#include <poll.h>
#include <sys/socket.h>

#include <thread>

#include "base/descriptor.h"
#include "base/text.h"
#include "base/worker.h"
#include "net/socket_meter.h"

namespace forebay::mqtt {
namespace {

constexpr Duration kWelcomeTimeout = 20s;
constexpr Duration kLookForStopEvery = 100ms;
constexpr Duration kLongestClose = 1s;
// The relay reads nothing while it waits for a sync, so this many messages must cover that time.
constexpr std::uint16_t kReceiveMaximum = 4096;
constexpr std::size_t kMostBytesRead = 1 << 20;
constexpr std::uint32_t kSessionNeverExpires = 0xFFFFFFFF;

using Text = std::unique_ptr<char, decltype(&std::free)>;

void ReadProperties(const mosquitto_property* all, MqttMessage& message) {
  char* name = nullptr;
  char* value = nullptr;
  if (mosquitto_property_read_string(all, MQTT_PROP_CONTENT_TYPE, &value, false) != nullptr)
    message.content_type = Text(value, &std::free).get();
  for (bool skip = false; (all = mosquitto_property_read_string_pair(
                               all, MQTT_PROP_USER_PROPERTY, &name, &value, skip)) != nullptr;
       skip = true) {
    const Text owned_name(name, &std::free);
    const Text owned_value(value, &std::free);
    message.properties.emplace_back(name == nullptr ? "" : name, value == nullptr ? "" : value);
  }
}

bool Poll(int socket, int events, Duration patience) {
  pollfd wanted{socket, static_cast<short>(events), 0};
  return ::poll(&wanted, 1, static_cast<int>(std::max<std::int64_t>(0, Millis(patience)))) > 0;
}

// The library's handle, and what its callbacks have been told.
struct Connection {
  Connection(const std::string& client_id, bool clean) : handle(nullptr, &mosquitto_destroy) {
    static const int initialised = mosquitto_lib_init();
    FOREBAY_CHECK(initialised == MOSQ_ERR_SUCCESS);
    handle.reset(mosquitto_new(client_id.c_str(), clean, this));
    FOREBAY_CHECK(handle != nullptr);
    mosquitto_threaded_set(handle.get(), true);
    mosquitto_connect_v5_callback_set(handle.get(), &OnConnect);
    mosquitto_message_v5_callback_set(handle.get(), &OnMessage);
    mosquitto_disconnect_callback_set(
        handle.get(), [](mosquitto*, void* self, int code) { Of(self).disconnect_code = code; });
    mosquitto_subscribe_callback_set(
        handle.get(), [](mosquitto*, void* self, int id, int count, const int* granted) {
          Of(self).inbox.answers.emplace_back(id, count > 0 ? *granted : MQTT_RC_UNSPECIFIED);
        });
    mosquitto_unsubscribe_callback_set(handle.get(), [](mosquitto*, void* self, int id) {
      Of(self).inbox.answers.emplace_back(id, 0);
    });
    mosquitto_publish_v5_callback_set(
        handle.get(), [](mosquitto*, void* self, int id, int code, const mosquitto_property*) {
          Of(self).inbox.answers.emplace_back(id, code);
        });
    // Only these lines say why a TLS handshake failed.
    mosquitto_log_callback_set(handle.get(),
                               [](mosquitto*, void* self, int level, const char* line) {
                                 if (level == MOSQ_LOG_ERR && Of(self).first_error.empty())
                                   Of(self).first_error = line;
                               });
  }

  static Connection& Of(void* self) { return *static_cast<Connection*>(self); }

  static void OnConnect(mosquitto* /*handle*/, void* self, int code, int flags,
                        const mosquitto_property* properties) {
    Of(self).connect_code = code;
    Of(self).welcome.session_present = (flags & 1) != 0;
    std::uint32_t seconds = kSessionNeverExpires;
    mosquitto_property_read_int32(properties, MQTT_PROP_SESSION_EXPIRY_INTERVAL, &seconds, false);
    if (seconds != kSessionNeverExpires) Of(self).welcome.keeps_session_for = 1s * seconds;
  }

  static void OnMessage(mosquitto* /*handle*/, void* self, const mosquitto_message* from,
                        const mosquitto_property* properties) {
    const auto size = static_cast<std::size_t>(from->payloadlen);
    MqttMessage& message =
        Of(self).inbox.messages.emplace_back(MqttMessage{.topic = from->topic,
                                                         .qos = from->qos,
                                                         .retained = from->retain,
                                                         .too_large = size > kMaxBodyBytes});
    if (size > 0 && !message.too_large)
      message.body.assign(static_cast<const char*>(from->payload), size);
    ReadProperties(properties, message);
    Of(self).bytes += size + message.topic.size() + message.content_type.size();
    for (const auto& [name, value] : message.properties)
      Of(self).bytes += name.size() + value.size();
  }

  std::unique_ptr<mosquitto, decltype(&mosquitto_destroy)> handle;
  std::optional<int> connect_code;
  int disconnect_code = 0;
  std::string first_error;
  Client::Welcome welcome;
  Client::Inbox inbox;
  std::size_t bytes = 0;  // of its messages

  Latch dialled;
  std::pair<int, int> dial_result;  // with errno
};

class MosquittoClient final : public Client {
 public:
  MosquittoClient(const Options& options, const Session& session)
      : options_(options),
        persistent_(session.persistent),
        connection_(std::make_shared<Connection>(session.client_id, !session.persistent)) {}

  Status Open(const std::stop_token& stop) {
    RETURN_IF_ERROR(Configure());
    RETURN_IF_ERROR(Dial(stop));
    const Instant deadline = Now() + kWelcomeTimeout;
    Status status;
    while (!connection_->connect_code && status.ok()) {
      if (Now() >= deadline || stop.stop_requested())
        return Fail(Code::kDeadlineExceeded, "the broker at {} does not answer",
                    options_.address());
      status = Flush();
      if (!status.ok()) break;
      Poll(mosquitto_socket(handle()), POLLIN, kLookForStopEvery);
      status = Check(mosquitto_loop_read(handle(), 1));
    }
    if (connection_->connect_code.value_or(0) != 0)
      return ExplainRefusal(*connection_->connect_code);
    if (status.code() == Code::kUnavailable)
      return Fail(Code::kUnavailable,
                  "{}, before it had answered; check that port and whether it expects mqtts:// or "
                  "a client certificate",
                  Message(status));
    mosquitto_log_callback_set(handle(), nullptr);
    return status;
  }

  const Welcome& welcome() const override { return connection_->welcome; }

  Result<int> Subscribe(const std::string& filter, bool wants_retained) override {
    int id = 0;
    RETURN_IF_ERROR(
        Check(mosquitto_subscribe_v5(handle(), &id, filter.c_str(), 1,
                                     wants_retained ? 0 : MQTT_SUB_OPT_SEND_RETAIN_NEW, nullptr)));
    return id;
  }
  Result<int> Unsubscribe(const std::string& filter) override {
    int id = 0;
    RETURN_IF_ERROR(Check(mosquitto_unsubscribe(handle(), &id, filter.c_str())));
    return id;
  }
  Result<int> Publish(const MqttMessage& message) override {
    int id = 0;
    const int code = mosquitto_publish(handle(), &id, message.topic.c_str(),
                                       static_cast<int>(message.body.size()), message.body.data(),
                                       message.qos, message.retained);
    if (code == MOSQ_ERR_INVAL) return Invalid("that is not a topic to publish to");
    RETURN_IF_ERROR(Check(code));
    return id;
  }

  Inbox Read(Duration patience) override {
    Inbox& inbox = connection_->inbox;
    connection_->bytes = 0;
    // TLS may hold bytes that poll cannot see, so it waits only after a read that found nothing.
    if (drained_)
      Poll(mosquitto_socket(handle()), POLLIN | (mosquitto_want_write(handle()) ? POLLOUT : 0),
           patience);
    drained_ = false;
    for (int packets = 0; inbox.ended.ok() && !drained_ && packets < kReceiveMaximum &&
                          connection_->bytes < kMostBytesRead;
         ++packets) {
      const std::size_t before = inbox.messages.size();
      errno = 0;
      const int code = mosquitto_loop_read(handle(), 1);
      // Queueing a PUBACK can set that code too, when the library tries to wake a thread of its
      // own.
      drained_ = errno == EAGAIN && inbox.messages.size() == before;
      inbox.ended = Check(code);
    }
    if (inbox.ended.ok()) inbox.ended = Check(mosquitto_loop_misc(handle()));
    meter_.UpdateIfDue(options_.route.hop, mosquitto_socket(handle()));
    inbox.drained = drained_;
    return std::exchange(inbox, {});
  }

  Status Flush() override { return Check(mosquitto_loop_write(handle(), 1)); }

  // Closing a socket that has unread bytes resets it, and the broker may then discard what we sent.
  void Close() override {
    const Descriptor socket(::dup(mosquitto_socket(handle())));
    if (socket.get() < 0) return;
    const Instant deadline = Now() + kLongestClose;
    mosquitto_disconnect(handle());
    while (mosquitto_socket(handle()) >= 0 && Poll(socket.get(), POLLOUT, deadline - Now()) &&
           Flush().ok() && Now() < deadline) {
    }
    ::shutdown(socket.get(), SHUT_WR);
    std::array<char, 16 << 10> unread{};
    while (Now() < deadline && Poll(socket.get(), POLLIN, deadline - Now()) &&
           ::read(socket.get(), unread.data(), unread.size()) > 0) {
    }
  }

 private:
  mosquitto* handle() const { return connection_->handle.get(); }
  bool is_version_5() const { return options_.version == Options::Version::k5; }

  Status Configure() {
    const auto or_null = [](const std::string& text) {
      return text.empty() ? nullptr : text.c_str();
    };
    mosquitto_int_option(handle(), MOSQ_OPT_PROTOCOL_VERSION,
                         is_version_5() ? MQTT_PROTOCOL_V5 : MQTT_PROTOCOL_V311);
    mosquitto_int_option(handle(), MOSQ_OPT_RECEIVE_MAXIMUM, kReceiveMaximum);
    mosquitto_int_option(handle(), MOSQ_OPT_TCP_NODELAY, 1);
    RETURN_IF_ERROR(Check(mosquitto_username_pw_set(handle(), or_null(options_.username),
                                                    or_null(options_.password.get()))));
    if (!options_.tls) return Ok();
    const std::string& ca_file = options_.route.ca_file;
    const net::Roots roots =
        ca_file.empty() || options_.route.system_roots_too ? net::SystemRoots() : net::Roots();
    // OpenSSL would otherwise ask the terminal for an encrypted key's password.
    const auto no_password = [](char*, int, int, void*) { return 0; };
    if (mosquitto_tls_set(handle(), or_null(ca_file.empty() ? roots.file : ca_file),
                          or_null(roots.folder), or_null(options_.client_certificate_file),
                          or_null(options_.client_key_file), no_password) == MOSQ_ERR_SUCCESS)
      return Ok();
    return Fail(Code::kFailedPrecondition,
                "ca_file, or the client's certificate or key, cannot be read");
  }

  // The only call that takes MQTT 5's properties blocks, perhaps for minutes. So it runs on a
  // thread that a stop can leave behind.
  Status Dial(const std::stop_token& stop) {
    std::thread dialler([connection = connection_, options = options_,
                         asks_to_be_kept = persistent_ && is_version_5()] {
      mosquitto_property* properties = nullptr;
      if (asks_to_be_kept)
        mosquitto_property_add_int32(&properties, MQTT_PROP_SESSION_EXPIRY_INTERVAL,
                                     kSessionNeverExpires);
      const int code =
          mosquitto_connect_bind_v5(connection->handle.get(), options.host.c_str(), options.port,
                                    static_cast<int>(options.keepalive / 1s), nullptr, properties);
      connection->dial_result = {code, errno};
      mosquitto_property_free_all(&properties);
      connection->dialled.Set();
    });
    while (!connection_->dialled.WaitUntil(Now() + kLookForStopEvery)) {
      if (!stop.stop_requested()) continue;
      dialler.detach();
      return Fail(Code::kUnavailable, "the relay is stopping");
    }
    dialler.join();
    const auto [code, error] = connection_->dial_result;
    if (code != MOSQ_ERR_ERRNO && code != MOSQ_ERR_EAI) return Check(code);
    return Fail(Code::kUnavailable, "cannot connect to the broker at {}: {}", options_.address(),
                code == MOSQ_ERR_EAI ? "its name is not found" : ErrnoText(error));
  }

  Status Check(int code) const {
    const int error = errno;
    const int reason = connection_->disconnect_code;
    if (reason == MQTT_RC_SESSION_TAKEN_OVER)
      return Fail(Code::kAborted, "another client has connected with the same id");
    if (reason >= MQTT_RC_UNSPECIFIED)
      return Fail(Code::kUnavailable, "the broker at {} disconnected: {}", options_.address(),
                  DescribeRefusal(reason));
    if (code == MOSQ_ERR_SUCCESS) return Ok();
    if (options_.tls && !connection_->connect_code &&
        (code == MOSQ_ERR_TLS || !connection_->first_error.empty())) {
      return Fail(Code::kFailedPrecondition,
                  "TLS with the broker at {} failed ({}); check ca_file, the broker's name and the "
                  "client's certificate",
                  options_.address(), Printable(connection_->first_error));
    }
    return Fail(Code::kUnavailable, "the connection to the broker at {} ended ({})",
                options_.address(),
                code == MOSQ_ERR_ERRNO       ? ErrnoText(error)
                : code == MOSQ_ERR_KEEPALIVE ? "it went silent"
                : code == MOSQ_ERR_CONN_LOST ? "it was closed"
                                             : mosquitto_strerror(code));
  }

  Status ExplainRefusal(int code) const {
    const std::string said = fmt::format(
        "the broker at {} refused the connection: {}", options_.address(),
        code >= MQTT_RC_UNSPECIFIED ? DescribeRefusal(code) : mosquitto_connack_string(code));
    switch (code) {
      case CONNACK_REFUSED_PROTOCOL_VERSION:
      case MQTT_RC_UNSUPPORTED_PROTOCOL_VERSION:
        return Fail(Code::kFailedPrecondition, R"({}; set mqtt_version = "{}")", said,
                    is_version_5() ? "3.1.1" : "5");
      case CONNACK_REFUSED_IDENTIFIER_REJECTED:
      case MQTT_RC_CLIENTID_NOT_VALID:
        return Fail(Code::kFailedPrecondition, "{}; set a client_id that it allows", said);
      case CONNACK_REFUSED_BAD_USERNAME_PASSWORD:
      case CONNACK_REFUSED_NOT_AUTHORIZED:
      case MQTT_RC_BAD_USERNAME_OR_PASSWORD:
      case MQTT_RC_NOT_AUTHORIZED:
      case MQTT_RC_BANNED:
        return Fail(Code::kPermissionDenied,
                    "{}; check username and password, or the client's certificate", said);
      default:
        return Fail(Code::kUnavailable, "{}", said);
    }
  }

  net::SocketMeter meter_;
  const Options options_;
  const bool persistent_;
  const std::shared_ptr<Connection> connection_;
  bool drained_ = false;
};

}  // namespace

Result<std::unique_ptr<Client>> Client::Connect(const Options& options, const Session& session,
                                                const std::stop_token& stop) {
  auto client = std::make_unique<MosquittoClient>(options, session);
  RETURN_IF_ERROR(client->Open(stop));
  return client;
}

std::string DescribeRefusal(int code) { return Lower(mosquitto_reason_string(code)); }

}  // namespace forebay::mqtt
