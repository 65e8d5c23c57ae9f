#include "agent/sample/capture.h"

#include <sys/prctl.h>

#include "agent/sample/go_modules.h"
#include "agent/sample/java_frames.h"
#include "agent/sample/loaded_module.h"
#include "agent/sample/own_labels.h"
#include "agent/sample/python_frames.h"
#include "agent/sample/stack_reader.h"
#include "core/arch/native/code_patterns.h"
#include "core/runtimes/go/walker.h"
#include "core/unwind/frame_buffer.h"
#include "core/unwind/walk.h"

namespace stacktap::agent {
namespace {

using unwind::FrameInfo;
using unwind::RuleKind;

constinit unwind::RuleCache rule_cache{};

/// This process, as the target of one walk.
class OwnProcess {
 public:
  OwnProcess(ThreadState& thread, const Session& session, Event event, const unwind::Registers& leaf) noexcept
      : session_(session),
        session_tag_(session.tag),
        event_(event),
        leaf_(leaf),
        stack_(thread, leaf.sp()),
        frames_(thread.frames()),
        size_hints_(thread.size_hints) {}
  ~OwnProcess() {
    if (guessing_) --guessing_walks;
  }
  OwnProcess(const OwnProcess&) = delete;
  OwnProcess& operator=(const OwnProcess&) = delete;

  [[gnu::always_inline]] FrameInfo frame_at(Address address, bool interrupted) noexcept {
    FrameInfo info;
    return find_checked(address, info) ? info : resolve(address, interrupted);
  }

  /// Steps from a return address for as long as the cache has the rule and the stack's window the words. Returns how
  /// many frames that was. With no call in the loop, all of its state stays in registers.
  [[gnu::noinline]] std::size_t follow_known_frames(unwind::Frame& start) noexcept {
    const StackReader::Window window = stack_.window();
    const std::span<store::Id> room = frames_.room();
    unwind::SizeHints& hints = size_hints_;
    unwind::Frame frame = start;
    std::size_t count = 0;
    for (FrameInfo info; count < room.size() && find_checked(frame.pc - 1, info); ++count) {
      unwind::Frame caller = frame;
      // Two calls, so that each is compiled for its kind, with no choice left on the way to the next frame.
      const bool stepped = info.rule.kind == RuleKind::sp_offset
                               ? step(hints.through(info.rule, frame.sp), caller, window)
                               : info.rule.kind == RuleKind::fp_offset && step(info.rule, caller, window);
      if (!stepped) break;
      room[count] = info.location;
      address_ = frame.pc - 1;
      frame = caller;
    }
    frames_.filled(count);
    start = frame;
    return count;
  }

  [[gnu::always_inline]] bool read_stack(Address address, Address& value) noexcept {
    return stack_.read(address, value);
  }

  bool step_uncached(Address address, unwind::Registers& registers) noexcept {
    auto module = module_at(address);
    if (!module || unwind::step_uncached(module->unwind_table(), address, registers, stack_)) return module.has_value();
    auto copied = function_at(module->unwind_table(), address).end == 0 ? module->file_rules(session_) : std::nullopt;
    return copied && unwind::step_uncached(copied->table(), address, registers, stack_);
  }

  unwind::Outcome step_in_runtime(unwind::FrameRule rule, unwind::Frame& frame, bool interrupted) noexcept {
    begin_guessing();  // In the middle of a switch of stacks, a return address may be junk.
    auto module = module_at(address_);
    const auto table = module ? go_table_of(module->elf(), stack_) : std::nullopt;
    runtimes::Step step{rule, interrupted, callee_, leaf_, stack_};
    return table ? runtimes::go::Walker(*table, *module).step(step, frame) : unwind::Outcome::lost;
  }

  [[gnu::noinline]] bool walk_managed(unwind::Frame& frame, bool interrupted) noexcept {
    const auto result = walk_java(session_, leaf_, stack_, frames_, frame, interrupted);
    if (result.guessed) begin_guessing();
    if (result.loss) session_.store.count_loss(event_, *result.loss);
    return result.left_java;
  }

  [[nodiscard]] bool is_return_address(Address address) const noexcept {
    if (is_java_code(address)) return true;
    std::uint64_t code = 0;
    const auto module = module_at(address - 1);
    if (!module || !module->has_code_at(address - sizeof code, sizeof code)) return false;
    __builtin_memcpy(&code, reinterpret_cast<const void*>(address - sizeof code), sizeof code);
    return unwind::ends_with_call(code);
  }

