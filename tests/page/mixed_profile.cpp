#include <algorithm>
#include <array>
#include <map>
#include <random>
#include <string_view>

#include "report/model/labels.h"
#include "report/model/stack_interner.h"
#include "tests/page/profiles.h"
#include "tests/report/profile_builder.h"

namespace stacktap::report::testing {
namespace {

enum MixedModule : std::uint8_t { kApp, kLibc, kLibz };
enum MixedFile : std::uint8_t { kMainC, kParseC, kUtilC, kNetCpp, kSortH };
enum MixedEvent : std::uint8_t { kCpu, kWall, kLock, kAlloc, kObjects, kLive };

struct Code {
  std::string_view name;
  Index module = kApp;
  SourceLine declared;
  std::vector<Index> callees;
  Index inlines = kNone;
};

const std::vector<Code>& program() {
  static const std::vector<Code> code = {
      {"main", kApp, {kMainC, 1}, {1, 3, 5, 6, 9}},
      {"parse", kApp, {kParseC, 10}, {2, 10, 1}, 12},
      {"helper", kApp, {kParseC, 40}, {10}},
      {"run", kApp, {kUtilC, 20}, {4, 7, 8, 13}},
      {"helper", kApp, {kUtilC, 1}, {11}},
      {"net::Reader::fill(int)", kApp, {kNetCpp, 5}, {10, 11, 1}},
      {"net::Writer::fill(int)", kApp, {kNetCpp, 30}, {13, 7}},
      {"void std::sort<int*>(int*, int*)", kApp, {kSortH, 10}, {9}},
      {"void std::sort<char*>(char*, char*)", kApp, {kSortH, 10}, {}},
      {"net::serve()::{lambda(int)#1}::operator()(int) const", kApp, {kNetCpp, 60}, {12}},
      {"malloc", kLibc},
      {"memcpy", kLibc},
      {"hash", kApp, {kUtilC, 50}},
      {"libz.so+0x40", kLibz, {}, {11}},
  };
  return code;
}

class MixedBuilder {
 public:
  Profile build() && {
    add_code();
    for (int count = 0; count < 1500; ++count)
      add(kCpu, place(), below(run_.duration), 3 * kMillisecond + below(2 * kMillisecond));
    for (int count = 0; count < 400; ++count) add_allocation();
    for (Index thread = 0; thread < run_.threads.size(); ++thread) {
      add_stretches(kWall, thread, {0, 1, 2, 3, 4});
      add_stretches(kLock, thread, {5, 6, kNone, kNone});
    }
    // Samples at the very start, on the edge of a step, and at the very end.
    for (const std::uint64_t time : {std::uint64_t{0}, 500 * kMillisecond, run_.duration})
      add(kCpu, place(), time, kMillisecond);
    profile_.functions.push_back({.name = "[unsampled]", .marker = Marker::unsampled});
    profile_.locations.push_back({.functions = {static_cast<Index>(program().size())}});
    const Index unsampled = nodes_.intern(kNone, static_cast<Index>(profile_.locations.size() - 1));
    run_.totals.push_back({.event = kCpu, .stack = unsampled, .thread = 1, .weight = 200 * kMillisecond});
    run_.stacks = std::move(nodes_).take();
    std::ranges::stable_sort(run_.timeline, {}, &TimedSample::time);
    return std::move(profile_);
  }

 private:
  /// Each function has two addresses on its second line, and one on its third.
  static constexpr Index kAddresses = 3;

  std::uint64_t below(std::uint64_t limit) { return random_() % limit; }

  void add_code() {
    profile_.modules = {{.path = "/bin/app"}, {.path = "/lib/libc.so.6"}, {.path = "/lib/libz.so"}};
    profile_.files = {"/src/main.c", "/src/parse.c", "/src/util.c", "/src/net/net.cpp", "/usr/include/c++/sort.h"};
    for (const Code& code : program()) {
      const auto function = static_cast<Index>(profile_.functions.size());
      profile_.functions.push_back({std::string(code.name), code.module, code.module != kLibz, {}, code.declared});
      for (Index address = 0; address < kAddresses; ++address) {
        Location location{code.module, 0x1000 + 16 * profile_.locations.size(), {function}};
        if (code.declared.file != kNone)
          location.lines = {{code.declared.file, code.declared.number + 1 + address / 2}};
        if (code.inlines != kNone && address == 0) {
          const SourceLine inlined = program()[code.inlines].declared;
          location.functions.insert(location.functions.begin(), code.inlines);
          location.lines.insert(location.lines.begin(), {inlined.file, inlined.number + 1});
        }
        profile_.locations.push_back(location);
      }
    }
  }

