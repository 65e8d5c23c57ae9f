// The recorder's reading, turning and clearing of the store while writers go on. It is meant for the thread sanitizer
// too.
#include <thread>

#include "core/store/write_section.h"
#include "record/period/snapshot_builder.h"
#include "tests/record/fake_agent.h"

namespace stacktap::test {
namespace {

/// Adds allocations of one byte as the agent does, each in a section of its own. Returns how many.
std::uint64_t allocate_until(const std::stop_token& stop, store::Store view, store::ThreadSlot& slot, pid_t tid) {
  constexpr std::uint64_t kMostInPart = 200;
  std::uint64_t count = 0;
  for (std::uint64_t in_part = 0; !stop.stop_requested();) {
    const store::WriteSection section(&slot);
    const std::uint32_t part = view.current_part();
    if (part != view.part()) in_part = 0;
    view.turn_to(part);
    // One writer adds while the part is read, and the other is still in its section after a turn.
    sleep_for(tid == 1 ? kMillisecond / 50 : kMillisecond);
    if (in_part++ >= kMostInPart) continue;
    store::Account account = account_in(view, Event::alloc);
    account.thread = view.add_thread({.tid = tid});
    view.charge(account, 1, 1, 1);
    ++count;
  }
  return count;
}

TEST_CASE("each sample is in exactly one part, though the store turns while writers race") {
  constexpr int kTurns = 12;
  Plan plan{.frames = 4096};
  plan.asked[plan.asked_count++] = Event::alloc;
  plan.tracks_live = true;
  Targets targets(make_store(plan));
  const auto bytes_in = [&](const store::Store& part) {
    SnapshotBuilder builder(targets, part, Accounted(0), now());
    return weight_of(builder.run(), "alloc");
  };

  std::atomic<std::uint64_t> written = 0;
  std::vector<std::jthread> writers;
  for (const pid_t tid : {1, 2}) {
    writers.emplace_back([&written, view = targets.store, slot = &take_slot(targets.store, 1, tid),
                          tid](const std::stop_token& stop) { written += allocate_until(stop, view, *slot, tid); });
  }
  std::uint64_t read = 0;
  for (int turn = 0; turn < kTurns; ++turn) {
    std::uint64_t so_far = 0;
    while (so_far < 30) so_far = bytes_in(targets.store);
    const std::uint64_t whole = bytes_in(targets.turn_part(Part::inner));
    CHECK(whole >= so_far);
    read += whole;
  }
  writers.clear();
  CHECK(read + bytes_in(targets.store) == written);
}

}  // namespace
}  // namespace stacktap::test
