#include "report/analysis/time/spikes.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>
#include <span>

#include "report/analysis/time/time_range.h"

namespace stacktap::report {
namespace {

using Series = std::vector<double>;  ///< By bin.

constexpr std::uint64_t kShortestBin = 50'000'000;
constexpr std::size_t kMostBins = 2048;
constexpr std::size_t kMostInBin = 64;
constexpr std::uint64_t kShortestSpike = 2 * kShortestBin;
constexpr std::uint64_t kStartOrEnd = 3 * kShortestBin;
constexpr std::size_t kMostAlike = 3;
/// The logarithm of the odds against sampling alone giving such an interval.
constexpr double kLeastEvidence = 20;
constexpr double kLeastLoadRatio = 1.5;
constexpr double kLeastShareRise = 0.15;
/// A steady loop can fall in step with the kernel's tick, so that sample after sample meets one function. That lasts in
/// proportion to the function's share of the loop: up to this long for all of it.
constexpr double kLongestInStep = 1e9;

/// Bins from `first` up to `last`.
struct Interval {
  std::size_t first = 0;
  std::size_t last = 0;
  double excess = 0;

  [[nodiscard]] double length() const { return static_cast<double>(last - first); }
  [[nodiscard]] double sum(const Series& series) const {
    const auto part = std::span(series).subspan(first, last - first);
    return std::accumulate(part.begin(), part.end(), 0.0);
  }
};

double sum(const Series& series) { return Interval{0, series.size()}.sum(series); }

/// The interval with the greatest sum.
Interval greatest_excess(const Series& excess) {
  Interval best;
  Interval current;
  for (std::size_t bin = 0; bin < excess.size(); ++bin) {
    if (current.excess <= 0) current = {bin};
    current.last = bin + 1;
    current.excess += excess[bin];
    if (current.excess > best.excess) best = current;
  }
  return best;
}

/// The greatest excess and those like it; none if they are so many or so long that they are the rule.
std::vector<Interval> rare_intervals(Series excess) {
  std::vector<Interval> found;
  double length = 0;
  for (;;) {
    const Interval next = greatest_excess(excess);
    if (next.excess <= (found.empty() ? 0 : found.front().excess / 3)) return found;
    found.push_back(next);
    length += next.length();
    if (found.size() > kMostAlike || 4 * length > static_cast<double>(excess.size())) return {};
    std::ranges::fill(std::span(excess).subspan(next.first, next.last - next.first), -HUGE_VAL);
  }
}

/// The Kullback-Leibler divergence of share `p` from share `q`.
double divergence(double p, double q) {
  p = std::min(p, 0.999);
  q = std::clamp(q, 0.002, 0.998);
  return p * std::log(p / q) + (1 - p) * std::log((1 - p) / (1 - q));
}

class SpikeFinder {
 public:
  SpikeFinder(const Profile& profile, Index event)
      : profile_(profile),
        run_(profile.run),
        event_(event),
        width_(kShortestBin * (1 + (run_.duration - run_.timeline_start) / (kMostBins * kShortestBin))),
        load_(load_over_time(run_, event, width_)),
        weights_(load_.size()),
        cells_(profile.functions.size()) {
    for (const Location& location : profile.locations) {
      functions_.insert(functions_.end(), location.functions.begin(), location.functions.end());
      function_ends_.push_back(static_cast<Index>(functions_.size()));
    }
    tally_bins();
  }

  std::vector<Spike> find() {
    if (samples_ == 0) return {};
    find_load_spikes();
    for (Index function = 0; function < cells_.size(); ++function) find_mix_spikes(function);
    std::ranges::stable_sort(found_, {},
                             [](const Found& found) { return std::pair(found.spike.kind, -found.evidence); });
    std::vector<Spike> spikes;
    for (Found& found : found_) {
      const auto overlaps = [&](const Spike& other) {
        return other.start < found.spike.end && found.spike.start < other.end;
      };
      if (std::ranges::any_of(spikes, overlaps)) continue;
      found.spike.functions = functions_behind(found);
      spikes.push_back(std::move(found.spike));
    }
    return spikes;
  }

