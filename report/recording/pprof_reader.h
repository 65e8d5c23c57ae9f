// What the readers of a recording and of plain pprof share. Nothing in the file is trusted.
#pragma once

#include <cstdint>
#include <map>
#include <protozero/pbf_message.hpp>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "report/model/cost.h"
#include "report/model/profile.h"
#include "report/model/stack_interner.h"
#include "report/model/string_table.h"
#include "report/recording/recording_schema.h"

namespace stacktap::report {

[[noreturn]] void damaged(std::string_view cause);

/// Calls `read`, and turns protozero's exceptions into std::runtime_error.
template <typename Read>
auto reading_protobuf(Read read) {
  try {
    return read();
  } catch (const protozero::end_of_buffer_exception&) {
    damaged("a field is cut short");
  } catch (const protozero::exception& error) {
    damaged(error.what());
  }
}

/// Takes the next number off a packed field.
inline std::uint64_t take_number(std::string_view& packed) {
  const char* position = packed.data();
  const std::uint64_t number = protozero::decode_varint(&position, packed.data() + packed.size());
  packed.remove_prefix(position - packed.data());
  return number;
}

inline Index checked_index(std::uint64_t index, std::size_t count, std::string_view table) {
  if (index >= count) damaged(std::string("it refers to a missing ").append(table));
  return static_cast<Index>(index);
}

inline std::uint64_t checked_sum(std::uint64_t a, std::uint64_t b) {
  if (b > INT64_MAX - a) damaged("its numbers overflow");
  return a + b;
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
    for (auto reader = open(); reader.next(field, protozero::pbf_wire_type::length_delimited);)
      visit(take_bytes(reader));
  }

  /// Calls `visit` with each number of a repeated field, packed or not.
  template <typename Visit>
  void each_number(Fields field, Visit visit) const {
    for (auto reader = open(); reader.next(field);) {
      if (reader.wire_type() == protozero::pbf_wire_type::varint) {
        visit(reader.get_uint64());
      } else if (reader.wire_type() == protozero::pbf_wire_type::length_delimited) {
        for (std::string_view packed = take_bytes(reader); !packed.empty();) visit(take_number(packed));
      } else {
        reader.skip();
      }
    }
  }

  [[nodiscard]] std::string_view bytes(Fields field) const {
    auto reader = open();
    return reader.next(field, protozero::pbf_wire_type::length_delimited) ? take_bytes(reader) : std::string_view();
  }

  [[nodiscard]] std::uint64_t number(Fields field) const {
    auto reader = open();
    return reader.next(field, protozero::pbf_wire_type::varint) ? reader.get_uint64() : 0;
  }

 private:
  [[nodiscard]] protozero::pbf_message<Fields> open() const { return {bytes_.data(), bytes_.size()}; }

  static std::string_view take_bytes(protozero::pbf_message<Fields>& reader) {
    const protozero::data_view view = reader.get_view();
    return {view.data(), view.size()};
  }

  std::string_view bytes_;
};

class PprofReader {
 protected:
  using Field = schema::Profile;

  PprofReader(std::string_view bytes, std::size_t file_size);

  /// The strings, the run's command and times, and the mappings, functions and locations.
  void read_tables(bool is_recording);

  /// Goes on to another message of the same file, whose strings are numbered from `first_string`.
  void open_body(std::string_view bytes, std::uint64_t first_string);
  void read_code(bool is_recording);
  void read_amendments();
  /// Fills the tables up to `counts`, which lost bodies would have reached. Returns whether any entry was missing.
  bool stand_in_for_lost_code(schema::CodeCounts counts, std::size_t file_size);

  /// kNone for a sample without frames.
  Index read_stack(Message<schema::Sample> sample);

  void add_total(const Total& total);
  [[nodiscard]] Profile finish() &&;

  /// Two bytes of a file can ask for a whole entry, so the limit on gzip's output does not bound memory.
  void spend(std::size_t bytes);
  void refund(std::size_t bytes) { memory_left_ += bytes; }

  template <typename Entry>
  void add(std::vector<Entry>& table, Entry entry) {
    spend(sizeof entry);
    table.push_back(std::move(entry));
  }

  std::string copy(std::string_view text);
  std::string string_at(std::uint64_t index);

  Message<Field> root_;
  Profile profile_;
  Run& run_ = profile_.run;

 private:
  /// From the ids of a table's entries to their indexes. Most files count from 1, but any id is allowed.
  class Ids {
   public:
    explicit Ids(const char* table) : table_(table) {}
    void add(std::uint64_t id);
    [[nodiscard]] Index required(std::uint64_t id) const {
      return id - 1 < in_order_ ? static_cast<Index>(id - 1) : look_up(id);
    }
    [[nodiscard]] Index optional(std::uint64_t id) const { return id == 0 ? kNone : required(id); }

   private:
    [[nodiscard]] Index look_up(std::uint64_t id) const;

    const char* table_;
    Index in_order_ = 0;
    std::map<std::uint64_t, Index> others_;
  };

  Index file_at(std::uint64_t string_index);
  Module read_module(Message<schema::Mapping> message);
  void read_mapping(Message<schema::Mapping> message);
  void read_function(Message<schema::Function> message);
  Location read_location(Message<schema::Location> message);
  Index function_in(Index module, Index function);

  std::size_t memory_left_;
  bool is_recording_ = false;
  std::uint64_t first_string_ = 0;
  std::vector<std::string_view> strings_;
  StringTable file_names_;
  std::unordered_map<std::uint64_t, Index> files_;  ///< By string.
  Ids mapping_ids_{"mapping"};
  Ids function_ids_{"function"};
  Ids location_ids_{"location"};
  std::vector<std::uint64_t> load_biases_;                     ///< By module.
  std::map<std::pair<Index, Index>, Index> placed_functions_;  ///< By function and module.
  std::vector<Cost> sums_;                                     ///< By event. Views add totals up unchecked.
  StackInterner stacks_;
  std::vector<Index> locations_;  ///< Of the stack being read.
  std::vector<Index> path_;       ///< The nodes of the last stack read, root first.
};

}  // namespace stacktap::report
