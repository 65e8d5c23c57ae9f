#include "report/recording/recording_activity.h"

#include <fmt/core.h>

#include <algorithm>
#include <protozero/pbf_reader.hpp>
#include <protozero/pbf_writer.hpp>
#include <stdexcept>
#include <tuple>

#include "report/recording/pprof_reader.h"

namespace stacktap::report {
namespace {

// docs/recording-format.md has the types. Optional numbers are one more than their value, and absent if unknown.
enum ActivityField : std::uint8_t { kTimelineStart = 1, kMachine, kProcess, kThread, kUsages };
enum MachineField : std::uint8_t { kCpus = 1, kMemory, kKernel, kMachineKnown };
enum ProcessField : std::uint8_t { kPid = 1, kParent, kProcessName, kStart, kEnd, kStatus, kProcessKnown };
enum ThreadField : std::uint8_t { kOwner = 1, kTid, kThreadName };
/// Packed columns. A counter's has values only for the usages whose mask has its bit.
enum UsageField : std::uint8_t { kSubjectStep = 1, kGap, kLength, kMask, kFirstMetric = 16 };

constexpr std::uint64_t kMicrosecond = 1000;
constexpr std::uint64_t kMostCpus = 1U << 16U;
constexpr std::size_t kMostEntries = std::size_t{1} << 24U;
constexpr unsigned kIdBits = 32;

/// Times are kept in microseconds: the digits below are noise.
constexpr std::uint64_t unit_of(std::size_t metric) {
  switch (static_cast<Metric>(metric)) {
    case Metric::cpu:
    case Metric::queued:
    case Metric::fault_time:
    case Metric::io_wait:
    case Metric::idle:
    case Metric::interrupt_time:
    case Metric::throttled_time:
    case Metric::user_time:
    case Metric::system_time:
    case Metric::agent_time:
      return kMicrosecond;
    default:
      return 1;
  }
}

std::uint64_t key_of(const Usage& usage) { return static_cast<std::uint64_t>(usage.subject) << kIdBits | usage.id; }

void write_machine(protozero::pbf_writer message, const Machine& machine) {
  message.add_uint64(kCpus, machine.cpus);
  message.add_uint64(kMemory, machine.memory);
  message.add_string(kKernel, machine.kernel);
  message.add_uint64(kMachineKnown, machine.known.to_ullong());
}

void write_process(protozero::pbf_writer message, const ProcessLife& process) {
  message.add_int32(kPid, process.pid);
  message.add_int32(kParent, process.parent);
  message.add_string(kProcessName, process.name);
  if (process.start) message.add_uint64(kStart, *process.start / kMicrosecond + 1);
  if (process.end) message.add_uint64(kEnd, *process.end / kMicrosecond + 1);
  if (process.status) message.add_uint64(kStatus, static_cast<std::uint32_t>(*process.status) + std::uint64_t{1});
  message.add_uint64(kProcessKnown, process.known.to_ullong());
}

void write_thread(protozero::pbf_writer message, const ThreadLife& thread) {
  message.add_uint64(kOwner, thread.process);
  message.add_int32(kTid, thread.tid);
  message.add_string(kThreadName, thread.name);
}

/// By subject and then by time, so that like values lie side by side.
void write_usages(protozero::pbf_writer message, std::span<const Usage* const> usages) {
  std::vector<const Usage*> order(usages.begin(), usages.end());
  std::ranges::stable_sort(order, {}, [](const Usage* usage) { return std::tuple(key_of(*usage), usage->start); });

  std::array<std::string, kFirstMetric + kMetrics> columns;
  const auto put = [&](std::size_t field, std::uint64_t value) {
    protozero::add_varint_to_buffer(&columns[field], value);
  };
  std::uint64_t previous_key = 0;
  std::uint64_t previous_end = 0;
  Counts carried;  // What rounding has left over goes to the subject's next usage, so that sums stay true.
  for (const Usage* usage : order) {
    if (key_of(*usage) != previous_key) carried = {};
    const std::uint64_t start = usage->start / kMicrosecond;
    const std::uint64_t end = std::max(usage->end / kMicrosecond, start + 1);
    put(kSubjectStep, key_of(*usage) - std::exchange(previous_key, key_of(*usage)));
    put(kGap, protozero::encode_zigzag64(static_cast<std::int64_t>(start - std::exchange(previous_end, end))));
    put(kLength, end - start);
    carried += usage->counts;
    KnownMetrics mask;
    for (std::size_t metric = 0; metric < kMetrics; ++metric) {
      const std::uint64_t value = carried.values[metric] / unit_of(metric);
      carried.values[metric] %= unit_of(metric);
      if (value != 0) put(kFirstMetric + metric, value), mask.set(metric);
    }
    put(kMask, mask.to_ullong());
  }
  for (protozero::pbf_tag_type field = 1; field < columns.size(); ++field) {
    if (!columns[field].empty()) message.add_bytes(field, columns[field]);
  }
}

/// A message's fields by number. Of one that is repeated, the last counts.
struct Fields {
  static constexpr std::size_t kCount = kFirstMetric + kMetrics;

  explicit Fields(std::string_view message) {
    for (protozero::pbf_reader reader(message.data(), message.size()); reader.next();) {
      const std::size_t tag = reader.tag();
      if (tag < kCount && reader.wire_type() == protozero::pbf_wire_type::varint) {
        numbers[tag] = reader.get_uint64();
      } else if (tag < kCount && reader.wire_type() == protozero::pbf_wire_type::length_delimited) {
        const protozero::data_view view = reader.get_view();
        bytes[tag] = {view.data(), view.size()};
      } else {
        reader.skip();
      }
    }
  }

