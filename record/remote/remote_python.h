// The CPython that another process may run.
#pragma once

#include <map>
#include <set>

#include "record/remote/python_stack.h"
#include "record/remote/remote_process.h"

namespace stacktap {

class RemoteHeap;

class RemotePython {
 public:
  explicit RemotePython(RemoteProcess& process) : process_(process) {}

  /// Both return whether a known build has been found, now or earlier. The second goes by the mappings as last read.
  bool look_in(RemoteModule* module);
  bool look_in_all_modules();

  /// Null until one is found.
  [[nodiscard]] const runtimes::python::Build* build() const { return module_ != nullptr ? &build_ : nullptr; }
  [[nodiscard]] const RemoteModule* module() const { return module_; }
  /// The name of a build that was found and is not known; else empty.
  [[nodiscard]] const std::string& unknown_build() const { return unknown_build_; }

  /// For a build that was found, of the thread whose stack pointer is `sp`. If `thread_key` is not 0, it stands for
  /// that thread in every call. A thread that `is_running` changes its frames under the reader, so a reading that makes
  /// no sense is repeated.
  [[nodiscard]] PythonStack read_stack(Address sp, Address thread_key, bool is_running);

  /// If `address` is part of a GIL: its holder's `pthread_t`, or 0 if it is free.
  [[nodiscard]] std::optional<Address> holder_of_gil_at(Address address) const;

 private:
  [[nodiscard]] Address state_of_thread(RemoteHeap& heap, Address sp, Address thread_key);

  struct KnownThread {
    Address state = 0;
    Address id = 0;
  };

  RemoteProcess& process_;
  std::set<const RemoteModule*> searched_;
  const RemoteModule* module_ = nullptr;
  runtimes::python::Build build_;
  std::string unknown_build_;
  std::map<Address, KnownThread> threads_;
};

}  // namespace stacktap
