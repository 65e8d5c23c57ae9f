// Finds what lies at an address of the code cache.
#pragma once

#include <optional>

#include "core/runtimes/hotspot/jvm_reader.h"

namespace stacktap::runtimes::hotspot {

/// A compiled method, the interpreter, or a group of stubs.
struct Blob {
  Address address;
  unwind::CodeRange code;
  Address frame_complete;    ///< The prologue ends here.
  std::int32_t frame_bytes;  ///< With the return address; 0 if it does not say.
};

/// Of the block that holds `pc`; 0 if there is none in use. Its blob follows its header.
[[nodiscard]] Address block_at(JvmReader& jvm, Address pc);
[[nodiscard]] Blob blob_in(JvmReader& jvm, Address block);

struct NamedCode {
  unwind::CodeRange code;
  Address name = 0;  ///< Of its text; 0 if nothing was found.
};

/// A part of the interpreter: a bytecode, or a way into it.
[[nodiscard]] NamedCode codelet_at(JvmReader& jvm, Address pc);

/// One of the routines that share a blob, such as `jbyte_arraycopy`.
[[nodiscard]] NamedCode stub_at(JvmReader& jvm, Address pc);

/// The address of `StubCodeDesc::_list`, which HotSpot does not describe; 0 if it is not found.
[[nodiscard]] Address find_stub_list(JvmReader& jvm);

}  // namespace stacktap::runtimes::hotspot
