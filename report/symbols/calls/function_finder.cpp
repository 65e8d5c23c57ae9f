#include "report/symbols/calls/function_finder.h"

#include <algorithm>
#include <map>
#include <set>

#include "core/base/nearest_word.h"
#include "report/symbols/dwarf/attributes.h"
#include "report/symbols/dwarf/dwarf_names.h"
#include "report/symbols/dwarf/dwarf_session.h"
#include "report/text/demangle.h"
#include "report/text/function_name.h"
#include "report/text/scanning.h"

namespace stacktap::report {
namespace {

using Symbols = std::vector<const SymbolTable::Symbol*>;

std::optional<ElfFile> symbols_beside(const WantedModule& module, const ElfFile& image, DebugFiles& debug_files) {
  if (image.has_dwarf()) return std::nullopt;
  const auto file = debug_files.find_debug_file(module, &image);
  return file ? file : open_mini_debug_info(image);
}

std::string_view source_of(const SymbolTable::Symbol* symbol) { return symbol->file != nullptr ? symbol->file : ""; }

FoundFunction function_of(std::string name, const Symbols& symbols) {
  FoundFunction function{std::move(name)};
  for (const SymbolTable::Symbol* symbol : symbols) {
    Symbols& list = contains(symbol->name(), ".cold") ? function.cold_parts : function.entries;
    if (std::ranges::count(list, symbol->start, &SymbolTable::Symbol::start) == 0) list.push_back(symbol);
  }
  return function;
}

/// Static functions of one name are told apart by their files. The parts of a global one have a file, and it has none.
void add_namesakes(const std::string& name, const Symbols& symbols, std::vector<FoundFunction>& found) {
  std::map<std::string_view, Symbols> by_file;
  for (const SymbolTable::Symbol* symbol : symbols) {
    if (!contains(symbol->name(), ".")) by_file[source_of(symbol)].push_back(symbol);
  }
  for (const SymbolTable::Symbol* symbol : symbols) {
    if (!contains(symbol->name(), ".")) continue;
    by_file[!by_file.contains(source_of(symbol)) && by_file.contains("") ? "" : source_of(symbol)].push_back(symbol);
  }
  for (const auto& [file, parts] : by_file) {
    FoundFunction function =
        function_of(by_file.size() > 1 && !file.empty() ? std::string(file) + ':' + name : name, parts);
    if (!function.entries.empty()) found.push_back(std::move(function));
  }
}

class InlinerSearch {
 public:
  explicit InlinerSearch(const TypedFunction& typed) : typed_(typed) {}

  void visit(Dwarf_Die parent, std::optional<Dwarf_Die> function, int depth) {
    constexpr int kDeepest = 200;
    Dwarf_Die die;
    for (bool more = depth < kDeepest && dwarf_child(&parent, &die) == 0; more;
         more = dwarf_siblingof(&die, &die) == 0) {
      const int tag = dwarf_tag(&die);
      if (tag == DW_TAG_inlined_subroutine && function && text_of(die, DW_AT_name).starts_with(typed_.word()) &&
          typed_.fit(names_.name_of(die)) != TypedFunction::Fit::none) {
        inliners.insert(brief_name(names_.name_of(*function)));
      }
      if (tag != DW_TAG_structure_type && tag != DW_TAG_class_type)
        visit(die, tag == DW_TAG_subprogram ? std::optional(die) : function, depth + 1);
    }
  }

  std::set<std::string> inliners;

 private:
  const TypedFunction& typed_;
  DwarfNames names_;
};

}  // namespace

FunctionFinder::FunctionFinder(WantedModule module, ElfFile image, DebugFiles& debug_files)
    : module_(std::move(module)),
      debug_files_(debug_files),
      image_(std::move(image)),
      debug_file_(symbols_beside(module_, image_, debug_files)),
      symbols_(files()) {}

std::vector<const ElfFile*> FunctionFinder::files() const {
  return debug_file_ ? std::vector{&image_, &*debug_file_} : std::vector{&image_};
}

std::vector<FoundFunction> FunctionFinder::find(const TypedFunction& typed) const {
  if (!typed.allows_module(module_.path)) return {};
  std::map<std::string, Symbols> by_name;
  TypedFunction::Fit best = TypedFunction::Fit::ending;
  for (const SymbolTable::Symbol& symbol : symbols_.all()) {
    if (!contains(symbol.name(), typed.word()) || !typed.allows_file(source_of(&symbol))) continue;
    const std::string name = demangle(symbol.name());
    const TypedFunction::Fit fit = typed.fit(name);
    // A thunk only leads to the function whose name it has.
    if (fit < best || contains(name, " thunk to ")) continue;
    if (std::exchange(best, fit) != fit) by_name.clear();
    by_name[std::string(without_clone_suffix(name))].push_back(&symbol);
  }
  std::vector<FoundFunction> found;
  std::set<std::uint64_t> starts;
  for (const auto& [name, symbols] : by_name) add_namesakes(name, symbols, found);
  std::erase_if(found, [&](const FoundFunction& alias) { return !starts.insert(alias.entries[0]->start).second; });
  return found;
}

std::vector<std::string> FunctionFinder::similar_to(const TypedFunction& typed) const {
  std::set<std::string> similar;
  for (const SymbolTable::Symbol& symbol : symbols_.all()) {
    const std::string name = template_name(demangle(symbol.name()));
    const std::array words{last_word_of(name)};
    if (!typed.word().empty() && (contains(words[0], typed.word()) || !nearest_word(typed.word(), words).empty()))
      similar.insert(name);
  }
  std::vector<std::string> shortest_first(similar.begin(), similar.end());
  std::ranges::stable_sort(shortest_first, {}, &std::string::size);
  return shortest_first;
}

std::vector<std::string> FunctionFinder::inliners_of(const TypedFunction& typed) {
  const ElfFile& file = *files().back();
  if (!file.has_dwarf() || !typed.allows_module(module_.path)) return {};
  const DwarfSession session(file, debug_files_.find_shared_dwarf(module_, file));
  InlinerSearch search(typed);
  Dwarf_Die die;
  for (Dwarf_CU* unit = nullptr; dwarf_get_units(session.get(), unit, &unit, nullptr, nullptr, &die, nullptr) == 0;) {
    if (const auto root = die.addr != nullptr ? session.full_unit(die, module_.user) : std::nullopt)
      search.visit(*root, std::nullopt, 0);
  }
  return {search.inliners.begin(), search.inliners.end()};
}

std::uint64_t FunctionFinder::address_of(std::string_view symbol) const {
  const auto found = std::ranges::find(symbols_.all(), symbol, &SymbolTable::Symbol::name);
  return found != symbols_.all().end() ? found->start : 0;
}

bool FunctionFinder::links(std::string_view name) const {
  const auto names = image_.section(".dynstr");
  return names && contains(names->bytes(), std::string(name) + '\0');
}

bool FunctionFinder::is_stripped() const { return !std::ranges::any_of(files(), &ElfFile::has_symbols); }

}  // namespace stacktap::report
