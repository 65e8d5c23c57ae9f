// A `.stacktap` recording as a Profile. Nothing in the file is trusted.
#include <fmt/core.h>

#include <algorithm>
#include <protozero/pbf_message.hpp>
#include <unordered_map>

#include "report/analysis/cost.h"
#include "report/formats/gzip.h"
#include "report/formats/recording_activity.h"
#include "report/formats/recording_schema.h"
#include "report/model/stack_interner.h"
#include "report/report.h"

namespace stacktap::report {
namespace {

[[noreturn]] void damaged(std::string_view cause) {
  throw std::runtime_error(fmt::format("the recording is damaged ({}): copy or record it again", cause));
}

[[noreturn]] void not_a_recording() {
  throw std::runtime_error("it is not a stacktap recording: make one with -f NAME.stacktap");
}

/// Reads a message's fields by number, in any order. protozero only asserts a field's wire type; this skips a field
/// of the wrong one, as it does an unknown field.
template <typename Fields>
class Message {
 public:
  explicit Message(std::string_view bytes) : bytes_(bytes) {}

  /// Calls `visit` with the bytes of each occurrence of a string, message or packed field.
  template <typename Visit>
  void each(Fields field, Visit visit) const {
    for (auto reader = open(); reader.next(field, protozero::pbf_wire_type::length_delimited);) {
      const protozero::data_view view = reader.get_view();
      visit(std::string_view(view.data(), view.size()));
    }
  }

  [[nodiscard]] std::string_view bytes(Fields field) const {
    auto reader = open();
    if (!reader.next(field, protozero::pbf_wire_type::length_delimited)) return {};
    const protozero::data_view view = reader.get_view();
    return {view.data(), view.size()};
  }

  [[nodiscard]] std::uint64_t number(Fields field) const {
    auto reader = open();
    return reader.next(field, protozero::pbf_wire_type::varint) ? reader.get_uint64() : 0;
  }

 private:
  [[nodiscard]] protozero::pbf_message<Fields> open() const { return {bytes_.data(), bytes_.size()}; }

  std::string_view bytes_;
};

/// Takes the next number off a packed field.
std::uint64_t take_number(std::string_view& packed) {
  const char* position = packed.data();
  const std::uint64_t number = protozero::decode_varint(&position, packed.data() + packed.size());
  packed.remove_prefix(position - packed.data());
  return number;
}

Index checked_index(std::uint64_t index, std::size_t count, std::string_view table) {
  if (index >= count) damaged(fmt::format("it refers to a missing {}", table));
  return static_cast<Index>(index);
}

Index required_id(std::uint64_t id, std::size_t count, std::string_view table) {
  return checked_index(id - 1, count, table);
}

Index optional_id(std::uint64_t id, std::size_t count, std::string_view table) {
  return id == 0 ? kNone : required_id(id, count, table);
}

void check_id(std::uint64_t id, std::size_t entries_before, std::string_view table) {
  if (id != entries_before + 1) damaged(fmt::format("a {} is out of order", table));
}

std::uint64_t checked_sum(std::uint64_t a, std::uint64_t b) {
  if (b > INT64_MAX - a) damaged("its numbers overflow");
  return a + b;
}

class RecordingReader {
 public:
  RecordingReader(std::string_view bytes, std::size_t file_size)
      : root_(bytes), memory_left_((std::size_t{256} << 20) + 256 * file_size) {}

  /// Each table is read after those that it refers to.
  Profile read() && {
    check_version();
    root_.each(Field::string_table, [&](std::string_view text) { add(strings_, text); });
    root_.each(Field::note, [&](std::string_view text) { add(run_.notes, copy(text)); });
    run_.command = copy(root_.bytes(Field::command));
    run_.start_time = static_cast<std::int64_t>(checked_sum(0, root_.number(Field::time_nanos)));
    run_.duration = checked_sum(0, root_.number(Field::duration_nanos));
    read_each(Field::event, &RecordingReader::read_event);
    read_each(Field::process, &RecordingReader::read_process);
    read_each(Field::thread, &RecordingReader::read_thread);
    read_each(Field::label_set, &RecordingReader::read_label_set);
    read_each(Field::mapping, &RecordingReader::read_mapping);
    read_each(Field::function, &RecordingReader::read_function);
    read_each(Field::location, &RecordingReader::read_location);
    sums_.resize(run_.events.size());
    read_each(Field::sample, &RecordingReader::read_sample);
    read_timeline(Message<schema::Timeline>(root_.bytes(Field::timeline)));
    decode_activity(root_.bytes(Field::activity), run_);
    run_.stacks = std::move(stacks_).take();
    return std::move(profile_);
  }

