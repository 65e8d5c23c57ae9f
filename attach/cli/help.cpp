#include "attach/cli/help.h"

#include <fmt/format.h>

namespace stacktap {
namespace {

constexpr std::size_t kScreenColumns = 80;
constexpr std::size_t kTermColumns = 25;

std::string entry(std::string_view term, std::string_view text) {
  std::string lines = fmt::format("  {:<{}}", term, kTermColumns - 3);
  for (std::size_t column = lines.size(); !text.empty();) {
    const std::string_view word = take_item(text, ' ');
    if (column + 1 + word.size() > kScreenColumns) {
      column = kTermColumns - 1;
      lines += '\n' + std::string(column, ' ');
    }
    (lines += ' ') += word;
    column += 1 + word.size();
  }
  return lines + '\n';
}

std::string option_entry(const OptionInfo& option, const CommandInfo* command) {
  const bool has_own_help = command != nullptr && option.name == "output" && !command->outputs.empty();
  const std::string letter = option.letter != 0 ? fmt::format("-{},", option.letter) : "";
  return entry(fmt::format("{:<4}--{}{}", letter, option.name, value_usage(option)),
               has_own_help ? command->outputs : option.help);
}

std::string named_options(std::string_view names, const CommandInfo* command = nullptr) {
  std::string lines;
  while (!names.empty()) {
    const auto option = std::ranges::find(all_options(), take_item(names, ','), &OptionInfo::name);
    if (option != all_options().end()) lines += option_entry(*option, command);
  }
  return lines;
}

std::string options_of(const CommandInfo* command) {
  std::string lines;
  for (const OptionInfo& option : all_options()) {
    if (command == nullptr || command->takes(option)) lines += option_entry(option, command);
  }
  return lines;
}

std::string program_help(HelpLength length) {
  const bool is_short = length == HelpLength::common_options;
  std::string text = R"(Find out where a Linux program spends its time, its memory or its waiting.

  stacktap -d 10 redis-server                 attach by name or PID, and report
  stacktap -d 10 -f profile.html -p 1234      the same, as a flame graph
  stacktap run -- xz -T2 -k big.tar           launch a command
  stacktap -e wall --hide-idle -d 10 1234     why is it waiting?
  stacktap stacks 1234                        why is it stuck?
  stacktap -e alloc --live -d 60 1234         what is leaking?

Commands:)";
  for (const CommandInfo& command : all_commands()) {
    text += is_short ? fmt::format(" {}", command.name) : fmt::format("\n  {:<9}{}", command.name, command.summary);
    if (is_short && command.name == "stacks") text += "\n         ";
  }
  text += is_short ? "\n\nCommon options:\n" + named_options("duration,event,freq,file,mine")
                   : "\n\nOptions:\n" + options_of(nullptr);
  text += "\nWithout a command, it is collect. More: stacktap COMMAND --help";
  return text + (is_short ? ", or --help-all\n"
                          : "\nPreloaded: STACKTAP=interval=4ms,file=app.json LD_PRELOAD=libstacktap.so ./app\n");
}

}  // namespace

std::string value_usage(const OptionSpec& option) {
  if (option.value_name.empty()) return "";
  return option.needs_value() ? fmt::format(" {}", option.value_name)
                              : fmt::format("[={}", option.value_name.substr(1));
}

std::string help_text(const CommandInfo* command, HelpLength length) {
  if (command == nullptr) return program_help(length);
  std::string text =
      fmt::format("{}.\n\nUsage: stacktap {} [OPTIONS] {}\n", command->summary, command->name, command->usage());
  for (std::string_view examples = command->examples; !examples.empty();)
    text += fmt::format("  {}\n", take_item(examples, '\n'));
  if (length == HelpLength::all_options || command->common_options.empty())
    return text + "\nOptions:\n" + options_of(command);
  return fmt::format("{}\nCommon options:\n{}\nAll options: stacktap {} --help-all\n", text,
                     named_options(command->common_options, command), command->name);
}

}  // namespace stacktap
