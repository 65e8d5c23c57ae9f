#include "agent/sample/program_handler.h"

#include <algorithm>
#include <array>
#include <atomic>

#include "agent/sample/branch_trace.h"
#include "agent/sample/signal_sharing.h"
#include "core/arch/native/signal_context.h"

namespace stacktap::agent {
namespace {

struct Relay {
  std::atomic<SignalHandler> handler;  ///< Set last.
  Mask mask;
  bool blocks_own_signal;
};
constinit std::array<Relay, kRelayEntries> relays{};
constinit std::atomic<std::size_t> relays_taken = 0;

Address first_relay_entry() noexcept { return reinterpret_cast<Address>(&stacktap_relay_entries); }

Address relay_index(const struct sigaction& action) noexcept {
  return (reinterpret_cast<Address>(action.sa_sigaction) - first_relay_entry()) / kRelayEntrySize;
}

/// The thread whose agent's stack this is, or null.
const ThreadState* owner_of(const stack_t& stack) noexcept {
  const Address top = reinterpret_cast<Address>(stack.ss_sp) + stack.ss_size;
  if (stack.ss_size != kSignalStackSize || top % kPage != 0 || !is_readable(top)) return nullptr;
  const auto* thread = reinterpret_cast<const ThreadState*>(top);
  return thread->index < all_threads.size() && all_threads[thread->index] == thread ? thread : nullptr;
}

/// Where the kernel would have put the frame, had the thread only the program's signal stack.
Address own_place_of(const SignalFrame& frame, bool on_signal_stack) noexcept {
  const stack_t& installed = frame.context().uc_stack;
  const Address sp = frame.interrupted_sp();
  if (!is_on_stack(installed, frame.start()) || is_on_stack(installed, sp)) return frame.start();
  const Address on_same_stack = frame.start_below(sp - unwind::kRedZone);
  if (!on_signal_stack) return on_same_stack;

  const ThreadState* thread = program_uses_agent_stacks() ? nullptr : owner_of(installed);
  if (thread == nullptr) return frame.start();
  const stack_t& own = thread->program_signal_stack;
  if (!is_too_small_for_samples(own) || is_on_stack(own, sp)) return on_same_stack;
  const Address on_own_stack = frame.start_below(reinterpret_cast<Address>(own.ss_sp) + own.ss_size);
  return is_on_stack(own, on_own_stack - unwind::kWord) ? on_own_stack : frame.start();
}

}  // namespace

void enter_program_handler(int signal, siginfo_t& info, ucontext_t& context, const ProgramHandler& handler,
                           void* returns_to) noexcept {
  SignalFrame frame(info, context);
  // On a stack that has overflowed this faults, which ends the process with SIGSEGV, as the kernel would have.
  if (const Address place = own_place_of(frame, handler.on_signal_stack); place != frame.start()) frame.move_to(place);
  stacktap_enter_handler(signal, &frame.info(), &frame.context(), handler.function, handler.mask, returns_to);
}

bool put_relay_in(struct sigaction& action) noexcept {
  const bool blocks_own_signal = (action.sa_flags & SA_NODEFER) == 0;
  const auto is_same = [&](const Relay& relay) {
    return relay.handler == action.sa_sigaction && relay.mask == mask_in(action.sa_mask) &&
           relay.blocks_own_signal == blocks_own_signal;
  };
  auto index = static_cast<std::size_t>(std::ranges::find_if(relays, is_same) - relays.begin());
  if (index == relays.size()) {
    if ((index = relays_taken++) >= relays.size()) return false;
    relays[index].mask = mask_in(action.sa_mask);
    relays[index].blocks_own_signal = blocks_own_signal;
    relays[index].handler = action.sa_sigaction;
  }
  action.sa_sigaction = reinterpret_cast<SignalHandler>(first_relay_entry() + index * kRelayEntrySize);
  mask_in(action.sa_mask) = ~Mask{0};  // Or a second signal's handler could start on the agent's stack.
  return true;
}

bool has_relay(const struct sigaction& action) noexcept { return relay_index(action) < relays.size(); }

void remove_relay(struct sigaction& action) noexcept {
  if (!has_relay(action)) return;
  const Relay& relay = relays[relay_index(action)];
  action.sa_sigaction = relay.handler;
  mask_in(action.sa_mask) = relay.mask & ~kUnblockable;
}

extern "C" void stacktap_relay(int signal, siginfo_t* info, void* context, unsigned index) {
  const Relay& relay = relays[index];
  if (!STACKTAP_IS_CALLED_BY_KERNEL(context)) return relay.handler.load()(signal, info, context);
  auto& interrupted = *static_cast<ucontext_t*>(context);
  end_any_trace(interrupted);
  // The mask of a `sigsuspend` is not in the frame. Its hook lets in any further signal that this one has shut out.
  if (returns_interrupted(interrupted) && is_glibc_thread(own_tid()) && this_thread != nullptr) {
    this_thread->sample_ended_call = true;
  }
  const Mask mask = mask_in(interrupted.uc_sigmask) | mask_for_handler(relay.mask, true) |
                    (relay.blocks_own_signal ? bit_of(signal) : 0);
  enter_program_handler(signal, *info, interrupted, {relay.handler, mask, true}, __builtin_return_address(0));
}

}  // namespace stacktap::agent
