// requests MODE [GATE]: makes calls in one of many ways, once the file GATE exists.
//
// It times each call from just inside and from just outside, and prints both. Whatever else runs on the machine, the
// true time lies between the two, and so does each percentile.
#include <dlfcn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <csetjmp>
#include <cstdint>
#include <cstdio>
#include <ctime>
#include <functional>
#include <map>
#include <stdexcept>
#include <string>
#include <thread>

#include "stacktap/stacktap.h"

namespace {

constexpr std::int64_t kMillisecond = 1'000'000;

struct Times {
  std::atomic<std::size_t> count;
  std::array<std::array<std::int64_t, 2>, 100'000> calls;
};
Times* const times =
    static_cast<Times*>(mmap(nullptr, sizeof(Times), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0));
thread_local std::int64_t time_inside = 0;
std::jmp_buf way_out;

std::int64_t now(clockid_t clock = CLOCK_MONOTONIC) {
  timespec time{};
  clock_gettime(clock, &time);
  return time.tv_sec * 1000 * kMillisecond + time.tv_nsec;
}

[[gnu::noipa]] void burn(std::int64_t time) {
  for (const std::int64_t end = now(CLOCK_THREAD_CPUTIME_ID) + time; now(CLOCK_THREAD_CPUTIME_ID) < end;) {
    for (int turn = 0; turn < 20'000; ++turn) asm volatile("");
  }
}

void note_call(std::int64_t start) { times->calls.at(times->count++) = {time_inside, now() - start}; }

template <class Call>
void make_calls(int count, Call call) {
  for (int number = 0; number < count; ++number) {
    const std::int64_t start = now();
    call(number);
    note_call(start);
  }
}

}  // namespace

#define NO_TAIL_CALL asm volatile("")

extern "C" {

[[gnu::noipa]] void usual_work(int number) {
  const std::int64_t start = now();
  burn(kMillisecond + number % 4 * kMillisecond / 4);
  time_inside = now() - start;
}

[[gnu::noipa]] void rebuild_index() {
  burn(25 * kMillisecond);
  NO_TAIL_CALL;
}

[[gnu::noipa]] void ask_backend() {
  usleep(40'000);
  NO_TAIL_CALL;
}

[[gnu::noipa]] void runs_and_sleeps() {
  for (int turn = 0; turn < 2; ++turn) rebuild_index(), ask_backend();
  NO_TAIL_CALL;
}

[[gnu::always_inline]] inline void parse_inlined(int number) {
  usual_work(number - number % 4);
  NO_TAIL_CALL;
}

[[gnu::noipa]] void handle_request(int number) {
  const std::int64_t start = now();
  parse_inlined(number);
  if (number % 100 == 30) rebuild_index();
  if (number % 100 == 80) ask_backend();
  time_inside = now() - start;
}

[[gnu::noipa]] void recurse(int number, int depth) {
  const std::int64_t start = now();
  usual_work(number);
  if (depth > 0) recurse(number, depth - 1);
  time_inside = now() - start;
}

void pong(int number, int depth);
[[gnu::noipa]] void ping(int number, int depth) {
  const std::int64_t start = now();
  usual_work(number);
  if (depth > 0) pong(number, depth);
  time_inside = now() - start;
}
[[gnu::noipa]] void pong(int number, int depth) {
  std::array<char, 2000> large_frame{};
  asm volatile("" ::"r"(large_frame.data()) : "memory");
  ping(number, depth - 1);
  NO_TAIL_CALL;
}

[[gnu::noipa]] void tail_caller(int number) { usual_work(number); }

void (*volatile chosen)(int) = usual_work;
[[gnu::noipa]] void dispatcher(int number) { chosen(number); }

[[gnu::noipa]] void thrower(int number) {
  usual_work(number);
  if (number % 3 == 1) throw std::runtime_error("refused");
}

[[gnu::noipa]] void jumper(int number) {
  usual_work(number);
  if (number % 3 == 1) std::longjmp(way_out, 1);
}

[[gnu::noipa]] void tiny(bool is_slow) {
  if (is_slow) {
    for (int part = 0; part < 6; ++part) rebuild_index();
  }
  NO_TAIL_CALL;
}

[[gnu::noipa]] void long_wait(const char* file) {
  std::puts("inside");
  std::fflush(stdout);
  while (access(file, F_OK) != 0) usleep(1000);
  unlink(file);
  NO_TAIL_CALL;
}

void six_exits(int number);
}

asm(R"(
  .text
  .globl six_exits
  .type six_exits, @function
six_exits:
  .cfi_startproc
  push %rdi
  .cfi_adjust_cfa_offset 8
  call usual_work
  pop %rdi
  .cfi_adjust_cfa_offset -8
  and $7, %edi
  .rept 5
  dec %edi
  jns 1f
  ret
1:
  .endr
  ret
  .cfi_endproc
  .size six_exits, . - six_exits
)");

namespace shop {
[[gnu::noipa]] void lookup(int number) { usual_work(number), usleep(0); }
[[gnu::noipa]] void lookup(long number, int more) { usual_work(static_cast<int>(number) + more), usleep(0); }
}  // namespace shop

namespace {

constexpr int kCalls = 40;

/// The handler takes longer than any call, so a time that held it would show.
void catch_each(void (*function)(int)) {
  for (int number = 0; number < kCalls; ++number) {
    const std::int64_t start = now();
    try {
      function == thrower ? thrower(number) : dispatcher(number);
      note_call(start);
    } catch (const std::runtime_error&) {
      note_call(start);
      usleep(5000);
    }
  }
}

/// Only the calls that return are printed.
void jump_out_of(void (*function)(int)) {
  for (volatile int number = 0; number < kCalls; number = number + 1) {
    const std::int64_t start = now();
    if (setjmp(way_out) != 0) {
      usleep(5000);
      continue;
    }
    function == jumper ? jumper(number) : dispatcher(number);
    note_call(start);
  }
}

void in_threads_and_children() {
  const auto serve = [] { make_calls(2, handle_request); };
  for (int round = 0; round < 8; ++round) {
    std::thread(serve).join();
    if (fork() == 0) std::thread(serve).join(), serve(), _exit(0);
    wait(nullptr);
  }
}

void call_a_million_times_a_second() {
  for (int round = 0; round < 3; ++round) {
    for (const std::int64_t end = now(CLOCK_THREAD_CPUTIME_ID) + 300 * kMillisecond;
         now(CLOCK_THREAD_CPUTIME_ID) < end;) {
      for (int call = 0; call < 100; ++call) {
        tiny(false);
        for (int turn = 0; turn < 2000; ++turn) asm volatile("");
      }
    }
    if (round < 2) tiny(true);
  }
}

void through_api() {
  const auto begin = reinterpret_cast<decltype(&stacktap_span_begin)>(dlsym(RTLD_DEFAULT, "stacktap_span_begin"));
  const auto end = reinterpret_cast<decltype(&stacktap_span_end)>(dlsym(RTLD_DEFAULT, "stacktap_span_end"));
  make_calls(200, [&](int number) {
    const stacktap_span span = begin("checkout");
    handle_request(number);
    end(span);
  });
  const stacktap_span handed_over = begin("queued");
  std::thread([&] { end(handed_over); }).join();
}

void in_plugin() {
  const auto request = reinterpret_cast<void (*)(void (*)(int), int)>(
      dlsym(dlopen("librequests_plugin.so", RTLD_NOW), "plugin_request"));
  // Until the recorder has seen the library.
  std::puts("loaded");
  std::fflush(stdout);
  while (access("enough", F_OK) != 0) request(usual_work, 0);
}

}  // namespace

int main(int argc, char** argv) {
  void (*volatile hidden)(int) = six_exits;
  const std::map<std::string, std::function<void()>> modes{
      {"server", [] { make_calls(400, handle_request); }},
      {"few", [] { make_calls(20, handle_request); }},
      {"spaced", [] { make_calls(4, [](int /*number*/) { usleep(60'000), ask_backend(), usleep(60'000); }); }},
      {"recurse", [] { make_calls(kCalls / 2, [](int number) { recurse(number, 2); }); }},
      {"ping", [] { make_calls(kCalls / 2, [](int number) { ping(number, 2); }); }},
      {"tail_caller", [] { make_calls(kCalls, [](int number) { tail_caller(number); }); }},
      {"six_exits", [] { make_calls(kCalls, [](int number) { six_exits(number); }); }},
      {"by_pointer", [&] { make_calls(10 * kCalls, [&](int number) { hidden(number); }); }},
      {"thrower", [] { catch_each(thrower); }},
      {"tail_thrower", [] { chosen = thrower, catch_each(dispatcher); }},
      {"jumper", [] { jump_out_of(jumper); }},
      {"tail_jumper", [] { chosen = jumper, jump_out_of(dispatcher); }},
      {"lookup", [] { make_calls(kCalls, [](int number) { shop::lookup(number); }), shop::lookup(0, 0); }},
      {"family", in_threads_and_children},
      {"mixed", [] { make_calls(3, [](int /*number*/) { usleep(40'000), runs_and_sleeps(), usleep(40'000); }); }},
      {"hot", call_a_million_times_a_second},
      {"open", [] { long_wait("first"), long_wait("second"), std::puts("last"), long_wait("third"); }},
      {"api", through_api},
      {"plugin", in_plugin}};
  if (argc > 2) std::puts("ready"), std::fflush(stdout);
  while (argc > 2 && access(argv[2], F_OK) != 0) usleep(1000);
  modes.at(argv[1])();
  for (std::size_t call = 0; call < times->count; ++call)
    std::printf("call %ld %ld\n", times->calls[call][0], times->calls[call][1]);
}
