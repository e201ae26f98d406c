#include "base/pool.h"

#include <atomic>
#include <list>

#include "base/worker.h"
#include "tests/support/basics.h"

namespace forebay {
namespace {

TEST(Pool, ManyTasksShareFewThreadsAndNoneOverlapsItself) {
  Pool pool("test", 3);
  Mutex mutex;
  std::set<std::thread::id> threads;
  std::array<std::atomic<int>, 50> inside{};
  std::array<std::atomic<int>, 50> steps{};
  std::list<Task> tasks;
  for (std::size_t i = 0; i < steps.size(); ++i) {
    tasks.emplace_back(pool, [&, i] {
      EXPECT_EQ(++inside[i], 1);
      std::this_thread::yield();
      const MutexLock lock(mutex);
      threads.insert(std::this_thread::get_id());
      --inside[i];
      return ++steps[i] < 40 ? Now() + 1ms : kNever;
    });
  }
  for (int round = 0; round < 10; ++round) {
    for (Task& task : tasks) task.Wake();
  }
  AWAIT(std::ranges::all_of(steps, [](int count) { return count >= 40; }));
  tasks.clear();
  EXPECT_LE(threads.size(), 3);
}

TEST(Pool, AWakeDuringAStepBringsAnother) {
  Pool pool("test", 1);
  std::atomic<int> steps = 0;
  Task task(pool, [&] {
    if (steps == 0) task.Wake();
    ++steps;
    return kNever;
  });
  task.Wake();
  AWAIT(steps == 2);
}

TEST(Pool, AStepThatWaitsDelaysNoOtherTasksTimer) {
  Pool pool("test", 2);
  Latch released;
  std::atomic<int> ticks = 0;
  Task ticking(pool, [&] { return ++ticks, Now() + 1ms; });
  Task waiting(pool, [&] { return released.WaitUntil(kNever), kNever; });
  ticking.Wake();
  waiting.Wake();
  AWAIT(ticks > 20);
  released.Set();
}

TEST(Pool, ATaskThatIsAlwaysDueStarvesNoOtherAndCanBeEnded) {
  Pool pool("test", 1);
  std::atomic<int> busy_steps = 0;
  std::atomic<bool> other_ran = false;
  Task busy(pool, [&] { return ++busy_steps, Instant(); });
  Task other(pool, [&] { return other_ran = true, kNever; });
  busy.Wake();
  other.Wake();
  AWAIT(other_ran.load());
  busy.End();
  const int at_end = busy_steps;
  other_ran = false;
  busy.Wake();
  other.Wake();
  AWAIT(other_ran.load());
  EXPECT_EQ(busy_steps, at_end);
}

}  // namespace
}  // namespace forebay
