// The chunks of a recording as one Profile.
#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "report/model/labels.h"
#include "report/model/part_joiner.h"
#include "report/model/spans.h"
#include "report/model/thinning.h"
#include "report/recording/body_reader.h"
#include "report/recording/recording.h"
#include "report/text/layout.h"

namespace stacktap::report {
namespace {

constexpr std::size_t kMostUsages = std::size_t{1} << 24U;

std::uint64_t factor_to_fit(std::uint64_t count, std::uint64_t most) {
  return count <= most ? 1 : (count - 1) / most + 1;
}

/// As `--from` takes it.
std::string in_seconds(std::uint64_t time) { return fmt::format("{:.1f}s", static_cast<double>(time) / 1e9); }

}  // namespace

/// The stretches of a run of which something is lost.
class LostStretches {
 public:
  /// In order of their starts.
  void add(std::uint64_t from, std::uint64_t to) {
    if (gaps_.empty() || from > gaps_.back().second) gaps_.emplace_back(from, to);
    gaps_.back().second = std::max(gaps_.back().second, to);
  }

  [[nodiscard]] bool empty() const { return gaps_.empty(); }

  [[nodiscard]] std::string describe() const {
    constexpr std::size_t kMostNamed = 3;
    std::vector<std::string> named;
    for (const auto& [from, to] : std::span(gaps_).first(std::min(gaps_.size(), kMostNamed)))
      named.push_back(fmt::format("from {} to {}", in_seconds(from), in_seconds(to)));
    if (gaps_.size() > kMostNamed)
      named.push_back(
          fmt::format("in {} more places up to {}", gaps_.size() - kMostNamed, in_seconds(gaps_.back().second)));
    return join(named, " and ");
  }

 private:
  std::vector<std::pair<std::uint64_t, std::uint64_t>> gaps_;
};

class RecordingFile::Reading {
 public:
  Reading(const RecordingFile& file, const ReadPlan& plan, std::size_t file_size)
      : file_(file), last_(file.index_.bodies[file.last_]), plan_(plan), file_size_(file_size), reader_(file_size) {
    // What follows the last whole part and its slices belongs to one that is lost.
    const auto is_of_use = [&](const Body& body) { return &body <= &last_ || is_slice_of(last_.label, body.label); };
    bodies_ = {file.index_.bodies.begin(), std::ranges::find_if_not(file.index_.bodies, is_of_use)};
    if (std::ranges::count(bodies_, BodyKind::samples, [](const Body& body) { return body.label.kind; }) > 1)
      joiner_.emplace(plan.window ? kAllCalls : kMostCalls);
    reader_.open_body(file.last_bytes_, last_.label.first_string);
    sums_ = reader_.read_event_sums();
    plan_times();
  }

  Profile read(const Warn& warn) && {
    std::uint32_t expected = 0;
    for (const Body& body : bodies_) {
      is_damaged_ = is_damaged_ || body.label.sequence != std::exchange(expected, body.label.sequence + 1);
      if (!is_wanted(body) || read(body)) account_for(body.label);
    }
    close_part();
    Run run = joiner_ ? std::move(*joiner_).finish() : std::move(only_part_);
    run.start_time = file_.start_time();
    finish_times(run);
    const std::vector<std::string> notes = describe(warn);
    run.notes.insert(run.notes.begin(), notes.begin(), notes.end());
    return std::move(reader_).finish(std::move(run));
  }

 private:
  struct PlacedTotal {
    Index index = kNone;
    Index event = 0;
    bool is_wait = false;
  };

  static bool is_slice_of(const BodyLabel& part, const BodyLabel& label) {
    return label.kind == BodyKind::times && label.sequence - part.sequence <= part.slices;
  }

  [[nodiscard]] bool is_wanted(const Body& body) const {
    const BodyLabel& label = body.label;
    if (!plan_.window || label.kind == BodyKind::tables || &body == &last_) return true;
    // A range that reaches the end takes what lies past it too.
    const bool reaches_end = std::cmp_greater_equal(plan_.window->to, file_.duration());
    return (reaches_end || std::cmp_less_equal(label.earliest, plan_.window->to)) &&
           std::cmp_greater_equal(label.latest, plan_.window->from);
  }

