// The name, file and lines of a Java method. Its address may be junk, which no call trusts.
#pragma once

#include "core/runtimes/hotspot/jvm_reader.h"
#include "core/store/named_frames.h"

namespace stacktap::runtimes::hotspot {

/// Where the text of the name at `index` of a constant pool lies; empty if there is no name.
[[nodiscard]] unwind::CodeRange name_in_pool(JvmReader& jvm, Address pool, Address index);

class Method {
 public:
  Method(JvmReader& jvm, Address method);

  /// The cache of its constant pool, which each of its interpreted frames points to as well. 0 if it is no method.
  [[nodiscard]] Address pool_cache();

  /// Of the bytecode at `address`; -1 if that is not in this method.
  [[nodiscard]] std::int32_t index_of(Address address) const noexcept;

  /// 0 if it has no table of lines.
  [[nodiscard]] std::uint32_t line_of(std::int32_t bytecode);

  /// `java.util.HashMap.get` in `java/util/HashMap.java`. The text lies in this object. nullopt if it is no method.
  [[nodiscard]] std::optional<store::FunctionText> text();

 private:
  JvmReader& jvm_;
  Address constants_;
  Address pool_;
  unwind::CodeRange bytecodes_;
  FixedText<512> name_;
  FixedText<384> file_;
};

}  // namespace stacktap::runtimes::hotspot
