#include "report/analysis/spans/span_summary.h"

#include <fmt/core.h>

#include <algorithm>
#include <stdexcept>

#include "core/options/values.h"
#include "report/analysis/filters/filters.h"
#include "report/analysis/function_names.h"
#include "report/analysis/spans/call_samples.h"
#include "report/analysis/spans/estimate.h"
#include "report/analysis/time/time_range.h"
#include "report/analysis/weights.h"
#include "report/model/cost.h"
#include "report/model/drop_unused.h"
#include "report/model/labels.h"
#include "report/text/layout.h"
#include "report/text/quantities.h"
#include "report/text/suggestion.h"
#include "report/text/typed_function.h"

namespace stacktap::report {
namespace {

std::uint64_t threshold_of(std::string_view text, const Latencies& latencies) {
  constexpr std::array<Suffix, 1> kInMillionths{{{"", 1'000'000}}};
  if (text.starts_with('p')) {
    const double percent = static_cast<double>(parse_scaled(text.substr(1), kInMillionths).value_or(0)) / 1e6;
    if (percent > 0 && percent < 100) return latencies.percentile(percent);
  } else if (const auto time = parse_time(text, 0); time && (text == "0" || std::isalpha(text.back()) != 0)) {
    return *time;
  }
  throw std::invalid_argument(fmt::format(
      "'{}' is no limit for --slower-than. Give a time with its unit, like 20ms, or a percentile, like p99", text));
}

/// The function into which most samples show it inlined; kNone if none does.
Index main_inliner(const Profile& profile, const std::vector<bool>& named) {
  Weights<Index> inliners;
  for (const StackNode& node : profile.run.stacks) {
    const std::vector<Index>& functions = profile.locations[node.location].functions;
    if (!named[functions.back()] && std::ranges::any_of(functions, [&](Index function) { return named[function]; }))
      ++inliners[functions.back()];
  }
  return heaviest_or(inliners, kNone);
}

/// Builds the summary of one span, and gives the span its estimated calls.
class SpanStudy {
 public:
  SpanStudy(const Profile& profile, Span& span)
      : profile_(profile),
        span_(span),
        event_(event_of_time(profile.run)),
        named_(functions_named(profile, span.method == SpanMethod::api ? "" : span.name)) {
    for (Index index = 0; index < named_.size(); ++index) {
      if (named_[index]) matches_.push_back(index);
    }
    if (span.method != SpanMethod::api) estimate();
  }

  [[nodiscard]] SpanSummary summarize(const std::string& slower_than) && {
    SpanSummary summary{span_.name, span_.method, Latencies(span_), span_.untimed, span_.resolution};
    summary.watched = 1 - std::min(share(span_.unwatched, profile_.run.duration), 1.0);
    const std::uint64_t median = summary.latencies.percentile(50);
    summary.only_slow = !slower_than.empty();
    summary.threshold = summary.only_slow ? threshold_of(slower_than, summary.latencies) : 2 * median;
    summary.slow_calls = static_cast<std::uint64_t>(
        std::ranges::count_if(span_.calls, [&](const Call& call) { return call.duration > summary.threshold; }));
    if (summary.slow_calls != 0) summary.causes = find_slow_causes(profile_, span_, median, summary.threshold);
    remark_on_limits(summary);
    summary.remarks = std::move(remarks_);
    return summary;
  }

 private:
  void estimate() {
    const bool is_timed = !span_.calls.empty() || !span_.brief.empty();
    const bool is_foreign = !matches_.empty() && is_interpreted(profile_.functions[matches_.front()]);
    if (const Index inliner = is_foreign ? kNone : main_inliner(profile_, named_); inliner != kNone) {
      remarks_.push_back(fmt::format("It is inlined into {0}, where breakpoints see no call. Try --span '{0}'.",
                                     FunctionNames(profile_, {}).shown(inliner)));
    }
    if (is_timed && !is_foreign) {
      if (span_.unwatched != 0 && event_ != kNone)
        std::ranges::copy(estimate_long_calls(profile_, event_, named_, span_), std::back_inserter(span_.calls));
      return;
    }
    std::vector<Call> calls = event_ == kNone ? std::vector<Call>() : estimate_calls(profile_, event_, named_);
    if (calls.empty() && span_.method == SpanMethod::breakpoints && !is_foreign) return;
    span_ = {.name = span_.name,
             .calls = std::move(calls),
             .resolution = event_ == kNone ? 0 : profile_.run.events[event_].interval};
  }

