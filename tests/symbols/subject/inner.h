// Two levels of inlining around one hot line. The tests know these files' line numbers by their comments.
#pragma once

namespace subject {

[[gnu::always_inline]] inline unsigned long inner(unsigned long value) {
  unsigned long root = value;
  asm volatile(".rept 8; imul %0, %0; .endr" : "+r"(root));  // hot line
  return root + 1;
}

[[gnu::always_inline]] static inline unsigned long middle(unsigned long value) {
  return inner(value) ^ 5;  // call of inner
}

}  // namespace subject
