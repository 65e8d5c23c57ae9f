#include "report/recording/pprof_writer.h"

#include <algorithm>
#include <numeric>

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

PprofWriter::PprofWriter(const Profile& profile, Reader reader, std::uint64_t first_string)
    : profile_(profile), run_(profile.run), reader_(reader), first_string_(first_string) {
  if (first_string == 0) strings_.add("");
}

void PprofWriter::write_code(schema::CodeCounts known) {
  write_mappings(known);
  write_functions(known.functions);
  for (Index index = known.locations; index < profile_.locations.size(); ++index)
    write_location(Field::location, index);
}

void PprofWriter::encode_labels() {
  for (const Thread& thread : run_.threads) thread_labels_.push_back(encode_labels(thread));
  for (const Labels& labels : run_.labels) {
    std::vector<std::string>& encoded = set_labels_.emplace_back();
    for (const auto& [key, value] : labels) add_label(encoded, key, value);
  }
}

std::uint64_t PprofWriter::string_index(const std::string& text) {
  return text.empty() ? 0 : first_string_ + strings_.add(text);
}

std::uint64_t PprofWriter::file_index(Index file) { return file == kNone ? 0 : string_index(profile_.files[file]); }

void PprofWriter::write_value_type(Field field, const std::string& type, const std::string& unit) {
  Message<schema::ValueType> message(root_, field);
  message.add_uint64(schema::ValueType::type, string_index(type));
  message.add_uint64(schema::ValueType::unit, string_index(unit));
}

void PprofWriter::write_mappings(schema::CodeCounts known) {
  std::vector<std::uint64_t> limits(profile_.modules.size());
  std::vector<bool> has_lines(profile_.modules.size());
  for (const Location& location : std::span(profile_.locations).subspan(known.locations)) {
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
  for (const Index index : std::span(order).subspan(known.modules))
    write_mapping(Field::mapping, index, limits[index], has_lines[index]);
}

void PprofWriter::write_mapping(Field field, Index index, std::uint64_t limit, bool has_lines) {
  const Module& module = profile_.modules[index];
  Message<schema::Mapping> message(root_, field);
  message.add_uint64(schema::Mapping::id, mapping_id(index));
  message.add_uint64(schema::Mapping::memory_limit, limit);
  message.add_uint64(schema::Mapping::filename, string_index(module.path));
  message.add_uint64(schema::Mapping::build_id, string_index(module.build_id));
  message.add_bool(schema::Mapping::has_functions, true);
  for (const auto flag :
       {schema::Mapping::has_filenames, schema::Mapping::has_line_numbers, schema::Mapping::has_inline_frames}) {
    if (has_lines) message.add_bool(flag, true);
  }
  add_unless_zero(message, schema::Mapping::generated, module.kind == ModuleKind::generated ? 1 : 0);
  add_unless_zero(message, schema::Mapping::modified, module.modified);
  add_unless_zero(message, schema::Mapping::is_aarch64, module.architecture == Architecture::aarch64 ? 1 : 0);
  for (const CodeSegment& segment : module.code) {
    Message<schema::Segment> inner(message, schema::Mapping::code);
    inner.add_uint64(schema::Segment::address, segment.address);
    inner.add_uint64(schema::Segment::offset, segment.offset);
    inner.add_uint64(schema::Segment::size, segment.size);
  }
}

void PprofWriter::write_functions(Index first) {
  for (Index index = first; index < profile_.functions.size(); ++index) {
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

void PprofWriter::write_location(Field field, Index index) {
  const Location& location = profile_.locations[index];
  Message<schema::Location> message(root_, field);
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
    line.add_uint64(schema::Line::filename, file_index(location.lines[depth].file) + 1);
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
  if (thread_labels_.empty() && set_labels_.empty()) encode_labels();
  locations_.clear();
  for (Index node = total.stack; node != kNone; node = run_.stacks[node].parent) {
    locations_.push_back(location_id(run_.stacks[node].location));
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
  return std::move(bytes_);
}

}  // namespace stacktap::report
