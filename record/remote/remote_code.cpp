#include "record/remote/remote_code.h"

#include "core/arch/native/code_patterns.h"
#include "core/arch/native/platform.h"
#include "core/arch/x86_code/instruction.h"
#include "core/runtimes/go/walker.h"
#include "core/unwind/code_analysis.h"
#include "record/remote/signal_return.h"

namespace stacktap {
namespace {

constexpr Address kMostFunctionBytes = 1U << 16U;

Address entry_of(RemoteModule& module) {
  const unwind::ElfModule elf = module.elf();
  const Elf64_Phdr* first = elf.segment_of_type(PT_LOAD);
  if (first == nullptr) return 0;
  return elf.bias + module.memory().value_at<Elf64_Ehdr>(elf.bias + first->p_vaddr - first->p_offset).e_entry;
}

/// The list of runtimes.
std::shared_ptr<runtimes::Runtime> detect_runtime(RemoteModule& module, const RemoteProcess& process) {
  auto table = runtimes::go::find_table(module.elf(), module.memory());
  // A module may be read from its file, where lld leaves pointers as zeroes.
  if (RemoteMemory live(process.memory_file()); !table) table = runtimes::go::find_table(module.elf(), live);
  return table ? std::make_shared<runtimes::go::Walker>(*table, module.memory()) : nullptr;
}

}  // namespace

runtimes::Runtime* RemoteCode::runtime_of(RemoteModule& module) {
  const auto [entry, is_new] = runtimes_.try_emplace(&module);
  if (kRunsX86Code && is_new && sources_ == RuleSources::all) entry->second = detect_runtime(module, process_);
  return entry->second.get();
}

const CodeFacts& RemoteCode::stated_facts_at(RemoteModule& module, Address address, bool interrupted) {
  CodeFacts& facts = facts_[address];
  if (facts.module == &module) return facts;
  if (is_signal_return(module.memory(), address, interrupted)) {
    return facts = {.module = &module, .rule = {.kind = unwind::RuleKind::signal}, .can_be_returned_to = true};
  }
  facts = {.module = &module, .can_be_returned_to = follows_call(address + 1)};
  runtimes::Runtime* runtime = runtime_of(module);
  if (const auto rule = runtime != nullptr ? runtime->rule_at(address) : std::nullopt) {
    facts.rule = *rule;
    facts.runtime = runtime;
    return facts;
  }
  facts.rule = derive_rule(module.unwind_table(address), address).value_or(unwind::FrameRule{});
  return facts;
}

const CodeFacts& RemoteCode::facts_at(RemoteModule& module, Address address, bool interrupted) {
  const CodeFacts& stated = stated_facts_at(module, address, interrupted);
  if (!kRunsX86Code || stated.rule.kind != unwind::RuleKind::no_cfi || sources_ != RuleSources::all) return stated;
  CodeFacts& facts = inferred_facts_[address];
  if (facts.module == &module) return facts;
  facts = stated;
  facts.rule = unwind::infer_rule(module.memory(), address + (interrupted ? 0 : 1), interrupted, entry_of(module));
  facts.is_inferred = facts.rule.kind != unwind::RuleKind::no_cfi;
  return facts;
}

unwind::FrameRule RemoteCode::rule_before(Address address) {
  RemoteModule* module = process_.module_at(address - 1);
  return module != nullptr ? facts_at(*module, address - 1, false).rule
                           : unwind::FrameRule{.kind = unwind::RuleKind::not_code};
}

bool RemoteCode::follows_call(Address address) {
  const proc::Mapping* mapping = proc::mapping_at(process_.mappings(), address);
  RemoteModule* module = mapping != nullptr && mapping->executable ? process_.module_at(address) : nullptr;
  return module != nullptr &&
         unwind::ends_with_call(module->memory().value_at<std::uint64_t>(address - sizeof(std::uint64_t)));
}

bool RemoteCode::calls_another(Address address, Address callee) {
  RemoteModule& module = *process_.module_at(address);
  const Address target =
      unwind::direct_call_target(module.memory().value_at<std::uint64_t>(address - unwind::kWord), address);
  if (target == 0 || target == callee) return false;
  const unwind::CodeRange called = function_at(module.unwind_table(target), target);
  if (called.start != target) return false;  // A PLT stub.
  std::vector<std::uint8_t> code(std::min(called.end - called.start, kMostFunctionBytes));
  module.memory().read_bytes(target, code.data(), code.size());
  return !unwind::may_jump_out(code);
}

bool RemoteCode::may_jump_to(Address function, Address address, int jumps) {
  using Kind = unwind::Instruction::Kind;
  RemoteModule* module = process_.module_at(function);
  if (module == nullptr) return false;
  const unwind::CodeRange code = function_at(module->unwind_table(function), function);
  if (code.start != function || code.contains(address) || jumps == 0 || code.end - code.start > kMostFunctionBytes) {
    return true;
  }
  for (Address at = function; at < code.end;) {
    const auto instruction = unwind::decode_instruction(module->memory().value_at<unwind::InstructionBytes>(at));
    at += instruction.length;
    const bool is_direct = instruction.kind == Kind::jump || instruction.kind == Kind::branch;
    const Address target = at + instruction.amount;
    if (instruction.kind == Kind::indirect_jump) return true;
    if (is_direct && !code.contains(target) && may_jump_to(target, address, jumps - 1)) return true;
  }
  return false;
}

bool RemoteCode::may_lead_to(Address function, Address address) {
  constexpr int kMostJumps = 2;
  const auto [entry, is_new] = leads_to_.try_emplace({function, address});
  if (is_new) entry->second = may_jump_to(function, address, kMostJumps);
  return entry->second;
}

}  // namespace stacktap
