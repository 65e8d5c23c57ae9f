// The readers of the store: whatever a program writes over it, the recorder makes a sound profile.
#include <cstring>
#include <optional>

#include "core/store/named_frames.h"
#include "record/recorder/recorder.h"
#include "record/sources/agent_notes.h"
#include "record/sources/branch_traces.h"
#include "record/sources/heap_watcher.h"
#include "record/sources/live_blocks.h"
#include "record/sources/lock_waits.h"
#include "record/sources/spans/api_spans.h"
#include "record/sources/timeline.h"
#include "record/system/clock.h"
#include "report/report.h"
#include "tests/fuzz/targets.h"

namespace stacktap::fuzz {
namespace {

constexpr std::size_t kLineSize = 64;
constexpr pid_t kNoSuchPid = 30'000;

Plan plan_of_all_events() {
  Plan plan{.tracks_live = true, .frames = 1024};
  for (const Event event : {Event::cpu, Event::wall, Event::lock, Event::alloc, Event::trace}) {
    plan.asked[plan.asked_count++] = event;
    plan.intervals[index_of(event)] = info_of(event).default_interval;
  }
  return plan;
}

/// Leaves a record of each kind, as an agent would.
void write_as_agent(const store::Store& store) {
  using namespace store;
  const std::uint64_t time = now();
  const Id process = ++store.header().processes_taken;
  ProcessRecord& record = store.processes()[process];
  record.pid_namespace = proc::own_pid_namespace();
  record.start_time = record.exit.user_time = record.exit.time = record.exit.io_bytes = time;
  record.pid = kNoSuchPid;
  const Id thread = store.add_thread({process, kNoSuchPid, {"main"}});
  const Id module = store.modules().intern(1, [&](ModuleRecord& entry) {
    entry.process = process;
    entry.path = {"/no/such/module"};
    entry.whole = 1;
  });
  const Id labels = store.labels().intern(1, [](LabelRecord& entry) { entry.text = {"key\0value"}; });
  name_thread(store, process, kNoSuchPid, "worker");
  std::array<Id, NodeRecord::kFrames + 2> frames{};
  for (std::size_t frame = 0; frame < frames.size(); ++frame)
    frames[frame] = store.intern_location(module, 0x1000 + frame % 3);
  frames[1] = intern_named_location(store, {intern_function(store, 1, {.name = "handle", .file = "app.py"}), 3});
  frames.back() = kTruncated;
  const Id stack = store.intern_stack(frames).id;
  for (const Event event : store.settings().plan.events()) {
    store.add_sample({stack, thread, event, 0, labels, event == Event::lock ? 0x7000U : 0}, 1000, time, 0);
    store.count_loss(event, Loss::table_full);
  }
  ThreadSlot& slot = store.slots()[store.header().used_slots.take().value_or(0)];
  slot.owner = std::uint64_t{process} << 32U | kNoSuchPid;
  slot.waiting_total = store.find_total({stack, thread, Event::lock}, 1);
  slot.waiting_since = time;
  store.log().push({Notice::child_static, process, 1, {"text"}});
  store.spans(0).push({time - 1000, time, process, labels, kNoSuchPid});
  store.traces().push({{stack, thread, Event::trace}, time, 1000, 10, 0, 0, 1, {{{frames[0], frames[2]}}}});
  for (const std::uint64_t freed : {std::uint64_t{0}, time, std::uint64_t{0}})
    store.blocks().push({time, freed, 0x9000, 4096, store.nodes().at(stack)->key, process, kNoSuchPid});
}

/// Where in a store `write_as_agent` leaves something, and so whatever the layout.
std::vector<std::size_t> lines_in_use(std::span<const std::byte> memory) {
  constexpr std::array<std::byte, kLineSize> kEmpty{};
  std::vector<std::size_t> lines;
  for (std::size_t at = 0; at + kLineSize <= memory.size(); at += kLineSize) {
    if (std::memcmp(&memory[at], kEmpty.data(), kLineSize) != 0) lines.push_back(at);
  }
  return lines;
}

/// The input is edits: a line, a place in it, a length and as many bytes. A length of 0 has the recorder look.
void scribble(const store::Store& store, std::string_view input, const std::function<void()>& update) {
  write_as_agent(store);
  const std::span<std::byte> memory = store.memory();
  static const std::vector<std::size_t> lines = lines_in_use(memory);
  for (int looks = 0; input.size() >= 3;) {
    const auto byte = [&](std::size_t index) { return static_cast<unsigned char>(input[index]); };
    const std::size_t at = lines[byte(0) % lines.size()] + byte(1) % kLineSize;
    const std::string_view bytes = input.substr(3, byte(2) % 9);
    bytes.copy(reinterpret_cast<char*>(&memory[at]), memory.size() - at);
    if (bytes.empty() && ++looks <= 2) update();
    input.remove_prefix(3 + bytes.size());
  }
  // A write section that never ends only makes the recorder wait two seconds.
  store.header().used_slots.for_each([&](std::uint32_t slot) { store.slots()[slot].write_sections = 0; });
}

/// The sources that read nothing but the store, and the snapshot that they fill.
void fuzz_store(std::string_view input) {
  Targets targets(make_store(plan_of_all_events()));
  AgentNotes notes(targets);
  LockWaits waits(targets);
  LiveBlocks blocks(targets);
  HeapWatcher heap(targets);
  Timeline timeline(targets);
  BranchTraces traces(targets);
  ApiSpans spans(targets);
  const std::array<Source*, 7> sources{&notes, &waits, &blocks, &heap, &timeline, &traces, &spans};
  const auto update = [&] {
    targets.processes.update();
    targets.modules.update();
    for (Source* source : sources) source->update();
  };
  scribble(targets.store, input, update);
  update();
  const bool turns = input.size() % 4 == 1;
  const store::Store view = turns ? targets.turn_part(Part::inner) : targets.store;
  for (Source* source : sources) turns ? source->enter_part(view, std::nullopt) : source->catch_up();
  SnapshotBuilder part(targets, view, Accounted(view.settings().start_time), now(), turns ? Part::inner : Part::last);
  for (Source* source : sources) source->fill(part);
  OpenSnapshot taken = part.finish();
  // The rest is as slow as a report, and `whole-recorder` does it for every input.
  if (std::hash<std::string_view>()(input) % 8 != 0) return;
  std::ranges::stable_sort(taken.snapshot.run.timeline, {}, &report::TimedSample::time);
  check_profile(report::symbolize(std::move(taken.snapshot)), input);
}

/// With every source, most of which also read /proc, and with the file.
void fuzz_whole_recorder(std::string_view input) {
  Recorder recorder(make_store(plan_of_all_events()));
  scribble(recorder.targets.store, input, [&] { recorder.update(); });
  if (input.size() % 8 == 1) recorder.drop_period();
  check_profile(report::decode_recording(recorder.finish().bytes()), input);
}

}  // namespace

std::vector<Target> store_targets() {
  const std::vector<std::string> seeds = {"\x10\x08\x01\x07", "\x20\x10\x04\xff\xff\xff\xff\x01\x01\x09"};
  return {{"store", fuzz_store, seeds, true}, {"whole-recorder", fuzz_whole_recorder, seeds, true}};
}

}  // namespace stacktap::fuzz
