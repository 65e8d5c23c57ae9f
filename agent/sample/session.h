// The profile that this process takes part in.
#pragma once

#include <atomic>
#include <string_view>

#include "core/store/store.h"

namespace stacktap::agent {

struct Session {
  store::Store store;
  store::Id process = store::kNoId;
  std::uint32_t tag = 0;  ///< Tells this store's entries in the rule cache from an earlier one's. Never 0.

  [[nodiscard]] const Plan& plan() const noexcept { return store.settings().plan; }

  /// A sample takes one of these first, so that all of it goes to one part.
  [[nodiscard]] Session in_part(std::uint32_t part) const noexcept {
    Session view = *this;
    view.store.turn_to(part);
    return view;
  }
  [[nodiscard]] Session in_current_part() const noexcept { return in_part(store.current_part()); }

  /// Null if the store had no room for this process.
  [[nodiscard]] store::ProcessRecord* record() const noexcept {
    return process == store::kNoId ? nullptr : &store.processes()[process];
  }

  /// Tells the recorder. Async-signal-safe.
  void note(store::Notice notice, std::int64_t value, std::string_view text = {}) const noexcept {
    store::LogRecord entry{.notice = notice, .process = process, .value = value};
    if (text.size() >= entry.text.size()) text.remove_prefix(text.size() + 1 - entry.text.size());
    for (std::size_t i = 0; i < text.size(); ++i) entry.text[i] = text[i];
    store.log().push(entry);
  }
};

/// Null between profiles. Read it only under a ThreadLock or a SessionUse: the store is unmapped once those are gone.
inline constinit std::atomic<Session*> current_session = nullptr;

}  // namespace stacktap::agent
