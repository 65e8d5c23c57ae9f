#include "record/period/notices.h"

#include <algorithm>
#include <cstring>

#include "core/arch/native/platform.h"
#include "core/protocol/seccomp.h"
#include "record/system/errors.h"
#include "record/system/log.h"

namespace stacktap {
namespace {

std::string missed_calls(store::Notice notice, std::string_view module, bool frees) {
  const std::string_view function = take_item(module, '/');
  if (notice == store::Notice::built_in_allocator) {
    return fmt::format(
        "{} has an allocator linked in, so its own allocations are not seen. Link the allocator as a shared library.",
        module);
  }
  const char* effect = frees ? ", so blocks that they free can count as live" : "";
  if (notice == store::Notice::address_taken) {
    return fmt::format("{} keeps a pointer to {}. Calls through it are not seen{}.", module, function, effect);
  }
  return fmt::format("The calls from {} to {} cannot be hooked safely. They are not seen{}.", module, function, effect);
}

std::string sentence_for(const store::LogRecord& record, const std::string& process) {
  using store::Notice;
  const std::string_view program(record.text.data(), strnlen(record.text.data(), record.text.size()));
  switch (record.notice) {
    case Notice::no_timer:
      return fmt::format("Threads of {} got no timer ({}), so their CPU time is [unsampled]. Raise `ulimit -i`.",
                         process, error_text(static_cast<int>(record.value)));
    case Notice::no_thread_room:
      return fmt::format(
          "The agent had no memory for threads of {}, so their CPU time is [unsampled]. Raise `ulimit -v`.", process);
    case Notice::seccomp: {
      const auto* call = std::ranges::find(seccomp::kCalls, record.value, &seccomp::Call::number);
      return fmt::format("{} installed a seccomp filter that forbids {}, so its CPU time after that is [unsampled].",
                         process, call != seccomp::kCalls.end() ? call->name : "sampling");
    }
    case Notice::child_static:
      return unprofiled_program(program, ProgramKind::is_static);
    case Notice::child_privileged:
      return unprofiled_program(program, ProgramKind::privileged);
    case Notice::child_foreign:
      return unprofiled_program(program, ProgramKind::foreign);
    case Notice::child_no_library:
      return fmt::format("{} ran unprofiled: it cannot read libstacktap.so. Install stacktap where its user can.",
                         program);
    case Notice::child_seccomp:
      return fmt::format("{} ran unprofiled: its seccomp filter forbids loading the agent.", program);
    case Notice::child_cut_off:
      return fmt::format(
          "{} ran unprofiled: from its namespaces, neither /proc nor a socket reaches stacktap. Attach to it.",
          program);
    case Notice::child_traced:
      return fmt::format("{} ran unprofiled: it is traced, and its tracer would see each sample.", program);
    case Notice::traced:
      return fmt::format("A child of {} asked to be traced, so its CPU time after that is [unsampled].", process);
    case Notice::locked_memory:
      return fmt::format(
          "{} locked its memory with no room for the profile, so its CPU time after that is [unsampled]. Raise `ulimit "
          "-l`.",
          process);
    case Notice::built_in_allocator:
    case Notice::address_taken:
    case Notice::calls_not_hooked:
      return missed_calls(record.notice, program, record.value != 0);
    case Notice::child_too_long:
      return fmt::format("{} ran unprofiled: its arguments and environment leave no room for stacktap's.", program);
    case Notice::child_old_glibc:
      return unprofiled_program(program, ProgramKind::old_glibc);
    case Notice::io_uring:
      return fmt::format(
          "Threads of {} {}wait in io_uring_enter, which a sample in the kernel would cut short. So only their user "
          "time "
          "is sampled, and their kernel time is [unsampled]. --outside includes it.",
          process, record.value != 0 ? "may " : "");
    case Notice::unknown_runtime:
      return fmt::format("{} runs {}, which this stacktap does not know{}, so it has only native frames.", process,
                         program, kRunsX86Code ? "" : " on " STACKTAP_ARCHITECTURE);
    case Notice::child_no_store:
      return fmt::format(
          "{} ran unprofiled: its limit on address space leaves no room for the profile. Raise `ulimit -v`.", program);
  }
  return {};
}

}  // namespace

std::string unprofiled_program(std::string_view program, ProgramKind kind) {
  const char* why = "it is not a readable " STACKTAP_ARCHITECTURE " glibc program";
  if (kind == ProgramKind::is_static) why = "it is statically linked";
  if (kind == ProgramKind::old_glibc) why = "its glibc is older than 2.28, or its version cannot be read";
  if (kind == ProgramKind::privileged)
    why = "it is setuid, setgid or has capabilities, so the loader ignores LD_PRELOAD";
  return fmt::format("{} ran unprofiled: {}.", program, why);
}

void Notices::add(const store::LogRecord& record, const TrackedProcesses& processes) {
  const TrackedProcess* process = processes.find(record.process);
  add(sentence_for(record, process != nullptr && !process->name.empty() ? process->name : "a process"));
}

void Notices::add(std::string sentence) {
  constexpr std::size_t kMostSentences = 200;
  if (sentence.empty() || sentences_.size() > kMostSentences || std::ranges::count(sentences_, sentence) != 0) return;
  say_verbosely(sentence);
  sentences_.push_back(sentences_.size() == kMostSentences ? "Further notes are left out." : std::move(sentence));
}

std::vector<report::Loss> losses_of(const store::Store& store, Event event) {
  const std::array<report::Loss, static_cast<std::size_t>(store::Loss::kinds)> kinds{{
      {"table_full", "The stack table was full, so these keep only their outer frames. Raise -b."},
      {"thread_unknown", "There was no room to keep these apart by thread. Raise -b."},
      {"stack_unknown", "There was no room for these samples' stacks at all. Raise -b."},
      {"unwinder_busy", "Too many threads met new code at once, so these stacks are truncated."},
      {"live_unknown", "Over a million sampled blocks were live at once, so these count as freed. Raise -i."},
      {"ring_full", "These came faster than the recorder could walk them, so they are [unsampled]. Raise -i."},
      {"deeper_than_copy",
       "These stacks were deeper than the copy that a sample takes, 63 KB or less at high rates, so they are "
       "[truncated]."},
      {"runtime_in_transition",
       "These came while a runtime was building or leaving a frame, so they lack some of its frames."},
      {"runtime_bad_frame", "These had a runtime's frame that made no sense, so they lack some of its frames."},
      {"runtime_moved_on",
       "The thread had moved on before its runtime's frames could be read from outside, so these lack them."},
      {"trace_signal_in_use", "The program has its own use for SIGTRAP, so these samples have no trace."},
      {"trace_debugged",
       "A debugger was attached, or the recorder had not yet looked for one, so these samples have no trace."},
      {"trace_unsafe",
       "These came in generated code, at a system call or a signal, or where else a step is not safe. They have no "
       "trace."},
  }};
  std::vector<report::Loss> losses;
  for (std::size_t kind = 0; kind < kinds.size(); ++kind) {
    const std::uint64_t samples = store.half_header().losses[index_of(event)][kind];
    if (samples != 0) losses.push_back({kinds[kind].reason, kinds[kind].advice, samples});
  }
  return losses;
}

}  // namespace stacktap
