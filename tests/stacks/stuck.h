// Starts the program `stuck`, and reads what `stacks` says of it.
#pragma once

#include <catch2/catch.hpp>
#include <nlohmann/json.hpp>

#include "record/system/procfs.h"
#include "tests/support/product.h"

namespace stacktap::test {

using Catch::Contains;
using Json = nlohmann::json;
using Names = std::vector<std::string>;

/// Calls `use(pid, tid)` for each thread of a process and its descendants.
template <class Use>
void for_each_thread(pid_t pid, Use use) {
  for (const pid_t tid : proc::threads_of(pid)) use(pid, tid);
  for (const pid_t child : proc::children_of(pid)) for_each_thread(child, use);
}

/// How often the threads have run; 0 unless all of them sleep.
inline std::uint64_t turns_if_asleep(pid_t root) {
  std::uint64_t turns = 0;
  bool sleeps = true;
  for_each_thread(root, [&](pid_t /*pid*/, pid_t tid) {
    turns += proc::schedule_of(tid).value_or(proc::Schedule{}).turns;
    sleeps = sleeps && proc::Status(tid).state() != 'R';
  });
  return sleeps ? turns : 0;
}

class Stuck : public Process {
 public:
  enum class Until : std::uint8_t { ready, asleep };

  /// `command` may start with a wrapper, and has `stuck` or `stuck_static` where the program goes.
  explicit Stuck(Arguments command, Until until = Until::asleep, User user = User::unprivileged)
      : Process(with_paths(std::move(command)), {.user = user}), user_(user) {
    wait_for_output("ready");
    if (until == Until::asleep) wait_until_asleep();
  }

  void wait_until_asleep() const {
    std::uint64_t before = 0;
    REQUIRE(eventually([&] { return std::exchange(before, turns_if_asleep(pid())) == before && before != 0; }));
  }

  [[nodiscard]] std::string ask(const Arguments& arguments) const {
    const Outcome outcome = stacktap(arguments + Arguments{id()}, {.user = user_});
    INFO(outcome.err);
    REQUIRE(outcome.status == 0);
    return outcome.out;
  }

 private:
  static Arguments with_paths(Arguments command) {
    for (std::string& word : command) word = word.starts_with("stuck") ? target(word) : word;
    return command;
  }

  User user_;
};

struct Dump {
  explicit Dump(const std::string& text) : json(Json::parse(text)) { UNSCOPED_INFO(text); }
  explicit Dump(const Stuck& program) : Dump(program.ask({"stacks", "-o", "json"})) {}

  /// By name or id.
  [[nodiscard]] const Json& thread(const Json& which) const {
    for (const Json& known : json.at("threads")) {
      if (known.at("name") == which || known.at("tid") == which) return known;
    }
    throw std::runtime_error("no thread " + which.dump() + " in " + json.dump(1));
  }
  [[nodiscard]] std::string wait_of(const std::string& name) const { return thread(name).at("wait").at("text"); }
  [[nodiscard]] std::string frames_of(const std::string& name) const { return thread(name).at("frames").dump(); }

  /// The names of each cycle's threads, from the first in the alphabet on. Checks that each waits for the next.
  [[nodiscard]] std::vector<Names> cycles() const {
    std::vector<Names> all;
    for (const Json& tids : json.at("deadlocks")) {
      Names& names = all.emplace_back();
      for (std::size_t i = 0; i < tids.size(); ++i) {
        names.push_back(thread(tids[i]).at("name"));
        CHECK(thread(tids[i]).at("waits_for") == tids[(i + 1) % tids.size()]);
      }
      std::rotate(names.begin(), std::ranges::min_element(names), names.end());
    }
    std::ranges::sort(all);
    return all;
  }

  Json json;
};

}  // namespace stacktap::test
