#include "tests/attach/subject.h"

#include <unistd.h>

#include <algorithm>
#include <csignal>

namespace stacktap::test {

std::vector<User> all_users() {
  return geteuid() == 0 ? std::vector{User::own, User::unprivileged} : std::vector{User::own};
}

std::vector<pid_t> threads_of(pid_t pid) {
  std::vector<pid_t> threads;
  for (const auto& entry : std::filesystem::directory_iterator("/proc/" + std::to_string(pid) + "/task")) {
    threads.push_back(std::stoi(entry.path().filename()));
  }
  return threads;
}

pid_t first_child_of(pid_t pid) {
  std::string children;
  eventually([&] { return !(children = proc_file(pid, "task/" + std::to_string(pid) + "/children")).empty(); });
  return std::stoi(children);
}

std::string proc_file(pid_t id, const std::string& name) {
  return read_file("/proc/" + std::to_string(id) + "/" + name);
}

std::string status_field(pid_t id, const std::string& field) {
  const std::string status = proc_file(id, "status");
  const std::size_t found = status.find("\n" + field + ":\t");
  if (found == std::string::npos) return {};
  const std::size_t start = found + field.size() + 3;
  return status.substr(start, status.find('\n', start) - start);
}

bool contains(const std::string& text, const std::string& part) { return text.find(part) != std::string::npos; }

Subject::Subject(const Arguments& command, User user, int generations)
    : helper_user(user), process_(command, {.user = user}), pid_(process_.pid()) {
  process_.wait_for_output("ready");
  for (; generations > 0; --generations) pid_ = first_child_of(pid_);
}

Outcome Subject::ask(const Arguments& arguments) const {
  return stacktap(arguments + Arguments{id()}, {.user = helper_user});
}

std::string Subject::tell(const Arguments& arguments) const {
  const Outcome outcome = ask(arguments);
  if (outcome.status == 0) return outcome.out;
  throw std::runtime_error(arguments.front() + " failed: " + outcome.err + "The target printed: " + process_.out());
}

JsonReport Subject::await_samples_in(const Arguments& functions) const {
  std::string text;
  const auto has_all = [&] {
    const JsonReport report(text = tell({"dump", "-o", "json"}));
    return std::ranges::all_of(functions, [&](const std::string& name) { return report.functions.contains(name); });
  };
  if (!eventually(has_all, 30s))
    throw std::runtime_error("a function is missing from: " + tell({"dump", "-o", "flat"}));
  return JsonReport(text);
}

JsonReport Subject::profile(const Arguments& functions, const Arguments& options) const {
  tell(Arguments{"start"} + options);
  await_samples_in(functions);
  return JsonReport(tell({"stop", "-o", "json"}));
}

std::string Subject::verdict() {
  kill(pid_, SIGTERM);
  const Outcome outcome = process_.wait();
  if (outcome.status == 0 && outcome.out.ends_with("ok\n") && outcome.err.empty()) return "ok";
  return "status " + std::to_string(outcome.status) + ": " + outcome.out + outcome.err;
}

}  // namespace stacktap::test
