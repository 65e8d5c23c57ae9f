#include "record/system/own_process.h"

#include <sys/wait.h>

#include <csignal>
#include <filesystem>

#include "record/system/errors.h"
#include "record/system/fd.h"

namespace stacktap {

std::string in_own_process(const std::function<std::string()>& work) {
  Pipe pipe;
  const pid_t child = fork();
  if (child < 0) fail_with_errno("cannot start a process");
  if (child == 0) {
    setsid();
    close_all_but(pipe.write_end.get());  // It must not keep the helper's sockets and perf events alive.
    std::string answer;
    try {
      answer = "+" + work();
    } catch (const std::exception& error) {
      answer = std::string("-") + error.what();
    }
    _exit(pipe.write_end.write_all(answer) ? 0 : 1);
  }
  pipe.write_end = {};
  const std::string answer = pipe.read_end.read_all();
  TEMP_FAILURE_RETRY(waitpid(child, nullptr, 0));
  if (answer.empty()) fail("the thread did not respond in time; it may be waiting for a disk. Try again");
  if (answer.front() == '-') throw std::runtime_error(answer.substr(1));
  return answer.substr(1);
}

std::string installed_file(const std::string& path) {
  const auto file = std::filesystem::read_symlink("/proc/self/exe").parent_path().parent_path() / path;
  if (access(file.c_str(), R_OK) != 0)
    fail_with_errno("stacktap needs its bin/ and lib/ side by side, and cannot read {}", file.string());
  return file;
}

}  // namespace stacktap
