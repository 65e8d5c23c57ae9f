// How reports and imports scale.
#include <fmt/core.h>

#include <fstream>
#include <random>

#include "report/model/total_table.h"
#include "tests/bench/figure.h"
#include "tests/bench/measuring.h"
#include "tests/bench/sections.h"
#include "tests/page/profiles.h"

namespace stacktap::bench {
namespace {

constexpr double kAboutTenTimes = 13;

Effort report_on(const std::string& file, const Arguments& options = {}) {
  const Arguments command = Arguments{test::helper(), "report", "-f", "/dev/null", file} + options;
  return std::ranges::min(effort_of(command), effort_of(command), {}, &Effort::seconds);
}

/// `effort(scale)` at 1 and at 10.
void print_growth(const std::string& name, Target target, const std::function<Effort(std::size_t)>& effort) {
  const Effort small = effort(1);
  print({name, small.seconds, "s", {}, target});
  const Effort large = effort(10);
  print({"ten times that", large.seconds, "s", {"before", small.seconds}, times_peer(kAboutTenTimes)});
  print({"its memory", large.megabytes, "MB", {"before", small.megabytes}, times_peer(kAboutTenTimes)});
}

void save(const report::Profile& profile, const std::string& file) {
  std::ofstream(file) << report::encode_recording(profile);
}

/// As the recorder writes them: in parts of 5 s, with a reading of each thread and CPU every 100 ms.
void save_busy_hours(std::uint64_t hours, const std::string& file) {
  constexpr report::Index kThreads = 16;
  constexpr std::uint64_t kPart = 5'000'000'000;
  constexpr std::uint64_t kInterval = 4'000'000;
  constexpr std::uint64_t kReading = 100'000'000;
  report::Profile part = report::testing::large_profile(2000, 0);
  report::Run& run = part.run;
  const std::vector<report::Total> stacks = run.totals;
  run.processes = {{10, "app", 0}};
  run.threads.clear();
  run.activity = {{kThreads, 1U << 30U, "6.1"}, {{.pid = 10, .name = "app", .known = 0xf}}};
  for (int tid = 100; run.threads.size() < kThreads; ++tid) {
    run.threads.push_back({0, tid, "pool"});
    run.activity.threads.push_back({0, tid, "pool"});
  }
  std::mt19937 random;
  report::RecordingWriter writer;
  std::ofstream out(file);
  for (std::uint64_t start = 0, end = hours * 720 * kPart; start < end; start += kPart) {
    run.duration = start + kPart;
    report::TotalTable totals;
    run.timeline.clear();
    for (std::uint64_t time = start; time < run.duration; time += kInterval / kThreads) {
      report::Total total = stacks[random() % (1 + random() % stacks.size())];
      total.thread = total.stack % kThreads;
      total.samples = 1;
      total.weight = kInterval * 3 / 4 + random() % (kInterval / 2);
      run.timeline.push_back({time, total.weight, totals.add(total), total.thread});
    }
    run.totals = std::move(totals).take();
    run.activity.usages.clear();
    for (std::uint64_t time = start; time < run.duration; time += kReading) {
      for (report::Index id = 0; id < kThreads; ++id) {
        report::Usage usage{time, time + kReading, report::Subject::thread, id};
        usage.counts[report::Metric::queued] = random() % kInterval;
        usage.counts[report::Metric::cpu] = kReading - usage.counts[report::Metric::queued];
        run.activity.usages.push_back(usage);
        usage = {time, time + kReading, report::Subject::cpu, id};
        usage.counts[report::Metric::interrupts] = 25 + random() % 10;
        run.activity.usages.push_back(usage);
      }
    }
    const report::RecordingWriter::Chunk chunk = writer.encode(part, run.duration == end);
    out << chunk.tables << chunk.samples;
  }
}

/// Ten megabytes of text. `stack(frames)` gives one sample's lines.
std::string imported_text(const std::function<std::string(const Arguments&)>& stack) {
  std::mt19937 random;
  std::geometric_distribution<unsigned> callee(0.75);
  std::string text;
  while (text.size() < 10'000'000) {
    Arguments frames(10 + random() % 31);
    unsigned function = 0;
    for (std::string& frame : frames)
      frame = fmt::format("engine::stage_{}", function = (function * 31 + 1 + callee(random)) % 5000);
    text += stack(frames);
  }
  return text;
}

void print_import(const std::string& format, const std::string& part) {
  print_growth("reading 100 MB of " + format, at_most(0.5), [&](std::size_t scale) {
    const test::Scratch scratch;
    {
      std::ofstream file(scratch / "text");
      for (std::size_t copy = 0; copy < 10 * scale; ++copy) file << part;
    }
    return report_on(scratch / "text", {"-o", "summary"});
  });
}

}  // namespace

void report_section() {
  print_growth("report on 1,000,000 samples of 100,000 stacks", at_most(1), [](std::size_t scale) {
    const Recording recording;
    save(report::testing::large_profile(100'000 * scale, 1'000'000 * scale), recording.file());
    return report_on(recording.file());
  });
}

void range_section() {
  const auto measure = [](std::uint64_t hours) {
    const Recording recording;
    save_busy_hours(hours, recording.file());
    const Effort minute = report_on(recording.file(), {"--from", "30m", "--to", "31m"});
    return std::pair(minute, effort_of({test::helper(), "report", "-f", "/dev/null", recording.file()}));
  };
  const auto [minute, overview] = measure(1);
  print({"a minute out of an hour of 16 busy threads", minute.seconds, "s", {}, at_most(0.3)});
  print({"its memory", minute.megabytes, "MB", {}, at_most(100)});
  const auto [minute_of_ten, overview_of_ten] = measure(10);
  print({"the same minute out of ten hours", minute_of_ten.seconds, "s", {"of one", minute.seconds}, times_peer(1.5)});
  print({"its memory", minute_of_ten.megabytes, "MB", {"of one", minute.megabytes}, times_peer(1.5)});
  print({"the overview of the ten hours",
         overview_of_ten.seconds,
         "s",
         {"of one", overview.seconds},
         times_peer(kAboutTenTimes)});
  print({"its memory", overview_of_ten.megabytes, "MB", {"of one", overview.megabytes}, at_most(300)});
}

void import_section() {
  print_import("folded stacks", imported_text([](const Arguments& frames) {
                 std::string line = "main";
                 for (const std::string& frame : frames) line += ";" + frame;
                 return line + " 3\n";
               }));
  print_import("perf script", imported_text([](const Arguments& frames) {
                 std::string lines = "worker  400/402 [001] 10.000100:    1000000 cpu-clock: \n";
                 for (auto frame = frames.rbegin(); frame != frames.rend(); ++frame)
                   lines += "\t    55d0000011a0 " + *frame + "+0x10 (/srv/app)\n";
                 return lines + "\n";
               }));
}

void merge_section() {
  const test::Scratch directory;
  report::Profile profile = report::testing::large_profile(2000, 15'000);
  Numbers megabytes;
  for (int file = 1; file <= 1000; ++file) {
    profile.run.start_time += static_cast<std::int64_t>(profile.run.duration);
    save(profile, directory / fmt::format("{}.stacktap", file));
    if (file == 100 || file == 1000) megabytes.push_back(report_on(directory.path()).megabytes);
  }
  print({"memory to merge 1,000 recordings", megabytes[1], "MB", {"100 of them", megabytes[0]}, times_peer(1.2)});
}

}  // namespace stacktap::bench
