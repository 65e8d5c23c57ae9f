#include "core/runtimes/go/walker.h"

#include <algorithm>

#include "core/arch/native/code_patterns.h"
#include "core/arch/x86_code/go_code.h"

namespace stacktap::runtimes::go {
namespace {

using unwind::Frame;
using unwind::FrameRule;
using unwind::kWord;
using unwind::Outcome;
using unwind::RuleKind;

/// Kept in the `addend` of a rule of the kind `runtime`.
enum class Role : std::int8_t {
  plain,
  frameless,  ///< It is not in the chain of frame pointers.
  injected,   ///< It returns to an instruction that no call comes before.
  called_by_c,
  switches,  ///< It calls on another stack, and comes back.
  keeps_sp,  ///< Likewise, with its stack pointer in the frame pointer's register.
  calls_c,
  grows_stack,
  leaves,  ///< It gives up the goroutine, which may then run elsewhere; or it goes on as a new thread.
  outermost,
};

// Fields of the runtime's `g`. They are the same from Go 1.13 to 1.26, and what is read through them is checked.
constexpr Address kStackLow = 0;
constexpr Address kStackHigh = 8;
constexpr Address kThread = 48;
constexpr Address kSavedSp = 56;
constexpr Address kSavedPc = 64;

constexpr Address kLargestFunction = 64U << 10U;

using NameBuffer = std::array<char, 32>;

/// It does not call `memcmp`, which the signal handler may not.
bool has_prefix(std::string_view name, std::string_view prefix) {
  return std::ranges::mismatch(name, prefix).in2 == prefix.end();
}

/// By name, since the numbers that the table gives these functions change with the version.
Role role_of(Table& table, const Function& function) {
  NameBuffer buffer;
  const std::string_view name = table.text(table.layout().names, function.record.name, buffer);
  const auto is = [name](std::string_view wanted) { return name.size() == wanted.size() && has_prefix(name, wanted); };
  if (is("runtime.asyncPreempt") || is("runtime.sigpanic")) return Role::injected;
  if (is("runtime.cgocallback") || is("runtime.cgocallback_gofunc")) return Role::called_by_c;
  if (is("runtime.goexit") || is("runtime.mstart") || is("runtime.rt0_go")) return Role::outermost;
  if (is("runtime.asmcgocall")) return Role::calls_c;
  if (is("runtime.morestack")) return Role::grows_stack;
  if (is("runtime.mcall") || is("runtime.gogo") || is("gogo") || is("runtime.clone")) return Role::leaves;
  const bool calls_vdso = has_prefix(name, "runtime.nanotime") || has_prefix(name, "runtime.walltime");
  if (calls_vdso && unwind::copies_sp_to_fp(table.memory().at<std::uint32_t>(function.code.start)))
    return Role::keeps_sp;
  const bool is_unmarked_switch = table.layout().has_addresses() && (calls_vdso || is("runtime.systemstack"));
  return function.writes_sp || is_unmarked_switch ? Role::switches : Role::plain;
}

Address frame_size(const Step& step) { return static_cast<Address>(step.rule.offset) - kWord; }

/// Steps by the frame's size, from a stack pointer of `sp`.
bool step_from(Address sp, const Step& step, Frame& frame) {
  const Address top = sp + frame_size(step);
  Frame caller{.sp = top + kWord, .fp = frame.fp};
  if (!step.stack.read(top, caller.pc) || (top != sp && !step.stack.read(top - kWord, caller.fp))) return false;
  frame = caller;
  return true;
}

}  // namespace

std::optional<FrameRule> Walker::rule_at(Address address) {
  constexpr std::int32_t kLargestFrame = 1 << 30;
  const auto function = table_.function_at(address);
  const std::int32_t size = function ? table_.value_at(*function, function->record.frame_sizes, address) : -1;
  if (size < 0 || size > kLargestFrame || size % kWord != 0) return std::nullopt;

  Role role = role_of(table_, *function);
  if (role == Role::plain && size == 0) role = Role::frameless;
  if (role == Role::outermost) return FrameRule{.kind = RuleKind::root};
  const bool has_saved_fp =
      size > 0 && role <= Role::called_by_c && !unwind::is_about_to_save_fp(table_.memory().at<std::uint32_t>(address));
  return FrameRule{.offset = size + static_cast<std::int32_t>(kWord),
                   .fp_slot = has_saved_fp ? unwind::kFramePointerRule.fp_slot : FrameRule::kUnchanged,
                   .addend = static_cast<std::int8_t>(role),
                   .kind = role == Role::plain ? RuleKind::sp_offset : RuleKind::runtime};
}

Outcome Walker::step(Step& step, Frame& frame) {
  const auto outcome = [](bool stepped) { return stepped ? Outcome::stepped : Outcome::lost; };
  const auto role = static_cast<Role>(step.rule.addend);
  if (role == Role::frameless) return outcome(step_from(frame.sp, step, frame) || step_by_frame_pointer(step, frame));
  if (role != Role::injected && step.interrupted && step_if_not_switched(step, frame)) return Outcome::stepped;
  // `cgocallback` has a frame on both stacks. The one that its frame pointer is in leads to C. Where that stack is out
  // of reach, the other leads on to the Go code that called C.
  Address local = 0;
  if (role == Role::injected || (role == Role::called_by_c && !step.stack.read(frame.fp - kWord, local))) {
    if (!step_from(frame.sp, step, frame)) return Outcome::lost;
    ++frame.pc;  // The walk takes one off a return address.
    return Outcome::stepped;
  }
  if (role == Role::keeps_sp) return outcome(step_from(frame.fp, step, frame));
  if (role == Role::leaves) return Outcome::root;
  if (role == Role::grows_stack) return step_to_growing_goroutine(step, frame) ? Outcome::stepped : Outcome::root;
  return outcome((role == Role::calls_c && !step.interrupted && step_out_of_c(step, frame)) ||
                 step_by_frame_pointer(step, frame));
}

Address Walker::function_called_before(Address returns_to) {
  return unwind::direct_call_target(table_.memory().at<std::uint64_t>(returns_to - kWord), returns_to);
}

bool Walker::step_if_not_switched(const Step& step, Frame& frame) {
  Frame caller = frame;
  const auto function = table_.function_at(frame.pc);
  if (!function || !step_from(frame.sp, step, caller) || function_called_before(caller.pc) != function->code.start) {
    return false;
  }
  frame = caller;
  return true;
}

/// The call of `callee` that comes next after the address of `closure` is taken; else the only call; else none.
Walker::CallSite Walker::find_call(const std::optional<Function>& caller, Address callee, Address closure) {
  if (!caller) return {};
  unwind::MemoryReader& memory = table_.memory();
  CallSite found;
  int calls = 0;
  const Address end = std::min(caller->code.end, caller->code.start + kLargestFunction);
  std::uint64_t code = 0;  // The eight bytes before `at`.
  for (Address at = caller->code.start; at < end;) {
    code = code >> 8U | std::uint64_t{memory.byte_at(at++)} << 56U;
    if (closure != 0 && unwind::is_lea_from_pc(static_cast<std::uint32_t>(code >> 8U))) {
      // A closure that captures nothing is a constant, which holds the address of its code.
      const Address taken = at + static_cast<Address>(static_cast<std::int32_t>(code >> 32U));
      found.passes_closure = found.passes_closure || taken == closure || memory.at<Address>(taken) == closure;
    }
    if (unwind::direct_call_target(code, at) != callee) continue;
    found.returns_to = at;
    if (found.passes_closure) return found;
    ++calls;
  }
  return calls == 1 ? CallSite{found.returns_to} : CallSite{};
}

// The frame pointer stays as it is when the stack is switched.
bool Walker::step_by_frame_pointer(const Step& step, Frame& frame) {
  if (frame_size(step) != 0) return step_from(frame.fp + kWord - frame_size(step), step, frame);

  // Without a frame, as `systemstack` is before Go 1.21, the pointer is the caller's, and the address that leads back
  // to the caller is out of reach. So look for the call: in the function that the next frame called, or else, since the
  // first function of a goroutine is never called, in those that lie around the closure that it passed.
  constexpr std::uint32_t kNeighbours = 8;
  Address next_return = 0;
  const auto own = table_.function_at(frame.pc - (step.interrupted ? 0 : 1));
  if (!own || !step.stack.read(frame.fp + kWord, next_return)) return false;
  const auto closure = table_.function_at(step.callee);
  const auto find_in = [&](const std::optional<Function>& function) {
    return find_call(function, own->code.start, closure ? closure->code.start : 0);
  };
  auto caller = table_.function_at(function_called_before(next_return));
  CallSite site = find_in(caller);
  for (std::uint32_t tried = 0; closure && site.returns_to == 0 && tried < 2 * kNeighbours; ++tried) {
    caller = table_.function(tried % 2 == 0 ? closure->index - 1 - tried / 2 : closure->index + 1 + tried / 2);
    if (const CallSite near = find_in(caller); near.passes_closure) site = near;
  }
  if (!caller || site.returns_to == 0) return false;
  const std::int32_t size = table_.value_at(*caller, caller->record.frame_sizes, site.returns_to - 1);
  frame = {site.returns_to, frame.fp + kWord - static_cast<Address>(size), frame.fp};
  return size > 0;
}

// The goroutine's stack can move while C calls back into Go, so `asmcgocall` keeps a depth, and the frame pointer may
// be stale.
bool Walker::step_out_of_c(Step& step, Frame& frame) {
  const auto way = unwind::way_back_in(table_.memory().at<std::array<std::uint8_t, 32>>(frame.pc));
  Address sp = 0;
  if (!way || !step.stack.read(frame.sp + way->slot, sp)) return false;
  if (way->is_depth) {
    Address goroutine = 0;
    Address low = 0;
    Address high = 0;
    if (!step.stack.read(frame.sp + way->slot + kWord, goroutine) || !step.stack.read(goroutine + kStackLow, low) ||
        !step.stack.read(goroutine + kStackHigh, high) || low >= high || sp > high - low) {
      return false;
    }
    sp = high - sp;
  }
  // The function is its first argument.
  return step.stack.read(sp + frame_size(step) + kWord, step.native_function) && step_from(sp, step, frame);
}

// `morestack` leaves no way back but the thread's `m.curg`, whose offset changes with the version. It is the goroutine
// that the thread's first fields point to, that points back, and that has stopped in a call of `morestack`.
bool Walker::step_to_growing_goroutine(const Step& step, Frame& frame) {
  constexpr Address kFieldsSearched = 40;
  const auto field = [&](Address base, Address offset) {
    Address value = 0;
    return base != 0 && base % kWord == 0 && step.stack.read(base + offset, value) ? value : 0;
  };
  if ((step.leaf.known >> unwind::kGoroutineRegister & 1U) == 0 || !table_.function_at(step.leaf.pc())) return false;
  const Address thread = field(step.leaf.values[unwind::kGoroutineRegister], kThread);
  for (Address index = 1; thread != 0 && index < kFieldsSearched; ++index) {
    const Address goroutine = field(thread, index * kWord);
    if (field(goroutine, kThread) != thread) continue;
    const Frame saved{field(goroutine, kSavedPc), field(goroutine, kSavedSp), 0};
    const auto called = table_.function_at(function_called_before(saved.pc));
    NameBuffer buffer;
    if (called && saved.sp >= field(goroutine, kStackLow) && saved.sp < field(goroutine, kStackHigh) &&
        has_prefix(table_.text(table_.layout().names, called->record.name, buffer), "runtime.morestack")) {
      frame = saved;
      return true;
    }
  }
  return false;
}

}  // namespace stacktap::runtimes::go
