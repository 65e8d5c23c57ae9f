// Usage: single_step WORKLOAD
// After every instruction of the workload, captures the stack as the agent does, and compares it with backtrace().
#include <dlfcn.h>
#include <execinfo.h>
#include <sys/auxv.h>
#include <ucontext.h>

#include <cstdio>

#include "agent/sample/capture.h"
#include "agent/sample/loaded_module.h"
#include "tests/agent/stepped_workloads.h"

namespace stacktap::agent {
namespace {

struct {
  ThreadState state;
  unwind::FrameBuffer::Storage frames;
} thread;
Session session;
test::Workload workload;
int steps = 0;
int steps_in_module = 0;
int differences = 0;

const link_map& module_of(Address address) {
  static const link_map none{.l_name = const_cast<char*>("no module")};
  dl_find_object found{};
  return _dl_find_object(reinterpret_cast<void*>(address), &found) == 0 ? *found.dlfo_link_map : none;
}

/// Whether the stack `id` has the frames `expected`, and no others. The store names a caller by a byte of its call.
bool has_frames(store::Id id, std::span<const Address> expected, bool print) {
  bool equal = true;
  std::span<const store::Id> frames;
  for (std::size_t depth = 0; id != store::kNoId || !frames.empty() || depth < expected.size(); ++depth) {
    if (const store::NodeRecord* node = frames.empty() ? session.store.nodes().at(id) : nullptr) {
      frames = node->frames();
      id = node->parent;
    }
    const store::LocationRecord* location = frames.empty() ? nullptr : session.store.locations().at(frames.front());
    const Address ours = location != nullptr ? location->key & store::LocationRecord::kAddressMask : 0;
    const link_map& module = module_of(depth < expected.size() ? expected[depth] : 0);
    const Address theirs = depth < expected.size() ? expected[depth] - module.l_addr : 0;
    equal = equal && ours != 0 && (ours == theirs || (depth > 0 && ours + 1 == theirs));
    if (print) std::printf("  ours %8lx, backtrace %8lx %s\n", ours, theirs, module.l_name);
    if (!frames.empty()) frames = frames.subspan(1);
  }
  return equal;
}

/// GCC's CFI is wrong at the last two instructions of a realigned frame, and backtrace() skips a frame or crashes
/// there.
bool ends_realigned_frame(Address pc) {
  constexpr std::string_view kEnd = "\x49\x8d\x62\xf8\xc3";  // lea -8(%r10), %rsp; ret
  const char* code = reinterpret_cast<const char*>(pc);
  return *code == kEnd.back() ? std::equal(kEnd.begin(), kEnd.end(), code + 1 - kEnd.size())
                              : std::equal(kEnd.begin(), kEnd.end(), code);
}

void on_step(int /*signal*/, siginfo_t* /*info*/, void* context) {
  constexpr int kOwnFrames = 2;  // This function, and the return from the signal.
  static std::array<void*, 200> addresses{};
  static int depth = 0;
  const unwind::Registers registers = unwind::registers_of(*static_cast<ucontext_t*>(context));
  if (ends_realigned_frame(registers.pc())) {
    addresses[kOwnFrames] = reinterpret_cast<void*>(registers.pc());  // The callers are those of the step before.
  } else {
    depth = backtrace(addresses.data(), addresses.size());
  }
  const std::span expected(reinterpret_cast<const Address*>(&addresses[kOwnFrames]), depth - kOwnFrames);

  ++steps;
  if (std::string_view(module_of(registers.pc()).l_name).find(workload.module) != std::string_view::npos) {
    ++steps_in_module;
  }
  // The second walk finds every rule in the cache.
  for (int walk = 0; walk < 2; ++walk) {
    const store::Id id = capture_stack(thread.state, session, Event::cpu, registers, true).stack.id;
    if (has_frames(id, expected, false) || ++differences > 10) continue;
    std::printf("step %d, walk %d:\n", steps, walk);
    has_frames(id, expected, true);
  }
}

/// What the agent's start-up does for a walk.
void set_up() {
  session.store = store::map_store(store::create_store_file(store::settings_for({}))).value();
  session.tag = 1;
  if (!set_up_glibc()) std::abort();
  program_image.segments = {reinterpret_cast<const Elf64_Phdr*>(getauxval(AT_PHDR)), getauxval(AT_PHNUM)};
  program_image.map = &module_of(getauxval(AT_ENTRY));
  program_image.never_unloaded = {program_image.map};
  thread.state.stack_top = glibc.first_frame + unwind::kWord;
  thread.state.stack_low = glibc.first_frame & ~(kPage - 1);
}

int step_through(std::string_view name) {
  constexpr int kFewestSteps = 50;
  workload = test::workload_named(name);
  set_up();
  void* first = nullptr;
  backtrace(&first, 1);  // Loads libgcc, which a handler must not.
  struct sigaction action {};
  action.sa_sigaction = on_step;
  action.sa_flags = SA_SIGINFO;
  sigfillset(&action.sa_mask);
  sigaction(SIGTRAP, &action, nullptr);

  workload.run();
  std::printf("%d steps, %d of them in the wanted module; %d walks differ\n", steps, steps_in_module, differences);
  return steps_in_module >= kFewestSteps && differences == 0 ? 0 : 1;
}

}  // namespace
}  // namespace stacktap::agent

int main(int argc, char** argv) { return argc == 2 ? stacktap::agent::step_through(argv[1]) : 2; }
