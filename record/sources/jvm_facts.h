// What a profile of a JVM needs beside its stacks: which events do not see Java, and the names of its threads, of which
// the kernel keeps 15 bytes. Those lie in the heap, which a collector may be unmapping, so the agent does not read
// them.
#pragma once

#include <set>

#include "record/remote/remote_jvm.h"
#include "record/sources/source.h"

namespace stacktap {

/// It reads no process until the store has a Java frame.
class JvmFacts final : public Source {
 public:
  explicit JvmFacts(Targets& targets) : targets_(targets) {}

  /// Names the threads that are new.
  void update() override;
  /// Names all again, since a thread may be renamed.
  void catch_up() override;
  void fill(SnapshotBuilder& part) override;

 private:
  struct Process {
    explicit Process(pid_t pid) : remote(pid) {}
    RemoteProcess remote;
    RemoteJvm jvm{remote};
    std::set<pid_t> named;
  };

  [[nodiscard]] bool has_java_frames();
  [[nodiscard]] bool has_jvm();
  void name_new_threads();
  void name_new_threads(store::Id id, Process& process);

  Targets& targets_;
  store::Id next_function_ = 1;
  std::uint64_t next_update_ = 0;
  std::map<store::Id, std::unique_ptr<Process>> processes_;  ///< Null for one that may not be read.
};

}  // namespace stacktap
