// What the helper and libstdc++'s headers use of a newer glibc than 2.28. Only a release links this.
#define _GNU_SOURCE
#include <signal.h>
#include <stddef.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

// False is always right, and only costs atomic reference counts.
const char __libc_single_threaded = 0;

pid_t gettid(void) { return (pid_t)syscall(SYS_gettid); }
int tgkill(pid_t process, pid_t thread, int signal) { return (int)syscall(SYS_tgkill, process, thread, signal); }
int close_range(unsigned first, unsigned last, int flags) { return (int)syscall(SYS_close_range, first, last, flags); }

extern const char* const sys_sigabbrev[NSIG];
const char* sigabbrev_np(int signal) { return signal >= 0 && signal < NSIG ? sys_sigabbrev[signal] : NULL; }
