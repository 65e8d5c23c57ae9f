#include "inner.h"

extern "C" unsigned long other_unit(unsigned long value);

namespace subject {

[[gnu::noinline]] unsigned long outer(unsigned long rounds) {
  unsigned long value = 3;
  for (unsigned long round = 0; round < rounds; ++round) {
    value = middle(value);  // call of middle
  }
  return value;
}

template <typename Step>
[[gnu::noinline]] static unsigned long twice(unsigned long value, Step step) {
  return step(step(value));
}

}  // namespace subject

[[gnu::noinline]] static unsigned long namesake(unsigned long value) { return value * value + 7; }

extern "C" unsigned long subject_work(unsigned long rounds) {
  const auto step = [rounds](unsigned long value) { return subject::middle(value) / (rounds | 1); };
  return subject::twice(namesake(subject::outer(rounds)), step) + other_unit(rounds);  // call of outer
}
