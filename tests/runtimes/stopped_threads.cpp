#include "tests/runtimes/stopped_threads.h"

#include <fmt/core.h>
#include <sys/ptrace.h>
#include <sys/user.h>
#include <sys/wait.h>

#include <regex>

#include "record/remote/remote_walk.h"
#include "report/symbols/module_symbols.h"

namespace stacktap::test {
namespace {

class StackNames {
 public:
  std::string operator()(const RemoteStack& stack) {
    std::string text;
    for (const RemoteFrame& frame : stack.frames) text.insert(0, name_of(frame) + (text.empty() ? "" : ";"));
    return stack.rooted ? text : "[truncated];" + text;
  }

 private:
  std::string name_of(const RemoteFrame& frame) {
    if (frame.function) return frame.function->name;
    if (frame.module == nullptr || !frame.module->path().starts_with('/')) return "[vdso]";
    const std::string& path = frame.module->path();
    auto& symbols = modules_[path];
    if (!symbols) {
      symbols = std::make_unique<report::ModuleSymbols>(report::WantedModule{path}, report::ElfFile::open(path),
                                                        std::nullopt, debug_files_);
    }
    const Address address =
        frame.address + (frame.rule.kind == unwind::RuleKind::signal ? 1 : 0) - frame.module->elf().bias;
    symbols->resolve({address});
    std::string text;
    for (const report::CodeFrame& code : symbols->frames_at(address)) {
      const std::string name = code.function->name.empty() ? fmt::format("{:#x}", address) : code.function->name;
      text.insert(0, name + (text.empty() ? "" : ";"));
    }
    return text;
  }

  report::DebugFiles debug_files_;
  std::map<std::string, std::unique_ptr<report::ModuleSymbols>> modules_;
};

/// What perf would take. Its copy is much longer, but a short one tries the call chain more.
class PerfSample final : public unwind::Memory {
 public:
  PerfSample(const RemoteProcess& process, const unwind::Registers& registers, Address size)
      : memory_(process.memory_file()), sp_(registers.sp()), size_(size), chain_{registers.pc()} {
    constexpr std::size_t kLongestChain = 127;
    Address returns_to = 0;
    for (Address fp = registers.fp();
         chain_.size() < kLongestChain && memory_.read(fp + 8, returns_to) && memory_.read(fp, fp);) {
      chain_.push_back(returns_to);
    }
  }
  virtual ~PerfSample() = default;

  bool read(Address address, Address& value) override {
    return address - (sp_ - unwind::kRedZone) < size_ + unwind::kRedZone && memory_.read(address, value);
  }
  [[nodiscard]] const std::vector<Address>& chain() const { return chain_; }

 private:
  RemoteMemory memory_;
  Address sp_;
  Address size_;
  std::vector<Address> chain_;
};

class StoppedThread {
 public:
  explicit StoppedThread(pid_t tid) : tid_(tid) {
    if (ptrace(PTRACE_SEIZE, tid, 0, 0) != 0 || ptrace(PTRACE_INTERRUPT, tid, 0, 0) != 0)
      throw std::runtime_error("no ptrace");
    wait();
  }
  ~StoppedThread() { ptrace(PTRACE_DETACH, tid_, 0, signal_); }

  [[nodiscard]] unwind::Registers registers() const {
    const user_regs_struct all = raw_registers();
    return {{all.rax, all.rdx, all.rcx, all.rbx, all.rsi, all.rdi, all.rbp, all.rsp, all.r8, all.r9, all.r10, all.r11,
             all.r12, all.r13, all.r14, all.r15, all.rip},
            unwind::Registers::kAll};
  }

  /// False, with no step, where it could block or the trap flag could leak.
  bool step() {
    const user_regs_struct all = raw_registers();
    const auto code = static_cast<std::uint16_t>(ptrace(PTRACE_PEEKTEXT, tid_, all.rip, 0));
    const bool restarts_call = static_cast<long>(all.orig_rax) >= 0 && static_cast<long>(all.rax) < -500;
    if (restarts_call || code == 0x050f || (code & 0xfeU) == 0x9c) return false;
    ptrace(PTRACE_SINGLESTEP, tid_, 0, signal_);
    wait();
    return true;
  }

