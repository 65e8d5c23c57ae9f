// The rules, their cache and the walk, over a stack that is an array.
#include "core/unwind/walk.h"

#include <catch2/catch.hpp>
#include <map>
#include <memory>
#include <numeric>
#include <thread>
#include <vector>

#include "core/arch/native/code_patterns.h"
#include "core/unwind/frame_buffer.h"

namespace stacktap::unwind {
namespace {

using Addresses = std::vector<Address>;

constexpr Address word(Address index) { return 0x7000 + index * kWord; }

// Functions of 0x100 bytes, each with one rule.
constexpr Address kLeaf = 0x100;
constexpr Address kSavesFp = 0x200;
constexpr Address kKeepsFp = 0x300;
constexpr Address kRealigns = 0x400;
constexpr Address kSignalReturn = 0x500;
constexpr Address kRoot = 0x600;
constexpr Address kNoCfi = 0x700;
constexpr Address kJit = 0x800;
constexpr Address kComplex = 0x900;

struct ArrayTarget {
  Addresses stack;
  Addresses seen{};
  bool guessed = false;

  static FrameInfo frame_at(Address address, bool /*interrupted*/) {
    static const std::map<Address, FrameRule> rules{
        {kLeaf, {.offset = 8, .kind = RuleKind::sp_offset}},
        {kSavesFp, {.offset = 24, .fp_slot = -16, .kind = RuleKind::sp_offset}},
        {kKeepsFp, kFramePointerRule},
        {kRealigns, {.offset = -8, .fp_slot = FrameRule::kAtFramePointer, .kind = RuleKind::fp_deref}},
        {kSignalReturn, {.kind = RuleKind::signal}},
        {kRoot, {.kind = RuleKind::root}},
        {kNoCfi, {.kind = RuleKind::no_cfi}},
        {kJit, {.kind = RuleKind::generated}},
        {kComplex, {.kind = RuleKind::complex}}};
    const auto found = rules.find(address & ~Address{0xff});
    return {found == rules.end() ? FrameRule{.kind = RuleKind::not_code} : found->second};
  }
  bool read_stack(Address address, Address& value) const {
    const Address index = (address - word(0)) / kWord;
    if (index >= stack.size()) return false;
    value = stack[index];
    return true;
  }
  /// A complex frame here keeps its return address on the stack, and its caller's stack pointer above that.
  bool step_uncached(Address address, Registers& registers) const {
    return frame_at(address, true).rule.kind == RuleKind::complex &&
           read_stack(registers.sp(), registers.values[Registers::kProgramCounter]) &&
           read_stack(registers.sp() + kWord, registers.values[Registers::kStackPointer]);
  }
  static bool is_return_address(Address address) { return address >= kLeaf && address < kNoCfi; }
  static bool is_first_frame(Address sp) { return sp == word(1000); }
  void begin_guessing() { guessed = true; }
  void add(FrameInfo /*info*/, Address address, Address /*sp*/) { seen.push_back(address); }

  bool reaches_root(Address pc, Address fp = 0, Address sp = word(0)) {
    return Walk(*this, Registers::of_frame(pc, sp, fp), true).run();
  }
};

TEST_CASE("a walk follows each kind of rule, and names callers by their calls") {
  ArrayTarget target{
      {kSavesFp + 9, 0xbad, word(5), kKeepsFp + 9, 0xbad, word(8), kRealigns + 9, word(11), 0xbad, 0xbad, kRoot + 9}};
  CHECK(target.reaches_root(kLeaf, 0xbad));
  CHECK(target.seen == Addresses{kLeaf, kSavesFp + 8, kKeepsFp + 8, kRealigns + 8, kRoot + 8});
  CHECK_FALSE(target.guessed);
}

TEST_CASE("a call that ends its function belongs to that function") {
  ArrayTarget target{{kRoot + 0x100}};
  CHECK(target.reaches_root(kLeaf));
  CHECK(target.seen.back() == kRoot + 0xff);
}

TEST_CASE("a CFA can be loaded from the stack") {
  const ArrayTarget target{{0, word(3), 0, kRoot}};
  Frame frame{kLeaf, word(0), 77};
  CHECK(step({.offset = 8, .addend = 8, .kind = RuleKind::sp_deref}, frame,
             [&](Address address, Address& value) { return target.read_stack(address, value); }));
  CHECK(Addresses{frame.pc, frame.sp, frame.fp} == Addresses{kRoot, word(4), 77});
}

TEST_CASE("a walk goes through a signal frame to the very instruction, on a lower stack too") {
  ArrayTarget target{Addresses(64)};
  const auto interrupted = [&](unsigned number) -> Address& {
    return target.stack.at((signal_frame_slot(word(3), number) - word(0)) / kWord);
  };
  target.stack[0] = kRoot + 1;
  target.stack[2] = kSignalReturn + 1;
  interrupted(Registers::kProgramCounter) = kLeaf;
  interrupted(Registers::kStackPointer) = word(0);
  CHECK(target.reaches_root(kLeaf + 5, 0, word(2)));
  CHECK(target.seen == Addresses{kLeaf + 5, kSignalReturn, kLeaf, kRoot});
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
  ArrayTarget stub{{kRoot + 1}};
  CHECK(stub.reaches_root(kNoCfi));
  CHECK(stub.guessed);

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

TEST_CASE("calls are told from other instructions") {
  const auto is_call = [](std::initializer_list<std::uint8_t> instruction) {
    std::uint64_t code = 0x9090'9090'9090'9090;
    for (const std::uint64_t byte : instruction) code = code >> 8U | byte << 56U;
    return ends_with_call(code);
  };
  CHECK(is_call({0xe8, 1, 2, 3, 4}));              // call rel32
  CHECK(is_call({0xff, 0xd0}));                    // call *%rax
  CHECK(is_call({0x41, 0xff, 0x14, 0x24}));        // call *(%r12)
  CHECK(is_call({0xff, 0x50, 0x18}));              // call *0x18(%rax)
  CHECK(is_call({0xff, 0x15, 1, 2, 3, 4}));        // call *disp32(%rip)
  CHECK(is_call({0xff, 0x94, 0x24, 1, 2, 3, 4}));  // call *disp32(%rsp)
  CHECK(is_call({0xff, 0x14, 0xc5, 1, 2, 3, 4}));  // call *table(,%rax,8)
  CHECK_FALSE(is_call({0xe9, 1, 2, 3, 4}));        // jmp rel32
  CHECK_FALSE(is_call({0xff, 0xe0}));              // jmp *%rax
  CHECK_FALSE(is_call({0xff, 0xd0, 0x90}));
}

}  // namespace
}  // namespace stacktap::unwind
