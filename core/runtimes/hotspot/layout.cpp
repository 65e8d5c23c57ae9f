#include "core/runtimes/hotspot/layout.h"

#include <algorithm>

#include "core/arch/native/platform.h"
#include "core/runtimes/hotspot/code_cache.h"

namespace stacktap::runtimes::hotspot {
namespace {

constexpr std::array kKnownVersions{11U, 17U, 21U, 25U};
constexpr Address kMostEntries = 1U << 13U;

/// The versions from `since` to `until` must have it.
struct Wanted {
  consteval Wanted(std::string_view name, Address Layout::*place, unsigned first = 0, unsigned last = ~0U)
      : key(text_key(name)), member(place), since(first), until(last) {}
  TextKey key;
  Address Layout::*member;
  unsigned since;
  unsigned until;
};

using L = Layout;
/// Fields, and then the types whose size is wanted.
constexpr auto kWanted = std::to_array<Wanted>({
    {"Abstract_VM_Version::_vm_major_version", &L::version_at},
    {"JVMFlag::flags", &L::flags_at},
    {"JVMFlag::numFlags", &L::flag_count_at},
    {"JVMFlag::_name", &L::flag_name},
    {"JVMFlag::_addr", &L::flag_value},
    {"Universe::_collectedHeap", &L::collector_at},
    {"CollectedHeap::_total_collections", &L::collector_count},

    {"CodeCache::_heaps", &L::heaps_at},
    {"GenericGrowableArray::_len", &L::list_length, 11, 11},
    {"GrowableArrayBase::_len", &L::list_length, 17},
    {"GrowableArray<int>::_data", &L::list_items},
    {"CodeHeap::_memory", &L::heap_memory},
    {"CodeHeap::_segmap", &L::heap_segments},
    {"CodeHeap::_log2_segment_size", &L::heap_segment_bits},
    {"VirtualSpace::_low", &L::space_start},
    {"VirtualSpace::_high", &L::space_end},
    {"VirtualSpace::_high_boundary", &L::space_limit},
    {"HeapBlock::Header::_used", &L::block_is_used},

    {"CodeBlob::_name", &L::blob_name},
    {"CodeBlob::_size", &L::blob_size},
    {"CodeBlob::_frame_size", &L::blob_frame_words},
    {"CodeBlob::_frame_complete_offset", &L::blob_frame_complete},
    {"CodeBlob::_code_begin", &L::blob_code, 11, 21},
    {"CodeBlob::_code_offset", &L::blob_code, 25},
    {"CodeBlob::_mutable_data", &L::blob_mutable_data, 25},
    {"CodeBlob::_relocation_size", &L::blob_relocations, 25},
    {"CompiledMethod::_method", &L::nmethod_method, 11, 21},
    {"CompiledMethod::_deopt_handler_begin", &L::nmethod_deopt, 11, 21},
    {"CompiledMethod::_deopt_mh_handler_begin", &L::nmethod_handle_deopt, 11, 21},
    {"CompiledMethod::_scopes_data_begin", &L::nmethod_scopes, 11, 21},
    {"nmethod::_metadata_offset", &L::nmethod_metadata, 11, 21},
    {"nmethod::_dependencies_offset", &L::nmethod_pcs_end, 11, 21},
    {"nmethod::_method", &L::nmethod_method, 25},
    {"nmethod::_deopt_handler_offset", &L::nmethod_deopt, 25},
    {"nmethod::_deopt_mh_handler_offset", &L::nmethod_handle_deopt, 25},
    {"nmethod::_scopes_data_offset", &L::nmethod_scopes, 25},
    {"nmethod::_immutable_data", &L::nmethod_immutable_data, 25},
    {"nmethod::_compile_id", &L::nmethod_id},
    {"nmethod::_stub_offset", &L::nmethod_stubs},
    {"nmethod::_orig_pc_offset", &L::nmethod_original_pc},
    {"nmethod::_scopes_pcs_offset", &L::nmethod_pcs},
    {"PcDesc::_pc_offset", &L::pc_offset},
    {"PcDesc::_scope_decode_offset", &L::pc_scope},

    {"AbstractInterpreter::_code", &L::interpreter_at},
    {"StubQueue::_stub_buffer", &L::queue_buffer},
    {"StubQueue::_queue_end", &L::queue_end},
    {"InterpreterCodelet::_size", &L::codelet_size},
    {"InterpreterCodelet::_description", &L::codelet_name},
    {"StubRoutines::_call_stub_return_address", &L::call_stub_return_at},

    {"Method::_constMethod", &L::method_constants},
    {"ConstMethod::_constants", &L::const_method_pool},
    {"ConstMethod::_flags", &L::const_method_flags, 11, 17},
    {"ConstMethod::_flags._flags", &L::const_method_flags, 21},
    {"ConstMethod::_code_size", &L::const_method_code_size},
    {"ConstMethod::_name_index", &L::const_method_name},
    {"ConstantPool::_length", &L::pool_length},
    {"ConstantPool::_tags", &L::pool_tags},
    {"ConstantPool::_pool_holder", &L::pool_class},
    {"ConstantPool::_cache", &L::pool_cache},
    {"ConstantPool::_source_file_name_index", &L::pool_source_file, 17},
    {"InstanceKlass::_source_file_name_index", &L::class_source_file, 11, 11},
    {"ConstantPoolCache::_constant_pool", &L::cache_pool},
    {"Array<u1>::_data", &L::array_items},
    {"Klass::_name", &L::class_name},
    {"Symbol::_length", &L::symbol_length},
    {"Symbol::_body[0]", &L::symbol_text},

    {"Threads::_thread_list", &L::threads_at, 11, 11},
    {"JavaThread::_next", &L::thread_next, 11, 11},
    {"ThreadsSMRSupport::_java_thread_list", &L::threads_at, 17},
    {"ThreadsList::_length", &L::threads_length, 17},
    {"ThreadsList::_threads", &L::threads_items, 17},
    {"JavaThread::_threadObj", &L::thread_object},
    {"JavaThread::_osthread", &L::thread_os, 11, 21},
    {"Thread::_osthread", &L::thread_os, 25},
    {"OSThread::_thread_id", &L::os_thread_id},
    {"JavaThread::_stack_base", &L::thread_stack_top},
    {"JavaThread::_stack_size", &L::thread_stack_size},
    {"JavaThread::_anchor", &L::thread_anchor},
    {"JavaFrameAnchor::_last_Java_fp", &L::anchor_fp},
    {"SystemDictionary::_well_known_klasses[SystemDictionary::Thread_klass_knum]", &L::thread_class_at, 11, 11},
    {"SystemDictionary::_well_known_klasses[SystemDictionary::String_klass_knum]", &L::string_class_at, 11, 11},
    {"vmClasses::_klasses[static_cast<int>(vmClassID::Thread_klass_knum)]", &L::thread_class_at, 17},
    {"vmClasses::_klasses[static_cast<int>(vmClassID::String_klass_knum)]", &L::string_class_at, 17},
    {"InstanceKlass::_constants", &L::class_pool},
    {"InstanceKlass::_fields", &L::class_fields, 11, 17},
    {"InstanceKlass::_java_fields_count", &L::class_field_count, 11, 17},
    {"InstanceKlass::_fieldinfo_stream", &L::class_fields, 21},
    {"Universe::_narrow_oop._base", &L::reference_base_at, 11, 11},
    {"Universe::_narrow_oop._shift", &L::reference_shift_at, 11, 11},
    {"CompressedOops::_narrow_oop._base", &L::reference_base_at, 17, 21},
    {"CompressedOops::_narrow_oop._shift", &L::reference_shift_at, 17, 21},
    {"CompressedOops::_base", &L::reference_base_at, 25},
    {"CompressedOops::_shift", &L::reference_shift_at, 25},

    {"JVMFlag", &L::flag_bytes},
    {"HeapBlock", &L::block_bytes},
    {"PcDesc", &L::pc_bytes},
    {"ConstMethod", &L::const_method_bytes},
    {"ConstantPool", &L::pool_bytes},
});

struct WantedFlag {
  TextKey key;
  bool Layout::*member;
};
constexpr auto kWantedFlags = std::to_array<WantedFlag>({
    {text_key("UseG1GC"), &L::uses_counting_collector},
    {text_key("UseParallelGC"), &L::uses_counting_collector},
    {text_key("UseSerialGC"), &L::uses_counting_collector},
    {text_key("UseZGC"), &L::uses_counting_collector},
    {text_key("UseZGC"), &L::uses_zgc},
    {text_key("ZGenerational"), &L::has_generational_zgc},
    {text_key("UseCompressedOops"), &L::compresses_references},
    {text_key("UseCompressedClassPointers"), &L::compresses_classes},
    {text_key("UseCompactObjectHeaders"), &L::has_compact_headers},
});

/// Returns whether the version is known, and describes all that it should.
bool read_fields(Exports exports, JvmReader& jvm, Layout& layout) {
  for (Address& value : exports) value = jvm.word(value);
  const auto [fields, field_bytes, field_type, field_name, field_offset, field_address, types, type_bytes, type_name,
              type_size] = exports;
  std::array<Address, kWanted.size()> values;
  std::array<bool, kWanted.size()> found{};
  const auto offer = [&](TextKey key, Address value) {
    for (std::size_t row = 0; row < kWanted.size(); ++row) {
      if (kWanted[row].key != key) continue;
      values[row] = value;
      found[row] = true;
    }
  };
  for (Address i = 0, entry = fields; i < kMostEntries && jvm.word(entry + field_type) != 0;
       ++i, entry += field_bytes) {
    const TextKey type = text_key("::", jvm.key_of_text(jvm.word(entry + field_type)));
    // Of the two, a field has one, and the other is 0.
    offer(jvm.key_of_text(jvm.word(entry + field_name), type),
          jvm.word(entry + field_offset) | jvm.word(entry + field_address));
  }
  for (Address i = 0, entry = types; i < kMostEntries && jvm.word(entry + type_name) != 0; ++i, entry += type_bytes) {
    offer(jvm.key_of_text(jvm.word(entry + type_name)), jvm.word(entry + type_size));
  }
  layout.version = found.front() ? static_cast<unsigned>(jvm.int32(values.front())) : 0;
  if (layout.version == 25 && !found[1]) layout.version = 8;  // Its HotSpot had that number, and no `JVMFlag`.
  for (std::size_t row = 0; row < kWanted.size(); ++row) {
    if (layout.version < kWanted[row].since || layout.version > kWanted[row].until) continue;
    if (!found[row]) return false;
    layout.*kWanted[row].member = values[row];
  }
  return std::ranges::count(kKnownVersions, layout.version) != 0 && layout.pc_bytes != 0;
}

void read_flags(JvmReader& jvm, Layout& layout) {
  const Address count = std::min(jvm.word(layout.flag_count_at), kMostEntries);
  for (Address i = 0, flag = jvm.word(layout.flags_at); i < count; ++i, flag += layout.flag_bytes) {
    const TextKey name = jvm.key_of_text(jvm.word(flag + layout.flag_name));
    for (const auto& [key, member] : kWantedFlags) {
      if (key == name && jvm.byte(jvm.word(flag + layout.flag_value)) != 0) layout.*member = true;
    }
  }
  layout.has_generational_zgc = layout.uses_zgc && (layout.has_generational_zgc || layout.version >= 25);
}

bool read_heaps(JvmReader& jvm, Layout& layout) {
  constexpr Address kLargestCodeCache = Address{1} << 32U;
  constexpr unsigned kMostSegmentBits = 16;
  const Address list = jvm.word(layout.heaps_at);
  const auto count = static_cast<std::size_t>(jvm.int32(list + layout.list_length));
  if (count == 0 || count > layout.heaps.size()) return false;
  layout.code_start = ~Address{0};
  for (std::size_t i = 0; i < count; ++i) {
    const Address heap = jvm.word(jvm.word(list + layout.list_items) + i * unwind::kWord);
    const Address memory = heap + layout.heap_memory;
    const CodeHeap& read =
        layout.heaps[i] = {jvm.word(memory + layout.space_start), jvm.word(memory + layout.space_limit),
                           memory + layout.space_end, jvm.word(heap + layout.heap_segments + layout.space_start),
                           static_cast<unsigned>(jvm.int32(heap + layout.heap_segment_bits))};
    const Address end = jvm.word(read.end_at);
    if (read.start == 0 || end < read.start || end > read.limit || read.segment_bits > kMostSegmentBits) return false;
    layout.code_start = std::min(layout.code_start, read.start);
    layout.code_end = std::max(layout.code_end, read.limit);
  }
  return layout.code_end - layout.code_start <= kLargestCodeCache;
}

}  // namespace

Detection read_layout(const Exports& exports, unwind::Memory& memory, Layout& layout) {
  JvmReader jvm(layout, memory);
  const bool is_described = std::ranges::count(exports, 0) == 0 && read_fields(exports, jvm, layout);
  // 11 sets its version only as it starts.
  if (!is_described) return layout.version == 0 && layout.version_at != 0 ? Detection::starting : Detection::unknown;
  if (!kRunsX86Code) return Detection::unknown;
  const Address collector = jvm.word(layout.collector_at);
  if (collector == 0 || jvm.word(layout.call_stub_return_at) == 0) return Detection::starting;
  if (!read_heaps(jvm, layout)) return Detection::unknown;
  read_flags(jvm, layout);
  if (layout.uses_counting_collector) layout.collections_at = collector + layout.collector_count;
  layout.stub_list_at = find_stub_list(jvm);
  return Detection::known;
}

}  // namespace stacktap::runtimes::hotspot