 private:
  void wait() {
    int status = 0;
    if (waitpid(tid_, &status, __WALL) != tid_ || !WIFSTOPPED(status)) throw std::runtime_error("the program ended");
    signal_ = WSTOPSIG(status) == SIGTRAP ? 0 : WSTOPSIG(status);
  }

  [[nodiscard]] user_regs_struct raw_registers() const {
    user_regs_struct all{};
    ptrace(PTRACE_GETREGS, tid_, 0, &all);
    return all;
  }

  pid_t tid_;
  long signal_ = 0;
};

std::vector<pid_t> tasks_of(const Process& process) {
  std::vector<pid_t> tids;
  for (const auto& task : std::filesystem::directory_iterator("/proc/" + process.id() + "/task")) {
    tids.push_back(std::stoi(task.path().filename()));
  }
  return tids;
}

}  // namespace

double Stacks::share(const std::string& whole, const std::string& part) const {
  const std::regex expression(whole);
  double all = 0;
  double matching = 0;
  for (const auto& [stack, count] : *this) {
    if (stack.find(part) == std::string::npos) continue;
    all += count;
    matching += std::regex_search(stack, expression) ? count : 0;
  }
  return matching / all;
}

std::string Stacks::text() const {
  std::string text;
  for (const auto& [stack, count] : *this) text += stack + ' ' + std::to_string(count) + '\n';
  return text;
}

Walks walk_running(const Arguments& command, const std::string& part, int wanted) {
  constexpr int kStepsAtOnce = 60;
  constexpr Address kCopySize = 12U << 10U;
  // A thread that is stepped is so slow that Go would do little else but preempt it.
  const Process process(command + Arguments{"2000000000"}, {.environment = {"GODEBUG=asyncpreemptoff=1"}});
  process.wait_for_output("ready");
  RemoteProcess remote(process.pid());
  RemoteWalker walker(remote);
  StackNames names;
  Walks walks;
  const auto walk_each_thread = [&] {
    for (const pid_t tid : tasks_of(process)) {
      if (proc::stat_field(proc::read(tid, "task/" + std::to_string(tid) + "/stat"), 3) != "R") continue;
      StoppedThread thread(tid);
      for (int steps = 0; steps < kStepsAtOnce && thread.step(); ++steps) {
        const unwind::Registers registers = thread.registers();
        const std::string stack = names(walker.walk(registers));
        wanted -= stack.find(part) != std::string::npos ? 1 : 0;
        ++walks.stopped[stack];
        PerfSample sample(remote, registers, kCopySize);
        ++walks.sampled[names(walker.walk_sample(registers, sample, sample.chain()))];
      }
    }
    return wanted <= 0;
  };
  if (!eventually(walk_each_thread))
    throw std::runtime_error("too few stacks have " + part + ":\n" + walks.stopped.text());
  return walks;
}

Stacks walk_sleeping(const Arguments& command, long number) {
  const Process process(command + Arguments{"1"});
  process.wait_for_output("ready");
  RemoteProcess remote(process.pid());
  RemoteWalker walker(remote);
  StackNames names;
  Stacks stacks;
  const auto walk_if_all_sleep = [&] {
    stacks.clear();
    for (const pid_t tid : tasks_of(process)) {
      const std::string text = proc::read(tid, "syscall");
      const auto before = proc::schedule_of(tid);
      const auto call = proc::parse_blocked_at(text);
      if (!call || (tid == process.pid() && call->number != number)) return false;
      ++stacks[names(walker.walk_sleeper(call->pc, call->sp))];
      if (proc::read(tid, "syscall") != text || proc::schedule_of(tid)->turns != before->turns) return false;
    }
    return true;
  };
  if (!eventually(walk_if_all_sleep)) throw std::runtime_error("the program does not sleep");
  return stacks;
}

}  // namespace stacktap::test
