#include "attach/system/log.h"

#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_sinks.h>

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

void say(std::string_view message) { logger().log(spdlog::level::info, printable(message)); }
void say_verbosely(std::string_view message) { logger().log(spdlog::level::debug, printable(message)); }
void set_verbose() { logger().set_level(spdlog::level::debug); }

std::string printable(std::string_view text) {
  std::string shown;
  for (const char letter : text) {
    const auto byte = static_cast<unsigned char>(letter);
    shown += (byte < ' ' && letter != '\n') || byte == 0x7f ? fmt::format("\\x{:02x}", byte) : std::string(1, letter);
  }
  return shown;
}

}  // namespace stacktap
