#include "sources/modbus/tag.h"

#include <array>
#include <bit>
#include <cmath>

namespace forebay::modbus {
namespace {

constexpr const char* kTagsOption = "tags";

}  // namespace

const std::vector<std::string>& TypeNames() {
  static const auto* const names =
      new std::vector<std::string>{"bool",  "int16",  "uint16",  "int32",   "uint32",
                                   "int64", "uint64", "float32", "float64", "string"};
  return *names;
}

const std::vector<std::string>& OrderNames() {
  static const auto* const names = new std::vector<std::string>{"abcd", "badc", "cdab", "dcba"};
  return *names;
}

int RegistersOf(Type type) {
  return std::array{1, 1, 1, 2, 2, 4, 4, 2, 4, 0}.at(static_cast<std::size_t>(type));
}

void Put(const Meaning& meaning, std::string& out) {
  PutNumber(static_cast<std::uint64_t>(meaning.type), out);
  PutNumber(static_cast<std::uint64_t>(meaning.order), out);
  PutNumber(static_cast<std::uint64_t>(meaning.bit), out);
  PutNumber(std::bit_cast<std::uint64_t>(meaning.scale), out);
  PutNumber(std::bit_cast<std::uint64_t>(meaning.offset), out);
}

Meaning TakeMeaning(ByteReader& in) {
  const std::uint64_t type = in.Number();
  const std::uint64_t order = in.Number();
  const std::uint64_t bit = in.Number();
  const auto scale = std::bit_cast<double>(in.Number());
  const auto offset = std::bit_cast<double>(in.Number());
  if (type >= TypeNames().size() || order >= OrderNames().size() || bit > 15 ||
      !std::isfinite(scale) || !std::isfinite(offset)) {
    in.Fail();
    return {};
  }
  return {static_cast<Type>(type), static_cast<Order>(order), static_cast<int>(bit), scale, offset};
}

void CheckStoredTag(const Span& span, const Meaning& meaning, ByteReader& in) {
  const bool fits = meaning.type == Type::kString ? span.count >= 1 && span.count <= kMostRegisters
                                                  : span.count == RegistersOf(meaning.type);
  if (!fits || span.table < Table::kCoil || span.table > Table::kInput ||
      (HoldsBits(span.table) && meaning.type != Type::kBool))
    in.Fail();
}

void KeepTags(const std::vector<Tag>& list, config::FormatOptions& options) {
  std::string out;
  for (const Tag& tag : list) {
    PutText(tag.name, out);
    for (const int number :
         {tag.span.unit, static_cast<int>(tag.span.table), tag.span.address, tag.span.count})
      PutSigned(number, out);
    Put(tag.meaning, out);
    PutSigned(Millis(tag.interval), out);
  }
  options[kTagsOption] = std::move(out);
}

std::vector<Tag> TagsOf(const config::FormatOptions& options) {
  const auto kept = options.find(kTagsOption);
  if (kept == options.end()) return {};
  ByteReader in(kept->second);
  const auto number = [&] { return static_cast<int>(in.Signed()); };
  std::vector<Tag> list;
  while (in.ok() && !in.rest().empty()) {
    list.push_back({.name = std::string(in.Text()),
                    .span = {number(), static_cast<Table>(number()), number(), number()},
                    .meaning = TakeMeaning(in),
                    .interval = std::chrono::milliseconds(number())});
    CheckStoredTag(list.back().span, list.back().meaning, in);
  }
  // A backlog may belong to a source that now has another type, and so another kind's options.
  return in.ok() ? list : std::vector<Tag>();
}

}  // namespace forebay::modbus
