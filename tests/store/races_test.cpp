// Readers that race with writers. Each learns of a record in one way alone, so that no other hides a missing order from
// the thread sanitizer.
#include <catch2/catch.hpp>
#include <memory>
#include <thread>

#include "core/unwind/rule_cache.h"
#include "tests/store/mapped_store.h"

namespace stacktap::store {
namespace {

constexpr Id kRaced = 500;

/// Has two threads call `add(number)` for 1 to kRaced, and returns once `seen()` has grown to `all`. `seen` checks what
/// it reads.
template <class Add, class Seen>
void race(Add add, Seen seen, std::uint64_t all) {
  const auto add_all = [&] {
    for (Id number = 1; number <= kRaced; ++number) add(number);
  };
  const std::jthread first(add_all);
  const std::jthread second(add_all);
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::minutes(1);
  while (seen() != all) {
    if (std::chrono::steady_clock::now() > deadline) FAIL("the reader saw " << seen() << " of " << all);
    std::this_thread::yield();
  }
}

Id location_numbered(const Store& store, Id number) { return store.intern_location(1, number); }

Account account_numbered(const Store& store, Id number) {
  return {.stack = store.intern_stack(std::array{location_numbered(store, number)}).id,
          .thread = store.add_thread({.tid = static_cast<std::int32_t>(number)}),
          .event = Event::cpu,
          .tag = number};
}

bool has_number(const Store& store, Id location, std::uint64_t number) {
  const LocationRecord* record = store.locations().at(location);
  return record != nullptr && (record->key & LocationRecord::kAddressMask) == number;
}

/// Reads all that the total refers to.
bool is_whole(const Store& store, Id total) {
  const Account account = store.totals().at(total)->account;
  const NodeRecord* leaf = store.nodes().at(account.stack);
  return leaf != nullptr && has_number(store, leaf->locations[0], account.tag) &&
         std::cmp_equal(store.threads()[account.thread].tid, account.tag);
}

TEST_CASE("an entry that is found while writers race is whole") {
  const MappedStore store;
  Id found = 0;
  Id whole = 0;
  const auto add = [&](Id key) {
    static_cast<void>(store.nodes().intern(key, [key](NodeRecord& node) { node.parent = key; }));
  };
  const auto find_more = [&] {
    while (const NodeRecord* node = store.nodes().at(store.nodes().find(found + 1))) {
      if (node->parent == ++found) ++whole;
    }
    return found;
  };
  race(add, find_more, kRaced);
  CHECK(whole == kRaced);
}

TEST_CASE("a total that has weight while writers race is whole") {
  const MappedStore store;
  Id broken = 0;
  const auto sum_weights = [&] {
    std::uint64_t sum = 0;
    for (Id id = 1; id < store.totals().end(); ++id) {
      const std::uint64_t weight = store.totals().at(id)->amount.weight;
      if (weight != 0 && !is_whole(store, id)) ++broken;
      sum += weight;
    }
    return sum;
  };
  race([&](Id number) { store.charge(account_numbered(store, number), 1, 1); }, sum_weights, 2UL * kRaced);
  CHECK(broken == 0);
}

TEST_CASE("the count of samples never falls while writers race, and leaves out the paused ones") {
  const MappedStore store;
  std::uint64_t latest = 0;
  Id falls = 0;
  const auto add = [&](Id number) {
    store.charge({.stack = store.intern_stack(std::array<Id, 1>{kPaused}).id, .tag = number}, 1, 1);
    store.charge(account_numbered(store, number), 1, 1);
  };
  const auto count = [&] {
    const std::uint64_t samples = store.samples();
    if (std::exchange(latest, samples) > samples) ++falls;
    return samples;
  };
  race(add, count, 2UL * kRaced);
  CHECK(falls == 0);
  CHECK(store.samples() == 2UL * kRaced);
}

TEST_CASE("a total that the timeline names while writers race is whole") {
  const MappedStore store;
  Ring<TimelineRecord>::Cursor cursor;
  std::uint64_t whole = 0;
  const auto drain = [&] {
    cursor.overdue = 0;  // No writer dies here, so each is waited for.
    store.timeline(0).drain(cursor, [&](const TimelineRecord& record) {
      if (is_whole(store, record.total) && store.totals().at(record.total)->account.tag == record.weight) ++whole;
    });
    return cursor.next;
  };
  race([&](Id number) { store.add_sample(account_numbered(store, number), number, 0, 0); }, drain, 2UL * kRaced);
  CHECK(whole == 2UL * kRaced);
}

TEST_CASE("a location that the rule cache names while writers race is whole") {
  constexpr unwind::Address kApart = 64;  // In sets of their own, so that none is pushed out.
  const MappedStore store;
  const auto cache = std::make_unique<unwind::RuleCache>();
  Id found = 0;
  Id whole = 0;
  const auto add = [&](Id number) {
    cache->insert(number * kApart, {.location = location_numbered(store, number)}, false);
  };
  const auto find_more = [&] {
    for (unwind::FrameInfo info; cache->find((found + 1) * kApart, info);) {
      if (has_number(store, info.location, ++found)) ++whole;
    }
    return found;
  };
  race(add, find_more, kRaced);
  CHECK(whole == kRaced);
}

}  // namespace
}  // namespace stacktap::store
