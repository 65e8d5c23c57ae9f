// Checks libstacktap.so as it was built, against the lists beside this file.
#include <catch2/catch.hpp>
#include <cstring>
#include <set>

#include "core/protocol/seccomp.h"
#include "tests/agent/disassembly.h"
#include "tests/support/product.h"

namespace stacktap::test {
namespace {

using Names = std::set<std::string>;

constexpr std::string_view kHandler = "stacktap::agent::handle_signal(";

bool contains(std::string_view text, std::string_view part) { return text.find(part) != std::string_view::npos; }

/// The lines of a list, without its comments.
std::vector<std::vector<std::string>> rows_of(const std::string& list) {
  auto rows = words_by_line(read_file(LISTS_DIR "/" + list));
  for (auto& row : rows) row.erase(std::ranges::find(row, "#"), row.end());
  std::erase_if(rows, [](const auto& row) { return row.empty(); });
  return rows;
}

Names names_in(const std::string& list) {
  Names names;
  for (const auto& row : rows_of(list)) names.insert(row.front());
  return names;
}

Names without(Names names, const Names& others) {
  std::erase_if(names, [&](const std::string& name) { return others.contains(name); });
  return names;
}

/// All that can run from one function on.
class Reach {
 public:
  struct Depth {
    std::size_t bytes = 0;
    std::string path;
  };

  /// Does not enter the functions whose names contain one of `stops`.
  explicit Reach(std::string_view root, Names stops = {}) : stops_(std::move(stops)) {
    for (const auto& row : rows_of("handler_calls.txt")) external_frames_[row.at(0)] = std::stoul(row.at(1));
    for (const Function* part : functions_named(root)) {
      if (const Depth depth = visit(*part); depth.bytes > deepest.bytes) deepest = depth;
    }
  }

  Depth deepest;  ///< Of the stack.
  Names functions;
  Names external_calls;
  std::set<std::pair<long, std::string>> system_calls;  ///< With the function that makes each.
  Names unknown_pointers;  ///< Functions with an indirect call that the list does not explain.
  Names unbounded;         ///< Functions that recurse, or have frames of no fixed size.

 private:
  static constexpr std::size_t kRedZone = 128;

  [[nodiscard]] std::vector<const Function*> functions_named(std::string_view part) const {
    std::vector<const Function*> found;
    for (const auto& [address, function] : code_) {
      if (contains(function.name, part)) found.push_back(&function);
    }
    if (found.empty()) FAIL("no function is named like " << part);
    return found;
  }

  std::vector<const Function*> callees(const Function& caller, const Transfer& transfer) {
    if (transfer.kind == Transfer::Kind::direct) return {&code_.at(transfer.address)};
    const auto row = std::ranges::find_if(pointers_, [&](const auto& it) { return contains(caller.name, it[0]); });
    std::vector<const Function*> found;
    if (row == pointers_.end()) unknown_pointers.insert(caller.name);
    for (std::size_t i = 1; row != pointers_.end() && i < row->size(); ++i) {
      std::ranges::copy(functions_named(row->at(i)), std::back_inserter(found));
    }
    return found;
  }

  Depth visit(const Function& function) {
    if (std::ranges::any_of(stops_, [&](const auto& stop) { return contains(function.name, stop); })) return {};
    const auto [known, is_new] = depths_.try_emplace(&function);
    if (!is_new && !known->second) unbounded.insert(function.name);
    if (!is_new) return known->second.value_or(Depth{});

    functions.insert(function.name);
    if (!function.frame) unbounded.insert(function.name);
    for (const long number : function.system_calls) system_calls.emplace(number, function.name);
    Depth depth{function.frame.value_or(0) + kRedZone};
    for (const Transfer& transfer : function.transfers) {
      const auto consider = [&](const Depth& below) {
        if (transfer.stack_below + below.bytes > depth.bytes) depth = {transfer.stack_below + below.bytes, below.path};
      };
      if (transfer.kind == Transfer::Kind::external) {
        external_calls.insert(transfer.name);
        consider({external_frames_[transfer.name], transfer.name});
        continue;
      }
      for (const Function* callee : callees(function, transfer)) consider(visit(*callee));
    }
    depth.path = std::to_string(depth.bytes) + " from " + function.name + "\n" + depth.path;
    known->second = depth;
    return depth;
  }