  [[nodiscard]] std::int32_t id(std::size_t field) const { return static_cast<std::int32_t>(numbers[field]); }

  /// The next number of a packed field.
  std::uint64_t take(std::size_t field) {
    const char* position = bytes[field].data();
    const std::uint64_t number = protozero::decode_varint(&position, position + bytes[field].size());
    bytes[field].remove_prefix(position - bytes[field].data());
    return number;
  }

  std::array<std::uint64_t, kCount> numbers{};
  std::array<std::string_view, kCount> bytes;
};

template <class Entry, class Read>
void read_each(std::string_view bytes, ActivityField field, std::vector<Entry>& table, Read read) {
  for (protozero::pbf_reader reader(bytes.data(), bytes.size());
       reader.next(field, protozero::pbf_wire_type::length_delimited);) {
    if (table.size() >= kMostEntries / 4) damaged("its activity has too many processes or threads");
    const protozero::data_view view = reader.get_view();
    table.push_back(read(Fields({view.data(), view.size()})));
  }
}

ProcessLife read_process(const Fields& fields, std::uint64_t duration) {
  const auto time = [&](ProcessField field) {
    const std::uint64_t number = fields.numbers[field];
    return number == 0 ? std::nullopt : std::optional(std::min(number - 1, duration / kMicrosecond) * kMicrosecond);
  };
  const std::uint64_t status = fields.numbers[kStatus];
  return {.pid = fields.id(kPid),
          .parent = fields.id(kParent),
          .name = std::string(fields.bytes[kProcessName]),
          .start = time(kStart),
          .end = time(kEnd),
          .status = status == 0 ? std::nullopt : std::optional(static_cast<std::int32_t>(status - 1)),
          .known = fields.numbers[kProcessKnown]};
}

}  // namespace

std::vector<Usage> decode_usages(std::string_view bytes, UsageBounds& bounds) {
  if (!bounds.is_recorded) return {};
  Fields columns(Fields(bytes).bytes[kUsages]);
  const std::array<std::uint64_t, 4> subjects{bounds.threads, bounds.processes, kMostCpus, 1};
  const std::uint64_t last = bounds.duration / kMicrosecond + 1;
  const auto count = static_cast<std::size_t>(
      std::ranges::count_if(columns.bytes[kLength], [](char byte) { return (byte & 0x80) == 0; }));
  if (count > kMostEntries) damaged("its activity has too many readings");
  Counts& sums = bounds.sums;
  std::vector<Usage> usages;
  std::uint64_t key = 0;
  std::uint64_t end = 0;
  usages.reserve(count);
  while (!columns.bytes[kLength].empty()) {
    key += columns.take(kSubjectStep);
    const std::uint64_t start = end + protozero::decode_zigzag64(columns.take(kGap));
    end = start + columns.take(kLength);
    if (start >= end || end > last) damaged("its activity lies outside its run");
    const auto id = static_cast<std::uint32_t>(key);
    if (key >> kIdBits >= subjects.size() || id >= subjects[key >> kIdBits])
      damaged("its activity refers to a missing thread");
    Usage usage{start * kMicrosecond, end * kMicrosecond, static_cast<Subject>(key >> kIdBits), id};
    const KnownMetrics mask(columns.take(kMask));
    for (std::size_t metric = 0; metric < kMetrics; ++metric) {
      const std::uint64_t value = mask[metric] ? columns.take(kFirstMetric + metric) : 0;
      if (value > (INT64_MAX - sums.values[metric]) / unit_of(metric)) damaged("its activity overflows");
      sums.values[metric] += usage.counts.values[metric] = value * unit_of(metric);
    }
    usages.push_back(usage);
  }
  return usages;
}

std::string encode_activity(const Activity& activity, std::uint64_t timeline_start,
                            std::span<const Usage* const> usages) {
  std::string bytes;
  protozero::pbf_writer message(bytes);
  if (timeline_start != 0) message.add_uint64(kTimelineStart, timeline_start);
  if (!activity.recorded()) return bytes;
  write_machine({message, kMachine}, activity.machine);
  for (const ProcessLife& process : activity.processes) write_process({message, kProcess}, process);
  for (const ThreadLife& thread : activity.threads) write_thread({message, kThread}, thread);
  return bytes + encode_usages(usages);
}

std::string encode_usages(std::span<const Usage* const> usages) {
  std::string bytes;
  protozero::pbf_writer message(bytes);
  write_usages({message, kUsages}, usages);
  return bytes;
}

void decode_activity(std::string_view bytes, Run& run) {
  const Fields fields(bytes);
  run.timeline_start = std::min(fields.numbers[kTimelineStart], run.duration);
  Activity& activity = run.activity;
  const Fields machine(fields.bytes[kMachine]);
  if (machine.numbers[kCpus] == 0) return;
  if (machine.numbers[kCpus] > kMostCpus) damaged("its activity has too many CPUs");
  activity.machine = {static_cast<std::uint32_t>(machine.numbers[kCpus]), machine.numbers[kMemory],
                      std::string(machine.bytes[kKernel]), machine.numbers[kMachineKnown]};
  read_each(bytes, kProcess, activity.processes,
            [&](const Fields& process) { return read_process(process, run.duration); });
  read_each(bytes, kThread, activity.threads, [&](const Fields& thread) {
    if (thread.numbers[kOwner] >= activity.processes.size()) damaged("its activity refers to a missing process");
    return ThreadLife{static_cast<Index>(thread.numbers[kOwner]), thread.id(kTid),
                      std::string(thread.bytes[kThreadName])};
  });
}

}  // namespace stacktap::report
