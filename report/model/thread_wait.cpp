#include "report/model/thread_wait.h"

#include <array>
#include <charconv>

#include "report/model/labels.h"

namespace stacktap::report {
namespace {

constexpr auto kWaitKindNames =
    std::to_array<std::string_view>({"mutex",     "read_lock", "write_lock", "lock",   "file_lock", "once",    "output",
                                     "connect",   "call",      "input",      "join",   "child",     "barrier", "timer",
                                     "semaphore", "condition", "futex",      "events", "accept",    "signal",  ""});
static_assert(kWaitKindNames.size() == static_cast<std::size_t>(WaitKind::none) + 1);

constexpr auto kStuckNames = std::to_array<std::string_view>({"", "cycle", "holder_ended"});

template <class Enum, std::size_t kCount>
Enum value_called(std::string_view name, const std::array<std::string_view, kCount>& names, Enum otherwise) {
  const auto found = std::ranges::find(names, name);
  return found == names.end() ? otherwise : static_cast<Enum>(found - names.begin());
}

std::int32_t id_in(std::string_view text) {
  std::int32_t id = 0;
  std::from_chars(text.data(), text.data() + text.size(), id);
  return id;
}

}  // namespace

std::string_view name_of(WaitKind kind) { return kWaitKindNames[static_cast<std::size_t>(kind)]; }

Labels labels_of(const ThreadWait& wait) {
  return {{"object", wait.object},
          {"waiter", std::to_string(wait.tid)},
          {"waiter_state", wait.state},
          {"call", wait.call},
          {"wait", std::string(name_of(wait.kind))},
          {"place", wait.place},
          {"holder", std::to_string(wait.holder)},
          {"holder_text", wait.holder_text},
          {"timed", wait.is_timed ? "true" : ""},
          {"stuck", std::string(kStuckNames[static_cast<std::size_t>(wait.stuck)])}};
}

ThreadWait thread_wait_of(const Run& run, Index labels) {
  const auto text = [&](std::string_view key) { return std::string(label_of(run, labels, key)); };
  return {.tid = id_in(text("waiter")),
          .state = text("waiter_state"),
          .call = text("call"),
          .kind = value_called(text("wait"), kWaitKindNames, WaitKind::none),
          .object = text("object"),
          .place = text("place"),
          .holder = id_in(text("holder")),
          .holder_text = text("holder_text"),
          .is_timed = !text("timed").empty(),
          .stuck = value_called(text("stuck"), kStuckNames, ThreadWait::Stuck::no)};
}

}  // namespace stacktap::report
