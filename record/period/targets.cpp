#include "record/period/targets.h"

#include "core/store/store_file.h"
#include "core/store/write_section.h"
#include "record/period/table_room.h"
#include "record/system/clock.h"
#include "record/system/errors.h"

namespace stacktap {
namespace {

store::Store map_or_fail(const Fd& file) {
  const auto store = store::map_store(file.get());
  if (!store) fail("cannot map the profile's memory; the agent and the helper may be of different versions");
  return *store;
}

bool can_run(pid_t pid) {
  const char state = proc::Status(proc::living_thread(pid)).state();
  return state != 'T' && state != 't' && state != 'X';
}

}  // namespace

Fd make_store(const Plan& plan) {
  store::Settings settings = store::settings_for(plan);
  settings.root_pid = getpid();
  settings.root_pid_namespace = proc::own_pid_namespace();
  Fd file(store::create_store_file(settings));
  if (!file) fail_with_errno("cannot make the profile's memory; check `ulimit -f`, or lower -b");
  return file;
}

Targets::Targets(Fd file) : store_file(std::move(file)), store(map_or_fail(store_file)) {}

Targets::~Targets() {
  file_rules.finish();
  store::unmap_store(store);
}

protocol::Ticket Targets::ticket() const {
  const store::Settings& settings = store.settings();
  return {{settings.root_pid_namespace, settings.root_pid}, getpid(), store_file.get(), settings.secret};
}

store::Store Targets::turn_part(Part closing) {
  const store::Store closed = store;
  store.turn_to(closed.part() + 1);
  empty_tables(store);
  const auto count_earlier_samples = [&] {
    store.half_header().earlier_samples = closing == Part::inner ? closed.samples() : 0;
  };
  count_earlier_samples();
  store.header().part = store.part();
  wait_for_writers();
  count_earlier_samples();
  return closed;
}

void Targets::wait_for_writers() const {
  // All are noted first, since a section that opens meanwhile needs no wait.
  std::vector<std::pair<const store::ThreadSlot*, std::uint32_t>> open;
  store.header().used_slots.for_each([&](std::uint32_t index) {
    const std::uint32_t count = store.slots()[index].write_sections;
    if (store::WriteSection::is_writing(count)) open.emplace_back(&store.slots()[index], count);
  });
  const std::uint64_t start = now();
  for (const auto& [slot, count] : open) {
    // A process that has joined since the last update is not known yet.
    const TrackedProcess* process = processes.find(static_cast<store::Id>(slot->owner >> 32U));
    const bool is_known = process != nullptr && process->pid != 0;
    if (process != nullptr && process->ended_at != 0) continue;
    while (slot->write_sections == count && now() - start < 2 * kSecond && (!is_known || can_run(process->pid)))
      sleep_for(kMillisecond / 10 + (now() - start) / 8);
  }
}

}  // namespace stacktap
