// The help texts. A short one fits a screen of 80 columns.
#pragma once

#include <string>

#include "attach/cli/command_table.h"

namespace stacktap {

enum class HelpLength : std::uint8_t { common_options, all_options };

/// What follows the option's long name: nothing, ` TIME` or `[=REGEX]`.
[[nodiscard]] std::string value_usage(const OptionSpec& option);

/// Of `command`; of the whole program if it is null.
[[nodiscard]] std::string help_text(const CommandInfo* command, HelpLength length);

}  // namespace stacktap