  static bool is_first_frame(Address sp) noexcept { return unwind::is_near(sp, glibc.first_frame); }

  void begin_guessing() noexcept {
    if (guessing_) return;
    guessing_ = true;
    ++guessing_walks;
    modules_unsafe_ = closing_libraries != 0;
  }

  [[gnu::always_inline]] void add(FrameInfo info, Address address, Address /*sp*/) noexcept {
    callee_ = std::exchange(address_, address);
    frames_.add(info.location);
  }

  [[nodiscard]] bool awaits_rules() const noexcept { return awaits_rules_; }
  unwind::FrameBuffer& frames() noexcept { return frames_; }

 private:
  /// A library's tag is checked once in a walk, and remembered here.
  std::uint32_t& checked_tag(std::uint32_t tag) noexcept { return checked_tags_[tag % checked_tags_.size()]; }

  [[gnu::always_inline]] bool find_checked(Address address, FrameInfo& info) noexcept {
    return rule_cache.find(address, info) && (info.tag == session_tag_ || info.tag == checked_tag(info.tag));
  }

  [[nodiscard]] std::optional<LoadedModule> module_at(Address address) const noexcept {
    return modules_unsafe_ ? std::nullopt : LoadedModule::at(address);
  }

  [[gnu::noinline]] FrameInfo resolve(Address address, bool interrupted) noexcept {
    constexpr FrameInfo kNotCode{.rule = {.kind = RuleKind::not_code}};
    constexpr FrameInfo kJava{.rule = {.kind = RuleKind::managed}};
    if (is_java_code(address)) return kJava;
    auto module = module_at(address);
    if (!module) {
      const bool generated = interrupted || (!modules_unsafe_ && !stack_.is_own_stack(address) && is_readable(address));
      if (generated) {
        begin_guessing();
        awaits_rules_ = (!modules_unsafe_ && !look_for_jvm(session_)) || awaits_rules_;
        if (is_java_code(address)) return kJava;
      }
      return generated ? FrameInfo{{.kind = RuleKind::generated}, generated_code_location(address, session_)}
                       : kNotCode;
    }
    const std::uint32_t tag = module->tag(session_);
    if (tag != session_tag_) checked_tag(tag) = tag;
    FrameInfo info;
    if (rule_cache.find(address, info) && info.tag == tag) return info;
    if (!module->has_code_at(address)) return kNotCode;
    look_for_python(*module, tag, session_);

    const bool fiber_root = address + 1 == glibc.fiber_root;
    auto rule = fiber_root ? unwind::FrameRule{.kind = RuleKind::root} : derive_rule(module->unwind_table(), address);
    if (const auto table = rule && rule->kind == RuleKind::no_cfi ? go_table_of(module->elf(), stack_) : std::nullopt) {
      rule = runtimes::go::Walker(*table, *module).rule_at(address).value_or(*rule);
    }
    bool is_final = true;
    if (rule && rule->kind == RuleKind::no_cfi) {
      auto copied = module->file_rules(session_);
      if (copied) rule = derive_rule(copied->table(), address);
      is_final = copied.has_value();
      awaits_rules_ = awaits_rules_ || !is_final;
    }
    if (!rule) {
      session_.store.count_loss(event_, store::Loss::unwinder_busy);
      return kNotCode;
    }
    // No call comes before these two return addresses, so each is named after the function that starts there.
    const bool starts_function = fiber_root || (rule->kind == RuleKind::signal && !interrupted);
    info = {*rule, module->location_of(address + (starts_function ? 1 : 0), session_), tag};
    if (is_final) rule_cache.insert(address, info, interrupted);
    return info;
  }

  const Session& session_;
  const std::uint32_t session_tag_;
  Event event_;
  const unwind::Registers& leaf_;
  Address address_ = 0;  ///< Of the latest frame, and of the one before it.
  Address callee_ = 0;
  bool guessing_ = false;
  bool modules_unsafe_ = false;
  bool awaits_rules_ = false;
  std::array<std::uint32_t, 16> checked_tags_{1};  // Not 0 in the first, which an empty cache entry would match.
  StackReader stack_;
  unwind::FrameBuffer frames_;
  unwind::SizeHints& size_hints_;
};

/// The same, once it is known to have Python in it.
class OwnPythonProcess : public OwnProcess {
 public:
  OwnPythonProcess(LoadedPython& loaded, ThreadState& thread, const Session& session, Event event,
                   const unwind::Registers& leaf, unsigned idle_evaluators) noexcept
      : OwnProcess(thread, session, event, leaf),
        python(loaded, thread, session, leaf.sp(), frames(), idle_evaluators) {}

