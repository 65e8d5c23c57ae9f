#include <iostream>
#include <stdexcept>

#include "attach/cli/command_line.h"
#include "attach/cli/help.h"
#include "attach/commands/commands.h"
#include "core/protocol/protocol.h"
#include "record/system/log.h"

int main(int argc, char** argv) {
  using namespace stacktap;
  try {
    const std::vector<std::string> arguments(argv + 1, argv + argc);
    if (arguments.size() == 2 && arguments[0] == protocol::kRecorderCommand) return record_preloaded(arguments[1]);
    if (arguments.size() == 5 && arguments[0] == protocol::kApiCommand)
      return c_api_command(arguments[1], arguments[2], arguments[3], arguments[4]);
    if (arguments.empty()) {
      std::cerr << help_text(nullptr, HelpLength::common_options);
      return 2;
    }
    const CommandLine line = parse_command_line(arguments);
    std::cout << line.text;
    return line.command != nullptr ? line.command->run(line.invocation) : 0;
  } catch (const std::invalid_argument& error) {
    say(error.what());
    return 2;
  } catch (const std::exception& error) {
    say(error.what());
    return 1;
  }
}
