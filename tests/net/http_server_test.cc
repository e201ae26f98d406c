#include "net/http_server.h"

#include <netinet/in.h>
#include <sys/socket.h>

#include <future>
#include <thread>

#include "base/descriptor.h"
#include "base/text.h"
#include "net/byte_stream.h"
#include "net/http_client.h"
#include "tests/support/basics.h"
#include "tests/support/process.h"

namespace forebay::testing {
namespace {

using ::testing::EndsWith;
using ::testing::StartsWith;

std::string PostOf(const std::string& body, const std::string& headers = "") {
  return fmt::format("POST /a HTTP/1.1\r\n{}Content-Length: {}\r\n\r\n{}", headers, body.size(),
                     body);
}

// Reads until `text` has come, or the connection has ended.
std::string ReadThrough(net::ByteStream& stream, const std::string& text) {
  std::string all;
  EXPECT_TRUE(Eventually([&] {
    const auto piece = stream.Exchange(Now() + 100ms);
    all += piece.value_or("");
    return !piece.ok() || all.find(text) != std::string::npos;
  }));
  return all;
}

std::string ReadToEnd(net::ByteStream& stream) { return ReadThrough(stream, "no answer has this"); }

// A server that answers each request with its body.
class EchoServer : public ::testing::Test {
 protected:
  void Start() { server_ = Must(net::HttpServer::Start(options_, handlers_)); }

  void MakeCertificate() {
    options_.certificate_file = route_.ca_file = folder_ / "certificate.pem";
    options_.key_file = folder_ / "key.pem";
    ASSERT_EQ(RunToEnd({"openssl", "req", "-x509", "-newkey", "ed25519", "-nodes", "-subj",
                        "/CN=test", "-addext", "subjectAltName=IP:127.0.0.1", "-keyout",
                        options_.key_file, "-out", options_.certificate_file})
                  .status,
              0);
  }
  bool tls() const { return !options_.certificate_file.empty(); }