  /// Any frame may have Python frames to go before it.
  std::size_t follow_known_frames(unwind::Frame& start) noexcept = delete;

  [[gnu::always_inline]] void add(FrameInfo info, Address address, Address sp) noexcept {
    python.reach(address, info.tag, sp);
    OwnProcess::add(info, address, sp);
  }

  PythonFrames python;
};

CapturedStack intern_walked(OwnProcess& process, const Session& session, bool rooted) noexcept {
  return {session.store.intern_stack(process.frames().finish(rooted)), process.frames().depth(),
          process.awaits_rules()};
}

[[gnu::noinline]] CapturedStack capture_with_python(LoadedPython& loaded, ThreadState& thread, const Session& session,
                                                    Event event, const unwind::Registers& registers,
                                                    bool interrupted) noexcept {
  for (unsigned idle_evaluators = 0;; ++idle_evaluators) {
    OwnPythonProcess process(loaded, thread, session, event, registers, idle_evaluators);
    const bool rooted = unwind::Walk(process, registers, interrupted).run();
    if (rooted && idle_evaluators == 0 && process.python.has_spare_evaluator()) continue;
    const bool is_whole = process.python.finish(rooted);
    const auto loss = process.python.loss();
    const bool lacks_nothing =
        loss == store::Loss::runtime_in_transition && loaded.build.prologue.contains(registers.pc());
    if (loss && !lacks_nothing) session.store.count_loss(event, *loss);
    return intern_walked(process, session, is_whole);
  }
}

/// nullopt if the walk has met Python for the first time.
[[gnu::noinline]] std::optional<CapturedStack> capture_native(ThreadState& thread, const Session& session, Event event,
                                                              const unwind::Registers& registers,
                                                              bool interrupted) noexcept {
  OwnProcess process(thread, session, event, registers);
  const bool rooted = unwind::Walk(process, registers, interrupted).run();
  if (loaded_python.load(std::memory_order_relaxed) != nullptr) return std::nullopt;
  return intern_walked(process, session, rooted);
}

/// The store's id for the thread's labels.
store::Id share_labels(const ThreadState& thread, const Session& session) noexcept {
  const store::LabelRecord* own = own_labels(thread.labels);
  if (own == nullptr) return store::kNoId;
  return session.store.labels().intern(own->key, [own](store::LabelRecord& record) {
    record.text = own->text;  // GCC 14 would turn a loop into a call of memmove.
  });
}

}  // namespace

CapturedStack capture_stack(ThreadState& thread, const Session& session, Event event,
                            const unwind::Registers& registers, bool interrupted) noexcept {
  if (session.store.paused()) return {session.store.intern_stack(std::array<store::Id, 1>{store::kPaused}), 0};
  if (loaded_python.load(std::memory_order_relaxed) == nullptr) {
    if (const auto native = capture_native(thread, session, event, registers, interrupted)) return *native;
  }
  return capture_with_python(*loaded_python.load(std::memory_order_acquire), thread, session, event, registers,
                             interrupted);
}

store::Account account_for(ThreadState& thread, const Session& session, Event event,
                           store::InternedStack stack) noexcept {
  constexpr std::uint32_t kSamplesPerNameCheck = 256;
  const auto records = session.store.threads();
  if (std::exchange(thread.record_part, session.store.part()) != session.store.part()) thread.samples = 0;
  if (thread.samples++ == 0) thread.record = session.store.add_thread({.process = session.process, .tid = thread.tid});
  if (thread.record == store::kNoId) {
    session.store.count_loss(event, store::Loss::thread_unknown);
  } else if (std::has_single_bit(thread.samples) || thread.samples % kSamplesPerNameCheck == 0) {
    raw_syscall(SYS_prctl, PR_GET_NAME, records[thread.record].name.data());
  }
  return {.stack = stack.id,
          .thread = thread.record,
          .event = event,
          .cut_short = stack.cut_short,
          .labels = share_labels(thread, session)};
}

void record_sample(ThreadState& thread, const Session& session, Event event, store::InternedStack stack,
                   std::uint64_t weight) noexcept {
  session.store.add_sample(account_for(thread, session, event, stack), weight, monotonic_now(), current_cpu());
}

}  // namespace stacktap::agent
