#include "record/sources/jvm_facts.h"

#include "record/system/clock.h"

namespace stacktap {

bool JvmFacts::has_java_frames() {
  const auto& functions = targets_.store.functions();
  for (; next_function_ < functions.end(); ++next_function_) {
    if (functions.at(next_function_)->language == Language::java) return true;
  }
  return false;
}

bool JvmFacts::has_jvm() {
  return has_java_frames() || std::ranges::any_of(targets_.processes.living(), [](const auto& process) {
           return std::ranges::any_of(proc::mappings_of(process.first), is_jvm_library);
         });
}

void JvmFacts::name_new_threads(store::Id id, Process& process) {
  if (!process.jvm.find()) process.remote.reload_mappings();
  std::set<pid_t> still_named;
  const auto kernel_name_if_new = [&](pid_t inner_tid) {
    if (process.named.contains(inner_tid)) still_named.insert(inner_tid);
    const pid_t tid = process.named.contains(inner_tid) ? 0 : targets_.processes.find_thread(id, inner_tid);
    return tid != 0 ? proc::name_of(tid) : "";
  };
  for (const auto& [inner_tid, name] : process.jvm.thread_names(kernel_name_if_new)) {
    name_thread(targets_.store, id, inner_tid, name);
    still_named.insert(inner_tid);
  }
  process.named = std::move(still_named);
}

void JvmFacts::name_new_threads() {
  std::erase_if(processes_, [this](const auto& entry) { return !targets_.processes.find(entry.first)->handle; });
  for (const auto& [pid, id] : targets_.processes.living()) {
    const auto [entry, is_new] = processes_.try_emplace(id);
    try {
      if (is_new) entry->second = std::make_unique<Process>(pid);
    } catch (const std::system_error&) {
      continue;  // Its threads keep the kernel's names.
    }
    if (is_new && !targets_.processes.may_inspect(proc::living_thread(pid))) entry->second.reset();
    if (entry->second) name_new_threads(id, *entry->second);
  }
}

void JvmFacts::update() {
  if (now() >= next_update_ && has_java_frames()) next_update_ = within_budget([this] { name_new_threads(); });
}

void JvmFacts::catch_up() {
  for (auto& [id, process] : processes_) {
    if (process) process->named.clear();
  }
  if (has_java_frames()) name_new_threads();
}

void JvmFacts::fill(SnapshotBuilder& part) {
  const bool records_alloc = targets_.plan().records(Event::alloc);
  const bool records_lock = targets_.plan().records(Event::lock);
  if ((!records_alloc && !records_lock) || !has_jvm()) return;
  std::vector<std::string>& notes = part.run().notes;
  if (records_alloc) notes.emplace_back("In a JVM, alloc sees native memory only, and no Java objects.");
  if (records_lock) {
    notes.emplace_back(
        "In a JVM, lock sees native locks only. -e wall shows waits for `synchronized` and java.util.concurrent.");
  }
}

}  // namespace stacktap
