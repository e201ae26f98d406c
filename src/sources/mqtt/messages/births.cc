#include "sources/mqtt/messages/births.h"

#include <unordered_map>

#include "base/crypto.h"
#include "formats/sparkplug/sparkplug.pb.h"

namespace forebay::mqtt {

struct Births::Scope {
  struct Metric {
    std::uint8_t type = 0;
    std::unique_ptr<Scope> members;
  };
  std::unordered_map<std::string, Metric> by_name;
  std::unordered_map<std::uint64_t, std::string> names_by_alias;
};

namespace {

using Scope = Births::Scope;

constexpr std::size_t kBirthOverheadBytes = 64;
// A message that repeats aliases could otherwise grow far past what a block holds.
constexpr std::size_t kMaxNamesBytes = 8 << 20;

// A `Holder` is a payload or a template.
template <typename Holder>
void CopyNames(const Holder& from, Holder& to) {
  for (const sparkplug::Metric& metric : from.metrics()) {
    sparkplug::Metric& kept = *to.add_metrics();
    kept.set_name(metric.name());
    kept.set_datatype(metric.datatype());
    if (metric.has_alias()) kept.set_alias(metric.alias());
    if (HasMembersToSplit(metric)) CopyNames(metric.instance(), *kept.mutable_instance());
  }
}

// An alias that a birth gives to two metrics names neither, and a name with two types has none.
template <typename Holder>
void AddToScope(const Holder& holder, Scope& scope) {
  for (const sparkplug::Metric& metric : holder.metrics()) {
    const auto type = static_cast<std::uint8_t>(metric.datatype() < 256 ? metric.datatype() : 0);
    const auto [entry, is_first] = scope.by_name.try_emplace(metric.name());
    Scope::Metric& indexed = entry->second;
    indexed.type = is_first || indexed.type == type ? type : 0;
    if (metric.has_instance()) {
      if (!indexed.members) indexed.members = std::make_unique<Scope>();
      AddToScope(metric.instance(), *indexed.members);
    }
    if (!metric.has_alias()) continue;
    std::string& name =
        scope.names_by_alias.try_emplace(metric.alias(), metric.name()).first->second;
    if (name != metric.name()) name.clear();
  }
}

class Resolver {
 public:
  // `scope` is null if no birth describes these metrics.
  template <typename Holder>
  void Add(const Holder& holder, const Scope* scope) {
    for (const sparkplug::Metric& metric : holder.metrics()) {
      KnownMetric known;
      if (metric.name().empty()) known.name = NameOf(metric, scope);
      const std::string& name = metric.name().empty() ? known.name : metric.name();
      const Scope::Metric* born = Find(name, scope);
      if (born != nullptr && metric.datatype() == 0) known.type = born->type;
      result.used_birth |= !known.name.empty() || known.type != 0;
      if (name.empty()) ++result.unresolved_aliases;
      if (metric.datatype() == 0 && known.type == 0 && !metric.is_null() &&
          SignDependsOnType(metric))
        ++result.unknown_signs;
      result.known.push_back(std::move(known));
      if (HasMembersToSplit(metric))
        Add(metric.instance(), born != nullptr ? born->members.get() : nullptr);
    }
  }

  Births::Resolution result;

 private:
  std::string NameOf(const sparkplug::Metric& metric, const Scope* scope) {
    if (scope == nullptr || !metric.has_alias() || names_bytes_ >= kMaxNamesBytes) return "";
    const auto found = scope->names_by_alias.find(metric.alias());
    if (found == scope->names_by_alias.end()) return "";
    names_bytes_ += found->second.size();
    return found->second;
  }

  static const Scope::Metric* Find(const std::string& name, const Scope* scope) {
    if (scope == nullptr || name.empty()) return nullptr;
    const auto found = scope->by_name.find(name);
    return found == scope->by_name.end() ? nullptr : &found->second;
  }

  std::size_t names_bytes_ = 0;
};

}  // namespace

std::string SummariseBirth(const std::string& key, const sparkplug::Payload& birth) {
  sparkplug::Payload summary;
  summary.set_uuid(key);
  CopyNames(birth, summary);
  return summary.SerializeAsString();
}

Births::Births(const relay::SourceState& state, std::size_t max_bytes)
    : memos_(state.Open("births")), max_bytes_(max_bytes) {}

Status Births::Load() {
  return memos_.ForEach([this](const storage::Memo& memo) { Index(memo.value); });
}

void Births::Index(const std::string& summary) {
  sparkplug::Payload payload;
  if (!payload.ParseFromString(summary)) return;
  auto metrics = std::make_shared<Scope>();
  AddToScope(payload, *metrics);
  const Birth& birth = births_[payload.uuid()] = {
      std::move(metrics), summary.size() + kBirthOverheadBytes, Digest(summary)};
  bytes_ += birth.bytes;
}

bool Births::Remember(const std::string& key, const std::string& summary) {
  Forget(key);
  if (bytes_ + summary.size() > max_bytes_) return false;
  Index(summary);
  changes_.push_back(memos_.Put({storage::Memos::NameOf(key), summary}));
  return true;
}

void Births::Forget(const std::string& key) {
  for (auto old = births_.lower_bound(key); old != births_.end() && KeyIncludes(key, old->first);
       old = births_.erase(old)) {
    bytes_ -= old->second.bytes;
    changes_.push_back(memos_.Delete(storage::Memos::NameOf(old->first)));
  }
}

Births::Resolution Births::Resolve(const std::string& key,
                                   const sparkplug::Payload& payload) const {
  const auto birth = births_.find(key);
  Resolver resolver;
  resolver.Add(payload, birth == births_.end() ? nullptr : birth->second.metrics.get());
  return std::move(resolver.result);
}

std::uint64_t Births::DigestOf(const std::string& node_key) const {
  std::uint64_t digest = 0;
  for (auto birth = births_.lower_bound(node_key);
       birth != births_.end() && birth->first.starts_with(node_key); ++birth)
    digest += birth->second.digest;
  return digest;
}

std::vector<std::string> Births::Keys() const {
  std::vector<std::string> keys;
  keys.reserve(births_.size());
  for (const auto& [key, birth] : births_) keys.push_back(key);
  return keys;
}

}  // namespace forebay::mqtt