  /// Decides how far to thin, and makes room for all at once, since doubling a long timeline is costly.
  void plan_times() {
    std::uint64_t timed_samples = 0;
    std::uint64_t usages = 0;
    for (const Body& body : bodies_) {
      if (is_wanted(body)) timed_samples += body.label.timed_samples, usages += body.label.usages;
    }
    // Spans are explained, and may be estimated, by the samples within each call.
    const bool may_thin = !plan_.window && !reader_.has_spans();
    std::uint64_t thinned_samples = 0;
    for (const BodyReader::EventSums& sum : sums_) {
      const std::uint64_t count = std::min(sum.timed_samples, timed_samples);
      thinning_.push_back(may_thin ? factor_to_fit(count, plan_.most_timed_samples) : 1);
      thinned_samples += count / thinning_.back() + 2;
    }
    if (std::ranges::any_of(thinning_, [](std::uint64_t factor) { return factor > 1; })) {
      thinner_.emplace(thinning_);
      timed_samples = thinned_samples;
    }
    coarsening_ = may_thin ? factor_to_fit(usages, plan_.most_usages) : 1;
    coarsener_ = UsageCoarsener(coarsening_);
    timeline_.reserve(std::min<std::uint64_t>(timed_samples, 8 * file_size_));
    usages_.reserve(std::min<std::uint64_t>(coarsening_ > 1 ? 2 * plan_.most_usages : usages, file_size_));
  }

  /// Returns whether it is sound.
  bool read(const Body& body) {
    const BodyLabel& label = body.label;
    const std::optional<std::string> bytes = &body == &last_ ? std::string() : read_body(file_.read_, body);
    if (!bytes) {
      is_damaged_ = true;
      return false;
    }
    if (is_damaged_ && reader_.stand_in_for_lost_code(label.code_before, file_size_)) has_lost_code_ = true;
    reader_.open_body(&body == &last_ ? file_.last_bytes_ : *bytes, label.first_string);
    const std::uint64_t duration = std::min(label.end, file_.duration());
    if (label.kind == BodyKind::tables) {
      reader_.read_code_and_amendments();
      if (joiner_) joiner_->add_names(reader_.read_tasks(duration));
    } else if (label.kind == BodyKind::samples) {
      add_part(reader_.read_part(duration), &body == &last_);
      read_part_ = label;
      add_times();
    } else if (is_slice_of(read_part_, label)) {
      add_times();
    }
    return true;
  }

  void add_part(Run part, bool is_last) {
    if (part.events.size() != sums_.size()) damaged("its parts differ in their events");
    totals_.clear();
    for (const Total& total : part.totals)
      totals_.push_back({static_cast<Index>(totals_.size()), total.event, thinner_ && is_wait(part, total)});
    if (!joiner_) {
      only_part_ = std::move(part);
      return;
    }
    if (plan_.window) part.heap = {};
    moves_ = joiner_->add(std::move(part), is_last);
    for (PlacedTotal& total : totals_) total.index = moves_.totals[total.index];
  }

  void add_times() {
    const auto known = std::ssize(timeline_);
    const std::vector<TimedSample> samples = reader_.read_timeline();
    for (TimedSample sample : samples) {
      const PlacedTotal& total = totals_[sample.total];
      sample.total = total.index;
      if (sample.total == kNone) continue;
      if (thinner_) {
        thinner_->add(sample, total.event, total.is_wait, timeline_);
      } else {
        timeline_.push_back(sample);
      }
    }
    reader_.refund((samples.size() - (timeline_.size() - known)) * sizeof(TimedSample));
    if (!thinner_) merge_into_order(known);

    for (Usage usage : reader_.read_usages()) {
      if (joiner_ && usage.subject == Subject::thread) usage.id = moves_.thread_lives[usage.id];
      if (joiner_ && usage.subject == Subject::process) usage.id = moves_.process_lives[usage.id];
      coarsener_.add(usage, usages_);
    }
    if (usages_.size() > kMostUsages + file_size_) damaged("its activity has too many readings");
  }

  /// Parts overlap a little. Where they do by more, one sort at the end is quicker.
  void merge_into_order(std::ptrdiff_t known) {
    const auto added = timeline_.begin() + known;
    if (added == timeline_.end() || !is_in_order_) return;
    const auto first = std::ranges::upper_bound(timeline_.begin(), added, added->time, {}, &TimedSample::time);
    is_in_order_ = added - first <= 16 * (timeline_.end() - added) + 1024;
    if (is_in_order_) std::ranges::inplace_merge(first, added, timeline_.end(), {}, &TimedSample::time);
  }

  void finish_times(Run& run) {
    if (thinner_) thinner_->finish(timeline_);
    if (thinner_ || !is_in_order_) std::ranges::stable_sort(timeline_, {}, &TimedSample::time);
    run.timeline = std::move(timeline_);
    run.activity.usages = std::move(usages_);
    for (std::size_t event = 0; event < sums_.size(); ++event) run.events[event].thinning = thinning_[event];
    if (!plan_.window) return;
    const auto take = [](std::uint64_t& sum, std::uint64_t weight) { sum -= std::min(sum, weight); };
    for (const Total& total : run.totals) take(sums_[total.event].weight, total.weight);
    for (const TimedSample& sample : run.timeline)
      take(sums_[run.totals[sample.total].event].timed_weight, sample.weight);
    for (std::size_t event = 0; event < sums_.size(); ++event) {
      run.events[event].unread = sums_[event].weight;
      run.events[event].unread_timed = sums_[event].timed_weight;
    }
  }

