// A call's time is first divided into running, waiting for a CPU and sleeping, which breakpoints measure. Each part is
// then divided among the call's samples of that kind.
#include "report/analysis/spans/causes.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <numeric>
#include <set>

#include "report/analysis/own/own_costs.h"
#include "report/analysis/spans/call_samples.h"
#include "report/analysis/weights.h"
#include "report/model/labels.h"
#include "report/text/function_name.h"

namespace stacktap::report {
namespace {

enum class Phase : std::uint8_t { running, runnable, asleep, unknown };
constexpr std::size_t kPhases = 4;
using ByPhase = std::array<double, kPhases>;

struct CauseKey {
  Phase phase = Phase::unknown;
  bool is_sampled = false;
  Index branch = kNone;   ///< The outermost own function that usual calls hardly enter, or else the innermost.
  std::string wait = {};  ///< `sleeping in read`.

  auto operator<=>(const CauseKey&) const = default;
};

struct CauseTally {
  std::vector<double> extras;  ///< For each call.
  Weights<Index> totals;
};

/// Leaves out calls that lost far less than those which make up the sum, since they would hide how slow those are.
void keep_telling(std::vector<double>& extras) {
  constexpr double kLeastPartOfTypical = 0.05;
  const double sum = std::accumulate(extras.begin(), extras.end(), 0.0);
  const double typical = std::inner_product(extras.begin(), extras.end(), extras.begin(), 0.0) / std::max(sum, 1.0);
  std::erase_if(extras, [&](double extra) { return extra < std::max(kLeastPartOfTypical * typical, 1.0); });
}

double& of(ByPhase& times, Phase phase) { return times[static_cast<std::size_t>(phase)]; }

class CauseFinder {
 public:
  CauseFinder(const Profile& profile, const Span& span, std::uint64_t threshold)
      : profile_(profile),
        run_(profile.run),
        span_(span),
        threshold_(threshold),
        names_(profile, {}),
        own_calls_(own_calls(profile, Unnamed::with_caller)),
        named_(functions_named(profile, span.method == SpanMethod::api ? "" : span.name)) {
    const Index event = event_of_time(run_);
    const std::vector<Index> calls = calls_of_samples(run_, span);
    for (std::size_t index = 0; index < calls.size(); ++index) {
      const TimedSample& sample = run_.timeline[index];
      if (calls[index] == kNone || run_.totals[sample.total].event != event) continue;
      const bool is_slow = span.calls[calls[index]].duration > threshold;
      (is_slow ? slow_ : usual_)[sample.total] += sample.weight;
      if (is_slow) samples_of_calls_[calls[index]][sample.total] += sample.weight;
    }
    slow_shares_ = shares_of_functions(slow_);
    usual_shares_ = shares_of_functions(usual_);
    measure_usual_calls();
  }

  [[nodiscard]] std::vector<SlowCause> find(std::uint64_t median) {
    constexpr double kLeastPartOfCall = 0.1;
    std::map<CauseKey, CauseTally> tallies;
    for (Index index = 0; index < span_.calls.size(); ++index) {
      const Call& call = span_.calls[index];
      if (call.duration <= threshold_) continue;
      const Weights<Index>& samples = samples_of_calls_[index];
      std::map<CauseKey, double> extras = divide(times_of(call), samples);
      double all = 0;
      for (auto& [key, time] : extras) all += time = std::max(time - usual_time(key), 0.0);
      // Few samples may give one cause the time of the usual work too.
      const auto excess = static_cast<double>(call.duration - std::min(call.duration, median));
      for (const auto& [key, time] : extras) {
        if (time == 0 || time < kLeastPartOfCall * all) continue;
        tallies[key].extras.push_back(time * std::min(excess / all, 1.0));
      }
      for (const auto& [total, weight] : samples) tallies[key_of(total)].totals[total] += weight;
    }
    std::vector<SlowCause> causes;
    for (auto& [key, tally] : tallies) {
      keep_telling(tally.extras);
      if (!tally.extras.empty()) causes.push_back(describe(key, tally));
    }
    std::ranges::stable_sort(causes, std::greater(), &SlowCause::extra);
    return causes;
  }

 private:
  [[nodiscard]] Phase phase_of(Index total) const {
    const std::string_view state = label_of(run_, run_.totals[total].labels, kStateLabel);
    return state.empty() || state == kRunning ? Phase::running : state == kRunnable ? Phase::runnable : Phase::asleep;
  }

