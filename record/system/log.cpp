#include "record/system/log.h"

#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_sinks.h>

#include "report/text/printable.h"

namespace stacktap {
namespace {

spdlog::logger& logger() {
  static spdlog::logger instance = [] {
    spdlog::logger made("stacktap", std::make_shared<spdlog::sinks::stderr_sink_st>());
    made.set_pattern("%n: %v");
    return made;
  }();
  return instance;
}

}  // namespace

void say(std::string_view message) { logger().log(spdlog::level::info, printable_lines(message)); }
void say_verbosely(std::string_view message) { logger().log(spdlog::level::debug, printable_lines(message)); }
void set_verbose() { logger().set_level(spdlog::level::debug); }

std::string printable_lines(std::string_view text) {
  const std::size_t end = text.find('\n');
  if (end == std::string_view::npos) return report::printable(text);
  return report::printable(text.substr(0, end)) + '\n' + printable_lines(text.substr(end + 1));
}

}  // namespace stacktap
