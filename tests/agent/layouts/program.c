// `program LIBRARY HOW [sleeps]` calls the library's `middle` until it has used 0.2 s of CPU since it was first
// sampled. HOW is plain; anonymous or shared, to copy all code to such memory, as for huge pages; deleted; or memfd.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <time.h>
#include <unistd.h>

static int copy_code(struct dl_phdr_info* module, size_t info_size, void* how) {
  (void)info_size;
  if (module->dlpi_name[0] != '\0' && strstr(module->dlpi_name, "library") == NULL) return 0;
  for (int i = 0; i < module->dlpi_phnum; i++) {
    const Elf64_Phdr* segment = &module->dlpi_phdr[i];
    if (segment->p_type != PT_LOAD || (segment->p_flags & PF_X) == 0) continue;
    char* start = (char*)((module->dlpi_addr + segment->p_vaddr) & ~4095UL);
    const size_t size = module->dlpi_addr + segment->p_vaddr + segment->p_memsz - (size_t)start;
    const int sharing = strcmp(how, "shared") == 0 ? MAP_SHARED : MAP_PRIVATE;
    void* copy = mmap(NULL, size, PROT_READ | PROT_WRITE, sharing | MAP_ANONYMOUS, -1, 0);
    memcpy(copy, start, size);
    mprotect(copy, size, PROT_READ | PROT_EXEC);
    if (mremap(copy, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, start) != start) _exit(2);
  }
  return 0;
}

static void* open_library(const char* path, const char* how) {
  if (strcmp(how, "memfd") != 0) return dlopen(path, RTLD_NOW);
  const int copy = memfd_create("library", 0);
  sendfile(copy, open(path, O_RDONLY), NULL, 1 << 30);
  char name[64];
  snprintf(name, sizeof name, "/proc/self/fd/%d", copy);
  return dlopen(name, RTLD_NOW);
}

static int is_sampled(void) {
  char byte = 0;
  const int timers = open("/proc/self/timers", O_RDONLY);
  const int has_timer = read(timers, &byte, 1) == 1;
  close(timers);
  return has_timer;
}

__attribute__((noipa)) void outer(int (*middle)(int), int sleeps) {
  while (!is_sampled()) middle(sleeps);
  for (const clock_t start = clock(); clock() - start < CLOCKS_PER_SEC / (sleeps ? 50 : 5);) middle(sleeps);
}

int main(int count, char** arguments) {
  const char* how = arguments[2];
  void* library = open_library(arguments[1], how);
  if (library == NULL) return puts(dlerror());
  if (strcmp(how, "anonymous") == 0 || strcmp(how, "shared") == 0) dl_iterate_phdr(copy_code, arguments[2]);
  if (strcmp(how, "deleted") == 0 && (unlink(arguments[0]) != 0 || unlink(arguments[1]) != 0)) return 2;
  puts("ready");
  fflush(stdout);
  outer((int (*)(int))dlsym(library, "middle"), count > 3);
  return 0;
}
