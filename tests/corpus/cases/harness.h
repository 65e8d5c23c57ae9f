// What the cases share. A case is a legal program that checks itself, and uses its CPU in `corpus_work`.
#pragma once

#include <sys/time.h>
#include <sys/types.h>

#include <csignal>
#include <cstddef>
#include <functional>
#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

#include "tests/support/slowdown.h"

/// Allocates a block that is certain to be sampled, and frees the previous one.
extern "C" void corpus_allocate();
/// Calls `wait`.
extern "C" void corpus_wait(const std::function<void()>& wait);

namespace corpus {

using stacktap::test::slowdown;

/// What the driver must know of a case.
struct Traits {
  int status = 0;  ///< As a shell reports it.
  bool needs_root = false;
  bool needs_one_thread = false;  ///< So it cannot have the agent's service thread.
  bool allocates = false;         ///< In a function named like `corpus_allocate`, which an `alloc` profile must show.
  bool waits = false;             ///< In `corpus_wait`, which a `lock` profile must show.
  const char* loss = "";          ///< If its work cannot be sampled: what the report must say instead.
};

struct Case {
  Case(const char* file, const char* name, void (*body)(), Traits traits) noexcept;

  const char* file;
  const char* name;
  void (*body)();
  Traits traits;
  const Case* next;
};

#define CORPUS_CASE(name, ...)                                             \
  void name();                                                             \
  const Case case_##name(__FILE_NAME__, #name, name, Traits{__VA_ARGS__}); \
  void name()

/// Ends the process with a message that names the caller's line. Async-signal-safe.
void expect(bool holds, std::string_view path = __builtin_FILE(), int line = __builtin_LINE());

/// About 100 µs in `corpus_work`. These three make no call into libc, and need almost no stack.
void burn();
/// True until the profiler has started and enough work has been done since.
bool keep_going();
void burn_to_the_end();
void burn(int bursts);

/// Bytes of stack: too few for a signal's frame, and just enough for a thread to be borrowed. Then the fewest that
/// `sigaltstack` takes.
#ifdef __x86_64__
inline constexpr std::size_t kLittleRoom = 1024;
inline constexpr std::size_t kSmallestSignalStack = 2048;
#else
inline constexpr std::size_t kLittleRoom = 4096;
inline constexpr std::size_t kSmallestSignalStack = 5120;
#endif

/// Until it has, this also tells the driver that the case is ready for it.
bool profiler_has_started();
/// Returns once the profiler has started. For a case whose point is what it does under the agent.
void await_profiler();

/// A timer with a period of `microseconds`, times `slowdown()`: an emulator would do nothing but take its signals.
[[nodiscard]] itimerval every(long microseconds);
/// For a case that ends the process by itself.
void declare_done();

using Body = std::function<void()>;
void on_threads(int count, const Body& body, std::size_t stack_size = 0);
/// The child exits with 0 after `body`.
pid_t in_child(const Body& body);
/// The child's status, as a shell reports it.
int status_of(pid_t child);

/// A command line that runs the current case again, with `stage()` returning `stage`.
class Again {
 public:
  explicit Again(int stage);
  [[nodiscard]] const char* path() const { return pointers_.front(); }
  [[nodiscard]] char* const* arguments() const { return pointers_.data(); }
  [[nodiscard]] std::string for_shell() const;

 private:
  std::vector<std::string> words_;
  std::vector<char*> pointers_;
};
int stage();
/// A file in the program's own directory.
std::string beside_program(const std::string& name);

/// Writable memory just above a page that is not.
char* guarded_memory(std::size_t size);

sigset_t set_of(std::initializer_list<int> signals);
sigset_t all_signals();
void set_mask(const sigset_t& mask);
bool is_blocked(int signal);
void handle(int signal, void (*handler)(int), int flags = 0);

}  // namespace corpus
