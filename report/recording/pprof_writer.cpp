#include "report/recording/pprof_writer.h"

#include <algorithm>
#include <numeric>

#include "report/recording/gzip.h"
#include "report/recording/pprof_names.h"
#include "report/text/printable.h"

namespace stacktap::report {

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

PprofWriter::PprofWriter(const Profile& profile, Reader reader)
    : profile_(profile), run_(profile.run), reader_(reader) {
  string_index("");
  root_.add_string(Field::command, run_.command);
  root_.add_int64(Field::time_nanos, run_.start_time);
  root_.add_uint64(Field::duration_nanos, run_.duration);
  write_mappings();
  write_functions();
  write_locations();
  for (const Thread& thread : run_.threads) thread_labels_.push_back(encode_labels(thread));
  for (const Labels& labels : run_.labels) {
    std::vector<std::string>& encoded = set_labels_.emplace_back();
    for (const auto& [key, value] : labels) add_label(encoded, key, value);
  }
}

Index PprofWriter::string_index(const std::string& text) { return strings_.add(text); }

Index PprofWriter::file_index(Index file) { return file == kNone ? 0 : string_index(profile_.files[file]); }

void PprofWriter::write_value_type(Field field, const std::string& type, const std::string& unit) {
  Message<schema::ValueType> message(root_, field);
  message.add_uint64(schema::ValueType::type, string_index(type));
  message.add_uint64(schema::ValueType::unit, string_index(unit));
}

void PprofWriter::write_mappings() {
  std::vector<std::uint64_t> limits(profile_.modules.size());
  std::vector<bool> has_lines(profile_.modules.size());
  for (const Location& location : profile_.locations) {
    if (location.module == kNone) continue;
    limits[location.module] = std::max(limits[location.module], location.address + 1);
    if (!location.lines.empty()) has_lines[location.module] = true;
  }
  std::vector<Index> order(profile_.modules.size());
  std::iota(order.begin(), order.end(), 0);
  if (reader_ == Reader::other_tools) {
    std::stable_partition(order.begin(), order.end(), [&](Index index) {
      const std::string_view name = module_name(profile_, index);
      return !name.starts_with('[') && name.find(".so") == std::string_view::npos;
    });
  }
  // Parca refuses a file unless its ids run 1, 2, 3 in the order of writing.
  mapping_ids_.resize(order.size() + 1);
  for (Index position = 0; position < order.size(); ++position) mapping_ids_[id_of(order[position])] = id_of(position);
  for (const Index index : order) {
    const Module& module = profile_.modules[index];
    Message<schema::Mapping> message(root_, Field::mapping);
    message.add_uint64(schema::Mapping::id, mapping_id(index));
    message.add_uint64(schema::Mapping::memory_limit, limits[index]);
    message.add_uint64(schema::Mapping::filename, string_index(module.path));
    message.add_uint64(schema::Mapping::build_id, string_index(module.build_id));
    message.add_bool(schema::Mapping::has_functions, true);
    for (const auto field :
         {schema::Mapping::has_filenames, schema::Mapping::has_line_numbers, schema::Mapping::has_inline_frames}) {
      if (has_lines[index]) message.add_bool(field, true);
    }
    add_unless_zero(message, schema::Mapping::generated, module.kind == ModuleKind::generated ? 1 : 0);
    add_unless_zero(message, schema::Mapping::modified, module.modified);
    for (const CodeSegment& segment : module.code) {
      Message<schema::Segment> inner(message, schema::Mapping::code);
      inner.add_uint64(schema::Segment::address, segment.address);
      inner.add_uint64(schema::Segment::offset, segment.offset);
      inner.add_uint64(schema::Segment::size, segment.size);
    }
  }
}

void PprofWriter::write_functions() {
  for (Index index = 0; index < profile_.functions.size(); ++index) {
    const Function& function = profile_.functions[index];
    Message<schema::Function> message(root_, Field::function);
    message.add_uint64(schema::Function::id, id_of(index));
    message.add_uint64(schema::Function::name, string_index(function.name));
    add_unless_zero(message, schema::Function::filename, file_index(function.declared.file));
    add_unless_zero(message, schema::Function::start_line, function.declared.number);
    add_unless_zero(message, schema::Function::mapping_id, mapping_id(function.module));
    add_unless_zero(message, schema::Function::named, function.named ? 1 : 0);
    add_unless_zero(message, schema::Function::marker, static_cast<std::uint64_t>(function.marker));
    add_unless_zero(message, schema::Function::language, string_index(function.language));
    add_unless_zero(message, schema::Function::origin, static_cast<std::uint64_t>(function.origin));
  }
}

void PprofWriter::write_locations() {
  for (Index index = 0; index < profile_.locations.size(); ++index) {
    const Location& location = profile_.locations[index];
    Message<schema::Location> message(root_, Field::location);
    message.add_uint64(schema::Location::id, id_of(index));
    add_unless_zero(message, schema::Location::mapping_id, mapping_id(location.module));
    add_unless_zero(message, schema::Location::address, location.address);
    if (!location.instruction.empty()) message.add_bytes(schema::Location::instruction, location.instruction);
    if (location.spins) message.add_bool(schema::Location::spins, true);
    add_unless_zero(message, schema::Location::offset, location.offset + 1);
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

void PprofWriter::add_label(std::vector<std::string>& labels, const std::string& key, const std::string& text) {
  if (text.empty()) return;
  Message<schema::Label> message(labels.emplace_back());
  message.add_uint64(schema::Label::key, string_index(key));
  message.add_uint64(schema::Label::str, string_index(text));
}

// Ids are text too: pprof would scale a numeric label, and match it by range.
std::vector<std::string> PprofWriter::encode_labels(const Thread& thread) {
  std::vector<std::string> labels;
  add_label(labels, kThreadNameKey, thread.name);
  add_label(labels, kThreadIdKey, std::to_string(thread.tid));
  if (thread.process == kNone) return labels;
  add_label(labels, kProcessNameKey, run_.processes[thread.process].name);
  add_label(labels, kProcessIdKey, std::to_string(run_.processes[thread.process].pid));
  return labels;
}

void PprofWriter::fill_sample(Message<schema::Sample>& sample, const Total& total,
                              std::span<const std::uint64_t> values) {
  locations_.clear();
  for (Index node = total.stack; node != kNone; node = run_.stacks[node].parent) {
    locations_.push_back(id_of(run_.stacks[node].location));
  }
  sample.add_packed_uint64(schema::Sample::location_id, locations_.begin(), locations_.end());
  const auto add_labels = [&](const std::vector<std::vector<std::string>>& table, Index index) {
    if (index == kNone) return;
    for (const std::string& label : table[index]) sample.add_message(schema::Sample::label, label);
  };
  add_labels(thread_labels_, total.thread);
  add_labels(set_labels_, total.labels);
  sample.add_packed_uint64(schema::Sample::value, values.begin(), values.end());
}

std::string PprofWriter::finish() && {
  for (const std::string& text : strings_.strings()) {
    root_.add_string(Field::string_table, reader_ == Reader::other_tools ? printable(text) : text);
  }
  return gzip(bytes_);
}

}  // namespace stacktap::report
