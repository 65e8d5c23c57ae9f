// A Profile as a `.stacktap` recording.
#include <algorithm>
#include <numeric>
#include <ostream>
#include <protozero/pbf_builder.hpp>

#include "report/formats/gzip.h"
#include "report/formats/recording_activity.h"
#include "report/formats/recording_schema.h"
#include "report/model/interned.h"
#include "report/outputs.h"
#include "report/report.h"

namespace stacktap::report {
namespace {

template <typename Fields>
using Message = protozero::pbf_builder<Fields>;

/// Ids count from 1, which makes kNone 0.
std::uint32_t id_of(Index index) { return index + 1; }

template <typename Fields>
void add_unless_zero(Message<Fields>& message, Fields field, std::uint64_t value) {
  if (value != 0) message.add_uint64(field, value);
}

/// The totals in depth-first order of their stacks. Neighbours then share callers, which gzip and the reader exploit.
std::vector<Index> totals_in_stack_order(const Run& run) {
  std::vector<Index> sizes(run.stacks.size(), 1);
  for (std::size_t node = run.stacks.size(); node-- > 0;) {
    if (run.stacks[node].parent != kNone) sizes[run.stacks[node].parent] += sizes[node];
  }
  // Both by id, so that entry 0 is the parent of the roots.
  std::vector<Index> rank(run.stacks.size() + 1, 0);
  std::vector<Index> next_child_rank(run.stacks.size() + 1, 1);
  for (Index node = 0; node < run.stacks.size(); ++node) {
    Index& next = next_child_rank[id_of(run.stacks[node].parent)];
    rank[id_of(node)] = next;
    next_child_rank[id_of(node)] = next + 1;
    next += sizes[node];
  }
  std::vector<Index> order(run.totals.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](Index total) { return rank[id_of(run.totals[total].stack)]; });
  return order;
}

class RecordingWriter {
 public:
  explicit RecordingWriter(const Profile& profile) : profile_(profile), run_(profile.run) { string_index(""); }

  std::string write() && {
    root_.add_uint64(Field::version, schema::kVersion);
    root_.add_string(Field::command, run_.command);
    root_.add_int64(Field::time_nanos, run_.start_time);
    root_.add_uint64(Field::duration_nanos, run_.duration);
    for (const std::string& note : run_.notes) root_.add_string(Field::note, note);
    write_sample_types();
    write_events();
    write_tasks();
    write_label_sets();
    write_mappings();
    write_functions();
    write_locations();
    const auto order = totals_in_stack_order(run_);
    write_samples(order);
    write_timeline(order);
    if (const std::string activity = encode_activity(run_); !activity.empty())
      root_.add_message(Field::activity, activity);
    for (const std::string& text : std::move(strings_).take()) root_.add_string(Field::string_table, text);
    return std::move(bytes_);
  }

 private:
  using Field = schema::Profile;

  Index string_index(const std::string& text) { return strings_.intern({text}, text); }

  Index file_index(Index file) { return file == kNone ? 0 : string_index(profile_.files[file]); }

  void write_value_type(Field field, const std::string& type, const std::string& unit) {
    Message<schema::ValueType> message(root_, field);
    message.add_uint64(schema::ValueType::type, string_index(type));
    message.add_uint64(schema::ValueType::unit, string_index(unit));
  }

  /// For pprof alone: our reader takes the events from `write_events`.
  void write_sample_types() {
    if (run_.events.empty()) return;
    for (const Event& event : run_.events) {
      write_value_type(Field::sample_type, run_.events.size() == 1 ? "samples" : event.name + "_samples", "count");
      write_value_type(Field::sample_type, event.name, event.unit);
    }
    const Event& first = run_.events.front();
    write_value_type(Field::period_type, first.name, first.unit);
    root_.add_uint64(Field::period, first.interval);
    root_.add_uint64(Field::default_sample_type, string_index(first.name));
  }

  void write_events() {
    for (const Event& event : run_.events) {
      Message<schema::Event> message(root_, Field::event);
      message.add_string(schema::Event::name, event.name);
      message.add_string(schema::Event::unit, event.unit);
      message.add_uint64(schema::Event::interval, event.interval);
      message.add_string(schema::Event::source, event.source);
      for (const Loss& loss : event.losses) {
        Message<schema::Loss> inner(message, schema::Event::loss);
        inner.add_string(schema::Loss::reason, loss.reason);
        inner.add_string(schema::Loss::advice, loss.advice);
        inner.add_uint64(schema::Loss::samples, loss.samples);
      }
    }
  }

  void write_tasks() {
    for (const Process& process : run_.processes) {
      Message<schema::Process> message(root_, Field::process);
      message.add_int32(schema::Process::pid, process.pid);
      message.add_string(schema::Process::name, process.name);
    }
    for (const Thread& thread : run_.threads) {
      Message<schema::Thread> message(root_, Field::thread);
      message.add_uint64(schema::Thread::process_id, id_of(thread.process));
      message.add_int32(schema::Thread::tid, thread.tid);
      message.add_string(schema::Thread::name, thread.name);
    }
  }

  void write_label_sets() {
    for (const Labels& labels : run_.labels) {
      std::string bytes;  // Not a nested builder, which would drop an empty set and shift the ids of the rest.
      Message<schema::LabelSet> message(bytes);
      for (const auto& [key, value] : labels) {
        message.add_string(schema::LabelSet::key, key);
        message.add_string(schema::LabelSet::value, value);
      }
      root_.add_message(Field::label_set, bytes);
    }
  }

