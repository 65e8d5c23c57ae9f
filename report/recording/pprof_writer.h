// What the writers of a recording and of plain pprof share: the tables, and a sample's stack and labels.
#pragma once

#include <cstdint>
#include <protozero/pbf_builder.hpp>
#include <span>
#include <string>
#include <vector>

#include "report/model/profile.h"
#include "report/model/string_table.h"
#include "report/recording/recording_schema.h"

namespace stacktap::report {

/// Ids count from 1, which makes kNone 0.
[[nodiscard]] inline std::uint32_t id_of(Index index) { return index + 1; }

/// The totals in depth-first order of their stacks. Neighbours then share callers, which gzip and the reader exploit.
[[nodiscard]] std::vector<Index> totals_in_stack_order(const Run& run);

class PprofWriter {
 protected:
  using Field = schema::Profile;
  template <typename Fields>
  using Message = protozero::pbf_builder<Fields>;

  /// Other tools may refuse a string that is not UTF-8, and take the first mapping for the program.
  enum class Reader : std::uint8_t { stacktap, other_tools };

  /// Its strings follow the `first_string` that the file has already.
  PprofWriter(const Profile& profile, Reader reader, std::uint64_t first_string = 0);

  /// The mappings, functions and locations after the first `known`.
  void write_code(schema::CodeCounts known = {});
  void write_mapping(Field field, Index index, std::uint64_t limit, bool has_lines);
  void write_location(Field field, Index index);

  template <typename Fields>
  static void add_unless_zero(Message<Fields>& message, Fields field, std::uint64_t value) {
    if (value != 0) message.add_uint64(field, value);
  }

  std::uint64_t string_index(const std::string& text);
  [[nodiscard]] std::uint64_t next_string() const { return first_string_ + strings_.size(); }
  [[nodiscard]] std::uint32_t location_id(Index location) const {
    return id_of(locations_in_file_.empty() ? location : locations_in_file_[location]);
  }
  void write_value_type(Field field, const std::string& type, const std::string& unit);

  /// Gives `sample` the stack, thread and labels of `total`.
  void fill_sample(Message<schema::Sample>& sample, const Total& total, std::span<const std::uint64_t> values);

  /// The message, with its strings.
  [[nodiscard]] std::string finish() &&;

  const Profile& profile_;
  const Run& run_;
  std::string bytes_;
  Message<Field> root_{bytes_};
  std::span<const Index> locations_in_file_;  ///< Empty if the file has them as the profile does.

 private:
  std::uint64_t file_index(Index file);
  [[nodiscard]] std::uint32_t mapping_id(Index module) const { return mapping_ids_[id_of(module)]; }
  void write_mappings(schema::CodeCounts known);
  void write_functions(Index first);
  void add_label(std::vector<std::string>& labels, const std::string& key, const std::string& text);
  std::vector<std::string> encode_labels(const Thread& thread);
  void encode_labels();

  Reader reader_;
  std::uint64_t first_string_;
  StringTable strings_;
  std::vector<std::uint32_t> mapping_ids_;               ///< By the module's id.
  std::vector<std::vector<std::string>> thread_labels_;  ///< Encoded `Label` messages, by thread and by label set.
  std::vector<std::vector<std::string>> set_labels_;
  std::vector<std::uint64_t> locations_;
};

}  // namespace stacktap::report
