// A list of calls for the trampoline to make, with the data that they need: the content of its work area.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "core/protocol/injection.h"
#include "record/remote/remote_process.h"

namespace stacktap {

/// The start of the work area. After a failure it stays in the target, for the helper to read.
struct AreaHeader {
  std::uint64_t state = 0;
  Address steps = 0;
  injection::Call call;
  std::array<char, 512> message{};
  std::array<std::int64_t, 128> results{};
};

class Script {
 public:
  struct Step {
    Address function = 0;
    std::array<Address, 6> arguments{};
    Address result = 0;
    Address addend = 0;
    Address condition = 0;
  };
  /// Names a step, so that an earlier step's result can be sent into it.
  using StepId = std::size_t;

  /// `area` is where the work area is in the target.
  explicit Script(Address area);

  AreaHeader header;

  /// The target's address of a member of `header`.
  template <class Member>
  [[nodiscard]] Address address_of(const Member& member) const {
    return area_ +
           static_cast<Address>(reinterpret_cast<const char*>(&member) - reinterpret_cast<const char*>(&header));
  }

  /// Copies `bytes` and a NUL into the area, and returns their address.
  Address add_data(std::string_view bytes);

  /// The step is skipped if its function is 0 when its turn comes.
  StepId add_call(Address function, std::array<Address, 6> arguments = {});
  /// Ends a list of steps. The next step begins another, which only a step can run.
  void end_list() { steps_.emplace_back(); }

  [[nodiscard]] StepId next_step() const { return steps_.size(); }
  [[nodiscard]] Address address_of_step(StepId step) const;
  [[nodiscard]] Address address_of_argument(StepId step, std::size_t argument) const;
  void set_argument(StepId step, std::size_t argument, Address value) {
    steps_.at(step).arguments.at(argument) = value;
  }
  void skip_if_zero(StepId step, Address word) { steps_.at(step).condition = word; }
  void send_result(StepId from, Address to, Address addend = 0);

  /// Writes the area, marking it ready last.
  void write(const RemoteProcess& process);

 private:
  Address area_;
  std::vector<Step> steps_;
  std::string data_;
};

}  // namespace stacktap
