// `pprof`: a profile for `go tool pprof`, Parca and Pyroscope.
#include "report/formats/pprof.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <ostream>

#include "report/formats/formats.h"
#include "report/model/cost.h"
#include "report/model/imported.h"
#include "report/recording/gzip.h"
#include "report/recording/pprof_names.h"
#include "report/recording/pprof_writer.h"

namespace stacktap::report {
namespace {

/// One of the values that every sample has.
struct Column {
  enum class Holds : std::uint8_t { weight, samples, estimated_live_objects };

  std::string type;
  std::string unit;
  Index event = kNone;
  Holds holds = Holds::weight;
  bool needs_count = false;  ///< Its event counts samples, and the conventional types have no column for them.
};

Index event_named(const Run& run, std::string_view name) {
  const auto found = std::ranges::find(run.events, name, &Event::name);
  return found == run.events.end() ? kNone : static_cast<Index>(found - run.events.begin());
}

bool is_heap_measure(const Event& event) {
  return std::ranges::count(kHeapTypes, event.name, &SampleTypeName::event) > 0;
}

void add_heap_columns(const Run& run, std::vector<Column>& columns) {
  const bool can_estimate = std::ranges::all_of(std::array{"alloc", kAllocatedObjects, kLiveBytes},
                                                [&](const char* name) { return event_named(run, name) != kNone; });
  for (const auto& [name, type] : kHeapTypes) {
    if (const Index event = event_named(run, name); event != kNone) {
      columns.push_back(
          {std::string(type), run.events[event].unit, event, Column::Holds::weight, counts_samples(run.events[event])});
    } else if (name == kLiveObjects && can_estimate) {
      columns.push_back(
          {std::string(type), "count", event_named(run, kLiveBytes), Column::Holds::estimated_live_objects});
    }
  }
}

std::vector<Column> choose_columns(const Run& run, std::span<const Index> events) {
  std::vector<Column> columns;
  for (const Index index : events) {
    const Event& event = run.events[index];
    if (std::ranges::count(columns, index, &Column::event) > 0) continue;
    if (is_heap_measure(event)) {
      add_heap_columns(run, columns);
      continue;
    }
    const bool is_lock = event.name == kLockType.event;
    if (counts_samples(event) && event.name != kCountType) {
      const std::string type = events.size() == 1 || event.name == "cpu" ? kCountType : event.name + "_samples";
      columns.push_back({is_lock ? kLockCountType : type, "count", index, Column::Holds::samples});
    }
    columns.push_back({is_lock ? std::string(kLockType.type) : event.name, event.unit, index});
  }
  return columns;
}

class PprofExporter : PprofWriter {
 public:
  PprofExporter(const Profile& profile, std::span<const Index> events)
      : PprofWriter(profile, Reader::other_tools), columns_(choose_columns(run_, events)) {
    root_.add_string(Field::command, run_.command);
    root_.add_int64(Field::time_nanos, run_.start_time);
    root_.add_uint64(Field::duration_nanos, run_.duration);
    write_code();
    for (const Column& column : columns_) write_value_type(Field::sample_type, column.type, column.unit);
    if (!events.empty()) write_default(events.front());
    for (const std::string& note : run_.notes) root_.add_uint64(Field::comment, string_index(note));
  }

  /// A sample holds what every event got in one stack, thread and set of labels.
  std::string write() && {
    const auto order = totals_in_stack_order(run_);
    std::map<std::pair<Index, Index>, std::vector<Cost>> rows;
    for (auto next = order.begin(); next != order.end(); rows.clear()) {
      const Index stack = run_.totals[*next].stack;
      for (; next != order.end() && run_.totals[*next].stack == stack; ++next) {
        const Total& total = run_.totals[*next];
        std::vector<Cost>& costs = rows[{total.thread, total.labels}];
        costs.resize(run_.events.size());
        costs[total.event] += {total.samples, total.weight};
      }
      for (const auto& [key, costs] : rows) {
        write_sample({.stack = stack, .thread = key.first, .labels = key.second}, costs);
      }
    }
    return gzip(std::move(*this).finish());
  }

 private:
  void write_default(Index index) {
    const auto column = std::ranges::find_if(
        columns_, [&](const Column& each) { return each.event == index && each.holds == Column::Holds::weight; });
    if (column != columns_.end()) root_.add_uint64(Field::default_sample_type, string_index(column->type));
    const Event& event = run_.events[index];
    if (is_heap_measure(event)) {
      const Index bytes = event_named(run_, "alloc");
      write_value_type(Field::period_type, "space", "bytes");
      root_.add_uint64(Field::period, bytes == kNone ? 0 : run_.events[bytes].interval);
    } else if (event.name == kLockType.event) {
      write_value_type(Field::period_type, kLockCountType, "count");
      root_.add_uint64(Field::period, 1);
    } else {
      write_value_type(Field::period_type, event.name, event.unit);
      root_.add_uint64(Field::period, event.interval);
    }
  }

  /// Takes the stack's live blocks to be of the mean size of all its blocks.
  [[nodiscard]] std::uint64_t live_objects(const std::vector<Cost>& costs, const Cost& live) const {
    const double live_share = std::min(share(live.weight, costs[event_named(run_, "alloc")].weight), 1.0);
    const auto objects = static_cast<double>(costs[event_named(run_, kAllocatedObjects)].weight);
    return std::max(static_cast<std::uint64_t>(std::round(live_share * objects)), live.samples);
  }

  void write_sample(const Total& place, const std::vector<Cost>& costs) {
    std::vector<std::uint64_t> values;
    std::vector<std::uint64_t> counts;
    for (const Column& column : columns_) {
      const Cost& cost = costs[column.event];
      const std::uint64_t measured = column.holds == Column::Holds::samples ? cost.samples : cost.weight;
      values.push_back(column.holds == Column::Holds::estimated_live_objects ? live_objects(costs, cost) : measured);
      counts.push_back(column.needs_count ? cost.samples + 1 : 0);
    }
    if (std::ranges::count(values, 0) == std::ssize(values)) return;
    Message<schema::Sample> sample(root_, Field::sample);
    fill_sample(sample, place, values);
    if (std::ranges::any_of(columns_, &Column::needs_count)) {
      sample.add_packed_uint64(schema::Sample::count, counts.begin(), counts.end());
    }
  }

  std::vector<Column> columns_;
};

}  // namespace

std::string encode_pprof(const Profile& profile, std::span<const Index> events) {
  return PprofExporter(profile, events).write();
}

void write_pprof(const Request& request, const std::string& events_asked, std::ostream& out) {
  std::vector<Index> events = {request.event};
  if (events_asked.empty() || events_asked.find(',') != std::string::npos) {
    for (Index event = 0; event < request.profile.run.events.size(); ++event) {
      if (event != request.event) events.push_back(event);
    }
  }
  out << encode_pprof(request.profile, events);
}

}  // namespace stacktap::report
