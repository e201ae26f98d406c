#include "sources/modbus/protocol.h"

#include <fmt/core.h>

#include <array>
#include <boost/crc.hpp>

namespace forebay::modbus {
namespace {

constexpr int kExceptionBit = 0x80;

int ByteAt(std::string_view bytes, std::size_t offset) {
  return static_cast<unsigned char>(bytes.at(offset));
}

}  // namespace

const char* NameOf(Table table) {
  return std::array{"coil", "discrete", "holding", "input"}.at(static_cast<std::size_t>(table) - 1);
}

std::string Describe(Fault fault) {
  const auto exception = [&](const char* meaning) {
    return fmt::format("exception {}: {}", static_cast<int>(fault), meaning);
  };
  switch (fault) {
    case Fault::kNone:
      return "";
    case Fault::kIllegalFunction:
      return exception("illegal function");
    case Fault::kIllegalAddress:
      return exception("illegal data address");
    case Fault::kIllegalValue:
      return exception("illegal data value");
    case Fault::kNoGatewayPath:
      return exception("the gateway has no path to the unit");
    case Fault::kNoAnswerToGateway:
      return exception("the unit does not answer the gateway");
    case Fault::kNoAnswer:
      return "no answer";
    case Fault::kCorrupt:
      return "corrupt answer";
    case Fault::kNoConnection:
      return "no connection";
    case Fault::kNotProvenFresh:
      return "the answer may be to an earlier request";
  }
  const int code = static_cast<int>(fault);
  return exception(code == 4 ? "device failure" : code == 6 ? "device busy" : "refused");
}

bool IsRefusal(Fault fault) {
  return fault != Fault::kNone && fault < Fault::kNoAnswer && fault != Fault::kNoGatewayPath &&
         fault != Fault::kNoAnswerToGateway;
}

std::string EncodeRequest(const Span& span) {
  std::string bytes = {static_cast<char>(span.unit), static_cast<char>(span.table)};
  AppendWord(bytes, span.address);
  AppendWord(bytes, span.count);
  return bytes;
}

bool Answer::Fits(const Span& span) const {
  return unit == span.unit && table == span.table &&
         (fault != Fault::kNone || std::ssize(data) == span.bytes());
}

std::optional<std::size_t> SizeOfAnswer(std::string_view head) {
  const int function = ByteAt(head, 1) & ~kExceptionBit;
  const int third = ByteAt(head, 2);  // an exception's code, or the size of the data
  if (function < 1 || function > 4 || third == 0) return std::nullopt;
  if (function != ByteAt(head, 1)) return kAnswerHeadBytes;
  if (third > 2 * kMostRegisters) return std::nullopt;
  return kAnswerHeadBytes + static_cast<std::size_t>(third);
}

std::optional<Answer> ParseAnswer(std::string_view bytes) {
  if (bytes.size() < kAnswerHeadBytes || SizeOfAnswer(bytes) != bytes.size()) return std::nullopt;
  const bool exception = (ByteAt(bytes, 1) & kExceptionBit) != 0;
  return Answer{.unit = ByteAt(bytes, 0),
                .table = static_cast<Table>(ByteAt(bytes, 1) & ~kExceptionBit),
                .fault = exception ? static_cast<Fault>(ByteAt(bytes, 2)) : Fault::kNone,
                .data = std::string(bytes.substr(kAnswerHeadBytes))};
}

void AppendWord(std::string& bytes, int word) {
  bytes += {static_cast<char>(word >> 8), static_cast<char>(word)};
}

int WordAt(std::string_view bytes, std::size_t offset) {
  return ByteAt(bytes, offset) << 8 | ByteAt(bytes, offset + 1);
}

std::string WithCrc(std::string_view bytes) {
  boost::crc_optimal<16, 0x8005, 0xFFFF, 0, true, true> crc;
  crc.process_bytes(bytes.data(), bytes.size());
  return std::string(bytes) + static_cast<char>(crc.checksum()) +
         static_cast<char>(crc.checksum() >> 8);
}

}  // namespace forebay::modbus