 private:
  using Field = schema::Profile;

  template <typename Fields>
  void read_each(Field field, void (RecordingReader::*read_one)(Message<Fields>)) {
    root_.each(field, [&](std::string_view bytes) { (this->*read_one)(Message<Fields>(bytes)); });
  }

  /// Two bytes of a file can ask for a whole entry, so the limit on gzip's output does not bound memory.
  void spend(std::size_t bytes) {
    if (bytes > memory_left_) throw std::runtime_error("it needs more memory than any recording of its size does");
    memory_left_ -= bytes;
  }

  template <typename Entry>
  void add(std::vector<Entry>& table, Entry entry) {
    spend(sizeof entry);
    table.push_back(std::move(entry));
  }

  std::string copy(std::string_view text) {
    spend(text.size());
    return std::string(text);
  }

  std::string string_at(std::uint64_t index) { return copy(strings_[checked_index(index, strings_.size(), "string")]); }

  Index file_at(std::uint64_t string_index) {
    if (string_index == 0) return kNone;
    const auto [file, is_new] = files_.try_emplace(string_index, static_cast<Index>(profile_.files.size()));
    if (is_new) add(profile_.files, string_at(string_index));
    return file->second;
  }

  void check_version() const {
    std::uint64_t version = 0;
    try {
      version = root_.number(Field::version);
    } catch (const protozero::exception&) {
      not_a_recording();
    }
    if (version == 0) not_a_recording();
    if (version > schema::kVersion) {
      throw std::runtime_error(fmt::format(
          "it has format version {}, and this stacktap reads up to {}: upgrade stacktap", version, schema::kVersion));
    }
  }

