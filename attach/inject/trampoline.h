// The trampoline's place in a target, and the changes to a thread's registers that lead into it.
#pragma once

#include <optional>

#include "attach/inject/native/thread_registers.h"
#include "record/remote/remote_process.h"
#include "record/remote/stop_effects.h"

namespace stacktap {

/// Of a thread that has just stopped. False if it is gone.
[[nodiscard]] bool read_registers(pid_t tid, const BeforeStop& before, ThreadRegisters& registers);
[[nodiscard]] bool write_registers(pid_t tid, const ThreadRegisters& registers);

/// The last thing before a thread goes on from `registers`, with `signal` or 0.
void prepare_release(pid_t tid, const ThreadRegisters& registers, int signal);

[[nodiscard]] unwind::Registers unwind_registers(const ThreadRegisters& registers);

/// What the system call that a stopped thread is leaving returns.
[[nodiscard]] long result_of(const ThreadRegisters& registers);

/// The system call that a stopped thread is returning from, if any.
[[nodiscard]] std::optional<proc::BlockedAt> call_of(const ThreadRegisters& registers);

/// Whether that call was blocked when the stop came.
[[nodiscard]] bool was_interrupted(const ThreadRegisters& registers);

/// What in the thread's state forbids borrowing it now, to follow "they stay"; null if nothing does.
[[nodiscard]] const char* hindrance_in(const ThreadRegisters& registers);

class Trampoline {
 public:
  /// Without room, the only use is `repair_call`, which then leaves a transfer short.
  enum class Room : std::uint8_t { needed, optional };

  /// Finds room in the unused end of a module's last page of code. Throws if it is needed, and there is none.
  explicit Trampoline(RemoteProcess& process, Room need = Room::needed);

  [[nodiscard]] Address entry() const;
  [[nodiscard]] Address mapped() const;
  [[nodiscard]] Address run_steps() const;

  /// Whether a thread is in the trampoline, other than waiting for the rest of a transfer.
  [[nodiscard]] bool is_running(const ThreadRegisters& registers) const;

  /// Whether a thread is so close to a system call that it cannot be borrowed before it has made that.
  [[nodiscard]] bool must_reach_its_call(const ThreadRegisters& registers) const;

  /// The registers to walk from: for a thread that waits for the rest of a transfer, those of the program's call.
  [[nodiscard]] unwind::Registers program_registers(const ThreadRegisters& registers) const;

  /// Writes the code, unless it is there. Whatever needs it does this first.
  void install() const;

  /// Undoes what the stop did to a system call, and returns whether that changed `registers`.
  bool repair_call(pid_t tid, ThreadRegisters& registers) const;

  struct Diversion {
    ThreadRegisters registers;
    bool reissues_call = false;
    bool obeys_restart_flag = false;
    Address after_call = 0;
  };
  /// The registers with which the thread runs the trampoline, and then goes on as from `registers`.
  [[nodiscard]] Diversion divert(const ThreadRegisters& registers) const;

  /// Makes the function whose return address is at `slot` return through the trampoline. False if there is no room.
  [[nodiscard]] bool divert_return(Address slot) const;

  [[nodiscard]] const RemoteProcess& process() const { return process_; }

 private:
  [[nodiscard]] bool contains(Address address) const;
  [[nodiscard]] Address after_transfer() const;
  /// Puts `returns_to` and the way to the trampoline into a copy of the model stub, which is to lie at `at`.
  void fill_stub(std::span<std::byte> stub, Address at, Address returns_to) const;

  RemoteProcess& process_;
  Address start_ = 0;
  Address room_end_ = 0;
};

}  // namespace stacktap