  [[nodiscard]] std::string why_no_estimate() const {
    if (event_ == kNone) return "An estimate needs samples of time: add wall to -e.";
    if (profile_.run.timeline.empty()) return "An estimate needs the times of samples, and this profile has none.";
    if (!matches_.empty())
      return "Samples show no call from its start to its end: it was on the stack all the time, or calls left no gap.";
    std::vector<std::string> words;
    for (const Function& function : profile_.functions) words.push_back(last_word_of(function.name));
    return fmt::format("No sample has a function of that name.{}",
                       did_you_mean(TypedFunction(span_.name).word(), words));
  }

  void remark_on_estimate(const SpanSummary& summary) {
    if (summary.count() == 0) return remarks_.push_back(why_no_estimate());
    remarks_.push_back(
        fmt::format("Most calls under {} are missed, and calls with less time between them are taken for one.{} -i 1ms "
                    "sharpens it.",
                    format_duration(span_.resolution),
                    profile_.run.events[event_].name == "wall" ? "" : " Without -e wall, a sleep also splits a call."));
    const FunctionNames names(profile_, {});
    std::vector<std::string> distinct;
    for (const Index function : matches_) {
      if (std::ranges::count(distinct, names.shown(function)) == 0) distinct.push_back(names.shown(function));
    }
    if (distinct.size() > 1) remarks_.push_back(fmt::format("The name stands for all of {}.", join(distinct, ", ")));
  }

  void remark_on_limits(const SpanSummary& summary) {
    constexpr std::uint64_t kNegligibleCosts = 20;
    if (summary.is_estimate()) return remark_on_estimate(summary);
    const Latencies& timed = summary.latencies;
    if (summary.count() == 0) remarks_.emplace_back("No call began and ended while it was watched.");
    if (span_.unwatched != 0) {
      const auto estimated = std::ranges::count_if(span_.calls, &Call::estimated);
      remarks_.push_back(fmt::format(
          "It is called so often that it was watched only part of the time ({}), to spare the program.{}",
          format_share(summary.watched),
          estimated == 0 ? ""
                         : fmt::format(" In the rest, samples show {} of up to {}, estimated to within {}.",
                                       format_count(estimated, "long call"), format_duration(longest_estimate()),
                                       format_duration(profile_.run.events[event_].interval))));
    }
    if (span_.untimed != 0) {
      remarks_.push_back(
          fmt::format("{} of them left in a way that was not watched, such as longjmp, and have no time.",
                      format_count(span_.untimed)));
    }
    if (timed.count() != 0 && timed.percentile(50) < kNegligibleCosts * span_.resolution)
      remarks_.push_back(
          fmt::format("Each time includes about {} for a breakpoint.", format_duration(span_.resolution)));
    if (!span_.brief.empty()) {
      remarks_.push_back(
          fmt::format("There were so many calls that most of those under {} are counted without samples.",
                      format_duration(span_.brief.rbegin()->first)));
    }
  }

  [[nodiscard]] std::uint64_t longest_estimate() const {
    std::uint64_t longest = 0;
    for (const Call& call : span_.calls) longest = std::max(longest, call.estimated ? call.duration : 0);
    return longest;
  }

