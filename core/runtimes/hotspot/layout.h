// Where one HotSpot JVM keeps things, from its own description in `gHotSpotVMStructs`.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "core/base/fixed_text.h"
#include "core/unwind/cfi.h"

namespace stacktap::runtimes::hotspot {

using unwind::Address;

inline constexpr std::string_view kLibraryName = "libjvm.so";

/// The variables that the library exports, and their addresses in the same order.
inline constexpr std::array kExportNames{"gHotSpotVMStructs",
                                         "gHotSpotVMStructEntryArrayStride",
                                         "gHotSpotVMStructEntryTypeNameOffset",
                                         "gHotSpotVMStructEntryFieldNameOffset",
                                         "gHotSpotVMStructEntryOffsetOffset",
                                         "gHotSpotVMStructEntryAddressOffset",
                                         "gHotSpotVMTypes",
                                         "gHotSpotVMTypeEntryArrayStride",
                                         "gHotSpotVMTypeEntryTypeNameOffset",
                                         "gHotSpotVMTypeEntrySizeOffset"};
using Exports = std::array<Address, kExportNames.size()>;

/// A part of the code cache. It only grows.
struct CodeHeap {
  Address start;
  Address limit;
  Address end_at;    ///< Of the variable that says how far it can be read now.
  Address segments;  ///< A byte for each: how many segments to go back towards the start of its block.
  unsigned segment_bits;
};

/// A name that ends in `_at` is the address of a variable, and one in `_bytes` the size of a type. The others are
/// offsets. `layout.cpp` gives HotSpot's name for each.
struct Layout {
  unsigned version;
  Address code_start, code_end;
  std::array<CodeHeap, 3> heaps;
  Address collections_at;  ///< It counts up before any class is unloaded; 0 if this collector does not count.
  Address stub_list_at;    ///< 0 if it was not found.
  bool uses_counting_collector, uses_zgc, has_generational_zgc;
  bool compresses_references, compresses_classes, has_compact_headers;

  Address version_at, flags_at, flag_count_at, flag_bytes, flag_name, flag_value;
  Address collector_at, collector_count;
  Address heaps_at, list_length, list_items, heap_memory, heap_segments, heap_segment_bits;
  Address space_start, space_end, space_limit, block_bytes, block_is_used;
  Address blob_name, blob_size, blob_frame_words, blob_frame_complete, blob_code, blob_mutable_data, blob_relocations;
  Address nmethod_method, nmethod_id, nmethod_stubs, nmethod_deopt, nmethod_handle_deopt, nmethod_original_pc;
  Address nmethod_metadata, nmethod_pcs, nmethod_pcs_end, nmethod_scopes, nmethod_immutable_data;
  Address pc_bytes, pc_offset, pc_scope;
  Address interpreter_at, queue_buffer, queue_end, codelet_size, codelet_name, call_stub_return_at;
  Address method_constants, const_method_bytes, const_method_pool, const_method_flags, const_method_code_size;
  Address const_method_name, pool_bytes, pool_length, pool_tags, pool_class, pool_cache, pool_source_file, cache_pool;
  Address array_items, class_name, class_source_file, symbol_length, symbol_text;

  Address threads_at, threads_length, threads_items, thread_next, thread_object, thread_os, os_thread_id;
  Address thread_stack_top, thread_stack_size, thread_anchor, anchor_fp;
  Address thread_class_at, string_class_at, class_pool, class_fields, class_field_count;
  Address reference_base_at, reference_shift_at;

  [[nodiscard]] bool has_code_at(Address address) const noexcept {
    return address - code_start < code_end - code_start;
  }
};

enum class Detection : std::uint8_t {
  starting,  ///< It has no code cache or no heap yet.
  unknown,   ///< Another version, or one that lacks a field.
  known,
};

/// Fills `layout`, which starts as zeroes or as an earlier call left it. Never allocates or waits.
[[nodiscard]] Detection read_layout(const Exports& exports, unwind::Memory& memory, Layout& layout);

/// For the note about an unknown JVM.
[[nodiscard]] inline FixedText<32> name_of_jvm(const Layout& layout) noexcept {
  FixedText<32> name;
  if (layout.version == 0) return name << "a JVM";
  return name << "HotSpot " << layout.version;
}

}  // namespace stacktap::runtimes::hotspot