  [[nodiscard]] ByPhase times_of(const Call& call) const {
    if (span_.method != SpanMethod::breakpoints || call.estimated) return {0, 0, 0, static_cast<double>(call.duration)};
    return {static_cast<double>(call.duration - std::min(call.duration, call.preempted + call.asleep)),
            static_cast<double>(call.preempted), static_cast<double>(call.asleep), 0};
  }

  /// Of the time in its phase, the part in which each function is on the stack.
  [[nodiscard]] std::map<std::pair<Phase, Index>, double> shares_of_functions(const Weights<Index>& totals) const {
    ByPhase sums{};
    for (const auto& [total, weight] : totals) of(sums, phase_of(total)) += static_cast<double>(weight);
    std::map<std::pair<Phase, Index>, double> shares;
    for (const auto& [total, weight] : totals) {
      std::set<Index> functions;
      for (const Index function : functions_of_stack(profile_, run_.totals[total].stack))
        functions.insert(names_.first_of(function));
      const Phase phase = phase_of(total);
      for (const Index function : functions)
        shares[{phase, function}] += static_cast<double>(weight) / std::max(of(sums, phase), 1.0);
    }
    return shares;
  }

  [[nodiscard]] OwnCall own_call_of(Index total) const {
    const Index stack = run_.totals[total].stack;
    return stack == kNone ? OwnCall() : own_calls_[stack];
  }

  /// The innermost own function, or without one, the library's.
  [[nodiscard]] Index innermost_of(Index total) const {
    const OwnCall call = own_call_of(total);
    const Index function = call.function != kNone ? call.function : call.callee;
    return function == kNone ? kNone : names_.first_of(function);
  }

  [[nodiscard]] Index branch_of(Index total) const {
    constexpr double kRarerInUsualCalls = 4;
    const auto share_in = [](const auto& shares, Phase phase, Index function) {
      const auto found = shares.find({phase, function});
      return found == shares.end() ? 0 : found->second;
    };
    const std::vector<Index> functions = functions_of_stack(profile_, run_.totals[total].stack);
    auto first = std::ranges::find_if(functions, [this](Index function) { return named_[function]; });
    first = first != functions.end() ? first + 1 : usual_.empty() ? first : functions.begin();
    const auto branch = std::find_if(first, functions.end(), [&](Index function) {
      const Index same = names_.first_of(function);
      const double usual =
          std::max(share_in(usual_shares_, Phase::running, same), share_in(usual_shares_, phase_of(total), same));
      return profile_.functions[function].own && profile_.functions[function].named &&
             kRarerInUsualCalls * usual < share_in(slow_shares_, phase_of(total), same);
    });
    return branch != functions.end() ? names_.first_of(*branch) : innermost_of(total);
  }

  const CauseKey& key_of(Index total) {
    const auto [entry, is_new] = keys_.try_emplace(total, CauseKey{phase_of(total), true});
    CauseKey& key = entry->second;
    if (!is_new || key.phase == Phase::runnable) return key;
    key.branch = branch_of(total);
    if (key.phase == Phase::running) return key;
    const Index labels = run_.totals[total].labels;
    const std::string_view call = label_of(run_, labels, kCallLabel);
    key.wait = fmt::format("{}{}{}", label_of(run_, labels, kStateLabel), call.empty() ? "" : " in ", call);
    return key;
  }

  [[nodiscard]] std::map<CauseKey, double> divide(ByPhase times, const Weights<Index>& samples) {
    ByPhase sampled{};
    for (const auto& [total, weight] : samples) of(sampled, phase_of(total)) += static_cast<double>(weight);
    // Unmeasured time goes to the samples as far as they reach. They may be stretched by half.
    if (double& unknown = of(times, Phase::unknown); unknown > 0) {
      const double all = std::max(sampled[0] + sampled[1] + sampled[2], 1.0);
      const double factor = unknown < 1.5 * all ? unknown / all : 1;
      times = {sampled[0] * factor, sampled[1] * factor, sampled[2] * factor, std::max(unknown - all * factor, 0.0)};
    }
    std::map<CauseKey, double> parts{{{Phase::runnable, true}, of(times, Phase::runnable)}};
    for (const Phase phase : {Phase::running, Phase::asleep, Phase::unknown}) {
      if (of(sampled, phase) == 0) parts[{phase}] = of(times, phase);
    }
    for (const auto& [total, weight] : samples) {
      const Phase phase = phase_of(total);
      if (phase != Phase::runnable && weight != 0)
        parts[key_of(total)] += of(times, phase) * static_cast<double>(weight) / of(sampled, phase);
    }
    return parts;
  }

