// The C API's spans. The caller keeps a span's start, so only its end writes anything.
#include <cstring>

#include "agent/api/caller.h"
#include "agent/process/session_use.h"
#include "agent/sample/thread_state.h"

namespace stacktap::agent {
namespace {

constexpr std::size_t kLongestSpanName = 200;

/// The table of labels has room for text, and hashes of the two kinds do not meet.
store::Id intern_span_name(const store::Store& store, const char* name) noexcept {
  std::uint64_t key = store::kHashMultiplier;
  std::uint64_t word = 0;
  std::size_t size = 0;
  for (; size < kLongestSpanName && name[size] != '\0'; ++size) {
    word = word << 8U | static_cast<unsigned char>(name[size]);
    if (size % sizeof word == sizeof word - 1) key = store::mix(key, word);
  }
  const auto fill = [&](store::LabelRecord& record) { std::memcpy(record.text.data(), name, size); };
  return store.labels().intern(store::mix(key ^ size, word), fill, store::kLabelSets / 2);
}

pid_t calling_thread() noexcept { return this_thread != nullptr ? this_thread->tid : own_tid(); }

}  // namespace

extern "C" [[gnu::visibility("default")]] stacktap_span stacktap_span_begin(const char* name) {
  if (current_session.load(std::memory_order_relaxed) == nullptr || name == nullptr) return {};
  return {name, monotonic_now(), calling_thread()};
}

extern "C" [[gnu::visibility("default")]] void stacktap_span_end(stacktap_span span) {
  if (span.start == 0) return;
  const std::uint64_t end = monotonic_now();
  const pid_t tid = calling_thread();
  const SessionUse session(static_cast<std::uint32_t>(tid));
  if (!session || session->store.paused()) return;
  session->store.spans(tid).push(
      {span.start, end, session->process, intern_span_name(session->store, span.name), span.thread == tid ? tid : 0});
}

}  // namespace stacktap::agent
