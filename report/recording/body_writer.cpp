#include "report/recording/body_writer.h"

#include <algorithm>
#include <functional>

#include "report/model/labels.h"
#include "report/model/spans.h"
#include "report/recording/recording_activity.h"
#include "report/recording/recording_heap.h"

namespace stacktap::report {

void RunSums::add(const Run& part) {
  events.resize(part.events.size());
  for (std::size_t event = 0; event < events.size(); ++event) {
    for (const Loss& loss : part.events[event].losses) add_loss(events[event].losses, loss);
  }
  for (const Total& total : part.totals) events[total.event].weight += total.weight;
  for (const TimedSample& sample : part.timeline) {
    OfEvent& event = events[part.totals[sample.total].event];
    event.timed_weight += sample.weight;
    ++event.timed_samples;
  }
  for (const Span& span : part.spans)
    merge_spans(spans, {{span.name, span.method, {}, span.brief, span.untimed, span.unwatched, span.resolution}}, 0,
                {});
  timeline_start = std::max(timeline_start, part.timeline_start);
  duration = part.duration;
}

void BodyWriter::write_head(const Run& run) {
  root_.add_uint64(Field::version, schema::kVersion);
  root_.add_int64(Field::time_nanos, run.start_time);
  // For pprof alone: our reader takes the events from `write_events`.
  if (run.events.empty()) return;
  for (const Event& event : run.events) {
    write_value_type(Field::sample_type, run.events.size() == 1 ? "samples" : event.name + "_samples", "count");
    write_value_type(Field::sample_type, event.name, event.unit);
  }
  const Event& first = run.events.front();
  write_value_type(Field::period_type, first.name, first.unit);
  root_.add_uint64(Field::period, first.interval);
  root_.add_uint64(Field::default_sample_type, string_index(first.name));
}

void BodyWriter::write_code_after(schema::CodeCounts known, const CodeInterner::Amended& amended) {
  write_code(known);
  for (const Index module : amended.modules) {
    if (module < known.modules) write_mapping(Field::amended_mapping, module, 0, false);
  }
  for (const Index location : amended.locations) {
    if (location < known.locations) write_location(Field::amended_location, location);
  }
}

std::vector<Index> BodyWriter::write_part(const RunSums& sums, std::span<const Index> locations, bool is_last) {
  locations_in_file_ = locations;
  root_.add_string(Field::command, run_.command);
  root_.add_uint64(Field::duration_nanos, run_.duration);
  for (const std::string& note : run_.notes) root_.add_string(Field::note, note);
  // Its absence means the agent.
  if (run_.method != Method::agent) root_.add_uint64(Field::method, static_cast<unsigned>(run_.method) + 1);
  if (const auto& user = run_.target_user) {
    Message<schema::User> message(root_, Field::target_user);
    message.add_uint32(schema::User::uid, user->user);
    message.add_uint32(schema::User::gid, user->group);
    message.add_packed_uint32(schema::User::group, user->groups.begin(), user->groups.end());
  }
  write_events(sums);
  write_label_sets();
  for (const Stretch& stretch : run_.stretches) write_stretch(stretch);
  std::vector<Index> positions = write_samples(is_last);
  for (const Total& wait : run_.waits) write_total(Field::wait, wait, std::array{wait.samples});
  for (const Span& span : sums.spans) {
    std::vector<Call> calls;
    for (const Span& own : run_.spans) {
      if (is_span(own, span.name, span.method)) calls.insert(calls.end(), own.calls.begin(), own.calls.end());
    }
    write_span(span, std::move(calls));
  }
  for (const Total& place : run_.heap.places) write_total(Field::heap_place, place, {});
  if (run_.heap.recorded) root_.add_message(Field::heap, encode_heap(run_.heap));
  return positions;
}

void BodyWriter::write_events(const RunSums& sums) {
  for (std::size_t index = 0; index < run_.events.size(); ++index) {
    const Event& event = run_.events[index];
    const RunSums::OfEvent& sum = sums.events[index];
    Message<schema::Event> message(root_, Field::event);
    message.add_string(schema::Event::name, event.name);
    message.add_string(schema::Event::unit, event.unit);
    message.add_uint64(schema::Event::interval, event.interval);
    message.add_string(schema::Event::source, event.source);
    message.add_uint64(schema::Event::weight, sum.weight);
    message.add_uint64(schema::Event::timed_weight, sum.timed_weight);
    message.add_uint64(schema::Event::timed_samples, sum.timed_samples);
    for (const Loss& loss : sum.losses) {
      Message<schema::Loss> inner(message, schema::Event::loss);
      inner.add_string(schema::Loss::reason, loss.reason);
      inner.add_string(schema::Loss::advice, loss.advice);
      inner.add_uint64(schema::Loss::samples, loss.samples);
    }
  }
}

void BodyWriter::write_tasks(const Run& run, std::uint64_t timeline_start, std::span<const Usage* const> usages) {
  for (const Process& process : run.processes) {
    Message<schema::Process> message(root_, Field::process);
    message.add_int32(schema::Process::pid, process.pid);
    message.add_string(schema::Process::name, process.name);
    add_unless_zero(message, schema::Process::image_id, id_of(process.image));
  }
  for (const Thread& thread : run.threads) {
    Message<schema::Thread> message(root_, Field::thread);
    message.add_uint64(schema::Thread::process_id, id_of(thread.process));
    message.add_int32(schema::Thread::tid, thread.tid);
    message.add_string(schema::Thread::name, thread.name);
  }
  if (const std::string activity = encode_activity(run.activity, timeline_start, usages); !activity.empty())
    root_.add_message(Field::activity, activity);
}

void BodyWriter::write_usage_slice(std::span<const Usage* const> usages) {
  root_.add_message(Field::activity, encode_usages(usages));
}

void BodyWriter::write_label_sets() {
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

std::vector<Index> BodyWriter::write_samples(bool is_last) {
  // pprof adds up all samples of a file, so a level may be one only once.
  const auto live = std::ranges::find(run_.events, kLiveBytes, &Event::name) - run_.events.begin();
  const auto is_sample = [&](Index total) { return is_last || run_.totals[total].event != live; };
  std::vector<Index> order = totals_in_stack_order(run_);
  std::stable_partition(order.begin(), order.end(), is_sample);
  std::vector<Index> positions(order.size());
  std::vector<std::uint64_t> values;
  for (Index position = 0; position < order.size(); ++position) {
    positions[order[position]] = position;
    const Total& total = run_.totals[order[position]];
    values.assign(2 * run_.events.size(), 0);
    values[std::size_t{2} * total.event] = total.samples;
    values[std::size_t{2} * total.event + 1] = total.weight;
    write_total(is_sample(order[position]) ? Field::sample : Field::level, total, values);
  }
  return positions;
}

void BodyWriter::write_total(Field field, const Total& total, std::span<const std::uint64_t> values) {
  Message<schema::Sample> message(root_, field);
  add_unless_zero(message, schema::Sample::event, total.event);
  add_unless_zero(message, schema::Sample::thread_id, id_of(total.thread));
  add_unless_zero(message, schema::Sample::label_set_id, id_of(total.labels));
  if (total.trace != kNone)
    message.add_packed_uint32(schema::Sample::trace, run_.traces[total.trace].begin(), run_.traces[total.trace].end());
  fill_sample(message, total, values);
}

void BodyWriter::write_stretch(const Stretch& stretch) {
  Message<schema::Stretch> message(root_, Field::stretch);
  protozero::packed_field_uint64 ids(message, static_cast<protozero::pbf_tag_type>(schema::Stretch::location_id));
  for (const Index location : stretch) ids.add_element(location_id(location));
}

void BodyWriter::write_span(const Span& span, std::vector<Call> calls) {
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

// A column per field, since like values compress best side by side.
void BodyWriter::write_timeline(std::span<const TimedSample> timeline, const std::vector<Index>& positions) {
  Message<schema::Timeline> message(root_, Field::timeline);
  const auto write_column = [&](schema::Timeline field, auto value_of) {
    protozero::packed_field_uint64 column(message, static_cast<protozero::pbf_tag_type>(field));
    for (const TimedSample& sample : timeline) column.add_element(value_of(sample));
  };
  std::uint64_t previous_tick = 0;
  write_column(schema::Timeline::time_step, [&](const TimedSample& sample) {
    const std::uint64_t tick = std::max(sample.time / schema::kNanosecondsPerTick, previous_tick);
    return tick - std::exchange(previous_tick, tick);
  });
  write_column(schema::Timeline::sample, [&](const TimedSample& sample) { return positions[sample.total]; });
  write_column(schema::Timeline::weight_excess, [&](const TimedSample& sample) {
    const std::uint64_t interval = run_.events[run_.totals[sample.total].event].interval;
    return protozero::encode_zigzag64(static_cast<std::int64_t>(sample.weight - interval));
  });
  write_column(schema::Timeline::cpu_id, [](const TimedSample& sample) { return id_of(sample.cpu); });
}

}  // namespace stacktap::report
