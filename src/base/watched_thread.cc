#include "base/pulse.h"

#include <mutex>
#include <set>

#include "base/worker.h"

namespace forebay {
namespace {

struct Register {
  std::mutex mutex;
  std::set<const Pulse*> pulses;
};

// Never destroyed, so that it outlives every thread.
Register& TheRegister() {
  static auto* const all = new Register;
  return *all;
}

}  // namespace

Pulse::Pulse(const char* name) : name_(name) {
  NameThisThread(name);
  const std::scoped_lock lock(TheRegister().mutex);
  TheRegister().pulses.insert(this);
}

Pulse::~Pulse() {
  const std::scoped_lock lock(TheRegister().mutex);
  TheRegister().pulses.erase(this);
}

std::vector<std::string> Pulse::Overdue(Duration patience) {
  const std::scoped_lock lock(TheRegister().mutex);
  std::vector<std::string> names;
  for (const Pulse* pulse : TheRegister().pulses) {
    if (pulse->due_.load() < Now() - patience) names.emplace_back(pulse->name_);
  }
  return names;
}

}  // namespace forebay
