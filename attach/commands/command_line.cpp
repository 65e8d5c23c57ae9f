#include <CLI/CLI.hpp>
#include <algorithm>
#include <iostream>

#include "attach/commands/commands.h"
#include "record/system/errors.h"

namespace stacktap {
namespace {

constexpr unsigned kEverything = kSampling | kScheduling | kAttaching | kReporting;
constexpr std::array kCommands{
    CommandInfo{"collect", "Attach, profile for -d (default 60 s) or until Ctrl-C, and report",
                "stacktap -d 10 redis-server", Operands::target, kEverything, collect_command},
    CommandInfo{"run", "Launch a command, and profile it and its children", "stacktap run -o tree -- xz -T2 -k big.tar",
                Operands::command, kSampling | kScheduling | kReporting, run_command},
    CommandInfo{"start", "Attach, and go on profiling in the background", "stacktap start -i 1ms 1234",
                Operands::target, kEverything, start_command},
    CommandInfo{"stop", "End a profile, and report", "stacktap stop -f app.json 1234", Operands::target, kReporting,
                stop_command},
    CommandInfo{"status", "Say whether a process is being profiled", "stacktap status 1234", Operands::target,
                kReporting, status_command},
    CommandInfo{"dump", "Report, and keep sampling", "stacktap dump -o flat=10 1234", Operands::target, kReporting,
                dump_command},
    CommandInfo{"detach", "Remove the agent's hooks, timers and thread", "stacktap detach 1234", Operands::target,
                kReporting, detach_command},
    CommandInfo{"list", "List the events that work here", "stacktap list", Operands::optional_target, 0, list_command},
    CommandInfo{"report", "Report on recordings or other tools' profiles; several are merged, and - is stdin",
                "stacktap report -o collapsed app.stacktap", Operands::files, kReporting, report_command},
    CommandInfo{"diff", "Say which functions and stacks cost more or less than before",
                "stacktap diff --fail-above 5% before.stacktap after.stacktap", Operands::two_files,
                kReporting | kComparing, diff_command},
    CommandInfo{"top", "Show the hottest functions and threads, live in the terminal", "stacktap top redis-server",
                Operands::target, kSampling | kAttaching | kReporting, top_command},
    CommandInfo{"serve", "Offer Go's pprof endpoints and a live page over HTTP", "stacktap serve --listen 6060 nginx",
                Operands::target, kSampling | kAttaching | kReporting | kServing, serve_command},
    CommandInfo{"doctor", "Say what will work here, and on a process", "stacktap doctor nginx",
                Operands::optional_target, kAttaching, doctor_command},
};

void add_options(CLI::App& parser, const CommandInfo& command, Invocation& invocation) {
  for (const OptionInfo& option : all_options()) {
    if (!command.takes(option)) continue;
    const std::string names =
        (option.letter != 0 ? fmt::format("-{},", option.letter) : "") + fmt::format("--{}", option.name);
    const std::string help(option.help);
    if (option.value_name.empty()) {
      parser.add_flag_callback(
          names, [&] { option.apply(invocation, ""); }, help);
    } else {
      parser
          .add_option_function<std::string>(
              names, [&](const std::string& value) { option.apply(invocation, value); }, help)
          ->type_name(std::string(option.value_name))
          ->trigger_on_parse()
          ->take_last();
    }
  }
}

void add_operands(CLI::App& parser, Operands operands, Invocation& invocation) {
  if (operands == Operands::command) {
    parser.add_option("COMMAND", invocation.operands, "The command and its arguments, after --")->type_name("");
    parser.positionals_at_end();
  } else if (operands == Operands::files) {
    parser
        .add_option("FILE", invocation.operands,
                    "Recordings, directories of them, pprof, perf script text, macOS sample reports or folded stacks")
        ->type_name("")
        ->required();
  } else if (operands == Operands::two_files) {
    parser.add_option("FILES", invocation.operands, "BEFORE and AFTER: anything that report reads")->type_name("");
  } else {
    parser
        .add_option_function<std::string>(
            "TARGET", [&](const std::string& target) { invocation.operands = {target}; },
            "A PID, a thread id or a process name")
        ->type_name("")
        ->required(operands == Operands::target);
  }
}

std::string overview() {
  std::string text =
      "A sampling profiler for native Linux programs.\n\nUsage: stacktap [COMMAND] [OPTIONS] ...\n\nCommands:\n";
  for (const CommandInfo& command : kCommands) text += fmt::format("  {:<9}{}\n", command.name, command.summary);
  text += "\nWithout a command, it is collect. `stacktap COMMAND --help` lists the options.\n\nExamples:\n";
  for (const CommandInfo& command : std::span(kCommands).first(2)) text += fmt::format("  {}\n", command.example);
  return text + "  STACKTAP=interval=4ms,file=app.json LD_PRELOAD=libstacktap.so ./app\n";
}

}  // namespace

std::span<const CommandInfo> all_commands() { return kCommands; }

int run_command_line(std::vector<std::string> arguments) {
  if (arguments.empty()) {
    std::cerr << overview();
    return 2;
  }
  if (arguments.front() == "--help" || arguments.front() == "-h" || arguments.front() == "help")
    return std::cout << overview(), 0;
  if (arguments.front() == "--version") return std::cout << "stacktap " STACKTAP_VERSION "\n", 0;

  const auto* named = std::ranges::find(kCommands, arguments.front(), &CommandInfo::name);
  const CommandInfo& command = named != kCommands.end() ? *named : kCommands.front();
  if (named != kCommands.end()) arguments.erase(arguments.begin());

  // What follows `--` goes to the command untouched; the parser would split an argument like `[a,b]`.
  std::vector<std::string> launched;
  if (const auto dashes = std::ranges::find(arguments, "--");
      command.operands == Operands::command && dashes != arguments.end()) {
    launched.assign(dashes + 1, arguments.end());
    arguments.erase(dashes, arguments.end());
  }

  Invocation invocation;
  CLI::App parser(std::string(command.summary), fmt::format("stacktap {}", command.name));
  parser.footer(fmt::format("Example:\n  {}", command.example));
  add_options(parser, command, invocation);
  add_operands(parser, command.operands, invocation);
  try {
    std::ranges::reverse(arguments);
    parser.parse(arguments);
  } catch (const CLI::CallForHelp&) {
    return std::cout << parser.help(), 0;
  } catch (const CLI::ParseError& error) {
    wrong_call("{}. See: stacktap {} --help", error.what(), command.name);
  }
  if (!launched.empty() && !invocation.operands.empty()) invocation.operands.emplace_back("--");
  invocation.operands.insert(invocation.operands.end(), launched.begin(), launched.end());
  return command.run(invocation);
}

}  // namespace stacktap
