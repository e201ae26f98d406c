// Publishes at QoS 1 to a broker on loopback, as fast as it acknowledges. It prints the messages a
// second, and the median microseconds from a PUBLISH to its PUBACK.
//
// Usage: publishers PORT CLIENTS IN_FLIGHT SECONDS TOPIC
#include <arpa/inet.h>
#include <netinet/tcp.h>
#include <sys/epoll.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <deque>

#include "base/descriptor.h"
#include "sources/mqtt/messages/packets.h"

namespace forebay::mqtt {
namespace {

// A CONNACK and a PUBACK of MQTT 3.1.1 both have this size.
constexpr std::size_t kReplyBytes = 4;

class Publisher {
 public:
  Publisher(int port, int number, std::string topic) : number_(number), topic_(std::move(topic)) {
    const sockaddr_in address{
        .sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
    const int on = 1;
    FOREBAY_CHECK(
        ::connect(socket(), reinterpret_cast<const sockaddr*>(&address), sizeof(address)) == 0);
    ::setsockopt(socket(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on));
    Write(EncodeConnect(Version::k311, {.client_id = fmt::format("p{}", number)}));
    FOREBAY_CHECK(Read() == 1);
  }

  int socket() const { return socket_.get(); }

  void Publish(std::size_t count) {
    std::string bytes;
    for (; count > 0; --count, ++sent_) {
      const std::string body = fmt::format(
          R"({{"device":"pump-{:03}","sample":{:9},"level":{:6.2f},"pressure":{:6.3f},"state":"running","unit":"kPa"}})",
          number_, sent_, sent_ * 7919 % 50'000 / 100.0, sent_ * 104'729 % 9'973 / 1000.0);
      bytes += EncodePublish(Version::k311, sent_ % 65'535 + 1,
                             {.topic = topic_, .body = body, .qos = 1});
      sent_at_.push_back(Now());
    }
    Write(bytes);
  }

  void OnReadable(std::vector<Duration>& waits) {
    const std::size_t acknowledged = Read();
    const Instant now = Now();
    for (std::size_t i = 0; i < acknowledged; ++i, sent_at_.pop_front())
      waits.push_back(now - sent_at_.front());
    Publish(acknowledged);
  }

 private:
  void Write(const std::string& bytes) const {
    FOREBAY_CHECK(::write(socket(), bytes.data(), bytes.size()) == std::ssize(bytes));
  }

  // Returns how many replies are complete.
  std::size_t Read() {
    std::array<char, 4096> bytes{};
    const ssize_t count = ::read(socket(), bytes.data(), bytes.size());
    FOREBAY_CHECK(count > 0);
    const std::size_t total = unfinished_ + count;
    unfinished_ = total % kReplyBytes;
    return total / kReplyBytes;
  }

  const Descriptor socket_{::socket(AF_INET, SOCK_STREAM, 0)};
  const int number_;
  const std::string topic_;
  std::uint32_t sent_ = 0;
  std::deque<Instant> sent_at_;
  std::size_t unfinished_ = 0;
};

void Run(int port, int clients, int in_flight, Duration span, const std::string& topic) {
  const Descriptor poller(::epoll_create1(0));
  std::deque<Publisher> publishers;
  for (int number = 0; number < clients; ++number) {
    epoll_event event{.events = EPOLLIN,
                      .data = {.ptr = &publishers.emplace_back(port, number, topic)}};
    FOREBAY_CHECK(::epoll_ctl(poller.get(), EPOLL_CTL_ADD, publishers.back().socket(), &event) ==
                  0);
  }
  const Instant end = Now() + span;
  for (Publisher& publisher : publishers) publisher.Publish(in_flight);
  std::vector<Duration> waits;
  std::array<epoll_event, 128> events{};
  while (Now() < end) {
    const int ready = ::epoll_wait(poller.get(), events.data(), events.size(), 100);
    for (int i = 0; i < ready; ++i)
      static_cast<Publisher*>(events.at(i).data.ptr)->OnReadable(waits);
  }
  std::ranges::sort(waits);
  fmt::print("{} {}\n", std::ssize(waits) / (span / 1s), Micros(waits.at(waits.size() / 2)));
}

}  // namespace
}  // namespace forebay::mqtt

// NOLINTNEXTLINE(bugprone-exception-escape): a wrong call may end it that way.
int main(int count, char** arguments) {
  FOREBAY_CHECK(count == 6);
  const auto number = [&](int index) { return std::stoi(arguments[index]); };
  forebay::mqtt::Run(number(1), number(2), number(3), std::chrono::seconds(number(4)),
                     arguments[5]);
}
