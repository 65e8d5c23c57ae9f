// How reports and imports scale.
#include <fmt/core.h>

#include <fstream>
#include <random>

#include "tests/bench/figure.h"
#include "tests/bench/measuring.h"
#include "tests/bench/sections.h"
#include "tests/page/profiles.h"

namespace stacktap::bench {
namespace {

Effort report_on(const std::string& file, const Arguments& options = {}) {
  const Arguments command = Arguments{test::helper(), "report", "-f", "/dev/null", file} + options;
  return std::ranges::min(effort_of(command), effort_of(command), {}, &Effort::seconds);
}

/// `effort(scale)` at 1 and at 10.
void print_growth(const std::string& name, Target target, const std::function<Effort(std::size_t)>& effort) {
  constexpr double kAboutTenTimes = 13;
  const Effort small = effort(1);
  print({name, small.seconds, "s", {}, target});
  const Effort large = effort(10);
  print({"ten times that", large.seconds, "s", {"before", small.seconds}, times_peer(kAboutTenTimes)});
  print({"its memory", large.megabytes, "MB", {"before", small.megabytes}, times_peer(kAboutTenTimes)});
}

void save(const report::Profile& profile, const std::string& file) {
  std::ofstream(file) << report::encode_recording(profile);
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
  print_growth("a minute out of an hour of 16 busy threads", at_most(2), [](std::size_t scale) {
    constexpr std::uint64_t kStep = 250'000;  // 16 threads at 250 Hz.
    const Recording recording;
    {
      report::Profile profile = report::testing::large_profile(2000, 14'400'000 * scale);
      profile.run.duration = profile.run.timeline.size() * kStep;
      std::uint64_t time = 0;
      for (report::TimedSample& sample : profile.run.timeline) sample.time = std::exchange(time, time + kStep);
      save(profile, recording.file());
    }
    return report_on(recording.file(), {"--from", "30m", "--to", "31m"});
  });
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
