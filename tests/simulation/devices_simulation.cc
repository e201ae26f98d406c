// Devices publish to the relay as their broker, through power cuts, cut links, reloads, a full
// volume and a failing disk.
#include <list>

#include "tests/simulation/broker_gateway.h"
#include "tests/simulation/simulation.h"

namespace forebay::simulation {
namespace {

// A client that keeps its session as the specification says. It has few packet ids, and takes each
// again as soon as it may. Its messages are numbered, or with `repeats_itself` all the same.
class Device {
 public:
  Device(BrokerGateway& gateway, int number)
      : gateway_(gateway),
        world_(gateway.world),
        name_(fmt::format("d{}", number)),
        qos_(number % 3),
        is_5_(world_.OneIn(2)),
        retains_(world_.OneIn(2)),
        repeats_itself_(qos_ == 2 && world_.OneIn(2)),
        window_(1 + world_.Below(6)) {}

  void Step(bool has_news) {
    while (const std::optional<std::string> packet = line_ ? line_->TakePacket() : std::nullopt)
      Take(*packet);
    if (line_ && !line_->is_closed && world_.Fault(150)) {
      // The broker may not notice, and a new connection then takes over.
      line_->is_cut = world_.OneIn(2);
      line_->reads = line_->is_cut;
      line_->unread.resize(world_.Below(std::ssize(line_->unread) + 1));
      was_cut_ = true;
      line_.reset();
    }
    if (!line_ || line_->is_closed) return Connect();
    if (!is_welcome_ || !has_news || std::ssize(in_flight_) >= window_ || world_.OneIn(3)) return;
    Message message{.number = ++published_, .id = 1};
    while (std::ranges::count(in_flight_, message.id, &Message::id) > 0) ++message.id;
    Send(message, /*again=*/false);
    if (qos_ > 0) in_flight_.push_back(message);
  }

  bool is_done() const { return is_welcome_ && in_flight_.empty() && line_->unread.empty(); }

  void CheckTheEnd() {
    const std::multiset<std::string>& stored = Stored();
    const auto distinct = std::ssize(std::set(stored.begin(), stored.end()));
    if (qos_ == 2)
      Require(std::ssize(stored) == published_, "a QoS 2 message is stored once", name_);
    if (qos_ > 0 && !repeats_itself_) Require(distinct == published_, "no message is lost", name_);
    if (qos_ == 0)
      Require(distinct == published_ || was_cut_ || stored.empty() || !gateway_.losses.empty(),
              "a missing QoS 0 message leaves a loss record", name_);
  }

  // What a new subscriber must get, or a later message. 0 if nothing.
  int least_retained() const { return retains_ && !repeats_itself_ ? retained_ : 0; }
  std::string topic() const { return "plant/" + name_; }

 private:
  struct Message {
    int number = 0;
    int id = 0;
    bool is_received = false;
  };

  std::string BodyOf(int number) const { return repeats_itself_ ? "on" : std::to_string(number); }

  const std::multiset<std::string>& Stored() {
    for (; seen_ < gateway_.stored.size(); ++seen_) {
      if (gateway_.stored[seen_].client_id == name_) stored_.insert(gateway_.stored[seen_].body);
    }
    return stored_;
  }

  void Connect() {
    line_ = gateway_.Dial();
    is_welcome_ = false;
    line_->unread = Packet(fmt::format(R"(10 "MQTT" {} "{}")",
                                       is_5_ ? "05 00 003C {11 FFFFFFFF}" : "04 00 003C", name_));
  }

  void Send(const Message& message, bool again) {
    if (message.is_received) {
      line_->unread += Packet(fmt::format("62 {:04x}", message.id));
      return;
    }
    line_->unread += Packet(fmt::format(R"({:02x} "{}" {} {} '{}')",
                                        0x30 | (again ? 8 : 0) | qos_ << 1 | (retains_ ? 1 : 0),
                                        topic(), qos_ > 0 ? fmt::format("{:04x}", message.id) : "",
                                        is_5_ ? "{}" : "", BodyOf(message.number)));
  }

  void Take(const std::string& packet) {
    const int type = static_cast<unsigned char>(packet[0]) >> 4;
    if (type == 13 || type == 14) return;
    if (type == 2) {
      if (packet[3] != 0) return;
      Require(packet[2] == 1 || !had_session_, "a session that was granted outlives a power cut",
              name_);
      is_welcome_ = had_session_ = true;
      for (const Message& message : in_flight_) Send(message, /*again=*/true);
      return;
    }
    const auto message = type == 7 ? std::ranges::find(in_flight_, packet[3], &Message::id)
                                   : std::ranges::find(in_flight_, false, &Message::is_received);
    Require(message != in_flight_.end() && message->id == packet[3],
            "acknowledgements come in order", name_);
    if (type != 7) {
      const std::multiset<std::string>& stored = Stored();
      Require(repeats_itself_ ? std::ssize(stored) >= message->number
                              : stored.contains(BodyOf(message->number)),
              "a message is acknowledged only after its sync", name_);
      retained_ = message->number;
    }
    if (type != 5) return void(in_flight_.erase(message));
    message->is_received = true;
    Send(*message, /*again=*/false);
  }

