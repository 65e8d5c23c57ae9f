#include "report/model/spans.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "report/model/cost.h"

namespace stacktap::report {
namespace {

/// To eight binary digits, which is within 0.4%.
std::uint64_t rounded_duration(std::uint64_t duration) {
  constexpr int kDigits = 8;
  const int dropped = std::max(static_cast<int>(std::bit_width(duration)) - kDigits, 0);
  return (duration >> dropped << dropped) + (std::uint64_t{1} << dropped) / 2;
}

void fold_shorter_half(Span& span) {
  std::vector<Call>& calls = span.calls;
  const auto middle = calls.begin() + std::ssize(calls) / 2;
  std::ranges::nth_element(calls, middle, std::greater(), &Call::duration);
  for (auto call = middle; call != calls.end(); ++call) ++span.brief[rounded_duration(call->duration)];
  calls.erase(middle, calls.end());
}

}  // namespace

Span& span_named(std::vector<Span>& spans, std::string_view name, SpanMethod method) {
  const auto known = std::ranges::find_if(spans, [&](const Span& span) { return is_span(span, name, method); });
  if (known == spans.end()) return spans.emplace_back(Span{std::string(name), method});
  if (method == SpanMethod::breakpoints) known->method = method;
  return *known;
}

void add_call(Span& span, const Call& call, std::size_t most) {
  if (most != kAllCalls && !span.brief.empty() && call.duration <= span.brief.rbegin()->first) {
    ++span.brief[rounded_duration(call.duration)];
    return;
  }
  span.calls.push_back(call);
  if (span.calls.size() >= most) fold_shorter_half(span);
}

void merge_spans(std::vector<Span>& spans, const std::vector<Span>& more, std::uint64_t start,
                 const std::vector<Index>& threads, std::size_t most) {
  for (const Span& part : more) {
    Span& span = span_named(spans, part.name, part.method);
    for (Call call : part.calls) {
      call.end += start;
      if (call.thread != kNone) call.thread = threads[call.thread];
      add_call(span, call, most);
    }
    for (const auto& [duration, count] : part.brief) span.brief[duration] += count;
    span.untimed += part.untimed;
    span.unwatched += part.unwatched;
    span.resolution = std::max(span.resolution, part.resolution);
  }
}

void cut_spans(Run& run, std::uint64_t from, std::uint64_t to) {
  const auto scale = [part = share(to - from, run.duration)](std::uint64_t& amount) {
    amount = static_cast<std::uint64_t>(std::round(static_cast<double>(amount) * part));
  };
  for (Span& span : run.spans) {
    std::erase_if(span.calls,
                  [&](const Call& call) { return call.end < from || (call.end >= to && to != run.duration); });
    for (Call& call : span.calls) call.end -= from;
    for (auto& [duration, count] : span.brief) scale(count);
    scale(span.untimed);
    scale(span.unwatched);
  }
}

}  // namespace stacktap::report