 private:
  /// The weight of the stacks that hold a function, in one bin.
  struct Cell {
    Index bin = 0;
    float weight = 0;
    float weighted_depth = 0;  ///< From the leaf.
  };
  /// A function's cell for the bin at hand. These lie close together, while finished cells are scattered.
  struct OpenCell {
    Cell cell;
    Index last_stack = 0;  ///< Recursion counts once.
  };
  struct Found {
    Spike spike;
    Interval interval;
    double evidence;
  };

  [[nodiscard]] std::uint64_t time_of(std::size_t bin) const {
    return std::min(run_.timeline_start + bin * width_, run_.duration);
  }
  [[nodiscard]] bool is_cpu_time() const {
    return run_.events[event_].name == "cpu" || run_.events[event_].name == "wall";
  }
  [[nodiscard]] double samples_in(double weight) const { return weight * samples_ / total_weight_; }

  /// A bin's mix is judged by some of its samples, so that the work does not grow with the run.
  void tally_bins() {
    // A thread that sleeps for long is looked at seldom, and then gets all that time at once.
    const Event& event = run_.events[event_];
    const std::uint64_t heaviest =
        event.name == "wall" && event.interval != 0 ? 8 * event.interval * event.thinning : UINT64_MAX;
    std::minstd_rand random;  // NOLINT(cert-msc32-c,cert-msc51-cpp): a report must come out the same each time.
    std::vector<const TimedSample*> chosen;
    auto next = std::ranges::lower_bound(run_.timeline, run_.timeline_start, {}, &TimedSample::time);
    for (std::size_t bin = 0; bin < weights_.size(); ++bin) {
      chosen.clear();
      for (; next != run_.timeline.end() && next->time < time_of(bin + 1); ++next) {
        if (run_.totals[next->total].event != event_ || next->weight > heaviest || next->weight == 0) continue;
        chosen.push_back(&*next);
        weights_[bin] += static_cast<double>(next->weight);
      }
      samples_ += static_cast<double>(chosen.size());
      const std::size_t count = std::min(chosen.size(), kMostInBin);
      double chosen_weight = 0;
      for (std::size_t i = 0; i < count; ++i) {
        std::swap(chosen[i], chosen[i + random() % (chosen.size() - i)]);
        chosen_weight += static_cast<double>(chosen[i]->weight);
      }
      for (const TimedSample* sample : std::span(chosen).first(count))
        tally(run_.totals[sample->total].stack,
              static_cast<float>(static_cast<double>(sample->weight) * weights_[bin] / chosen_weight));
      for (const Index function : std::exchange(opened_, {})) {
        open_cells_[function].cell.bin = static_cast<Index>(bin);
        cells_[function].push_back(std::exchange(open_cells_[function].cell, {}));
      }
    }
    total_weight_ = sum(weights_);
  }

  void tally(Index stack, float weight) {
    constexpr std::size_t kMostFrames = 128;
    ++stacks_tallied_;
    for (std::size_t depth = 0; stack != kNone && depth < kMostFrames; stack = run_.stacks[stack].parent) {
      const Index location = run_.stacks[stack].location;
      for (Index frame = function_ends_[location]; frame < function_ends_[location + 1]; ++frame) {
        const Index function = functions_[frame];
        ++depth;
        auto& [cell, last_stack] = open_cells_[function];
        if (std::exchange(last_stack, stacks_tallied_) == stacks_tallied_) continue;
        if (cell.weight == 0) opened_.push_back(function);
        cell.weight += weight;
        cell.weighted_depth += weight * static_cast<float>(depth);
      }
    }
  }

  /// A program's start and end are always unlike the rest.
  void add(Spike::Kind kind, Interval interval, double inside, double outside, double evidence) {
    const Spike spike{kind, time_of(interval.first), time_of(interval.last), inside, outside};
    const bool is_within = spike.start >= kStartOrEnd && spike.end + kStartOrEnd <= run_.duration;
    if (is_within && spike.end - spike.start >= kShortestSpike && evidence >= kLeastEvidence)
      found_.push_back({spike, interval, evidence});
  }

