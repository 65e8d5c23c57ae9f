#include "tests/runtimes/jvms.h"

#include <sstream>

#include "tests/runtimes/programs.h"

namespace stacktap::test {

std::string java(const std::string& which) {
  const char* chosen = std::getenv("STACKTAP_JAVA");
  const std::string path = which == "newest"   ? RUNTIME_PROGRAMS "/newest_jdk/bin/java"
                           : chosen != nullptr ? chosen
                                               : INSTALLED_JAVA;
  return std::filesystem::exists(path) && !program("work.jar").empty() ? path : "";
}

Arguments java_work(const std::string& which, const std::string& mode, const Arguments& flags) {
  return Arguments{java(which), "-XX:-UsePerfData", "-Xmx128m", "-XX:+UseG1GC", "-XX:CompileCommand=quiet"} + flags +
         Arguments{"-cp", program("work.jar"), "Work", mode};
}

bool has_right_callers(const std::string& stack) {
  std::istringstream frames(stack);
  std::string caller;
  for (std::string frame; std::getline(frames, frame, ';');) {
    const std::string method = frame.substr(frame.rfind('.') + 1);
    const bool names_caller = frame.starts_with("Work") && method.find('_') != std::string::npos;
    if (names_caller && caller != "[truncated]" && caller != method.substr(0, method.rfind('_'))) return false;
    caller = method;
  }
  return true;
}

}  // namespace stacktap::test
