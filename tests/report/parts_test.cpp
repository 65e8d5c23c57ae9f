// A recording of many parts: joining, ranges, damage and thinning.
#include <fmt/core.h>

#include <catch2/catch.hpp>
#include <filesystem>
#include <set>

#include "report/analysis/kernel_counts.h"
#include "report/analysis/time/spikes.h"
#include "report/model/labels.h"
#include "report/model/thread_wait.h"
#include "tests/report/profile_builder.h"
#include "tests/report/recording_bytes.h"
#include "tests/support/property.h"

namespace stacktap::report::testing {
namespace {

using Catch::Contains;
using test::check_property;
using test::pick;

constexpr std::uint64_t kSecond = 1000 * kMillisecond;

void add_sample(Run& run, Index total, std::uint64_t time, std::uint64_t weight) {
  run.timeline.push_back({time, weight, total, 0});
  ++run.totals[total].samples;
  run.totals[total].weight += weight;
}

void add_usage(Run& run, Index thread, std::uint64_t start, std::uint64_t end) {
  run.activity.usages.push_back({start, end, Subject::thread, thread});
  run.activity.usages.back().counts[Metric::cpu] = (end - start) / 2000 * 1000;
}

/// Four stacks on a CPU, one that waits for a lock and one for unsampled time, all still empty.
Profile blank_run(std::uint64_t duration) {
  Profile profile = make_profile({{"main|parse at /src/a.c:3"},
                                  {"main|walk|walk at /src/a.c:9"},
                                  {"start|a.so`f", 0, 0, 1},
                                  {"[truncated]|b.so`b.so+0x10", 0, 0, 2},
                                  {"start|lock", 0, 0, 1},
                                  {"[unsampled]"}});
  Run& run = profile.run;
  run.duration = duration;
  run.events.push_back({"lock", "nanoseconds", 1000, "hooks"});
  run.labels = {{{"lock", "mutex"}}};
  run.totals[4].event = 1;
  run.totals[4].labels = 0;
  run.processes[0].image = 0;
  run.processes[1].image = 1;
  const KnownMetrics known(1);
  run.activity = {{2, 1 << 30, "6.1", known},
                  {{.pid = 10, .name = "app", .known = known}, {.pid = 20, .name = "child", .known = known}},
                  {{0, 10, "main"}, {0, 11, "worker"}, {1, 20, "child"}}};
  return profile;
}

Profile arbitrary_run() {
  Profile profile = blank_run(2 * kSecond);
  Run& run = profile.run;
  for (std::uint64_t time = 0; time < run.duration; time += (1 + pick(200)) * kMillisecond) {
    const auto total = static_cast<Index>(pick(5));
    add_sample(run, total, time, (1 + pick(total == 4 ? 900 : 8)) * kMillisecond);
  }
  run.totals[5].weight += pick(2) * 30 * kMillisecond;  // It has no times.
  for (Index thread = 0; thread < 3; ++thread) {
    for (std::uint64_t time = 0; time < run.duration;) {
      const std::uint64_t start = std::exchange(time, std::min(time + (1 + pick(900)) * kMillisecond, run.duration));
      add_usage(run, thread, start, time);
    }
  }
  run.events[0].losses = {{"table_full", "Raise -b.", 1 + pick(3)}};
  run.notes = {"A note."};
  run.spans = {{.name = "request", .method = SpanMethod::api, .untimed = pick(50)}};
  for (std::size_t call = pick(6); call > 0; --call)
    run.spans[0].calls.push_back({pick(2000) * kMillisecond, (1 + call) * kMillisecond, 0, 0, 0});
  return profile;
}

std::vector<std::uint64_t> arbitrary_cuts() {
  std::set<std::uint64_t> cuts;
  for (std::size_t count = pick(8); count > 0; --count) cuts.insert((1 + pick(1999)) * kMillisecond);
  return {cuts.begin(), cuts.end()};
}

/// The lines of many views, sorted: the order of equals follows that of the tables.
std::multiset<std::string> figures_of(const Profile& profile, const TimeOptions& time = {}) {
  std::multiset<std::string> lines;
  const auto add = [&](ReportOptions options) {
    options.time = time;
    for (std::string& line : split(report(profile, options), '\n')) lines.insert(std::move(line));
  };
  add({.output = "summary,collapsed,samples,activity", .total = true, .tree = {.threads = true}});
  add({.output = "collapsed,samples", .event = "lock", .total = true});
  // The number of samples behind waits has no times. A range apportions that of the parts that it reads.
  std::erase_if(lines, [](const std::string& line) { return line.starts_with("# Only "); });
  Profile narrowed = profile;
  narrow(narrowed, {.time = time});
  lines.insert(narrowed.run.notes.begin(), narrowed.run.notes.end());
  for (const Span& span : narrowed.run.spans) {
    lines.insert(fmt::format("{} untimed", span.untimed));
    for (const Call& call : span.calls) lines.insert(fmt::format("call {} {}", call.end, call.duration));
  }
  return lines;
}

/// The samples of each stack. A report would take most of the time of the tests that call this for every byte.
std::string collapsed(const Profile& profile, Index event = 0) {
  std::map<std::string, std::uint64_t> samples;
  for (const Total& total : profile.run.totals) {
    std::string frames;
    for (Index node = total.stack; node != kNone; node = profile.run.stacks[node].parent) {
      const Location& location = profile.locations[profile.run.stacks[node].location];
      frames.insert(0, profile.functions[location.functions[0]].name + (frames.empty() ? "" : ";"));
    }
    if (total.event == event && total.samples != 0) samples[frames] += total.samples;
  }
  std::string text;
  for (const auto& [frames, count] : samples) text += fmt::format("{} {}\n", frames, count);
  return text;
}

/// A sample every `step` in turn of the four stacks, and a usage for each hundred.
Profile steady_run(std::uint64_t samples, std::uint64_t step = kMillisecond) {
  Profile profile = blank_run(samples * step);
  for (std::uint64_t sample = 0; sample < samples; ++sample) {
    add_sample(profile.run, sample % 4, sample * step, step);
    if (sample % 100 == 0) add_usage(profile.run, 0, sample * step, (sample + 100) * step);
  }
  return profile;
}

std::vector<std::uint64_t> every(std::uint64_t step, const Profile& profile) {
  std::vector<std::uint64_t> cuts;
  for (std::uint64_t time = step; time < profile.run.duration; time += step) cuts.push_back(time);
  return cuts;
}

TEST_CASE("any split into parts reads back as the whole, and a range of it as that range of the whole") {
  check_property([] {
    const Profile whole = arbitrary_run();
    std::string recording = recording_of(parts_of(whole, arbitrary_cuts()));
    if (pick(4) == 0) recording = pick(2) == 0 ? unpacked(recording) : gzip(unpacked(recording));
    RC_ASSERT(figures_of(decode_recording(recording)) == figures_of(whole));

    const std::size_t from = pick(1999);
    const std::size_t to = from + 1 + pick(2100 - from);
    const TimeOptions time{.from = pick(2) == 0 ? fmt::format("{}ms", from) : fmt::format("-{}ms", 2000 - from),
                           .to = pick(5) == 0 ? "" : fmt::format("{}ms", to)};
    const Profile read = read_recording(read_from(recording), recording.size(), {.time = time});
    RC_ASSERT(figures_of(read, time) == figures_of(whole, time));
  });
}

TEST_CASE("a range reads little of a long recording, whether it was written in parts or at once") {
  const Profile whole = steady_run(600'000, 97'000);
  const std::string recording =
      GENERATE(true, false) ? encode_recording(whole) : recording_of(parts_of(whole, every(5 * kSecond, whole)));
  const TimeOptions time{.from = "30s", .to = "30.1s"};
  const Profile read = read_recording(read_from(recording), recording.size(), {.time = time});
  CHECK(read.run.timeline.size() < whole.run.timeline.size() / 4);
  CHECK(figures_of(read, time) == figures_of(whole, time));
  CHECK(decode_recording(recording).run.timeline.size() == whole.run.timeline.size());
}

TEST_CASE("a range over a directory is one of the merged run") {
  const std::filesystem::path directory = std::filesystem::temp_directory_path() / fmt::format("parts-{}", getpid());
  std::filesystem::create_directory(directory);
  Profile period = steady_run(2000);
  for (const char* name : {"a.stacktap", "b.stacktap", "c.stacktap"}) {
    std::ofstream(directory / name) << recording_of(parts_of(period, every(kSecond / 4, period)));
    period.run.start_time += 2 * kSecond;
  }
  const std::vector<std::string> paths = {directory};
  const Profile whole = read_profiles(paths, {.output = "samples"});
  for (const TimeOptions& time : {TimeOptions{.from = "1.9", .to = "2.3"}, TimeOptions{.from = "-2.1s"}}) {
    const Profile read = read_profiles(paths, {.time = time});
    CHECK(read.run.timeline.size() < whole.run.timeline.size() * 2 / 3);
    CHECK(figures_of(read, time) == figures_of(whole, time));
  }
  std::filesystem::remove_all(directory);
}

TEST_CASE("the latest part gives the names, the levels and the deadlock, even to a range before it") {
  const Profile whole = steady_run(400);
  std::vector<Profile> parts = parts_of(whole, every(100 * kMillisecond, whole));
  for (Index part = 0; part < parts.size(); ++part) {
    Run& run = parts[part].run;
    run.events.push_back({kLiveBytes, "bytes"});
    run.totals.push_back({2, run.totals[0].stack, 0, kNone, 1 + part, 100});
    run.labels = {labels_of(ThreadWait{.tid = 10, .object = std::to_string(part)})};
    run.waits = {{.stack = 0, .labels = 0, .samples = 1}, {.stack = 0, .samples = 2}};
    run.heap = {true, false, {{.stack = 0}}, {{0, 0, Lifetime::kNotFreed, 1, 10 + part}, {0, 0, 50'000'000, 1, 7}}};
    run.events[0].losses = {{"late", "", 2}};
    run.threads[1].name = part < 2 ? "early" : part == 2 ? "late" : "";
    run.processes[0].name = run.activity.processes[0].name = part < 2 ? "old" : "new";
  }
  const std::string recording = recording_of(parts);
  const Profile joined = decode_recording(recording);
  CHECK(collapsed(joined, 2) == "main;parse 4\n");
  CHECK(joined.run.events[0].losses.at(0).samples == 8);
  REQUIRE(joined.run.waits.size() == 2);
  CHECK(joined.run.waits[0].samples == 8);
  CHECK(thread_wait_of(joined.run, joined.run.waits[1].labels).object == "3");
  REQUIRE(joined.run.heap.lifetimes.size() == 2);
  CHECK(joined.run.heap.lifetimes[0].bytes == 28);
  CHECK(joined.run.heap.lifetimes[1].bytes == 13);
  for (const Profile& profile :
       {joined, read_recording(read_from(recording), recording.size(), {.time = {.to = "50ms"}})}) {
    CHECK(profile.run.threads.size() == 3);
    CHECK(profile.run.threads[1].name == "late");
    CHECK(profile.run.processes[0].name == "new");
    CHECK(profile.run.activity.processes.size() == 2);
  }
}

TEST_CASE("a later part can name generated code of its own process, and amend a location") {
  const auto part = [](const std::string& name, Index thread) {
    Profile profile = make_profile({{"main|" + name, 1, 1, thread}});
    profile.run.processes[0].image = 0;
    profile.run.processes[1].image = 1;
    profile.modules.push_back({ModuleKind::generated, "[jit]"});
    profile.locations[1].module = profile.functions[1].module = 1;
    profile.functions[1].named = name != "[jit]";
    return profile;
  };
  std::vector<Profile> parts = {part("[jit]", 0), part("[jit]", 2), part("hot", 0)};
  parts[2].locations[0].instruction = "\x90";
  parts[2].locations[0].spins = true;
  parts[2].modules[0].code = {{1, 2, 3}};
  const Profile joined = decode_recording(recording_of(parts));
  CHECK(collapsed(joined) == "main;[jit] 1\nmain;hot 2\n");
  CHECK((joined.locations[0].instruction == "\x90" && joined.locations[0].spins));
  CHECK(joined.modules[0].code.size() == 1);
}

TEST_CASE("samples that are taken back leave no trace, and an unfinished recording says how far it reaches") {
  const Profile whole = steady_run(400);
  const std::vector<Profile> parts = parts_of(whole, {200 * kMillisecond});
  RecordingWriter writer;
  RecordingWriter::Chunk chunk = writer.encode(parts[1], true);
  std::string file = chunk.tables;
  CHECK(decode_recording(file + chunk.samples).run.notes.empty());
  writer.take_back_samples();
  chunk = writer.encode(parts[0], false);
  file += chunk.tables + chunk.samples;
  CHECK_THAT(decode_recording(file).run.notes.at(0), Contains("unfinished") && Contains("0.2s"));
  chunk = writer.encode(parts[1], true);
  CHECK(chunk.tables.empty());
  CHECK(figures_of(decode_recording(file + chunk.samples)) == figures_of(whole));
}

TEST_CASE("a recording that is cut or damaged anywhere gives its whole parts with a warning, or an error") {
  // Each part has a function of its own, and so tables.
  const Profile whole = make_profile({{"main|a", 100, 100}, {"main|b", 100, 100}, {"main|c", 100, 100}});
  const std::string packed = recording_of(parts_of(whole, {100 * kMillisecond, 200 * kMillisecond}));
  const std::string recording = GENERATE(true, false) ? packed : unpacked(packed);
  const std::string all_stacks = collapsed(whole);
  std::set<std::string> outcomes;
  const auto check = [&](const std::string& bytes) {
    std::string warnings;
    Profile profile;
    try {
      profile = read_recording(read_from(bytes), bytes.size(), {}, [&](const std::string& text) { warnings += text; });
    } catch (const std::runtime_error&) {
      return;
    }
    const std::string stacks = collapsed(profile);
    if (stacks == all_stacks) return;
    const std::string note = profile.run.notes.at(0);
    if (warnings.empty() && note.find("unfinished") == std::string::npos) FAIL("no warning: " << note);
    outcomes.insert(stacks + note.substr(std::min(note.rfind(" from "), note.rfind(' '))));
  };
  for (std::size_t at = 0; at < recording.size(); ++at) {
    if (at > 200) check(recording.substr(0, at));
    std::string changed = recording;
    changed[at] ^= 0x10;
    check(changed);
    check(changed.erase(at, 1));
  }
  std::erase_if(outcomes, [](const std::string& outcome) { return outcome.find("[damaged]") != std::string::npos; });
  CHECK(outcomes == std::set<std::string>{
                        "main;a 100\n 0.1s.", "main;a 100\n disk.", "main;a 100\nmain;b 100\n 0.2s.",
                        "main;a 100\nmain;b 100\n disk.", "main;a 100\nmain;b 100\n from 0.2s to 2.0s.",
                        "main;a 100\nmain;c 100\n from 0.1s to 0.2s.", "main;b 100\nmain;c 100\n from 0.0s to 0.1s."});
}

TEST_CASE("a lost slice of a long timeline leaves the totals whole, and is named") {
  const Profile whole = steady_run(150'000);
  std::string recording = encode_recording(whole);
  if (GENERATE(true, false)) {
    recording.resize(recording.size() - 20);
  } else {
    recording[index_bodies(read_from(recording), recording.size()).bodies.at(4).offset + 20] ^= 1;
  }
  const Profile profile = decode_recording(recording);
  CHECK(collapsed(profile) == collapsed(whole));
  CHECK_THAT(profile.run.notes.at(0), Contains("lacks times and activity from"));
}

TEST_CASE("thinning keeps every sum and the spike, and says so") {
  Profile whole = steady_run(20'000);
  for (std::uint64_t time = 8 * kSecond; time < 9 * kSecond; time += kMillisecond / 4)
    add_sample(whole.run, 2, time, kMillisecond);
  std::ranges::stable_sort(whole.run.timeline, {}, &TimedSample::time);
  const std::string recording = recording_of(parts_of(whole, every(2 * kSecond, whole)));
  const Profile thin = RecordingFile(read_from(recording), recording.size())
                           .read({.most_timed_samples = 3000, .most_usages = 20}, recording.size(), {});
  CHECK(thin.run.timeline.size() <= 3000);
  CHECK(thin.run.activity.usages.size() <= 20);
  CHECK(collapsed(thin) == collapsed(whole));
  CHECK(add_up(thin.run.activity).program == add_up(whole.run.activity).program);
  CHECK(load_over_time(thin.run, 0, thin.run.duration) == load_over_time(whole.run, 0, whole.run.duration));
  const std::vector<Spike> spikes = find_spikes(thin, 0);
  REQUIRE(spikes.size() == 1);
  CHECK(spikes[0].start == 8 * kSecond);
  CHECK(spikes[0].end == 9 * kSecond);
  CHECK_THAT(thin.run.notes.at(0), Contains("thinned"));
}

TEST_CASE("a recording of format version 2 still opens, and merges with one of version 1") {
  CHECK(report(read_profiles(std::vector<std::string>{VERSION_2_RECORDING}), {}) == report(typical_profile(), {}));
  CHECK_THAT(report(read_profiles(std::vector<std::string>{VERSION_1_RECORDING, VERSION_2_RECORDING}), {}),
             Contains("350 samples"));
}

}  // namespace
}  // namespace stacktap::report::testing
