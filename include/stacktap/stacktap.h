/* stacktap's C API: profile the calling process, and label and time what its threads do. Link with -lstacktap.
 *
 * Any thread may call any function, though not from a signal handler. Those that return an int return 0, or else -1
 * with the cause and the way out in `error`, which may be NULL. None writes to a stream or changes errno. */
#ifndef STACKTAP_STACKTAP_H
#define STACKTAP_STACKTAP_H

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#pragma GCC visibility push(default)

typedef struct stacktap_error {
  char message[512];
} stacktap_error;

/* Starts a profile, and returns once it is sampling. `options` are as in STACKTAP, such as
 * "event=cpu,interval=1ms,file=app.html", or NULL. A `file` is written when the profile or the process ends. */
int stacktap_start(const char* options, stacktap_error* error);

/* Ends the profile, and returns once the file named at the start is written. `file`, unless NULL, is written too. */
int stacktap_stop(const char* file, stacktap_error* error);

/* Writes the profile so far, and keeps sampling. The extension of `file` picks the format. `options` are those of a
 * report, such as "from=-30s,threads", or NULL. */
int stacktap_dump(const char* file, const char* options, stacktap_error* error);

/* What happens between these two is left out, in every process of the profile. They do not nest, and do not wait. */
int stacktap_pause(stacktap_error* error);
int stacktap_resume(stacktap_error* error);

typedef enum stacktap_state { STACKTAP_IDLE, STACKTAP_RUNNING, STACKTAP_PAUSED } stacktap_state;

typedef struct stacktap_status {
  stacktap_state state;
  uint64_t nanoseconds; /* Since the start. */
  uint64_t samples;     /* Under `loop`, of this period. */
} stacktap_status;

stacktap_status stacktap_get_status(void);

/* A set of labels, such as route=/checkout. It is valid until the process ends, whether or not a profile runs. */
typedef uint32_t stacktap_labels;
#define STACKTAP_NO_LABELS 0U

/* Sets `*result` to `base` with `key` set to `value`. Equal sets are stored once. A process can make 16,000 sets of up
 * to 240 bytes, so label with routes or tenants, not with request ids. */
int stacktap_labels_with(stacktap_labels base, const char* key, const char* value, stacktap_labels* result,
                         stacktap_error* error);

/* Puts `labels` on the calling thread's samples from now on, and returns those that it had. A new thread has none. */
stacktap_labels stacktap_set_labels(stacktap_labels labels);
stacktap_labels stacktap_get_labels(void);

/* A stretch of work, such as a request. Its fields are the library's. */
typedef struct stacktap_span {
  const char* name;
  uint64_t start;
  int32_t thread;
} stacktap_span;

/* A profile times each span that begins and ends while it runs, and explains the slow ones of each name. `name` must
 * stay valid until the end. Use at most 256 names. Spans may nest and overlap. One that ends in another thread than it
 * began in is timed, but has no samples. */
stacktap_span stacktap_span_begin(const char* name);
void stacktap_span_end(stacktap_span span);

#pragma GCC visibility pop

#ifdef __cplusplus
}
#endif

#endif
