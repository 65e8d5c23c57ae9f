#include "report/analysis/heap/growth.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "report/analysis/own/own_caller.h"
#include "report/analysis/own/own_costs.h"
#include "report/model/labels.h"
#include "report/text/quantities.h"

namespace stacktap::report {
namespace {

// The processes' memory is judged between these steps. Before them the agent settles in, and after them a program that
// ends has let go of its memory.
constexpr std::size_t kSettledStep = kLevelSteps / 8;
constexpr std::size_t kLastStepAlive = kLevelSteps - kLevelSteps / 16;

using AllocationSite = std::pair<Index, SourceLine>;

double seconds_between_steps(const Run& run, std::size_t from, std::size_t to) {
  return static_cast<double>(run.duration) / 1e9 * static_cast<double>(to - from) / kLevelSteps;
}

std::optional<Levels> memory_levels(const Run& run, std::uint64_t MemoryReading::*amount) {
  const std::vector<MemoryReading>& readings = run.heap.memory;
  if (readings.empty()) return std::nullopt;
  Levels levels{};
  std::size_t latest = 0;
  for (std::size_t step = 0; step < levels.size(); ++step) {
    const std::uint64_t time = step == kLevelSteps ? run.duration : run.duration / kLevelSteps * step;
    while (latest + 1 < readings.size() && readings[latest + 1].time <= time) ++latest;
    levels[step] = static_cast<double>(readings[latest].*amount);
  }
  return levels;
}

void join_growth(Growth& into, const Growth& more) {
  into.bytes_per_second += more.bytes_per_second;
  into.stacks.insert(into.stacks.end(), more.stacks.begin(), more.stacks.end());
  into.lifetimes.insert(into.lifetimes.end(), more.lifetimes.begin(), more.lifetimes.end());
}

void measure_live_blocks(Growth& growth, std::int64_t end) {
  std::ranges::sort(growth.lifetimes, std::greater(), &Lifetime::born);
  growth.bytes = growth.samples = 0;
  for (const Lifetime& block : growth.lifetimes) growth.bytes += block.freed > end ? block.bytes : 0;
  std::uint64_t younger = 0;
  for (const Lifetime& block : growth.lifetimes) {
    if (block.freed <= end) continue;
    growth.samples += block.samples;
    growth.oldest_age = end - block.born;
    if (younger <= growth.bytes / 2) growth.median_age = growth.oldest_age;
    younger += block.bytes;
  }
}

/// A stack is judged alone where it can be, since one function, such as a wrapper of `malloc`, may serve a cache and a
/// leak.
std::vector<Growth> group_stacks(const Profile& profile, const FunctionNames& names) {
  constexpr std::uint64_t kSamplesToStandAlone = 32;
  const HeapHistory& heap = profile.run.heap;
  std::map<Index, Growth> stacks;
  for (const Lifetime& lifetime : heap.lifetimes) {
    Growth& stack = stacks[heap.places[lifetime.place].stack];
    stack.lifetimes.push_back(lifetime);
    stack.samples += lifetime.samples;
  }
  const std::vector<OwnCall> calls = own_calls(profile, Unnamed::apart);
  std::map<std::pair<AllocationSite, Index>, Growth> groups;
  for (auto& [stack, blocks] : stacks) {
    if (stack == kNone) continue;
    const Index leaf = profile.locations[profile.run.stacks[stack].location].functions.front();
    const OwnCall& call = calls[stack];
    const AllocationSite site{names.first_of(call.function != kNone ? call.function : leaf), call.line};
    Growth& group = groups[{site, blocks.samples >= kSamplesToStandAlone ? stack : kNone}];
    std::tie(group.function, group.line) = site;
    blocks.stacks = {stack};
    join_growth(group, blocks);
  }
  std::vector<Growth> all;
  all.reserve(groups.size());
  for (auto& [key, group] : groups) all.push_back(std::move(group));
  return all;
}

/// Stacks that either all take new memory, or none of them.
struct Claim {
  double rise = 0;
  std::vector<Growth*> groups;
};

/// The claims whose sum comes closest to `taken`, as a bit for each. Too much counts half, since a leak may fill free
/// room as well. `claims` are few.
unsigned likeliest_claims(std::span<const Claim> claims, double taken) {
  std::pair best(taken, 0U);
  for (unsigned chosen = 1; chosen < 1U << claims.size(); ++chosen) {
    double excess = -taken;
    for (std::size_t bit = 0; bit < claims.size(); ++bit) excess += (chosen >> bit & 1U) != 0 ? claims[bit].rise : 0;
    best = std::min(best, std::pair(std::max(excess / 2, -excess), chosen));
  }
  return best.second;
}

/// A cache that was full before the profile frees blocks that were never sampled, and so looks like a leak until it
/// has turned over. But it takes no new memory.
void check_against_memory(const Run& run, std::vector<Growth>& groups) {
  constexpr double kSlightShare = 0.2;    // Of the new memory: its noise hides whether so little is a part of it.
  constexpr double kMostFreeRoom = 0.04;  // Of the resident memory.
  constexpr std::size_t kMostWeighed = 12;
  const auto resident = memory_levels(run, &MemoryReading::resident);
  const auto mapped = memory_levels(run, &MemoryReading::mapped);
  if (!resident || !mapped) return;
  const auto rise_of = [](const Levels& levels) { return levels[kLastStepAlive] - levels[kSettledStep]; };
  const double taken = std::max({rise_of(*resident), rise_of(*mapped), kLeastNotedRise / 8});
  const double seconds = seconds_between_steps(run, kSettledStep, kLastStepAlive);

  std::map<std::pair<AllocationSite, const Growth*>, Claim> by_site;
  for (Growth& group : groups) {
    if (group.trend != Trend::grows) continue;
    const double rise = group.bytes_per_second * seconds;
    Claim& claim = by_site[{{group.function, group.line}, rise > kSlightShare * taken ? &group : nullptr}];
    claim.rise += rise;
    claim.groups.push_back(&group);
  }
  std::vector<Claim> claims;
  double left = taken;
  for (auto& [site, claim] : by_site) {
    if (claim.rise > kSlightShare * taken) {
      claims.push_back(std::move(claim));
    } else {
      left -= claim.rise;
    }
  }
  std::ranges::stable_sort(claims, {}, &Claim::rise);
  const unsigned chosen = likeliest_claims(std::span(claims).first(std::min(claims.size(), kMostWeighed)), left);
  // Once something takes new memory, the heap has little room left for anything else.
  const bool heap_is_full = chosen != 0 && taken >= kLeastNotedRise;
  for (std::size_t index = 0; index < claims.size(); ++index) {
    if (index < kMostWeighed && (chosen >> index & 1U) != 0) continue;
    const bool may_fill_room = !heap_is_full && claims[index].rise <= kMostFreeRoom * (*resident)[kLastStepAlive];
    for (Growth* group : claims[index].groups) {
      group->trend = may_fill_room ? Trend::unconfirmed : Trend::replaces;
      if (!may_fill_room) group->bytes_per_second = 0;
    }
  }
}

void rank_growth(std::vector<Growth>& all, std::int64_t end) {
  for (Growth& growth : all) measure_live_blocks(growth, end);
  std::erase_if(all, [](const Growth& growth) { return growth.bytes == 0; });
  std::ranges::stable_sort(all, std::greater(),
                           [](const Growth& growth) { return std::pair(growth.bytes_per_second, growth.bytes); });
}

/// `ranked` is in order, so each function takes its line and its trend from its foremost stack.
std::vector<Growth> join_by_function(const Profile& profile, const std::vector<Growth>& ranked) {
  std::vector<Growth> functions;
  std::map<Index, std::size_t> positions;
  for (const Growth& stack : ranked) {
    const auto [entry, is_new] = positions.try_emplace(stack.function, functions.size());
    if (is_new) {
      functions.push_back(stack);
    } else if (stack.bytes_per_second > 0 || functions[entry->second].bytes_per_second == 0) {
      join_growth(functions[entry->second], stack);
    } else if (stack.trend != Trend::unknown) {
      Growth& function = functions[entry->second];
      function.caller = own_caller(profile, function.stacks.front(), function.function);
    }
  }
  return functions;
}

double unseen_growth(const Run& run, const Levels& resident, const Levels& live) {
  constexpr double kLeastRise = 1 << 20;
  constexpr double kLeastShare = 0.01;
  constexpr std::uint64_t kLeastTime = 900'000'000;
  constexpr std::array<std::size_t, 4> kSteps{kLevelSteps / 4, kLevelSteps / 2, kLevelSteps * 3 / 4, kLastStepAlive};
  const double rise = resident[kSteps.back()] - resident[kSteps.front()];
  for (std::size_t part = 1; part < kSteps.size(); ++part) {
    if (resident[kSteps[part]] - resident[kSteps[part - 1]] < rise / 8) return 0;
  }
  // The allocator keeps what a peak needed.
  const double seen = std::ranges::max(std::span(live).subspan(kSteps.front())) - live[kSteps.front()];
  if (run.duration < kLeastTime || rise < std::max({kLeastRise, kLeastShare * resident[kSteps.back()], 2 * seen}))
    return 0;
  return (rise - seen) / seconds_between_steps(run, kSteps.front(), kSteps.back());
}

}  // namespace

HeapGrowth find_growth(const Profile& profile, const FunctionNames& names) {
  const Run& run = profile.run;
  const auto end = static_cast<std::int64_t>(run.duration);
  HeapGrowth heap{.by_stack = group_stacks(profile, names),
                  .live = levels_of(run.heap.lifetimes, 0, end),
                  .resident = memory_levels(run, &MemoryReading::resident)};
  for (Growth& group : heap.by_stack) {
    const Course course = judge_course(group.lifetimes, end);
    group.trend = course.trend;
    group.bytes_per_second = course.bytes_per_second;
  }
  if (run.heap.has_older_blocks) check_against_memory(run, heap.by_stack);
  rank_growth(heap.by_stack, end);
  heap.by_function = join_by_function(profile, heap.by_stack);
  rank_growth(heap.by_function, end);
  if (heap.resident) heap.unseen_per_second = unseen_growth(run, *heap.resident, heap.live);
  return heap;
}

bool has_growth(const Run& run, Index event) {
  return run.heap.recorded && (run.events[event].name == kLiveBytes || run.events[event].name == "alloc");
}

std::string format_growth(double bytes_per_second) {
  constexpr double kMost = 1e18;
  return fmt::format("+{}/s", format_amount(static_cast<std::uint64_t>(std::min(bytes_per_second, kMost)), "bytes"));
}

std::string describe_trend(const Growth& growth) {
  if (growth.trend == Trend::grows) return format_growth(growth.bytes_per_second);
  if (growth.trend == Trend::unconfirmed) return format_growth(growth.bytes_per_second) + "?";
  if (growth.trend == Trend::replaces) return "no new memory";
  std::string words(key_of(growth.trend));
  std::ranges::replace(words, '_', ' ');
  return words;
}

}  // namespace stacktap::report
