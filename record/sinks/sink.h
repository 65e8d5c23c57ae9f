// What takes a profile's periods once their frames have names.
#pragma once

#include "report/model/profile.h"

namespace stacktap {

/// The calls come one at a time and in order, and never from a thread that is sampling, so they may take long.
class Sink {
 public:
  Sink() = default;
  virtual ~Sink() = default;
  Sink(const Sink&) = delete;
  Sink& operator=(const Sink&) = delete;

  /// A period that was closed. The next begins where it ends.
  virtual void take(const report::Profile& /*period*/) {}

  /// The last period. If the profile goes on after all, a later call brings a longer one, which replaces it.
  virtual void finish(const report::Profile& /*last*/) {}
};

}  // namespace stacktap
