#include "relay/timekeeper.h"

#include <cstdlib>
#include <ctime>
#include <sstream>

#include "base/crypto.h"
#include "base/files.h"
#include "base/time_text.h"
#include "storage/log/memos.h"

namespace forebay::relay {
namespace {

// Smaller changes of the machine's offset are noise in measuring it.
constexpr std::int64_t kSmallestStepUs = 20'000;
// Two clocks that are this close agree. The machine's is then used, since it is the finer one.
constexpr std::int64_t kAgreementUs = 5'000'000;
// A cheap crystal gains or loses up to one part in so many.
constexpr std::int64_t kDriftOneIn = 10'000;
// With no server to ask, a clock that has stepped is believed once it has stayed there this long.
constexpr Duration kBelieveStepAfter = 1min;
constexpr std::int64_t kRememberServerEveryUs = 24h / 1us;
constexpr std::size_t kMostGuesses = 16;

const char* const kComponent = "clock";

storage::Memos Stored() { return storage::Memos(Digest("the clock")); }

Duration SinceBoot() {
  timespec time{};
  FOREBAY_CHECK(::clock_gettime(CLOCK_BOOTTIME, &time) == 0);
  return 1s * time.tv_sec + 1ns * time.tv_nsec;
}

}  // namespace

TimeSources TimeSourcesOfThisMachine(std::function<std::optional<ServerTime>()> server) {
  // Without the kernel's id, each start of the relay counts as a boot.
  return {ReadFile("/proc/sys/kernel/random/boot_id", 100).value_or(RandomUuid()), &SinceBoot,
          std::move(server)};
}

std::string Timekeeper::Memory::Encode() const {
  const Told server = told.value_or(Told());
  std::string text = fmt::format("{} {} {} {} {} {} {} {} {}", boot, stamp_offset_us, era.id,
                                 era.shift_us, corrected_at_us, earliest_us, server.offset_us,
                                 server.error_us, server.since_boot_us);
  for (const Guess& guess : guesses) text += fmt::format(" {} {}", guess.era, guess.at_us);
  return text;
}

Timekeeper::Memory Timekeeper::Memory::Decode(std::string_view text) {
  Memory memory;
  Told server;
  std::istringstream numbers{std::string(text)};
  numbers >> memory.boot >> memory.stamp_offset_us >> memory.era.id >> memory.era.shift_us >>
      memory.corrected_at_us >> memory.earliest_us >> server.offset_us >> server.error_us >>
      server.since_boot_us;
  if (server.error_us > 0) memory.told = server;
  for (Guess guess; numbers >> guess.era >> guess.at_us;) memory.guesses.push_back(guess);
  return memory;
}

Status Timekeeper::Start(TimeSources sources, Health& health) {
  Memory stored;
  RETURN_IF_ERROR(Stored().ForEach(
      log_.reader(), [&](const storage::Memo& memo) { stored = Memory::Decode(memo.value); }));
  if (!sources.server && stored.boot != Digest(sources.boot_id)) return Ok();
  sources_ = std::move(sources);
  {
    const MutexLock lock(mutex_);
    memory_ = std::move(stored);
    if (const std::uint64_t boot = Digest(sources_.boot_id); memory_.boot != boot) {
      std::vector<Guess>& guesses = memory_.guesses;
      if (!memory_.told && memory_.era.shift_us > kAgreementUs)
        guesses.push_back({memory_.era.id, memory_.corrected_at_us});
      if (guesses.size() > kMostGuesses) guesses.erase(guesses.begin());
      memory_ = {.boot = boot,
                 .stamp_offset_us = machine_.WallMicros() - SinceBootMicros(),
                 .earliest_us = memory_.earliest_us,
                 .guesses = std::move(guesses)};
      BeginEra();
      Remember();
    }
    log_.BeginEra(memory_.era);
    stamp_offset_us_ = memory_.stamp_offset_us;
    // So a step while the relay was stopped is met like any other.
    believed_offset_us_ = machine_offset_us_ = stamp_offset_us_ + memory_.era.shift_us;
  }
  health_ = &health;
  Step();
  return Ok();
}

std::int64_t Timekeeper::WallMicros() const {
  return health_ == nullptr ? machine_.WallMicros() : SinceBootMicros() + believed_offset_us_;
}

std::int64_t Timekeeper::StampMicros() const {
  if (health_ == nullptr) return machine_.WallMicros();
  const std::int64_t now_us = SinceBootMicros() + stamp_offset_us_;
  std::int64_t last_us = last_stamp_us_;
  while (last_us < now_us && !last_stamp_us_.compare_exchange_weak(last_us, now_us)) {
  }
  return std::max(last_us, now_us);
}

storage::Era Timekeeper::era() const {
  const MutexLock lock(mutex_);
  return memory_.era;
}

bool Timekeeper::confirmed() const {
  const MutexLock lock(mutex_);
  return memory_.told.has_value();
}

bool Timekeeper::in_doubt() const {
  const MutexLock lock(mutex_);
  return in_doubt_;
}

void Timekeeper::Step() {
  if (health_ == nullptr) return;
  const MutexLock lock(mutex_);
  bool changed = FollowMachine();
  const bool past_was_right = memory_.told && !in_doubt_;
  changed |= sources_.server && FollowServer();
  changed |= Believe(BestOffset(), past_was_right);
  if (changed) Remember();
  ReportOnMachine();
}

// Nothing if the thread lost the processor between its readings.
std::optional<std::int64_t> Timekeeper::MeasureMachineOffset() const {
  const std::int64_t before_us = SinceBootMicros();
  const std::int64_t wall_us = machine_.WallMicros();
  if (SinceBootMicros() - before_us > kSmallestStepUs / 4) return std::nullopt;
  return wall_us - before_us;
}

bool Timekeeper::FollowMachine() {
  const std::int64_t offset_us = MeasureMachineOffset().value_or(machine_offset_us_);
  const std::int64_t step_us = std::abs(offset_us - machine_offset_us_);
  if (step_us < kSmallestStepUs) return false;
  machine_offset_us_ = offset_us;
  if (step_us <= kAgreementUs) return false;
  stepped_at_ = Now();
  if (std::exchange(in_doubt_, true) || !memory_.told) return false;
  // The times so far are right. If the step is too, as after a virtual machine was frozen, only
  // later ones must follow it.
  BeginEra();
  return true;
}

bool Timekeeper::FollowServer() {
  const std::optional<ServerTime> server = sources_.server();
  if (!server || std::exchange(told_at_, server->at) == server->at) return false;
  const std::int64_t since_boot_us = SinceBootMicros() - Micros(Now() - server->at);
  const bool first = !memory_.told;
  memory_.told = {server->wall_us - since_boot_us, std::max<std::int64_t>(1, Micros(server->error)),
                  since_boot_us};
  in_doubt_ = in_doubt_ && server->at < stepped_at_;
  // A step that put an earlier boot's events into the future was a step to a wrong time.
  for (const Guess& guess : std::exchange(memory_.guesses, {})) {
    if (guess.at_us > server->wall_us + kAgreementUs) log_.CorrectEra({guess.era, 0});
  }
  if (!first && std::abs(server->wall_us - memory_.earliest_us) < kRememberServerEveryUs)
    return false;
  memory_.earliest_us = server->wall_us - Micros(server->error) - kAgreementUs;
  return true;
}

std::int64_t Timekeeper::BestOffset() const {
  const std::int64_t believed_us = believed_offset_us_;
  const std::int64_t since_boot_us = SinceBootMicros();
  if (const std::optional<Told>& told = memory_.told) {
    const std::int64_t margin_us =
        kAgreementUs + told->error_us + (since_boot_us - told->since_boot_us) / kDriftOneIn;
    for (const std::int64_t offset_us : {machine_offset_us_, believed_us}) {
      if (std::abs(offset_us - told->offset_us) <= margin_us) return offset_us;
    }
    return told->offset_us;
  }
  if (std::abs(machine_offset_us_ - believed_us) <= kAgreementUs) return machine_offset_us_;
  const bool machine_possible = since_boot_us + machine_offset_us_ >= memory_.earliest_us;
  const bool belief_possible = since_boot_us + believed_us >= memory_.earliest_us;
  const bool follow = machine_possible == belief_possible ? Now() >= stepped_at_ + kBelieveStepAfter
                                                          : machine_possible;
  return follow ? machine_offset_us_ : believed_us;
}

bool Timekeeper::Believe(std::int64_t offset_us, bool past_was_right) {
  const std::int64_t change_us = offset_us - believed_offset_us_.exchange(offset_us);
  if (change_us == 0) return false;
  // A small step makes up for recent drift. Such steps add up, so they must not move old events.
  if (std::abs(change_us) <= kAgreementUs) {
    stamp_offset_us_ = memory_.stamp_offset_us += change_us;
    return true;
  }
  if (past_was_right) BeginEra();
  memory_.era.shift_us += change_us;
  memory_.corrected_at_us = WallMicros();
  log_.CorrectEra(memory_.era);
  health_->Note(
      Level::kWarning, kComponent,
      fmt::format(
          "the time is {}, so the relay's was {} {}{}", FormatMicros(WallMicros()),
          FormatSpan(std::abs(change_us)), change_us > 0 ? "behind" : "ahead",
          past_was_right ? "" : "; the times of this boot's events in the log are corrected"));
  return true;
}

void Timekeeper::BeginEra() {
  memory_.era.id = Digest(fmt::format("{} {}", memory_.boot, SinceBootMicros())) | 1;
  log_.BeginEra(memory_.era);
}

void Timekeeper::ReportOnMachine() {
  const std::int64_t ahead_us = machine_offset_us_ - believed_offset_us_;
  const bool wrong = memory_.told && std::abs(ahead_us) > kAgreementUs;
  if (std::exchange(reported_machine_wrong_, wrong) || !wrong) return;
  health_->Note(Level::kWarning, kComponent,
                fmt::format("this machine's clock is {} {} the workspace's, so the relay goes by "
                            "the workspace's",
                            FormatSpan(std::abs(ahead_us)), ahead_us > 0 ? "ahead of" : "behind"));
}

void Timekeeper::Remember() {
  const storage::Mutation memo = Stored().Put({0, memory_.Encode()});
  log_.Stage([&](storage::Change& change) { change.Write(memo, storage::Sync::kYes); });
}

}  // namespace forebay::relay
