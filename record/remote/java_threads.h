// The threads that a HotSpot JVM lists, and their names. The JVM runs on meanwhile, so any read may give junk.
#pragma once

#include <sys/types.h>

#include <string>
#include <string_view>
#include <vector>

#include "core/runtimes/hotspot/jvm_reader.h"

namespace stacktap {

/// The addresses of its `JavaThread` objects.
[[nodiscard]] std::vector<unwind::Address> list_java_threads(runtimes::hotspot::JvmReader& jvm);

/// In the JVM's own namespace.
[[nodiscard]] pid_t id_of_java_thread(runtimes::hotspot::JvmReader& jvm, unwind::Address thread);

/// Of the interpreted frame that has called out of Java, in the thread whose stack has `sp`; 0 if there is none.
[[nodiscard]] unwind::Address last_java_frame_pointer(runtimes::hotspot::JvmReader& jvm, unwind::Address sp);

/// Reads `Thread.name` from the heap.
class JavaThreadNames {
 public:
  explicit JavaThreadNames(runtimes::hotspot::JvmReader& jvm);

  /// In UTF-8; empty if it cannot be told. `kernel_name` has at most its first 15 bytes.
  [[nodiscard]] std::string name_of(unwind::Address thread, std::string_view kernel_name);

 private:
  using Address = unwind::Address;

  [[nodiscard]] Address offset_of_field(Address class_at, std::string_view name);
  [[nodiscard]] Address whole_reference(Address value) const;
  [[nodiscard]] Address reference_at(Address address);
  [[nodiscard]] std::string text_of_string(Address string);

  runtimes::hotspot::JvmReader& jvm_;
  Address name_;
  Address java_thread_;
  Address bytes_;
  Address coder_;
};

}  // namespace stacktap
