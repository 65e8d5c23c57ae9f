#include "report/analysis/spans/estimate.h"

#include <algorithm>
#include <array>
#include <span>

#include "report/analysis/own/interpreters.h"
#include "report/analysis/weights.h"
#include "report/model/cost.h"
#include "report/model/labels.h"

namespace stacktap::report {
namespace {

/// The function, and the frames below it that are compared.
constexpr std::size_t kPathDepth = 4;

struct StackPlace {
  bool is_inside = false;
  bool is_rooted = true;
  /// A hash of the code that made the outermost call, and of its callers. The agent and the recorder each have their
  /// own index for one stack.
  std::uint64_t caller = 0;
  std::array<Index, kPathDepth> path{kNone, kNone, kNone, kNone};
};

std::vector<StackPlace> places_of_stacks(const Profile& profile, const std::vector<bool>& named) {
  constexpr std::uint64_t kOddFactor = 0x9e37'79b9'7f4a'7c15;
  // One frame of an interpreter runs the caller and the call, so its address says nothing.
  const std::vector<bool> in_interpreter = interpreter_functions(profile);
  std::vector<StackPlace> places;
  for (const auto& [location, parent] : profile.run.stacks) {
    StackPlace place = parent == kNone ? StackPlace() : places[parent];
    const Location& code = profile.locations[location];
    const std::vector<Index>& functions = code.functions;
    if (parent == kNone) place.is_rooted = profile.functions[functions.back()].marker == Marker::none;
    for (auto function = functions.rbegin(); function != functions.rend(); ++function) {
      if (!place.is_inside && named[*function]) place.is_inside = true;
      auto* const free = std::ranges::find(place.path, kNone);
      if (place.is_inside && free != place.path.end()) *free = *function;
    }
    if (!place.is_inside && !in_interpreter[functions.back()])
      place.caller = (place.caller + code.address + (code.lines.empty() ? 0 : code.lines.front().number)) * kOddFactor;
    places.push_back(place);
  }
  return places;
}

struct Look {
  std::uint64_t time;
  std::uint64_t weight;
  const StackPlace* place;
};

struct SampledCall {
  Call call;
  std::span<const Look> looks;
};

class StretchFinder {
 public:
  StretchFinder(const Profile& profile, Index event, const std::vector<bool>& named)
      : run_(profile.run),
        event_(run_.events[event]),
        places_(places_of_stacks(profile, named)),
        looks_(run_.threads.size()) {
    for (const TimedSample& sample : run_.timeline) {
      const Total& total = run_.totals[sample.total];
      // A wait for a CPU only borrows its stack, and a part of a stack does not show that the call is over.
      if (total.event != event || total.thread == kNone || total.stack == kNone ||
          label_of(run_, total.labels, kStateLabel) == kRunnable) {
        continue;
      }
      const StackPlace& place = places_[total.stack];
      if (place.is_inside || place.is_rooted) looks_[total.thread].push_back({sample.time, sample.weight, &place});
      first_look_ = std::min(first_look_, sample.time);
    }
  }

  [[nodiscard]] std::span<const Look> looks(Index thread) const { return looks_[thread]; }

  [[nodiscard]] std::vector<SampledCall> stretches(Index thread) const {
    const std::span<const Look> all = looks_[thread];
    std::vector<SampledCall> found;
    for (std::size_t first = 0, end = 0; first < all.size(); first = end) {
      for (end = first + 1; end < all.size() && continues(all[end - 1], all[end]);) ++end;
      const Look& begin = all[first];
      const Look& last = all[end - 1];
      const bool is_open = (first == 0 && begin.time < first_look_ + 2 * begin.weight + event_.interval) ||
                           (end == all.size() && last.time + last.weight + event_.interval > run_.duration);
      if (!begin.place->is_inside || is_open) continue;
      // It began between its first look and the one before, and ended likewise.
      const std::uint64_t lead = std::min(begin.time - (first == 0 ? 0 : all[first - 1].time), reach(begin)) / 2;
      const std::uint64_t tail =
          (end == all.size() ? reach(last) : std::min(all[end].time - last.time, reach(last))) / 2;
      found.push_back({{.end = last.time + tail,
                        .duration = lead + last.time - begin.time + tail,
                        .thread = thread,
                        .estimated = true},
                       all.subspan(first, end - first)});
    }
    return found;
  }

 private:
  [[nodiscard]] std::uint64_t reach(const Look& look) const { return std::min(look.weight, 2 * event_.interval); }

  [[nodiscard]] bool continues(const Look& before, const Look& look) const {
    // Without `wall`, nothing shows where a thread was that did not run.
    const bool is_seen = event_.name == "wall" || look.time - before.time < 3 * std::max(look.weight, event_.interval);
    const bool has_same_caller =
        before.place->caller == look.place->caller || !before.place->is_rooted || !look.place->is_rooted;
    return before.place->is_inside && look.place->is_inside && has_same_caller && is_seen;
  }

  const Run& run_;
  const Event& event_;
  std::vector<StackPlace> places_;
  std::vector<std::vector<Look>> looks_;   ///< By thread.
  std::uint64_t first_look_ = UINT64_MAX;  ///< At any thread. An attach takes a moment.
};

using PathCounts = std::array<Weights<Index>, kPathDepth>;

/// Whether so many looks in a row are in one function that independent looks would hardly ever be.
bool is_beyond_chance(std::span<const Look> looks, const PathCounts& counts, std::size_t all_looks) {
  constexpr double kExpectedByChance = 0.01;
  for (std::size_t depth = 0; depth < kPathDepth; ++depth) {
    double expected = 0;
    for (std::size_t index = 0; index < looks.size(); ++index) {
      const Index function = looks[index].place->path[depth];
      if (function == kNone) continue;
      if (index == 0 || function != looks[index - 1].place->path[depth]) {
        expected = static_cast<double>(all_looks);  // The first look is free: any function could have been the one.
      } else if ((expected *= share(counts[depth].at(function), all_looks)) < kExpectedByChance) {
        return true;
      }
    }
  }
  return false;
}

}  // namespace

std::vector<Call> estimate_calls(const Profile& profile, Index event, const std::vector<bool>& named) {
  const StretchFinder finder(profile, event, named);
  std::vector<Call> calls;
  for (Index thread = 0; thread < profile.run.threads.size(); ++thread) {
    for (const SampledCall& stretch : finder.stretches(thread)) calls.push_back(stretch.call);
  }
  return calls;
}

std::vector<Call> estimate_long_calls(const Profile& profile, Index event, const std::vector<bool>& named,
                                      const Span& timed) {
  std::vector<std::pair<Index, std::uint64_t>> ends;
  ends.reserve(timed.calls.size());
  for (const Call& call : timed.calls) ends.emplace_back(call.thread, call.end);
  std::ranges::sort(ends);

  const StretchFinder finder(profile, event, named);
  std::vector<Call> calls;
  for (Index thread = 0; thread < profile.run.threads.size(); ++thread) {
    PathCounts counts;
    for (const Look& look : finder.looks(thread)) {
      for (std::size_t depth = 0; depth < kPathDepth; ++depth) ++counts[depth][look.place->path[depth]];
    }
    for (const auto& [call, looks] : finder.stretches(thread)) {
      const auto next = std::ranges::lower_bound(ends, std::pair(thread, looks.front().time));
      const bool overlaps = next != ends.end() && *next <= std::pair(thread, call.end + call.end - looks.back().time);
      if (!overlaps && is_beyond_chance(looks, counts, finder.looks(thread).size())) calls.push_back(call);
    }
  }
  return calls;
}

}  // namespace stacktap::report
