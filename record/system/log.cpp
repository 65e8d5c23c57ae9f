#include "record/system/log.h"

#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_sinks.h>

#include "report/text/printable.h"

namespace stacktap {
namespace {

std::atomic<bool> is_verbose = false;

spdlog::logger& logger() {
  // One for each thread, so that none takes a lock that a forked child could inherit.
  thread_local spdlog::logger instance = [] {
    spdlog::logger made("stacktap", std::make_shared<spdlog::sinks::stderr_sink_st>());
    made.set_pattern("%n: %v");
    return made;
  }();
  return instance;
}

}  // namespace

void say(std::string_view message) { logger().log(spdlog::level::info, printable_lines(message)); }
void say_verbosely(std::string_view message) {
  if (is_verbose) say(message);
}
void set_verbose() { is_verbose = true; }

std::string printable_lines(std::string_view text) {
  const std::size_t end = text.find('\n');
  if (end == std::string_view::npos) return report::printable(text);
  return report::printable(text.substr(0, end)) + '\n' + printable_lines(text.substr(end + 1));
}

}  // namespace stacktap
