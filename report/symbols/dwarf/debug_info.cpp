#include "report/symbols/dwarf/debug_info.h"

#include <dwarf.h>

#include <algorithm>
#include <filesystem>
#include <map>
#include <unordered_map>

#include "report/symbols/dwarf/attributes.h"
#include "report/symbols/dwarf/dwarf_names.h"
#include "report/symbols/dwarf/variables.h"

namespace stacktap::report {
namespace {

constexpr std::size_t kNoUnit = SIZE_MAX;
constexpr int kMostNesting = 1000;
constexpr std::size_t kMostRowsKept = 1'000'000;  // libdw keeps some 60 bytes for each row of a line table.

template <typename Visit>
void for_each_range(Dwarf_Die& die, Visit visit) {
  Dwarf_Addr base = 0;
  Dwarf_Addr start = 0;
  Dwarf_Addr end = 0;
  for (std::ptrdiff_t next = 0; (next = dwarf_ranges(&die, next, &base, &start, &end)) > 0;) {
    if (start < end) visit(start, end);
  }
}

std::uint64_t start_of_code(const ElfFile& file) {
  std::uint64_t start = UINT64_MAX;
  for (const ElfSection& section : file.sections()) {
    if ((section.header.sh_flags & SHF_EXECINSTR) != 0) start = std::min(start, section.header.sh_addr);
  }
  return start;
}

/// One spelling for each file. A `..` stays where dropping it would lead elsewhere, as it does after a link.
std::string source_path(std::string path, const char* directory) {
  if (directory != nullptr && !path.starts_with('/') && !path.starts_with(std::string(directory) + '/')) {
    path = std::string(directory) + '/' + path;
  }
  const auto normal = std::filesystem::path(path).lexically_normal();
  std::error_code missing;
  const auto real = path.starts_with('/') && path.find("/../") != std::string::npos
                        ? std::filesystem::canonical(path, missing)
                        : std::filesystem::path();
  return real.empty() || std::filesystem::equivalent(real, normal, missing) ? normal : real;
}

/// Finds the frames of some addresses of one unit.
class UnitReader {
 public:
  UnitReader(Dwarf_Die unit, std::vector<std::uint64_t> addresses, std::uint64_t code_start, CodePool& pool)
      : unit_(unit),
        addresses_(std::move(addresses)),
        code_start_(code_start),
        pool_(pool),
        innermost_(addresses_.size(), kNoScope),
        unplaced_(addresses_.size()) {}

  /// `root` is the unit itself, or the split unit that it stands for.
  void find_scopes(Dwarf_Die root) {
    root_ = root;
    // Few functions are defined inside a type or another function, and those make up most of a unit.
    for (const bool everywhere : {false, true}) find_functions(root_, everywhere, 0);
  }

  CodeFrames frames_of(std::size_t index, bool trusts_lines) {
    CodeLine line = trusts_lines ? line_at(addresses_[index]) : CodeLine();
    CodeFrames frames;
    for (std::size_t at = innermost_[index]; at != kNoScope; at = scopes_[at].parent) {
      Scope& scope = scopes_[at];
      if (scope.function == nullptr) {
        scope.function = function_of(scope.die);
        scope.call = line_of(scope.die, DW_AT_call_file, DW_AT_call_line);
      }
      frames.push_back({scope.function, line});
      line = scope.call;
    }
    if (frames.empty() && line.file != nullptr) frames.push_back({nullptr, line});
    return frames;
  }

 private:
  static constexpr std::size_t kNoScope = SIZE_MAX;

  /// A function, or a call that is inlined into its parent.
  struct Scope {
    Dwarf_Die die;
    std::size_t parent;
    const CodeFunction* function = nullptr;
    CodeLine call;
  };

  /// Makes `die` the innermost scope of those addresses of `parent` that it covers. Returns whether there are any.
  bool enter(Dwarf_Die& die, std::size_t parent) {
    bool covers = false;
    for_each_range(die, [&](std::uint64_t start, std::uint64_t end) {
      if (start < code_start_) return;
      for (auto at = std::ranges::lower_bound(addresses_, start); at != addresses_.end() && *at < end; ++at) {
        std::size_t& innermost = innermost_[at - addresses_.begin()];
        if (innermost != parent) continue;
        if (parent == kNoScope) --unplaced_;
        innermost = scopes_.size();
        covers = true;
      }
    });
    if (covers) scopes_.push_back({die, parent});
    return covers;
  }

