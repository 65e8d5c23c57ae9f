#include "attach/cli/command_table.h"

#include <algorithm>
#include <array>

#include "attach/commands/commands.h"

namespace stacktap {
namespace {

constexpr unsigned kEverything = kSampling | kScheduling | kAttaching | kReporting;
constexpr std::string_view kCommonToRecord = "duration,event,freq,file,output,mine,threads,focus";
constexpr std::string_view kCommonToReport = "file,output,event,mine,threads,lines,focus,from";

constexpr std::array kCommands{
    CommandInfo{"collect", "Attach, profile for -d (default 60 s) or until Ctrl-C, and report", Operands::targets,
                kEverything, collect_command, kCommonToRecord,
                "stacktap -d 10 redis-server\nstacktap -d 10 -f profile.html -p 1234,1240\n"
                "stacktap -e wall --hide-idle -d 10 1234"},
    CommandInfo{"run", "Launch a command, and profile it and its children", Operands::command,
                kSampling | kScheduling | kReporting, run_command, kCommonToRecord,
                "stacktap run -- xz -T2 -k big.tar\nstacktap run -e alloc --live -f leaks.html -- ./app"},
    CommandInfo{"start", "Attach, and go on profiling in the background", Operands::targets, kEverything, start_command,
                "duration,event,freq,file,loop,keep,trigger",
                "stacktap start -i 1ms 1234\nstacktap start --loop 1m --keep 60 -f 'app-%t.stacktap' 1234"},
    CommandInfo{"stop", "End a profile, and report", Operands::targets, kReporting, stop_command, kCommonToReport,
                "stacktap stop -f app.json 1234"},
    CommandInfo{"status", "Say whether a process is being profiled", Operands::targets, kReporting, status_command,
                "output", "stacktap status 1234\nstacktap status -o json 1234"},
    CommandInfo{"dump", "Report, and keep sampling", Operands::targets, kReporting, dump_command, kCommonToReport,
                "stacktap dump -o flat=10 1234\nstacktap dump --from -30s 1234"},
    CommandInfo{"detach", "Remove the agent's hooks, timers and thread", Operands::targets, kReporting, detach_command,
                "file,output", "stacktap detach 1234"},
    CommandInfo{"stacks", "Print every thread's stack now, who waits for whom, and any deadlock", Operands::targets, 0,
                stacks_command, "output,file,thread,mine,hide,runtime-frames,full-names,no-children,debug-dir",
                "stacktap stacks redis-server\nstacktap stacks -o json -p 1234,1240", "json, in place of text"},
    CommandInfo{"list", "List the events that work here", Operands::optional_target, 0, list_command, "",
                "stacktap list"},
    CommandInfo{"report", "Report on recordings, or on other tools' profiles", Operands::files, kReporting,
                report_command, kCommonToReport,
                "stacktap report -o collapsed app.stacktap\nstacktap report -f merged.html monday/ tuesday.stacktap\n"
                "perf script | stacktap report -"},
    CommandInfo{"diff", "Say which functions and stacks cost more or less than before", Operands::two_files,
                kReporting | kComparing, diff_command, "file,output,mine,normalize,normalize-total,fail-above",
                "stacktap diff --fail-above 5% before.stacktap after.stacktap",
                "A comma list of summary, flat[=N], traces[=N], collapsed, spans; or json or html"},
    CommandInfo{"top", "Show the hottest functions and threads, live in the terminal", Operands::one_target,
                kSampling | kAttaching | kReporting, top_command, "event,freq,mine,focus", "stacktap top redis-server"},
    CommandInfo{"serve", "Offer Go's pprof endpoints and a live page over HTTP", Operands::one_target,
                kSampling | kAttaching | kReporting | kServing, serve_command, "listen,event,freq",
                "stacktap serve --listen 6060 nginx"},
    CommandInfo{"doctor", "Say what will work here, and on a process", Operands::optional_target, kAttaching,
                doctor_command, "", "stacktap doctor nginx"},
};

}  // namespace

bool CommandInfo::takes(const OptionInfo& option) const {
  for (std::string_view names = common_options; !names.empty();) {
    if (take_item(names, ',') == option.name) return true;
  }
  return option.groups == kAlways ||
         (option.groups & (option_groups | (takes_target() ? unsigned{kTargeting} : 0U))) != 0;
}

std::string_view CommandInfo::usage() const {
  constexpr std::array<std::string_view, 6> kByOperands{"PID|NAME...",   "PID|NAME", "[PID|NAME]",
                                                        "-- COMMAND...", "FILE...",  "BEFORE AFTER"};
  return kByOperands[static_cast<std::size_t>(operands)];
}

std::span<const CommandInfo> all_commands() { return kCommands; }

const CommandInfo* find_command(std::string_view name) {
  const auto* found = std::ranges::find(kCommands, name, &CommandInfo::name);
  return found != kCommands.end() ? found : nullptr;
}

}  // namespace stacktap
