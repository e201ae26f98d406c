#include "remote/state.h"

#include <nlohmann/json.hpp>

#include "base/files.h"

template <typename T>
struct nlohmann::adl_serializer<std::optional<T>> {
  static void to_json(json& out, const std::optional<T>& value) {
    if (value) out = *value;
  }
  static void from_json(const json& in, std::optional<T>& value) {
    value = in.is_null() ? std::nullopt : std::optional(in.get<T>());
  }
};

// The names of the members are stored. One that a file lacks gets its default.
namespace forebay::config {
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Push, version, address, name, text, skips_trial)
}  // namespace forebay::config

namespace forebay::remote {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Outcome, order_id, address, order_text, outcome,
                                                output, exit_status, output_is_cut, at_us, number)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Before, blocked, reading, bad_share, patience_s)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Mark, lane, route, counted_after, events,
                                                dead_letters)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(WayBack, to, pushed_at_us, sources, marks,
                                                tried_for_s, short_runs)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(ControlState::Failure, version, reason, taken_back)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(ControlState, folder, addresses, pushes,
                                                last_commands, running, ways_back, failure,
                                                retry_letters_since_us, command_under_way, unsent,
                                                outcomes)

namespace {

constexpr const char* kStateFile = "control.json";
constexpr std::size_t kMostUnsent = 200;
constexpr std::size_t kMostUnsentOutput = 1 << 20;

}  // namespace

void ControlState::Report(Outcome outcome) {
  outcome.number = ++outcomes;
  unsent.push_back(std::move(outcome));
  if (unsent.size() > kMostUnsent) unsent.erase(unsent.begin());
  std::size_t bytes = 0;
  for (auto one = unsent.rbegin(); one != unsent.rend(); ++one) {
    bytes += one->output.size();
    if (bytes <= kMostUnsentOutput || one->output.empty()) continue;
    one->output.clear();
    one->output_is_cut = true;
  }
}

Result<ControlState> ReadControlState(const std::filesystem::path& log_folder) try {
  const Result<std::string> text = ReadFile(log_folder / kStateFile, 64 << 20);
  if (text.status().code() == Code::kNotFound) return ControlState();
  RETURN_IF_ERROR(text.status());
  return nlohmann::json::parse(*text).get<ControlState>();
} catch (const nlohmann::json::exception&) {
  return Fail(Code::kDataLoss, "{} is damaged", (log_folder / kStateFile).string());
}

std::shared_ptr<const ControlState> ControlStore::state() const {
  const MutexLock lock(mutex_);
  return state_;
}

Status ControlStore::Update(const std::function<void(ControlState&)>& change) {
  const MutexLock lock(mutex_);
  ControlState next = *state_;
  change(next);
  state_ = std::make_shared<ControlState>(std::move(next));
  return Write();
}

Status ControlStore::Save() {
  const MutexLock lock(mutex_);
  std::error_code unknown;
  const bool is_gone =
      !state_->folder.empty() && !std::filesystem::exists(log_folder_ / kStateFile, unknown);
  return is_saved_ && !is_gone ? Ok() : Write();
}

Status ControlStore::Write() {
  // A command's output need not be UTF-8.
  Status written = ReplaceFile(
      log_folder_ / kStateFile,
      nlohmann::json(*state_).dump(1, ' ', false, nlohmann::json::error_handler_t::replace));
  is_saved_ = written.ok();
  return written;
}

}  // namespace forebay::remote
