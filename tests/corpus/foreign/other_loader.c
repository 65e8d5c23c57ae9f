// Stands in for the loader of another C library, and for that library. It says whether it was asked to preload
// anything.
#include <sys/syscall.h>

#ifdef __x86_64__
__asm__(".globl start\nstart: mov %rsp, %rdi\ncall report");

static void call_kernel(long number, long first, const char* second, long third) {
  __asm__ volatile("syscall" : "+a"(number) : "D"(first), "S"(second), "d"(third) : "rcx", "r11", "memory");
}
#else
__asm__(
    ".globl start\nstart: mov x0, sp\nbl report\n"
    "call_kernel: mov x8, x0\nmov x0, x1\nmov x1, x2\nmov x2, x3\nsvc 0\nret");

__attribute__((visibility("hidden"))) void call_kernel(long number, long first, const char* second, long third);
#endif

__attribute__((used)) static void report(char** stack) {
  const char* answer = "alone  \n";
  for (char** entry = stack + (long)stack[0] + 2; *entry != 0; ++entry) {
    const char* wanted = "LD_PRELOAD=";
    for (const char* letter = *entry; *wanted != '\0' && *letter == *wanted; ++letter) ++wanted;
    if (*wanted == '\0') answer = "preload\n";
  }
  call_kernel(SYS_write, 1, answer, 8);
  call_kernel(SYS_exit, 0, 0, 0);
}
