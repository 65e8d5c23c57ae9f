// A Profile as a `.stacktap` recording.
#include <algorithm>
#include <functional>

#include "report/recording/pprof_writer.h"
#include "report/recording/recording.h"
#include "report/recording/recording_activity.h"
#include "report/recording/recording_heap.h"

namespace stacktap::report {
namespace {

class RecordingWriter : PprofWriter {
 public:
  explicit RecordingWriter(const Profile& profile) : PprofWriter(profile, Reader::stacktap) {}

  std::string write() && {
    root_.add_uint64(Field::version, schema::kVersion);
    for (const std::string& note : run_.notes) root_.add_string(Field::note, note);
    // Its absence means the agent.
    if (run_.method != Method::agent) root_.add_uint64(Field::method, static_cast<unsigned>(run_.method) + 1);
    write_sample_types();
    write_events();
    write_tasks();
    write_label_sets();
    const auto order = totals_in_stack_order(run_);
    for (const Stretch& stretch : run_.stretches) write_stretch(stretch);
    write_samples(order);
    write_timeline(order);
    for (const Span& span : run_.spans) write_span(span);
    if (const std::string activity = encode_activity(run_); !activity.empty())
      root_.add_message(Field::activity, activity);
    for (const Total& place : run_.heap.places) write_total(Field::heap_place, place, {});
    if (run_.heap.recorded) root_.add_message(Field::heap, encode_heap(run_.heap));
    return std::move(*this).finish();
  }

 private:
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
    if (const auto& user = run_.target_user) {
      Message<schema::User> message(root_, Field::target_user);
      message.add_uint32(schema::User::uid, user->user);
      message.add_uint32(schema::User::gid, user->group);
      message.add_packed_uint32(schema::User::group, user->groups.begin(), user->groups.end());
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

  void write_samples(const std::vector<Index>& order) {
    std::vector<std::uint64_t> values;
    for (const Index index : order) {
      const Total& total = run_.totals[index];
      values.assign(2 * run_.events.size(), 0);
      values[std::size_t{2} * total.event] = total.samples;
      values[std::size_t{2} * total.event + 1] = total.weight;

      write_total(Field::sample, total, values);
    }
    for (const Total& wait : run_.waits) write_total(Field::wait, wait, std::array{wait.samples});
  }

  void write_total(Field field, const Total& total, std::span<const std::uint64_t> values) {
    Message<schema::Sample> message(root_, field);
    add_unless_zero(message, schema::Sample::event, total.event);
    add_unless_zero(message, schema::Sample::thread_id, id_of(total.thread));
    add_unless_zero(message, schema::Sample::label_set_id, id_of(total.labels));
    if (total.trace != kNone)
      message.add_packed_uint32(schema::Sample::trace, run_.traces[total.trace].begin(),
                                run_.traces[total.trace].end());
    fill_sample(message, total, values);
  }

  void write_stretch(const Stretch& stretch) {
    Message<schema::Stretch> message(root_, Field::stretch);
    protozero::packed_field_uint64 ids(message, static_cast<protozero::pbf_tag_type>(schema::Stretch::location_id));
    for (const Index location : stretch) ids.add_element(id_of(location));
  }

  void write_span(const Span& span) {
    using enum schema::Span;
    Message<schema::Span> message(root_, Field::span);
    message.add_string(name, span.name);
    message.add_uint64(method, static_cast<unsigned>(span.method));
    add_unless_zero(message, untimed, span.untimed);
    add_unless_zero(message, unwatched, span.unwatched);
    add_unless_zero(message, resolution, span.resolution);
    const auto write_column = [&](schema::Span field, const auto& entries, auto value_of) {
      protozero::packed_field_uint64 column(message, static_cast<protozero::pbf_tag_type>(field));
      for (const auto& entry : entries) column.add_element(std::invoke(value_of, entry));
    };
    std::vector<Call> calls = span.calls;
    std::ranges::stable_sort(calls, {}, &Call::end);
    std::uint64_t previous = 0;
    write_column(end_step, calls, [&](const Call& call) { return call.end - std::exchange(previous, call.end); });
    write_column(duration, calls, &Call::duration);
    write_column(preempted, calls, &Call::preempted);
    write_column(asleep, calls, &Call::asleep);
    write_column(thread_id, calls, [](const Call& call) { return id_of(call.thread); });
    write_column(brief_duration, span.brief, [](const auto& entry) { return entry.first; });
    write_column(brief_count, span.brief, [](const auto& entry) { return entry.second; });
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
};

}  // namespace

std::string encode_recording(const Profile& profile) { return RecordingWriter(profile).write(); }

}  // namespace stacktap::report
