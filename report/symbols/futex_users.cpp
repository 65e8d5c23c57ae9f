#include "report/symbols/futex_users.h"

#include <array>
#include <map>
#include <optional>

#include "report/model/labels.h"
#include "report/model/thread_wait.h"
#include "report/text/function_name.h"

namespace stacktap::report {
namespace {

struct FutexUser {
  std::string_view function;  ///< A part of its name.
  WaitKind kind;
  bool parks = false;  ///< The futex is the thread's own, so its address says nothing.
};

/// Of the C libraries, C++, Rust, Go, GLib, Qt, Abseil and parking_lot.
constexpr auto kFutexUsers = std::to_array<FutexUser>({
    {"pthread_cond_", WaitKind::condition},
    {"pthread_barrier_wait", WaitKind::barrier},
    {"pthread_once", WaitKind::once},
    {"pthread_timedjoin", WaitKind::join},
    {"pthread_join", WaitKind::join},
    {"pthread_rwlock_timedrdlock", WaitKind::read_lock},
    {"pthread_rwlock_timedwrlock", WaitKind::write_lock},
    {"sem_wait", WaitKind::semaphore},
    {"sem_timedwait", WaitKind::semaphore},
    {"__cxa_guard_acquire", WaitKind::once},
    {"::lock_contended", WaitKind::mutex},
    {"::read_contended", WaitKind::read_lock},
    {"::write_contended", WaitKind::write_lock},
    {"once::futex::Once", WaitKind::once},
    {"parking_lot::condvar", WaitKind::condition, true},
    {"Condvar", WaitKind::condition},
    {"runtime.lock2", WaitKind::mutex},
    {"g_mutex_lock", WaitKind::mutex},
    {"g_cond_wait", WaitKind::condition},
    {"QBasicMutex::lockInternal", WaitKind::mutex},
    {"CondVar::Wait", WaitKind::condition, true},
    {"Mutex::Await", WaitKind::condition, true},
    {"Mutex::LockSlowWithDeadline", WaitKind::mutex, true},
    {"::lock_slow", WaitKind::mutex, true},
    {"::lock_shared_slow", WaitKind::read_lock, true},
    {"::lock_exclusive_slow", WaitKind::write_lock, true},
    {"::wait_for_readers", WaitKind::write_lock, true},
});

const FutexUser* user_of(const Profile& profile, Index stack) {
  constexpr int kMostCalls = 10;
  for (int depth = 0; stack != kNone && depth < kMostCalls; ++depth, stack = profile.run.stacks[stack].parent) {
    for (const Index function : profile.locations[profile.run.stacks[stack].location].functions) {
      const std::string name = brief_name(profile.functions[function].name);
      const auto* user = std::ranges::find_if(
          kFutexUsers, [&](const FutexUser& known) { return name.find(known.function) != std::string::npos; });
      if (user != kFutexUsers.end()) return user;
    }
  }
  return nullptr;
}

void set_label(Labels& labels, std::string_view key, std::string_view value) {
  const auto found = std::ranges::find(labels, key, &Labels::value_type::first);
  if (found != labels.end()) found->second = value;
}

/// A condition's futex lies inside it, at a distance that depends on glibc's version.
std::string without_inner_offset(const std::string& object) {
  for (const std::string_view offset : {"+0x20", "+0x24", "+0x28", "+0x2c"}) {
    if (object.ends_with(offset)) return object.substr(0, object.size() - offset.size());
  }
  return object;
}

class FutexNamer {
 public:
  explicit FutexNamer(Profile& profile) : profile_(profile), run_(profile.run) {}

