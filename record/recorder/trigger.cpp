#include "record/recorder/trigger.h"

#include <utility>

#include "record/system/clock.h"
#include "record/system/errors.h"
#include "record/system/procfs.h"

namespace stacktap {
namespace {

std::uint64_t resident_bytes(const TrackedProcesses& processes) {
  std::uint64_t bytes = 0;
  for (const auto& [pid, id] : processes.living()) bytes += 1024 * proc::Status(pid).number("VmRSS");
  return bytes;
}

}  // namespace

TriggerCondition TriggerCondition::parse(std::string_view text) {
  constexpr std::uint64_t kPartsPerPercent = 100;
  constexpr std::array<Suffix, 2> kPercent{{{"%", kPartsPerPercent}, {"", kPartsPerPercent}}};
  std::string plain(text);
  std::erase(plain, ' ');
  std::string_view limit = plain;
  const std::string_view measure = take_item(limit, '>');
  if (const auto parts = parse_scaled(limit, kPercent); measure == "cpu" && parts) {
    return {Measure::cpu, static_cast<double>(*parts) / kPartsPerPercent / 100};
  }
  if (const auto bytes = parse_size(limit, 1024); measure == "rss" && bytes)
    return {Measure::memory, static_cast<double>(*bytes)};
  wrong_call("'{}' is no trigger. Give one like 'cpu>80%' (of one core) or 'rss>2G', in quotes", text);
}

double Trigger::cores_in_use(Reading latest) {
  constexpr std::uint64_t kWindow = 500 * kMillisecond;
  readings_.push_back(latest);
  while (readings_.size() > 1 && latest.time - readings_[1].time >= kWindow) readings_.pop_front();
  const Reading first = readings_.front();
  return seconds_of(latest.cpu - std::min(latest.cpu, first.cpu)) /
         seconds_of(std::max(latest.time - first.time, kWindow));
}

bool Trigger::fires(const TrackedProcesses& processes) {
  if (now() < next_look_) return false;
  next_look_ = now() + 50 * kMillisecond;
  const bool is_cpu = condition_.measure == TriggerCondition::Measure::cpu;
  return fires(now(), is_cpu ? processes.cpu_used() : resident_bytes(processes));
}

bool Trigger::fires(std::uint64_t time, std::uint64_t reading) {
  const bool is_cpu = condition_.measure == TriggerCondition::Measure::cpu;
  const bool holds = (is_cpu ? cores_in_use({time, reading}) : static_cast<double>(reading)) > condition_.above;
  if (!holds) return false;
  // A thread that shares its CPU falls below any limit for a moment now and then, and that is still one spike.
  constexpr std::uint64_t kBetweenSpikes = 2 * kSecond;
  const auto before = std::exchange(last_held_, time);
  return !before || time - *before > kBetweenSpikes;
}

}  // namespace stacktap
