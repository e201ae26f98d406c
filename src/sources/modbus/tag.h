// A tag: where a value is, and how its bytes are to be understood.
#pragma once

#include <string>
#include <vector>

#include "base/bytes.h"
#include "base/clock.h"
#include "config/format.h"
#include "sources/modbus/protocol.h"

namespace forebay::modbus {

// The log stores the numbers of both of these.
enum class Type : std::uint8_t {
  kBool,
  kInt16,
  kUint16,
  kInt32,
  kUint32,
  kInt64,
  kUint64,
  kFloat32,
  kFloat64,
  kString
};
// The bytes of a 32-bit value as they arrive, where a is the most significant.
enum class Order : std::uint8_t { kAbcd, kBadc, kCdab, kDcba };

// As the config has them, in the order of the enumerators.
const std::vector<std::string>& TypeNames();
const std::vector<std::string>& OrderNames();
// Zero for a string, which has a length of its own.
int RegistersOf(Type type);

struct Meaning {
  Type type = Type::kBool;
  Order order = Order::kAbcd;
  int bit = 0;  // of a register, where 0 is the least significant
  double scale = 1;
  double offset = 0;

  bool operator==(const Meaning&) const = default;
};

struct Tag {
  std::string name;
  Span span;
  Meaning meaning;
  Duration interval{};  // zero for that of the source
};

void Put(const Meaning& meaning, std::string& out);
// These fail the reader on anything that no config could have given.
Meaning TakeMeaning(ByteReader& in);
void CheckStoredTag(const Span& span, const Meaning& meaning, ByteReader& in);

// The tags travel in the options of the source's format, where decoders find them too.
void KeepTags(const std::vector<Tag>& list, config::FormatOptions& options);
std::vector<Tag> TagsOf(const config::FormatOptions& options);

}  // namespace forebay::modbus
