#include "report/recording/body_reader.h"

#include <algorithm>

#include "report/model/imported.h"
#include "report/recording/recording.h"
#include "report/recording/recording_heap.h"

namespace stacktap::report {
namespace {

/// Views go through every instruction of every trace, so the limit on memory bounds their time too.
constexpr std::size_t kInstructionsPerSpentByte = 8;

Index required_id(std::uint64_t id, std::size_t count, std::string_view table) {
  return checked_index(id - 1, count, table);
}

Index optional_id(std::uint64_t id, std::size_t count, std::string_view table) {
  return id == 0 ? kNone : required_id(id, count, table);
}

}  // namespace

template <typename Fields>
void BodyReader::read_each(Field field, void (BodyReader::*read_one)(Message<Fields>)) {
  root_.each(field, [&](std::string_view bytes) { (this->*read_one)(Message<Fields>(bytes)); });
}

void BodyReader::read_code_and_amendments() {
  read_code(/*is_recording=*/true);
  read_amendments();
}

std::vector<BodyReader::EventSums> BodyReader::read_event_sums() {
  std::vector<EventSums> sums;
  root_.each(Field::event, [&](std::string_view bytes) {
    using enum schema::Event;
    const Message<schema::Event> event(bytes);
    add(sums, {event.number(weight), event.number(timed_weight), event.number(timed_samples)});
  });
  return sums;
}

void BodyReader::read_tasks_into_run(std::uint64_t duration) {
  run_.duration = duration;
  read_each(Field::process, &BodyReader::read_process);
  read_each(Field::thread, &BodyReader::read_thread);
  decode_activity(root_.bytes(Field::activity), run_);
  spend(run_.activity.processes.size() * sizeof(ProcessLife) + run_.activity.threads.size() * sizeof(ThreadLife));
}

Run BodyReader::read_tasks(std::uint64_t duration) {
  read_tasks_into_run(duration);
  return std::exchange(run_, {});
}

// Each table is read after those that it refers to.
Run BodyReader::read_part(std::uint64_t duration) {
  read_tasks_into_run(duration);
  run_.command = copy(root_.bytes(Field::command));
  root_.each(Field::note, [&](std::string_view text) { add(run_.notes, copy(text)); });
  read_each(Field::event, &BodyReader::read_event);
  read_each(Field::label_set, &BodyReader::read_label_set);
  read_each(Field::stretch, &BodyReader::read_stretch);
  read_each(Field::sample, &BodyReader::read_sample);
  read_each(Field::level, &BodyReader::read_sample);
  read_each(Field::wait, &BodyReader::read_wait);
  read_each(Field::target_user, &BodyReader::read_target_user);
  read_each(Field::span, &BodyReader::read_span);
  read_method();
  read_each(Field::heap_place, &BodyReader::read_heap_place);
  if (const std::string_view heap = root_.bytes(Field::heap); !heap.empty()) {
    spend(heap.size() * kMostHeapPerByte);
    decode_heap(heap, run_, heap_sum_);
  }
  intervals_.clear();
  for (const Total& total : run_.totals) intervals_.push_back(run_.events[total.event].interval);
  const Activity& activity = run_.activity;
  usage_bounds_ = {duration, activity.recorded(), activity.threads.size(), activity.processes.size(),
                   usage_bounds_.sums};
  return std::exchange(run_, {});
}

std::vector<Usage> BodyReader::read_usages() { return decode_usages(root_.bytes(Field::activity), usage_bounds_); }

Profile BodyReader::finish(Run run) && {
  run_ = std::move(run);
  return std::move(*this).PprofReader::finish();
}

Profile BodyReader::read_whole() && {
  read_tables(/*is_recording=*/true);
  Run run = read_part(run_.duration);
  run.timeline = read_timeline();
  run.activity.usages = read_usages();
  return std::move(*this).finish(std::move(run));
}

void BodyReader::read_method() {
  const std::uint64_t value = root_.number(Field::method);
  const bool is_known = value - 1 <= static_cast<unsigned>(Method::mixed);
  run_.method = is_known ? static_cast<Method>(value - 1) : Method::unknown;
  if (value == 0 && std::ranges::none_of(run_.events, is_imported)) run_.method = Method::agent;
}

void BodyReader::read_event(Message<schema::Event> message) {
  Event event{.name = copy(message.bytes(schema::Event::name)),
              .unit = copy(message.bytes(schema::Event::unit)),
              .interval = message.number(schema::Event::interval),
              .source = copy(message.bytes(schema::Event::source))};
  message.each(schema::Event::loss, [&](std::string_view bytes) {
    const Message<schema::Loss> loss(bytes);
    add(event.losses, {.reason = copy(loss.bytes(schema::Loss::reason)),
                       .advice = copy(loss.bytes(schema::Loss::advice)),
                       .samples = loss.number(schema::Loss::samples)});
  });
  add(run_.events, std::move(event));
}

void BodyReader::read_process(Message<schema::Process> message) {
  add(run_.processes, {.pid = static_cast<std::int32_t>(message.number(schema::Process::pid)),
                       .name = copy(message.bytes(schema::Process::name)),
                       .image = optional_id(message.number(schema::Process::image_id), kNone, "image")});
}

void BodyReader::read_thread(Message<schema::Thread> message) {
  add(run_.threads,
      {.process = optional_id(message.number(schema::Thread::process_id), run_.processes.size(), "process"),
       .tid = static_cast<std::int32_t>(message.number(schema::Thread::tid)),
       .name = copy(message.bytes(schema::Thread::name))});
}

void BodyReader::read_target_user(Message<schema::User> message) {
  Credentials& user = run_.target_user.emplace();
  user.user = static_cast<std::uint32_t>(message.number(schema::User::uid));
  user.group = static_cast<std::uint32_t>(message.number(schema::User::gid));
  message.each_number(schema::User::group,
                      [&](std::uint64_t group) { add(user.groups, static_cast<std::uint32_t>(group)); });
}

void BodyReader::read_label_set(Message<schema::LabelSet> message) {
  Labels labels;
  message.each(schema::LabelSet::key, [&](std::string_view key) { add(labels, {copy(key), ""}); });
  std::size_t next = 0;
  message.each(schema::LabelSet::value, [&](std::string_view value) {
    labels[checked_index(next++, labels.size(), "label key")].second = copy(value);
  });
  add(run_.labels, std::move(labels));
}

Total BodyReader::read_place(Message<schema::Sample> message) {
  return {.stack = read_stack(message),
          .thread = optional_id(message.number(schema::Sample::thread_id), run_.threads.size(), "thread"),
          .labels = optional_id(message.number(schema::Sample::label_set_id), run_.labels.size(), "label set")};
}

void BodyReader::read_wait(Message<schema::Sample> message) {
  Total wait = read_place(message);
  std::string_view values = message.bytes(schema::Sample::value);
  wait.samples = std::min<std::uint64_t>(take_number(values), UINT32_MAX);  // So that sums cannot overflow.
  add(run_.waits, wait);
}

void BodyReader::read_heap_place(Message<schema::Sample> message) { add(run_.heap.places, read_place(message)); }

void BodyReader::read_sample(Message<schema::Sample> message) {
  Total total = read_place(message);
  total.event = checked_index(message.number(schema::Sample::event), run_.events.size(), "event");
  std::string_view values = message.bytes(schema::Sample::value);
  for (Index event = 0; event <= total.event; ++event) {
    total.samples = take_number(values);
    total.weight = take_number(values);
  }
  Trace trace;
  message.each_number(schema::Sample::trace, [&](std::uint64_t index) {
    add(trace, checked_index(index, run_.stretches.size(), "stretch"));
    spend(run_.stretches[trace.back()].size() / kInstructionsPerSpentByte);
  });
  if (!trace.empty()) {
    total.trace = static_cast<Index>(run_.traces.size());
    add(run_.traces, std::move(trace));
  }
  add_total(total);
}

void BodyReader::read_stretch(Message<schema::Stretch> message) {
  Stretch stretch;
  message.each_number(schema::Stretch::location_id,
                      [&](std::uint64_t id) { add(stretch, required_id(id, profile_.locations.size(), "location")); });
  if (stretch.empty()) damaged("a stretch has no location");
  add(run_.stretches, std::move(stretch));
}

void BodyReader::read_span(Message<schema::Span> message) {
  using enum schema::Span;
  // A year in nanoseconds, and more calls than there can be. Sums of such do not overflow.
  constexpr std::uint64_t kLongest = std::uint64_t{1} << 55U;
  constexpr std::uint64_t kMostCounted = std::uint64_t{1} << 48U;
  const std::uint64_t way = message.number(method);
  Span span{.name = copy(message.bytes(name)),
            .method = way <= static_cast<unsigned>(SpanMethod::api) ? static_cast<SpanMethod>(way) : SpanMethod::api,
            .untimed = std::min(message.number(untimed), kMostCounted),
            .unwatched = std::min(message.number(unwatched), run_.duration),
            .resolution = std::min(message.number(resolution), kLongest)};
  std::string_view steps = message.bytes(end_step);
  std::string_view durations = message.bytes(duration);
  std::string_view preemptions = message.bytes(preempted);
  std::string_view sleeps = message.bytes(asleep);
  std::string_view threads = message.bytes(thread_id);
  for (std::uint64_t end = 0; !steps.empty();) {
    end = checked_sum(end, take_number(steps));
    Call call{std::min(end, run_.duration), std::min(take_number(durations), kLongest)};
    call.preempted = std::min(take_number(preemptions), call.duration);
    call.asleep = std::min(take_number(sleeps), call.duration - call.preempted);
    call.thread = optional_id(take_number(threads), run_.threads.size(), "thread");
    add(span.calls, call);
  }
  std::string_view counts = message.bytes(brief_count);
  std::uint64_t counted = 0;
  message.each_number(brief_duration, [&](std::uint64_t length) {
    const std::uint64_t count = take_number(counts);
    if (counted = checked_sum(counted, count); counted > kMostCounted) damaged("its numbers overflow");
    spend(sizeof(Call));
    span.brief[std::min(length, kLongest)] += count;
  });
  add(run_.spans, std::move(span));
}

std::vector<TimedSample> BodyReader::read_timeline() {
  const Message<schema::Timeline> message(root_.bytes(Field::timeline));
  std::string_view steps = message.bytes(schema::Timeline::time_step);
  std::string_view samples = message.bytes(schema::Timeline::sample);
  std::string_view excesses = message.bytes(schema::Timeline::weight_excess);
  std::string_view cpus = message.bytes(schema::Timeline::cpu_id);
  // A number ends at a byte without its top bit. Room for all at once, since doubling a long timeline is costly.
  const auto count =
      static_cast<std::size_t>(std::ranges::count_if(steps, [](unsigned char byte) { return byte < 0x80; }));
  spend(count * sizeof(TimedSample));
  std::vector<TimedSample> timeline;
  timeline.reserve(count);
  for (std::uint64_t tick = 0; !steps.empty();) {
    tick = checked_sum(tick, take_number(steps));
    if (tick > INT64_MAX / schema::kNanosecondsPerTick) damaged("its numbers overflow");
    const Index total = checked_index(take_number(samples), intervals_.size(), "sample");
    timeline.push_back({.time = tick * schema::kNanosecondsPerTick,
                        .weight = intervals_[total] + protozero::decode_zigzag64(take_number(excesses)),
                        .total = total,
                        .cpu = optional_id(take_number(cpus), kNone, "CPU")});
  }
  if (!samples.empty() || !excesses.empty() || !cpus.empty()) damaged("its timeline's columns differ in length");
  return timeline;
}

Profile read_unchunked_recording(std::string_view message, std::size_t file_size) {
  const std::uint64_t version = Message<schema::Profile>(message).number(schema::Profile::version);
  check_version(version);
  if (version != 1) damaged("its labels are missing");
  BodyReader reader(file_size);
  reader.open_body(message, 0);
  return std::move(reader).read_whole();
}

}  // namespace stacktap::report
