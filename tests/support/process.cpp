#include "tests/support/process.h"

#include <fcntl.h>
#include <grp.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <fstream>
#include <sstream>
#include <thread>

namespace stacktap::test {
namespace {

constexpr uid_t kUnprivileged = 61001;
constexpr uid_t kAnother = 61002;

bool redirect(int stream, const std::string& path, int flags) {
  const int file = open(path.c_str(), flags, 0666);
  return file >= 0 && dup2(file, stream) == stream && close(file) == 0;
}

bool become(User user) {
  if (user == User::own || (user == User::unprivileged && geteuid() != 0)) return true;
  const uid_t id = user == User::unprivileged ? kUnprivileged : kAnother;
  return setgroups(0, nullptr) == 0 && setgid(id) == 0 && setuid(id) == 0;
}

/// Takes what a killed program leaves behind. All children get the same, so that their environments can be compared.
const char* temporary_directory() {
  static const Scratch directory;
  return directory.path().c_str();
}

}  // namespace

Scratch::Scratch() {
  std::string name = "/tmp/stacktap-test-XXXXXX";
  if (mkdtemp(name.data()) == nullptr) throw std::system_error(errno, std::generic_category(), name);
  path_ = name;
  std::filesystem::permissions(path_, std::filesystem::perms::all);
}

Scratch::~Scratch() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

Process::Process(const Arguments& arguments, const Launch& launch) {
  std::ofstream(files_ / "in") << launch.input;
  std::vector<char*> argv;
  for (const std::string& argument : arguments) argv.push_back(const_cast<char*>(argument.c_str()));
  argv.push_back(nullptr);
  const char* temporary = temporary_directory();
  std::array<int, 2> until_exec{};
  pid_ = pipe2(until_exec.data(), O_CLOEXEC) == 0 ? fork() : -1;
  if (pid_ < 0) throw std::system_error(errno, std::generic_category(), "fork");
  setpgid(pid_, pid_);
  if (pid_ != 0) {  // Until its `exec`, the child is this program and this user, which no test means to attach to.
    close(until_exec[1]);
    char byte = 0;
    TEMP_FAILURE_RETRY(read(until_exec[0], &byte, 1));
    close(until_exec[0]);
    return;
  }

  setenv("TMPDIR", temporary, 1);
  for (const std::string& variable : launch.environment) putenv(const_cast<char*>(variable.c_str()));
  for (const int number : {SIGINT, SIGQUIT, SIGPIPE}) static_cast<void>(signal(number, SIG_DFL));
  const std::string directory = launch.directory.empty() ? files_.path().string() : launch.directory;
  if (redirect(0, files_ / "in", O_RDONLY) && redirect(1, files_ / "out", O_WRONLY | O_CREAT | O_APPEND) &&
      redirect(2, files_ / "err", O_WRONLY | O_CREAT | O_APPEND) && dup3(until_exec[1], 3, O_CLOEXEC) == 3 &&
      close_range(4, ~0U, 0) == 0 && chdir(directory.c_str()) == 0 && become(launch.user)) {
    execvp(argv[0], argv.data());
  }
  perror(argv[0]);
  _exit(127);
}

Process::~Process() {
  kill(-pid_, SIGKILL);
  if (!status_) waitpid(pid_, nullptr, 0);
}

std::string Process::out() const { return read_file(files_ / "out"); }
std::string Process::err() const { return read_file(files_ / "err"); }

void Process::wait_for_output(const std::string& text) const {
  if (!eventually([&] { return out().find(text) != std::string::npos; })) {
    throw std::runtime_error("no '" + text + "' in: " + out() + err());
  }
}

Outcome Process::wait() {
  const auto has_ended = [this] {
    int status = 0;
    if (!status_ && waitpid(pid_, &status, WNOHANG) == pid_) {
      status_ = WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
    }
    return status_.has_value();
  };
  if (!eventually(has_ended)) throw std::runtime_error("the process hangs, after printing: " + out() + err());
  return {*status_, out(), err()};
}

Outcome run(const Arguments& arguments, const Launch& launch) { return Process(arguments, launch).wait(); }

bool eventually(const std::function<bool()>& condition, std::chrono::milliseconds limit) {
  const auto deadline = std::chrono::steady_clock::now() + limit * slowdown();
  for (; !condition(); std::this_thread::sleep_for(2ms)) {
    if (std::chrono::steady_clock::now() > deadline) return false;
  }
  return true;
}

std::string read_file(const std::string& path) {
  std::ostringstream text;
  text << std::ifstream(path).rdbuf();
  return text.str();
}

Arguments operator+(Arguments first, const Arguments& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

}  // namespace stacktap::test
