#include "record/sources/python_thread_namer.h"

#include "record/remote/python_names.h"
#include "record/system/clock.h"

namespace stacktap {

bool PythonThreadNamer::has_python_frames() {
  const auto& functions = targets_.store.functions();
  // The newest may not be filled in yet, so it is looked at again.
  for (store::Id id = next_function_; id < functions.end(); next_function_ = id++) {
    if (functions.at(id)->language == Language::python) return next_function_ = id, true;
  }
  return false;
}

void PythonThreadNamer::name_threads_of(store::Id id, bool has_new_thread) {
  const TrackedProcess& tracked = *targets_.processes.find(id);
  const auto [entry, is_new] = processes_.try_emplace(id);
  try {
    if (is_new) entry->second = std::make_unique<Process>(tracked.pid);
  } catch (const std::system_error&) {
    return;  // Its threads keep the kernel's names.
  }
  if (is_new && !targets_.processes.may_inspect(proc::living_thread(tracked.pid))) entry->second.reset();
  if (!entry->second) return;
  Process& process = *entry->second;
  const bool may_be_loading = has_new_thread || now() - tracked.first_seen < kSecond;
  if (process.python.build() == nullptr && !is_new && may_be_loading) process.remote.reload_mappings();
  if (!process.python.look_in_all_modules()) return;
  for (const auto& [tid, name] : python_thread_names(*process.python.build(), process.remote, tracked.inner_pid))
    name_thread(targets_.store, id, tid, name);
}

void PythonThreadNamer::name_threads(bool of_all) {
  const store::Store& store = targets_.store;
  std::set<store::Id> with_new_threads;
  const store::Id last = std::min<store::Id>(store.half_header().threads_taken, store.threads().size() - 1);
  for (; next_thread_ <= last; ++next_thread_) with_new_threads.insert(store.threads()[next_thread_].process);
  std::erase_if(processes_, [this](const auto& entry) { return !targets_.processes.find(entry.first)->handle; });
  for (const auto& [pid, id] : targets_.processes.living()) {
    const bool has_new_thread = with_new_threads.contains(id);
    if (has_new_thread || (of_all && processes_.contains(id))) name_threads_of(id, has_new_thread);
  }
}

void PythonThreadNamer::update() {
  constexpr std::uint64_t kRestAfterNewThreads = 30;  // Times as long as the look took.
  constexpr std::uint64_t kRestAfterAll = 500;
  const std::uint64_t start = now();
  if (start < next_look_ || !has_python_frames()) return;
  const bool of_all = start >= next_look_at_all_;
  name_threads(of_all);
  const std::uint64_t end = now();
  next_look_ = end + std::min((end - start) * kRestAfterNewThreads, kSecond);
  if (of_all) next_look_at_all_ = end + std::min((end - start) * kRestAfterAll, 10 * kSecond);
}

void PythonThreadNamer::catch_up() {
  if (has_python_frames()) name_threads(true);
}

}  // namespace stacktap
