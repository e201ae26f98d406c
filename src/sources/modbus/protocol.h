// The four read functions of Modbus, without the framing that a link puts around them. Nothing
// here can make a request that writes.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace forebay::modbus {

// Each number is the function that reads the table. The log stores them.
enum class Table : std::uint8_t { kCoil = 1, kDiscrete = 2, kHolding = 3, kInput = 4 };

constexpr int kAddresses = 65'536;
constexpr int kMostRegisters = 125;  // in one request
constexpr int kMostBits = 2000;

constexpr bool HoldsBits(Table table) { return table <= Table::kDiscrete; }
// As the config's key for an address in that table.
const char* NameOf(Table table);

// Neighbouring registers or bits of one unit. Addresses start at 0, as on the wire.
struct Span {
  int unit = 1;
  Table table = Table::kHolding;
  int address = 0;
  int count = 1;

  int end() const { return address + count; }
  // The size of the data in an answer.
  int bytes() const { return HoldsBits(table) ? (count + 7) / 8 : 2 * count; }
  bool operator==(const Span&) const = default;
};

// Why a read gave no data. A number below 256 is the device's own exception code. The log stores
// these numbers.
enum class Fault : std::uint16_t {
  kNone = 0,
  kIllegalFunction = 1,
  kIllegalAddress = 2,
  kIllegalValue = 3,
  kNoGatewayPath = 10,
  kNoAnswerToGateway = 11,
  kNoAnswer = 256,
  kCorrupt = 257,
  kNoConnection = 258,
  kNotProvenFresh = 259,
};

// As a row's `status` has it.
std::string Describe(Fault fault);
// True if the unit is there, and refuses what it was asked.
bool IsRefusal(Fault fault);

// The unit, function, address and count.
std::string EncodeRequest(const Span& span);

struct Answer {
  int unit = 0;
  Table table = Table::kHolding;
  Fault fault = Fault::kNone;
  std::string data;

  // An answer does not repeat its address, so this is all that it tells of its request.
  bool Fits(const Span& span) const;
};

constexpr std::size_t kAnswerHeadBytes = 3;
// The size of the answer that begins with these three bytes. Nothing if none can begin so.
std::optional<std::size_t> SizeOfAnswer(std::string_view head);
// Nothing unless `bytes` are exactly one answer.
std::optional<Answer> ParseAnswer(std::string_view bytes);

// Big-endian, as every number on the wire is except the CRC.
void AppendWord(std::string& bytes, int word);
int WordAt(std::string_view bytes, std::size_t offset);
// `bytes`, followed by their CRC as RTU has it.
std::string WithCrc(std::string_view bytes);

}  // namespace forebay::modbus
