#include "admin/report.h"

namespace forebay::admin {

std::string Advice(const Condition& trouble) {
  const Code code = trouble.last_error.code();
  if (trouble.state == State::kOk) return "";
  if (trouble.part.stage == Part::Stage::kLog) {
    if (trouble.part.kind == Part::Kind::kRoom) {
      return "Fix delivery, or raise max_size and restart. `forebay wal export` and `wal drop` "
             "carry a backlog away; `forebay deadletter drop` frees dead letters.";
    }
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
      "the config needs a restart.",
      trouble.part.stage == Part::Stage::kZerobus
          ? ", and `forebay wal cat --pending --row --limit 5` shows the rows"
          : "");
}

}  // namespace forebay::admin
