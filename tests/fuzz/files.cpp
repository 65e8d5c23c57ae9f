// The readers of files: any bytes are refused with a message, or give a profile that every output can write.
#include <protozero/exception.hpp>
#include <sstream>

#include "report/imports/readers.h"
#include "report/model/labels.h"
#include "tests/fuzz/targets.h"
#include "tests/report/profile_builder.h"
#include "tests/report/recording_bytes.h"

namespace stacktap::fuzz {
namespace {

using namespace report;
using namespace report::testing;

template <typename Act>
void unless_refused(Act act) {
  try {
    act();
  } catch (const std::runtime_error&) {
    return;
  } catch (const std::invalid_argument&) {
    return;
  }
}

void check_indexes(const Profile& profile) {
  const Run& run = profile.run;
  const auto is_in = [](Index index, const auto& table) { return index == kNone || index < table.size(); };
  for (const Location& location : profile.locations) {
    require(is_in(location.module, profile.modules) && !location.functions.empty(), "a location is whole");
    require(location.lines.empty() || location.lines.size() == location.functions.size(), "each frame has a line");
    for (const Index function : location.functions) require(function < profile.functions.size(), "a function exists");
  }
  for (Index node = 0; node < run.stacks.size(); ++node) {
    const auto [location, parent] = run.stacks[node];
    require(location < profile.locations.size() && (parent == kNone || parent < node), "the stacks are a tree");
  }
  for (const auto* totals : {&run.totals, &run.waits, &run.heap.places}) {
    for (const Total& total : *totals) {
      require(is_in(total.stack, run.stacks) && is_in(total.thread, run.threads) && is_in(total.labels, run.labels) &&
                  is_in(total.trace, run.traces) && (totals != &run.totals || total.event < run.events.size()),
              "a total's indexes are in range");
    }
  }
  for (const report::Thread& thread : run.threads) require(is_in(thread.process, run.processes), "a process exists");
  for (const TimedSample& sample : run.timeline) require(sample.total < run.totals.size(), "a total exists");
  require(std::ranges::is_sorted(run.timeline, {}, &TimedSample::time), "the timeline is in order");
  for (const Usage& usage : run.activity.usages) {
    require(usage.start < usage.end && (usage.subject != Subject::thread || usage.id < run.activity.threads.size()) &&
                (usage.subject != Subject::process || usage.id < run.activity.processes.size()),
            "a usage is sound");
  }
}

/// It has every kind of fact.
Profile eventful_profile() {
  Profile profile = make_profile({{"main|f at /a.c:3", 4, 16}, {"main|a.so`g", 3, 12, 1}, {"[truncated]", 2, 8, 2}});
  Run& run = profile.run;
  run.duration = 10 * kMillisecond;
  run.events.push_back({"lock", "nanoseconds", 1000, "hooks", {{"table_full", "Raise -b.", 1}}});
  run.events.push_back({kLiveBytes, "bytes"});
  run.labels = {{{kStateLabel, kSleeping}}};
  run.totals[1].event = 1;
  run.totals[1].labels = run.totals[0].trace = run.processes[0].image = 0;
  run.totals.push_back({2, 0, 0, kNone, 1, 64});
  run.stretches = run.traces = {{0}};
  run.waits = {{.stack = 0, .labels = 0, .samples = 1}};
  run.heap = {
      true, false, {{.stack = 0}}, {{0, 0, Lifetime::kNotFreed, 1, 64}, {0, 0, 5'000'000, 1, 7}}, {{1000, 9, 9}}};
  run.activity = {{2, 1 << 30, "6.1", 3},
                  {{.pid = 10, .name = "app", .known = 3}},
                  {{0, 10, "main"}},
                  {{0, 2'000'000, Subject::thread, 0, {{1'000'000}}}, {0, 9'000'000, Subject::cpu, 1, {{5000}}}}};
  return profile;
}

std::vector<std::string> recording_seeds() {
  Profile profile = eventful_profile();
  std::vector<std::string> seeds = {recording_of(parts_of(profile, {5 * kMillisecond}))};
  seeds.push_back(unpacked(seeds[0]));
  profile.run.spans = {{"f", SpanMethod::api, {{3 * kMillisecond, kMillisecond, 0, 0, 0}}, {{100, 2}}, 1}};
  seeds.push_back(unpacked(recording_of(parts_of(profile, {2 * kMillisecond, 6 * kMillisecond}))));
  seeds.push_back(unpacked(encode_recording(profile)));
  seeds.push_back(gunzip(contents_of(TESTS_DIR "/report/version-1.stacktap")));
  return seeds;
}

/// A changed byte would only fail a checksum, so most inputs get theirs mended. The size picks how it is read.
void fuzz_recording(std::string_view input) {
  const std::string bytes = input.size() % 8 == 0 ? std::string(input) : with_checksums(std::string(input));
  const std::array<ReadPlan, 3> plans{
      {{}, {.window = {{1'000'000, 4'000'000}}}, {.most_timed_samples = 2, .most_usages = 1}}};
  unless_refused([&] {
    if (!has_label(bytes)) return check_profile(decode_recording(bytes), input);
    const RecordingFile file(read_from(bytes), bytes.size());
    check_profile(file.read(plans[bytes.size() % plans.size()], bytes.size(), [](const std::string&) {}), input);
  });
}

Target text_target(const char* name, Profile (*read)(LineReader&), std::vector<std::string> seeds) {
  const auto run = [read](std::string_view input) {
    static Unpacker nothing_more(source_of(""));
    LineReader lines(std::string(input), nothing_more);
    unless_refused([&] { check_profile(read(lines), input); });
  };
  return {name, run, std::move(seeds)};
}

void fuzz_pprof(std::string_view input) {
  try {
    unless_refused([&] { check_profile(read_pprof(input, input.size()), input); });
  } catch (const protozero::exception&) {
    return;
  }
}

}  // namespace

void check_profile(const Profile& profile, std::string_view input) {
  check_indexes(profile);
  // A report takes a hundred times as long as reading does.
  constexpr std::size_t kInputsPerReport = 64;
  const std::size_t hash = std::hash<std::string_view>()(input);
  if (hash % kInputsPerReport != 0 && std::getenv("FUZZ_EVERY_REPORT") == nullptr) return;
  const auto outputs = output_names();
  const std::size_t choice = hash / kInputsPerReport;
  ReportOptions options{.output = std::string(outputs[choice % outputs.size()])};
  if (choice / outputs.size() % 4 == 0) options.time = {.from = "1ms", .to = "4ms"};
  if (!profile.run.events.empty()) options.event = profile.run.events[(choice >> 16U) % profile.run.events.size()].name;
  std::ostringstream out;
  unless_refused([&] { render(profile, options, out); });
}

std::vector<Target> file_targets() {
  const auto sample = [](const char* name) { return contents_of(TESTS_DIR "/formats/samples/" + std::string(name)); };
  const std::string branches =
      "PERF_RECORD_MMAP2 7/7: [0x5000(0x1000) @ 0x1000 <ab12>]: r-xp /no/app\n"
      " 5030 0x5030/0x5010/P/-/-/1 0x5020/0x5028/M/-/-/3\n\n\t5010\n\t5040\n 0x5008/0x5010/P/-/-/0\n";
  const std::string bare_frames = "\n\t10 f+0x1 (/a)\n  a.c:3 (inlined)\n\t20 main (/a)\n\tmain+0x10:\n\n\t30 g (/a)\n";
  const std::string pprof = testing::report(eventful_profile(), {.output = "pprof"});
  const auto any_format = [](std::string_view input) {
    unless_refused([&] { check_profile(decode_recording(input), input); });
  };
  return {{"recording", fuzz_recording, recording_seeds()},
          {"pprof", fuzz_pprof, {gunzip(pprof)}},
          text_target("folded", read_folded, {sample("stacks.folded"), "a;b_[k] 0.5\n[t tid=3];c`d 1 2\n"}),
          text_target("perf-script", read_perf_script, {sample("perf-script.txt"), bare_frames}),
          text_target("branch-stacks", read_branch_stacks, {branches}),
          text_target("macos-sample", read_macos_sample, {sample("macos-sample.txt")}),
          {"any-format",
           any_format,
           {sample("stacks.folded"), sample("perf-script.txt"), sample("macos-sample.txt"), branches, pprof,
            std::string("\xff\xfe"
                        "a\0 \0"
                        "1\0\n\0",
                        10),
            "_ZN1a1bEv;_RNvC1a1b 1\n"}}};
}

}  // namespace stacktap::fuzz