  /// Most usual calls have no sample, so they are taken together.
  void measure_usual_calls() {
    ByPhase times{};
    double count = 0;
    for (const Call& call : span_.calls) {
      if (call.duration > threshold_ || (call.estimated && span_.method != SpanMethod::samples)) continue;
      std::ranges::transform(times, times_of(call), times.begin(), std::plus());
      ++count;
    }
    for (const auto& [key, time] : divide(times, usual_)) {
      usual_times_[key] = time / std::max(count, 1.0);
      of(usual_phases_, key.phase) += usual_times_[key];
      of(usual_phases_, Phase::unknown) += key.phase != Phase::unknown ? usual_times_[key] : 0;
    }
  }

  [[nodiscard]] double usual_time(const CauseKey& key) {
    return key.is_sampled ? usual_times_[key] : of(usual_phases_, key.phase);
  }

  /// `parse app.c:12`, `main app.c:5 (memcpy)`, or `rebuild, in hash app.c:40 and insert`.
  [[nodiscard]] std::string describe_place(const CauseKey& key, const Weights<Index>& totals) const {
    Weights<Index> inner;
    for (const auto& [total, weight] : totals) inner[innermost_of(total)] += weight;
    const auto heaviest = heaviest_first(inner);
    const Index first = heaviest.front().first;
    Weights<SourceLine> lines;
    Weights<Index> callees;
    for (const auto& [total, weight] : totals) {
      if (innermost_of(total) != first) continue;
      lines[own_call_of(total).line] += weight;
      callees[own_call_of(total).callee] += weight;
    }
    std::string text = names_.shown(key.branch);
    if (first != key.branch && first != kNone) text += " > " + names_.shown(first);
    if (const SourceLine line = heaviest_or(lines, SourceLine()); line.number != 0)
      text += ' ' + brief_place(profile_, line);
    const Index callee = heaviest_or(callees, kNone);
    if (key.phase == Phase::running && callee != kNone && names_.first_of(callee) != first)
      text += " > " + plain_name(profile_.functions[callee].name);
    if (heaviest.size() > 1 && heaviest[1].first != kNone && heaviest[1].first != key.branch &&
        4 * heaviest[1].second > sum_of(inner)) {
      text += ", and " + names_.shown(heaviest[1].first);
    }
    return text;
  }

  [[nodiscard]] SlowCause describe(const CauseKey& key, const CauseTally& tally) const {
    constexpr std::array kStates{kRunning, kRunnable, kSleeping, ""};
    constexpr std::array kWithoutStack{"running, where no sample shows", "waiting for a CPU",
                                       "asleep or just woken, where no sample shows", "where no sample shows"};
    const auto phase = static_cast<std::size_t>(key.phase);
    SlowCause cause{key.wait.starts_with(kDiskWait) ? kDiskWait : kStates[phase], "",
                    key.wait.empty() ? kWithoutStack[phase] : key.wait, tally.extras.size(),
                    static_cast<std::uint64_t>(std::accumulate(tally.extras.begin(), tally.extras.end(), 0.0))};
    if (key.branch == kNone) return cause;
    cause.function = names_.shown(key.branch);
    cause.text = fmt::format("{}: {}", key.wait.empty() ? kRunning : key.wait, describe_place(key, tally.totals));
    return cause;
  }

  const Profile& profile_;
  const Run& run_;
  const Span& span_;
  std::uint64_t threshold_;
  FunctionNames names_;
  std::vector<OwnCall> own_calls_;
  std::vector<bool> named_;
  Weights<Index> slow_;  ///< This and the next are by total.
  Weights<Index> usual_;
  std::map<Index, Weights<Index>> samples_of_calls_;
  std::map<std::pair<Phase, Index>, double> slow_shares_;
  std::map<std::pair<Phase, Index>, double> usual_shares_;
  std::map<Index, CauseKey> keys_;
  std::map<CauseKey, double> usual_times_;
  ByPhase usual_phases_{};
};

}  // namespace

std::vector<SlowCause> find_slow_causes(const Profile& profile, const Span& span, std::uint64_t median,
                                        std::uint64_t threshold) {
  return CauseFinder(profile, span, threshold).find(median);
}

}  // namespace stacktap::report
