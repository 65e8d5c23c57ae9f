// Reads the command line.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "attach/cli/command_table.h"

namespace stacktap {

struct CommandLine {
  const CommandInfo* command = nullptr;  ///< Null if all that is asked for is `text`.
  Invocation invocation;
  std::string text;  ///< The help, or the version.
};

/// Options may stand before the command's name. Throws std::invalid_argument.
[[nodiscard]] CommandLine parse_command_line(std::vector<std::string> arguments);

}  // namespace stacktap
