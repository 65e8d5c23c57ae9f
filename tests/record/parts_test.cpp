// The recorder's parts, and the journal that holds them.
#include <sys/stat.h>

#include <future>
#include <random>

#include "record/recorder/recorder.h"
#include "record/sinks/growing_mark.h"
#include "record/sinks/output.h"
#include "tests/record/fake_agent.h"
#include "tests/support/process.h"

namespace stacktap::test {
namespace {

/// Fills a part of the store with totals that differ by their tag, and waits until the recorder has taken it.
void fill_part(Recorder& recorder, std::uint64_t weight) {
  const store::Store& store = recorder.targets.store;
  const std::uint32_t before = store.part();
  for (std::uint64_t tag = 0; tag < 2000; ++tag)
    store.add_sample(account_in(store, Event::cpu, tag << 8U), weight, now(), 0);
  while (store.part() == before) recorder.work(-1, 0);
}

/// A second of a run, with so many samples at random times that they take room in a file.
report::Profile part_of_run(std::uint64_t second, std::uint64_t samples) {
  report::Profile part{.run = {.command = "app",
                               .start_time = 1'700'000'000 * static_cast<std::int64_t>(kSecond),
                               .duration = (second + 1) * kSecond,
                               .events = {{"cpu", "nanoseconds"}},
                               .stacks = {{0}},
                               .totals = {{.stack = 0, .samples = samples}}},
                       .functions = {{"work"}},
                       .locations = {{.functions = {0}}}};
  std::mt19937_64 random(second);
  for (std::uint64_t sample = 0; sample < samples; ++sample) {
    part.run.timeline.push_back({second * kSecond + sample * kSecond / samples, random() >> 24U, 0, 0});
    part.run.totals[0].weight += part.run.timeline.back().weight;
  }
  return part;
}

report::Run run_in(const std::string& file) { return report::decode_recording(read_file(file)).run; }

ino_t inode_of(const std::string& file) {
  struct stat status {};
  stat(file.c_str(), &status);
  return status.st_ino;
}

TEST_CASE("the parts of a period add up to it, and none is in the next period") {
  Recorder recorder(store_for({Event::cpu}));
  fill_part(recorder, 100);
  recorder.drop_period();
  for (std::uint64_t weight = 1; weight <= 3; ++weight) fill_part(recorder, weight);
  CHECK(recorder.targets.store.samples() == 6000);
  std::uint64_t seen = 0;
  recorder.look([&](const Period& so_far) { seen = weight_of(so_far.profile().run, "cpu"); });
  fill_part(recorder, 4);

  const report::Run run = recorder.finish().profile().run;
  CHECK(seen == 12'000);
  CHECK(weight_of(run, "cpu") == 20'000);
  CHECK(run.timeline.size() == 8000);
  CHECK(run.events.at(0).losses.empty());
  CHECK(run.notes.empty());
}

TEST_CASE("a recording that was finished goes on, whether it is short or long") {
  const std::uint64_t samples = GENERATE(10, 200'000);
  const Scratch scratch;
  const std::string file = scratch / "out.stacktap";
  const Output output({.file = file}, -1);
  Journal journal;
  for (const std::uint64_t second : {0, 1}) journal.add(part_of_run(second, samples), output.journal_place());
  CHECK(run_in(file).notes.size() == 1);
  const ino_t first = inode_of(file);

  output.write_and_keep({journal, part_of_run(2, 5)});
  CHECK(run_in(file).timeline.size() == 2 * samples + 5);
  CHECK(run_in(file).notes.empty());
  CHECK((inode_of(file) == first) == (samples > 10));

  journal.add(part_of_run(2, 0), output.journal_place());
  CHECK(run_in(file).notes.empty());
  journal.add(part_of_run(3, 7), output.journal_place());
  CHECK(run_in(file).timeline.size() == 2 * samples + 7);
  CHECK(run_in(file).notes.size() == 1);
  output.write_and_keep({journal, part_of_run(4, 1)});
  CHECK(run_in(file).timeline.size() == 2 * samples + 8);
  CHECK(run_in(file).notes.empty());
}

TEST_CASE("a reader waits for the end of a recording whose program has ended, and for no other") {
  const Scratch scratch;
  const std::string file = scratch / "out.stacktap";
  const Output output({.file = file}, -1);
  Sleeper program;
  report::Profile first = part_of_run(0, 1);
  first.run.activity = {.machine = {.cpus = 1}, .processes = {{.pid = program.pid()}}};
  Journal journal;
  journal.add(first, output.journal_place());
  REQUIRE(std::async(std::launch::async, await_last_part, file).wait_for(20s) == std::future_status::ready);

  program.end();
  auto read = std::async(std::launch::async, [&] { return await_last_part(file), run_in(file); });
  CHECK(read.wait_for(100ms) == std::future_status::timeout);
  output.write_and_keep({journal, part_of_run(1, 2)});
  CHECK(read.get().timeline.size() == 3);
}

TEST_CASE("a recording that is removed while it grows is whole at the end") {
  const std::uint64_t samples = GENERATE(10, 400'000);
  const Scratch scratch;
  const std::string file = scratch / "out.stacktap";
  const Output output({.file = file}, -1);
  Journal journal;
  journal.add(part_of_run(0, samples), output.journal_place());
  REQUIRE(unlink(file.c_str()) == 0);
  journal.add(part_of_run(1, 3), output.journal_place());
  output.write_and_keep({journal, part_of_run(2, 5)});
  CHECK(run_in(file).timeline.size() == samples + 8);
}

TEST_CASE("a journal without a place is read back whole, from memory and from its scratch file") {
  const std::uint64_t samples = GENERATE(10, 400'000);
  Journal journal;
  for (const std::uint64_t second : {0, 1, 2}) journal.add(part_of_run(second, samples), {});
  const Period period(journal, part_of_run(3, 1));
  const Fd copy = period.as_file();
  lseek(copy.get(), 0, SEEK_SET);
  CHECK(report::decode_recording(copy.read_all()).run.timeline.size() == 3 * samples + 1);
  CHECK(period.profile().run.timeline.size() == 3 * samples + 1);
}

}  // namespace
}  // namespace stacktap::test