  Total place() {
    Total total{.thread = static_cast<Index>(below(run_.threads.size())), .labels = below(3) == 0 ? kRoute : kNone};
    // A few stacks have no own code.
    for (Index function = below(20) == 0 ? kInflate : 0;;) {
      total.stack = nodes_.intern(total.stack, static_cast<Index>(function * kAddresses + below(kAddresses)));
      const std::vector<Index>& callees = program()[function].callees;
      if (callees.empty() || below(5) == 0) return total;
      function = callees[below(callees.size())];
    }
  }

  Index count(Index event, Total where, std::uint64_t samples, std::uint64_t weight) {
    const auto [entry, is_new] =
        totals_.try_emplace({event, where.stack, where.thread, where.labels}, run_.totals.size());
    where.event = event;
    if (is_new) run_.totals.push_back(where);
    run_.totals[entry->second].samples += samples;
    run_.totals[entry->second].weight += weight;
    return entry->second;
  }

  void add(Index event, const Total& where, std::uint64_t time, std::uint64_t weight, std::uint64_t samples = 1) {
    run_.timeline.push_back({time, weight, count(event, where, samples, weight)});
  }

  void add_allocation() {
    const Total where = place();
    const std::uint64_t bytes = 1000 + below(900'000);
    add(kAlloc, where, below(run_.duration), bytes);
    count(kObjects, where, 1, 1 + below(500));
    if (below(3) == 0) count(kLive, where, 1, bytes);
  }

  /// Fills the thread's time with stretches from microseconds to a quarter of a second. kNone leaves a gap.
  void add_stretches(Index event, Index thread, const std::vector<Index>& labels) {
    for (std::uint64_t time = 0; time < run_.duration;) {
      const std::uint64_t length = std::min(1 + below(std::uint64_t{1} << (16 + below(13))), run_.duration - time);
      time += length;
      Total where = place();
      where.thread = thread;
      where.labels = labels[below(labels.size())];
      if (where.labels != kNone) add(event, where, time, length, event == kWall ? 1 + length / (10 * kMillisecond) : 1);
    }
  }

  static constexpr Index kRoute = 7;
  static constexpr Index kInflate = 13;

  Profile profile_{.run = {.command = "app --serve",
                           .start_time = 1'700'000'000'000'000'000,
                           .duration = 2000 * kMillisecond,
                           .events = {{"cpu", "nanoseconds", 4 * kMillisecond, "CPU timers"},
                                      {"wall", "nanoseconds", 10 * kMillisecond, "timers"},
                                      {"lock", "nanoseconds", 0, "hooks"},
                                      {"alloc", "bytes", 512 * 1024, "hooks"},
                                      {kAllocatedObjects, "count", 0, "hooks"},
                                      {kLiveBytes, "bytes", 512 * 1024, "hooks"}},
                           .processes = {{10, "app"}, {20, "child"}},
                           .threads = {{0, 10, "main"}, {0, 11, "worker"}, {0, 12, "worker"}, {1, 20, "child"}},
                           .labels = {{{kStateLabel, kRunning}},
                                      {{kStateLabel, kRunnable}},
                                      {{kStateLabel, kSleeping}, {kCallLabel, "futex"}},
                                      {{kStateLabel, kSleeping}, {kCallLabel, "read"}},
                                      {{kStateLabel, kSleeping}, {kCallLabel, "read"}, {"route", "/login"}},
                                      {{kLockLabel, "queue_lock"}, {kLockKindLabel, "mutex"}},
                                      {{kLockLabel, "cache_lock"}, {kLockKindLabel, "rwlock"}},
                                      {{"route", "/login"}}}}};
  Run& run_ = profile_.run;
  std::mt19937_64 random_;
  StackInterner nodes_;
  std::map<std::array<Index, 4>, Index> totals_;
};

}  // namespace

Profile mixed_profile() { return MixedBuilder().build(); }

}  // namespace stacktap::report::testing
