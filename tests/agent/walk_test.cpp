// The rules, their cache and the walk, over a stack that is an array.
#include "core/unwind/walk.h"

#include <catch2/catch.hpp>
#include <memory>
#include <numeric>
#include <thread>
#include <vector>

#include "core/unwind/frame_buffer.h"
#include "tests/agent/array_target.h"

namespace stacktap::unwind {
namespace {

TEST_CASE("a call that ends its function belongs to that function") {
  ArrayTarget target{{kRoot + 0x100}};
  CHECK(target.reaches_root(kLeaf));
  CHECK(target.seen.back() == kRoot + 0xff);
}

TEST_CASE("a walk goes through a signal frame to the very instruction, on a lower stack too") {
  ArrayTarget target{Addresses(128)};
  const auto interrupted = [&](unsigned number) -> Address& {
    return target.stack.at((signal_frame_slot(word(3), number) - word(0)) / kWord);
  };
  target.stack[0] = kRoot + 1;
  target.stack[2] = kReturnsFromSignal + 1;
  interrupted(Registers::kProgramCounter) = kLeaf;
  interrupted(Registers::kStackPointer) = word(0);
  CHECK(target.reaches_root(kLeaf + 5, 0, word(2)));
  CHECK(target.seen == Addresses{kLeaf + 5, kReturnsFromSignal, kLeaf, kRoot});
}

TEST_CASE("a walk over a broken stack ends short of the root") {
  CHECK_FALSE(ArrayTarget{{kLeaf + 1}}.reaches_root(kLeaf));
  CHECK_FALSE(ArrayTarget{{0xdeadbeef}}.reaches_root(kLeaf));
  CHECK_FALSE(ArrayTarget{{kRoot + 1}}.reaches_root(0));

  ArrayTarget frame_pointer_cycle{{word(0), kKeepsFp + 1}};
  CHECK_FALSE(frame_pointer_cycle.reaches_root(kKeepsFp, word(0)));
  CHECK(frame_pointer_cycle.seen.size() == 2);

  ArrayTarget complex_cycle{{kComplex + 1, word(0)}};
  CHECK_FALSE(complex_cycle.reaches_root(kComplex));
  CHECK(complex_cycle.seen.size() < 1000);
}

TEST_CASE("code without CFI is walked by what the stack shows") {
  ArrayTarget generated{{0xbad, word(3), kJit + 9, 0, kRoot + 9}};
  CHECK(generated.reaches_root(kJit, word(1)));
  CHECK(generated.seen == Addresses{kJit, kJit + 8, kRoot + 8});

  CHECK(ArrayTarget{{0, kJit + 9}}.reaches_root(kJit, word(0)));
  CHECK(ArrayTarget{}.reaches_root(kNoCfi, 0, word(1000)));
  CHECK_FALSE(ArrayTarget{{0xbad}}.reaches_root(kJit, 0));
  CHECK_FALSE(ArrayTarget{{0, 0}}.reaches_root(kJit, word(0)));
}

TEST_CASE("a stack deeper than the limit keeps both ends, with a mark between") {
  constexpr std::size_t kHalf = kMostFramesKept / 2;
  const std::size_t depth = GENERATE_COPY(as<std::size_t>{}, 0, 1, 2 * kHalf, 2 * kHalf + 1, 3 * kHalf - 1, 3 * kHalf,
                                          3 * kHalf + 1, 100'000);
  const bool rooted = GENERATE(true, false);
  std::vector<store::Id> expected(depth);
  std::iota(expected.begin(), expected.end(), 1);
  FrameBuffer::Storage storage{};
  FrameBuffer buffer(storage);
  for (const store::Id location : expected) buffer.add(location);

  if (depth > kMostFramesKept) {
    *expected.erase(expected.begin() + kHalf, expected.end() - kHalf) = store::kFramesOmitted;
  }
  if (!rooted) expected.push_back(store::kTruncated);
  INFO(depth);
  CHECK(std::ranges::equal(buffer.finish(rooted), expected));
}

TEST_CASE("the rule cache keeps a call site against instructions in passing") {
  constexpr Address kSameSet = Address{1} << 40U;
  const auto cache = std::make_unique<RuleCache>();
  cache->insert(kLeaf, {.location = 1}, false);
  for (Address other = 1; other <= 3; ++other) cache->insert(kLeaf + other * kSameSet, {.location = 2}, true);
  FrameInfo info;
  CHECK_FALSE(cache->find(kLeaf + kSameSet, info));
  CHECK(cache->find(kLeaf + 3 * kSameSet, info));
  REQUIRE(cache->find(kLeaf, info));
  CHECK(info.location == 1);
}

TEST_CASE("the rule cache never mixes entries that threads write at once") {
  const auto cache = std::make_unique<RuleCache>();
  std::atomic<int> hits = 0;
  std::atomic<int> mixed = 0;
  const auto churn = [&] {
    for (std::uint32_t round = 0; round < 200'000; ++round) {
      const std::uint32_t id = 1 + round / 2 % 5;
      const Address address = Address{id} << 40U;
      const FrameRule rule{.offset = static_cast<std::int32_t>(id)};
      if (FrameInfo info; !cache->find(address, info)) {
        cache->insert(address, {rule, id, id}, round % 3 == 0);
      } else {
        ++(info.rule == rule && info.location == id && info.tag == id ? hits : mixed);
      }
    }
  };
  for (auto& thread : std::array{std::thread(churn), std::thread(churn), std::thread(churn)}) thread.join();
  CHECK(hits > 0);
  CHECK(mixed == 0);
}

}  // namespace
}  // namespace stacktap::unwind
