// Runs the corpus under every event, and in every way of starting a profile. Three variables change that:
//   STACKTAP_CORPUS_ROUNDS    how many rounds; without it, the quick form
//   STACKTAP_CORPUS_CASES     a regular expression that picks from lines such as `corpus forks, cpu, attached, fast`
//   STACKTAP_CORPUS_SPANS     if set, each trial also has a span on the function in which its case works
#include <sys/resource.h>
#include <unistd.h>

#include <catch2/catch.hpp>
#include <regex>
#include <set>

#include "core/options/events.h"
#include "tests/corpus/trial.h"
#include "tests/support/product.h"
#include "tests/support/skip.h"

namespace stacktap::test {
namespace {

/// 0 for the quick form.
int full_rounds() {
  const char* value = getenv("STACKTAP_CORPUS_ROUNDS");
  return value != nullptr ? std::stoi(value) : 0;
}

void check_trial(const Subject& subject, const Trial& trial) {
  static const char* const pattern = getenv("STACKTAP_CORPUS_CASES");
  static const std::regex chosen(pattern != nullptr ? pattern : "");
  const std::string name = std::filesystem::path(subject.command.front()).filename().string() + " " +
                           subject.command.back() + ", " + trial.event + ", " +
                           (trial.outside.empty() ? "" : trial.outside + ", ") + name_of(trial.way) +
                           (trial.fast ? ", fast" : "");
  if (!std::regex_search(name, chosen)) return;
  static const bool has_spans = getenv("STACKTAP_CORPUS_SPANS") != nullptr;
  const std::string span = !has_spans ? "" : subject.work.empty() ? Subject().work : subject.work;
  const Verdict verdict = try_subject(subject, {trial.event, trial.way, trial.fast, trial.outside, span});
  INFO(name);
  CHECK_THAT(verdict.harm, Catch::Equals(""));
  CHECK_THAT(verdict.missing_from_profile, Catch::Equals(""));
}

/// A round tries three ways under each event, and the next round the next three. The quick form tries four ways under
/// `cpu`, and one under each other event. Which ones differs from case to case.
void check_round(const Subject& subject, std::size_t turn) {
  std::vector<Trial> trials{{"cpu", Way::launched, false},  {"cpu", Way::attached, true},
                            {"cpu", Way::preloaded, false}, {"cpu", Way::attached_before_it_begins, true},
                            {"cpu", Way::launched, true},   {"cpu", Way::attached, false},
                            {"cpu", Way::preloaded, true},  {"cpu", Way::idle_then_started, false}};
  std::erase_if(trials, [&](const Trial& trial) { return subject.needs_one_thread && trial.way >= Way::attached; });
  for (const std::string event : {"cpu", "wall", "alloc", "lock"}) {
    const std::size_t count = full_rounds() > 0 ? 3 : event == "cpu" ? 4 : 1;
    for (std::size_t i = 0; i < count; ++i) {
      const Trial& trial = trials[(turn * count + i) % trials.size()];
      check_trial(subject, {event, trial.way, trial.fast});
    }
  }
  // At the default interval, most cases would end before their first trace.
  for (std::size_t i = 0; exists_here(Event::trace) && i < (full_rounds() > 0 ? 3 : 1); ++i)
    check_trial(subject, {"trace", trials[(turn + 3 * i) % trials.size()].way, true});
  // From outside, it tries one way in the quick form, and both in a round. A perf event never samples a thread that
  // ends within one interval, so the interval is short. Stops miss short threads at any, so they need only do no harm.
  Subject unharmed = subject;
  unharmed.work.clear();
  static const bool has_perf_events = stacktap({"run", "--outside", "-f", "p.txt", "--", "true"}).status == 0;
  for (const Way way : {Way::launched, Way::attached}) {
    if (full_rounds() == 0 && (way == Way::launched) != (turn % 2 == 0)) continue;
    if (has_perf_events) check_trial(subject, {"cpu", way, true, "outside"});
    if (full_rounds() > 0) check_trial(unharmed, {"cpu", way, true, "outside=stops"});
  }
}

void check_every_way(const std::vector<Subject>& subjects) {
  REQUIRE(!subjects.empty());
  for (const Subject& subject : subjects) {
    check_trial(subject, {"cpu", Way::unprofiled, false});
    const std::size_t first_turn = std::hash<std::string>()(subject.command.back()) % 8;
    for (int round = 0; round < std::max(full_rounds(), 1); ++round) check_round(subject, first_turn + round);
  }
}

const std::set<std::string> kNamedTopics{"runtime", "bindings", "locks", "threads", "signals", "processes", "limits"};

/// Without those that need root.
std::vector<Subject> topic(const std::string& name) {
  std::vector<Subject> subjects = cases_of("corpus").at(name);
  std::erase_if(subjects, [](const Subject& subject) { return subject.needs_root; });
  return subjects;
}

TEST_CASE("corpus: the loader, the unwinder and the allocator") { check_every_way(topic("runtime")); }
TEST_CASE("corpus: libraries with functions of their own") { check_every_way(topic("bindings")); }
TEST_CASE("corpus: locks and waits") { check_every_way(topic("locks")); }
TEST_CASE("corpus: threads and stacks") { check_every_way(topic("threads")); }
TEST_CASE("corpus: signals") { check_every_way(topic("signals")); }
TEST_CASE("corpus: children, exec and endings") { check_every_way(topic("processes")); }
TEST_CASE("corpus: limits and sandboxes") { check_every_way(topic("limits")); }

TEST_CASE("corpus: fibers, plugins and the remaining topics") {
  check_every_way(
      {{.command = {target("corpus_fibers"), "small_fibers"}}, {.command = {target("corpus_plugin_host"), "c"}}});
  for (const auto& [name, subjects] : cases_of("corpus")) {
    if (!kNamedTopics.contains(name)) check_every_way(topic(name));
  }
}

TEST_CASE("corpus: pointers to functions") {
  check_every_way(cases_of("corpus_pointers").at("pointers"));
  for (const std::string variant : {"no_plt", "no_pie", "large"}) {
    check_every_way(
        {{.command = {target("corpus_pointers_" + variant), "compares_stored_pointers"}, .allocates = true}});
  }
}

TEST_CASE("corpus: what only root can do") {
  SKIP_UNLESS(geteuid() == 0, "needs root");
  std::vector<Subject> chosen;
  for (const auto& [name, subjects] : cases_of("corpus")) {
    std::ranges::copy_if(subjects, std::back_inserter(chosen), &Subject::needs_root);
  }
  check_every_way(chosen);
}

TEST_CASE("corpus: a program that locks its memory") {
  rlimit lockable{};
  REQUIRE(getrlimit(RLIMIT_MEMLOCK, &lockable) == 0);
  SKIP_UNLESS(lockable.rlim_cur == 8U << 20U, "the limit on locked memory is not the usual 8 MB");
  check_every_way({{.command = {target("corpus_locker"), "mlockall"}, .loss = "locked its memory"}});
}

/// For a program that is built only where its language's tools, or its library, are installed.
void check_if_built(const std::string& file, const std::vector<Subject>& subjects) {
  SKIP_UNLESS(std::filesystem::exists(target(file)), file << " was not built: install scripts/packages/test.txt");
  check_every_way(subjects);
}

TEST_CASE("corpus: other allocators, sanitizers and unwinders") {
  for (const std::string program : {"corpus_jemalloc", "corpus_tcmalloc", "corpus_mimalloc", "corpus_asan"}) {
    check_if_built(program, {{.command = {target(program), "allocations"}, .allocates = true},
                             {.command = {target(program), "forks"}}});
  }
  // A lazy slot could get the program's allocator, glibc's or the plugin's.
  check_if_built("corpus_jemalloc",
                 {{.command = {target("corpus_jemalloc"), "deep_plugin_links_an_allocator"}, .allocates = true}});
  const std::string unwinder = target("corpus_unwind");
  check_if_built("corpus_unwind", {{.command = {unwinder, "exceptions"}}});
#ifdef __x86_64__  // On aarch64 this fails unprofiled too: libunwind 1.6 cannot read the CFI of signed returns.
  check_if_built("corpus_unwind", {{.command = {unwinder, "own_backtraces"}}});
#endif
}

TEST_CASE("corpus: Go") { check_if_built("corpus_go", {{.command = {target("corpus_go"), "go"}}}); }
TEST_CASE("corpus: Rust") { check_if_built("corpus_rust", {{.command = {target("corpus_rust"), "rust"}}}); }
TEST_CASE("corpus: Java") {
  check_if_built("Faults.class",
                 {{.command = {"java", "-XX:-UsePerfData", "-cp", target(""), "Faults", "java"}, .work = "deflate"}});
}
TEST_CASE("corpus: JavaScript") {
  check_if_built("event_loop.js", {{.command = {"node", target("event_loop.js"), "node"}, .work = "deflate"}});
}

}  // namespace
}  // namespace stacktap::test
