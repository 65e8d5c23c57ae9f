#include "report/recording/pprof_reader.h"

#include <fmt/core.h>

#include <algorithm>
#include <span>

#include "report/text/frame_names.h"

namespace stacktap::report {
namespace {

constexpr std::size_t kBytesPerFrame = 32;  // A stack node and its share of the interner.
constexpr std::size_t kBytesPerMapEntry = 48;
constexpr const char* kLostName = "[damaged]";

}  // namespace

void damaged(std::string_view cause) {
  throw std::runtime_error(fmt::format("it is damaged ({}): copy or record it again", cause));
}

void PprofReader::Ids::add(std::uint64_t id) {
  if (others_.empty() && id - 1 == in_order_) {
    ++in_order_;
  } else if (id <= in_order_ || !others_.emplace(id, in_order_ + others_.size()).second) {
    damaged(fmt::format("a {} has no id of its own", table_));
  }
}

Index PprofReader::Ids::look_up(std::uint64_t id) const {
  const auto found = others_.find(id);
  if (found == others_.end()) damaged(fmt::format("it refers to a missing {}", table_));
  return found->second;
}

PprofReader::PprofReader(std::string_view bytes, std::size_t file_size)
    : root_(bytes), memory_left_((std::size_t{256} << 20) + 256 * file_size) {}

void PprofReader::spend(std::size_t bytes) {
  if (bytes > memory_left_) throw std::runtime_error("it needs more memory than any profile of its size does");
  memory_left_ -= bytes;
}

std::string PprofReader::copy(std::string_view text) {
  spend(text.size());
  return std::string(text);
}

std::string PprofReader::string_at(std::uint64_t index) {
  if (index == 0 && first_string_ != 0) return {};
  return copy(strings_[checked_index(index - first_string_, strings_.size(), "string")]);
}

Index PprofReader::file_at(std::uint64_t string_index) {
  if (string_index == 0) return kNone;
  const auto [file, is_new] = files_.try_emplace(string_index);
  if (!is_new) return file->second;
  std::string name = string_at(string_index);
  file->second = file_names_.add(name);
  if (file->second == profile_.files.size()) add(profile_.files, std::move(name));
  return file->second;
}

void PprofReader::open_body(std::string_view bytes, std::uint64_t first_string) {
  root_ = Message<Field>(bytes);
  first_string_ = first_string;
}

void PprofReader::read_tables(bool is_recording) {
  run_.command = copy(root_.bytes(Field::command));
  run_.start_time = static_cast<std::int64_t>(checked_sum(0, root_.number(Field::time_nanos)));
  run_.duration = checked_sum(0, root_.number(Field::duration_nanos));
  checked_sum(run_.start_time, run_.duration);
  read_code(is_recording);
}

void PprofReader::read_code(bool is_recording) {
  is_recording_ = is_recording;
  strings_.clear();
  root_.each(Field::string_table, [&](std::string_view text) { add(strings_, text); });
  root_.each(Field::mapping, [&](std::string_view bytes) { read_mapping(Message<schema::Mapping>(bytes)); });
  root_.each(Field::function, [&](std::string_view bytes) { read_function(Message<schema::Function>(bytes)); });
  root_.each(Field::location, [&](std::string_view bytes) {
    const Message<schema::Location> message(bytes);
    location_ids_.add(message.number(schema::Location::id));
    add(profile_.locations, read_location(message));
  });
}

void PprofReader::read_amendments() {
  root_.each(Field::amended_mapping, [&](std::string_view bytes) {
    const Message<schema::Mapping> message(bytes);
    profile_.modules[mapping_ids_.required(message.number(schema::Mapping::id))] = read_module(message);
  });
  root_.each(Field::amended_location, [&](std::string_view bytes) {
    const Message<schema::Location> message(bytes);
    Location amended = read_location(message);
    Location& location = profile_.locations[location_ids_.required(message.number(schema::Location::id))];
    // Only a stand-in can differ in depth. Stacks that hold it have passed the limit as it is.
    if (amended.functions.size() == location.functions.size()) location = std::move(amended);
  });
}

bool PprofReader::stand_in_for_lost_code(schema::CodeCounts counts, std::size_t file_size) {
  if (std::uint64_t{counts.modules} + counts.functions + counts.locations > file_size + 1024)
    damaged("too much of it is missing");
  const std::size_t before = profile_.modules.size() + profile_.functions.size() + profile_.locations.size();
  while (profile_.modules.size() < counts.modules) {
    mapping_ids_.add(profile_.modules.size() + 1);
    add(load_biases_, {});
    add(profile_.modules, {.path = kLostName});
  }
  while (profile_.functions.size() < counts.functions) {
    function_ids_.add(profile_.functions.size() + 1);
    add(profile_.functions, {.name = kLostName});
  }
  while (profile_.locations.size() < counts.locations) {
    location_ids_.add(profile_.locations.size() + 1);
    add(profile_.locations, {.functions = {kNone}});  // `finish` adds the function, since later ids need their places.
  }
  return profile_.modules.size() + profile_.functions.size() + profile_.locations.size() != before;
}

Module PprofReader::read_module(Message<schema::Mapping> message) {
  Module module{.kind = message.number(schema::Mapping::generated) != 0 ? ModuleKind::generated : ModuleKind::elf,
                .path = string_at(message.number(schema::Mapping::filename)),
                .build_id = string_at(message.number(schema::Mapping::build_id)),
                .modified = static_cast<std::int64_t>(message.number(schema::Mapping::modified))};
  if (message.number(schema::Mapping::is_aarch64) != 0) module.architecture = Architecture::aarch64;
  message.each(schema::Mapping::code, [&](std::string_view bytes) {
    using enum schema::Segment;
    const Message<schema::Segment> segment(bytes);
    add(module.code, {segment.number(address), segment.number(offset), segment.number(size)});
  });
  return module;
}

void PprofReader::read_mapping(Message<schema::Mapping> message) {
  mapping_ids_.add(message.number(schema::Mapping::id));
  add(load_biases_, message.number(schema::Mapping::memory_start) - message.number(schema::Mapping::file_offset));
  add(profile_.modules, read_module(message));
}

void PprofReader::read_function(Message<schema::Function> message) {
  function_ids_.add(message.number(schema::Function::id));
  const std::uint64_t name = message.number(schema::Function::name);
  Function function = function_called(string_at(name != 0 ? name : message.number(schema::Function::system_name)));
  if (is_recording_) {
    function.module = mapping_ids_.optional(message.number(schema::Function::mapping_id));
    function.named = message.number(schema::Function::named) != 0;
    function.language = string_at(message.number(schema::Function::language));
    function.origin = static_cast<Origin>(checked_index(message.number(schema::Function::origin), 256, "origin"));
    function.marker = static_cast<Marker>(checked_index(message.number(schema::Function::marker), 256, "marker"));
  }
  function.declared = {file_at(message.number(schema::Function::filename)),
                       static_cast<std::uint32_t>(message.number(schema::Function::start_line))};
  add(profile_.functions, std::move(function));
}

// In plain pprof a function has no module, and one entry may serve several.
Index PprofReader::function_in(Index module, Index function) {
  if (is_recording_ || module == kNone) return function;
  if (profile_.functions[function].module == kNone) profile_.functions[function].module = module;
  if (profile_.functions[function].module == module) return function;
  const auto [placed, is_new] = placed_functions_.try_emplace({function, module}, profile_.functions.size());
  if (is_new) {
    spend(kBytesPerMapEntry + profile_.functions[function].name.size());
    add(profile_.functions, profile_.functions[function]);
    profile_.functions.back().module = module;
  }
  return placed->second;
}

Location PprofReader::read_location(Message<schema::Location> message) {
  Location location{.module = mapping_ids_.optional(message.number(schema::Location::mapping_id)),
                    .address = message.number(schema::Location::address),
                    .instruction = copy(message.bytes(schema::Location::instruction)),
                    .spins = message.number(schema::Location::spins) != 0,
                    .offset = message.number(schema::Location::offset) - 1};
  if (location.module != kNone && location.address != 0) location.address -= load_biases_[location.module];
  message.each(schema::Location::line, [&](std::string_view bytes) {
    const Message<schema::Line> line(bytes);
    const Index function = function_ids_.optional(line.number(schema::Line::function_id));
    if (function == kNone) return;
    add(location.functions, function_in(location.module, function));
    const std::uint64_t other_file = line.number(schema::Line::filename);
    add(location.lines, {other_file != 0 ? file_at(other_file - 1) : profile_.functions[function].declared.file,
                         static_cast<std::uint32_t>(line.number(schema::Line::line))});
  });
  if (std::ranges::all_of(location.lines, [](SourceLine line) { return line.number == 0; })) location.lines.clear();
  if (location.functions.empty()) {
    location.functions = {static_cast<Index>(profile_.functions.size())};
    add(profile_.functions, {.name = copy(name_for_address(module_name(profile_, location.module), location.address)),
                             .module = location.module});
  }
  return location;
}

// Interns only the frames in which the stack differs from the one before.
Index PprofReader::read_stack(Message<schema::Sample> sample) {
  locations_.clear();
  std::size_t depth = 0;
  sample.each_number(schema::Sample::location_id, [&](std::uint64_t id) {
    locations_.push_back(location_ids_.required(id));
    depth += profile_.locations[locations_.back()].functions.size();
    if (depth > kMaxStackDepth) damaged(fmt::format("a stack is deeper than {} frames", kMaxStackDepth));
  });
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

void PprofReader::add_total(const Total& total) {
  sums_.resize(run_.events.size());
  Cost& sum = sums_[total.event];
  sum = {checked_sum(sum.samples, total.samples), checked_sum(sum.weight, total.weight)};
  add(run_.totals, total);
}

Profile PprofReader::finish() && {
  const auto lost = static_cast<Index>(profile_.functions.size());
  for (Location& location : profile_.locations) {
    if (location.functions.front() != kNone) continue;
    profile_.functions.resize(lost + 1, {.name = kLostName});
    location.functions = {lost};
  }
  run_.stacks = std::move(stacks_).take();
  return std::move(profile_);
}

}  // namespace stacktap::report
