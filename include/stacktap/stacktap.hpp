// stacktap's C API for C++11 and later: a profile, labels and spans that last as long as a scope.
#pragma once

#include <stdexcept>

#include "stacktap/stacktap.h"

namespace stacktap {

struct Error : std::runtime_error {
  explicit Error(const stacktap_error& error) : std::runtime_error(error.message) {}
};

/// Profiles the process for its lifetime. All but the destructor throw Error.
class Profiler {
 public:
  explicit Profiler(const char* options = nullptr) { check(stacktap_start(options, &error_)); }
  ~Profiler() {
    if (!stopped_) stacktap_stop(nullptr, nullptr);
  }
  Profiler(const Profiler&) = delete;
  Profiler& operator=(const Profiler&) = delete;

  void pause() { check(stacktap_pause(&error_)); }
  void resume() { check(stacktap_resume(&error_)); }
  void dump(const char* file, const char* options = nullptr) { check(stacktap_dump(file, options, &error_)); }
  void stop(const char* file = nullptr) {
    check(stacktap_stop(file, &error_));
    stopped_ = true;
  }
  static stacktap_status status() noexcept { return stacktap_get_status(); }

 private:
  void check(int result) const {
    if (result != 0) throw Error(error_);
  }

  stacktap_error error_{};
  bool stopped_ = false;
};

/// `base` with one more label. Make a set once and keep it, for the quickest switch. Throws Error.
inline stacktap_labels labels_with(const char* key, const char* value, stacktap_labels base = STACKTAP_NO_LABELS) {
  stacktap_error error;
  if (stacktap_labels_with(base, key, value, &base, &error) != 0) throw Error(error);
  return base;
}

/// Labels the calling thread for its lifetime. It never throws: a label that cannot be made is left off.
class ScopedLabels {
 public:
  explicit ScopedLabels(stacktap_labels labels) noexcept : previous_(stacktap_set_labels(labels)) {}
  /// Adds to the labels that the thread has.
  ScopedLabels(const char* key, const char* value) noexcept : previous_(stacktap_get_labels()) {
    stacktap_labels labels = previous_;
    stacktap_labels_with(previous_, key, value, &labels, nullptr);
    stacktap_set_labels(labels);
  }
  ~ScopedLabels() { stacktap_set_labels(previous_); }
  ScopedLabels(const ScopedLabels&) = delete;
  ScopedLabels& operator=(const ScopedLabels&) = delete;

 private:
  stacktap_labels previous_;
};

/// A span that lasts for its lifetime. `name` must outlive it.
class ScopedSpan {
 public:
  explicit ScopedSpan(const char* name) noexcept : span_(stacktap_span_begin(name)) {}
  ~ScopedSpan() { stacktap_span_end(span_); }
  ScopedSpan(const ScopedSpan&) = delete;
  ScopedSpan& operator=(const ScopedSpan&) = delete;

 private:
  stacktap_span span_;
};

}  // namespace stacktap
