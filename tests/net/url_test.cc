#include "net/url.h"

#include "tests/support/basics.h"

namespace forebay::testing {
namespace {

TEST(Url, IsTakenApartAsPeoplePasteIt) {
  const net::Url url = Must(net::ParseUrl(" HTTPS://Host.Example:8443/a/b/?o=1 ", "http"));
  EXPECT_EQ(url.Base(), "https://host.example:8443/a/b");
  EXPECT_EQ(url.query, "o=1");
  EXPECT_EQ(Must(net::ParseUrl("[::1]:80", "http")).host, "::1");
  EXPECT_EQ(Must(net::ParseUrl("host", "https")).PortOrUsual(), 443);
  for (const char* text : {"http://u:SECRET@host", "http://host:SECRET", "http://SECRET x"}) {
    EXPECT_THAT(Message(net::ParseUrl(text, "http").status()),
                ::testing::AllOf(HasSubstr("not a valid"), Not(HasSubstr("SECRET"))));
  }
}

TEST(Url, AQueryIsReadAsSendersWriteIt) {
  const std::string query = "a=1&a=2&two+words=x%2By+z&flag&&sum=1=1&raw[0]=ä|%&nul=%00";
  EXPECT_EQ(net::QueryParameter(query, "a"), "1");
  EXPECT_EQ(net::QueryParameter(query, "two words"), "x+y z");
  EXPECT_EQ(net::QueryParameter(query, "flag"), "");
  EXPECT_EQ(net::QueryParameter(query, "sum"), "1=1");
  EXPECT_EQ(net::QueryParameter(query, "raw[0]"), "ä|%");
  EXPECT_EQ(net::QueryParameter(query, "nul"), std::string(1, '\0'));
  EXPECT_EQ(net::QueryParameter(query, "A"), std::nullopt);
  EXPECT_EQ(net::QueryParameter({}, "a"), std::nullopt);
}

TEST(Url, OnlyThisMachineIsLoopback) {
  for (const char* host : {"localhost", "127.0.0.1", "127.9.9.9", "::1"})
    EXPECT_TRUE(net::IsLoopback(host)) << host;
  for (const char* host :
       {"", "0.0.0.0", "::", "128.0.0.1", "127.0.0.1.example", "localhost.example"})
    EXPECT_FALSE(net::IsLoopback(host)) << host;
}

TEST(Url, ANetworkHoldsTheAddressesOfItsPrefix) {
  for (const char* network : {"10.1.2.3/32", "10.1.2.2/31", "10.9.9.9/8", "0.0.0.0/0"})
    EXPECT_TRUE(net::IsInNetwork("10.1.2.3", network)) << network;
  for (const char* network : {"10.1.2.2/32", "10.1.2.4/30", "10.1.2.3/33", "10.1.2.3/", "x/8", ""})
    EXPECT_FALSE(net::IsInNetwork("10.1.2.3", network)) << network;
  for (const char* host : {"::1", "host"})
    EXPECT_FALSE(net::IsInNetwork(host, "0.0.0.0/0")) << host;
}

TEST(Url, AHostIsOnSiteByItsAddressOrItsDomain) {
  for (const char* host : {"127.0.0.1", "10.1.2.3", "172.31.0.1", "192.168.0.9", "::1", "fd00::1",
                           "broker", "Broker.LOCAL"})
    EXPECT_TRUE(net::IsOnSite(host)) << host;
  for (const char* host : {"172.32.0.1", "203.0.113.5", "2001:db8::1", "broker.example.com"})
    EXPECT_FALSE(net::IsOnSite(host)) << host;
}

}  // namespace
}  // namespace forebay::testing
