#include "app/registry.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/output.h"
#include "control/session.h"
#include "rows/table/preview.h"

namespace forebay::cli {
namespace {

using Action = wire::DeadLetters;
using OnLetter = std::function<Status(const wire::DeadLetter&)>;

constexpr std::size_t kIdsPerCommand = 5000;
// This many bytes of replies are collected before the log is closed and they are printed.
constexpr std::size_t kGatheredBytes = 4 << 20;

// Runs a command page by page. It closes the log before it calls `on_letter`, which may wait for a
// pipe or a person, so that a relay can start and other commands can run meanwhile.
Status RunPages(const config::Outline& outline, wire::Command command, const OnLetter& on_letter) {
  using Purpose = control::Session::Purpose;
  const bool changes = control::ChangesLog(command);
  for (bool more = true; more;) {
    std::vector<wire::DeadLetter> letters;
    const auto gather = [&]() -> Status {
      ASSIGN_OR_RETURN(
          const auto session,
          control::Session::Open(outline, changes ? Purpose::kChange : Purpose::kRead));
      for (std::size_t bytes = 0; more && bytes < kGatheredBytes;) {
        more = false;
        RETURN_IF_ERROR(session->Execute(wire::Command(command), [&](const wire::Reply& reply) {
          more = reply.has_more();
          bytes += reply.ByteSizeLong();
          if (more) *command.mutable_dead_letters()->mutable_after() = reply.more();
          if (!more) letters.push_back(reply.dead_letter());
          return Ok();
        }));
      }
      return changes ? session->FreeRoom() : Ok();
    };
    Status gathered = gather();
    for (const wire::DeadLetter& letter : letters) RETURN_IF_ERROR(on_letter(letter));
    RETURN_IF_ERROR(gathered);
  }
  return Ok();
}

Status ForEachLetter(const Common& common, const LetterChoice& choice, Action::Action action,
                     const OnLetter& on_letter) {
  ASSIGN_OR_RETURN(const config::Outline outline, LoadOutline(common));
  wire::Command command;
  wire::DeadLetters& letters = *command.mutable_dead_letters();
  letters.set_action(action);
  // A name that the config lacks is left as it is: the log may still know it.
  const config::Source* configured = outline.Find(choice.source);
  letters.set_source(configured != nullptr ? configured->name : choice.source);
  for (const std::string& id : choice.ids) {
    if (std::cmp_equal(letters.ids_size(), kIdsPerCommand)) {
      RETURN_IF_ERROR(RunPages(outline, command, on_letter));
      letters.clear_ids();
    }
    letters.add_ids(id);
  }
  return RunPages(outline, command, on_letter);
}

Status RequireChoice(const LetterChoice& choice) {
  if (choice.all || !choice.ids.empty()) return Ok();
  return Fail(Code::kInvalidArgument, "name ids from `forebay deadletter ls`, or give --all");
}

Json ToJson(const wire::DeadLetter& letter) {
  Json json = {{"id", letter.id()},
               {"source", letter.origin().source()},
               {"partition", letter.origin().partition()},
               {"sequence", letter.sequence()},
               {"reason", letter.reason()},
               {"at", FormatMicros(letter.at_us())},
               {"size", letter.size()}};
  if (!letter.route().empty()) json["route"] = letter.route();
  if (letter.records() > 1) {
    json.update({{"records", letter.records()},
                 {"missing_count", letter.missing_count()},
                 {"missing_records",
                  std::vector(letter.missing_records().begin(), letter.missing_records().end())}});
  }
  return json;
}

std::string ReasonOf(const wire::DeadLetter& letter) {
  if (letter.records() <= 1) return letter.reason();
  return fmt::format("{} of {} records missing; {}", letter.missing_count(), letter.records(),
                     letter.reason());
}

Json EventOf(const wire::DeadLetter& letter) {
  static const rows::EventPreview preview = rows::PreviewEvents(app::EventFormats());
  return Json::parse(preview(control::FromWire(letter.origin()),
                             {letter.sequence(), letter.event(), letter.received_at_us()}));
}

Status PrintInFull(const wire::DeadLetter& letter) {
  Json fields = ToJson(letter);
  fields.update(EventOf(letter));
  std::vector<std::vector<std::string>> rows;
  for (const auto& [name, value] : fields.items()) {
    std::string text = value.is_string() ? value.get<std::string>() : value.dump();
    if (value.is_number() && (name.ends_with("_time") || name.ends_with("_at"))) {
      text = FormatMicros(value.get<std::int64_t>());
    }
    rows.push_back({name, text});
  }
  RETURN_IF_ERROR(PrintTable(rows));
  return Print("\n");
}

Status Change(const Common& common, const LetterChoice& choice, Action::Action action) {
  std::int64_t count = 0;
  Status printed;
  // A reader that has gone away must not cut the change short.
  RETURN_IF_ERROR(ForEachLetter(common, choice, action, [&](const wire::DeadLetter& letter) {
    ++count;
    if (common.json && printed.ok()) printed = PrintJson(ToJson(letter));
    return Ok();
  }));
  if (common.json) return printed;
  const std::string letters = Counted(count, "dead letter");
  if (action == Action::DROP) return Print(fmt::format("Dropped {}.\n", letters));
  return Print(
      fmt::format("Put {} back in the log. Any that fail again return under new ids.\n", letters));
}

}  // namespace

Status ListDeadLetters(const Common& common, const LetterChoice& choice) {
  constexpr std::size_t kRowsAlignedTogether = 1000;
  std::vector<std::vector<std::string>> rows = {
      {"ID", "SOURCE", "PARTITION", "SEQUENCE", "AT", "SIZE", "REASON"}};
  bool any = false;
  RETURN_IF_ERROR(ForEachLetter(common, choice, Action::LIST, [&](const wire::DeadLetter& letter) {
    any = true;
    if (common.json) return PrintJson(ToJson(letter));
    rows.push_back({letter.id(), letter.origin().source(), letter.origin().partition(),
                    std::to_string(letter.sequence()), FormatMicros(letter.at_us()),
                    FormatBytes(letter.size()), ReasonOf(letter)});
    return rows.size() < kRowsAlignedTogether ? Ok() : PrintTable(std::exchange(rows, {}));
  }));
  if (common.json) return Ok();
  return any ? PrintTable(rows) : Print("There are no dead letters.\n");
}

Status ShowDeadLetters(const Common& common, const LetterChoice& choice) {
  RETURN_IF_ERROR(RequireChoice(choice));
  return ForEachLetter(common, choice, Action::SHOW, [&](const wire::DeadLetter& letter) {
    if (!common.json) return PrintInFull(letter);
    Json line = ToJson(letter);
    line["event"] = EventOf(letter);
    return PrintJson(line);
  });
}

Status RetryDeadLetters(const Common& common, const LetterChoice& choice) {
  RETURN_IF_ERROR(RequireChoice(choice));
  return Change(common, choice, Action::RETRY);
}

Status DropDeadLetters(const Common& common, const LetterChoice& choice) {
  RETURN_IF_ERROR(RequireChoice(choice));
  if (common.yes) return Change(common, choice, Action::DROP);
  // It drops only the letters that the prompt counted, although more may arrive while it waits.
  LetterChoice counted{.source = choice.source};
  RETURN_IF_ERROR(ForEachLetter(common, choice, Action::LIST, [&](const wire::DeadLetter& letter) {
    counted.ids.push_back(letter.id());
    return Ok();
  }));
  if (counted.ids.empty()) return common.json ? Ok() : Print("There are no dead letters.\n");
  RETURN_IF_ERROR(Confirm(
      fmt::format("This deletes {} for good.", Counted(std::ssize(counted.ids), "dead letter"))));
  return Change(common, counted, Action::DROP);
}

}  // namespace forebay::cli