  void write_mappings() {
    std::vector<std::uint64_t> limits(profile_.modules.size());
    for (const Location& location : profile_.locations) {
      if (location.module != kNone) limits[location.module] = std::max(limits[location.module], location.address + 1);
    }
    for (Index index = 0; index < profile_.modules.size(); ++index) {
      const Module& module = profile_.modules[index];
      Message<schema::Mapping> message(root_, Field::mapping);
      message.add_uint64(schema::Mapping::id, id_of(index));
      message.add_uint64(schema::Mapping::memory_limit, limits[index]);
      message.add_uint64(schema::Mapping::filename, string_index(module.path));
      message.add_uint64(schema::Mapping::build_id, string_index(module.build_id));
      message.add_bool(schema::Mapping::has_functions, true);
      add_unless_zero(message, schema::Mapping::generated, module.kind == ModuleKind::generated ? 1 : 0);
      add_unless_zero(message, schema::Mapping::modified, module.modified);
    }
  }

  void write_functions() {
    for (Index index = 0; index < profile_.functions.size(); ++index) {
      const Function& function = profile_.functions[index];
      Message<schema::Function> message(root_, Field::function);
      message.add_uint64(schema::Function::id, id_of(index));
      message.add_uint64(schema::Function::name, string_index(function.name));
      add_unless_zero(message, schema::Function::filename, file_index(function.declared.file));
      add_unless_zero(message, schema::Function::start_line, function.declared.number);
      add_unless_zero(message, schema::Function::mapping_id, id_of(function.module));
      add_unless_zero(message, schema::Function::named, function.named ? 1 : 0);
      add_unless_zero(message, schema::Function::marker, static_cast<std::uint64_t>(function.marker));
    }
  }

  void write_locations() {
    for (Index index = 0; index < profile_.locations.size(); ++index) {
      const Location& location = profile_.locations[index];
      Message<schema::Location> message(root_, Field::location);
      message.add_uint64(schema::Location::id, id_of(index));
      add_unless_zero(message, schema::Location::mapping_id, id_of(location.module));
      add_unless_zero(message, schema::Location::address, location.address);
      if (!location.instruction.empty()) message.add_bytes(schema::Location::instruction, location.instruction);
      for (std::size_t depth = 0; depth < location.functions.size(); ++depth) {
        Message<schema::Line> line(message, schema::Location::line);
        line.add_uint64(schema::Line::function_id, id_of(location.functions[depth]));
        if (location.lines.empty()) continue;
        add_unless_zero(line, schema::Line::line, location.lines[depth].number);
        if (location.lines[depth].file == profile_.functions[location.functions[depth]].declared.file) continue;
        line.add_uint64(schema::Line::filename, id_of(file_index(location.lines[depth].file)));
      }
    }
  }

  void write_samples(const std::vector<Index>& order) {
    std::vector<std::uint64_t> locations;
    std::vector<std::uint64_t> values;
    for (const Index index : order) {
      const Total& total = run_.totals[index];
      locations.clear();
      for (Index node = total.stack; node != kNone; node = run_.stacks[node].parent) {
        locations.push_back(id_of(run_.stacks[node].location));
      }
      values.assign(2 * run_.events.size(), 0);
      values[std::size_t{2} * total.event] = total.samples;
      values[std::size_t{2} * total.event + 1] = total.weight;

      Message<schema::Sample> message(root_, Field::sample);
      message.add_packed_uint64(schema::Sample::location_id, locations.begin(), locations.end());
      add_unless_zero(message, schema::Sample::event, total.event);
      add_unless_zero(message, schema::Sample::thread_id, id_of(total.thread));
      add_unless_zero(message, schema::Sample::label_set_id, id_of(total.labels));
      message.add_packed_uint64(schema::Sample::value, values.begin(), values.end());
    }
  }

  /// A column per field, since like values compress best side by side.
  void write_timeline(const std::vector<Index>& order) {
    std::vector<Index> sample_of_total(order.size());
    for (Index position = 0; position < order.size(); ++position) sample_of_total[order[position]] = position;

    Message<schema::Timeline> message(root_, Field::timeline);
    const auto write_column = [&](schema::Timeline field, auto value_of) {
      protozero::packed_field_uint64 column(message, static_cast<protozero::pbf_tag_type>(field));
      for (const TimedSample& sample : run_.timeline) column.add_element(value_of(sample));
    };
    std::uint64_t previous_tick = 0;
    write_column(schema::Timeline::time_step, [&](const TimedSample& sample) {
      const std::uint64_t tick = std::max(sample.time / schema::kNanosecondsPerTick, previous_tick);
      return tick - std::exchange(previous_tick, tick);
    });
    write_column(schema::Timeline::sample, [&](const TimedSample& sample) { return sample_of_total[sample.total]; });
    write_column(schema::Timeline::weight_excess, [&](const TimedSample& sample) {
      const std::uint64_t interval = run_.events[run_.totals[sample.total].event].interval;
      return protozero::encode_zigzag64(static_cast<std::int64_t>(sample.weight - interval));
    });
    write_column(schema::Timeline::cpu_id, [](const TimedSample& sample) { return id_of(sample.cpu); });
  }

  const Profile& profile_;
  const Run& run_;
  Interned<std::string, std::string> strings_;
  std::string bytes_;
  Message<Field> root_{bytes_};
};

}  // namespace

std::string encode_recording(const Profile& profile) { return gzip(RecordingWriter(profile).write()); }

void write_recording(const Request& request, std::ostream& out) { out << encode_recording(request.profile); }

}  // namespace stacktap::report
