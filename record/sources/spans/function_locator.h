// Finds the function of `--span` in a process, and chooses the instructions to watch.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <set>

#include "record/processes/tracked_processes.h"
#include "record/sources/spans/call_matcher.h"
#include "record/system/procfs.h"
#include "report/symbols/calls/function_exits.h"

namespace stacktap {

/// Addresses are the process's.
struct WatchedCode {
  std::map<std::uint64_t, Watchpoint> points;  ///< No more than a thread has breakpoints.
  std::vector<std::pair<std::uint64_t, std::uint64_t>> own_code;
  /// The function has too many ways out, so its callers are watched. More are added as they show themselves.
  bool watches_callers = false;
  bool jumps_to_entry = false;
  bool watches_jumps = true;   ///< False if the program can `longjmp`, and no breakpoint was left for that.
  bool awaits_guards = false;  ///< The library that catches or jumps is not loaded yet.
  std::uint64_t inode = 0;     ///< Of the function's module.

  bool operator==(const WatchedCode&) const = default;
};

class FunctionLocator {
 public:
  FunctionLocator(const std::string& function, const std::vector<std::string>& debug_directories,
                  const TrackedProcesses& processes);

  /// The program goes before its libraries. nullopt if breakpoints cannot time it there.
  [[nodiscard]] std::optional<WatchedCode> locate(pid_t pid);
  /// Looks into a program that is about to run. Throws std::invalid_argument if the name is of no use there.
  void check_program(const std::string& path);

  /// What is wrong with the name, by all that was searched so far, and the way out; empty if nothing is.
  [[nodiscard]] std::string complaint();
  /// Why a function that exists cannot be timed by breakpoints; empty if there is no such reason.
  [[nodiscard]] const std::string& obstacle() const { return obstacle_; }
  [[nodiscard]] bool was_found() const { return was_found_; }
  [[nodiscard]] std::size_t modules_opened() const { return modules_.size(); }

 private:
  struct Module {
    std::unique_ptr<report::FunctionFinder> finder;  ///< Null if the file cannot be read.
    std::vector<report::FoundFunction> found;
    std::optional<report::FunctionExits> exits;
    std::set<std::uint64_t> return_addresses;
    bool is_program = false;
  };
  struct Loaded {
    Module* module;
    std::uint64_t bias;
    std::uint64_t inode;
  };

  Module& open(const std::string& path, std::uint64_t inode, const Fd& file, const std::string& root, bool is_program);
  [[nodiscard]] std::vector<Loaded> modules_of(pid_t pid);
  [[nodiscard]] std::optional<Loaded> choose(const std::vector<Loaded>& modules);
  [[nodiscard]] std::optional<WatchedCode> plan(const Loaded& home, const std::vector<Loaded>& modules);
  /// nullopt if the process has no use for the function, and 0 if its library is not loaded yet.
  [[nodiscard]] static std::optional<std::uint64_t> guard_address(std::string_view name, const Loaded& home,
                                                                  const std::vector<Loaded>& modules);
  [[nodiscard]] std::string explain_inlined(Module& module) const;
  [[nodiscard]] std::string explain_missing();

  report::TypedFunction typed_;
  report::DebugFiles program_files_;
  report::DebugFiles library_files_;
  const TrackedProcesses& processes_;
  std::map<std::pair<std::uint64_t, std::string>, Module> modules_;  ///< By inode and path.
  bool was_found_ = false;
  bool has_other_names_ = false;  ///< An interpreter or the C API was seen, whose names are not symbols.
  std::string ambiguity_;
  std::string obstacle_;
  std::pair<std::size_t, std::string> missing_;  ///< The explanation, for so many modules.
};

}  // namespace stacktap
