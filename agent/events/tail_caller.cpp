#include "agent/events/tail_caller.h"

#include "agent/sample/loaded_module.h"
#include "core/arch/native/code_patterns.h"

namespace stacktap::agent {
namespace {

template <class Value>
Value value_at(Address address) noexcept {
  Value value;
  __builtin_memcpy(&value, reinterpret_cast<const void*>(address), sizeof value);
  return value;
}

/// Where the call before `return_address` went, through any PLT; 0 if only a register knew.
Address callee_before(Address return_address) noexcept {
  const Address start = return_address - sizeof(std::uint64_t);
  const auto module = LoadedModule::at(return_address - 1);
  if (!module || !module->has_code_at(start, sizeof(std::uint64_t))) return 0;
  const auto code = value_at<std::uint64_t>(start);
  Address slot = unwind::slot_of_call(code, return_address);
  if (const Address target = unwind::direct_call_target(code, return_address);
      module->has_code_at(target, sizeof(unwind::Stub))) {
    slot = unwind::slot_of_stub(value_at<unwind::Stub>(target), target);
    if (slot == 0) return target;
  }
  return slot != 0 && slot % sizeof slot == 0 && is_readable(slot) ? value_at<Address>(slot) : 0;
}

/// 0 if no CFI covers `address`.
Address start_of_function(Address address) noexcept {
  auto module = LoadedModule::at(address);
  return module ? function_at(module->unwind_table(), address).start : 0;
}

bool is_in_agent(Address address) noexcept {
  const auto agent = LoadedModule::at(reinterpret_cast<Address>(&is_in_agent));
  return agent && agent->has_code_at(address);
}

/// An address in the function that jumped; 0 if none did, or it is not known.
Address find_tail_caller(Address return_address, Address clue) noexcept {
  const Address callee = callee_before(return_address);
  if (is_in_agent(callee)) return 0;
  const Address suspect = clue != 0 ? start_of_function(clue - 1) : 0;
  if (callee != 0) return suspect == callee ? clue - 1 : callee;
  return suspect != 0 && suspect != start_of_function(return_address - 1) ? clue - 1 : 0;
}

}  // namespace

store::Id with_tail_caller(store::Id stack, Address return_address, Address clue, const Session& session) noexcept {
  if (stack == store::kNoId) return stack;
  ++guessing_walks;  // That function's module is on no stack, so it could be closed meanwhile.
  const Address address = closing_libraries == 0 ? find_tail_caller(return_address, clue) : 0;
  const auto module = address != 0 ? LoadedModule::at(address) : std::nullopt;
  const store::Id location =
      module && module->has_code_at(address) ? module->location_of(address, session) : store::kTableFull;
  --guessing_walks;
  if (location == store::kTableFull) return stack;
  const store::Id leaf = session.store.extend_stack(stack, location);
  return leaf != store::kNoId ? leaf : stack;
}

}  // namespace stacktap::agent