  std::map<std::uint64_t, Function> code_ = disassemble(agent());
  std::vector<std::vector<std::string>> pointers_ = rows_of("handler_pointers.txt");
  std::map<std::string, std::size_t> external_frames_;
  Names stops_;
  std::map<const Function*, std::optional<Depth>> depths_;  ///< nullopt while the function is being visited.
};

/// What a handler runs only after it has moved to the agent's stack.
const Names kOnAgentStack{"::deliver(", "::take_in_trace(", "stacktap_call_on_stack"};

TEST_CASE("the signal handler calls nothing outside its allow-list") {
  const Reach reach(kHandler);
  CHECK(reach.functions.contains("run_cfi_program"));
  CHECK(reach.unknown_pointers == Names{});
  CHECK(reach.external_calls == names_in("handler_calls.txt"));
}

TEST_CASE("the signal handler makes only system calls that seccomp filters are checked for, and none that waits") {
  const Names barred{"futex", "sched_yield", "rt_sigtimedwait", "mmap", "munmap", "mprotect"};
  const Reach reach(kHandler);
  CHECK(std::ranges::count(reach.system_calls, SYS_timer_create, &std::pair<long, std::string>::first) > 0);
  for (const auto& [number, function] : reach.system_calls) {
    INFO("system call " << number << " in " << function);
    const auto* call = std::ranges::find(seccomp::kCalls, number, &seccomp::Call::number);
    const bool only_polls =
        number == SYS_rt_sigtimedwait && contains(function, "::drop_pending_sample(");  // Its timeout is 0.
    CHECK((call != seccomp::kCalls.end() && (call->purposes & (seccomp::kSampling | seccomp::kOldSampling)) != 0 &&
           (only_polls || !barred.contains(std::string(call->name)))));
  }
}

TEST_CASE("a relay calls nothing outside the agent, and uses little of the program's signal stack") {
  const Reach reach("stacktap_relay_entries", kOnAgentStack);
  INFO(reach.deepest.path);
  CHECK(reach.functions.contains("stacktap_enter_handler"));
  CHECK(reach.external_calls == Names{});
  CHECK(reach.deepest.bytes <= 384);
}

TEST_CASE("the check of the signal handler finds what is unsafe elsewhere") {
  const Reach reach("stacktap::agent::launch_recorder(");
  CHECK_FALSE(without(reach.external_calls, names_in("handler_calls.txt")).empty());
}

TEST_CASE("the signal handler uses no more of the program's stack than it reserves") {
  constexpr std::size_t kHandlerEntry = 1536;  // As in signal_sharing.h.
  const Reach reach(kHandler, kOnAgentStack);
  INFO(reach.deepest.path);
  CHECK(reach.unbounded == Names{});
  CHECK(reach.deepest.bytes <= kHandlerEntry);
}

TEST_CASE("the signal handler uses at most 8 KB of the agent's stack") {
  const Reach reach("::deliver(");
  INFO(reach.deepest.path);
  CHECK(reach.unbounded == Names{});
  CHECK(reach.deepest.bytes > 2048);  // libunwind's cursor and state alone are that large.
  CHECK(reach.deepest.bytes <= 8192);
  const Reach in_trace("::take_in_trace(");
  CHECK(in_trace.unbounded == Names{});
  CHECK(in_trace.deepest.bytes <= 8192);
}

TEST_CASE("the agent needs only glibc, binds at once, and takes one pointer of TLS") {
  Names needed;
  bool binds_now = false;
  std::size_t tls_size = 0;
  for (const auto& words : words_by_line(run({"readelf", "--wide", "--dynamic", "--segments", agent()}).out)) {
    if (words.size() < 3) continue;
    if (words[1] == "(NEEDED)") needed.insert(words.back().substr(1, words.back().size() - 2));
    if (words[1] == "(FLAGS)") binds_now = std::ranges::count(words, "BIND_NOW") == 1;
    if (words[0] == "TLS") tls_size = std::stoul(words.at(5), nullptr, 16);
  }
  CHECK(needed == names_in("needed.txt"));
  CHECK(binds_now);
  CHECK(tls_size == sizeof(void*));
}

TEST_CASE("the agent needs no symbol that glibc 2.28 lacks") {
  Names versions;
  for (const auto& words : words_by_line(run({"readelf", "--wide", "--version-info", agent()}).out)) {
    if (words.size() > 2 && words[1] == "Name:") versions.insert(words[2]);
  }
  REQUIRE(versions.contains("GLIBC_2.2.5"));
  for (const std::string& version : versions) {
    INFO(version);
    CHECK((version.starts_with("GLIBC_2.") && strverscmp(version.c_str(), "GLIBC_2.28") <= 0));
  }
}

TEST_CASE("the agent exports the listed names, and no others") {
  Names exports;
  for (const auto& words : words_by_line(run({"readelf", "--wide", "--dyn-syms", agent()}).out)) {
    const bool visible = words.size() == 8 && (words[5] == "DEFAULT" || words[5] == "PROTECTED");
    if (visible && words[6] != "UND" && words[6] != "ABS") exports.insert(words[7]);
  }
  CHECK(without(exports, names_in("exports.txt")) == Names{});
  CHECK(without(names_in("exports.txt"), exports) == Names{});
}

}  // namespace
}  // namespace stacktap::test
