#include <array>
#include <random>

#include "amqp/connection.h"
#include "sources/eventhubs/options.h"
#include "tests/support/site.h"

namespace forebay::testing {
namespace {

using Amqp = Site;

TEST_F(Amqp, ALinkMayBeDroppedBeforeThePeerHasAnswered) {
  const auto hub =
      Must(eventhubs::ParseHubAccess(settings_["EVENTHUB_CONNECTION_STRING"], "events", false));
  const auto stream = Must(net::Dial({.host = hub.host, .port = hub.port, .tls = false}));
  amqp::Connection connection(*stream, hub.host,
                              [](const amqp::Error& error) { return Invalid(error.condition); });
  std::mt19937 random(1);
  std::array<std::unique_ptr<amqp::Link>, 4> links;
  for (int step = 0; step < 3000; ++step) {
    auto& link = links.at(random() % links.size());
    link.reset();
    // The second is refused, for want of a token.
    const char* address =
        random() % 2 == 0 ? "$management" : "events/ConsumerGroups/g/Partitions/0";
    if (random() % 2 == 0) link = connection.Open({.address = address});
    if (link) link->Grant(1);
    if (random() % 2 == 0) {
      ASSERT_EQ(connection.Pump(Now() + random() % 2 * 200us), Ok()) << "at step " << step;
    }
  }
  bool attached = false;
  const auto last =
      connection.Open({.address = "$management", .on_attached = [&] { attached = true; }});
  AWAIT(!connection.Pump(Now() + 10ms).ok() || attached);
  EXPECT_TRUE(attached);
}

}  // namespace
}  // namespace forebay::testing
