#include "sources/mqtt/broker/retained.h"

#include "sources/mqtt/broker/limits.h"
#include "sources/mqtt/messages/fields.h"

namespace forebay::mqtt::broker {

Retained::Retained(const relay::Port& port, PostOffice& office)
    : memos_(port.state().Open("retained")),
      clock_(port.clock()),
      most_bytes_(MostRetainedBytes(port.log_size())),
      office_(office) {}

// A memo is the time of its writing in seconds since 1970, and the message with the lifetime that
// it had left.
Status Retained::Load() {
  return memos_.ForEach([this](const storage::Memo& memo) {
    Fields fields{memo.value};
    const std::int64_t age_s = clock_.WallMicros() / 1'000'000 - fields.Integer(4);
    std::optional<Publish> publish = Deserialize(fields.rest);
    if (!publish) return;
    if (publish->lifetime_s) {
      // A clock that has gone back cannot show that the message is still fresh.
      if (age_s < 0 || age_s > *publish->lifetime_s)
        return void(changed_.insert(publish->message.topic));
      *publish->lifetime_s -= age_s;
    }
    // They all stay, even if the log's cap has become smaller.
    const SharedPost post = office_.MakePost(*publish, clock_.Now());
    if (by_topic_.emplace(post->topic, post).second) bytes_ += post->bytes();
  });
}

void Retained::Remove(const std::string& topic) {
  const auto found = by_topic_.find(topic);
  if (found == by_topic_.end()) return;
  changed_.insert(topic);
  bytes_ -= found->second->bytes();
  by_topic_.erase(found);
}

bool Retained::Keep(SharedPost post) {
  Remove(post->topic);
  if (post->body.empty()) return true;
  if (bytes_ + post->bytes() > most_bytes_) return false;
  changed_.insert(post->topic);
  bytes_ += post->bytes();
  const std::string_view topic = post->topic;
  by_topic_.emplace(topic, std::move(post));
  return true;
}

std::vector<SharedPost> Retained::Find(std::string_view filter) const {
  // "a/#" matches "a" too, so the slash is no part of what every match begins with.
  std::string_view start = filter.substr(0, filter.find_first_of("+#"));
  if (start.ends_with('/')) start.remove_suffix(1);
  std::vector<SharedPost> found;
  for (auto next = by_topic_.lower_bound(start);
       next != by_topic_.end() && next->first.starts_with(start); ++next) {
    if (Matches(filter, next->first)) found.push_back(next->second);
  }
  return found;
}

void Retained::RemoveExpired() {
  const Instant now = clock_.Now();
  for (auto next = by_topic_.begin(); next != by_topic_.end();) {
    if (const Post& post = *(next++)->second; now > post.expires_at)
      Remove(std::string(post.topic));
  }
}

relay::StateChanges Retained::TakeChanges() {
  relay::StateChanges changes;
  for (const std::string& topic : std::exchange(changed_, {})) {
    const auto found = by_topic_.find(topic);
    if (found == by_topic_.end()) {
      changes.push_back(memos_.Delete(storage::Memos::NameOf(topic)));
      continue;
    }
    const Post& post = *found->second;
    Publish publish{{.topic = topic, .body = post.body, .qos = post.qos, .retained = true},
                    post.properties};
    if (post.expires_at != kNever)
      publish.lifetime_s = std::max<std::int64_t>(0, (post.expires_at - clock_.Now()) / 1s);
    changes.push_back(
        memos_.Put({storage::Memos::NameOf(topic),
                    Integer(clock_.WallMicros() / 1'000'000, 4) + Serialize(publish)}));
  }
  return changes;
}

}  // namespace forebay::mqtt::broker