  void name_moment(Total& total) {
    ThreadWait wait = thread_wait_of(run_, total.labels);
    const bool is_unnamed = wait.object.starts_with("0x") || wait.kind == WaitKind::futex;
    const bool is_guess = wait.kind == WaitKind::futex || wait.kind == WaitKind::semaphore ||
                          (wait.kind == WaitKind::lock && (is_unnamed || is_foreign(total.stack)) && wait.holder == 0);
    const FutexUser* user = is_guess ? find_user(total.stack) : nullptr;
    // On its way out, a condition takes its mutex back.
    if (user == nullptr || (wait.kind == WaitKind::lock && !is_lock(user->kind) && !is_foreign(total.stack) &&
                            user->kind != WaitKind::join && user->kind != WaitKind::barrier))
      return;
    wait.kind = user->kind;
    if (user->kind == WaitKind::condition) wait.object = without_inner_offset(wait.object);
    if (user->parks) wait.object = wait.place = "";
    total.labels = intern(labels_of(wait));
  }

  /// Of `wall`.
  void name_sleep(Total& total) {
    const std::string_view call = label_of(run_, total.labels, kCallLabel);
    const FutexUser* user = call.starts_with("futex") && is_foreign(total.stack) ? find_user(total.stack) : nullptr;
    if (user == nullptr) return;
    Labels labels = run_.labels[total.labels];
    set_label(labels, kCallLabel, is_lock(user->kind) ? kLockWaitCall : "futex");
    total.labels = intern(std::move(labels));
  }

  /// Returns whether it is a wait for a lock.
  bool name_lock(Total& total) {
    Labels labels = run_.labels[total.labels];
    const std::string_view kind = label_of(run_, total.labels, kLockKindLabel);
    const FutexUser* user =
        kind == kAnyFutex || (kind == kBareLock && is_foreign(total.stack)) ? find_user(total.stack) : nullptr;
    if (user != nullptr ? !is_lock(user->kind) : kind == kAnyFutex) return false;
    if (user != nullptr) set_label(labels, kLockKindLabel, kBareLock);
    if (user != nullptr && user->parks) set_label(labels, kLockLabel, "[unknown]");
    // The agent and the recorder each have a set of their own for one lock.
    total.labels = intern(std::move(labels));
    return true;
  }

  void note_labels(Index labels) { known_.try_emplace(run_.labels[labels], labels); }

 private:
  [[nodiscard]] bool is_foreign(Index stack) const {
    return stack != kNone &&
           profile_.functions[profile_.locations[run_.stacks[stack].location].functions.back()].name == "syscall";
  }

  const FutexUser* find_user(Index stack) {
    const auto [entry, is_new] = users_.try_emplace(stack);
    if (is_new) entry->second = user_of(profile_, stack);
    return entry->second;
  }

  Index intern(Labels labels) {
    const auto [entry, is_new] = known_.try_emplace(labels, static_cast<Index>(run_.labels.size()));
    if (is_new) run_.labels.push_back(std::move(labels));
    return entry->second;
  }

  const Profile& profile_;
  Run& run_;
  std::map<Index, const FutexUser*> users_;
  std::map<Labels, Index> known_;
};

}  // namespace

void name_futex_waits(Profile& profile) {
  Run& run = profile.run;
  FutexNamer namer(profile);
  for (Index labels = 0; labels < run.labels.size(); ++labels) namer.note_labels(labels);
  for (Total& wait : run.waits) {
    namer.name_moment(wait);
    namer.name_sleep(wait);
  }
  std::vector<Index> moved_to;
  std::vector<Total> kept;
  kept.reserve(run.totals.size());
  for (Total total : run.totals) {
    if (run.events[total.event].name == "wall") namer.name_sleep(total);
    const bool stays = label_of(run, total.labels, kLockKindLabel).empty() || namer.name_lock(total);
    moved_to.push_back(stays ? static_cast<Index>(kept.size()) : kNone);
    if (stays) kept.push_back(total);
  }
  const bool drops = kept.size() != run.totals.size();
  run.totals = std::move(kept);
  if (!drops) return;
  for (TimedSample& sample : run.timeline) sample.total = moved_to[sample.total];
  std::erase_if(run.timeline, [](const TimedSample& sample) { return sample.total == kNone; });
}

}  // namespace stacktap::report
