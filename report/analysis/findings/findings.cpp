#include "report/analysis/findings/findings.h"

#include <array>

#include "report/analysis/findings/deadlock.h"
#include "report/analysis/findings/rules.h"
#include "report/model/imported.h"

namespace stacktap::report {
namespace {

constexpr std::size_t kMostFindings = 3;

enum class Needs : std::uint8_t { samples, kernel_counts };
enum class Judges : std::uint8_t { nothing, time, locks, heap };

struct Rule {
  std::string_view kind;
  Needs needs;
  std::string (*check)(const Evidence&);
  Judges judges = Judges::time;
};

Judges what_shows(const Run& run, Index event) {
  const Event& shown = run.events[event];
  if (shown.name == "cpu" || shown.name == "cpu-clock" || (shown.name == "wall" && !is_imported(shown)))
    return Judges::time;
  if (shown.name == "lock") return Judges::locks;
  return has_growth(run, event) ? Judges::heap : Judges::nothing;
}

/// In order of rank. What neighbours on the machine may cause comes last.
constexpr auto kRules = std::to_array<Rule>({
    {kHardlyRan, Needs::kernel_counts, rules::hardly_ran},
    {"throttled", Needs::kernel_counts, rules::throttled},
    {"exceptions", Needs::samples, rules::exceptions},
    {"garbage_collection", Needs::samples, rules::garbage_collection},
    {"compilation", Needs::samples, rules::compilation},
    {"spinning", Needs::samples, rules::spinning},
    {"allocator", Needs::samples, rules::allocator},
    {"copying", Needs::samples, rules::copying},
    {"kernel", Needs::kernel_counts, rules::kernel},
    {"one_thread", Needs::kernel_counts, rules::one_thread},
    {"cpu_wait", Needs::kernel_counts, rules::cpu_wait},
    {"lock_holder", Needs::samples, rules::lock_holder, Judges::locks},
    {"leak", Needs::samples, rules::leak, Judges::heap},
    {"unseen_growth", Needs::kernel_counts, rules::unseen_growth, Judges::heap},
    {"unconfirmed_growth", Needs::samples, rules::unconfirmed_growth, Judges::heap},
});

}  // namespace

std::vector<Finding> find_findings(const Profile& profile, Index event, bool is_whole) {
  std::vector<Finding> findings = find_deadlocks(profile);
  const Judges shown = what_shows(profile.run, event);
  if (shown == Judges::nothing) return findings;
  const Evidence evidence(profile, event);
  const bool has_counts = is_whole && profile.run.activity.recorded() && profile.run.duration >= kLeastJudgedTime;
  for (const Rule& rule : kRules) {
    if (rule.judges != shown) continue;
    if (findings.size() == kMostFindings || (rule.needs == Needs::kernel_counts && !has_counts)) continue;
    if (std::string text = rule.check(evidence); !text.empty()) findings.push_back({std::string(rule.kind), text});
    // How the little CPU time that there is divides is beside the point.
    if (!findings.empty() && findings.back().kind == kHardlyRan) break;
  }
  return findings;
}

}  // namespace stacktap::report