  void find_functions(Dwarf_Die& parent, bool everywhere, int depth) {
    Dwarf_Die die;
    if (depth > kMostNesting || dwarf_child(&parent, &die) != 0) return;
    do {
      const int tag = dwarf_tag(&die);
      if (tag == DW_TAG_subprogram && enter(die, kNoScope)) find_calls(die, scopes_.size() - 1, 0);
      if (everywhere || tag == DW_TAG_namespace) find_functions(die, everywhere, depth + 1);
    } while (unplaced_ > 0 && dwarf_siblingof(&die, &die) == 0);
  }

  void find_calls(Dwarf_Die& parent, std::size_t scope, int depth) {
    Dwarf_Die die;
    if (depth > kMostNesting || dwarf_child(&parent, &die) != 0) return;
    do {
      const int tag = dwarf_tag(&die);
      if (tag == DW_TAG_inlined_subroutine && enter(die, scope)) find_calls(die, scopes_.size() - 1, depth + 1);
      if (tag == DW_TAG_lexical_block || tag == DW_TAG_try_block || tag == DW_TAG_catch_block) {
        find_calls(die, scope, depth + 1);
      }
    } while (dwarf_siblingof(&die, &die) == 0);
  }

  const std::string* file_of(Dwarf_Die& unit, const char* name) {
    if (name == nullptr) return nullptr;
    const auto [entry, is_new] = files_.try_emplace(name);
    Dwarf_Attribute directory;
    if (is_new) {
      entry->second =
          pool_.intern_file(source_path(name, dwarf_formstring(dwarf_attr(&unit, DW_AT_comp_dir, &directory))));
    }
    return entry->second;
  }

  CodeLine line_at(std::uint64_t address) {
    Dwarf_Line* row = dwarf_getsrc_die(&unit_, address);
    int number = 0;
    if (row == nullptr || dwarf_lineno(row, &number) != 0) return {};
    return {file_of(unit_, dwarf_linesrc(row, nullptr, nullptr)), static_cast<std::uint32_t>(number)};
  }

  CodeLine line_of(Dwarf_Die& die, unsigned file_attribute, unsigned line_attribute) {
    Dwarf_Attribute attribute;
    Dwarf_Word number = 0;
    Dwarf_Word file = 0;
    dwarf_formudata(find_attribute(die, line_attribute, attribute), &number);
    if (dwarf_formudata(find_attribute(die, file_attribute, attribute), &file) != 0) return {};
    // The number counts in the table of the unit that holds the attribute; a split unit's table is its skeleton's.
    Dwarf_Die unit = unit_;
    Dwarf_Half version = 0;
    Dwarf_Die holder;
    if (dwarf_cu_die(attribute.cu, &holder, &version, nullptr, nullptr, nullptr, nullptr, nullptr) == nullptr)
      return {};
    if (attribute.cu != root_.cu) unit = holder;
    Dwarf_Files* files = nullptr;
    if ((file == 0 && version < 5) || dwarf_getsrcfiles(&unit, &files, nullptr) != 0) return {};
    return {file_of(unit, dwarf_filesrc(files, file, nullptr, nullptr)), static_cast<std::uint32_t>(number)};
  }

  const CodeFunction* function_of(Dwarf_Die die) {
    const auto [entry, is_new] = functions_.try_emplace(referenced_by(die, DW_AT_abstract_origin).value_or(die).addr);
    if (!is_new) return entry->second;
    const std::string name = names_.name_of(die);
    const bool has_symbol = has_attribute(die, DW_AT_linkage_name) || has_attribute(die, DW_AT_MIPS_linkage_name);
    const bool local = !has_attribute(die, DW_AT_external) || !has_symbol;
    return entry->second = pool_.intern({name, name, line_of(die, DW_AT_decl_file, DW_AT_decl_line), local});
  }

