#include "report/source/branches.h"

#include <fmt/core.h>

#include <algorithm>
#include <unordered_map>

#include "core/arch/x86_code/instruction.h"
#include "report/analysis/weights.h"
#include "report/model/cost.h"
#include "report/model/traces.h"
#include "report/text/layout.h"
#include "report/text/printable.h"
#include "report/text/quantities.h"

namespace stacktap::report {
namespace {

/// Samples land in slow code, so traces start in the same parts of a loop's pattern. But what lies between one run of
/// an instruction and the next, a round, is in true proportion. So a trace is counted for a number of rounds that does
/// not depend on its own path: as many as nine in ten of the other traces from that instruction have.
std::size_t rounds_to_count(const std::vector<std::size_t>& sorted_rounds, std::size_t own) {
  const std::size_t decile = sorted_rounds.size() / 10;
  const std::size_t without_own = decile + (own <= sorted_rounds[decile] ? 1 : 0);
  return without_own < sorted_rounds.size() ? std::max<std::size_t>(sorted_rounds[without_own], 1) : SIZE_MAX;
}

class BranchCounter {
 public:
  explicit BranchCounter(const Profile& profile)
      : profile_(profile), run_(profile.run), branch_of_(profile.locations.size(), kNone) {
    for (const Stretch& stretch : run_.stretches) is_listed_.push_back(is_listed(profile, stretch));
    for (Index index = 0; index < branch_of_.size(); ++index) add_if_branch(index);
  }

  std::vector<Branch> count() && {
    std::vector<std::pair<const Trace*, std::size_t>> traces;  // With their rounds.
    std::unordered_map<Index, std::vector<std::size_t>> rounds_by_start;
    for (const Total& total : run_.totals) {
      if (total.trace == kNone) continue;
      const Trace& trace = run_.traces[total.trace];
      traces.emplace_back(&trace, follow(trace, SIZE_MAX, [](auto...) {}));
      rounds_by_start[start_of(trace)].push_back(traces.back().second);
    }
    for (auto& [start, rounds] : rounds_by_start) std::ranges::sort(rounds);
    for (const auto& [trace, rounds] : traces) {
      follow(*trace, rounds_to_count(rounds_by_start[start_of(*trace)], rounds),
             [](Branch& branch, Index to, bool taken) {
               ++branch.runs;
               if (taken) ++branch.targets[to];
               if (!taken) branch.next = to;
             });
    }
    std::erase_if(branches_, [](const Branch& branch) { return branch.runs == 0; });
    std::ranges::stable_sort(branches_, std::greater(), &Branch::runs);
    return std::move(branches_);
  }

 private:
  [[nodiscard]] Index start_of(const Trace& trace) const { return run_.stretches[trace.front()].front(); }

  /// Calls `visit(branch, to, taken)` for the branches of up to `most` rounds, and returns how many rounds there were.
  template <class Visit>
  std::size_t follow(const Trace& trace, std::size_t most, Visit visit) {
    std::size_t rounds = 0;
    for (std::size_t step = 0; step < trace.size(); ++step) {
      if (!is_listed_[trace[step]]) continue;
      const Stretch& stretch = run_.stretches[trace[step]];
      const bool is_last = step + 1 == trace.size();
      // The first instruction is there because the sample was, and the last was not run.
      for (std::size_t at = step == 0 ? 1 : 0; at + (is_last ? 1 : 0) < stretch.size(); ++at) {
        const bool taken = at + 1 == stretch.size();
        if (const Index branch = branch_of_[stretch[at]]; branch != kNone)
          visit(branches_[branch], taken ? run_.stretches[trace[step + 1]].front() : stretch[at + 1], taken);
        if (stretch[at] == start_of(trace) && ++rounds == most) return rounds;
      }
    }
    return rounds;
  }

  void add_if_branch(Index location) {
    using Kind = unwind::Instruction::Kind;
    const std::string& bytes = profile_.locations[location].instruction;
    if (bytes.empty() || architecture_of(profile_, profile_.locations[location].module) != Architecture::x86_64) return;
    unwind::InstructionBytes code{};
    std::copy_n(bytes.begin(), std::min(bytes.size(), code.size()), code.begin());
    const Kind kind = unwind::decode_instruction(code).kind;
    const bool is_indirect = kind == Kind::indirect_call || kind == Kind::indirect_jump || kind == Kind::table_jump;
    if (kind != Kind::branch && !is_indirect) return;
    branch_of_[location] = static_cast<Index>(branches_.size());
    branches_.push_back({location, kind == Kind::branch});
  }

  const Profile& profile_;
  const Run& run_;
  std::vector<bool> is_listed_;   ///< By stretch.
  std::vector<Index> branch_of_;  ///< By location.
  std::vector<Branch> branches_;
};

/// Inside the branch's own function it is a line, or else an offset.
std::string describe_target(const Profile& profile, const FunctionNames& names, const Location& from, Index target) {
  const Location& to = profile.locations[target];
  const SourceLine line = line_of(to, 0);
  if (to.functions.back() != from.functions.back() || to.offset == 0 || to.offset == kNoOffset)
    return function_and_offset(profile, names, target);
  if (line.file == kNone || line.number == 0) return fmt::format("+{:#x}", to.offset);
  return line.file == line_of(from, 0).file ? fmt::format("line {}", line.number)
                                            : printable(brief_place(profile, line));
}

}  // namespace

std::vector<Branch> count_branches(const Profile& profile) {
  return has_traces(profile.run) ? BranchCounter(profile).count() : std::vector<Branch>();
}

std::string describe_branch(const Profile& profile, const FunctionNames& names, const Branch& branch) {
  constexpr std::size_t kTargetsListed = 3;
  const auto place = [&](Index target) {
    return describe_target(profile, names, profile.locations[branch.location], target);
  };
  const auto part = [&](std::uint64_t times) { return format_share(share(times, branch.runs)); };
  const std::string runs = format_count(branch.runs);
  if (branch.targets.empty()) return "taken 0.0% of " + runs;
  if (branch.is_conditional) {
    const auto& [target, times] = *branch.targets.begin();
    const std::string rest =
        branch.next == kNone ? "" : fmt::format("; {} on to {}", part(branch.runs - times), place(branch.next));
    return fmt::format("taken {} of {}, to {}{}", part(times), runs, place(target), rest);
  }
  Weights<std::string> targets;
  for (const auto& [target, times] : branch.targets) targets[place(target)] += times;
  std::vector<std::string> listed;
  for (const auto& [target, times] : heaviest_first(targets)) {
    if (listed.size() < kTargetsListed) listed.push_back(fmt::format("{} {}", target, part(times)));
  }
  if (targets.size() > listed.size()) listed.push_back(fmt::format("{} more", targets.size() - listed.size()));
  return fmt::format("indirect, of {}: to {}", runs, join(listed, ", "));
}

std::string function_and_offset(const Profile& profile, const FunctionNames& names, Index location) {
  const Location& place = profile.locations[location];
  const std::string name = printable(names.shown(place.functions.back()));
  if (place.offset == kNoOffset) return fmt::format("{} at {:x}", name, place.address);
  return place.offset == 0 ? name : fmt::format("{}+{:#x}", name, place.offset);
}

}  // namespace stacktap::report