  /// By how many threads the run queue was shorter in the interval than elsewhere.
  [[nodiscard]] double queue_relief(Interval interval) const {
    const std::uint64_t start = time_of(interval.first);
    const std::uint64_t end = time_of(interval.last);
    double inside = 0;
    double all = 0;
    for (const Usage& usage : run_.activity.usages) {
      all += static_cast<double>(usage.counts[Metric::queued]);
      if (usage.start < end && usage.end > start) inside += static_cast<double>(usage.part(start, end)[Metric::queued]);
    }
    return (all - inside) / static_cast<double>(run_.duration - (end - start)) -
           inside / static_cast<double>(end - start);
  }

  void find_load_spikes() {
    constexpr double kRaised = 1.35;
    const double all = sum(load_);
    const auto bins = static_cast<double>(load_.size());
    const auto width = static_cast<double>(width_);
    Series excess = load_;
    for (double& weight : excess) weight -= kRaised * all / bins;
    for (const Interval& interval : rare_intervals(excess)) {
      const double inside = interval.sum(load_) / interval.length();
      const double outside = std::max(all - interval.sum(load_), 0.0) / (bins - interval.length());
      // A steady program gets more CPU time whenever its neighbours leave it more.
      const double relief = is_cpu_time() ? std::max(queue_relief(interval), 0.0) * width : 0;
      if (inside - relief < kLeastLoadRatio * outside || 2 * relief > inside - outside) continue;
      const double seen = samples_in(inside * interval.length());
      const double expected = std::max(samples_in(outside * interval.length()), 1.0);
      if (seen > expected)
        add(Spike::Kind::load, interval, inside / width, outside / width,
            seen * std::log(seen / expected) - seen + expected);
    }
  }

  void find_mix_spikes(Index function) {
    double all = 0;
    double peak = 0;
    for (const Cell& cell : cells_[function]) {
      all += cell.weight;
      peak = std::max(peak, cell.weight / weights_[cell.bin]);
    }
    const double usual = all / total_weight_;
    if (peak < usual + kLeastShareRise || profile_.functions[function].marker != Marker::none) return;
    const double raised = usual + std::min(std::max(usual, 0.1), (1 - usual) / 2);
    Series own(weights_.size());
    for (const Cell& cell : cells_[function]) own[cell.bin] = cell.weight;
    Series excess = own;
    for (std::size_t bin = 0; bin < excess.size(); ++bin) excess[bin] -= raised * weights_[bin];
    for (const Interval& interval : rare_intervals(excess)) {
      const double weight = interval.sum(weights_);
      if (2 * weight > total_weight_) continue;
      const double inside = interval.sum(own) / weight;
      const double outside = std::max(all - interval.sum(own), 0.0) / (total_weight_ - weight);
      const double judged = std::min(samples_in(weight), kMostInBin * interval.length());
      const bool may_be_in_step =
          is_cpu_time() && interval.length() * static_cast<double>(width_) < outside * kLongestInStep;
      if (inside >= outside + kLeastShareRise && !may_be_in_step)
        add(Spike::Kind::mix, interval, inside, outside, judged * divergence(inside, outside));
    }
  }

