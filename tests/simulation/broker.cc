#include "tests/simulation/broker.h"

namespace forebay::simulation {
namespace {

// By their numbers in the specification.
enum Type {
  kConnect = 1,
  kPuback = 4,
  kSubscribe = 8,
  kUnsubscribe = 10,
  kPingreq = 12,
  kDisconnect = 14
};
constexpr std::size_t kMostInFlight = 20;

std::string TwoBytes(int number) {
  return {static_cast<char>(number >> 8), static_cast<char>(number)};
}

}  // namespace

struct Broker::Link {
  Instant up;
  Instant down;
  bool cut = false;
  // As the client sees it.
  std::optional<Status> connected;
  std::string arrived;
  bool ended = false;
  // As the broker sees it.
  bool closed = false;
  bool is_5 = false;
  std::string client_id;
  std::map<int, std::string> sent;  // bodies, by packet id

  std::string no_properties() const { return std::string(is_5 ? 1 : 0, '\0'); }
};

// A packet from the client. All of those here are short enough for a length of one byte.
struct Broker::Request {
  int type = 0;
  std::string rest;

  std::string Bytes(std::size_t count) {
    Require(count <= rest.size(), "a packet is whole");
    return std::exchange(rest, rest.substr(count)).substr(0, count);
  }
  int Byte() { return static_cast<unsigned char>(Bytes(1)[0]); }
  int Number() {
    const int high = Byte();
    return high << 8 | Byte();
  }
  std::string Text() { return Bytes(Number()); }
  void SkipProperties(const Link& link) { Bytes(link.is_5 ? Byte() : 0); }
};

class Broker::Socket final : public mqtt::Socket {
 public:
  Socket(Broker& broker, std::shared_ptr<Link> link) : broker_(broker), link_(std::move(link)) {}
  // What was written may still arrive, as after a kill, or not, as after a power cut.
  ~Socket() override {
    link_->cut |= broker_.world_.OneIn(2);
    Finish();
  }

  std::optional<Status> Connected() override { return link_->connected; }

  void Write(std::string_view bytes) override {
    for (Request all{.rest = std::string(bytes)}; !all.rest.empty();) {
      const int type = all.Byte() >> 4;
      const Request request{type, all.Bytes(all.Byte())};
      if (type == kPuback) {
        const std::string& body = link_->sent.at(Request(request).Number());
        Require(broker_.world_.synced.contains(body),
                "a message is acknowledged only after the sync", body);
      }
      Send([&broker = broker_, link = link_, request] { broker.Take(link, request); });
    }
  }

  Result<std::string_view> Read() override {
    if (link_->arrived.empty() && link_->ended) return Fail(Code::kUnavailable, "it was closed");
    // Packets need not arrive whole.
    const std::size_t most = broker_.world_.OneIn(4) ? 1 + broker_.world_.Below(50) : 1 << 17;
    read_ = link_->arrived.substr(0, most);
    link_->arrived.erase(0, most);
    return read_;
  }

  void Finish() override {
    Send([&broker = broker_, link = link_] { broker.HangUp(link); });
  }

 private:
  void Send(const std::function<void()>& arrive) {
    broker_.world_.Send(broker_.alive_, link_->up, [link = link_, arrive] {
      if (!link->cut && !link->closed) arrive();
    });
  }

