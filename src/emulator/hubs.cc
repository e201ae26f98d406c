#include "emulator/hubs.h"

#include <absl/strings/numbers.h>
#include <openssl/hmac.h>

#include <proton/codec.h>
#include <atomic>

#include <array>
#include <memory>

#include "base/clock.h"
#include "emulator/encoding.h"

namespace forebay::emulator {
namespace {

std::atomic<std::int64_t> clock_ahead_s = 0;

constexpr std::int64_t kExpiryGraceMs = 300'000;
constexpr std::uint64_t kAnnotations = 0x72;
constexpr std::uint64_t kData = 0x75;

// Takes values off the front of some bytes with Proton's decoder.
class Decoder {
 public:
  explicit Decoder(std::string_view bytes) : rest_(bytes) {}

  std::string_view rest() const { return rest_; }
  // The encoding of the next value, which data() is then at; empty if there is none.
  std::string_view Next() {
    pn_data_clear(data());
    const ssize_t size = rest_.empty() ? 0 : pn_data_decode(data(), rest_.data(), rest_.size());
    if (size <= 0) return {};
    pn_data_rewind(data());
    pn_data_next(data());
    const std::string_view value = rest_.substr(0, size);
    rest_.remove_prefix(size);
    return value;
  }
  pn_data_t* data() const { return data_.get(); }
  std::string Text() const {
    const pn_bytes_t bytes = pn_data_get_bytes(data());
    return bytes.size == 0 ? "" : std::string(bytes.start, bytes.size);
  }

