// Writes the man page and the completions for bash and zsh, to the three files that it is given.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <fstream>

#include "attach/cli/help.h"

namespace stacktap {
namespace {

std::string escaped(std::string_view text, std::string_view special, std::string_view before) {
  std::string result;
  for (const char letter : text) (result += special.find(letter) != std::string_view::npos ? before : "") += letter;
  return result;
}

std::string roff(std::string_view text) { return escaped(text, "-", "\\"); }
std::string zsh(std::string_view text) { return escaped(escaped(text, "[]:", "\\"), "\"$`", "\\"); }

std::string man_page() {
  std::string page = R"(.TH STACKTAP 1 "" "stacktap )" STACKTAP_VERSION R"("
.SH NAME
stacktap \- sampling profiler for native Linux programs
.SH SYNOPSIS
.B stacktap
[COMMAND] [OPTIONS] ...
.SH DESCRIPTION
stacktap attaches to a running process or launches a command, samples whole stacks without frame pointers or root,
and reports where the time, the memory or the waiting goes. Without a command, it is collect.
.SH COMMANDS
)";
  for (const CommandInfo& command : all_commands()) {
    page +=
        fmt::format(".TP\n\\fB{}\\fR [OPTIONS] {}\n{}.\n", command.name, roff(command.usage()), roff(command.summary));
    for (std::string_view examples = command.examples; !examples.empty();)
      page += fmt::format(".br\n\\fI{}\\fR\n", roff(take_item(examples, '\n')));
  }
  page += ".SH OPTIONS\n\\fBstacktap\\fR COMMAND \\-\\-help\\-all lists those that a command takes.\n";
  for (const OptionInfo& option : all_options()) {
    page += fmt::format(".TP\n\\fB{}\\-\\-{}\\fR{}\n\\&{}.\n",
                        option.letter != 0 ? fmt::format("\\-{}, ", option.letter) : "", roff(option.name),
                        value_usage(option), roff(option.help));
  }
  return page + R"(.SH ENVIRONMENT
.TP
.B STACKTAP
With LD_PRELOAD=libstacktap.so, the options by their long names, between commas: event=cpu,file=app.html.
.TP
.B DEBUGINFOD_URLS
Servers to ask for missing debug files.
.SH EXIT STATUS
0 for success, 1 for a failure, 2 for a wrong call. \fBrun\fR exits with the command's status.
.SH SEE ALSO
The manual, in share/doc/stacktap beside the program's bin.
)";
}

bool names_a_file(const OptionInfo& option) { return option.value_name == "FILE" || option.value_name == "DIR"; }

/// The words that an option's value may be, where they are few.
std::string choices_of(const OptionInfo& option) {
  std::vector<std::string_view> words;
  if (option.name == "output") words = report::output_names();
  for (const EventInfo& event : kEvents) {
    if (option.name == "event") words.push_back(event.name);
  }
  return fmt::to_string(fmt::join(words, " "));
}

std::string bash_completion() {
  std::string names;
  std::string commands;
  for (const CommandInfo& command : all_commands()) {
    names += fmt::format(" {}", command.name);
    std::string options = "--help --help-all";
    for (const OptionInfo& option : all_options())
      options += command.takes(option) ? fmt::format(" --{}", option.name) : "";
    const char* operands = command.takes_target()                  ? "processes"
                           : command.operands == Operands::command ? "programs"
                                                                   : "files";
    commands += fmt::format("    {}) options='{}' operands={} ;;\n", command.name, options, operands);
  }
  std::string values;
  for (const OptionInfo& option : all_options()) {
    if (!option.needs_value()) continue;
    const std::string action =
        names_a_file(option) ? "compopt -o default"
                             : fmt::format(R"(mapfile -t COMPREPLY < <(compgen -W '{}' -- "$2"))", choices_of(option));
    values += fmt::format("    {}--{}) {}; return ;;\n", option.letter != 0 ? fmt::format("-{}|", option.letter) : "",
                          option.name, action);
  }
  return fmt::format(R"sh(_stacktap() {{
  local command=collect options operands words=
  COMPREPLY=()
  ((COMP_CWORD > 1)) && [[ '{0} ' == *" ${{COMP_WORDS[1]}} "* ]] && command=${{COMP_WORDS[1]}}
  case $command in
{1}  esac
  case $3 in
{2}  esac
  ((COMP_CWORD == 1)) && words='{0}'
  if [[ $2 == -* ]]; then
    words=$options
  elif [[ $operands == processes ]]; then
    words+=" $(cat /proc/[0-9]*/comm 2>/dev/null | grep -x '[[:alnum:]._+-]*')"
  elif [[ $operands == programs && ($3 == -- || $3 == run) && $2 != */* ]]; then
    mapfile -t COMPREPLY < <(compgen -c -- "$2")
    return
  else
    compopt -o default
    return
  fi
  mapfile -t COMPREPLY < <(compgen -W "$words" -- "$2")
}}
complete -F _stacktap stacktap
)sh",
                     names, commands, values);
}

std::string zsh_completion() {
  std::string names;
  std::string cases;
  for (const CommandInfo& command : all_commands()) {
    names += fmt::format("\n  \"{}:{}\"", command.name, escaped(command.summary, "\"$`", "\\"));
    cases += fmt::format("  {}) _arguments -S", command.name);
    for (const OptionInfo& option : all_options()) {
      if (!command.takes(option)) continue;
      const std::string action = names_a_file(option) ? "_files" : "(" + choices_of(option) + ")";
      const std::string rest = fmt::format(
          "[{}]{}", zsh(option.help), option.needs_value() ? fmt::format(":{}:{}", option.value_name, action) : "");
      cases += fmt::format(" \\\n    \"--{}{}\"", option.name, rest);
      if (option.letter != 0) cases += fmt::format(" \"-{}{}\"", option.letter, rest);
    }
    cases += fmt::format(" \\\n    '{}' ;;\n", command.takes_target()                  ? ":process:_process_names -a"
                                               : command.operands == Operands::command ? "*::command:_normal"
                                                                                       : "*:file:_files");
  }
  return fmt::format(R"sh(#compdef stacktap
local command=collect
local -a commands=({}
)
if ((CURRENT == 2)); then
  _describe command commands
elif ((${{commands[(I)${{(b)words[2]}}:*]}})); then
  command=$words[2]
  shift words
  ((CURRENT--))
fi
case $command in
{}esac
)sh",
                     names, cases);
}

}  // namespace
}  // namespace stacktap

int main(int argc, char** argv) {
  using namespace stacktap;
  const auto write = [](const char* file, const std::string& text) {
    return (std::ofstream(file) << text).flush().good();
  };
  return argc == 4 && write(argv[1], man_page()) && write(argv[2], bash_completion()) &&
                 write(argv[3], zsh_completion())
             ? 0
             : 1;
}
