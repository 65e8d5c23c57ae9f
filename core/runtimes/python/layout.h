// Where one version of CPython keeps what a walk reads.
#pragma once

#include <cstdint>

namespace stacktap::runtimes::python {

/// Offsets in bytes, each named after its structure and its field. A test holds them against each version's headers.
struct Layout {
  static constexpr std::int32_t kAbsent = -1;

  std::int32_t object_type = 8;
  std::int32_t object_size = 16;  ///< Of the header, which the first fields of every type follow.
  std::int32_t string_kind_shift = 2;
  std::int32_t string_ascii_text = 0;
  std::int32_t string_other_text = 0;
  std::int32_t type_dict_offset = 288;
  std::int32_t type_cached_keys = 0;

  std::int32_t runtime_finalizing = 0;
  std::int32_t runtime_interpreters = 0;
  std::int32_t runtime_gil = kAbsent;      ///< The GIL itself, up to 3.11.
  std::int32_t interpreter_gil = kAbsent;  ///< A pointer to it, after that.
  std::int32_t interpreter_modules = 0;
  std::int32_t interpreter_next = 0;
  std::int32_t interpreter_threads = 0;
  std::int32_t gil_holder = 8;
  std::int32_t gil_locked = 16;
  std::int32_t gil_size = 208;

  std::int32_t thread_next = 8;
  std::int32_t thread_interpreter = 16;
  std::int32_t thread_id = 0;
  std::int32_t thread_frame = 0;  ///< Its innermost frame; in 3.11 and 3.12, its innermost `_PyCFrame`.
  std::int32_t cframe_frame = kAbsent;
  std::int32_t cframe_previous = kAbsent;

  std::int32_t frame_previous = 0;
  std::int32_t frame_code = 0;
  std::int32_t frame_instruction = 0;  ///< An index up to 3.10, and a pointer after that.
  std::int32_t frame_owner = kAbsent;
  std::int32_t frame_copy = kAbsent;  ///< Without the GIL, each thread runs a copy of the instructions.
  std::int32_t code_copies = kAbsent;

  std::int32_t code_file = 0;
  std::int32_t code_first_line = 0;
  std::int32_t code_lines = 0;
  std::int32_t code_name = 0;  ///< The qualified name from 3.11 on.
  std::int32_t code_instructions = kAbsent;
};

}  // namespace stacktap::runtimes::python
