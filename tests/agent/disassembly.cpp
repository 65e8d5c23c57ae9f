#include "tests/agent/disassembly.h"

#include <algorithm>
#include <iterator>
#include <span>
#include <sstream>

#include "tests/support/process.h"

namespace stacktap::test {
namespace {

using Address = std::uint64_t;

struct Instruction {
  Address address = 0;
  std::string operation;
  std::string operands;
  std::string symbol;  ///< What objdump shows in angle brackets.
};

Address from_hex(const std::string& text) { return std::stoull(text, nullptr, 16); }

std::string bracketed(const std::string& line) {
  const std::size_t open = line.find('<');
  return open == std::string::npos ? "" : line.substr(open + 1, line.rfind('>') - open - 1);
}

/// The size of the frame from each address on, by the CFI; nullopt where it does not follow from the stack pointer.
std::map<Address, std::optional<std::size_t>> frame_sizes(const std::string& library) {
  std::map<Address, std::optional<std::size_t>> sizes{{0, std::nullopt}};
  bool in_function = false;
  for (const auto& words : words_by_line(run({"readelf", "--debug-dump=frames-interp", library}).out)) {
    in_function = in_function && !words.empty();
    if (words.size() == 6 && words[3] == "FDE") {
      in_function = true;
      sizes[from_hex(words[5].substr(words[5].find('=') + 1))] = sizeof(Address);
      sizes.try_emplace(from_hex(words[5].substr(words[5].rfind('.') + 1)));
    } else if (in_function && words[0] != "LOC") {
      const bool constant = words[1].starts_with("rsp+");
      sizes[from_hex(words[0])] = constant ? std::optional(std::stoul(words[1].substr(4))) : std::nullopt;
    }
  }
  return sizes;
}

/// One name for a register's 32-bit and 64-bit forms.
std::string whole_register(std::string name) {
  if (name.starts_with("%e")) name[1] = 'r';
  if (name.ends_with('d')) name.pop_back();
  return name;
}

/// The constant in rax after `code`, found by following moves backwards.
long constant_in_rax(std::span<const Instruction> code) {
  std::string wanted = "%rax";
  for (; !code.empty(); code = code.first(code.size() - 1)) {
    const auto& [address, operation, operands, symbol] = code.back();
    const std::size_t comma = operands.rfind(',');
    if (wanted == "%rax" && (operation == "call" || operation == "syscall")) break;
    if (comma == std::string::npos || whole_register(operands.substr(comma + 1)) != wanted) continue;
    if (operation != "mov") break;
    if (operands.starts_with('$')) return static_cast<long>(from_hex(operands.substr(1)));
    wanted = whole_register(operands.substr(0, comma));
  }
  return -1;
}

/// Whether the indirect jump that follows `code` goes through a `switch` table, and so stays in its function.
bool is_switch(std::span<const Instruction> code) {
  return std::ranges::any_of(code.last(std::min<std::size_t>(code.size(), 3)), [](const Instruction& instruction) {
    return instruction.operation == "movslq" && instruction.operands.find(",4),") != std::string::npos;
  });
}

Instruction parse_instruction(const std::string& line) {
  Instruction instruction{.address = from_hex(line), .symbol = bracketed(line)};
  std::istringstream words(line.substr(line.find('\t')));
  do {
    words >> instruction.operation;
  } while (words && (instruction.operation == "notrack" || instruction.operation == "addr32"));
  words >> instruction.operands;
  return instruction;
}

}  // namespace

std::vector<std::vector<std::string>> words_by_line(const std::string& text) {
  std::vector<std::vector<std::string>> lines;
  std::istringstream stream(text);
  for (std::string line; std::getline(stream, line);) {
    std::istringstream words(line);
    lines.emplace_back(std::istream_iterator<std::string>(words), std::istream_iterator<std::string>());
  }
  return lines;
}

std::map<Address, Function> disassemble(const std::string& library) {
  std::map<Address, Function> functions;
  std::map<Address, std::vector<Instruction>> bodies;
  std::istringstream listing(run({"objdump", "-dC", "--no-show-raw-insn", "-j.text", "-j.text.fork", library}).out);
  for (std::string line; std::getline(listing, line);) {
    if (line.ends_with(">:")) functions[from_hex(line)].name = bracketed(line);
    const bool is_padding = line.find("nop") < line.find('<') || line.ends_with("%ax,%ax");
    if (line.starts_with(' ') && !is_padding) bodies[functions.rbegin()->first].push_back(parse_instruction(line));
  }

  const auto sizes = frame_sizes(library);
  for (auto& [start, function] : functions) {
    const std::span<const Instruction> body = bodies[start];
    const bool is_cold_part = function.name.find(".cold") != std::string::npos;
    function.frame = 0;
    for (std::size_t i = 0; i < body.size(); ++i) {
      const auto& [address, operation, operands, symbol] = body[i];
      const auto size = std::prev(sizes.upper_bound(address))->second;
      function.frame = size && function.frame ? std::max(size, function.frame) : std::nullopt;
      if (operation == "syscall") function.system_calls.push_back(constant_in_rax(body.first(i)));
      const bool jumps = operation.starts_with('j');
      if (operation != "call" && !jumps) continue;

      Transfer transfer{.stack_below = jumps ? 0 : size.value_or(0)};
      if (symbol.ends_with("@plt") || (operands.starts_with('*') && !symbol.empty())) {
        transfer.kind = Transfer::Kind::external;
        transfer.name = symbol.substr(0, symbol.find('@'));
      } else if (!operands.starts_with('*')) {
        transfer.kind = Transfer::Kind::direct;
        transfer.address = std::prev(functions.upper_bound(from_hex(operands)))->first;
        const bool rejoins_hot_part = is_cold_part && transfer.address != from_hex(operands);
        if (jumps && (transfer.address == start || rejoins_hot_part)) continue;
      } else if (jumps && is_switch(body.first(i))) {
        continue;
      }
      function.transfers.push_back(transfer);
    }
  }
  return functions;
}

}  // namespace stacktap::test
