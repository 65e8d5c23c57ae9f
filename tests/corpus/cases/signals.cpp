// Handlers, masks, timers, and calls that a signal would cut short.
#include <poll.h>
#include <semaphore.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/select.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <csetjmp>
#include <thread>

#include "tests/corpus/cases/harness.h"

namespace corpus {
namespace {

constexpr timespec kMoment{.tv_sec = 0, .tv_nsec = 20'000};

std::atomic<int> received = 0;
void count(int /*signal*/) { ++received; }

bool can_be_handled(int signal) {
  return signal != SIGKILL && signal != SIGSTOP && (signal < 32 || signal >= SIGRTMIN);
}

void for_each_signal(const std::function<void(int)>& visit) {
  for (int signal = 1; signal < NSIG; ++signal) {
    if (can_be_handled(signal)) visit(signal);
  }
}

void expect_each_one_sent(int signal) {
  for (int sent = 1; keep_going(); ++sent) {
    burn();
    expect((sent % 2 == 0 ? raise(signal) : kill(getpid(), signal)) == 0 && received == sent);
  }
}

CORPUS_CASE(handles_sigurg) {
  handle(SIGURG, count);
  expect_each_one_sent(SIGURG);
}

CORPUS_CASE(handles_sigurg_through_a_raw_call) {
  struct {
    void (*handler)(int);
    std::array<long, 3> flags_restorer_and_mask;
  } action{};
  handle(SIGUSR1, count);
  expect(syscall(SYS_rt_sigaction, SIGUSR1, nullptr, &action, 8) == 0);
  expect(syscall(SYS_rt_sigaction, SIGURG, &action, nullptr, 8) == 0);
  expect_each_one_sent(SIGURG);
  expect(syscall(SYS_rt_sigaction, SIGURG, nullptr, &action, 8) == 0 && action.handler == count);
}

CORPUS_CASE(resets_glibcs_signals_and_sets_its_user) {
  await_profiler();
  const std::array<long, 4> default_action{};
  for (const int signal : {32, 33}) expect(syscall(SYS_rt_sigaction, signal, &default_action, nullptr, 8) == 0);
  for (; keep_going(); burn(100)) expect(setuid(getuid()) == 0);
}

CORPUS_CASE(handles_every_signal) {
  for_each_signal([](int signal) { handle(signal, count); });
  for (int sent = 0; keep_going();) {
    for_each_signal([&](int signal) { burn(), expect(raise(signal) == 0 && received == ++sent); });
  }
}

CORPUS_CASE(one_shot_sigurg_handler) {
  for (int sent = 1; keep_going(); ++sent) {
    handle(SIGURG, count, SA_RESETHAND);
    burn(5);
    expect(raise(SIGURG) == 0);
    expect(raise(SIGURG) == 0 && received == sent && signal(SIGURG, SIG_DFL) == SIG_DFL);
  }
}

CORPUS_CASE(resets_and_ignores_every_signal) {
  for_each_signal([](int number) { expect(signal(number, SIG_DFL) != SIG_ERR); });
  while (keep_going()) {
    for_each_signal([](int number) { expect(signal(number, SIG_IGN) == SIG_DFL); });
    burn(20);
    for_each_signal([](int number) { expect(signal(number, SIG_DFL) == SIG_IGN); });
    burn(20);
  }
}

CORPUS_CASE(profiles_itself) {
  handle(SIGPROF, count);
  const itimerval period{{0, 10'000}, {0, 10'000}};
  expect(setitimer(ITIMER_PROF, &period, nullptr) == 0);
  while (keep_going() || received < 3) burn();
  itimerval left{};
  expect(getitimer(ITIMER_PROF, &left) == 0 && left.it_interval.tv_usec == period.it_interval.tv_usec);
}

CORPUS_CASE(posix_timer_with_sigurg) {
  struct sigaction action {};
  action.sa_flags = SA_SIGINFO;
  action.sa_sigaction = [](int, siginfo_t* info, void*) {
    expect(info->si_code == SI_TIMER && info->si_value.sival_int == 42);
    ++received;
  };
  sigevent event{};
  event.sigev_signo = SIGURG;
  event.sigev_value.sival_int = 42;
  timer_t timer{};
  const itimerspec once{{}, kMoment};
  expect(sigaction(SIGURG, &action, nullptr) == 0 && timer_create(CLOCK_THREAD_CPUTIME_ID, &event, &timer) == 0);
  for (int armed = 1; keep_going(); ++armed) {
    expect(timer_settime(timer, 0, &once, nullptr) == 0);
    while (received != armed) burn();
  }
}

CORPUS_CASE(posix_timer_with_threads) {
  static sem_t fired;
  sigevent event{};
  event.sigev_notify = SIGEV_THREAD;
  event.sigev_notify_function = [](sigval) { burn(), sem_post(&fired); };
  timer_t timer{};
  const itimerspec once{{}, kMoment};
  expect(sem_init(&fired, 0, 0) == 0 && timer_create(CLOCK_MONOTONIC, &event, &timer) == 0);
  while (keep_going()) burn(10), expect(timer_settime(timer, 0, &once, nullptr) == 0 && sem_wait(&fired) == 0);
}

CORPUS_CASE(works_in_a_handler_that_blocks_everything) {
  struct sigaction action {};
  action.sa_handler = [](int) { burn(5); };
  action.sa_mask = all_signals();
  expect(sigaction(SIGUSR1, &action, nullptr) == 0);
  while (keep_going()) burn(5), expect(raise(SIGUSR1) == 0);
  expect(sigaction(SIGUSR1, nullptr, &action) == 0 && sigismember(&action.sa_mask, SIGURG) == 1);
}

CORPUS_CASE(jumps_out_of_an_alarm_handler) {
  static sigjmp_buf landing;
  handle(SIGALRM, [](int) { siglongjmp(landing, 1); });
  sigsetjmp(landing, 1);
  expect(!is_blocked(SIGALRM) && !is_blocked(SIGURG));
  if (!keep_going()) return;
  ualarm(500, 0);
  for (;;) burn();
}

CORPUS_CASE(repairs_its_own_faults) {
  static char* page;
  page = guarded_memory(1) - 4096;
  handle(SIGSEGV, [](int) { ++received, mprotect(page, 1, PROT_WRITE); });
  for (int faults = 1; keep_going(); ++faults, burn()) {
    *static_cast<volatile char*>(page) = 1;
    expect(mprotect(page, 1, PROT_NONE) == 0 && received == faults);
  }
}

/// With `blocked` blocked on every thread, `take()` must return just the signals that are sent.
void take_what_is_sent(const sigset_t& blocked, int signal, const std::function<int()>& take) {
  set_mask(blocked);
  const std::jthread worker(burn_to_the_end);
  for (int turn = 0; keep_going(); ++turn) {
    burn(10);
    sigset_t pending;
    expect(sigpending(&pending) == 0 && sigisemptyset(&pending) == 1);
    expect((turn % 2 == 0 ? kill(getpid(), signal) : raise(signal)) == 0 && take() == signal);
  }
}

void take_by_sigwait(const sigset_t& set, int signal) {
  take_what_is_sent(set, signal, [&] { return sigwaitinfo(&set, nullptr); });
}

void take_by_signalfd(const sigset_t& set, int signal) {
  const int fd = signalfd(-1, &set, 0);
  take_what_is_sent(set, signal, [fd] {
    std::array<signalfd_siginfo, 2> infos{};
    return read(fd, infos.data(), sizeof infos) == sizeof infos[0] ? static_cast<int>(infos[0].ssi_signo) : 0;
  });
}

CORPUS_CASE(sigwait_for_everything) { take_by_sigwait(all_signals(), SIGUSR1); }
CORPUS_CASE(sigwait_for_sigurg) { take_by_sigwait(set_of({SIGURG}), SIGURG); }
CORPUS_CASE(sigwait_for_sigurg_among_everything) { take_by_sigwait(all_signals(), SIGURG); }
CORPUS_CASE(signalfd_for_everything) { take_by_signalfd(all_signals(), SIGUSR1); }
CORPUS_CASE(signalfd_for_sigurg) { take_by_signalfd(set_of({SIGURG}), SIGURG); }
CORPUS_CASE(signalfd_for_sigurg_among_everything) { take_by_signalfd(all_signals(), SIGURG); }

void take_by_sigsuspend(int signal) {
  handle(signal, [](int number) { received = number; });
  take_what_is_sent(all_signals(), signal, [] {
    const sigset_t none = set_of({});
    expect(received == 0 && sigsuspend(&none) == -1 && is_blocked(SIGURG));
    return received.exchange(0);
  });
}

CORPUS_CASE(sigsuspend_with_everything_blocked) { take_by_sigsuspend(SIGUSR1); }
CORPUS_CASE(sigsuspend_for_sigurg) { take_by_sigsuspend(SIGURG); }

/// Calls `wait` so often that some ticks come inside it.
void wait_thousands_of_times(const std::function<void()>& wait) {
  for (; keep_going(); burn(2)) {
    for (int turn = 0; turn < 20; ++turn) wait();
  }
}

CORPUS_CASE(masked_waits_run_the_handler) {
  handle(SIGUSR1, count);
  set_mask(set_of({SIGUSR1}));
  const sigset_t none = set_of({});
  const int poller = epoll_create1(0);
  epoll_event event{};
  const auto send = [] { return kill(getpid(), SIGUSR1) == 0; };
  const auto was_handled = [](int result) { return result == -1 && errno == EINTR && received.exchange(0) == 1; };
  wait_thousands_of_times([&] {
    expect(send() && was_handled(sigsuspend(&none)));
    expect(send() && was_handled(ppoll(nullptr, 0, nullptr, &none)));
    expect(send() && was_handled(pselect(0, nullptr, nullptr, nullptr, nullptr, &none)));
    expect(send() && was_handled(epoll_pwait(poller, &event, 1, -1, &none)));
  });
}

CORPUS_CASE(masked_waits_through_raw_calls) {
  handle(SIGUSR1, count);
  set_mask(set_of({SIGUSR1}));
  const std::uint64_t none = 0;
  const std::array<std::uintptr_t, 2> mask_and_size{reinterpret_cast<std::uintptr_t>(&none), sizeof none};
  const int poller = epoll_create1(0);
  epoll_event event{};
  const auto send = [] { return kill(getpid(), SIGUSR1) == 0; };
  const auto was_handled = [](long result) { return result == -1 && errno == EINTR && received.exchange(0) == 1; };
  wait_thousands_of_times([&] {
    expect(send() && was_handled(syscall(SYS_rt_sigsuspend, &none, 8)));
    expect(send() && was_handled(syscall(SYS_ppoll, nullptr, 0, nullptr, &none, 8)));
    expect(send() && was_handled(syscall(SYS_pselect6, 0, nullptr, nullptr, nullptr, nullptr, mask_and_size.data())));
    expect(send() && was_handled(syscall(SYS_epoll_pwait, poller, &event, 1, -1, &none, 8)));
  });
}

#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
CORPUS_CASE(uses_the_bsd_and_system_v_calls) {
  await_profiler();
  expect(siginterrupt(SIGURG, 1) == 0 && sigignore(SIGURG) == 0 && signal(SIGURG, SIG_DFL) == SIG_IGN);
  expect(sigblock(~0) == 0);
  burn_to_the_end();
  sigset_t pending;
  expect(sigpending(&pending) == 0 && sigisemptyset(&pending) == 1 && is_blocked(SIGURG));
  expect(sigrelse(SIGURG) == 0 && !is_blocked(SIGURG) && sighold(SIGURG) == 0 && is_blocked(SIGURG));
  expect((sigsetmask(0) >> (SIGURG - 1) & 1) == 1);
}
#pragma GCC diagnostic pop

CORPUS_CASE(alarm_ends_a_read) {
  static std::array<int, 2> ends{};
  expect(pipe(ends.data()) == 0);
  struct sigaction action {};
  action.sa_flags = SA_SIGINFO;
  action.sa_sigaction = [](int, siginfo_t*, void* context) {
#ifdef __x86_64__
    const auto& registers = static_cast<ucontext_t*>(context)->uc_mcontext.gregs;
    const bool will_restart = registers[REG_RCX] == registers[REG_RIP] + 2 && registers[REG_RAX] == SYS_read;
#else
    // A call that has yet to begin looks the same, but not again and again.
    static int in_a_row = 0;
    const mcontext_t& saved = static_cast<ucontext_t*>(context)->uc_mcontext;
    const bool is_at_call =
        saved.regs[8] == SYS_read && *reinterpret_cast<const std::uint32_t*>(saved.pc) == 0xd4000001;
    const bool will_restart = (in_a_row = is_at_call ? in_a_row + 1 : 0) > 100;
#endif
    expect(!will_restart);
  };
  await_profiler();
  const itimerval often = every(53);
  expect(sigaction(SIGALRM, &action, nullptr) == 0 && setitimer(ITIMER_REAL, &often, nullptr) == 0);
  wait_thousands_of_times([] {
    char byte = 0;
    // `syscall` puts an argument in RCX, so only the kernel can have left the return address there.
    expect(syscall(SYS_read, ends[0], &byte, 1, 0, 0, 0) == -1 && errno == EINTR);
  });
  alarm(0);
}

CORPUS_CASE(waits_that_unblock_everything) {
  set_mask(all_signals());
  const sigset_t none = set_of({});
  const int poller = epoll_create1(0);
  for (epoll_event event{}; keep_going();) {
    burn(5), expect(ppoll(nullptr, 0, &kMoment, &none) == 0);
    burn(5), expect(pselect(0, nullptr, nullptr, nullptr, &kMoment, &none) == 0);
    burn(5), expect(epoll_pwait(poller, &event, 1, 1, &none) == 0);
  }
}

CORPUS_CASE(masks_through_raw_calls) {
  const std::uint64_t everything = ~0ULL;
  while (keep_going()) {
    std::uint64_t before = 1;
    expect(syscall(SYS_rt_sigprocmask, SIG_SETMASK, &everything, &before, 8) == 0 && before == 0);
    burn(50);
    expect(syscall(SYS_rt_sigtimedwait, &everything, nullptr, &kMoment, 8) == -1 && errno == EAGAIN);
    expect(is_blocked(SIGURG) && syscall(SYS_rt_sigprocmask, SIG_SETMASK, &before, nullptr, 8) == 0);
  }
}

CORPUS_CASE(mask_is_saved_and_restored_by_jumps) {
  static sigjmp_buf landing;
  await_profiler();
  set_mask(all_signals());
  sigsetjmp(landing, 1);
  burn(10);
  expect(is_blocked(SIGUSR1) && is_blocked(SIGURG));
  set_mask(set_of({}));
  if (keep_going()) siglongjmp(landing, 1);
}

CORPUS_CASE(threads_inherit_the_mask) {
  set_mask(all_signals());
  while (keep_going()) on_threads(2, [] { burn(20), expect(is_blocked(SIGURG) && is_blocked(SIGPROF)); });
}

CORPUS_CASE(sleeps_are_never_interrupted) {
  const int poller = epoll_create1(0);
  std::array<int, 2> sockets{};
  const timeval brief{0, 100};
  expect(socketpair(AF_UNIX, SOCK_STREAM, 0, sockets.data()) == 0);
  expect(setsockopt(sockets[0], SOL_SOCKET, SO_RCVTIMEO, &brief, sizeof brief) == 0);
  const sigset_t unsent = set_of({SIGUSR1});
  on_threads(3, [&] {
    for (epoll_event event{}; keep_going();) {
      burn(3), expect(nanosleep(&kMoment, nullptr) == 0);
      burn(3), expect(poll(nullptr, 0, 1) == 0);
      burn(3), expect(epoll_wait(poller, &event, 1, 1) == 0);
      burn(3), expect(sigtimedwait(&unsent, nullptr, &kMoment) == -1 && errno == EAGAIN);
      burn(3), expect(read(sockets[0], &event, 1) == -1 && errno == EAGAIN);
    }
  });
}

CORPUS_CASE(large_transfers_are_never_short) {
  constexpr ssize_t kSize = 1 << 20;
  std::array<int, 2> sockets{};
  expect(socketpair(AF_UNIX, SOCK_STREAM, 0, sockets.data()) == 0);
  const std::jthread reader([&] {
    std::vector<char> block(kSize);
    while (const ssize_t size = recv(sockets[0], block.data(), kSize, MSG_WAITALL)) expect(size == kSize);
  });
  const std::vector<char> block(kSize);
  while (keep_going()) burn(10), expect(write(sockets[1], block.data(), kSize) == kSize);
  close(sockets[1]);
}

}  // namespace
}  // namespace corpus
