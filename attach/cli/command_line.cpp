#include "attach/cli/command_line.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <getopt.h>

#include <algorithm>

#include "attach/cli/help.h"
#include "record/system/errors.h"
#include "record/system/target.h"
#include "report/text/suggestion.h"

namespace stacktap {
namespace {

/// The arguments, told apart but not yet understood.
struct Words {
  std::vector<std::pair<const OptionInfo*, std::string>> options;
  std::vector<std::string> operands;
  bool may_start_with_command = false;  ///< Whether the first operand stood before any `--`.
  bool starts_with_operand = false;
  std::optional<HelpLength> help;
  bool wants_version = false;
  std::string unknown;  ///< The first option that there is none of.
  std::string lacks_value;
};

const OptionInfo* find_option(std::string_view argument, int letter) {
  const auto found = std::ranges::find_if(all_options(), [&](const OptionInfo& option) {
    return argument.starts_with("--") ? argument.substr(2) == option.name : option.letter == letter;
  });
  return found != all_options().end() ? &*found : nullptr;
}

Words split(std::vector<std::string>& arguments) {
  std::string letters = "-:";  // Operands are returned in order, and a missing value is told from an unknown option.
  std::vector<option> long_options;
  for (const OptionInfo& info : all_options()) {
    long_options.push_back({info.name.data(), info.needs_value() ? required_argument : optional_argument});
    if (info.letter != 0) letters += fmt::format("{}{}", info.letter, info.needs_value() ? ":" : "");
  }
  long_options.push_back({});
  std::vector<char*> argv{nullptr};
  for (std::string& argument : arguments) argv.push_back(argument.data());
  const int argc = static_cast<int>(argv.size());

  Words words;
  for (optind = 0;;) {
    const int position = std::max(optind, 1);
    const int found = getopt_long(argc, argv.data(), letters.c_str(), long_options.data(), nullptr);
    if (found == -1) break;
    if (found == 1) {
      words.starts_with_operand |= position == 1;
      words.may_start_with_command = true;
      words.operands.emplace_back(optarg);
      if (words.operands.size() == 2 && words.operands[0] == "run") break;  // The rest is the launched command's.
      continue;
    }
    // getopt would take an abbreviation, which a later option could make ambiguous.
    std::string_view rest = argv[position];
    const int letter = found == '?' || found == ':' ? optopt : found;
    const std::string typed =
        rest.starts_with("--") ? std::string(take_item(rest, '=')) : std::string{'-', static_cast<char>(letter)};
    const OptionInfo* option = find_option(typed, letter);
    if (typed == "--help" || typed == "-h")
      words.help = HelpLength::common_options;
    else if (typed == "--help-all")
      words.help = HelpLength::all_options;
    else if (typed == "--version")
      words.wants_version = true;
    else if (option == nullptr)
      words.unknown = words.unknown.empty() ? typed : words.unknown;
    else if (found == ':')
      words.lacks_value = fmt::format("{} needs a value, as in {} {}", typed, typed, option->value_name);
    else
      words.options.emplace_back(option, optarg != nullptr ? optarg : "");
  }
  words.operands.insert(words.operands.end(), argv.begin() + optind, argv.end());
  return words;
}

/// Alone after options, a command's name is a process's, as in `stacktap -d 5 top`, unless that makes no sense.
const CommandInfo* named_command(const Words& words) {
  const CommandInfo* command = words.may_start_with_command ? find_command(words.operands.front()) : nullptr;
  if (command == nullptr || words.starts_with_operand || words.operands.size() > 1 || words.help) return command;
  const bool has_target =
      std::ranges::any_of(words.options, [](const auto& given) { return given.first->groups == kTargeting; });
  return has_target || (command->operands == Operands::optional_target && !any_process_is_named(words.operands.front()))
             ? command
             : nullptr;
}

[[noreturn]] void refuse_unknown(const std::string& typed, const CommandInfo& command) {
  if (typed == "-g" || typed == "--call-graph")
    wrong_call("{} is not needed: stacktap always takes whole stacks", typed);
  std::vector<std::string> names{"--help", "--help-all", "--version"};
  for (const OptionInfo& option : all_options()) {
    if (command.takes(option)) names.push_back(fmt::format("--{}", option.name));
  }
  wrong_call("{} is no option.{} See: stacktap {} --help", typed, report::did_you_mean(typed, names), command.name);
}

bool is_pid_list(std::string_view text) { return text.find_first_not_of("0123456789,") == std::string_view::npos; }

/// Only PIDs may be several: `stacktap sleep 10` must not attach to two strangers.
void add_operand_targets(std::span<const std::string> operands, Invocation& invocation) {
  // perf's way to say how long.
  if (operands.size() >= 2 && operands.end()[-2] == "sleep" && operands.size() + invocation.operands.size() > 2)
    wrong_call("give the duration as -d {}, in place of sleep {}", operands.back(), operands.back());
  if (operands.size() + invocation.operands.size() > 1 && !std::ranges::all_of(operands, is_pid_list))
    wrong_call(
        "'{}' is more than one process's name. Give several as -p A,B, or launch a command with: stacktap run -- "
        "COMMAND",
        fmt::join(operands, " "));
  for (std::string_view operand : operands) {
    const char separator = is_pid_list(operand) ? ',' : '\0';
    do invocation.operands.emplace_back(take_item(operand, separator));
    while (!operand.empty());
  }
}

void check_operand_count(const CommandInfo& command, std::size_t count) {
  if (count == 0 && command.operands != Operands::optional_target && command.operands != Operands::command)
    wrong_call("{} needs {}. See: stacktap {} --help", command.name, command.usage(), command.name);
  if (count > 1 && command.takes_target() && command.operands != Operands::targets)
    wrong_call("{} takes one process, and {} were given", command.name, count);
}

/// `stacktap reprot app.stacktap` would otherwise be told that there is no such process.
void check_for_mistyped_command(const Words& words) {
  if (words.operands.size() < 2 && !words.starts_with_operand) return;
  const std::string& first = words.operands.front();
  std::vector<std::string_view> names;
  for (const CommandInfo& command : all_commands()) names.push_back(command.name);
  const std::string suggestion = first == "record" ? " Leave it out to attach, or launch with: stacktap run -- COMMAND"
                                                   : report::did_you_mean(first, names);
  if (suggestion.empty() || any_process_is_named(first)) return;
  const std::string message = fmt::format("no process is named '{}', and no command.{}", first, suggestion);
  words.operands.size() > 1 ? wrong_call("{}", message) : fail("{}", message);
}

}  // namespace

CommandLine parse_command_line(std::vector<std::string> arguments) {
  if (!arguments.empty() && arguments.front() == "help") arguments.front() = "--help";
  Words words = split(arguments);
  const CommandInfo* named = named_command(words);
  if (words.help) return {.text = help_text(named, *words.help)};
  if (words.wants_version) return {.text = "stacktap " STACKTAP_VERSION "\n"};
  if (named != nullptr)
    words.operands.erase(words.operands.begin());
  else
    check_for_mistyped_command(words);

  const CommandInfo& command = named != nullptr ? *named : all_commands().front();
  if (!words.unknown.empty()) refuse_unknown(words.unknown, command);
  if (!words.lacks_value.empty()) wrong_call("{}", words.lacks_value);
  CommandLine line{&command};
  for (const auto& [option, value] : words.options) {
    if (!command.takes(*option))
      wrong_call("{} does not take --{}. See: stacktap {} --help", command.name, option->name, command.name);
    option->apply(line.invocation, value);
  }
  if (command.takes_target())
    add_operand_targets(words.operands, line.invocation);
  else
    line.invocation.operands = std::move(words.operands);
  check_operand_count(command, line.invocation.operands.size());
  return line;
}

}  // namespace stacktap
