// Rules that are copied from a file, and read back from memory that nobody can trust.
#include <link.h>

#include "core/unwind/cfi.h"
#include "core/unwind/signing_notes.h"
#include "record/processes/copy_frame_rules.h"
#include "record/system/fd.h"
#include "record/system/procfs.h"
#include "tests/support/property.h"

namespace stacktap {
namespace {

using unwind::Address;
using unwind::RuleKind;

/// This program's file, as a linker that writes no index would have left it.
std::string file_without_index() {
  std::string file = proc::read_file("/proc/self/exe");
  const auto& header = *reinterpret_cast<const Elf64_Ehdr*>(file.data());
  for (Elf64_Phdr& segment : std::span(reinterpret_cast<Elf64_Phdr*>(&file[header.e_phoff]), header.e_phnum)) {
    if (segment.p_type == PT_GNU_EH_FRAME) segment.p_type = PT_NULL;
  }
  return file;
}

report::ElfFile opened(const std::string& bytes) { return report::ElfFile::borrow(Fd::holding(bytes).get()).value(); }

std::string rules_in(const std::string& file) { return copy_frame_rules(opened(file), {}); }

TEST_CASE("rules are copied only where a module's memory does not lead to them") {
  CHECK(rules_in(proc::read_file("/proc/self/exe")).empty());
  const std::string rules = rules_in(file_without_index());
  unwind::CopiedTable copied(std::as_bytes(std::span(rules)), _r_debug.r_map->l_addr);
  const auto function = reinterpret_cast<Address>(&file_without_index);
  CHECK(function_at(copied.table(), function + 1).start == function);
  CHECK(derive_rule(copied.table(), function) == unwind::kRuleAtEntry);
  // More often than libunwind has blocks of memory, which a miss must give back.
  for (int turn = 0; turn < 2000; ++turn) {
    REQUIRE(derive_rule(copied.table(), function + (1U << 30U)) == unwind::FrameRule{.kind = RuleKind::no_cfi});
  }
}

TEST_CASE("an expression that loops ends the step") {
  using namespace std::string_literals;
  const std::string index = "\1\3\3\x3b\0\0\0\0\1\0\0\0"s + "\0\0\0\0\x28\0\0\0"s;
  const std::string common = "\x10\0\0\0\0\0\0\0\1zR\0\1\x78\x10\1\x1b\x90\1\0"s;
  // DW_CFA_def_cfa_expression, with a DW_OP_skip back to itself.
  const std::string function = "\x14\0\0\0\x18\0\0\0\xd0\xff\xff\xff\x10\0\0\0\0\x0f\3\x2f\xfd\xff\0\0"s;
  const std::string rules = std::string(sizeof(Address), '\0') + index + common + function;
  unwind::CopiedTable copied(std::as_bytes(std::span(rules)), 0x1000);
  REQUIRE(function_at(copied.table(), 0x1001).end == 0x1010);
  CHECK(derive_rule(copied.table(), 0x1001) == unwind::FrameRule{.kind = RuleKind::complex});
}

#ifdef __aarch64__
TEST_CASE("a frame ends above its return address, whatever the CFI of lazy binding says") {
  using namespace std::string_literals;
  const std::string index = "\1\3\3\x3b\0\0\0\0\1\0\0\0"s + "\0\0\0\0\x28\0\0\0"s;
  const std::string common = "\x10\0\0\0\0\0\0\0\1zR\0\1\x78\x1e\1\x1b\x0c\x1f\0"s;
  // DW_CFA_offset_extended_sf: x30 is at CFA + 8.
  const std::string function = "\x14\0\0\0\x18\0\0\0\xd0\xff\xff\xff\x10\0\0\0\0\x11\x1e\x7f\0\0\0\0"s;
  const std::string rules = std::string(sizeof(Address), '\0') + index + common + function;
  unwind::CopiedTable copied(std::as_bytes(std::span(rules)), 0x1000);
  CHECK(derive_rule(copied.table(), 0x1004) ==
        unwind::FrameRule{.offset = 16, .addend = -1, .kind = RuleKind::sp_offset});
}
#endif

TEST_CASE("a note that a return address is signed is hidden, and no operand that looks like one") {
  using namespace std::string_literals;
  // The note, an offset of 0x2d, an expression of two such bytes, a register saved at such an offset, and the note.
  const std::string program = "\x2d\x0e\x2d\x0f\2\x2d\x2d\x9e\xad\x2d\x41\x2d\x2d\0\0\0"s;
  std::array<Address, 2> words{};
  std::memcpy(words.data(), program.data(), sizeof words);
  unwind::CopiedTable memory(std::as_bytes(std::span(words)), 0);
  const auto start = reinterpret_cast<Address>(words.data());
  unwind::SigningNotes notes({start, start + 12});
  std::array<Address, 2> shown{};
  for (const std::size_t i : {0, 1, 1, 0}) shown.at(i) = notes.hide(memory, start + i * sizeof start, words.at(i));
  CHECK(std::string(reinterpret_cast<const char*>(shown.data()), sizeof shown) ==
        "\0\x0e\x2d\x0f\2\x2d\x2d\x9e\xad\x2d\x41\0\x2d\0\0\0"s);
}

TEST_CASE("any damage to a file's rules gives a table that can be searched") {
  constexpr std::size_t kKept = 2048;
  // A file that has only the start of this program's rules.
  const auto whole = opened(file_without_index());
  const report::ElfSection frames = whole.section(".eh_frame").value();
  Elf_Data& data = *elf_getdata(frames.handle, nullptr);
  const std::string original(frames.bytes().substr(0, kKept));
  const auto first = *reinterpret_cast<const Address*>(copy_frame_rules(whole, {}).data());
  test::check_property([&] {
    std::string damaged = original;
    for (std::size_t count = test::pick(8); count > 0; --count)
      damaged[test::pick(kKept)] = static_cast<char>(test::pick(256));
    data.d_buf = damaged.data();
    data.d_size = damaged.size();
    const std::string rules = copy_frame_rules(whole, {});
    RC_ASSERT(rules.size() % sizeof(Address) == 0U);
    unwind::CopiedTable copied(std::as_bytes(std::span(rules)), 0);
    for (int turn = 0; turn < 20; ++turn)
      RC_ASSERT(derive_rule(copied.table(), first + test::pick(1U << 16U)).has_value());
  });
}

}  // namespace
}  // namespace stacktap
