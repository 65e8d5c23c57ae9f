// The field numbers of a recording: pprof's below 1000, ours from there. docs/recording-format.md has the types.
#pragma once

#include <cstdint>

namespace stacktap::report::schema {

/// Goes up when an older reader would misread a recording. A field that it may skip needs no new version.
inline constexpr std::uint64_t kVersion = 2;

/// The timeline counts in microseconds: the digits below are noise, and would take a fifth of its bytes.
inline constexpr std::uint64_t kNanosecondsPerTick = 1000;

enum class Profile : std::uint32_t {
  sample_type = 1,
  sample = 2,
  mapping = 3,
  location = 4,
  function = 5,
  string_table = 6,
  time_nanos = 9,
  duration_nanos = 10,
  period_type = 11,
  period = 12,
  comment = 13,
  default_sample_type = 14,
  version = 1000,
  command = 1001,
  event = 1002,
  process = 1003,
  thread = 1004,
  label_set = 1005,
  timeline = 1006,
  note = 1007,
  activity = 1008,
  wait = 1009,
  target_user = 1010,
  method = 1011,
  span = 1030,
  heap_place = 1020,
  heap = 1021,
  stretch = 1040,
  level = 1050,
  amended_mapping = 1051,
  amended_location = 1052,
};

enum class ValueType : std::uint32_t { type = 1, unit = 2 };
enum class Sample : std::uint32_t {
  location_id = 1,
  value = 2,
  label = 3,
  event = 1000,
  thread_id = 1001,
  label_set_id = 1002,
  count = 1003,
  trace = 1004,
};
enum class Label : std::uint32_t { key = 1, str = 2, num = 3 };
enum class Mapping : std::uint32_t {
  id = 1,
  memory_start = 2,
  memory_limit = 3,
  file_offset = 4,
  filename = 5,
  build_id = 6,
  has_functions = 7,
  has_filenames = 8,
  has_line_numbers = 9,
  has_inline_frames = 10,
  generated = 1000,
  modified = 1001,
  code = 1002,
  is_aarch64 = 1003,
};
enum class Location : std::uint32_t {
  id = 1,
  mapping_id = 2,
  address = 3,
  line = 4,
  instruction = 1000,
  spins = 1001,
  offset = 1002
};
enum class Line : std::uint32_t { function_id = 1, line = 2, filename = 1000 };
enum class Function : std::uint32_t {
  id = 1,
  name = 2,
  system_name = 3,
  filename = 4,
  start_line = 5,
  mapping_id = 1000,
  named = 1001,
  marker = 1002,
  language = 1003,
  origin = 1004,
};

enum class Segment : std::uint32_t { address = 1, offset = 2, size = 3 };
enum class Stretch : std::uint32_t { location_id = 1 };
enum class Event : std::uint32_t {
  name = 1,
  unit = 2,
  interval = 3,
  source = 4,
  loss = 5,
  weight = 6,
  timed_weight = 7,
  timed_samples = 8
};
enum class Loss : std::uint32_t { reason = 1, advice = 2, samples = 3 };
enum class Process : std::uint32_t { pid = 1, name = 2, image_id = 3 };
enum class Thread : std::uint32_t { process_id = 1, tid = 2, name = 3 };
enum class User : std::uint32_t { uid = 1, gid = 2, group = 3 };
enum class LabelSet : std::uint32_t { key = 1, value = 2 };
enum class Timeline : std::uint32_t { time_step = 1, sample = 2, weight_excess = 3, cpu_id = 4 };
enum class Span : std::uint32_t {
  name = 1,
  method = 2,
  untimed = 3,
  unwatched = 4,
  resolution = 5,
  end_step = 6,
  duration = 7,
  preempted = 8,
  asleep = 9,
  thread_id = 10,
  brief_duration = 11,
  brief_count = 12,
};

/// How many entries the tables of code have.
struct CodeCounts {
  std::uint32_t modules = 0;
  std::uint32_t functions = 0;
  std::uint32_t locations = 0;
};

}  // namespace stacktap::report::schema
