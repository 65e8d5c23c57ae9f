// The commands. Each returns the exit status, and throws what `main` prints.
#pragma once

#include <string_view>

#include "attach/commands/invocation.h"

namespace stacktap {

enum class Operands : std::uint8_t { target, optional_target, command, files, two_files };

struct CommandInfo {
  std::string_view name;
  std::string_view summary;
  std::string_view example;
  Operands operands;
  unsigned option_groups;
  int (*run)(const Invocation&);

  [[nodiscard]] bool takes(const OptionInfo& option) const {
    return option.groups == kAlways || (option.groups & option_groups) != 0;
  }
};

/// The first is the default.
[[nodiscard]] std::span<const CommandInfo> all_commands();

int collect_command(const Invocation& invocation);
int run_command(const Invocation& invocation);
int start_command(const Invocation& invocation);
int stop_command(const Invocation& invocation);
int status_command(const Invocation& invocation);
int dump_command(const Invocation& invocation);
int detach_command(const Invocation& invocation);
int list_command(const Invocation& invocation);
int report_command(const Invocation& invocation);
int diff_command(const Invocation& invocation);
int top_command(const Invocation& invocation);
int serve_command(const Invocation& invocation);
int doctor_command(const Invocation& invocation);

/// The recorder that an agent starts for `STACKTAP=settings`.
int record_preloaded(std::string_view settings);

/// What an agent runs for a call of the C API. `action` is start, dump or stop.
int c_api_command(std::string_view action, const std::string& pid, const std::string& file, std::string_view options);

/// Reads the command line, and runs the command that it names.
int run_command_line(std::vector<std::string> arguments);

}  // namespace stacktap
