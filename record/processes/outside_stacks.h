// Puts stacks that the recorder walks itself, from outside the target, into the store.
#pragma once

#include <functional>
#include <map>
#include <memory>

#include "core/store/tags.h"
#include "record/processes/file_rule_reader.h"
#include "record/processes/tracked_processes.h"
#include "record/remote/remote_walk.h"

namespace stacktap {

struct Sleep {
  store::InternedStack stack;
  store::WallTag tag;
};

class OutsideStacks {
 public:
  OutsideStacks(const store::Store& store, const TrackedProcesses& processes, FileRuleReader& file_rules)
      : store_(store), processes_(processes), file_rules_(file_rules) {}

  /// Interns what `walk` finds in a process. Without the right to read its memory, that is `[no access]`.
  [[nodiscard]] store::InternedStack intern(store::Id process, const std::function<RemoteStack(RemoteWalker&)>& walk);

  /// Where the thread sleeps; nullopt if it does not, or has had another turn on a CPU since it had had `turns`.
  [[nodiscard]] std::optional<Sleep> find_sleep(store::Id process, pid_t tid, std::uint64_t turns);

  /// A new record for the thread `tid` of this namespace; kNoId if there is no room.
  [[nodiscard]] store::Id add_thread(store::Id process, pid_t tid) const;

  void forget_ended_processes();

 private:
  struct Reader {
    explicit Reader(pid_t pid) : process(pid) {}
    RemoteProcess process;
    RemoteWalker walker{process};
    std::map<const RemoteModule*, store::Id> modules;
  };
  [[nodiscard]] store::InternedStack no_access() const;
  [[nodiscard]] store::Id id_of(RemoteModule* module, Address address, store::Id process, Reader& reader) const;
  [[nodiscard]] store::Id location_of(const RemoteFrame& frame, store::Id process, Reader& reader) const;

  const store::Store& store_;
  const TrackedProcesses& processes_;
  FileRuleReader& file_rules_;
  std::map<store::Id, std::unique_ptr<Reader>> readers_;  ///< Null for a process that may not be read.
};

}  // namespace stacktap
