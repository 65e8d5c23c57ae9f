// Finds the caller of a sleeping function that has its return address in the link register, which the kernel does not
// show.
#pragma once

#include <map>
#include <optional>
#include <vector>

#include "record/remote/remote_code.h"

namespace stacktap {

/// The caller has saved its own return address. The call before that names the caller, and its code has the call that
/// leads to the leaf.
class LeafCallers {
 public:
  LeafCallers(RemoteProcess& process, RemoteCode& code) : process_(process), code_(code) {}

  /// The return address of the function at `leaf`, if its caller has the stack pointer `sp`, and keeps `saved` at
  /// `slot` as its own return address; 0 if no code fits that.
  [[nodiscard]] Address find(Address leaf, Address sp, Address slot, Address saved);

 private:
  struct Function {
    std::vector<Address> returns;  ///< The addresses after its calls.
    std::vector<Address> jumps;    ///< Where its tail calls go.
  };

  [[nodiscard]] const Function& read(Address start);
  [[nodiscard]] Address start_of_function(Address address);
  [[nodiscard]] Address past_stub(Address target);
  [[nodiscard]] Address callee_before(Address returns_to);
  [[nodiscard]] std::vector<Address> with_tail_calls(Address function);
  [[nodiscard]] const std::vector<Address>& calls_in_module(Address leaf);

  RemoteProcess& process_;
  RemoteCode& code_;
  std::map<Address, Function> functions_;
  std::map<Address, std::vector<Address>> calls_by_leaf_;
};

}  // namespace stacktap
