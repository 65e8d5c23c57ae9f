// spawner posix|pidfd DIRECTORY PROGRAM [ARGUMENT...]: runs PROGRAM in DIRECTORY. Exits with 77 if glibc cannot.
#define _GNU_SOURCE
#include <spawn.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

int main(int count, char** arguments) {
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  if (count < 4 || posix_spawn_file_actions_addchdir_np(&actions, arguments[2]) != 0) return 2;
  __typeof__(&posix_spawnp) spawn = posix_spawnp;
#if __GLIBC_PREREQ(2, 39)
  if (strcmp(arguments[1], "pidfd") == 0) spawn = pidfd_spawnp;
#else
  if (strcmp(arguments[1], "pidfd") == 0) return 77;
#endif
  int child = 0;
  int status = 0;
  if (spawn(&child, arguments[3], &actions, NULL, arguments + 3, environ) != 0 || wait(&status) < 0) return 2;
  return WEXITSTATUS(status);
}
