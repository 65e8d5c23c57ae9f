#include "core/runtimes/hotspot/code_cache.h"

namespace stacktap::runtimes::hotspot {
namespace {

using unwind::kWord;

/// `StubCodeDesc` begins alike in every version. The newest comes first in the list.
NamedCode search_stubs(JvmReader& jvm, Address entry, Address pc) {
  constexpr Address kName = 2 * kWord;
  constexpr Address kStart = 3 * kWord;
  constexpr Address kEnd = 4 * kWord;
  constexpr int kMostStubs = 2048;
  for (int i = 0; entry != 0 && i < kMostStubs; ++i, entry = jvm.word(entry)) {
    const unwind::CodeRange code{jvm.word(entry + kStart), jvm.word(entry + kEnd)};
    if (!jvm.layout.has_code_at(code.start)) break;
    if (code.contains(pc)) return {code, jvm.word(entry + kName)};
  }
  return {};
}

}  // namespace

Address block_at(JvmReader& jvm, Address pc) {
  constexpr std::uint8_t kFreeSegment = 0xff;
  constexpr int kMostHops = 1 << 14;
  for (const CodeHeap& heap : jvm.layout.heaps) {
    if (pc < heap.start || pc >= heap.limit || pc >= jvm.word(heap.end_at)) continue;
    Address segment = (pc - heap.start) >> heap.segment_bits;
    for (int hops = 0; hops < kMostHops; ++hops) {
      const std::uint8_t back = jvm.byte(heap.segments + segment);
      if (back == kFreeSegment || back > segment) break;
      segment -= back;
      if (back != 0) continue;
      const Address block = heap.start + (segment << heap.segment_bits);
      return jvm.byte(block + jvm.layout.block_is_used) == 1 ? block : 0;
    }
  }
  return 0;
}

Blob blob_in(JvmReader& jvm, Address block) {
  constexpr std::int32_t kMostFrameWords = 1 << 17;
  const Layout& layout = jvm.layout;
  const Address blob = block + layout.block_bytes;
  const bool is_compact = layout.version >= 25;
  const Address code = is_compact ? jvm.relative(blob, layout.blob_code, blob) : jvm.word(blob + layout.blob_code);
  const std::int32_t prologue = is_compact ? static_cast<std::int16_t>(jvm.uint16(blob + layout.blob_frame_complete))
                                           : jvm.int32(blob + layout.blob_frame_complete);
  const std::int32_t words = jvm.int32(blob + layout.blob_frame_words);
  return {blob,
          {code, jvm.relative(blob, layout.blob_size, blob)},
          code + static_cast<Address>(prologue),
          words > 0 && words < kMostFrameWords ? words * static_cast<std::int32_t>(kWord) : 0};
}

NamedCode codelet_at(JvmReader& jvm, Address pc) {
  constexpr int kMostCodelets = 1024;
  const Layout& layout = jvm.layout;
  const Address queue = jvm.word(layout.interpreter_at);
  Address codelet = jvm.word(queue + layout.queue_buffer);
  const Address end = jvm.relative(queue, layout.queue_end, codelet);
  for (int i = 0; codelet < end && i < kMostCodelets; ++i) {
    const unwind::CodeRange code{codelet, jvm.relative(codelet, layout.codelet_size, codelet)};
    if (code.contains(pc)) return {code, jvm.word(codelet + layout.codelet_name)};
    codelet = code.end;
  }
  return {};
}

NamedCode stub_at(JvmReader& jvm, Address pc) { return search_stubs(jvm, jvm.word(jvm.layout.stub_list_at), pc); }

// The linker puts it a little before the variables of `StubRoutines`, since their files' names sort so. A word there is
// taken only if it leads through a list of code to the stub that calls Java.
Address find_stub_list(JvmReader& jvm) {
  constexpr Address kFarthest = 8192;
  const Address neighbour = jvm.layout.call_stub_return_at;
  const Address in_call_stub = jvm.word(neighbour);
  for (Address distance = kWord; distance < kFarthest; distance += kWord) {
    const Address first = jvm.word(neighbour - distance);
    if (first % kWord != 0 || jvm.layout.has_code_at(first)) continue;
    if (jvm.key_of_text(search_stubs(jvm, first, in_call_stub).name) == text_key("call_stub")) {
      return neighbour - distance;
    }
  }
  return 0;
}

}  // namespace stacktap::runtimes::hotspot
