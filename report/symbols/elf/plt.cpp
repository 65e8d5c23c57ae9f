// A stub is matched to its relocation by the GOT slot that it jumps through: their order differs between linkers.
#include <algorithm>
#include <cstring>
#include <optional>
#include <unordered_map>

#include "core/arch/arm_code/instruction.h"
#include "report/symbols/elf/plt.h"

namespace stacktap::report {
namespace {

using TargetBySlot = std::unordered_map<std::uint64_t, std::string_view>;

void add_targets(const ElfFile& file, const ElfSection& relocations, const SymbolTable& symbols,
                 TargetBySlot& targets) {
  Elf_Scn* imports = elf_getscn(file.get(), relocations.header.sh_link);
  GElf_Shdr imports_header;
  if (gelf_getshdr(imports, &imports_header) == nullptr) return;
  Elf_Data* import_data = elf_getdata(imports, nullptr);
  Elf_Data* data = elf_getdata(relocations.handle, nullptr);

  GElf_Rela relocation;
  for (int index = 0; gelf_getrela(data, index, &relocation) != nullptr; ++index) {
    const auto type = GELF_R_TYPE(relocation.r_info);
    GElf_Sym symbol;
    if (type == R_X86_64_IRELATIVE || type == R_AARCH64_IRELATIVE) {
      if (const auto* own = symbols.find(relocation.r_addend)) targets[relocation.r_offset] = own->name();
    } else if ((type == R_X86_64_JUMP_SLOT || type == R_X86_64_GLOB_DAT || type == R_AARCH64_JUMP_SLOT ||
                type == R_AARCH64_GLOB_DAT) &&
               gelf_getsym(import_data, static_cast<int>(GELF_R_SYM(relocation.r_info)), &symbol) != nullptr) {
      if (const char* name = elf_strptr(file.get(), imports_header.sh_link, symbol.st_name)) {
        targets[relocation.r_offset] = name;
      }
    }
  }
}

/// The slot of the `jmp *slot(%rip)` with which the stub at `address` begins.
std::optional<std::uint64_t> jump_slot(std::string_view code, std::uint64_t address) {
  constexpr std::string_view kEndbr64 = "\xf3\x0f\x1e\xfa";
  constexpr std::string_view kMoveToR11 = "\x41\xbb";  // mold passes the relocation's index so.
  constexpr std::string_view kBoundPrefix = "\xf2";
  constexpr std::string_view kJump = "\xff\x25";
  std::int32_t operand = 0;

  std::size_t offset = 0;
  const auto skip = [&](std::string_view opcode, std::size_t operand_size) {
    const std::size_t end = offset + opcode.size() + operand_size;
    if (end > code.size() || !code.substr(offset).starts_with(opcode)) return false;
    offset = end;
    return true;
  };
  skip(kEndbr64, 0);
  skip(kMoveToR11, sizeof operand);
  skip(kBoundPrefix, 0);
  if (!skip(kJump, sizeof operand)) return std::nullopt;
  std::memcpy(&operand, &code[offset - sizeof operand], sizeof operand);
  return address + offset + operand;
}

void add_stubs(const ElfSection& section, const TargetBySlot& targets, std::vector<PltStub>& stubs) {
  const std::string_view code = section.bytes();
  const std::size_t stub_size = section.header.sh_entsize == 8 ? 8 : 16;
  for (std::size_t offset = 0; offset < code.size(); offset += stub_size) {
    const std::uint64_t start = section.header.sh_addr + offset;
    const auto slot = jump_slot(code.substr(offset, stub_size), start);
    const auto target = slot ? targets.find(*slot) : targets.end();
    if (target != targets.end() && !target->second.empty()) stubs.push_back({start, start + stub_size, target->second});
  }
}

/// Their size depends on how they are protected, so each ends with its jump.
void add_arm_stubs(const ElfSection& section, const TargetBySlot& targets, std::vector<PltStub>& stubs) {
  constexpr std::size_t kSmallest = 4 * a64::kSize;
  const std::string_view code = section.bytes();
  for (std::size_t offset = 0; offset + kSmallest <= code.size(); offset += a64::kSize) {
    const std::uint64_t start = section.header.sh_addr + offset;
    const auto target = targets.find(a64::slot_of_stub(code.substr(offset), start));
    if (target == targets.end() || target->second.empty()) continue;
    while (offset + 2 * a64::kSize <= code.size() && !a64::is_indirect_jump(a64::word_at(code, offset)))
      offset += a64::kSize;
    stubs.push_back({start, section.header.sh_addr + offset + a64::kSize, target->second});
  }
}

}  // namespace

std::vector<PltStub> find_plt_stubs(const ElfFile& file, const SymbolTable& symbols) {
  GElf_Ehdr header;
  if (gelf_getehdr(file.get(), &header) == nullptr || (header.e_machine != EM_X86_64 && header.e_machine != EM_AARCH64))
    return {};
  const auto add = header.e_machine == EM_X86_64 ? add_stubs : add_arm_stubs;
  const auto sections = file.sections();
  TargetBySlot targets;
  for (const ElfSection& section : sections) {
    if (section.header.sh_type == SHT_RELA) add_targets(file, section, symbols, targets);
  }
  std::vector<PltStub> stubs;
  for (const ElfSection& section : sections) {
    if (section.name.starts_with(".plt") || section.name == ".iplt") add(section, targets, stubs);
  }
  std::ranges::sort(stubs, {}, &PltStub::start);
  return stubs;
}

}  // namespace stacktap::report
