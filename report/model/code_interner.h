// Holds the modules, functions and locations of many profiles, each once.
#pragma once

#include <set>
#include <span>
#include <string>
#include <vector>

#include "report/model/profile.h"
#include "report/model/string_table.h"

namespace stacktap::report {

class CodeInterner {
 public:
  /// Entries that a later profile knew more about.
  struct Amended {
    std::set<Index> modules;
    std::set<Index> locations;
  };

  /// Returns the index here of each location of `profile`. `owners` is empty, or has a number for each module: modules
  /// with different numbers stay apart.
  std::vector<Index> add(const Profile& profile, std::span<const Index> owners = {});

  /// Gives `location` the functions of `named`.
  void rename(Index location, Index named);

  /// Since the last call.
  [[nodiscard]] Amended take_amended() { return std::exchange(amended_, {}); }

  /// Its run is empty.
  [[nodiscard]] const Profile& code() const { return code_; }
  [[nodiscard]] Profile take() && { return std::move(code_); }

 private:
  Index add_module(const Module& module, Index owner);
  Index add_location(const Location& location);

  Profile code_;
  // Each numbers the keys of one table.
  StringTable modules_;
  StringTable files_;
  StringTable functions_;
  StringTable locations_;
  std::string key_;
  Amended amended_;
};

}  // namespace stacktap::report
