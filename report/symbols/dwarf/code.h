// What a module's files say of its code.
#pragma once

#include <cstdint>
#include <set>
#include <string>
#include <string_view>
#include <vector>

namespace stacktap::report {

struct CodeLine {
  const std::string* file = nullptr;  ///< Null if unknown.
  std::uint32_t number = 0;

  auto operator<=>(const CodeLine&) const = default;
};

struct CodeFunction {
  std::string name;        ///< Empty if nothing names it.
  std::string debug_name;  ///< As the debug data has it, which for a local function may say less than its symbol.
  CodeLine declared;
  bool local = false;         ///< Other functions of the module may have its name.
  std::uint64_t start = 0;    ///< Only of a function that has no name.
  std::string_view language;  ///< As in `Function`.

  auto operator<=>(const CodeFunction&) const = default;
};

struct CodeFrame {
  const CodeFunction* function = nullptr;
  CodeLine line;
};

/// Innermost first: each is inlined into the next.
using CodeFrames = std::vector<CodeFrame>;

/// Owns what frames point to, so equal things have equal pointers.
class CodePool {
 public:
  const std::string* intern_file(std::string file) { return &*files_.insert(std::move(file)).first; }
  const CodeFunction* intern(CodeFunction function) { return &*functions_.insert(std::move(function)).first; }

 private:
  std::set<std::string> files_;
  std::set<CodeFunction> functions_;
};

}  // namespace stacktap::report
