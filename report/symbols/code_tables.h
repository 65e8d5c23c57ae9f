// Fills a Profile's tables of functions and files.
#pragma once

#include <span>
#include <string>

#include "report/model/interned.h"
#include "report/model/profile.h"
#include "report/model/string_table.h"
#include "report/symbols/module_symbols.h"

namespace stacktap::report {

class CodeTables {
 public:
  /// Takes over the tables of `profile`, which must outlive this, until `finish`.
  explicit CodeTables(Profile& profile);

  /// Functions of one module and name are one, unless they are `local` and declared in different places.
  Index add(const Function& function, bool local = false);

  Index add_file(const std::string& path) { return files_.add(path); }

  /// Names `locations`, which lie in `module`. One that has a name keeps it unless `symbols` know more.
  void name(Index module, std::span<const Index> locations, ModuleSymbols& symbols);

  /// Hands the tables back, without the functions that no location has any more.
  void finish() &&;

 private:
  SourceLine add(const CodeLine& line);

  Profile& profile_;
  Interned<Function, Index, std::string, SourceLine> functions_;
  StringTable files_;
  std::unordered_map<const std::string*, Index> known_files_;  ///< Of the module that is being named.
};

}  // namespace stacktap::report
