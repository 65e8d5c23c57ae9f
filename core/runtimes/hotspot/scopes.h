// What a compiled method records about its instructions: which methods are inlined there, and at which bytecode.
#pragma once

#include "core/runtimes/hotspot/code_cache.h"

namespace stacktap::runtimes::hotspot {

struct Scope {
  Address method = 0;
  std::int32_t bytecode = 0;  ///< Its index; -1 before the first.
  std::uint32_t caller = 0;   ///< The scope that it is inlined into, or 0.
  bool has_values = false;    ///< It says where locals are, as only that of a safepoint does.
};

/// A scope is known by its place in the method's data, and 0 is none.
class Scopes {
 public:
  Scopes(JvmReader& jvm, const Blob& blob);

  /// That of the safepoint at `pc`, which for a call is its return address.
  [[nodiscard]] std::uint32_t at(Address pc);

  /// The best for any instruction. Unless the JVM was told to record more, it is that of a safepoint nearby.
  [[nodiscard]] std::uint32_t near(Address pc);

  [[nodiscard]] Scope decode(std::uint32_t scope);

 private:
  struct Record {
    Address pc = 0;
    std::uint32_t scope = 0;
  };
  [[nodiscard]] Record record(Address index);
  [[nodiscard]] Address first_from(Address pc);

  JvmReader& jvm_;
  unwind::CodeRange code_;
  Address records_;
  Address count_;
  Address scopes_;
  Address methods_;
};

}  // namespace stacktap::runtimes::hotspot
