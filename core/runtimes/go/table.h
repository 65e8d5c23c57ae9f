// Go's table of functions, `.gopclntab`, as Go 1.13 and later write it. Stripping leaves it, since the runtime needs
// it. Nothing in it is trusted. Async-signal-safe.
#pragma once

#include <optional>
#include <span>
#include <string_view>

#include "core/unwind/elf_module.h"
#include "core/unwind/memory_reader.h"

namespace stacktap::runtimes::go {

using unwind::Address;

/// By the version that brought it.
enum class Format : std::uint8_t { go12, go116, go118, go120 };

/// Where the parts of a module's table are.
struct TableLayout {
  struct Part {
    Address start = 0;
    Address size = 0;
  };

  Address module_data = 0;  ///< The runtime's `moduledata`, which points to the rest.
  Address text = 0;
  Part names;
  Part units;  ///< The files of each package, as offsets into `files`.
  Part files;
  Part programs;  ///< Each gives a value for every instruction of a function.
  Part functions;
  Address entries = 0;
  std::uint32_t function_count = 0;
  Format format = Format::go120;

  /// Before Go 1.18 the table holds addresses, not offsets. `text` is then what must be added to them.
  [[nodiscard]] bool has_addresses() const noexcept { return format < Format::go118; }
};

/// Searches the first 64 MB of a module's writable data for the `moduledata`, so it needs no section or symbol. The
/// pointers there may be relocated or not. nullopt if there is no table in a format that we know.
[[nodiscard]] std::optional<TableLayout> find_table(const unwind::ElfModule& module, unwind::Memory& memory);

struct Function {
  /// The fields of the runtime's `_func` that come after its entry.
  struct Record {
    std::uint32_t name, arguments, defer_return;
    std::uint32_t frame_sizes, files, lines;  ///< Programs.
    std::uint32_t program_count;              ///< Of further ones.
  };

  std::uint32_t index = 0;
  unwind::CodeRange code;
  Record record{};
  std::uint32_t unit = 0;
  std::uint32_t start_line = 0;  ///< 0 if unknown.
  bool writes_sp = false;        ///< In a way that its frame sizes do not show. Marked since Go 1.17.
  std::uint8_t data_count = 0;
  Address lists = 0;  ///< The offsets of its further programs, and then those of its data.
};

class Table {
 public:
  Table(const TableLayout& layout, unwind::Memory& memory) noexcept : layout_(layout), memory_(memory) {}

  [[nodiscard]] std::optional<Function> function(std::uint32_t index);
  [[nodiscard]] std::optional<Function> function_at(Address address);

  /// What `program` gives at `address`; negative if nothing.
  [[nodiscard]] std::int32_t value_at(const Function& function, std::uint32_t program, Address address);

  /// The string at `offset` in `part`, cut to fit `buffer`.
  [[nodiscard]] std::string_view text(TableLayout::Part part, Address offset, std::span<char> buffer);

  [[nodiscard]] const TableLayout& layout() const noexcept { return layout_; }
  [[nodiscard]] unwind::MemoryReader& memory() noexcept { return memory_; }

 private:
  [[nodiscard]] Address field_size() const noexcept { return layout_.has_addresses() ? 8 : 4; }
  [[nodiscard]] Address field_at(Address address);
  [[nodiscard]] Address entry_of(std::uint32_t index);

  TableLayout layout_;
  unwind::MemoryReader memory_;
};

}  // namespace stacktap::runtimes::go
