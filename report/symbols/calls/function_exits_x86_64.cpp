#include <algorithm>
#include <cstring>

#include "core/arch/x86_code/instruction.h"
#include "report/symbols/calls/function_exits.h"
#include "report/symbols/elf/function_starts.h"

namespace stacktap::report {
namespace {

bool any_covers(const std::vector<const SymbolTable::Symbol*>& symbols, std::uint64_t address) {
  return std::ranges::any_of(symbols, [&](const auto* part) { return part->start <= address && address < part->end; });
}

bool is_entry_of(const FoundFunction& function, std::uint64_t address) {
  return std::ranges::count(function.entries, address, &SymbolTable::Symbol::start) != 0;
}

/// Reads each piece of code from its start to its end, since the targets of a jump table are not known.
class ExitSearch {
 public:
  ExitSearch(const FunctionFinder& module, const FoundFunction& function)
      : module_(module), function_(function), starts_(module.image()) {}

  FunctionExits run() && {
    constexpr std::size_t kMostPieces = 16;
    for (const auto* parts : {&function_.entries, &function_.cold_parts}) {
      for (const SymbolTable::Symbol* part : *parts) exits_.code.emplace_back(part->start, part->end);
    }
    pieces_ = exits_.code;
    for (std::size_t next = 0; next < pieces_.size(); ++next) {
      if (next == kMostPieces) return exits_.is_complete = false, std::move(exits_);
      read(pieces_[next].first, pieces_[next].second,
           next < exits_.code.size() ? exits_.own_returns : exits_.tail_returns);
    }
    return std::move(exits_);
  }

 private:
  void read(std::uint64_t start, std::uint64_t end, std::set<std::uint64_t>& returns) {
    using Kind = unwind::Instruction::Kind;
    const std::string code = module_.image().read_at(start, end - start);
    if (code.size() != end - start) exits_.is_complete = false;
    for (std::size_t at = 0; at < code.size();) {
      unwind::InstructionBytes bytes{};
      code.copy(reinterpret_cast<char*>(bytes.data()), bytes.size(), at);
      const auto [kind, length, amount] = unwind::decode_instruction(bytes);
      if (kind == Kind::ret) returns.insert(start + at);
      if (kind == Kind::jump || kind == Kind::branch) follow(start + at + length + amount, start, end);
      if ((kind == Kind::indirect_jump || kind == Kind::table_jump) && !is_switch(code, at, bytes, start, end))
        exits_.is_complete = false;
      at += length;
    }
  }

  /// Position-independent code adds an entry of the table to its address. Other code jumps through `table(,%reg,8)`,
  /// as a call through an array of functions does too, so the first entry must lead back here.
  [[nodiscard]] bool is_switch(const std::string& code, std::size_t at, const unwind::InstructionBytes& jump,
                               std::uint64_t start, std::uint64_t end) const {
    std::uint32_t before = 0;
    if (at >= sizeof before) std::memcpy(&before, &code[at - sizeof before], sizeof before);
    if (jump[0] == 0x3e || unwind::ends_with_sum_of_registers(before)) return true;
    const std::size_t opcode = jump[0] == 0xff ? 0 : 1;
    if (jump[opcode + 1] != 0x24 || (jump[opcode + 2] & 0xc7U) != 0xc5) return false;
    std::uint32_t table = 0;
    std::memcpy(&table, &jump[opcode + 3], sizeof table);
    std::uint64_t target = 0;
    module_.image().read_at(table, sizeof target).copy(reinterpret_cast<char*>(&target), sizeof target);
    return (start < target && target < end) || any_covers(function_.cold_parts, target);
  }

  void follow(std::uint64_t target, std::uint64_t from_start, std::uint64_t from_end) {
    // One copy may jump to another, which is told by the address.
    const bool is_other_copy = is_entry_of(function_, from_start) && (target < from_start || target >= from_end);
    if (is_entry_of(function_, target) && !is_other_copy) exits_.jumps_to_entry = true;
    if (std::ranges::any_of(pieces_, [&](const auto& piece) { return piece.first <= target && target < piece.second; }))
      return;
    if (const SymbolTable::Symbol* symbol = module_.symbols().find(target))
      return void(pieces_.emplace_back(symbol->start, symbol->end));
    const auto start = starts_.find(target);
    const auto end = starts_.next(target);
    if (start && end) return void(pieces_.emplace_back(*start, *end));
    exits_.is_complete = false;
  }

  const FunctionFinder& module_;
  const FoundFunction& function_;
  FunctionStarts starts_;
  std::vector<std::pair<std::uint64_t, std::uint64_t>> pieces_;
  FunctionExits exits_;
};

}  // namespace

FunctionExits find_exits(const FunctionFinder& module, const FoundFunction& function) {
  return ExitSearch(module, function).run();
}

// Bytes that only look like such a call do no harm, since a breakpoint changes no code.
std::set<std::uint64_t> find_return_addresses(const FunctionFinder& module, const FoundFunction& function,
                                              std::size_t most) {
  constexpr char kCall = '\xe8';
  constexpr std::size_t kCallSize = 5;
  std::set<std::uint64_t> found;
  for (const ElfSection& section : module.image().sections()) {
    const std::string_view code = (section.header.sh_flags & SHF_EXECINSTR) != 0 ? section.bytes() : "";
    for (auto at = code.find(kCall); at != code.npos && at + kCallSize <= code.size(); at = code.find(kCall, at + 1)) {
      std::int32_t distance = 0;
      std::memcpy(&distance, &code[at + 1], sizeof distance);
      const std::uint64_t next = section.header.sh_addr + at + kCallSize;
      if (!is_entry_of(function, next + distance)) continue;
      if (!any_covers(function.entries, next - 1) && !any_covers(function.cold_parts, next - 1)) found.insert(next);
      if (found.size() > most) return {};
    }
  }
  return found;
}

}  // namespace stacktap::report
