// The store against a simple model: with many writers, with dying ones, when full, and when scribbled on.
#include <sys/prctl.h>
#include <sys/wait.h>

#include <catch2/catch.hpp>
#include <map>
#include <numeric>
#include <random>
#include <set>
#include <thread>
#include <utility>
#include <vector>

#include "tests/store/mapped_store.h"

namespace stacktap::store {
namespace {

using Stack = std::vector<std::uint64_t>;  ///< Addresses, leaf first.
using Weights = std::map<Stack, std::uint64_t>;

/// Seeded samples. With few `addresses`, writers race to insert the same stacks.
struct Samples {
  std::mt19937_64 random;
  std::uint64_t addresses = 3;

  Samples(unsigned seed, std::uint64_t address_count) : random(seed), addresses(address_count) {}

  std::pair<Stack, std::uint64_t> next() {
    Stack stack(1 + random() % 30);  // Most share their roots.
    for (std::size_t depth = 0; depth < stack.size(); depth += 4) stack[depth] = random() % addresses;
    return {stack, 1 + random() % 1000};
  }
};

InternedStack intern(const Store& store, const Stack& stack) {
  std::vector<Id> locations(stack.size());
  std::ranges::transform(stack, locations.begin(), [&](auto address) { return store.intern_location(1, address); });
  return store.intern_stack(locations);
}

void write(const Store& store, Samples samples, std::size_t count, Id thread = 1) {
  for (std::uint32_t i = 0; i < count; ++i) {
    const auto [stack, weight] = samples.next();
    const InternedStack interned = intern(store, stack);
    store.add_sample({.stack = interned.id, .thread = thread, .event = Event::cpu, .cut_short = interned.cut_short},
                     weight, i, thread);
  }
}

void add_to_model(Weights& model, Samples samples, std::size_t count) {
  while (count-- > 0) {
    const auto [stack, weight] = samples.next();
    model[stack] += weight;
  }
}

Stack stack_of(const Store& store, Id id) {
  Stack stack;
  for (const NodeRecord* node = store.nodes().at(id); node != nullptr; node = store.nodes().at(node->parent)) {
    for (const Id location : node->frames())
      stack.push_back(store.locations().at(location)->key & LocationRecord::kAddressMask);
  }
  return stack;
}

std::vector<const TotalRecord*> charged_totals(const Store& store) {
  std::vector<const TotalRecord*> totals;
  for (Id id = 1; id < store.totals().end(); ++id) {
    if (store.totals().at(id)->amount.samples != 0) totals.push_back(store.totals().at(id));
  }
  return totals;
}

Weights weights_of_threads(const Store& store, Id first_thread = 0) {
  Weights weights;
  for (const TotalRecord* total : charged_totals(store)) {
    if (total->account.thread >= first_thread) weights[stack_of(store, total->account.stack)] += total->amount.weight;
  }
  return weights;
}

std::uint64_t losses(const Store& store, Loss loss) {
  return store.half_header().losses[index_of(Event::cpu)][static_cast<std::size_t>(loss)];
}

template <class Work>
pid_t in_child(Work work) {
  const pid_t child = fork();
  if (child == 0) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    work();
    _exit(0);
  }
  REQUIRE(child > 0);
  return child;
}

int status_of(pid_t child) {
  int status = -1;
  waitpid(child, &status, 0);
  return status;
}

TEST_CASE("the stack table agrees with a map, under many threads of many processes") {
  constexpr unsigned kProcesses = 4;
  constexpr unsigned kThreads = 4;
  constexpr std::size_t kSamples = 4000;
  const MappedStore store;
  // The threads of a process share a seed, so that they meet on every insert.
  const auto write_in_threads = [&](unsigned process) {
    std::vector<std::jthread> threads(kThreads);
    for (auto& thread : threads) thread = std::jthread([&] { write(store, {process, 3}, kSamples); });
  };
  std::vector<pid_t> children;
  for (unsigned process = 1; process < kProcesses; ++process) {
    children.push_back(in_child([&] { write_in_threads(process); }));
  }
  write_in_threads(0);
  for (const pid_t child : children) REQUIRE(status_of(child) == 0);

  Weights model;
  for (unsigned writer = 0; writer < kProcesses * kThreads; ++writer) {
    add_to_model(model, {writer / kThreads, 3}, kSamples);
  }
  CHECK((weights_of_threads(store) == model));
  CHECK(charged_totals(store).size() == model.size());
  CHECK(losses(store, Loss::table_full) == 0);
}

TEST_CASE("stacks share their common roots") {
  const MappedStore store;
  const Stack root(2 * NodeRecord::kFrames, 1);
  const auto below_root = [&](Stack stack) { return stack.insert(stack.end(), root.begin(), root.end()), stack; };
  const Id first = intern(store, below_root({3, 2})).id;
  const Id second = intern(store, below_root({4, 2})).id;
  CHECK(store.nodes().end() == 1 + 4);
  CHECK(store.nodes().at(first)->parent == store.nodes().at(second)->parent);
  CHECK(intern(store, root).id == store.nodes().at(first)->parent);
  CHECK(intern(store, below_root({2, 3})).id != first);
}

TEST_CASE("a stack that is extended by a frame is the same as one that was walked so") {
  const MappedStore store;
  Stack stack{0};
  for (Id id = intern(store, stack).id; stack.size() < 3 * NodeRecord::kFrames;) {
    stack.insert(stack.begin(), stack.size());
    id = store.extend_stack(id, store.intern_location(1, stack.front()));
    REQUIRE(stack_of(store, id) == stack);
    REQUIRE(intern(store, stack).id == id);
  }
}

TEST_CASE("deep stacks that differ in one frame are kept apart, and found again") {
  const MappedStore store;
  std::set<Id> ids;
  constexpr std::size_t kDepth = 503;
  for (std::size_t odd_one = 0; odd_one < kDepth; ++odd_one) {
    Stack stack(kDepth, 1);
    stack[odd_one] = 2;
    const Id id = intern(store, stack).id;
    const Id nodes = store.nodes().end();
    ids.insert(id);
    REQUIRE(stack_of(store, id) == stack);
    REQUIRE(intern(store, stack).id == id);
    REQUIRE(store.nodes().end() == nodes);
  }
  CHECK(ids.size() == kDepth);
}

TEST_CASE("a writer that loses the race for a key takes the winner's entry") {
  const MappedStore store;
  Id winner = kNoId;
  const Id loser = store.nodes().intern(7, [&](NodeRecord&) { winner = store.nodes().intern(7, [](NodeRecord&) {}); });
  CHECK(winner != kNoId);
  CHECK(loser == winner);
}

TEST_CASE("a writer that is killed mid-insert leaves nothing visible, and holds nobody up") {
  const MappedStore store;
  const auto die = [](NodeRecord& half_made) {
    half_made.parent = 13;
    kill(getpid(), SIGKILL);
  };
  REQUIRE(status_of(in_child([&] { static_cast<void>(store.nodes().intern(7, die)); })) == SIGKILL);
  CHECK(store.nodes().find(7) == kNoId);
  const Id id = store.nodes().intern(7, [](NodeRecord& record) { record.parent = 5; });
  CHECK(store.nodes().find(7) == id);
  CHECK(store.nodes().at(id)->parent == 5);
}

TEST_CASE("writers that are killed at any point leave the others' stacks right") {
  constexpr unsigned kVictims = 40;
  constexpr std::size_t kSamples = 300;
  const MappedStore store(1U << 24U);
  Weights model;
  for (unsigned seed = 0; seed < kVictims; ++seed) {
    const Id before = store.nodes().end();
    const pid_t victim = in_child([&] {
      write(store, {seed, 50}, kSamples, 1);
      pause();
    });
    while (store.nodes().end() < before + 1 + seed * 4) sched_yield();
    kill(victim, SIGKILL);
    REQUIRE(status_of(victim) == SIGKILL);
    write(store, {seed, 50}, kSamples, 2);
    add_to_model(model, {seed, 50}, kSamples);
  }
  CHECK((weights_of_threads(store, 2) == model));
  CHECK(weights_of_threads(store).size() == model.size());
}

TEST_CASE("a full table charges a stack to its outer frames") {
  const MappedStore store(kFewestFrames);
  Stack stack(3 * NodeRecord::kFrames);
  std::iota(stack.begin(), stack.end(), 0);
  REQUIRE_FALSE(intern(store, stack).cut_short);

  Stack deeper = stack;
  deeper[2] = 100;
  const InternedStack cut = intern(store, deeper);
  CHECK(cut.cut_short);
  CHECK(stack_of(store, cut.id) == Stack(stack.begin() + NodeRecord::kFrames, stack.end()));

  const InternedStack shallow = intern(store, {14, 13, 12, 11});
  CHECK(shallow.cut_short);
  CHECK(stack_of(store, shallow.id) == Stack{12, 11});

  const Id outer = store.intern_location(1, 12);
  const InternedStack unnamed =
      store.intern_stack(std::array<Id, 4>{outer, kTableFull, outer, store.intern_location(1, 11)});
  CHECK(unnamed.cut_short);
  CHECK(unnamed.id == shallow.id);
  CHECK_FALSE(intern(store, stack).cut_short);
}

TEST_CASE("a full table keeps the grand total exact, and counts what it gave up") {
  constexpr unsigned kThreads = 4;
  constexpr std::size_t kSamples = 10'000;
  const std::uint32_t frames = GENERATE(as<std::uint32_t>{}, kFewestFrames, 200, 32'000);
  const MappedStore store(frames);
  Weights model;
  {
    std::vector<std::jthread> threads;
    for (unsigned seed = 0; seed < kThreads; ++seed) {
      threads.emplace_back([&, seed] { write(store, {seed, 20}, kSamples, 1 + seed); });
      add_to_model(model, {seed, 20}, kSamples);
    }
  }
  const Amount& without_stack = store.half_header().without_stack[index_of(Event::cpu)];
  std::uint64_t samples = without_stack.samples;
  std::uint64_t weight = without_stack.weight;
  std::uint64_t whole_samples = 0;
  for (const TotalRecord* total : charged_totals(store)) {
    samples += total->amount.samples;
    weight += total->amount.weight;
    if (total->account.cut_short == 0 && total->account.thread != kNoId) whole_samples += total->amount.samples;
  }
  for (const auto& entry : model) weight -= entry.second;
  CHECK(samples == kThreads * kSamples);
  CHECK(weight == 0);
  CHECK(whole_samples < samples);
  CHECK(losses(store, Loss::stack_unknown) == without_stack.samples);
  CHECK((without_stack.samples > 0) == (frames == 32'000));
  CHECK(whole_samples + losses(store, Loss::table_full) + losses(store, Loss::thread_unknown) + without_stack.samples ==
        samples);
}

TEST_CASE("scribbled memory neither hangs nor crashes a writer or a ring's reader") {
  // Small numbers make cycles of valid ids, and large ones point out of every table.
  const std::uint32_t mask = GENERATE(1U, 0xfU, 0xfffU, ~0U);
  const std::uint32_t always_set = GENERATE(0U, 1U, ~1U);
  const pid_t child = in_child([&] {
    alarm(200);
    const MappedStore store(1024);
    std::minstd_rand random(mask);
    const auto scribble = [&](const void* from, const void* to) {
      for (auto* word = static_cast<std::uint32_t*>(const_cast<void*>(from)); word < to; ++word) {
        *word = (static_cast<std::uint32_t>(random()) * 3 & mask) | always_set;
      }
    };
    scribble(store.memory().data(), store.modules().at(1));
    scribble(store.modules().at(store.modules().capacity() - 1), store.processes().data());
    scribble(&store.slots().back(), &store.memory().back());
    write(store, {1, 1000}, 200);
    store.log().push({});
    Ring<TimelineRecord>::Cursor cursor;
    store.timeline(1).drain(cursor, [](const TimelineRecord&) {});
    if (store.header().used_slots.take().value_or(0) >= store.slots().size()) _exit(1);
  });
  CHECK(status_of(child) == 0);
}

TEST_CASE("only a sealed store of this version and size is opened") {
  const MappedStore store;
  CHECK(Store::open(store.memory()));
  CHECK_FALSE(Store::open(store.memory().first(store.memory().size() - 64)));
  CHECK_FALSE(Store::open(store.memory().first(8)));

  const int unsealed = memfd_create("unsealed", 0);
  REQUIRE(::write(unsealed, store.memory().data(), store.memory().size()) > 0);
  CHECK_FALSE(map_store(unsealed));
  close(unsealed);

  ++store.header().settings.magic;
  CHECK_FALSE(Store::open(store.memory()));
}

struct Numbered {
  std::uint64_t number;
  std::uint64_t inverse;
};

struct TestRing {
  Ring<Numbered>::Head head{};
  Ring<Numbered>::Cursor cursor;
  std::vector<Ring<Numbered>::Cell> cells;
  Ring<Numbered> ring{head, cells};

  explicit TestRing(std::size_t size) : cells(size) {}

  void push(std::uint64_t from, std::uint64_t to) const {
    for (; from < to; ++from) ring.push({from, ~from});
  }

  std::vector<std::uint64_t> drain() {
    std::vector<std::uint64_t> numbers;
    ring.drain(cursor, [&](Numbered record) {
      if (record.inverse != ~record.number) FAIL("a torn record");
      numbers.push_back(record.number);
    });
    return numbers;
  }
};

TEST_CASE("a ring gives each record once, and drops the oldest when full") {
  TestRing ring(4);
  ring.push(0, 3);
  CHECK(ring.drain() == Stack{0, 1, 2});
  CHECK(ring.drain().empty());
  ring.push(3, 12);
  CHECK(ring.drain() == Stack{8, 9, 10, 11});
}

TEST_CASE("a ring waits one round for a writer that may be dead") {
  TestRing ring(8);
  ring.push(0, 1);
  ++ring.head.written;
  ring.push(2, 4);
  CHECK(ring.drain() == Stack{0});
  CHECK(ring.drain() == Stack{2, 3});
}

TEST_CASE("a ring's reader sees whole records in order while it is lapped") {
  constexpr std::uint64_t kRecords = 500'000;
  TestRing ring(4);
  const std::jthread writer([&] { ring.push(1, kRecords); });
  for (std::uint64_t latest = 0; ring.head.written < kRecords - 1;) {
    for (const std::uint64_t number : ring.drain()) {
      if (std::exchange(latest, number) >= number) FAIL("out of order: " << number);
    }
  }
  CHECK(ring.cursor.next < kRecords);
}

TEST_CASE("a ring with room keeps every record of many writers") {
  constexpr std::uint64_t kEach = 4096;
  TestRing ring(4 * kEach);
  {
    std::vector<std::jthread> writers;
    for (std::uint64_t i = 0; i < 4; ++i) writers.emplace_back([&, i] { ring.push(i * kEach, (i + 1) * kEach); });
  }
  const auto numbers = ring.drain();
  CHECK(std::set(numbers.begin(), numbers.end()).size() == 4 * kEach);
}

TEST_CASE("the slot bitmap hands out the lowest free slot, until none is left") {
  SlotBitmap<128> slots{};
  for (std::uint32_t slot = 0; slot < 128; ++slot) REQUIRE(slots.take() == slot);
  CHECK_FALSE(slots.take());
  slots.release(100);
  slots.release(3);
  CHECK(slots.take() == 3U);
  CHECK(slots.take() == 100U);
}

}  // namespace
}  // namespace stacktap::store