  Broker& broker_;
  const std::shared_ptr<Link> link_;
  std::string read_;
};

std::unique_ptr<mqtt::Socket> Broker::Dial() {
  const auto link = std::make_shared<Link>();
  std::erase_if(links_, [](const auto& known) { return known.expired(); });
  links_.push_back(link);
  world_.Send(alive_, link->down, [this, link] {
    link->connected = world_.Now() < down_until ? Fail(Code::kUnavailable, "refused") : Ok();
  });
  return std::make_unique<Socket>(*this, link);
}

void Broker::Take(const std::shared_ptr<Link>& link, Request request) {
  if (request.type == kConnect) return Admit(link, request);
  Session& session = sessions_.at(link->client_id);
  if (request.type == kPingreq) return Reply(link, 0xD0, "");
  if (request.type == kDisconnect) return HangUp(link);
  const int id = request.Number();
  if (request.type == kPuback) {
    std::erase_if(session.kept, [id](const Kept& kept) { return kept.packet_id == id; });
    return;
  }
  request.SkipProperties(*link);
  if (request.type == kSubscribe) {
    session.filters.insert(request.Text());
    return Reply(link, 0x90, TwoBytes(id) + link->no_properties() + '\1');
  }
  Require(request.type == kUnsubscribe, "a subscriber sends only these packets");
  session.filters.erase(request.Text());
  Reply(link, 0xB0, TwoBytes(id) + std::string(link->is_5 ? 2 : 0, '\0'));
}

void Broker::Admit(const std::shared_ptr<Link>& link, Request& connect) {
  Require(connect.Text() == "MQTT", "a connection begins with the protocol's name");
  link->is_5 = connect.Byte() == 5;
  const bool clean = (connect.Byte() & 2) != 0;
  connect.Number();
  connect.SkipProperties(*link);
  link->client_id = connect.Text();
  if (forbidden_ids.contains(link->client_id)) {
    Reply(link, 0x20, TwoBytes(link->is_5 ? 0x87 : 5) + link->no_properties());
    return HangUp(link);
  }
  if (const auto old = sessions_.find(link->client_id); old != sessions_.end() && old->second.link)
    HangUp(std::shared_ptr(old->second.link));
  if (clean) sessions_.erase(link->client_id);
  const auto [entry, is_new] = sessions_.try_emplace(link->client_id);
  entry->second.persistent = !clean;
  entry->second.link = link;
  Reply(link, 0x20, TwoBytes(is_new ? 0 : 0x100) + link->no_properties());
}

void Broker::Reply(const std::shared_ptr<Link>& link, int first_byte, const std::string& rest) {
  std::string bytes(1, static_cast<char>(first_byte));
  std::size_t size = rest.size();
  for (; size >= 0x80; size >>= 7) bytes += static_cast<char>(size | 0x80);
  bytes += static_cast<char>(size) + rest;
  world_.Send(
      alive_, link->down,
      [link, bytes] {
        if (!link->cut) link->arrived += bytes;
      },
      bytes.size());
}

void Broker::HangUp(const std::shared_ptr<Link>& link) {
  link->closed = true;
  world_.Send(alive_, link->down, [link] { link->ended |= !link->cut; });
  const auto session = sessions_.find(link->client_id);
  if (session == sessions_.end() || session->second.link != link) return;
  session->second.link = nullptr;
  if (!session->second.persistent) sessions_.erase(session);
}

void Broker::Publish(const std::string& body) {
  for (auto& [id, session] : sessions_) {
    if (!session.filters.empty()) session.kept.push_back({body});
  }
}

void Broker::Step() {
  for (auto& [id, session] : sessions_) {
    for (std::size_t i = 0; session.link && i < std::min(kMostInFlight, session.kept.size()); ++i) {
      Kept& kept = session.kept[i];
      const bool resent = kept.packet_id != 0;
      if (!resent) kept.packet_id = ++session.last_id;
      if (!session.link->sent.try_emplace(kept.packet_id, kept.body).second) continue;
      Reply(session.link, resent ? 0x3A : 0x32,
            TwoBytes(1) + "t" + TwoBytes(kept.packet_id) + session.link->no_properties() +
                world_.EventOf(kept.body));
    }
  }
}

void Broker::CutLinks(bool silent) {
  for (const std::weak_ptr<Link>& known : links_) {
    const std::shared_ptr<Link> link = known.lock();
    if (!link) continue;
    link->cut = true;
    link->ended |= !silent;
    if (!silent) HangUp(link);
  }
}

void Broker::ForgetSessions() {
  CutLinks(/*silent=*/false);
  sessions_.clear();
}

std::vector<std::string> Broker::ids() const {
  std::vector<std::string> all;
  all.reserve(sessions_.size());
  for (const auto& [id, session] : sessions_) all.push_back(id);
  return all;
}

bool Broker::has_subscriber() const {
  return std::ranges::any_of(sessions_, [](const auto& s) { return !s.second.filters.empty(); });
}

std::int64_t Broker::unacknowledged() const {
  std::int64_t count = 0;
  for (const auto& [id, session] : sessions_) count += std::ssize(session.kept);
  return count;
}

bool Broker::is_connected(const std::string& id) const {
  return sessions_.contains(id) && sessions_.at(id).link != nullptr;
}

}  // namespace forebay::simulation