  Dwarf_Die unit_;
  Dwarf_Die root_{};  ///< `unit_`, or the split unit that it stands for.
  std::vector<std::uint64_t> addresses_;
  std::uint64_t code_start_;
  CodePool& pool_;
  std::vector<Scope> scopes_;
  std::vector<std::size_t> innermost_;  ///< By address.
  std::size_t unplaced_;
  DwarfNames names_;
  std::unordered_map<const char*, const std::string*> files_;
  std::unordered_map<const void*, const CodeFunction*> functions_;
};

}  // namespace

// `.debug_aranges` would be quicker, but Clang does not write it, so in a mixed binary it lacks some units.
DebugInfo::DebugInfo(const ElfFile& file, std::optional<ElfFile> shared, std::optional<Credentials> user,
                     CodePool& pool)
    : session_(file, std::move(shared)), user_(std::move(user)), pool_(pool), code_start_(start_of_code(file)) {
  Dwarf_Die die;
  for (Dwarf_CU* unit = nullptr; dwarf_get_units(session_.get(), unit, &unit, nullptr, nullptr, &die, nullptr) == 0;) {
    if (die.addr == nullptr) continue;
    units_.push_back({dwarf_dieoffset(&die)});
    for_each_range(die, [&](std::uint64_t start, std::uint64_t end) {
      if (start >= code_start_) return ranges_.push_back({start, end, 0, units_.size() - 1});
      units_.back().discarded_end = std::max(units_.back().discarded_end, end);
    });
  }
  std::ranges::sort(ranges_, {}, &Range::start);
  std::uint64_t reach = 0;
  for (Range& range : ranges_) range.reach = reach = std::max(reach, range.end);
}

std::size_t DebugInfo::unit_at(std::uint64_t address) const {
  std::size_t first = kNoUnit;
  auto range = std::ranges::upper_bound(ranges_, address, {}, &Range::start);
  while (range != ranges_.begin() && (--range)->reach > address) {
    if (range->end > address) first = std::min(first, range->unit);
  }
  return first;
}

bool DebugInfo::defines_function(std::string_view name) {
  if (defined_functions_) return defined_functions_->contains(name);
  auto& names = defined_functions_.emplace();
  for (const Unit& unit : units_) {
    Dwarf_Die die;
    auto root =
        dwarf_offdie(session_.get(), unit.offset, &die) != nullptr ? session_.full_unit(die, user_) : std::nullopt;
    for (bool more = root && dwarf_child(&*root, &die) == 0; more; more = dwarf_siblingof(&die, &die) == 0) {
      if (dwarf_tag(&die) == DW_TAG_subprogram && dwarf_hasattr(&die, DW_AT_declaration) == 0)
        names.emplace(text_of(die, DW_AT_name));
    }
  }
  return names.contains(name);
}

std::optional<std::string> DebugInfo::member_of(std::uint64_t start, std::uint64_t offset) {
  constexpr std::size_t kMostDies = 2'000'000;
  const auto search = [this](std::size_t unit, const VariableVisitor& visit) {
    Dwarf_Die die;
    const auto root = dwarf_offdie(session_.get(), units_[unit].offset, &die) != nullptr
                          ? session_.full_unit(die, user_)
                          : std::nullopt;
    return root ? for_each_variable(*root, visit) : 0;
  };
  for (; !unit_of_variable_.contains(start); ++units_searched_) {
    if (units_searched_ == units_.size() || dies_searched_ > kMostDies) return std::nullopt;
    dies_searched_ += search(units_searched_, [this](std::uint64_t address, Dwarf_Die /*variable*/) {
      unit_of_variable_.emplace(address, units_searched_);
    });
  }
  std::optional<std::string> path;
  search(unit_of_variable_[start], [&](std::uint64_t address, Dwarf_Die variable) {
    if (address == start) path = member_path(variable, offset);
  });
  return path;
}

std::vector<CodeFrames> DebugInfo::resolve(std::span<const std::uint64_t> addresses) {
  std::map<std::size_t, std::vector<std::size_t>> indexes_by_unit;
  for (std::size_t index = 0; index < addresses.size(); ++index) {
    indexes_by_unit[unit_at(addresses[index])].push_back(index);
  }
  indexes_by_unit.erase(kNoUnit);

  std::vector<CodeFrames> frames(addresses.size());
  for (const auto& [unit, indexes] : indexes_by_unit) {
    if (rows_parsed_ > kMostRowsKept) {
      session_.restart();
      rows_parsed_ = 0;
    }
    Dwarf_Die die;
    if (dwarf_offdie(session_.get(), units_[unit].offset, &die) == nullptr) continue;
    std::vector<std::uint64_t> wanted;
    for (const std::size_t index : indexes) wanted.push_back(addresses[index]);
    UnitReader reader(die, wanted, code_start_, pool_);
    const auto root = session_.full_unit(die, user_);
    if (root) reader.find_scopes(*root);
    lacks_split_units_ = lacks_split_units_ || !root;
    for (std::size_t at = 0; at < indexes.size(); ++at) {
      frames[indexes[at]] = reader.frames_of(at, wanted[at] >= units_[unit].discarded_end);
    }
    Dwarf_Lines* lines = nullptr;
    std::size_t rows = 0;
    if (dwarf_getsrclines(&die, &lines, &rows) == 0) rows_parsed_ += rows;
  }
  return frames;
}

}  // namespace stacktap::report
