// Puts stacks that the recorder walks itself, from outside the target, into the store.
#pragma once

#include <functional>
#include <map>
#include <memory>

#include "core/store/tags.h"
#include "record/processes/file_rule_reader.h"
#include "record/processes/tracked_processes.h"
#include "record/remote/remote_walk.h"
#include "record/waits/futex_wait.h"

namespace stacktap {

struct Sleep {
  store::InternedStack stack;
  store::WallTag tag;
  std::optional<FutexWait> futex;
  std::uint64_t lock = 0;     ///< The tag that `lock` charges it to; 0 if it does not.
  bool is_counted = false;    ///< Among that event's samples of the current period.
  std::uint64_t seen_at = 0;  ///< The latest time at which the thread is known to have been in it.
};

class OutsideStacks {
 public:
  struct Reader {
    template <class... Arguments>
    explicit Reader(pid_t pid, Arguments&&... more) : process(pid, std::forward<Arguments>(more)...) {}
    RemoteProcess process;
    RemoteWalker walker{process};
    std::map<const RemoteModule*, store::Id> modules;
    bool has_noted_runtime = false;
  };

  OutsideStacks(const store::Store& store, const TrackedProcesses& processes, FileRuleReader& file_rules)
      : store_(store), processes_(processes), file_rules_(file_rules) {}

  /// Interns what `walk` finds in a process. Without the right to read its memory, that is `[no access]`.
  [[nodiscard]] store::InternedStack intern(store::Id process, const std::function<RemoteStack(RemoteWalker&)>& walk);

  /// For a caller with a reader of its own: the walker to use, and the id of what that found with `top` on it.
  [[nodiscard]] RemoteWalker& walker_of(store::Id process, Reader& reader);
  [[nodiscard]] store::InternedStack intern(store::Id process, Reader& reader, const RemoteStack& stack,
                                            std::span<const store::Id> top = {}) const;
  /// `chain` is an interrupted address of the kernel's, and then return addresses.
  [[nodiscard]] std::vector<store::Id> kernel_locations(std::span<const Address> chain) const;

  /// Where the thread sleeps; nullopt if it does not, or has had another turn on a CPU since it had had `turns`.
  /// `wants_stack` is asked while the thread still sleeps there.
  [[nodiscard]] std::optional<Sleep> find_sleep(store::Id process, pid_t tid, std::uint64_t turns,
                                                const std::function<bool(const Sleep&)>& wants_stack = {});

  /// Null for a process that may not be read.
  [[nodiscard]] Reader* reader_of(store::Id process);
  /// The location of `address`, if that is among a module's variables; else kNoId.
  [[nodiscard]] store::Id variable_at(store::Id process, Address address);

  /// A new record for the thread `tid` of this namespace; kNoId if there is no room.
  [[nodiscard]] store::Id add_thread(store::Id process, pid_t tid) const;

  void forget_ended_processes();

 private:
  [[nodiscard]] store::InternedStack no_access() const;
  [[nodiscard]] store::Id id_of(RemoteModule* module, Address address, store::Id process, Reader& reader) const;
  [[nodiscard]] store::Id location_of(const RemoteFrame& frame, store::Id process, Reader& reader) const;

  const store::Store& store_;
  const TrackedProcesses& processes_;
  FileRuleReader& file_rules_;
  std::map<store::Id, std::unique_ptr<Reader>> readers_;  ///< Null for a process that may not be read.
};

}  // namespace stacktap
