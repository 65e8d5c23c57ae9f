#include <catch2/catch.hpp>
#include <random>

#include "record/remote/leaf_caller.h"
#include "record/remote/remote_process.h"
#include "record/remote/stack_copy.h"

namespace stacktap {
namespace {

TEST_CASE("each address is in the mapping that was announced last, at the same place in its file") {
  constexpr std::uint64_t kAddresses = 64;
  std::minstd_rand random(1);  // NOLINT(cert-msc32-c, cert-msc51-cpp): the same cases in each run.
  std::vector<proc::Mapping> mappings;
  std::array<std::pair<std::uint64_t, std::uint64_t>, 2 * kAddresses> expected{};
  for (std::uint64_t inode = 1; inode < 200; ++inode) {
    const std::uint64_t start = random() % kAddresses;
    const proc::Mapping added{.start = start, .end = start + 1 + random() % 12, .offset = random(), .inode = inode};
    proc::overlay(mappings, added);
    for (std::uint64_t at = start; at < added.end; ++at) expected.at(at) = {inode, added.offset + at - start};
    decltype(expected) found{};
    for (std::uint64_t at = 0; at < found.size(); ++at) {
      if (const auto* mapping = proc::mapping_at(mappings, at))
        found.at(at) = {mapping->inode, mapping->offset + at - mapping->start};
    }
    REQUIRE(found == expected);
  }
}

TEST_CASE("a module that is read from its file has the rules that it has in memory") {
  RemoteProcess live(getpid());
  std::vector<proc::Mapping> code = live.mappings();
  std::erase_if(code, [](const proc::Mapping& mapping) { return !mapping.executable; });
  RemoteProcess from_files(getpid(), code, [](const proc::Mapping& mapping) { return Fd::open(mapping.path); });
  for (const auto address : {reinterpret_cast<Address>(&proc::overlay) + 20, live.libc()->address_of("qsort")}) {
    RemoteModule& expected = *live.module_at(address);
    RemoteModule* found = from_files.module_at(address);
    REQUIRE(found != nullptr);
    CHECK(found->elf().bias == expected.elf().bias);
    CHECK(found->build_id() == expected.build_id());
    CHECK(derive_rule(found->unwind_table(), address) == derive_rule(expected.unwind_table(), address));
    CHECK(derive_rule(found->unwind_table(), address)->kind != unwind::RuleKind::no_cfi);
  }
}

TEST_CASE("an address that is in no module has no rule, and no caller") {
  RemoteProcess live(getpid());
  RemoteCode code(live, RuleSources::all);
  constexpr Address kNowhere = 0x1000;
  CHECK(code.rule_before(kNowhere).kind == unwind::RuleKind::not_code);
  CHECK(LeafCallers(live, code).find(live.libc()->address_of("getppid"), 0, 0, kNowhere) == 0);
}

TEST_CASE("a copy of a stack gives its own words, and tells when more were wanted") {
  constexpr Address kSp = 0x7000;
  const std::array<Address, 2> words{11, 22};
  StackCopy copy(unwind::Registers::of_frame(1, kSp, 99), std::as_bytes(std::span(words)));
  Address value = 0;
  CHECK((copy.read(kSp + 8, value) && value == 22));
  CHECK((copy.read(kSp - 8, value) && value == 99) == (unwind::kRedZone != 0));
  CHECK_FALSE(copy.read(kSp - 4096, value));
  CHECK_FALSE(copy.was_too_short());
  CHECK_FALSE(copy.read(kSp + 12, value));
  CHECK(copy.was_too_short());
  CHECK(copy.missing().start == kSp + 16);
  CHECK(copy.missing().end == kSp + 20);
}

}  // namespace
}  // namespace stacktap