  /// Of the functions that hold most of the excess, those that are rare elsewhere, or else all.
  [[nodiscard]] std::vector<Index> functions_behind(const Found& found) const {
    constexpr double kMostOfIt = 0.7;
    constexpr double kRareElsewhere = 0.25;
    struct Suspect {
      double depth;
      Index function;
      double excess;
      bool is_rare_elsewhere;
    };
    const Interval interval = found.interval;
    const double weight = interval.sum(weights_);
    const double scale = found.spike.kind == Spike::Kind::mix
                             ? weight / (total_weight_ - weight)
                             : interval.length() / (static_cast<double>(weights_.size()) - interval.length());
    std::vector<Suspect> suspects;
    for (Index function = 0; function < cells_.size(); ++function) {
      Cell inside{};
      double expected = 0;
      for (const Cell& cell : cells_[function]) {
        if (cell.bin < interval.first || cell.bin >= interval.last) {
          expected += cell.weight * scale;
        } else {
          inside.weight += cell.weight;
          inside.weighted_depth += cell.weighted_depth;
        }
      }
      if (inside.weight <= expected || profile_.functions[function].marker != Marker::none) continue;
      suspects.push_back({inside.weighted_depth / inside.weight, function, inside.weight - expected,
                          expected <= kRareElsewhere * inside.weight});
    }
    if (suspects.empty()) return {};
    const double most = std::ranges::max(suspects, {}, &Suspect::excess).excess;
    std::erase_if(suspects, [&](const Suspect& suspect) { return suspect.excess < kMostOfIt * most; });
    if (std::ranges::any_of(suspects, &Suspect::is_rare_elsewhere))
      std::erase_if(suspects, [](const Suspect& suspect) { return !suspect.is_rare_elsewhere; });
    std::ranges::stable_sort(suspects, {}, &Suspect::depth);
    std::vector<Index> functions;
    functions.reserve(suspects.size());
    for (const Suspect& suspect : suspects) functions.push_back(suspect.function);
    return functions;
  }

  const Profile& profile_;
  const Run& run_;
  Index event_;
  std::uint64_t width_;
  Series load_;
  Series weights_;  ///< Of the samples that the mix is judged by.
  double total_weight_ = 0;
  double samples_ = 0;
  std::vector<std::vector<Cell>> cells_;  ///< By function.
  std::vector<OpenCell> open_cells_ = std::vector<OpenCell>(cells_.size());
  std::vector<Index> opened_;
  std::vector<Index> functions_;  ///< Those of all locations in a row, where they stay in the cache.
  std::vector<Index> function_ends_ = {0};
  Index stacks_tallied_ = 0;
  std::vector<Found> found_;
};

}  // namespace

bool load_is_of_waits(const Run& run, Index event) {
  const std::vector<bool> waits = totals_of_waits(run);
  for (std::size_t index = 0; index < waits.size(); ++index) {
    if (run.totals[index].event == event && run.totals[index].samples != 0 && !waits[index]) return false;
  }
  return true;
}

std::vector<double> load_over_time(const Run& run, Index event, std::uint64_t width) {
  enum class Use : std::uint8_t { none, instant, wait };
  const std::vector<bool> waits = totals_of_waits(run);
  const Use use_of_waits = load_is_of_waits(run, event) ? Use::wait : Use::none;
  std::vector<Use> uses(run.totals.size(), Use::none);
  for (std::size_t index = 0; index < uses.size(); ++index) {
    if (run.totals[index].event == event && run.totals[index].samples != 0)
      uses[index] = waits[index] ? use_of_waits : Use::instant;
  }

  const std::uint64_t span = run.duration - run.timeline_start;
  Series load((span + width - 1) / width);
  std::size_t bin = 0;
  for (const TimedSample& sample : run.timeline) {
    if (uses[sample.total] == Use::none || sample.time < run.timeline_start || load.empty()) continue;
    const std::uint64_t time = std::min(sample.time - run.timeline_start, span);
    while (bin + 1 < load.size() && time >= (bin + 1) * width) ++bin;
    if (uses[sample.total] == Use::instant) {
      load[bin] += static_cast<double>(sample.weight);
      continue;
    }
    const std::uint64_t began = time - std::min(time, sample.weight);
    for (std::size_t part = began / width; part <= bin; ++part)
      load[part] += static_cast<double>(std::min(time, (part + 1) * width) - std::max(began, part * width));
  }
  return load;
}

std::vector<Spike> find_spikes(const Profile& profile, Index event) { return SpikeFinder(profile, event).find(); }

}  // namespace stacktap::report