  /// Takes the label of each body that is sound or not needed, and so finds the time that the others held.
  void account_for(const BodyLabel& label) {
    if (label.kind == BodyKind::samples) {
      close_part();
      if (label.begin > part_.end) lost_parts_.add(part_.end, label.begin);
      part_ = slice_ = label;
    } else if (is_slice_of(part_, label)) {
      if (label.sequence != slice_.sequence + 1) lost_times_.add(slice_.begin, part_.end);
      slice_ = label;
    }
  }

  void close_part() {
    if (slice_.sequence - part_.sequence != part_.slices) lost_times_.add(slice_.begin, part_.end);
  }

  std::vector<std::string> describe(const Warn& warn) {
    std::vector<std::string> notes;
    const auto complain = [&](const std::string& sentence) {
      notes.push_back("The file " + sentence + '.');
      warn("it " + sentence);
    };
    const BodyIndex& index = file_.index_;
    const BodyLabel& final = index.bodies.back().label;
    if (final.is_last != 0 && final.end > file_.duration()) lost_parts_.add(file_.duration(), final.end);
    if (!lost_parts_.empty()) complain("is damaged, and lacks all " + lost_parts_.describe());
    if (!lost_times_.empty())
      complain("is cut or damaged: its totals are whole, but it lacks times and activity " + lost_times_.describe());
    if (has_lost_code_) complain("is damaged, and lacks the names of the frames shown as [damaged]");
    if (is_damaged_ && notes.empty()) complain("is damaged, and may lack late names of threads or code");
    const bool has_lost_end = index.has_broken_end || bodies_.size() != index.bodies.size();
    if (final.is_last == 0 && has_lost_end && lost_times_.empty()) {
      complain("is cut short, and lacks all after " + in_seconds(file_.duration()));
    } else if (final.is_last == 0 && !has_lost_end && lost_times_.empty()) {
      notes.push_back(
          fmt::format("The recording is unfinished, and reaches only to {}: it is still being written, or its "
                      "recorder was killed or ran out of disk.",
                      in_seconds(file_.duration())));
    }
    if (thinner_ || coarsening_ > 1) {
      notes.emplace_back(
          "The recording is long, so its times were thinned: a chart of the load and its spikes are "
          "estimates. The totals are exact, and so is a range with --from and --to.");
    }
    return notes;
  }

  const RecordingFile& file_;
  const Body& last_;
  const ReadPlan& plan_;
  std::size_t file_size_;
  std::span<const Body> bodies_;
  BodyReader reader_;
  std::vector<BodyReader::EventSums> sums_;

  std::optional<PartJoiner> joiner_;  ///< A lone part is kept just as it was saved.
  Run only_part_;
  BodyLabel read_part_;  ///< This and the next two are of the latest part that was read.
  std::vector<PlacedTotal> totals_;
  PartJoiner::Moves moves_;

  std::vector<std::uint64_t> thinning_;  ///< By event.
  std::optional<TimelineThinner> thinner_;
  std::vector<TimedSample> timeline_;
  bool is_in_order_ = true;
  std::uint64_t coarsening_ = 1;
  UsageCoarsener coarsener_{1};
  std::vector<Usage> usages_;

  BodyLabel part_;  ///< The latest that is not lost, and its latest such slice.
  BodyLabel slice_;
  LostStretches lost_parts_;
  LostStretches lost_times_;
  bool is_damaged_ = false;
  bool has_lost_code_ = false;
};

RecordingFile::RecordingFile(ReadAt read, std::uint64_t size)
    : read_(std::move(read)), index_(index_bodies(read_, size)) {
  for (last_ = index_.bodies.size(); last_-- > 0;) {
    if (index_.bodies[last_].label.kind != BodyKind::samples) continue;
    if (auto bytes = read_body(read_, index_.bodies[last_])) {
      checked_sum(checked_sum(0, start_time()), duration());
      last_bytes_ = std::move(*bytes);
      return;
    }
  }
  if (!index_.bodies.empty() && index_.bodies.back().label.is_last != 0) damaged("none of its samples are whole");
  throw std::runtime_error("it is cut short or damaged before its first samples: copy or record it again");
}

Profile RecordingFile::read(const ReadPlan& plan, std::size_t file_size, const Warn& warn) const {
  return reading_protobuf([&] { return Reading(*this, plan, file_size).read(warn); });
}

}  // namespace stacktap::report
