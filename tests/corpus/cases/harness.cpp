// Usage: corpus list | corpus CASE [GATE_FILE [STAGE]]
#include "tests/corpus/cases/harness.h"

#include <fcntl.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <cstdio>
#include <filesystem>
#include <span>
#include <utility>

#include "tests/corpus/gate.h"

/// The sum of the numbers below `count`, the slow way.
extern "C" [[gnu::noipa]] std::uint64_t corpus_work(std::uint64_t count) {
  std::uint64_t sum = 0;
  for (std::uint64_t i = 0; i < count; ++i) {
    sum += i;
#ifdef __x86_64__
    asm volatile("imul $1, %0, %0" : "+r"(sum));
#else
    asm volatile("mul %0, %0, %1" : "+r"(sum) : "r"(std::uint64_t{1}));
#endif
  }
  return sum;
}

extern "C" [[gnu::noipa]] void corpus_allocate() {
  static void* kept = nullptr;
  free(std::exchange(kept, malloc(16U << 20U)));
}

extern "C" [[gnu::noipa]] void corpus_wait(const std::function<void()>& wait) {
  wait();
  asm volatile("");  // No tail call.
}

namespace corpus {
namespace {

const Case* all_cases = nullptr;
Gate* gate = nullptr;

struct Invocation {
  std::string program;
  std::string name;
  std::string gate_file;
  int stage = 0;
} invocation;

Gate* map_gate(const std::string& path) {
  const int file = path.empty() ? -1 : open(path.c_str(), O_RDWR);
  void* memory =
      mmap(nullptr, sizeof(Gate), PROT_READ | PROT_WRITE, MAP_SHARED | (file < 0 ? MAP_ANONYMOUS : 0), file, 0);
  if (memory == MAP_FAILED) abort();
  auto* mapped = static_cast<Gate*>(memory);
  if (file < 0) mapped->stage = Stage::go;
  if (file >= 0) close(file);
  return mapped;
}

void list_cases() {
  for (const Case* known = all_cases; known != nullptr; known = known->next) {
    const Traits& traits = known->traits;
    printf("%s %s %d %d %d %d %d \"%s\"\n", known->file, known->name, traits.status, traits.needs_root ? 1 : 0,
           traits.needs_one_thread ? 1 : 0, traits.allocates ? 1 : 0, traits.waits ? 1 : 0, traits.loss);
  }
}

int run_case(std::span<char*> arguments) {
  const Case* chosen = all_cases;
  while (chosen != nullptr && std::string_view(chosen->name) != arguments[1]) chosen = chosen->next;
  if (chosen == nullptr) return fprintf(stderr, "no case '%s'; see `corpus list`\n", arguments[1]), 2;
  invocation = {std::filesystem::absolute(arguments[0]), arguments[1], arguments.size() > 2 ? arguments[2] : "",
                arguments.size() > 3 ? std::stoi(arguments[3]) : 0};
  gate = map_gate(invocation.gate_file);
  if (gate->stage == Stage::hold) await_profiler();
  chosen->body();
  if (invocation.stage == 0) declare_done();
  return 0;
}

}  // namespace

Case::Case(const char* file, const char* name, void (*body)(), Traits traits) noexcept
    : file(file), name(name), body(body), traits(traits), next(std::exchange(all_cases, this)) {}

void expect(bool holds, std::string_view path, int line) {
  if (holds) return;
  char* end = std::ranges::copy(path.substr(path.rfind('/') + 1), gate->failure.data()).out;
  *end++ = ':';
  end = std::to_chars(end, &gate->failure.back(), line).ptr;
  end = std::ranges::copy(std::string_view(" failed, with errno "), end).out;
  end = std::to_chars(end, &gate->failure.back(), errno).ptr;
  *end++ = '\n';
  _exit(write(STDERR_FILENO, gate->failure.data(), end - gate->failure.data()) > 0 ? 1 : 3);
}

void burn() {
  constexpr std::uint64_t kCount = 75'000;
  expect(corpus_work(kCount) == kCount * (kCount - 1) / 2);
  if (gate->stage == Stage::go) ++gate->bursts;
}

void burn(int bursts) {
  for (; bursts > 0; --bursts) burn();
}

bool profiler_has_started() {
  Stage seen = gate->stage;
  if (seen == Stage::wait || seen == Stage::hold) gate->stage.compare_exchange_strong(seen, Stage::ready);
  return seen == Stage::go || seen == Stage::done;
}

bool keep_going() { return !profiler_has_started() || gate->bursts < kBurstsPerCase; }

void burn_to_the_end() {
  while (keep_going()) burn();
}

void await_profiler() {
  while (!profiler_has_started()) expect(usleep(1000) == 0);
}

itimerval every(long microseconds) {
  const timeval period{0, microseconds * slowdown()};
  return {period, period};
}

void declare_done() { gate->stage = Stage::done; }

void on_threads(int count, const Body& body, std::size_t stack_size) {
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  expect(stack_size == 0 || pthread_attr_setstacksize(&attributes, stack_size) == 0);
  const auto start = [](void* argument) -> void* { return (*static_cast<const Body*>(argument))(), nullptr; };
  std::vector<pthread_t> threads(count);
  for (pthread_t& thread : threads) expect(pthread_create(&thread, &attributes, start, const_cast<Body*>(&body)) == 0);
  for (const pthread_t thread : threads) expect(pthread_join(thread, nullptr) == 0);
  pthread_attr_destroy(&attributes);
}

pid_t in_child(const Body& body) {
  const pid_t child = fork();
  expect(child >= 0);
  if (child != 0) return child;
  body();
  _exit(0);
}

int status_of(pid_t child) {
  int status = 0;
  expect(waitpid(child, &status, __WALL) == child);
  return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}

Again::Again(int stage) : words_{invocation.program, invocation.name, invocation.gate_file, std::to_string(stage)} {
  for (std::string& word : words_) pointers_.push_back(word.data());
  pointers_.push_back(nullptr);
}

std::string Again::for_shell() const {
  std::string line;
  for (const std::string& word : words_) line += "'" + word + "' ";
  return line;
}

int stage() { return invocation.stage; }

std::string beside_program(const std::string& name) {
  return std::filesystem::path(invocation.program).replace_filename(name);
}

char* guarded_memory(std::size_t size) {
  constexpr std::size_t kPage = 4096;
  void* memory = mmap(nullptr, kPage + size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  expect(memory != MAP_FAILED && mprotect(memory, kPage, PROT_NONE) == 0);
  return static_cast<char*>(memory) + kPage;
}

sigset_t set_of(std::initializer_list<int> signals) {
  sigset_t set;
  sigemptyset(&set);
  for (const int signal : signals) sigaddset(&set, signal);
  return set;
}

sigset_t all_signals() {
  sigset_t set;
  sigfillset(&set);
  return set;
}

void set_mask(const sigset_t& mask) { expect(pthread_sigmask(SIG_SETMASK, &mask, nullptr) == 0); }

bool is_blocked(int signal) {
  sigset_t mask;
  expect(pthread_sigmask(SIG_BLOCK, nullptr, &mask) == 0);
  return sigismember(&mask, signal) == 1;
}

void handle(int signal, void (*handler)(int), int flags) {
  struct sigaction action {};
  action.sa_handler = handler;
  action.sa_flags = flags;
  expect(sigaction(signal, &action, nullptr) == 0);
}

}  // namespace corpus

int main(int count, char** arguments) {
  if (count > 1 && std::string_view(arguments[1]) != "list") return corpus::run_case({arguments, arguments + count});
  corpus::list_cases();
}
