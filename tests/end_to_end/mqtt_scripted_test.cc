// The MQTT source against a broker that the test plays, for what Mosquitto cannot be made to do.
#include <netinet/in.h>
#include <openssl/ssl.h>
#include <poll.h>

#include "base/descriptor.h"
#include "tests/support/hex.h"
#include "tests/support/site.h"

namespace forebay::testing {
namespace {

constexpr int kConnect = 1;
constexpr int kPuback = 4;
constexpr int kSubscribe = 8;
constexpr int kPingreq = 12;
const std::string kSessionPresent = Hex("2002 0100");

// A PUBLISH of MQTT 3.1.1 at QoS 1.
std::string Publish(int id, const std::string& body, bool resent = false) {
  std::string packet(1, resent ? '\x3a' : '\x32');
  std::size_t size = 5 + body.size();
  for (; size >= 128; size >>= 7) packet += static_cast<char>(size | 128);
  return packet + static_cast<char>(size) + Hex("0001't'") + static_cast<char>(id >> 8) +
         static_cast<char>(id) + body;
}

class MqttScripted : public Site {
 protected:
  void SetUp() override {
    Site::SetUp();
    (void)std::signal(SIGPIPE, SIG_IGN);
    ASSERT_EQ(RunToEnd({"openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj",
                        "/CN=broker", "-addext", "subjectAltName=IP:127.0.0.1", "-keyout",
                        folder_ / "broker.key", "-out", folder_ / "broker.pem"})
                  .status,
              0);
    SSL_CTX_use_certificate_chain_file(context_.get(), (folder_ / "broker.pem").c_str());
    SSL_CTX_use_PrivateKey_file(context_.get(), (folder_ / "broker.key").c_str(), SSL_FILETYPE_PEM);
    const int port = FreePort();
    const int on = 1;
    ::setsockopt(listener_.get(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
    const sockaddr_in address{AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}};
    ASSERT_EQ(::bind(listener_.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address),
              0);
    ASSERT_EQ(::listen(listener_.get(), 1), 0);
    Source() = {
        {"type", "'mqtt'"},          {"broker", fmt::format("'mqtts://127.0.0.1:{}'", port)},
        {"ca_file", "'broker.pem'"}, {"mqtt_version", "'3.1.1'"},
        {"topics", "['t']"},         {"table", Quote(kTable)}};
  }

  // Ends the last connection, and takes the next one up to its CONNECT.
  void Accept() {
    socket_ = Descriptor();
    pollfd waiting{listener_.get(), POLLIN, 0};
    ASSERT_EQ(::poll(&waiting, 1, 60'000), 1);
    socket_ = Descriptor(::accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC));
    const timeval limit{60, 0};
    for (const int option : {SO_RCVTIMEO, SO_SNDTIMEO})
      ::setsockopt(socket_.get(), SOL_SOCKET, option, &limit, sizeof limit);
    tls_.reset(SSL_new(context_.get()));
    SSL_set_fd(tls_.get(), socket_.get());
    ASSERT_EQ(SSL_accept(tls_.get()), 1);
    ASSERT_TRUE(ReadUntil(kConnect));
  }
  // Up to 16 KiB go in one TLS record.
  void Write(const std::string& bytes) {
    SSL_write(tls_.get(), bytes.data(), static_cast<int>(bytes.size()));
  }
  // Grants subscriptions on the way. False if the connection ends first.
  bool ReadUntil(int type) {
    for (unsigned char header[2]; ReadExactly(header, 2);) {
      std::string rest(header[1], '\0');  // the relay's packets here are all short
      if (!ReadExactly(rest.data(), rest.size())) break;
      if (header[0] >> 4 == kSubscribe) Write(Hex("9003") + rest.substr(0, 2) + Hex("01"));
      if (header[0] >> 4 == type) return true;
    }
    return false;
  }
  bool ReadExactly(void* into, std::size_t size) {
    for (std::size_t done = 0, more = 0; done < size; done += more) {
      if (SSL_read_ex(tls_.get(), static_cast<char*>(into) + done, size - done, &more) != 1)
        return false;
    }
    return true;
  }

  Descriptor listener_{::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)};
  Descriptor socket_;
  std::unique_ptr<SSL_CTX, decltype(&SSL_CTX_free)> context_{SSL_CTX_new(TLS_server_method()),
                                                             &SSL_CTX_free};
  std::unique_ptr<SSL, decltype(&SSL_free)> tls_{nullptr, &SSL_free};
};

TEST_F(MqttScripted, MessagesInTheTlsRecordOfTheConnackAreAcknowledgedOnlyOnceStored) {
  // A commit then comes long after an early acknowledgement would.
  config_["wal"]["min_sync_interval_ms"] = "1000";
  Emulator("zerobus", {{"outage", true}});
  StartRelay();
  Accept();
  std::string record = kSessionPresent;
  for (int id = 1; id <= 5; ++id) record += Publish(id, "x");
  Write(record);
  ASSERT_TRUE(ReadUntil(kPuback));
  KillRelay();
  EXPECT_EQ(Pending(), 5);
}

TEST_F(MqttScripted, AStopAcknowledgesNothingThatAFullLogHasRefused) {
  config_["wal"]["max_size"] = "'16MiB'";
  Emulator("zerobus", {{"outage", true}});
  StartRelay();
  Accept();
  Write(kSessionPresent + Publish(1, "fits"));
  ASSERT_TRUE(ReadUntil(kPuback));
  Write(Publish(2, RandomBytes(12 << 20, 1)) + Publish(3, "behind it"));
  AWAIT(Printed("paused while the log"));
  StopRelay();
  EXPECT_FALSE(ReadUntil(kPuback));
  EXPECT_EQ(Pending(), 1);
}

TEST_F(MqttScripted, AResentMessageIsStoredOnceAndAnEqualNewOneAgain) {
  StartRelay();
  Accept();
  Write(kSessionPresent + Publish(1, "on") + Publish(2, "on"));
  AWAIT(Delivered() == 2);
  KillRelay();
  StartRelay();
  Accept();
  Write(kSessionPresent + Publish(1, "on", true) + Publish(2, "on", true) + Publish(3, "on", true));
  for (int id = 1; id <= 3; ++id) ASSERT_TRUE(ReadUntil(kPuback));
  ASSERT_TRUE(ReadUntil(kPingreq));
  Write(Hex("d000") + Publish(4, "off"));
  ASSERT_TRUE(ReadUntil(kPuback));
  Accept();
  Write(kSessionPresent + Publish(1, "on", true) + Publish(5, "last"));
  AWAIT(std::ranges::count(Column("body"), "last") == 1);
  std::map<int, std::string> bodies;
  for (const Json& row : Rows()) bodies[row["sequence_number"]] = row["body"];
  EXPECT_EQ(Json(bodies).dump(), R"([[0,"on"],[1,"on"],[2,"on"],[3,"off"],[4,"on"],[5,"last"]])");
}

}  // namespace
}  // namespace forebay::testing
