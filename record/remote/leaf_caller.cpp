#include "record/remote/leaf_caller.h"

#include <algorithm>

#include "core/arch/native/code_patterns.h"

namespace stacktap {
namespace {

/// Calls `visit(code, end)` with the eight bytes before each instruction's end. Instructions have four bytes.
template <class Visit>
void for_each_ending(RemoteModule& module, unwind::CodeRange range, Visit visit) {
  constexpr Address kMostBytes = 8U << 20U;
  std::vector<std::uint32_t> code(std::min(range.end - range.start, kMostBytes) / sizeof(std::uint32_t));
  module.memory().read_bytes(range.start, code.data(), code.size() * sizeof code[0]);
  for (std::size_t i = 0; i < code.size(); ++i)
    visit(std::uint64_t{code[i]} << 32U, range.start + (i + 1) * sizeof code[0]);
}

}  // namespace

Address LeafCallers::start_of_function(Address address) {
  RemoteModule* module = process_.module_at(address);
  return module != nullptr ? function_at(module->unwind_table(address), address).start : 0;
}

Address LeafCallers::past_stub(Address target) {
  RemoteModule* module = process_.module_at(target);
  const Address slot =
      module != nullptr ? unwind::slot_of_stub(module->memory().value_at<unwind::Stub>(target), target) : 0;
  Address function = target;
  return slot == 0 || process_.read(slot, writable_bytes_of(function)) ? function : 0;
}

Address LeafCallers::callee_before(Address returns_to) {
  RemoteModule* module = process_.module_at(returns_to - 1);
  if (module == nullptr) return 0;
  const auto code = module->memory().value_at<std::uint64_t>(returns_to - unwind::kWord);
  return past_stub(unwind::direct_call_target(code, returns_to));
}

const LeafCallers::Function& LeafCallers::read(Address start) {
  constexpr Address kMostBytes = 1U << 18U;
  const auto [entry, is_new] = functions_.try_emplace(start);
  RemoteModule* module = is_new ? process_.module_at(start) : nullptr;
  if (module == nullptr) return entry->second;
  Function& function = entry->second;
  const unwind::CodeRange range = function_at(module->unwind_table(start), start);
  for_each_ending(*module, range, [&](std::uint64_t code, Address end) {
    if (unwind::ends_with_call(code)) function.returns.push_back(end);
  });
  std::vector<std::uint8_t> code(std::min(range.end - range.start, kMostBytes));
  module->memory().read_bytes(range.start, code.data(), code.size());
  unwind::for_each_reference(code, range.start, unwind::Reference::jump, [&](Address target) {
    if (!range.contains(target)) function.jumps.push_back(target);
  });
  return function;
}

std::vector<Address> LeafCallers::with_tail_calls(Address function) {
  constexpr std::size_t kMostFunctions = 16;
  std::vector<Address> all{function};
  for (std::size_t next = 0; next < all.size() && all.size() < kMostFunctions; ++next) {
    for (const Address jump : read(all[next]).jumps) {
      if (const Address target = past_stub(jump); std::ranges::count(all, target) == 0) all.push_back(target);
    }
  }
  return all;
}

const std::vector<Address>& LeafCallers::calls_in_module(Address leaf) {
  const auto [entry, is_new] = calls_by_leaf_.try_emplace(leaf);
  std::vector<Address>& calls = entry->second;
  RemoteModule* module = is_new ? process_.module_at(leaf) : nullptr;
  if (module == nullptr) return calls;
  const proc::Mapping* mapping = proc::mapping_at(process_.mappings(), leaf);
  for_each_ending(*module, {mapping->start, mapping->end}, [&](std::uint64_t code, Address end) {
    if (unwind::direct_call_target(code, end) == leaf) calls.push_back(end);
  });
  return calls;
}

Address LeafCallers::find(Address leaf, Address sp, Address slot, Address saved) {
  leaf = start_of_function(leaf);
  if (leaf == 0) return 0;
  const auto fits = [&](Address returns_to) {
    const unwind::FrameRule rule = code_.rule_before(returns_to);
    if (rule.kind == unwind::RuleKind::fp_offset) return has_frame_record(rule);
    return rule.kind == unwind::RuleKind::sp_offset &&
           return_slot(rule, sp + static_cast<Address>(rule.offset)) == slot;
  };
  Address by_pointer = 0;
  for (const Address caller : with_tail_calls(callee_before(saved))) {
    for (const Address returns_to : read(caller).returns) {
      const Address callee = callee_before(returns_to);
      if (std::ranges::count(with_tail_calls(callee), leaf) != 0 && fits(returns_to)) return returns_to;
      if (callee == 0 && by_pointer == 0 && fits(returns_to)) by_pointer = returns_to;
    }
  }
  if (by_pointer != 0) return by_pointer;

  // The caller was called through a pointer. It is known if no other function of the leaf's module fits, with a frame
  // that ends where the saved frame pointer says that the next begins.
  Address next_record = 0;
  if (!process_.read(slot - unwind::kWord, writable_bytes_of(next_record))) return 0;
  const unwind::FrameRule next = code_.rule_before(saved);
  const bool shows_end = next.kind == unwind::RuleKind::sp_offset && has_frame_record(next);
  const Address end = next_record - static_cast<Address>(next.fp_slot) - static_cast<Address>(next.offset);
  Address found = 0;
  for (const Address returns_to : calls_in_module(leaf)) {
    if (!fits(returns_to)) continue;
    const unwind::FrameRule rule = code_.rule_before(returns_to);
    if (shows_end && rule.kind == unwind::RuleKind::sp_offset && sp + static_cast<Address>(rule.offset) != end)
      continue;
    if (found != 0 && start_of_function(found - 1) != start_of_function(returns_to - 1)) return 0;
    if (found == 0) found = returns_to;
  }
  return found;
}

}  // namespace stacktap
