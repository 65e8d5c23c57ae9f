#include "attach/inject/script.h"

#include "attach/inject/area_layout.h"
#include "record/system/errors.h"

namespace stacktap {
namespace {

constexpr Address kMostSteps = 256;
constexpr Address kDataOffset = AREA_DATA + kMostSteps * STEP_SIZE;
constexpr Address kStackSize = 256 * 1024;

static_assert(offsetof(AreaHeader, state) == AREA_STATE && offsetof(AreaHeader, steps) == AREA_STEPS);
static_assert(offsetof(AreaHeader, call.result) == AREA_RESULT && sizeof(AreaHeader) <= kPageSize);
static_assert(offsetof(Script::Step, arguments) == STEP_ARGUMENTS && offsetof(Script::Step, result) == STEP_RESULT);
static_assert(offsetof(Script::Step, addend) == STEP_ADDEND && offsetof(Script::Step, condition) == STEP_CONDITION);
static_assert(sizeof(Script::Step) == STEP_SIZE);

}  // namespace

Script::Script(Address area) : area_(area) { header.steps = address_of_step(0); }

Address Script::add_data(std::string_view bytes) {
  const Address address = area_ + kDataOffset + data_.size();
  data_.append(bytes).append(16 - bytes.size() % 16, '\0');
  return address;
}

Script::StepId Script::add_call(Address function, std::array<Address, 6> arguments) {
  steps_.push_back({function, arguments, address_of(header.results.back()), 0, address_of_step(next_step())});
  return steps_.size() - 1;
}

Address Script::address_of_step(StepId step) const { return area_ + AREA_DATA + step * STEP_SIZE; }

Address Script::address_of_argument(StepId step, std::size_t argument) const {
  return address_of_step(step) + STEP_ARGUMENTS + argument * sizeof(Address);
}

void Script::send_result(StepId from, Address to, Address addend) {
  steps_.at(from).result = to;
  steps_.at(from).addend = addend;
}

void Script::write(const RemoteProcess& process) {
  if (steps_.size() >= kMostSteps || kDataOffset + data_.size() + kStackSize > AREA_SIZE)
    fail("the agent is too large");
  const std::uint64_t ready = AREA_READY;
  if (!process.write(area_, bytes_of(header)) || !process.write(address_of_step(0), std::as_bytes(std::span(steps_))) ||
      !process.write(area_ + kDataOffset, std::as_bytes(std::span(data_))) || !process.write(area_, bytes_of(ready))) {
    fail_with_errno("cannot write to its memory");
  }
}

}  // namespace stacktap
