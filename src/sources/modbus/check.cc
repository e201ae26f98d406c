#include "sources/modbus/check.h"

#include "base/crypto.h"
#include "base/text.h"
#include "sources/modbus/network.h"
#include "sources/modbus/options.h"
#include "sources/modbus/value.h"

namespace forebay::modbus {
namespace {

struct Shown {
  std::string text;
  bool is_value = true;
};

Shown Show(const Meaning& meaning, std::string_view bytes) {
  std::string text;
  tags::Reading reading;
  Interpret(meaning, bytes, text, reading);
  return std::visit(
      [&]<typename Held>(const Held& held) -> Shown {
        if constexpr (std::is_same_v<Held, std::monostate>) {
          return {std::string(reading.status), false};
        } else if constexpr (std::is_same_v<Held, std::string_view>) {
          return {'"' + Printable(held) + '"'};
        } else {
          return {fmt::format("{}", held)};
        }
      },
      reading.value);
}

// As in " (badc: 1, cdab: 2, dcba: 3)".
std::string InOtherOrders(const Tag& tag, std::string_view bytes) {
  if (HoldsBits(tag.span.table)) return "";
  // Without a second word to swap, the last two orders say the same as the first two.
  const bool has_words = tag.span.count > 1 && tag.meaning.type != Type::kString;
  const std::size_t orders = has_words ? OrderNames().size() : 2;
  std::vector<std::string> others;
  Meaning other = tag.meaning;
  for (std::size_t i = 0; i < orders; ++i) {
    if (i == static_cast<std::size_t>(tag.meaning.order) % orders) continue;
    other.order = static_cast<Order>(i);
    others.push_back(OrderNames()[i] + ": " + Show(other, bytes).text);
  }
  return " (" + Join(others, ", ") + ")";
}

std::string AdviceFor(const Span& span, Fault fault) {
  if (!IsRefusal(fault))
    return "Check the unit's number, its power and wiring, and the line's speed and parity. A "
           "gateway speaks either tcp:// or rtu+tcp://.";
  if (fault > Fault::kIllegalValue) return "Try again. If it lasts, look at the device.";
  const int first = span.table == Table::kHolding ? 40'001
                    : span.table == Table::kInput ? 30'001
                                                  : 10'001;
  if (span.table != Table::kCoil && span.address >= first && span.address < first + 9999)
    return fmt::format("If the manual says {}, it probably means {} = {}.", span.address,
                       NameOf(span.table), span.address - first);
  return "Check the table, the address and the type. Addresses count from 0, and many manuals "
         "count from 1.";
}

void ReportOutcome(const Outcome& outcome, sources::Findings& findings) {
  for (const Tag& tag : outcome.tags) {
    if (outcome.fault != Fault::kNone) {
      findings.Fail("tag",
                    fmt::format("{} (unit {}, {} {}): {}", tag.name, tag.span.unit,
                                NameOf(tag.span.table), tag.span.address, Describe(outcome.fault)),
                    AdviceFor(tag.span, outcome.fault));
      continue;
    }
    std::string bytes;
    AppendBytesOf(tag.span, outcome.span, outcome.data, bytes);
    const Shown shown = Show(tag.meaning, bytes);
    findings.Show("tag", tag.name, " = " + shown.text + InOtherOrders(tag, bytes),
                  shown.is_value ? "" : "Its rows will be bad. Check its type and order.");
  }
}

// Returns the failure of the link, if that is what ended the round.
Status ReadEachTag(const config::Source& source, sources::Findings& findings) {
  const auto& options = source.as<Options>();
  ASSIGN_OR_RETURN(const auto network, Network::Open(options.endpoint));
  LineMemory memory = {options.endpoint.MakeFraming(Now())};
  Bus bus(SystemClock(), *network, memory, options.endpoint.CharacterTime(), RandomSeed());
  std::vector<Tag> list = TagsOf(source.rows.splitting.options);
  for (Tag& tag : list) tag.interval = options.interval;
  Scanner scanner(std::move(list), options.limits, options.pacing, bus);
  scanner.BeginRound({options.interval}, Now());
  while (!scanner.round_is_over()) {
    const Instant next = bus.Step();
    if (!scanner.has_news()) network->Wait(next);
    for (const Outcome& outcome : scanner.Collect()) {
      if (outcome.fault == Fault::kNoConnection) return bus.link_failure();
      ReportOutcome(outcome, findings);
    }
  }
  return Ok();
}

void WarnOfBusyLine(const std::string& why, sources::Findings& findings) {
  findings.Warn("tags", "they are not read, since " + why,
                "`forebay wal cat` shows what a running relay reads. To compare byte orders, stop "
                "it first.");
}

}  // namespace

void Check(const config::Source& source, const sources::LocalRelay& local,
           sources::Findings& findings) {
  const Endpoint& endpoint = source.as<Options>().endpoint;
  const bool serial = endpoint.link == Endpoint::Link::kSerial;
  // A serial port has a lock, which shows whether another source uses it. A gateway has none.
  if (local.running && endpoint.link != Endpoint::Link::kTcp && (!serial || !local.lanes.empty()))
    return WarnOfBusyLine("a second master would disturb the running relay", findings);
  const Status link = ReadEachTag(source, findings);
  if (link.code() == Code::kAborted) return WarnOfBusyLine(Message(link), findings);
  findings.Expect("connection", Within(endpoint.Name(), link), endpoint.Name(),
                  link.code() == Code::kPermissionDenied ? ""
                  : serial ? "Check the port's name, and that its adapter is plugged in."
                           : "Check the address, the firewall, and that the device has a "
                             "connection to spare.");
}

}  // namespace forebay::modbus
