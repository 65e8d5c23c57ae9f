// Runs the corpus in every way in. Three variables change that:
//   STACKTAP_CORPUS_ROUNDS    how many times; 1 by default
//   STACKTAP_CORPUS_OPTIONS   more options for the profiler, such as `-e alloc`
//   STACKTAP_CORPUS_CASES     a regular expression that picks from lines such as `corpus forks, attached at 10 kHz`
#include <sys/resource.h>
#include <unistd.h>

#include <catch2/catch.hpp>
#include <iterator>
#include <regex>
#include <sstream>

#include "tests/corpus/trial.h"
#include "tests/support/product.h"

namespace stacktap::test {
namespace {

std::string setting(const char* name, const char* otherwise) {
  const char* value = getenv(name);
  return value != nullptr ? value : otherwise;
}

void check_trial(const Subject& subject, Way way, bool fast) {
  const std::string trial = std::filesystem::path(subject.command.front()).filename().string() + " " +
                            subject.command.back() + ", " + name_of(way) + (fast ? " at 10 kHz" : "");
  if (!std::regex_search(trial, std::regex(setting("STACKTAP_CORPUS_CASES", "")))) return;
  std::istringstream words(setting("STACKTAP_CORPUS_OPTIONS", ""));
  const Arguments options(std::istream_iterator<std::string>{words}, {});
  const Verdict verdict = try_subject(subject, way, fast ? options + Arguments{"-i", "100us"} : options);
  INFO(trial);
  CHECK_THAT(verdict.harm, Catch::Equals(""));
  CHECK_THAT(verdict.missing_from_profile, Catch::Equals(""));
}

void check_every_way(const std::vector<Subject>& subjects) {
  REQUIRE(!subjects.empty());
  for (int round = std::stoi(setting("STACKTAP_CORPUS_ROUNDS", "1")); round > 0; --round) {
    for (const Subject& subject : subjects) {
      if (subject.needs_root && geteuid() != 0) {
        WARN(subject.command.back() << " needs root");
        continue;
      }
      check_trial(subject, Way::unprofiled, false);
      for (const bool fast : {false, true}) {
        check_trial(subject, Way::launched, fast);
        check_trial(subject, Way::preloaded, fast);
        if (!subject.needs_one_thread) check_trial(subject, Way::attached, fast);
      }
      if (subject.needs_one_thread) continue;
      check_trial(subject, Way::attached_before_it_begins, true);
      check_trial(subject, Way::idle_then_started, false);
    }
  }
}

/// For a program that is built only where its language's tools are installed.
void check_if_built(const std::string& file, const Subject& subject) {
  if (std::filesystem::exists(target(file))) return check_every_way({subject});
  WARN(file << " was not built: install what scripts/packages/corpus.txt lists");
}

TEST_CASE("corpus: the loader, the unwinder and the allocator") { check_every_way(cases_of("runtime")); }
TEST_CASE("corpus: threads and stacks") {
  check_every_way(cases_of("threads"));
  check_every_way({{.command = {target("corpus_fibers"), "small_fibers"}}});
}
TEST_CASE("corpus: signals") { check_every_way(cases_of("signals")); }
TEST_CASE("corpus: children, exec and endings") { check_every_way(cases_of("processes")); }
TEST_CASE("corpus: limits and sandboxes") {
  check_every_way(cases_of("limits"));
  rlimit lockable{};
  REQUIRE(getrlimit(RLIMIT_MEMLOCK, &lockable) == 0);
  if (lockable.rlim_cur == 8U << 20U) {
    check_every_way({{.command = {target("corpus_locker"), "mlockall"}, .loss = "locked its memory"}});
  } else {
    WARN("the limit on locked memory is not the usual 8 MB");
  }
}

TEST_CASE("corpus: other allocators, sanitizers and unwinders") {
  for (const std::string program : {"corpus_jemalloc", "corpus_tcmalloc", "corpus_mimalloc", "corpus_asan"}) {
    for (const char* name : {"allocations", "forks"}) check_if_built(program, {.command = {target(program), name}});
  }
  for (const char* name : {"exceptions", "own_backtraces"}) {
    check_if_built("corpus_unwind", {.command = {target("corpus_unwind"), name}});
  }
}

TEST_CASE("corpus: other languages") {
  check_every_way({{.command = {target("corpus_plugin_host"), "c"}}});
  check_if_built("corpus_go", {.command = {target("corpus_go"), "go"}});
  check_if_built("corpus_rust", {.command = {target("corpus_rust"), "rust"}});
  check_if_built("Faults.class",
                 {.command = {"java", "-XX:-UsePerfData", "-cp", target(""), "Faults", "java"}, .work = "deflate"});
  check_if_built("event_loop.js", {.command = {"node", target("event_loop.js"), "node"}, .work = "deflate"});
}

}  // namespace
}  // namespace stacktap::test