  // The bytes go out once the stream is read.
  std::unique_ptr<net::ByteStream> Send(const std::string& bytes) const {
    auto stream = Must(net::Dial({"127.0.0.1", server_->port(), tls(), route_}));
    stream->Write(bytes);
    return stream;
  }
  // Without TLS, whatever the server speaks.
  Descriptor SendPlainly(const std::string& bytes) const {
    Descriptor socket(::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
    const sockaddr_in address{AF_INET, htons(server_->port()), {htonl(INADDR_LOOPBACK)}};
    EXPECT_EQ(::connect(socket.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address),
              0);
    ::send(socket.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL);
    return socket;
  }
  Result<net::HttpResponse> Post(const std::string& body) const {
    const std::string url =
        fmt::format("{}://127.0.0.1:{}/a", tls() ? "https" : "http", server_->port());
    return net::HttpClient({route_}).Send({"POST", url, {}, body});
  }

  const Scratch folder_;
  net::Route route_;
  net::ServerOptions options_;
  net::Handlers handlers_{[](net::HttpRequest request, const net::Respond& respond) {
    respond({200, {}, std::move(request.body)});
  }};
  std::unique_ptr<net::HttpServer> server_;
};

class HttpServing : public EchoServer, public ::testing::WithParamInterface<bool> {
 protected:
  void SetUp() override {
    if (GetParam()) MakeCertificate();
  }
};
INSTANTIATE_TEST_SUITE_P(Over, HttpServing, ::testing::Bool(),
                         [](const auto& run) { return run.param ? "Tls" : "Tcp"; });

TEST_P(HttpServing, RequestsSentTogetherAreAnsweredInOrder) {
  Start();
  // The first is larger than one read, so the rest wait inside OpenSSL and not in the socket.
  const std::string large(5000, 'x');
  const auto stream = Send(PostOf(large) +
                           "POST /a HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n"
                           "2\r\ntw\r\n1\r\no\r\n0\r\n\r\n" +
                           PostOf("three", "Connection: close\r\n"));
  const std::string answers = ReadToEnd(*stream);
  EXPECT_EQ(CountOf(answers, "HTTP/1.1 200 OK"), 3);
  EXPECT_THAT(answers, ::testing::ContainsRegex("xxHTTP.*twoHTTP.*connection: close.*three$"));
}

TEST_P(HttpServing, ABodyLargerThanTheSocketsBuffersCrossesBothWays) {
  Start();
  const std::string body = RandomBytes(12 << 20, 1);
  EXPECT_TRUE(Must(Post(body)).body == body);
}

TEST_P(HttpServing, ARefusalReachesAClientThatIsStillSending) {
  options_.max_body_bytes = 10;
  Start();
  EXPECT_THAT(ReadToEnd(*Send(PostOf(std::string(1 << 20, 'x')))), StartsWith("HTTP/1.1 413 "));
  EXPECT_THAT(ReadToEnd(*Send("what?\r\n\r\n")), StartsWith("HTTP/1.1 400 "));
  EXPECT_THAT(ReadToEnd(*Send(PostOf("x", "A: " + std::string(20'000, 'a') + "\r\n"))),
              StartsWith("HTTP/1.1 400 "));
  EXPECT_EQ(Must(Post("0123456789")).status, 200);
}

TEST_P(HttpServing, TheHeadIsScreenedBeforeTheBodyIsAskedFor) {
  handlers_.screen = [](const net::HttpRequest& head) {
    EXPECT_EQ(head.sender, "127.0.0.1");
    return head.headers.contains("token") ? std::nullopt : std::optional(net::Refusal(401, "no"));
  };
  Start();
  const std::string head = "PUT /a HTTP/1.1\r\nExpect: 100-continue\r\nContent-Length: 4\r\n";
  EXPECT_THAT(ReadToEnd(*Send(head + "\r\n")), StartsWith("HTTP/1.1 401 "));
  const auto stream = Send(head + "Token: 1\r\n\r\n");
  EXPECT_EQ(ReadThrough(*stream, "\r\n\r\n"), "HTTP/1.1 100 Continue\r\n\r\n");
  stream->Write("body");
  EXPECT_THAT(ReadThrough(*stream, "body"), StartsWith("HTTP/1.1 200 "));
}

TEST_P(HttpServing, IdleAndSlowClientsCannotStarveTheRest) {
  options_.max_connections = 1000;
  Start();
  std::vector<Descriptor> nuisances;
  for (int i = 0; i < 100; ++i) {
    for (const char* bytes : {"", "POST /a HTTP/1.1\r\nHost:",
                              "POST /a HTTP/1.1\r\nContent-Length: 8000000\r\n\r\npart"})
      nuisances.push_back(SendPlainly(bytes));
  }
  EXPECT_EQ(Must(Post("x")).body, "x");
}

TEST_P(HttpServing, MoreSilentClientsThanMayShakeHandsAtOnceKeepNobodyOut) {
  options_.max_connections = 1000;
  options_.quiet_timeout = 1h;
  Start();
  std::vector<Descriptor> silent;
  while (silent.size() < 300) silent.push_back(SendPlainly(""));
  EXPECT_EQ(Must(Post("x")).body, "x");
}

TEST_P(HttpServing, AClientThatFallsSilentIsClosed) {
  options_.quiet_timeout = options_.idle_timeout = 1s;
  Start();
  const Descriptor silent = SendPlainly("");
  EXPECT_THAT(ReadToEnd(*Send(PostOf("one") + "POST /a HTTP/1.1\r\n")), EndsWith("one"));
  char byte = 0;
  EXPECT_EQ(::recv(silent.get(), &byte, 1, 0), 0);
}

TEST_P(HttpServing, UploadsPastTheLimitOnMemoryTakeTurnsAndAllArrive) {
  options_.max_buffered_bytes = 100'000;
  Start();
  std::vector<std::jthread> senders;
  senders.reserve(8);
  for (int i = 0; i < 8; ++i) {
    senders.emplace_back([this, i] {
      const std::string body = RandomBytes(1 << 20, i);
      EXPECT_TRUE(Post(body).value_or(net::HttpResponse()).body == body);
    });
  }
}

TEST_P(HttpServing, AnAnswerToAClientThatHasGoneHarmsNobody) {
  std::promise<net::Respond> held;
  handlers_.on_request = [&held](const net::HttpRequest& request, const net::Respond& respond) {
    request.body == "hold" ? held.set_value(respond) : respond({});
  };
  Start();
  auto respond = held.get_future();
  auto stream = Send(PostOf("hold"));
  AWAIT(stream->Exchange(Now() + 10ms).ok() && respond.wait_for(0s) == std::future_status::ready);
  stream.reset();
  // The first part of this resets the connection, so that the next meets a broken pipe.
  respond.get()({200, {}, std::string(1 << 20, 'x')});
  EXPECT_EQ(Must(Post("x")).status, 200);
}

TEST_F(EchoServer, AReloadedCertificateServesNewConnectionsAndKeepsTheOldOnes) {
  MakeCertificate();
  Start();
  const auto earlier = Send(PostOf("one"));
  EXPECT_THAT(ReadThrough(*earlier, "one"), EndsWith("one"));
  folder_.Write("key.pem", "not a key");
  EXPECT_EQ(server_->ReloadCertificate(options_.certificate_file, options_.key_file).code(),
            Code::kFailedPrecondition);
  EXPECT_EQ(Must(Post("x")).status, 200);
  MakeCertificate();
  EXPECT_EQ(Post("x").status().code(), Code::kUnauthenticated);
  ASSERT_OK(server_->ReloadCertificate(options_.certificate_file, options_.key_file));
  AWAIT(Post("x").ok());
  earlier->Write(PostOf("two"));
  EXPECT_THAT(ReadThrough(*earlier, "two"), EndsWith("two"));
}

TEST_F(EchoServer, APortThatIsTakenIsNamed) {
  Start();
  options_.port = server_->port();
  EXPECT_THAT(Message(net::HttpServer::Start(options_, handlers_).status()),
              StartsWith(fmt::format("cannot listen on 127.0.0.1:{}", options_.port)));
}

// The server plays the proxy, and is also the place that the tunnel is asked for.
TEST_F(EchoServer, AProxysAnswerToConnectIsUnderstood) {
  handlers_.on_request = [](const net::HttpRequest& request, const net::Respond& respond) {
    EXPECT_EQ(request.method, "CONNECT");
    const std::string login =
        *FromBase64(net::Header(request.headers, "proxy-authorization").substr(6));
    const int status = *ParseNumber<int>(Split(login, ':').front());
    respond({status, {}, status == 200 ? "" : "<html>No.</html>"});
  };
  Start();
  const auto outcome = [&](int status) {
    const net::Route route{
        .proxy = net::Proxy{"127.0.0.1", server_->port(), fmt::format("{}:x", status)}};
    return net::Probe({"127.0.0.1", server_->port(), false, route}, 60s).second.code();
  };
  EXPECT_EQ(outcome(200), Code::kOk);
  EXPECT_EQ(outcome(407), Code::kUnauthenticated);
  EXPECT_EQ(outcome(403), Code::kPermissionDenied);
  EXPECT_EQ(outcome(502), Code::kUnavailable);
}

}  // namespace
}  // namespace forebay::testing
