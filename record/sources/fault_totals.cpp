#include "record/sources/fault_totals.h"

#include "record/system/procfs.h"

namespace stacktap {
namespace {

bool counts_minor(Event event) { return event == find_event("page-faults") || event == find_event("minor-faults"); }
bool counts_major(Event event) { return event == find_event("page-faults") || event == find_event("major-faults"); }

}  // namespace

FaultTotals::FaultTotals(const Plan& plan, const TrackedProcesses& processes)
    : processes_(processes),
      wanted_(
          std::ranges::any_of(plan.events(), [](Event event) { return counts_minor(event) || counts_major(event); })) {}

std::optional<FaultTotals::Faults> FaultTotals::faults_of(pid_t pid) {
  const std::string stat = proc::read(pid, "stat");
  std::string_view minor = proc::stat_field(stat, 10);
  std::string_view major = proc::stat_field(stat, 12);
  return minor.empty() ? std::nullopt : std::optional(Faults{take_number(minor), take_number(major)});
}

void FaultTotals::start_from_now(pid_t pid) { latest_[pid] = faults_of(pid).value_or(Faults{}); }

void FaultTotals::update() {
  if (!wanted_) return;
  for (const auto& [pid, id] : processes_.living()) latest_.try_emplace(pid);
  for (auto entry = latest_.begin(); entry != latest_.end();) {
    const auto faults = faults_of(entry->first);
    if (faults && faults->minor >= entry->second.minor && faults->major >= entry->second.major) {
      sum_.minor += faults->minor - entry->second.minor;
      sum_.major += faults->major - entry->second.major;
    }
    if (faults) entry->second = *faults;
    entry = faults ? std::next(entry) : latest_.erase(entry);
  }
}

std::uint64_t FaultTotals::total(Event event) const {
  return (counts_minor(event) ? sum_.minor : 0) + (counts_major(event) ? sum_.major : 0);
}

}  // namespace stacktap
