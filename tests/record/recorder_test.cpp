// The loop over sources and sinks.
#include "record/recorder/recorder.h"

#include <future>

#include "core/store/write_section.h"
#include "tests/record/fake_agent.h"

namespace stacktap::test {
namespace {

struct KeptPeriods final : Sink {
  void take(const report::Profile& period) override {
    gate.wait();
    threads.push_back(gettid());
    runs.push_back(period.run);
  }

  std::shared_future<void> gate = std::async([] {});
  std::vector<pid_t> threads;
  std::vector<report::Run> runs;
};

TEST_CASE("periods reach a sink in order, with no gap, and on another thread") {
  KeptPeriods sink;
  Recorder recorder(store_for({Event::cpu}));
  recorder.add_sink(sink);
  const store::Store& store = recorder.targets.store;
  for (std::uint64_t weight = 1; weight <= 3; ++weight) {
    store.add_sample(account_in(store, Event::cpu), weight, now(), 0);
    recorder.close_period();
  }
  CHECK(weight_of(recorder.finish().profile().run, "cpu") == 0);

  REQUIRE(sink.runs.size() == 3);
  for (std::size_t index = 0; index < 3; ++index) {
    const report::Run& run = sink.runs[index];
    CHECK(weight_of(run, "cpu") == index + 1);
    CHECK(run.timeline.size() == 1);
    CHECK(sink.threads[index] != gettid());
    if (index < 2) CHECK(sink.runs[index + 1].start_time == run.start_time + static_cast<std::int64_t>(run.duration));
  }
}

TEST_CASE("the timeline is in order, whichever CPU took a sample") {
  Recorder recorder(store_for({Event::cpu}));
  const store::Store& store = recorder.targets.store;
  for (const std::uint32_t time : {3, 2, 1})
    store.add_sample(account_in(store, Event::cpu), time, store.settings().start_time + time, time);
  const report::Run run = recorder.finish().profile().run;
  CHECK(run.timeline.size() == 3);
  CHECK(std::ranges::is_sorted(run.timeline, {}, &report::TimedSample::weight));
}

TEST_CASE("a sink that hangs does not hold up the sources") {
  struct Counted final : Source {
    void update() override { ++updates; }
    int updates = 0;
  };
  std::promise<void> gate;
  KeptPeriods sink;
  sink.gate = gate.get_future();
  Recorder recorder(store_for({Event::cpu}));
  recorder.add_sink(sink);
  const Counted& source = recorder.add_source<Counted>();
  std::size_t closed = 0;
  for (; closed < 100 && !recorder.sinks_are_behind(); ++closed) recorder.close_period();
  const int before = source.updates;
  recorder.work(-1, 0);
  CHECK(source.updates == before + 1);
  CHECK(closed < 100);

  gate.set_value();
  static_cast<void>(recorder.finish());
  CHECK(sink.runs.size() == closed);
}

TEST_CASE("a sample that is being written as its period closes is in that period") {
  KeptPeriods sink;
  Recorder recorder(store_for({Event::cpu}));
  recorder.add_sink(sink);
  const store::Store view = recorder.targets.store;
  std::optional<store::WriteSection> section(std::in_place, &take_slot(view, 1, 1));
  const std::jthread writer([&] {
    while (view.current_part() == view.part()) sleep_for(kMillisecond);
    sleep_for(50 * kMillisecond);
    view.add_sample(account_in(view, Event::cpu), 7, now(), 0);
    section.reset();
  });
  recorder.close_period();
  static_cast<void>(recorder.finish());
  CHECK(weight_of(sink.runs.at(0), "cpu") == 7);
}

TEST_CASE("a look leaves the period open, and a dropped period goes nowhere") {
  KeptPeriods sink;
  Recorder recorder(store_for({Event::cpu}));
  recorder.add_sink(sink);
  const store::Store& store = recorder.targets.store;
  store.add_sample(account_in(store, Event::cpu), 100, now(), 0);
  recorder.drop_period();
  store.add_sample(account_in(store, Event::cpu), 5, now(), 0);
  std::uint64_t seen = 0;
  recorder.look([&](const Period& current) { seen = weight_of(current.profile().run, "cpu"); });
  CHECK(weight_of(recorder.finish().profile().run, "cpu") == 5);
  CHECK(seen == 5);
  CHECK(sink.runs.empty());
}

TEST_CASE("only a caller who knows the secret is given the store") {
  Recorder recorder(store_for({Event::cpu}));
  const protocol::Ticket ticket = recorder.targets.ticket();
  const bool knows = GENERATE(true, false);
  const Fd caller(protocol::connect_to(ticket.address(), 10));
  const protocol::Request request{.command = protocol::Command::join,
                                  .secret = {ticket.secret[0], ticket.secret[1] + (knows ? 0 : 1)}};
  REQUIRE(protocol::send(caller.get(), request));
  for (int round = 0; round < 2; ++round) recorder.work(-1, 0);
  protocol::Reply reply;
  int store = -1;
  REQUIRE(protocol::receive(caller.get(), reply, store));
  CHECK(static_cast<bool>(Fd(store)) == knows);
  CHECK(reply.result == (knows ? protocol::Result::ok : protocol::Result::refused));
}

TEST_CASE("a recorder gives its store back") {
  const auto stores = [] {
    return std::ranges::count(proc::mappings_of(getpid()), "/memfd:stacktap-store", &proc::Mapping::path);
  };
  std::optional<Recorder> recorder(std::in_place, store_for({Event::cpu}));
  CHECK(stores() == 1);
  recorder.reset();
  CHECK(stores() == 0);
}

}  // namespace
}  // namespace stacktap::test
