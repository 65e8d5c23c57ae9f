// `summary`: what was measured and how well, with every hint and note in full.
#include <fmt/core.h>

#include <array>
#include <ctime>
#include <ostream>

#include "report/model/imported.h"
#include "report/text/printable.h"
#include "report/text/quantities.h"
#include "report/views/phrases.h"
#include "report/views/spans/span_lines.h"
#include "report/views/views.h"

namespace stacktap::report {
namespace {

std::string format_utc(std::int64_t unix_nanoseconds) {
  const std::time_t seconds = unix_nanoseconds / 1'000'000'000;
  std::tm parts{};
  std::array<char, 32> text{};
  return {text.data(), std::strftime(text.data(), text.size(), "%F %T UTC", gmtime_r(&seconds, &parts))};
}

}  // namespace

void write_summary(const Request& request, std::ostream& out) {
  const Run& run = request.profile.run;
  const Event& event = run.events[request.event];
  const Health health = assess(request.profile, request.event);
  const auto row = [&](std::string_view title, const std::string& value) {
    if (!value.empty()) out << fmt::format("{:<11}{}\n", title, value);
  };

  row("Command", printable(run.command));
  if (run.start_time != 0) row("Started", format_utc(run.start_time));
  if (run.duration != 0) row("Duration", format_duration(run.duration));
  row("Tasks", describe_tasks(run));
  row("Event", printable(event.source.empty() ? event.name : fmt::format("{} ({})", event.name, event.source)));
  if (event.interval != 0) row("Interval", format_weight(request, event.interval));
  row("Total", format_weight(request, health.total.weight));
  if (const auto unsampled = health.total.weight - health.sampled_weight; unsampled > 0) {
    row("Unsampled",
        fmt::format("{} ({})", format_weight(request, unsampled), format_share(share(unsampled, health.total.weight))));
  }
  if (counts_samples(event)) row("Samples", format_count(health.total.samples));
  if (health.rate) row("Rate", format_rate(*health.rate));
  if (health.total.samples > 0) {
    if (!is_imported(event)) row("Rooted", format_share(health.rooted_share));
    row("Named", format_share(health.named_share));
  }
  if (!is_imported(event) || health.lost > 0) row("Lost", format_count(health.lost));

  for (const SpanSummary& span : request.spans != nullptr ? *request.spans : std::vector<SpanSummary>()) {
    row("Span", span_title(span, SIZE_MAX));
    row("", percentile_line(span));
    for (const std::string& remark : span.remarks) row("", printable(remark));
  }
  for (const Finding& finding : request.findings) row("Finding", finding.text);
  if (health.total.samples == 0) row("Hint", no_samples_message(request));
  for (const std::string& hint : hints(request.profile, request.event, health)) row("Hint", hint);
  for (const std::string& note : run.notes) row("Note", printable(note));
  row("Note", only_lock_note(request));
  row("Note", other_events_note(request));
}

}  // namespace stacktap::report
