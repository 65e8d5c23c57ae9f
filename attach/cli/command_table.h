// The one declaration of each command, for the command line, the help, the man page and completion.
#pragma once

#include <span>
#include <string_view>

#include "attach/commands/invocation.h"

namespace stacktap {

enum class Operands : std::uint8_t { targets, one_target, optional_target, command, files, two_files };

struct CommandInfo {
  std::string_view name;
  std::string_view summary;
  Operands operands;
  unsigned option_groups;
  int (*run)(const Invocation&);
  std::string_view common_options;  ///< Long names, between commas: those that the short help lists.
  std::string_view examples;        ///< A line each.
  std::string_view outputs{};       ///< The help of `-o`, where the command has its own.

  [[nodiscard]] bool takes_target() const { return operands <= Operands::optional_target; }
  /// Those of its groups, and its common ones.
  [[nodiscard]] bool takes(const OptionInfo& option) const;
  /// The operands, as a usage line shows them.
  [[nodiscard]] std::string_view usage() const;
};

/// The first is the default.
[[nodiscard]] std::span<const CommandInfo> all_commands();

/// Null if there is none.
[[nodiscard]] const CommandInfo* find_command(std::string_view name);

}  // namespace stacktap
