#include "attach/control/agent.h"

#include <sys/stat.h>

#include <algorithm>

#include "record/remote/program_watch.h"
#include "record/remote/remote_process.h"
#include "record/system/clock.h"
#include "record/system/errors.h"
#include "record/system/log.h"
#include "record/system/target.h"

namespace stacktap {
namespace {

using protocol::Command;
using protocol::Listener;

std::optional<Answer> wait_for_agent(pid_t pid, const ProgramWatch& program, std::uint64_t patience) {
  for (const std::uint64_t start = now();; sleep_for(100'000 + (now() - start) / 8)) {
    auto answer = ask(Listener::agent, pid, Command::hello);
    if (answer || now() - start >= patience || program.was_replaced() || proc::living_thread(pid) == 0) return answer;
  }
}

std::optional<Obstacle> ensure_agent(pid_t pid, const InjectOptions& options) {
  if (auto obstacle = obstacle_to_asking(pid)) return obstacle;
  if (ask(Listener::agent, pid, Command::hello)) return std::nullopt;
  const ProgramWatch program(pid);
  // A preloaded agent is silent for a moment as the program starts, and while it steps aside.
  const bool is_preloaded = proc::read(pid, "environ").find("libstacktap") != std::string::npos;
  if (is_preloaded && wait_for_agent(pid, program, 200 * kMillisecond)) return std::nullopt;
  if (auto obstacle = inject_agent(pid, options)) return obstacle;
  if (wait_for_agent(pid, program, 5 * kSecond)) return std::nullopt;
  if (auto obstacle = obstacle_to_asking(pid)) return obstacle;
  if (program.was_replaced()) return between_programs();
  return Obstacle{"the agent was loaded, but its socket cannot be reached; a sandbox may forbid it", kLaunchInstead};
}

/// As in a child that was forked after its parent got the agent.
bool has_hooks_but_no_thread(pid_t pid) {
  if (!has_agent(proc::mappings_of(proc::living_thread(pid))) || obstacle_to_injecting(pid)) return false;
  RemoteProcess process(pid);
  RemoteModule* agent = process.agent();
  return agent != nullptr && agent->memory().value_at<bool>(agent->address_of(injection::kPatchedFlagName));
}

/// Gives threads their own masks and signal stacks back, and waits for the service thread to end.
void release_threads(pid_t pid, std::span<const pid_t> inner_tids, std::uint64_t harmless_filters) {
  constexpr int kRounds = 30;
  std::vector<pid_t> waiting = inner_tids.empty() ? std::vector<pid_t>() : proc::threads_of(pid);
  std::erase_if(waiting, [&](pid_t tid) { return std::ranges::count(inner_tids, proc::Status(tid).inner_id()) == 0; });
  for (int round = 0; round < kRounds && !waiting.empty() && !obstacle_to_injecting(pid); ++round) {
    sleep_for(round * kMillisecond);
    for (const pid_t tid : visit_threads(pid, waiting, injection::Operation::release, harmless_filters))
      std::erase(waiting, tid);
    std::erase_if(waiting, [](pid_t tid) { return proc::Status(tid).ended(); });
  }
  if (!waiting.empty()) {
    say(fmt::format("{} thread(s) of process {} could not be stopped safely, and keep the agent's signal stack or mask",
                    waiting.size(), describe_process(pid)));
  }
  for (const std::uint64_t start = now(); now() - start < kSecond && service_thread_of(pid) != 0;) {
    sleep_for(kMillisecond);
  }
}

}  // namespace

std::optional<Answer> ask_agent(pid_t pid, Command command) {
  if (const auto obstacle = obstacle_to_asking(pid); obstacle && has_agent(proc::mappings_of(pid))) {
    fail("process {} cannot answer: {}. {}", describe_process(pid), obstacle->cause, obstacle->way_out);
  }
  return ask(Listener::agent, pid, command);
}

Answer ask_or_inject(pid_t pid, const protocol::Request& request, int fd, const InjectOptions& options) {
  constexpr std::uint64_t kTries = 3;  // Each program of a chain may use up the patience.
  bool was_cut_off = false;
  for (const std::uint64_t start = now();; sleep_for(200'000 + (now() - start) / 16)) {
    auto obstacle = ensure_agent(pid, options);
    auto answer = obstacle ? std::nullopt : ask(Listener::agent, pid, request, fd);
    // An `exec` between a start and its reply takes the profile along, so it may be this very one that is in the way.
    if (answer && answer->reply.result == protocol::Result::busy && was_cut_off && fd >= 0) {
      if (struct stat file{}; fstat(fd, &file) == 0 && proc::maps_memfd(proc::living_thread(pid), file.st_ino)) {
        answer->reply.result = protocol::Result::ok;
      } else if (now() - start < options.patience) {
        continue;  // It may be in its next `exec`.
      }
    }
    if (answer) return std::move(*answer);
    was_cut_off = was_cut_off || !obstacle;
    if (!obstacle) obstacle = Obstacle{"its agent has stopped answering", "Try again", true};
    if (!obstacle->passing || now() - start > kTries * options.patience) refuse_to_attach(pid, *obstacle);
  }
}

int detach_tree(pid_t pid) {
  int detached = 0;
  const std::uint64_t harmless_filters = filters_on_service_thread(pid);
  auto answer = ask_agent(pid, Command::detach);
  for (int tries = 0; answer && answer->reply.result == protocol::Result::busy && tries < 100; ++tries) {
    sleep_for(10 * kMillisecond);
    answer = ask_agent(pid, Command::detach);
  }
  if (!answer && has_hooks_but_no_thread(pid)) answer = ask_or_inject(pid, {.command = Command::detach}, -1, {});
  if (answer && answer->reply.result == protocol::Result::busy) {
    fail("the agent in process {} is busy. Try again", describe_process(pid));
  }
  if (answer && answer->reply.preloaded) {
    say(fmt::format("the agent in process {} was preloaded, so it stays, idle", describe_process(pid)));
  } else if (answer) {
    release_threads(pid, answer->reply.threads.view(), harmless_filters);
    ++detached;
  }
  for (const pid_t child : children_to_profile(pid)) {
    try {
      detached += detach_tree(child);
    } catch (const std::runtime_error& error) {
      say(error.what());
    }
  }
  return detached;
}

}  // namespace stacktap
