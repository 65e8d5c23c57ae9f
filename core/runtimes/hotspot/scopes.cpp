#include "core/runtimes/hotspot/scopes.h"

namespace stacktap::runtimes::hotspot {

Scopes::Scopes(JvmReader& jvm, const Blob& blob) : jvm_(jvm), code_(blob.code) {
  const Layout& layout = jvm.layout;
  const Address nmethod = blob.address;
  Address end = 0;
  if (layout.version >= 25) {
    const Address data = jvm.word(nmethod + layout.nmethod_immutable_data);
    records_ = jvm.relative(nmethod, layout.nmethod_pcs, data);
    end = scopes_ = jvm.relative(nmethod, layout.nmethod_scopes, data);
    methods_ = jvm.relative(nmethod, layout.blob_relocations, jvm.word(nmethod + layout.blob_mutable_data));
  } else {
    records_ = jvm.relative(nmethod, layout.nmethod_pcs, nmethod);
    end = jvm.relative(nmethod, layout.nmethod_pcs_end, nmethod);
    scopes_ = jvm.word(nmethod + layout.nmethod_scopes);
    methods_ = jvm.relative(nmethod, layout.nmethod_metadata, nmethod);
  }
  count_ = end > records_ ? (end - records_) / layout.pc_bytes : 0;
}

Scopes::Record Scopes::record(Address index) {
  if (index >= count_) return {};
  const Address entry = records_ + index * jvm_.layout.pc_bytes;
  return {jvm_.relative(entry, jvm_.layout.pc_offset, code_.start),
          static_cast<std::uint32_t>(jvm_.int32(entry + jvm_.layout.pc_scope))};
}

Address Scopes::first_from(Address pc) {
  Address low = 0;
  for (Address high = count_; low < high;) {
    const Address middle = low + (high - low) / 2;
    if (record(middle).pc < pc) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  return low;
}

std::uint32_t Scopes::at(Address pc) {
  const Record found = record(first_from(pc));
  return found.pc == pc ? found.scope : 0;
}

// A record describes the code before it. Where only safepoints have one, the next in memory may be in an unrelated
// block, so this takes the next that the code leads to, or one in the same loop.
std::uint32_t Scopes::near(Address pc) {
  using Kind = unwind::Instruction::Kind;
  constexpr int kMostInstructions = 200;
  Address index = first_from(pc);
  Record next = record(index);
  if (next.scope != 0 && !decode(next.scope).has_values) return next.scope;
  Record previous = record(index - 1);
  for (int count = 0; count < kMostInstructions && (next.scope == 0 || pc < next.pc); ++count) {
    const unwind::Instruction instruction = unwind::decode_instruction(jvm_.code(pc));
    pc += instruction.length;
    if (instruction.kind == Kind::ret || instruction.kind == Kind::trap) return 0;
    if (instruction.kind != Kind::jump && instruction.kind != Kind::branch) continue;
    const Address target = pc + static_cast<Address>(instruction.amount);
    if (instruction.kind == Kind::branch) {
      if (previous.scope != 0 && target <= previous.pc && code_.contains(target)) return previous.scope;
      continue;
    }
    if (!code_.contains(target)) return 0;
    index = first_from(pc = target);
    next = record(index);
    previous = record(index - 1);
  }
  return next.scope;
}

Scope Scopes::decode(std::uint32_t scope) {
  Address stream = scopes_ + scope;
  Scope found{.caller = jvm_.take_unsigned(stream)};
  const Address method = jvm_.take_unsigned(stream);
  found.method = method != 0 ? jvm_.word(methods_ + (method - 1) * unwind::kWord) : 0;
  found.bytecode = static_cast<std::int32_t>(jvm_.take_unsigned(stream) - 1);
  found.has_values = jvm_.take_unsigned(stream) != 0;
  return found;
}

}  // namespace stacktap::runtimes::hotspot
