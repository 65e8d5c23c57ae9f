// Plain pprof, from Go or any other producer, as a Profile.
#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "report/imports/readers.h"
#include "report/model/imported.h"
#include "report/model/interned.h"
#include "report/recording/pprof_names.h"
#include "report/recording/pprof_reader.h"
#include "report/text/scanning.h"

namespace stacktap::report {
namespace {

struct UnitName {
  std::string_view theirs;
  std::string_view ours;
  std::uint64_t factor;
};

constexpr std::array kUnitNames = {
    UnitName{"ns", "nanoseconds", 1},
    UnitName{"us", "nanoseconds", 1000},
    UnitName{"microseconds", "nanoseconds", 1000},
    UnitName{"ms", "nanoseconds", 1'000'000},
    UnitName{"milliseconds", "nanoseconds", 1'000'000},
    UnitName{"seconds", "nanoseconds", 1'000'000'000},
    UnitName{"kilobytes", "bytes", 1 << 10},
    UnitName{"megabytes", "bytes", 1 << 20},
    UnitName{"", "count", 1},
};

/// One of the values that every sample has.
struct Column {
  std::string type;
  std::string unit;
  std::uint64_t factor = 1;  ///< From the file's unit to `unit`.

  [[nodiscard]] bool counts_samples() const {
    return unit == "count" && (type == kCountType || type == kLockCountType || type.ends_with("_samples"));
  }

  [[nodiscard]] std::uint64_t convert(std::uint64_t value) const {
    if (value > INT64_MAX / factor) damaged("its numbers overflow");
    return value * factor;
  }
};

/// Where an event's numbers are among a sample's values.
struct EventColumns {
  Index weight = kNone;
  Index samples = kNone;
  bool counted = false;
};

class PprofImporter : PprofReader {
 public:
  PprofImporter(std::string_view bytes, std::size_t file_size) : PprofReader(bytes, file_size) {}

  Profile read() && {
    read_tables(/*is_recording=*/false);
    root_.each(Field::sample_type, [&](std::string_view bytes) {
      if (columns_.size() == kMostImportedEvents)
        damaged(fmt::format("it has over {} sample types", kMostImportedEvents));
      columns_.push_back(read_value_type(bytes));
    });
    if (columns_.empty())
      throw std::runtime_error("it is no pprof profile, or one that is cut short: it has no sample type");
    choose_events();
    root_.each(Field::sample, [&](std::string_view bytes) { read_sample(Message<schema::Sample>(bytes)); });
    root_.each_number(Field::comment, [&](std::uint64_t index) { add(run_.notes, string_at(index)); });
    if (run_.command.empty() && !profile_.modules.empty()) run_.command = profile_.modules.front().path;
    for (Index event = 0; event < run_.events.size(); ++event) {
      run_.events[event].source = std::string(kFromPprof) + (event_columns_[event].counted ? "" : kUncounted);
    }
    run_.processes = std::move(processes_).take();
    run_.threads = std::move(threads_).take();
    run_.labels = std::move(label_sets_).take();
    return std::move(*this).finish();
  }

 private:
  Column read_value_type(std::string_view bytes) {
    const Message<schema::ValueType> message(bytes);
    Column column{string_at(message.number(schema::ValueType::type)),
                  string_at(message.number(schema::ValueType::unit))};
    if (const auto* name = std::ranges::find(kUnitNames, column.unit, &UnitName::theirs); name != kUnitNames.end()) {
      column.unit = name->ours;
      column.factor = name->factor;
    }
    return column;
  }

  /// A count of samples goes with the type after it, or with the only other one; kNone if it goes with neither.
  [[nodiscard]] Index column_counted_by(Index count) const {
    const Index other = columns_.size() == 2 ? 1 - count : count + 1;
    const bool pairs = columns_[count].counts_samples() && other < columns_.size() &&
                       !columns_[other].counts_samples() &&
                       !event_of_sample_type(columns_[other].type).starts_with("alloc");
    return pairs ? other : kNone;
  }

  /// The default comes first: the type that the file names, or else its last.
  void choose_events() {
    const std::string named = string_at(root_.number(Field::default_sample_type));
    std::vector<Index> count_of(columns_.size(), kNone);
    for (Index index = 0; index < columns_.size(); ++index) {
      const Index counted = column_counted_by(index);
      if (counted != kNone) count_of[counted] = index;
      if (counted == kNone || columns_[index].type == named) event_columns_.push_back({.weight = index});
    }
    auto first = std::ranges::find_if(event_columns_,
                                      [&](const EventColumns& each) { return columns_[each.weight].type == named; });
    if (first == event_columns_.end()) --first;
    std::rotate(event_columns_.begin(), first, first + 1);

    const Column period = read_value_type(root_.bytes(Field::period_type));
    for (auto& [weight, samples, counted] : event_columns_) {
      const Column& column = columns_[weight];
      samples = column.counts_samples() ? weight : count_of[weight];
      counted = samples != kNone;
      run_.events.push_back({.name = std::string(event_of_sample_type(column.type)), .unit = column.unit});
      if (column.unit == period.unit && (column.type == period.type || period.type == "space")) {
        run_.events.back().interval = period.convert(root_.number(Field::period));
      }
    }
  }

  /// Some labels name the sample's thread. Go has none of them; the others spell them in a few ways.
  void read_labels(Message<schema::Sample> sample, Total& total) {
    Labels labels;
    std::optional<Thread> thread;
    std::optional<Process> process;
    const auto made = [](auto& entry) -> auto& { return entry ? *entry : entry.emplace(); };
    sample.each(schema::Sample::label, [&](std::string_view bytes) {
      const Message<schema::Label> label(bytes);
      const std::uint64_t text = label.number(schema::Label::str);
      std::string key = string_at(label.number(schema::Label::key));
      std::string value =
          text != 0 ? string_at(text) : std::to_string(static_cast<std::int64_t>(label.number(schema::Label::num)));
      const auto id = parse_number<std::int32_t>(value);
      if (key == kThreadNameKey || key == "thread name" || key == "thread_name") {
        made(thread).name = std::move(value);
      } else if (id && (key == kThreadIdKey || key == "thread id" || key == "thread_id")) {
        made(thread).tid = *id;
      } else if (key == kProcessNameKey) {
        made(process).name = std::move(value);
      } else if (id && key == kProcessIdKey) {
        made(process).pid = *id;
      } else {
        add(labels, {std::move(key), std::move(value)});
      }
    });
    if (process) made(thread).process = processes_.intern({process->pid, process->name}, *process);
    if (thread) total.thread = threads_.intern({thread->process, thread->tid, thread->name}, *thread);
    if (!labels.empty()) total.labels = label_sets_.intern({labels}, labels);
  }

  void read_numbers(Message<schema::Sample> sample, schema::Sample field, std::vector<std::uint64_t>& numbers) const {
    numbers.clear();
    sample.each_number(field, [&](std::uint64_t value) {
      if (value > INT64_MAX) {
        throw std::runtime_error(
            "it has negative values, as a difference of profiles does: give both to stacktap diff");
      }
      if (numbers.size() == columns_.size()) damaged("a sample has more values than there are sample types");
      numbers.push_back(value);
    });
  }

  void read_sample(Message<schema::Sample> sample) {
    read_numbers(sample, schema::Sample::value, values_);
    if (values_.size() < columns_.size()) damaged("a sample has fewer values than there are sample types");
    read_numbers(sample, schema::Sample::count, counts_);
    counts_.resize(columns_.size());
    Total total{.stack = read_stack(sample)};
    read_labels(sample, total);
    for (total.event = 0; total.event < event_columns_.size(); ++total.event) {
      auto& [weight, samples, counted] = event_columns_[total.event];
      total.weight = columns_[weight].convert(values_[weight]);
      if (samples != kNone) {
        total.samples = values_[samples];
      } else if (counts_[weight] != 0) {
        total.samples = counts_[weight] - 1;
        counted = true;
      } else {
        total.samples = total.weight > 0 ? 1 : 0;
      }
      if (total.samples != 0 || total.weight != 0) add_total(total);
    }
  }

  std::vector<Column> columns_;
  std::vector<EventColumns> event_columns_;  ///< By event.
  Interned<Process, std::int32_t, std::string> processes_;
  Interned<Thread, Index, std::int32_t, std::string> threads_;
  Interned<Labels, Labels> label_sets_;
  std::vector<std::uint64_t> values_;  ///< Of the sample being read.
  std::vector<std::uint64_t> counts_;
};

}  // namespace

Profile read_pprof(std::string_view message, std::size_t file_size) { return PprofImporter(message, file_size).read(); }

}  // namespace stacktap::report