  void read_event(Message<schema::Event> message) {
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

  void read_process(Message<schema::Process> message) {
    add(run_.processes, {.pid = static_cast<std::int32_t>(message.number(schema::Process::pid)),
                         .name = copy(message.bytes(schema::Process::name))});
  }

  void read_thread(Message<schema::Thread> message) {
    add(run_.threads,
        {.process = optional_id(message.number(schema::Thread::process_id), run_.processes.size(), "process"),
         .tid = static_cast<std::int32_t>(message.number(schema::Thread::tid)),
         .name = copy(message.bytes(schema::Thread::name))});
  }

  void read_label_set(Message<schema::LabelSet> message) {
    Labels labels;
    message.each(schema::LabelSet::key, [&](std::string_view key) { add(labels, {copy(key), ""}); });
    std::size_t next = 0;
    message.each(schema::LabelSet::value, [&](std::string_view value) {
      labels[checked_index(next++, labels.size(), "label key")].second = copy(value);
    });
    add(run_.labels, std::move(labels));
  }

  void read_mapping(Message<schema::Mapping> message) {
    check_id(message.number(schema::Mapping::id), profile_.modules.size(), "mapping");
    add(profile_.modules,
        {.kind = message.number(schema::Mapping::generated) != 0 ? ModuleKind::generated : ModuleKind::elf,
         .path = string_at(message.number(schema::Mapping::filename)),
         .build_id = string_at(message.number(schema::Mapping::build_id)),
         .modified = static_cast<std::int64_t>(message.number(schema::Mapping::modified))});
  }

  void read_function(Message<schema::Function> message) {
    check_id(message.number(schema::Function::id), profile_.functions.size(), "function");
    const auto marker = static_cast<Marker>(checked_index(message.number(schema::Function::marker), 256, "marker"));
    add(profile_.functions,
        {.name = string_at(message.number(schema::Function::name)),
         .module = optional_id(message.number(schema::Function::mapping_id), profile_.modules.size(), "mapping"),
         .named = message.number(schema::Function::named) != 0,
         .marker = marker,
         .declared = {file_at(message.number(schema::Function::filename)),
                      static_cast<std::uint32_t>(message.number(schema::Function::start_line))}});
  }

  void read_location(Message<schema::Location> message) {
    check_id(message.number(schema::Location::id), profile_.locations.size(), "location");
    Location location{
        .module = optional_id(message.number(schema::Location::mapping_id), profile_.modules.size(), "mapping"),
        .address = message.number(schema::Location::address),
        .instruction = copy(message.bytes(schema::Location::instruction))};
    message.each(schema::Location::line, [&](std::string_view bytes) {
      const Message<schema::Line> line(bytes);
      add(location.functions,
          required_id(line.number(schema::Line::function_id), profile_.functions.size(), "function"));
      const std::uint64_t other_file = line.number(schema::Line::filename);
      add(location.lines,
          {other_file != 0 ? file_at(other_file - 1) : profile_.functions[location.functions.back()].declared.file,
           static_cast<std::uint32_t>(line.number(schema::Line::line))});
    });
    if (std::ranges::all_of(location.lines, [](SourceLine line) { return line.number == 0; })) location.lines.clear();
    if (location.functions.empty()) damaged("a location has no function");
    add(profile_.locations, std::move(location));
  }

  /// Interns only the frames in which the stack differs from the one before.
  Index read_stack(std::string_view packed_ids) {
    locations_.clear();
    for (std::size_t depth = 0; !packed_ids.empty();) {
      locations_.push_back(required_id(take_number(packed_ids), profile_.locations.size(), "location"));
      depth += profile_.locations[locations_.back()].functions.size();
      if (depth > kMaxStackDepth) damaged(fmt::format("a stack is deeper than {} frames", kMaxStackDepth));
    }
    std::ranges::reverse(locations_);
    std::size_t shared = 0;
    const std::size_t comparable = std::min(locations_.size(), path_.size());
    while (shared < comparable && stacks_.nodes()[path_[shared]].location == locations_[shared]) ++shared;
    path_.resize(shared);
    for (const Index location : std::span(locations_).subspan(shared)) {
      const std::size_t nodes_before = stacks_.nodes().size();
      path_.push_back(stacks_.intern(path_.empty() ? kNone : path_.back(), location));
      const bool is_new = stacks_.nodes().size() > nodes_before;
      if (is_new) spend(kBytesPerFrame * profile_.locations[location].functions.size());
    }
    return path_.empty() ? kNone : path_.back();
  }

  void read_sample(Message<schema::Sample> message) {
    Total total{.event = checked_index(message.number(schema::Sample::event), run_.events.size(), "event"),
                .stack = read_stack(message.bytes(schema::Sample::location_id)),
                .thread = optional_id(message.number(schema::Sample::thread_id), run_.threads.size(), "thread"),
                .labels = optional_id(message.number(schema::Sample::label_set_id), run_.labels.size(), "label set")};
    std::string_view values = message.bytes(schema::Sample::value);
    for (Index event = 0; event <= total.event; ++event) {
      total.samples = take_number(values);
      total.weight = take_number(values);
    }
    Cost& sum = sums_[total.event];
    sum = {checked_sum(sum.samples, total.samples), checked_sum(sum.weight, total.weight)};
    add(run_.totals, total);
  }

  void read_timeline(Message<schema::Timeline> message) {
    std::string_view steps = message.bytes(schema::Timeline::time_step);
    std::string_view samples = message.bytes(schema::Timeline::sample);
    std::string_view excesses = message.bytes(schema::Timeline::weight_excess);
    std::string_view cpus = message.bytes(schema::Timeline::cpu_id);
    for (std::uint64_t tick = 0; !steps.empty();) {
      tick = checked_sum(tick, take_number(steps));
      if (tick > INT64_MAX / schema::kNanosecondsPerTick) damaged("its numbers overflow");
      const Index total = checked_index(take_number(samples), run_.totals.size(), "sample");
      const std::uint64_t interval = run_.events[run_.totals[total].event].interval;
      add(run_.timeline, {.time = tick * schema::kNanosecondsPerTick,
                          .weight = interval + protozero::decode_zigzag64(take_number(excesses)),
                          .total = total,
                          .cpu = optional_id(take_number(cpus), kNone, "CPU")});
    }
    if (!samples.empty() || !excesses.empty() || !cpus.empty()) damaged("its timeline's columns differ in length");
  }

  static constexpr std::size_t kBytesPerFrame = 32;  ///< A stack node and its share of the interner.

  Message<Field> root_;
  std::size_t memory_left_;
  Profile profile_;
  Run& run_ = profile_.run;
  std::vector<std::string_view> strings_;
  std::unordered_map<std::uint64_t, Index> files_;  ///< By string.
  std::vector<Cost> sums_;                          ///< By event. Views add totals up unchecked.
  StackInterner stacks_;
  std::vector<Index> locations_;  ///< Of the stack being read.
  std::vector<Index> path_;       ///< The nodes of the last stack read, root first.
};

}  // namespace

Profile decode_recording(std::string_view bytes) {
  if (bytes.empty()) throw std::runtime_error("it is empty: record it again");
  if (!is_gzip(bytes)) not_a_recording();
  const std::string message = gunzip(bytes);
  try {
    return RecordingReader(message, bytes.size()).read();
  } catch (const protozero::exception& error) {
    damaged(error.what());
  }
}

}  // namespace stacktap::report