  const Profile& profile_;
  Span& span_;
  Index event_;
  std::vector<bool> named_;
  std::vector<Index> matches_;
  std::vector<std::string> remarks_;
};

void choose_spans(std::vector<Span>& spans, const std::string& name) {
  // A name that `--span` did not find as a function may be one of the C API's.
  std::vector<std::string> of_api;
  for (const Span& span : spans) {
    if (span.method == SpanMethod::api) of_api.push_back(span.name);
  }
  std::erase_if(spans, [&](const Span& span) {
    return span.method == SpanMethod::samples && std::ranges::count(of_api, span.name) != 0;
  });
  if (name.empty()) return;
  const TypedFunction typed(name);
  const bool is_exact = std::ranges::count(spans, name, &Span::name) != 0;
  std::erase_if(spans, [&](const Span& span) {
    const bool is_alike = typed.fit(span.name) != TypedFunction::Fit::none ||
                          TypedFunction(span.name).fit(name) != TypedFunction::Fit::none;
    return is_exact ? span.name != name : !is_alike;
  });
  if (spans.empty()) spans.push_back({name});
}

void keep_calls_of_threads(const Run& run, Span& span, const FilterOptions& options) {
  const auto matches = thread_matcher(options);
  std::vector<bool> kept;
  for (const Thread& thread : run.threads) kept.push_back(matches(thread.tid, thread.name));
  std::erase_if(span.calls, [&](const Call& call) { return call.thread == kNone || !kept[call.thread]; });
  span.brief.clear();
  span.untimed = 0;
}

std::uint64_t time_lost(const SpanSummary& span) {
  std::uint64_t lost = 0;
  for (const SlowCause& cause : span.causes) lost += cause.extra;
  return lost;
}

}  // namespace

void check_slower_than(const std::string& text) {
  if (!text.empty()) static_cast<void>(threshold_of(text, {}));
}

std::vector<SpanSummary> select_spans(Profile& profile, const FilterOptions& options) {
  std::vector<Span>& spans = profile.run.spans;
  choose_spans(spans, options.span);
  std::vector<std::pair<SpanSummary, Span>> studied;
  for (Span& span : spans) {
    SpanStudy study(profile, span);
    const bool was_folded = !span.brief.empty();
    if (!options.thread.empty()) keep_calls_of_threads(profile.run, span, options);
    SpanSummary summary = std::move(study).summarize(options.slower_than);
    if (was_folded && !options.thread.empty())
      summary.remarks.emplace_back("There were so many calls that the shorter have no thread, so --thread drops them.");
    studied.emplace_back(std::move(summary), std::move(span));
  }
  std::ranges::stable_sort(studied, std::greater(), [](const auto& entry) { return time_lost(entry.first); });
  std::vector<SpanSummary> summaries;
  for (auto& [summary, span] : studied) {
    spans[summaries.size()] = std::move(span);
    summaries.push_back(std::move(summary));
  }
  return summaries;
}

void keep_slow_calls(Profile& profile, Index event, const std::vector<SpanSummary>& spans,
                     const FilterOptions& options) {
  if (options.slower_than.empty()) return;
  Run& run = profile.run;
  if (run.events[event].name == kLiveBytes)
    throw std::invalid_argument("what was not freed has no times: leave out --live, or --slower-than");
  std::vector<bool> is_slow(run.timeline.size());
  std::uint64_t slow_calls = 0;
  for (std::size_t which = 0; which < spans.size(); ++which) {
    const std::vector<Index> calls = calls_of_samples(run, run.spans[which]);
    for (std::size_t index = 0; index < calls.size(); ++index) {
      if (calls[index] != kNone && run.spans[which].calls[calls[index]].duration > spans[which].threshold)
        is_slow[index] = true;
    }
    slow_calls += spans[which].slow_calls;
  }
  std::vector<TimedSample> kept;
  for (std::size_t index = 0; index < is_slow.size(); ++index) {
    if (is_slow[index]) kept.push_back(run.timeline[index]);
  }
  run.timeline = std::move(kept);
  recount_totals(run);
  run.waits.clear();
  drop_unused(profile);
  run.notes.insert(run.notes.begin(),
                   fmt::format("--slower-than {} kept the samples of {}. Shares are of what it kept.",
                               options.slower_than, format_count(slow_calls, "call")));
}

void require_spans(const std::vector<SpanSummary>& spans, std::string_view what) {
  if (!spans.empty()) return;
  throw std::runtime_error(fmt::format(
      "{} needs spans, and this profile has none. Name a function with --span, as in --span handle_request", what));
}

}  // namespace stacktap::report
