#include "core/unwind/cfi.h"

#include <libunwind.h>

#include <algorithm>
#include <array>
#include <utility>

#include "core/arch/native/code_patterns.h"
#include "core/unwind/libunwind_layout.h"
#include "core/unwind/memory_reader.h"
#include "core/unwind/signing_notes.h"

// `unw_step` guesses in silence where there is no FDE, and takes an undefined frame pointer for the root. These are
// the two internal functions that it is made of.
extern "C" int UNW_OBJ(dwarf_step)(unw_cursor_t* cursor);
extern "C" int UNW_OBJ(dwarf_extract_proc_info_from_fde)(unw_addr_space_t space, unw_accessors_t* accessors,
                                                         unw_word_t* fde, unw_proc_info_t* info, unw_word_t base,
                                                         int need_unwind_info, int is_debug_frame, void* argument);

namespace stacktap::unwind {
namespace {

bool read_int32(Memory& memory, Address address, std::int32_t& value) {
  Address word = 0;
  if (!memory.read(address & ~(kWord - 1), word)) return false;
  value = static_cast<std::int32_t>(word >> (address % kWord * 8));
  return true;
}

/// The last FDE that starts at or before `address`, from the sorted table that every linker writes; 0 if none.
Address find_fde(const UnwindTable& table, Address address) {
  std::int32_t format = 0;
  std::int32_t count = 0;
  if (table.header == 0 || table.header % 4 != 0 || !read_int32(table.memory, table.header, format) ||
      !is_searchable(format) || !read_int32(table.memory, table.header + 8, count) || count <= 0) {
    return 0;
  }
  const auto field = [&](Address entry, Address column) -> Address {
    std::int32_t offset = 0;
    const bool readable = read_int32(table.memory, table.header + 12 + entry * 8 + column * 4, offset);
    return readable ? table.header + static_cast<Address>(offset) : 0;
  };
  Address low = 0;
  for (auto high = static_cast<Address>(count); low < high;) {
    const Address middle = (low + high) / 2;
    if (field(middle, 0) <= address) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  return low == 0 ? 0 : field(low - 1, 1);
}

/// One step of libunwind's remote API, whose accessors read the table, `stack` and `registers`.
class Step {
 public:
  Step(const UnwindTable& table, Address address, const Registers& registers, Memory& stack)
      : table_(table), registers_(registers), stack_(stack) {
    registers_.values[Registers::kProgramCounter] = address + table.shift;
  }

  /// Positive if there is a caller, 0 at the root, or libunwind's negative error.
  int run() {
    const int error = unw_init_remote(&cursor_, reinterpret_cast<unw_addr_space_t>(&space), this);
    const int result = error < 0 ? error : UNW_OBJ(dwarf_step)(&cursor_);
    return result < 0 ? result : static_cast<int>(!cursor().is_past_root());
  }

  [[nodiscard]] CodeRange function() {
    unw_proc_info_t info{};
    const int error = find_procedure(reinterpret_cast<unw_addr_space_t>(&space), registers_.pc(), &info, 0, this);
    return error == 0 ? CodeRange{info.start_ip - table_.shift, info.end_ip - table_.shift} : CodeRange{};
  }

  /// The caller's value of a register.
  bool read(unsigned number, Address& value) const { return cursor().read(number, value) == 0; }

  /// Whether the CFI names a place for the caller's frame pointer, though the register already holds it.
  [[nodiscard]] bool fp_was_restored() const {
    const Cursor::Place place = cursor().places[Registers::kFramePointer];
    return place.kind == Cursor::Place::memory && place.where == registers_.fp() &&
           !points_into_frame(place.where, registers_.sp(), cursor().cfa);
  }

 private:
  [[nodiscard]] const Cursor& cursor() const { return reinterpret_cast<const Cursor&>(cursor_); }

  static int find_procedure(unw_addr_space_t in, unw_word_t address, unw_proc_info_t* info, int need, void* self) {
    const UnwindTable& table = static_cast<Step*>(self)->table_;
    unw_word_t fde = find_fde(table, address);
    if (fde == 0) return -UNW_ENOINFO;
    const int error =
        UNW_OBJ(dwarf_extract_proc_info_from_fde)(in, &space.accessors, &fde, info, table.header, need, 0, self);
    if (error < 0) return error;
    if (kNeedsSigningNotesHidden && need != 0)
      static_cast<Step*>(self)->signing_notes_ = SigningNotes(instructions_of(*info));
    return address >= info->start_ip && address < info->end_ip ? 0 : -UNW_ENOINFO;
  }

  static int access_memory(unw_addr_space_t /*in*/, unw_word_t address, unw_word_t* value, int write, void* self) {
    Step& step = *static_cast<Step*>(self);
    const bool read = write == 0 && ++step.reads_ < kMostReads &&
                      (step.table_.memory.read(address, *value) || step.stack_.read(address, *value));
    if (kNeedsSigningNotesHidden && read) *value = step.signing_notes_.hide(step.table_.memory, address, *value);
    return read ? 0 : -UNW_EINVAL;
  }

  static int access_register(unw_addr_space_t /*in*/, unw_regnum_t number, unw_word_t* value, int write, void* self) {
    const Registers& registers = static_cast<Step*>(self)->registers_;
    const auto index = static_cast<unsigned>(number);
    if (write != 0 || index >= Registers::kCount || (registers.known >> index & 1U) == 0) return -UNW_EBADREG;
    *value = registers.values[index];
    return 0;
  }

  /// An expression can loop. libunwind reads once for each byte, and a function's rules are seldom over 100 KB.
  static constexpr unsigned kMostReads = 1U << 20U;
  static AddressSpace space;

  const UnwindTable& table_;
  Registers registers_;
  Memory& stack_;
  unsigned reads_ = 0;
  SigningNotes signing_notes_;
  unw_cursor_t cursor_;
};

constinit AddressSpace Step::space{
    {.find_proc_info = find_procedure, .access_mem = access_memory, .access_reg = access_register}};

/// A stack of unknowns. Each register, and each word that a step loads, is a symbol: a value far from every address
/// and from every other symbol, so that a result reads as one symbol plus an offset.
class SymbolicStack final : public Memory {
 public:
  struct Term {
    unsigned symbol;
    std::int64_t offset;
  };

  explicit SymbolicStack(Address low_bits) : low_bits_(low_bits) {}

  [[nodiscard]] Address value_of(unsigned symbol) const { return (kFirstSymbol + symbol) << kSymbolShift | low_bits_; }

  [[nodiscard]] Term term_of(Address value) const {
    const auto symbol = static_cast<unsigned>((value >> kSymbolShift) - kFirstSymbol);
    return {symbol, static_cast<std::int64_t>(value - value_of(symbol))};
  }

  /// The address from which `symbol` was loaded, or 0 if it was not loaded.
  [[nodiscard]] Address source_of(unsigned symbol) const {
    return symbol - Registers::kCount < loads_ ? sources_[symbol - Registers::kCount] : 0;
  }

  bool read(Address address, Address& value) override {
    // libunwind reads a word in an expression byte by byte, each time from the word's own address.
    unsigned load = 0;
    while (load < loads_ && sources_[load] != address) ++load;
    if (load == sources_.size()) return false;
    if (load == loads_) sources_[loads_++] = address;
    value = value_of(Registers::kCount + load);
    return true;
  }

 private:
  static constexpr Address kFirstSymbol = 0xa000;
  static constexpr unsigned kSymbolShift = 48;
  Address low_bits_;
  std::array<Address, 8> sources_{};
  unsigned loads_ = 0;
};

/// With a link register: says in `rule` where the return address is, at `slot` or, if that is 0, in the register.
bool place_return_address(FrameRule& rule, Address slot, Address cfa) {
  if (rule.kind > RuleKind::fp_offset) return false;
  if (slot == 0) {
    return std::exchange(rule.kind, RuleKind::link) == RuleKind::sp_offset && rule.fp_slot == FrameRule::kUnchanged;
  }
  // glibc's CFI for lazy binding leaves out the two words that the PLT has pushed, and has the return address above
  // them.
  if (slot == cfa + kWord && rule.fp_slot == FrameRule::kUnchanged) {
    rule.offset += 2 * kWord;
    cfa += 2 * kWord;
  }
  for (const Address base : {cfa, cfa - static_cast<Address>(rule.offset)}) {
    rule.addend = static_cast<std::int8_t>((slot - base) / kWord);
    if (return_slot(rule, cfa) == slot) return true;
  }
  return false;
}

/// Puts a step's symbolic results into the form of a rule; `complex` if they have no such form.
FrameRule rule_of(const SymbolicStack& stack, const Frame& caller) {
  const auto loaded_from = [&](Address value) {
    const auto [symbol, offset] = stack.term_of(value);
    return offset == 0 ? stack.source_of(symbol) : 0;
  };
  const Address own_sp = stack.value_of(Registers::kStackPointer);
  if (loaded_from(caller.pc) == signal_frame_slot(own_sp, Registers::kProgramCounter) &&
      loaded_from(caller.sp) == signal_frame_slot(own_sp, Registers::kStackPointer)) {
    return {.kind = RuleKind::signal};
  }
  const bool is_in_register = caller.pc == stack.value_of(Registers::kReturnAddress);
  if (kHasLinkRegister ? loaded_from(caller.pc) == 0 && !is_in_register : loaded_from(caller.pc) != caller.sp - kWord)
    return {};

  FrameRule rule;
  SymbolicStack::Term base = stack.term_of(caller.sp);
  const Address cfa_source = stack.source_of(base.symbol);
  if (cfa_source != 0) {
    if (!std::in_range<std::int8_t>(base.offset)) return {};
    rule.addend = static_cast<std::int8_t>(base.offset);
    base = stack.term_of(cfa_source);
  }
  if (!std::in_range<std::int32_t>(base.offset)) return {};
  rule.offset = static_cast<std::int32_t>(base.offset);
  if (base.symbol == Registers::kStackPointer) {
    rule.kind = cfa_source != 0 ? RuleKind::sp_deref : RuleKind::sp_offset;
  } else if (base.symbol == Registers::kFramePointer) {
    rule.kind = cfa_source != 0 ? RuleKind::fp_deref : RuleKind::fp_offset;
  } else {
    return {};
  }

  const Address own_fp = stack.value_of(Registers::kFramePointer);
  const auto slot = static_cast<std::int64_t>(loaded_from(caller.fp) - caller.sp);
  if (loaded_from(caller.fp) == own_fp && rule.kind != RuleKind::fp_offset) {
    rule.fp_slot = FrameRule::kAtFramePointer;
  } else if (slot < 0 && std::in_range<std::int16_t>(slot)) {
    rule.fp_slot = static_cast<std::int16_t>(slot);
  } else if (caller.fp != own_fp) {
    return {};
  }
  return !kHasLinkRegister || place_return_address(rule, loaded_from(caller.pc), caller.sp) ? rule : FrameRule{};
}

/// The kernel's code for it has no CFI where there is a link register.
bool returns_from_signal(const UnwindTable& table, Address address) {
  MemoryReader code(table.memory);
  const auto starts_at = [&](Address start) {
    return std::ranges::all_of(kSignalReturn, [&](std::uint8_t byte) { return code.byte_at(start++) == byte; });
  };
  return address % 2 != 0 ? starts_at(address + 1) : starts_at(address) || starts_at(address - kSignalReturnCall);
}

std::optional<FrameRule> step_symbolically(const UnwindTable& table, Address address, Address low_bits) {
  SymbolicStack stack(low_bits);
  Registers registers{.known = Registers::kAll};
  for (unsigned i = 0; i < Registers::kCount; ++i) registers.values[i] = stack.value_of(i);

  Step step(table, address, registers, stack);
  const int result = step.run();
  if (result == -UNW_ENOMEM) return std::nullopt;
  if (result == -UNW_ENOINFO) return FrameRule{.kind = RuleKind::no_cfi};
  if (result == 0) return FrameRule{.kind = RuleKind::root};

  Frame caller{};
  const bool stepped = result > 0 && step.read(Registers::kProgramCounter, caller.pc) &&
                       step.read(Registers::kStackPointer, caller.sp) && step.read(Registers::kFramePointer, caller.fp);
  return stepped ? rule_of(stack, caller) : FrameRule{};
}

}  // namespace

UnwindTable CopiedTable::table() noexcept {
  const auto start = reinterpret_cast<Address>(bytes_.data());
  Address in_file = 0;
  if (!read(start, in_file)) return {*this, 0};
  return {*this, start + kWord, start + kWord - in_file - bias_};
}

bool CopiedTable::read(Address address, Address& value) {
  const Address offset = address - reinterpret_cast<Address>(bytes_.data());
  if (offset >= bytes_.size() || bytes_.size() - offset < sizeof value) return false;
  __builtin_memcpy(&value, &bytes_[offset], sizeof value);
  return true;
}

std::optional<FrameRule> derive_rule(const UnwindTable& table, Address address) {
  // The sets differ in alignment, so an expression that masks a register gives two different answers.
  const auto rule = step_symbolically(table, address, 0x8000'0000'0000);
  if (kHasLinkRegister && rule && rule->kind == RuleKind::no_cfi && returns_from_signal(table, address)) {
    return FrameRule{.kind = RuleKind::signal};
  }
  if (!rule || rule->kind > RuleKind::fp_deref) return rule;
  const auto confirmed = step_symbolically(table, address, 0x7654'3210'fff8);
  return !confirmed || confirmed == rule ? confirmed : FrameRule{};
}

CodeRange function_at(const UnwindTable& table, Address address) {
  return Step(table, address, {}, table.memory).function();
}

bool step_uncached(const UnwindTable& table, Address address, Registers& registers, Memory& stack) {
  Step step(table, address, registers, stack);
  if (step.run() <= 0) return false;
  const bool keeps_fp = step.fp_was_restored();
  registers.known &= keeps_fp ? Registers::Set{1} << Registers::kFramePointer : 0;
  for (unsigned i = 0; i < Registers::kCount; ++i) {
    if (i == Registers::kFramePointer && keeps_fp) continue;
    if (step.read(i, registers.values[i])) registers.known |= Registers::Set{1} << i;
  }
  registers.values[Registers::kProgramCounter] = without_signature(registers.pc());
  return (registers.known >> Registers::kStackPointer & 1U) != 0;
}

}  // namespace stacktap::unwind
