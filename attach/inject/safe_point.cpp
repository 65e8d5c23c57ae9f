#include "attach/inject/safe_point.h"

#include <algorithm>

#include "core/arch/native/code_patterns.h"

namespace stacktap {
namespace {

using Ranges = std::vector<unwind::CodeRange>;
using unwind::RuleKind;

constexpr std::string_view kAllocation = "malloc calloc realloc free memalign aligned_alloc posix_memalign valloc";
constexpr std::string_view kOtherAllocation =
    "malloc_trim mallocx rallocx dallocx sdallocx mallctl _Znwm _Znam _ZdlPv _ZdaPv _ZdlPvm _ZdaPvm";
constexpr std::string_view kLoading = "dlopen dlclose dlsym dlvsym dladdr";
constexpr std::string_view kLocking = "exit fork vfork pthread_create pthread_exit setuid setgid";
constexpr std::string_view kHarmless =
    "read write readv writev pread64 pwrite64 recv send recvfrom sendto recvmsg sendmsg accept accept4 close poll "
    "select epoll_wait epoll_pwait epoll_ctl nanosleep clock_nanosleep usleep sched_yield clock_gettime syscall getpid "
    "getppid getrusage kill raise pthread_kill tgkill pthread_mutex_lock pthread_mutex_unlock pthread_cond_wait "
    "pthread_cond_timedwait pthread_cond_signal pthread_cond_broadcast pthread_spin_lock qsort qsort_r";

void add_exports(Ranges& ranges, RemoteModule& module, std::string_view names) {
  while (!names.empty()) std::ranges::copy(module.exports(take_item(names, ' ')), std::back_inserter(ranges));
}

bool contains(const Ranges& ranges, Address address) {
  return std::ranges::any_of(ranges, [address](const unwind::CodeRange& range) { return range.contains(address); });
}

std::vector<std::uint8_t> code_of(RemoteModule& module, unwind::CodeRange function) {
  std::vector<std::uint8_t> code(std::min<Address>(function.end - function.start, 1U << 16U));
  module.memory().read_bytes(function.start, code.data(), code.size());
  return code;
}

/// Where the instructions in `function` point that make a `kind` of reference.
std::vector<Address> relative_targets(RemoteModule& module, unwind::CodeRange function, unwind::Reference kind) {
  std::vector<Address> targets;
  unwind::for_each_reference(code_of(module, function), function.start, kind,
                             [&](Address target) { targets.push_back(target); });
  return targets;
}

/// A tail call leaves no frame of the function that made it, so its target counts as that function too. Any bytes that
/// read as a jump to a function's start are taken for one: a false match only makes the judge more careful.
void add_tail_calls(Ranges& ranges, RemoteModule& module) {
  constexpr std::size_t kMostFunctions = 256;
  for (std::size_t next = 0; next < ranges.size() && ranges.size() < kMostFunctions; ++next) {
    for (const Address target : relative_targets(module, ranges[next], unwind::Reference::jump)) {
      const auto function = function_at(module.unwind_table(), target);
      if (function.start == target && !contains(ranges, target)) ranges.push_back(function);
    }
  }
}

/// `memcpy` and its kin export only a chooser, which loads the address of each variant relative to the pc.
void add_string_functions(Ranges& ranges, RemoteModule& libc) {
  Ranges choosers;
  add_exports(choosers, libc, "memmove memset memcmp memchr strlen strcmp strchr");
  for (const unwind::CodeRange& chooser : choosers) {
    for (const Address target : relative_targets(libc, chooser, unwind::Reference::address)) {
      if (const auto function = function_at(libc.unwind_table(), target); function.start == target)
        ranges.push_back(function);
    }
  }
}

}  // namespace

SafePoints::SafePoints(RemoteProcess& process, Errand errand)
    : libc_parts_(process.libc_parts()), loader_(process.loader()), agent_(process.agent()) {
  if (RemoteModule* program = process.program(); program != nullptr && program->address_of("malloc") != 0) {
    add_exports(forbidden_, *program, kAllocation);
    add_exports(forbidden_, *program, kOtherAllocation);
    add_tail_calls(forbidden_, *program);
  }
  for (RemoteModule* module : process.modules()) {
    const bool is_library = !is_libc(module) && module != agent_ && module != process.program();
    if (is_library && module->address_of("malloc") != 0) allocators_.insert(module);
  }
  for (RemoteModule* part : libc_parts_) {
    for (const std::string_view names : {kAllocation, kLoading}) add_exports(returning_, *part, names);
    for (const std::string_view names : {kAllocation, kLoading, kLocking}) add_exports(forbidden_, *part, names);
    if (errand == Errand::loading) add_exports(forbidden_, *part, "dl_iterate_phdr");
    add_exports(harmless_, *part, kHarmless);
    add_string_functions(harmless_, *part);
  }
}

bool SafePoints::is_libc(const RemoteModule* module) const { return std::ranges::count(libc_parts_, module) != 0; }

bool SafePoints::is_system(const RemoteFrame& frame) const {
  return frame.module != nullptr && frame.rule.kind != RuleKind::signal &&
         (is_libc(frame.module) || frame.module == agent_ || allocators_.contains(frame.module));
}

bool SafePoints::is_forbidden(const RemoteFrame& frame) const {
  return frame.module != nullptr && (frame.module == loader_ || contains(forbidden_, frame.address));
}

/// `run` is the system's frames at the leaf, or just under a signal. glibc is stripped, so only the function that the
/// program called is sure to have a name.
bool SafePoints::is_harmless_run(std::span<const RemoteFrame> run, Activity activity) const {
  if (run.empty() || activity == Activity::waiting) return true;
  return std::ranges::all_of(run, [&](const RemoteFrame& frame) { return is_libc(frame.module); }) &&
         contains(harmless_, run.back().address);
}

Address SafePoints::find_way_out(const RemoteStack& stack, std::size_t outermost_unsafe) const {
  const auto& frames = stack.frames;
  if (!stack.rooted || outermost_unsafe + 1 >= frames.size()) return 0;
  const RemoteFrame& entry = frames[outermost_unsafe];
  const RemoteFrame& caller = frames[outermost_unsafe + 1];
  const bool all_by_rule = std::all_of(
      frames.begin(), frames.begin() + static_cast<long>(outermost_unsafe) + 1, [](const RemoteFrame& frame) {
        return frame.rule.kind <= RuleKind::fp_deref || frame.rule.kind == RuleKind::signal ||
               frame.rule.kind == RuleKind::link;
      });
  // `dlopen` reads its return address, to find its caller's run path, before it calls anything.
  const bool has_read_caller = outermost_unsafe > 0 && frames[outermost_unsafe - 1].rule.kind != RuleKind::signal;
  const bool returns = contains(returning_, entry.address) && has_read_caller;
  if (!all_by_rule || !returns || is_system(caller)) return 0;
  const bool is_signed =
      unwind::kHasLinkRegister &&
      unwind::signs_return_address(code_of(*entry.module, function_at(entry.module->unwind_table(), entry.address)));
  return is_signed || entry.rule.kind == RuleKind::link ? 0 : return_slot(entry.rule, caller.sp);
}

Verdict SafePoints::judge(const RemoteStack& stack, Activity activity) const {
  const std::span<const RemoteFrame> frames = stack.frames;
  Verdict verdict;
  std::optional<std::size_t> outermost_unsafe;
  std::size_t outermost_signal = 0;
  for (std::size_t i = 0; i < frames.size(); ++i) {
    if (is_forbidden(frames[i])) {
      outermost_unsafe = std::max(outermost_unsafe.value_or(0), i);
      verdict.reason = "inside the allocator or the dynamic loader";
    }
    const bool under_signal = i > 0 && frames[i - 1].rule.kind == RuleKind::signal;
    if (under_signal) outermost_signal = i;
    if (i != 0 && !under_signal) continue;
    const auto rest = frames.subspan(i);
    const auto in_vdso = [](const RemoteFrame& frame) {
      return frame.module != nullptr && frame.module->path() == "[vdso]";
    };
    const auto start = std::ranges::find_if_not(rest, in_vdso);
    const auto end = std::find_if_not(start, rest.end(), [this](const RemoteFrame& frame) { return is_system(frame); });
    if (!is_harmless_run({start, end}, i == 0 ? activity : Activity::running)) {
      outermost_unsafe = std::max(outermost_unsafe.value_or(0), i + static_cast<std::size_t>(end - rest.begin()) - 1);
      verdict.reason = "inside the C library or the allocator";
    }
  }

  verdict.in_signal_handler = outermost_signal != 0;
  if (frames.empty() || frames.back().rule.kind == RuleKind::signal) {
    verdict.reason = "in code that is not known";
  } else if (outermost_unsafe) {
    if (*outermost_unsafe >= outermost_signal) verdict.way_out = find_way_out(stack, *outermost_unsafe);
  } else if (verdict.in_signal_handler || (!stack.rooted && activity == Activity::running)) {
    verdict.safety = Verdict::Safety::tolerable;
    verdict.reason = "in a signal handler, or under code without unwind tables";
  } else {
    verdict.safety = Verdict::Safety::safe;
  }
  return verdict;
}

}  // namespace stacktap