  BrokerGateway& gateway_;
  World& world_;
  const std::string name_;
  const int qos_;
  const bool is_5_;
  const bool retains_;
  const bool repeats_itself_;
  const std::int64_t window_;

  std::shared_ptr<BrokerGateway::Line> line_;
  bool is_welcome_ = false;
  bool had_session_ = false;
  bool was_cut_ = false;
  int published_ = 0;
  int retained_ = 0;
  std::list<Message> in_flight_;
  std::multiset<std::string> stored_;
  std::size_t seen_ = 0;  // of all that the gateway has stored
};

// A screen that subscribes and leaves a will, and whose packets are sometimes garbled.
void VisitAsAScreen(BrokerGateway& gateway) {
  World& world = gateway.world;
  const auto line = gateway.Dial();
  line->unread =
      Packet(fmt::format(
          R"(10 "MQTT" 05 {} 0005 {{11 {}}} "screen{}" {{18 00000002}} "panel/state" "off")",
          world.OneIn(2) ? "24" : "26", world.OneIn(2) ? "00000000" : "00000009", world.Below(3))) +
      Packet(R"(82 0001 {0B 07} "plant/#" 01 "+/state" 2E)") +
      Packet(R"(34 "panel/a" 0001 {} 'x')") + Packet(R"(A2 0002 {} "plant/#")") +
      Packet("62 0001") + Packet("40 0001") + Packet("E0 04");
  line->unread.resize(1 + world.Below(std::ssize(line->unread)));
  if (world.OneIn(2))
    line->unread[world.Below(std::ssize(line->unread))] ^= static_cast<char>(1 << world.Below(8));
  line->reads = !world.OneIn(4);
}

void CheckRetained(BrokerGateway& gateway, const Device& device) {
  if (device.least_retained() == 0) return;
  const auto line = gateway.Dial();
  line->unread = Packet(R"(10 "MQTT" 04 02 0000 "")") +
                 Packet(fmt::format(R"(82 0001 "{}" 00)", device.topic()));
  gateway.RunFor(1s);
  line->TakePacket();
  line->TakePacket();
  const std::string packet = line->TakePacket().value_or("");
  Require(!packet.empty() &&
              std::stoi(packet.substr(4 + device.topic().size())) >= device.least_retained(),
          "a retained message that was acknowledged outlives a power cut", device.topic());
}

}  // namespace

Summary SimulateDevices(std::uint64_t seed, bool narrate) {
  BrokerGateway gateway(seed, narrate);
  World& world = gateway.world;
  gateway.Boot();
  std::list<Device> devices;
  for (int number = 0; number < 6; ++number) devices.emplace_back(gateway, number);
  const auto step = [&](bool has_news) {
    world.clock.now += 1ms * world.Below(world.OneIn(20) ? 3000 : 30);
    for (Device& device : devices) device.Step(has_news);
    gateway.Serve();
    if (!world.Fault(2)) gateway.Commit();
  };
  world.faulty = true;
  for (int turn = 0; turn < 600; ++turn) {
    if (world.OneIn(50)) gateway.Boot();
    if (world.OneIn(200)) gateway.Reload();
    if (world.OneIn(60)) gateway.FillVolume(world.OneIn(3));
    if (world.OneIn(300)) gateway.disk_fails_until = world.Now() + 1s * world.Below(30);
    if (world.OneIn(30)) VisitAsAScreen(gateway);
    step(/*has_news=*/true);
  }
  world.faulty = false;
  gateway.FillVolume(false);
  gateway.disk_fails_until = {};
  const Instant limit = world.Now() + 5min;
  for (; !std::ranges::all_of(devices, &Device::is_done); step(/*has_news=*/false))
    Require(world.Now() < limit, "every device gets its acknowledgements in the end");
  gateway.RunFor(30s);
  Require(gateway.IsFine(), "the source is ok in the end");
  gateway.Boot();
  gateway.RunFor(1s);
  for (Device& device : devices) {
    device.CheckTheEnd();
    CheckRetained(gateway, device);
  }
  return {.trace = world.trace,
          .delivered = gateway.stored.size(),
          .losses = static_cast<int>(gateway.losses.size())};
}

}  // namespace forebay::simulation