 private:
  std::string_view rest_;
  std::unique_ptr<pn_data_t, decltype(&pn_data_free)> data_{pn_data(0), &pn_data_free};
};

struct Section {
  std::uint64_t code = 0;
  std::string_view whole;
  std::string_view content;
};

// The section that `bytes` begins with, if it does.
std::optional<Section> FirstSection(std::string_view bytes) {
  if (!bytes.starts_with('\0')) return std::nullopt;
  Decoder decoder(bytes.substr(1));
  if (decoder.Next().empty() || pn_data_type(decoder.data()) != PN_ULONG) return std::nullopt;
  Section section{.code = pn_data_get_ulong(decoder.data())};
  section.content = decoder.Next();
  if (section.content.empty() || section.code < 0x70 || section.code > 0x78) return std::nullopt;
  section.whole = bytes.substr(0, bytes.size() - decoder.rest().size());
  return section;
}

std::optional<std::vector<Section>> AllSections(std::string_view bytes) {
  std::vector<Section> sections;
  while (const auto section = FirstSection(bytes)) {
    sections.push_back(*section);
    bytes.remove_prefix(section->whole.size());
  }
  return bytes.empty() && !sections.empty() ? std::optional(sections) : std::nullopt;
}

// Each key's text, with the encoding of the key and of its value.
std::vector<std::tuple<std::string, std::string_view, std::string_view>> Entries(
    std::string_view map) {
  std::vector<std::tuple<std::string, std::string_view, std::string_view>> entries;
  Decoder decoder(map.substr(std::min<std::size_t>(map.size(), map[0] == '\xC1' ? 3 : 9)));
  for (std::string_view key; !(key = decoder.Next()).empty();) {
    std::string name = decoder.Text();
    entries.emplace_back(std::move(name), key, decoder.Next());
  }
  return entries;
}

std::string BigEndian(std::uint64_t number, int width) {
  std::string bytes;
  while (width-- > 0) bytes += static_cast<char>(number >> (8 * width));
  return bytes;
}

std::string Sized(char short_code, std::string_view bytes) {
  const bool small = bytes.size() < 256;
  return static_cast<char>(short_code + (small ? 0 : 0x10)) +
         BigEndian(bytes.size(), small ? 1 : 4) + std::string(bytes);
}

std::string SectionHead(std::uint64_t code) { return {'\0', '\x53', static_cast<char>(code)}; }

}  // namespace

std::int64_t WallMillis() { return SystemClock().WallMicros() / 1000 + clock_ahead_s * 1000; }
void SetClockAhead(std::int64_t seconds) { clock_ahead_s = seconds; }

std::string DataMessage(std::string_view body) { return SectionHead(kData) + Sized('\xA0', body); }

void Partition::Append(std::string_view message, const std::optional<std::string>& partition_key) {
  last = {next_sequence++, next_offset, WallMillis()};
  next_offset += std::ssize(message) + 64;
  std::map<std::string, std::string> stamps = {
      {"x-opt-sequence-number", '\x81' + BigEndian(last.sequence, 8)},
      {"x-opt-offset", Sized('\xA1', std::to_string(last.offset))},
      {"x-opt-enqueued-time", '\x83' + BigEndian(last.enqueued_ms, 8)},
      {"x-opt-sequence-number-epoch", "\x54\xFF"}};
  if (partition_key) stamps["x-opt-partition-key"] = Sized('\xA1', *partition_key);

  std::string header;
  std::string entries;
  std::size_t count = 2 * stamps.size();
  for (const auto& [name, value] : stamps) entries += Sized('\xA3', name) + value;
  while (!message.starts_with(SectionHead(kData))) {
    const auto section = FirstSection(message);
    if (!section || section->code > kAnnotations) break;
    message.remove_prefix(section->whole.size());
    if (section->code == 0x70) header = section->whole;
    if (section->code != kAnnotations) continue;
    for (const auto& [name, key, value] : Entries(section->content)) {
      if (stamps.contains(name)) continue;
      entries.append(key).append(value);
      count += 2;
    }
  }
  events.push_back(last);
  std::string& stored = events.back().message;
  stored.reserve(header.size() + 12 + entries.size() + message.size());
  stored.append(header).append(SectionHead(kAnnotations)).append("\xD1");
  stored.append(BigEndian(entries.size() + 4, 4)).append(BigEndian(count, 4));
  stored.append(entries).append(message);
}

Partition& Hub::Route(const std::optional<std::string>& partition_key) {
  return partitions[(partition_key ? std::hash<std::string>()(*partition_key) : turn++) %
                    partitions.size()];
}

// Proton does not show a transfer's format, so a batch is known by its shape: every data section
// is itself a whole message.
Transfer Unpack(std::string_view transfer) {
  Transfer unpacked;
  bool batch = true;
  for (const Section& section : AllSections(transfer).value_or(std::vector<Section>())) {
    if (section.code == kAnnotations) {
      for (const auto& [name, key, value] : Entries(section.content)) {
        Decoder decoder(value);
        decoder.Next();
        if (name == "x-opt-partition-key") unpacked.partition_key = decoder.Text();
      }
    } else if (section.code == kData) {
      const std::size_t prefix = section.content[0] == '\xA0' ? 2 : 5;
      const std::string_view inner =
          section.content.substr(std::min(prefix, section.content.size()));
      batch = batch && AllSections(inner).has_value();
      unpacked.messages.push_back(inner);
    }
  }
  if (!batch || unpacked.messages.empty()) unpacked.messages = {transfer};
  return unpacked;
}

std::string EntityPath(const std::string& address) {
  std::vector<std::string> parts = Parts(LowerCase(address), '/');
  if (parts.size() >= 2 && parts[0].ends_with(':')) parts.erase(parts.begin(), parts.begin() + 2);
  std::string path;
  for (const std::string& part : parts) path += (path.empty() ? "" : "/") + part;
  return path;
}

std::optional<Claim> Namespace::Verify(const std::string& token,
                                       const std::string& audience) const {
  if (const auto expires_ms = entra.Verify(token, "https://eventhubs.azure.net")) {
    return Claim{{.listen = !faults.missing_role}, EntityPath(audience), *expires_ms};
  }
  const std::string scheme = "SharedAccessSignature ";
  if (!token.starts_with(scheme)) return std::nullopt;
  auto fields = Pairs(token.substr(scheme.size()));
  const auto policy = policies.find(UrlDecode(fields["skn"]));
  std::int64_t expiry_s = 0;
  if (policy == policies.end() || !absl::SimpleAtoi(fields["se"], &expiry_s)) return std::nullopt;

  const std::string& key = policy->second.key;
  const std::string signed_text = fields["sr"] + "\n" + fields["se"];
  std::array<unsigned char, 32> digest{};
  HMAC(EVP_sha256(), key.data(), static_cast<int>(key.size()),
       reinterpret_cast<const unsigned char*>(signed_text.data()), signed_text.size(),
       digest.data(), nullptr);
  if (EncodeBase64({digest.begin(), digest.end()}) != UrlDecode(fields["sig"])) return std::nullopt;

  const std::string scope = EntityPath(UrlDecode(fields["sr"]));
  Claim claim{policy->second, EntityPath(audience), std::min(expiry_s, INT64_MAX / 2000) * 1000};
  if (!scope.empty() && !(claim.path + "/").starts_with(scope + "/")) return std::nullopt;
  if (claim.expires_ms <= WallMillis()) claim.expires_ms += kExpiryGraceMs;
  return claim.expires_ms > WallMillis() ? std::optional(claim) : std::nullopt;
}

}  // namespace forebay::emulator
