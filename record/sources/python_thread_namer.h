// Gives the threads of CPython their Python names. Those lie in dicts, which any thread may be resizing, so they are
// read from here and not by the agent.
#pragma once

#include "record/remote/remote_python.h"
#include "record/sources/source.h"

namespace stacktap {

/// It does nothing until the store has a Python frame.
class PythonThreadNamer final : public Source {
 public:
  explicit PythonThreadNamer(Targets& targets) : targets_(targets) {}

  /// Looks soon into a process that has a new thread, and now and then into all, since a thread may be renamed.
  void update() override;
  void catch_up() override;
  void enter_part(const store::Store& /*closed*/, std::optional<std::uint64_t> /*period_end*/) override {
    next_thread_ = 1;
  }

 private:
  struct Process {
    explicit Process(pid_t pid) : remote(pid) {}
    RemoteProcess remote;
    RemotePython python{remote};
  };

  [[nodiscard]] bool has_python_frames();
  void name_threads(bool of_all);
  void name_threads_of(store::Id id, bool has_new_thread);

  Targets& targets_;
  store::Id next_function_ = 1;
  store::Id next_thread_ = 1;
  std::uint64_t next_look_ = 0;
  std::uint64_t next_look_at_all_ = 0;
  std::map<store::Id, std::unique_ptr<Process>> processes_;  ///< Null for one that may not be read.
};

}  // namespace stacktap
