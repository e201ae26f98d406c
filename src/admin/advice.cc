#include "admin/report.h"

namespace forebay::admin {

std::string Advice(const Condition& trouble) {
  const Code code = trouble.last_error.code();
  if (trouble.state == State::kOk) return "";
  switch (trouble.part.kind) {
    case Part::Kind::kPause:
      return fmt::format("`forebay resume {}{}` ends the pause.", trouble.part.source,
                         trouble.part.stage == Part::Stage::kSource ? " --intake" : "");
    case Part::Kind::kDataBudget:
      return "Wait for the budget to renew. Or raise data_budget, or set priority = 9, and reload "
             "the relay (SIGHUP).";
    case Part::Kind::kEviction:
      return "Events are being lost. Fix delivery, raise max_size and restart, or carry the "
             "backlog away with `forebay wal export`. `forebay wal ls` lists what was lost.";
    case Part::Kind::kRefusedRequests:
      return "Other senders get through. `forebay status` shows why these do not: fix their login, "
             "path, topic or body. Only an HTTP 503 is the relay's own fault, or a pause.";
    default:
      break;
  }
  if (trouble.part.stage == Part::Stage::kLog) {
    if (trouble.part.kind == Part::Kind::kRoom) {
      return "Fix delivery, or raise max_size and restart. `forebay wal export` and `wal drop` "
             "carry a backlog away; `forebay deadletter drop` frees dead letters.";
    }
    if (code == Code::kDeadlineExceeded)
      return "Check the disk, which is slow or does not answer. The relay goes on once it does.";
    return "Free space on the log's volume, or check the disk. Intake resumes by itself.";
  }
  if (trouble.state == State::kWaiting) {
    return "Nothing yet: the relay keeps trying. If this lasts, `forebay check` shows which "
           "connection fails.";
  }
  if (code == Code::kDataLoss) {
    return "The events named here cannot be read any more. Reading on past them records them as "
           "lost.";
  }
  if (code == Code::kUnauthenticated) {
    return "Fix the secret or certificate, try it with `forebay check`, then reload the relay "
           "(SIGHUP).";
  }
  return fmt::format(
      "`forebay check` prints the fix{}. A change on the far side takes effect by itself; one in "
      "the config needs a reload (SIGHUP).",
      trouble.part.stage == Part::Stage::kZerobus
          ? ", and `forebay wal cat --pending --row --limit 5` shows the rows"
          : "");
}

}  // namespace forebay::admin
