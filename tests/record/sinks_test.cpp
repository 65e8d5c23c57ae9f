// Each sink by itself, and the trigger.
#include <sys/wait.h>

#include "attach/serve/served_profiles.h"
#include "record/recorder/trigger.h"
#include "record/sinks/spike_files.h"
#include "report/model/labels.h"
#include "tests/record/fake_agent.h"
#include "tests/report/profile_builder.h"
#include "tests/support/process.h"

namespace stacktap::test {
namespace {

constexpr std::int64_t kEpoch = 1'700'000'000 * kSecond;

/// Ten seconds of a process that allocates 100 bytes, and has `live` of them.
report::Profile period_at(std::uint64_t seconds, pid_t pid = 10, std::uint64_t live = 0) {
  report::Profile profile = report::testing::make_profile({{"main|work", 1, 4}});
  report::Run& run = profile.run;
  run.command = "app " + std::to_string(pid);
  run.start_time = kEpoch + static_cast<std::int64_t>(seconds * kSecond);
  run.duration = 10 * kSecond;
  for (report::Process& process : run.processes) process.pid = pid;
  run.events.insert(run.events.end(), {{"alloc", "bytes"}, {report::kLiveBytes, "bytes"}});
  run.totals.push_back({1, run.totals[0].stack, 0, report::kNone, 1, 100});
  run.totals.push_back({2, run.totals[0].stack, 0, report::kNone, 1, live});
  return profile;
}

TEST_CASE("the recent periods cover a minute, or as much as is asked for") {
  RecentPeriods recent;
  for (std::uint64_t start = 0; start < 200; start += 10) recent.take(period_at(start));
  CHECK(recent.with(period_at(200)).run.duration == 70 * kSecond);
  CHECK(recent.with(period_at(200), 35 * kSecond).run.duration == 30 * kSecond);
  CHECK(recent.with(period_at(400), 60 * kSecond).run.duration == 10 * kSecond);
}

TEST_CASE("a series keeps its newest files, and tells of those that it could not write") {
  const Scratch scratch;
  std::filesystem::create_directory(scratch / "in");
  FileSeries files({.file = scratch / "in/%p-%n.json"}, 2);
  files.set_pid(7);
  files.take(period_at(0));
  std::filesystem::rename(scratch / "in", scratch / "away");
  files.take(period_at(10));
  CHECK(files.files_lost() == 1);
  CHECK_THAT(files.trouble(), Catch::Contains("No such file"));
  std::filesystem::rename(scratch / "away", scratch / "in");
  files.take(period_at(20));
  files.finish(period_at(30));
  files.finish(period_at(30));

  CHECK(files.trouble().empty());
  CHECK_THAT(read_file(scratch / "in/7-000003.json"), Catch::Contains("The file before this one could not"));
  CHECK(std::filesystem::exists(scratch / "in/7-000004.json"));
  CHECK(std::distance(std::filesystem::directory_iterator(scratch / "in"), {}) == 2);
}

TEST_CASE("a spike and a bad end are saved with the seconds before them, and a good end is not") {
  const Scratch scratch;
  FileSeries files({.file = scratch / "spike.stacktap"}, 0);
  RecentPeriods recent;
  recent.take(period_at(0));
  SpikeFiles spikes("cpu>80%", files, recent);
  spikes.watch({9, 10});
  report::Profile last = period_at(10);
  const auto [status, has_spike, cause] =
      GENERATE(table<int, bool, std::string>({{0, true, "cpu>80%"},
                                              {SIGSEGV, false, "10 was killed by signal 11"},
                                              {3 << 8, false, "status 3"},
                                              {0, false, ""}}));
  last.run.activity = {.machine = {.cpus = 1}, .processes = {{.pid = 10, .end = kSecond, .status = status}}};
  if (has_spike) spikes.begin_spike();
  spikes.finish(last);

  REQUIRE(std::filesystem::is_empty(scratch.path()) == cause.empty());
  if (cause.empty()) return;
  const report::Run saved = report::decode_recording(read_file(scratch / "spike.stacktap")).run;
  CHECK(saved.duration == 15 * kSecond);
  CHECK_THAT(saved.notes.back(), Catch::Contains(cause));
}

TEST_CASE("a trigger fires once for a spike, and again for the next") {
  Trigger trigger(TriggerCondition::parse("cpu > 50%"));
  std::uint64_t time = 0;
  std::uint64_t cpu = 0;
  const auto firings = [&](std::uint64_t percent, std::uint64_t tenths) {
    int count = 0;
    for (; tenths > 0; --tenths) count += trigger.fires(time += kSecond / 10, cpu += percent * kMillisecond) ? 1 : 0;
    return count;
  };
  CHECK(firings(40, 20) == 0);
  CHECK(firings(90, 20) == 1);
  // A busy thread that shares its CPU gets more in one moment and less in the next.
  CHECK(firings(45, 8) + firings(90, 8) + firings(0, 6) + firings(90, 8) == 0);
  CHECK(firings(0, 100) == 0);
  CHECK(firings(90, 20) == 1);
}

TEST_CASE("a trigger on memory measures what is resident") {
  Targets targets(store_for({Event::cpu}));
  const Sleeper child;
  announce(targets.store, child.pid());
  targets.processes.update();
  REQUIRE(eventually([&] { return proc::Status(child.pid()).state() == 'S'; }));
  const std::string half = std::to_string(proc::Status(child.pid()).number("VmRSS") / 2) + "k";
  CHECK(Trigger(TriggerCondition::parse("rss>" + half)).fires(targets.processes));
  CHECK_FALSE(Trigger(TriggerCondition::parse("rss>4G")).fires(targets.processes));
}

TEST_CASE("after a restart, serve shows the new process alone, and its sums go on") {
  ServedProfiles served;
  served.take(period_at(0, 10, 50));
  const auto across = served.begin_span();
  served.finish(period_at(10, 10, 60));
  served.take(period_at(30, 20, 7));

  const report::Run minute = served.last_minute().run;
  CHECK(minute.command == "app 20");
  CHECK(minute.duration == 10 * kSecond);
  CHECK(weight_of(minute, report::kLiveBytes) == 7);
  CHECK(weight_of(served.end_span(across).value_or(report::Profile()).run, report::kLiveBytes) == 7);
  const report::Run sums = served.since_start().run;
  CHECK(weight_of(sums, "alloc") == 300);
  CHECK(weight_of(sums, report::kLiveBytes) == 7);
  CHECK(sums.start_time == kEpoch + 40 * static_cast<std::int64_t>(kSecond));
  CHECK(sums.duration == 0);

  for (std::uint64_t start = 40; start < 200; start += 10) served.take(period_at(start, 20));
  CHECK(served.last_minute().run.duration == 60 * kSecond);
  CHECK_FALSE(served.end_span(served.begin_span()));
}

}  // namespace
}  // namespace stacktap::test
